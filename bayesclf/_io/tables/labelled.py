"""Reading training files, and files that must match them."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, field, replace
from math import inf

import numpy as np
import pandas as pd

from bayesclf._core.errors import InputError, listing, named, quietly, quote, warn
from bayesclf._data.labels import name_rows
from bayesclf._data.schema import Schema
from bayesclf._io.files import PathLike
from bayesclf._io.tables.columns import Typing
from bayesclf._io.tables.reader import Format, Table, read_parts

_LEAST_ROWS_TO_JUDGE = 20
_PART_CELLS = 250_000


@dataclass(frozen=True)
class Reader:
    """How files are to be read. `on_note` hears of each line that is skipped."""

    on_note: Callable[[PathLike, str], None]
    form: Format = field(default_factory=Format)
    typing: Typing = field(default_factory=Typing)

    def labelled(self, path: PathLike, target: str, drop: Sequence[str]) -> pd.DataFrame:
        """A training file, with the columns in `drop` kept as typed."""
        (table,) = self._read(
            path, self.typing, [target, *drop], lambda name: name not in drop, inf
        )
        frame = table.frame
        features = frame[feature_names(path, frame.columns, [target, *drop])]
        if len(frame) >= _LEAST_ROWS_TO_JUDGE:
            _warn_of_row_numbers(features)
            _warn_of_lone_labels(frame[target])
        return frame

    def column_names(self, path: PathLike, required: Sequence[str]) -> list[str]:
        """From a file's first lines."""
        parts = read_parts(path, self.form, self.typing, required, lambda _: False, _PART_CELLS)
        with quietly(), closing(parts):
            return [*next(parts).frame.columns]

    def part(
        self, path: PathLike, columns: Sequence[str], drop: Sequence[str], row_groups: range | None
    ) -> Table:
        """One of several training files, or some row groups of one that is Parquet."""
        (table,) = self._read(
            path, self.typing, [*columns], lambda n: n not in drop, inf, row_groups
        )
        return table

    def like(
        self,
        path: PathLike,
        schema: Schema,
        verbatim: Sequence[str] = (),
        numbers: Sequence[str] = (),
    ) -> pd.DataFrame:
        """A file with the columns of a fitted schema, each read as it was in training.

        Beyond those, the columns in `verbatim` are kept as typed, and `numbers` are parsed.
        """
        (frame,) = self.parts_like(path, schema, verbatim, numbers, inf)
        return frame

    def parts_like(
        self,
        path: PathLike,
        schema: Schema,
        verbatim: Sequence[str] = (),
        numbers: Sequence[str] = (),
        part_cells: float = _PART_CELLS,
    ) -> Iterator[pd.DataFrame]:
        """The same, a run of rows at a time."""
        names = [schema.name(column) for column in range(schema.width)]
        levels = {
            names[column]: labels
            for column, labels in schema.levels.items()
            if any(isinstance(label, str) for label in labels)
        }
        used = [*(names[column] for column in schema.used), *numbers]
        text = [name for name in verbatim if name not in used]
        numeric = [name for name in used if name not in levels]
        typing = replace(self.typing, text=text, numeric=numeric, levels=levels)
        required = [*used, *verbatim]
        tables = self._read(path, typing, required, set(required).__contains__, part_cells)
        return (table.frame for table in tables)

    def _read(
        self,
        path: PathLike,
        typing: Typing,
        required: list[str],
        wanted: Callable[[str], bool],
        part_cells: float,
        row_groups: range | None = None,
    ) -> Iterator[Table]:
        told = set()
        for table in read_parts(path, self.form, typing, required, wanted, part_cells, row_groups):
            for note in table.notes:
                if note not in told:
                    told.add(note)
                    self.on_note(path, note)
            yield table


def feature_names(path: PathLike, columns: Iterable[str], others: Sequence[str]) -> list[str]:
    if not (names := [name for name in columns if name not in others]):
        raise InputError(f"{path} has no column besides the target. Keep some features.")
    return names


def imputation_note(counts: pd.Series) -> str | None:
    """What to say if logistic regression fills in so many missing cells of each column."""
    if not counts.any():
        return None
    return (
        f"Logistic regression imputes {counts.sum():,} missing cells in "
        f'{named("column", counts.index[counts > 0])} with the training mean (missing="impute").'
    )


def _warn_of_row_numbers(features: pd.DataFrame) -> None:
    """In a file sorted by class, a running number would predict it perfectly."""
    for name, column in features.items():
        if (
            column.dtype.kind in "iu"
            and (np.diff(np.sort(column.to_numpy(dtype=float))) == 1).all()
        ):
            warn(f"Column {quote(name)} looks like a row number. Leave it out with --drop.")


def _warn_of_lone_labels(labels: pd.Series) -> None:
    lone = labels.notna() & ~labels.duplicated(keep=False)
    # Where many labels are lone, the fault is the choice of column, which the fit reports.
    if 0 < lone.mean() < 0.1 and labels.dtype.kind != "f":
        warn(
            f"The target has {listing(labels[lone])} only once ({name_rows(labels.index, lone)}). "
            "Each becomes a class; correct any that is a slip."
        )
