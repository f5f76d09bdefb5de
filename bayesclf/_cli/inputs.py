"""Reading the files that a command is given."""

import os
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace

import click
import numpy as np
import pandas as pd

from bayesclf._data.labels import places
from bayesclf._data.schema import Schema
from bayesclf._errors import InputError, listing, named, quote, warn
from bayesclf._files import check_writable
from bayesclf._tables.columns import Typing
from bayesclf._tables.reader import Format, read

_LEAST_ROWS_TO_JUDGE = 20


def tell(kind: str, message: str) -> None:
    click.echo(f"{kind}: {' '.join(message.split())}", err=True)


@dataclass(frozen=True)
class Reader:
    """The reading flags of a command."""

    form: Format
    typing: Typing

    def labelled(
        self, path: str, target: str, drop: Sequence[str]
    ) -> tuple[pd.DataFrame, pd.Series]:
        """The features and the labels of a training file."""
        frame = self._read(path, self.typing, [target, *drop], lambda name: name not in drop)
        features = frame.drop(columns=[target, *drop])
        if features.shape[1] == 0:
            raise InputError(f"{path} has no column besides the target. Keep some features.")
        if len(frame) >= _LEAST_ROWS_TO_JUDGE:
            _warn_of_row_numbers(features)
            _warn_of_lone_labels(frame[target])
        return features, frame[target]

    def like(
        self, path: str, schema: Schema, verbatim: Sequence[str] = (), numbers: Sequence[str] = ()
    ) -> pd.DataFrame:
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
        text = [name for name in verbatim if name not in used]
        numeric = [name for name in used if name not in levels]
        typing = replace(self.typing, text=text, numeric=numeric, levels=levels)
        return self._read(path, typing, [*used, *verbatim], {*used, *verbatim}.__contains__)

    def _read(
        self, path: str, typing: Typing, required: list[str], wanted: Callable[[str], bool]
    ) -> pd.DataFrame:
        table = read(path, self.form, typing, required, wanted)
        for note in table.notes:
            tell("note", f"{path}: {note}")
        return table.frame


def note_imputation(features: pd.DataFrame) -> str | None:
    """Say so if logistic regression is about to fill in missing cells."""
    counts = features.isna().sum()
    if not counts.any():
        return None
    note = (
        f"Logistic regression imputes {counts.sum():,} missing cells in "
        f'{named("column", counts.index[counts > 0])} with the training mean (missing="impute").'
    )
    tell("note", note)
    return note


def check_output(out: str, inputs: Iterable[str | None]) -> None:
    check_writable(out)
    for path in inputs:
        if path and os.path.exists(path) and os.path.isfile(out) and os.path.samefile(path, out):
            raise InputError(f"--out {out} would overwrite an input. Choose another name.")


def parse_prevalence(pairs: Sequence[str]) -> dict[str, float] | None:
    shares: dict[str, float] = {}
    for pair in pairs:
        label, _, share = pair.rpartition("=")
        try:
            value = float(share)
        except ValueError:
            label = ""
        if not label or label in shares:
            raise InputError(
                f"--prevalence {pair} cannot be used. Write CLASS=SHARE, as in Yes=0.05, once for "
                "each class."
            )
        shares[label] = value
    return shares or None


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
            f"The target has {listing(labels[lone])} only once ({places(labels.index, lone)}). "
            "Each becomes a class; correct any that is a slip."
        )
