"""Reading training files, and files that must match them."""

from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from math import inf
from typing import Any

import pandas as pd

from bayesclf._core.errors import InputError, listing, named, warn
from bayesclf._data.labels import name_rows
from bayesclf._data.schema import Schema
from bayesclf._io.files import PathLike
from bayesclf._io.tables.columns import Typing
from bayesclf._io.tables.grid import Format
from bayesclf._io.tables.reader import Table, read_parts

_LEAST_ROWS_TO_JUDGE = 20
_PART_CELLS = 1_000_000


@dataclass(frozen=True)
class Reader:
    """How files are to be read. `on_note` hears of what was skipped or assumed."""

    on_note: Callable[[PathLike, str], None]
    form: Format = field(default_factory=Format)
    typing: Typing = field(default_factory=Typing)

    def labelled(self, path: PathLike, target: str, drop: Sequence[str]) -> pd.DataFrame:
        """A training file, with the columns in `drop` kept as typed."""
        (table,) = self.read(path, required=[target, *drop], wanted=self.to_type(target, drop))
        feature_names(path, table.frame.columns, [target, *drop])
        if len(table.frame) >= _LEAST_ROWS_TO_JUDGE:
            _warn_of_lone_labels(table.frame[target])
        return table.frame

    def to_type(self, target: str, drop: Sequence[str]) -> Callable[[str], bool]:
        """Tells the columns of a training file whose cells matter."""
        declared = {target, *self.typing.numeric}
        return lambda name: name in declared or (name not in drop and self.typing.wanted(name))

    def parts_like(
        self,
        path: PathLike,
        schema: Schema,
        verbatim: Sequence[str] = (),
        numbers: Sequence[str] = (),
        in_parts: bool = True,
    ) -> Iterator[pd.DataFrame]:
        """A file with the columns of a fitted schema, each read as it was in training.

        Beyond those, the columns in `verbatim` are kept as typed, and `numbers` are parsed.
        """
        names = [schema.name(column) for column in range(schema.width)]
        levels = {
            names[column]: labels
            for column, labels in schema.levels.items()
            if any(isinstance(label, str) for label in labels)
        }
        used = [*(names[column] for column in schema.used), *numbers]
        # The schema reads these from their text, in which a word for "missing" is no level.
        levels |= {names[column]: () for column in (*schema.dates, *schema.durations)}
        text = [name for name in verbatim if name not in used]
        numeric = [name for name in used if name not in levels]
        required = [*used, *verbatim]
        types = {"text": text, "numeric": numeric, "levels": levels, "required": required}
        tables = self.read(path, in_parts, None, **types, wanted=set(required).__contains__)
        return (table.frame for table in tables)

    def read(
        self, path: PathLike, in_parts: bool = False, groups: range | None = None, **typing: Any
    ) -> Generator[Table, None, None]:
        """With these changes to `typing`. Of Parquet, only some row `groups` may be read."""
        told, cells = set(), _PART_CELLS if in_parts else inf
        changed = replace(self.typing, **typing).with_loss_columns()
        for table in read_parts(path, self.form, changed, cells, groups):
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


def _warn_of_lone_labels(labels: pd.Series) -> None:
    lone = labels.notna() & ~labels.duplicated(keep=False)
    # Where many labels are lone, the fault is the choice of column, which the fit reports.
    if 0 < lone.mean() < 0.1 and labels.dtype.kind != "f":
        warn(
            f"The target has {listing(labels[lone])} only once ({name_rows(labels.index, lone)}). "
            "Each becomes a class; correct any that is a slip."
        )
