"""What a report is asked about: the tables and the losses, read and checked."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from bayesclf._core.errors import InputError, did_you_mean, listing, quietly, quote
from bayesclf._core.numerics import Array
from bayesclf._data.class_order import declared_order
from bayesclf._data.column_rules import ColumnRules
from bayesclf._data.labels import label_to_str
from bayesclf._data.source import as_source
from bayesclf._data.targets import read_targets, read_truth
from bayesclf._data.training import TrainingData, read_training
from bayesclf._io.tables.labelled import Reader
from bayesclf._io.tables.reader import in_file
from bayesclf.decision._loss import LossMatrix, losses_for


class Labelled(NamedTuple):
    X: pd.DataFrame
    y: pd.Series
    names: pd.Index  # of the rows, as the page calls them
    path: Path | None


@dataclass(frozen=True)
class ReportInputs:
    source: str
    train: Labelled
    test: Labelled | None
    loss: LossMatrix | None
    training: TrainingData

    @property
    def scored(self) -> Labelled:
        return self.test or self.train

    @property
    def classes(self) -> Array:
        return self.training.classes

    @cached_property
    def truth(self) -> Array:
        """Each scored row's position among the classes."""
        return read_truth(self.scored.y, self.scored.X.index, self.classes)

    @property
    def single_loss(self) -> LossMatrix | None:
        """The loss, unless it differs by row."""
        return None if self.loss is None or self.loss.values.ndim == 3 else self.loss

    @classmethod
    def read(
        cls,
        data: Any,
        target: Any,
        test: Any,
        loss: Any,
        reader: Reader,
        drop: Sequence[str],
        ids: Sequence[str],
        source: str | None,
        rules: ColumnRules,
    ) -> "ReportInputs":
        if is_path(data):
            if not pd.api.types.is_scalar(target):
                raise InputError("With a file, target must be the name of one of its columns.")
            frame = reader.labelled(data, str(target), [*drop, *ids])
            train = _split(frame, target, drop, ids, Path(data))
            with in_file(data):
                training = read_training(train.X, train.y, rules=rules)
        else:
            train = _split(data, target, drop, ids)
            training = read_training(train.X, train.y, rules=rules)
        held_out = None if test is None else _read_test(test, train, training, reader, ids)
        matrix = LossMatrix.read(loss) if is_path(loss) else loss
        matrix = matrix if isinstance(matrix, LossMatrix | None) else LossMatrix(matrix)
        source = source or (train.path.name if train.path else "")
        inputs = cls(source, train, held_out, matrix, training)
        losses_for(matrix, training.classes.tolist(), inputs.scored.X.index)
        return inputs


def is_path(given: Any) -> bool:
    return isinstance(given, str | os.PathLike)


def _split(
    data: Any, target: Any, drop: Sequence[str], ids: Sequence[str], path: Path | None = None
) -> Labelled:
    source = as_source(data)
    if source.is_sparse:
        raise InputError("A report needs a dense table. Pass X.toarray(), or use compare.")
    frame = source.cells.set_axis(source.names or [f"x{j}" for j in range(source.width)], axis=1)
    for position, dtype in enumerate(frame.dtypes):
        if isinstance(dtype, pd.SparseDtype):
            frame.isetitem(position, frame.iloc[:, position].sparse.to_dense())
    by_name = pd.api.types.is_scalar(target)
    aside = [*map(str, [target, *drop, *ids] if by_name else [*drop, *ids])]
    for name in aside:
        if name not in frame:
            raise InputError(
                f"The table has no column {quote(name)}, only {listing(frame)}."
                + did_you_mean(name, frame)
            )
    given = frame[aside[0]] if by_name else target
    labels = read_targets(data, given, None, frame.index)[0]
    title = aside[0] if by_name else getattr(target, "name", None)
    y = pd.Series(labels, frame.index, name="class" if title is None else str(title))
    if order := declared_order(given):  # which an ordinal model goes by
        y = y.astype(pd.CategoricalDtype(order, ordered=True))
    names = frame.index.to_flat_index()
    if ids:
        parts = frame[[*map(str, ids)]].astype(object).fillna("").itertuples(index=False)
        names = pd.Index(
            [" ".join(map(label_to_str, row)) for row in parts], name=" ".join(aside[-len(ids) :])
        )
    X = frame.drop(columns=aside)
    if not by_name and y.name in X and X[y.name].astype(object).equals(y.astype(object)):
        raise InputError(f"X still holds the target, {quote(y.name)}. Drop it, or give its name.")
    return Labelled(X, y, names, path)


def _read_test(
    test: Any, train: Labelled, training: TrainingData, reader: Reader, ids: Sequence[str]
) -> Labelled:
    target = str(train.y.name)
    if not is_path(test):
        X, y = test if isinstance(test, tuple) and len(test) == 2 else (test, target)
        if (source := as_source(X)).names is None and source.width == train.X.shape[1]:
            X = source.cells.set_axis(train.X.columns, axis=1)
        own_ids = [name for name in ids if str(name) in (source.names or ())]
        return _checked(_split(X, y, (), own_ids), training)
    frame, own_ids = _test_file(test, target, training, reader, ids)
    with in_file(test):
        if frame.empty:
            raise InputError("It has no rows to score. Add some, or leave out --test.")
        return _checked(_split(frame, target, (), own_ids, Path(test)), training)


def _test_file(
    path: Any, target: str, training: TrainingData, reader: Reader, ids: Sequence[str]
) -> tuple[pd.DataFrame, list[str]]:
    """Its rows, and those of the `ids` that it has."""
    text, numbers = ([target], []) if isinstance(training.classes[0], str) else ([], [target])

    def read(verbatim: list[str]) -> pd.DataFrame:
        (frame,) = reader.parts_like(path, training.schema, verbatim, numbers, in_parts=False)
        return frame

    if ids:
        try:
            return read([*text, *ids]), [*ids]
        except InputError:
            pass  # any other fault comes again below
    return read(text), []


def _checked(test: Labelled, training: TrainingData) -> Labelled:
    schema = training.schema
    with quietly():  # each model says what it does with an unseen level
        schema.encode(as_source(test.X), "the report", "")
    read_truth(test.y, test.X.index, training.classes)
    X = test.X.loc[:, ~test.X.columns.duplicated()]
    return test._replace(X=X.reindex(columns=[*map(schema.name, range(schema.width))]))
