"""A report's tables: from files or frames to features, labels, weights and groups."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from bayesclf._core.errors import InputError, did_you_mean, listing, quietly, quote
from bayesclf._core.numerics import Array
from bayesclf._data.class_order import declared_order
from bayesclf._data.labels import label_to_str
from bayesclf._data.source import as_source
from bayesclf._data.targets import one_per_row, read_targets, read_truth, warn_if_reordered
from bayesclf._data.training import TrainingData
from bayesclf._io.tables.labelled import Reader
from bayesclf._io.tables.reader import in_file


@dataclass(frozen=True)
class Roles:
    """What is not a feature. The target, the weights and the groups are names, or their values."""

    target: Any
    drop: Sequence[str] = ()
    ids: Sequence[str] = ()
    weights: Any = None
    groups: Any = None

    @property
    def weight_column(self) -> str | None:
        return self.weights if isinstance(self.weights, str) else None


class Labelled(NamedTuple):
    X: pd.DataFrame
    y: pd.Series
    names: pd.Index  # of the rows, as the page calls them
    path: Path | None
    weights: pd.Series | None  # which has a name if it is a column of the table
    groups: pd.Series | None  # likewise
    whole: pd.DataFrame  # with the columns that are set aside, since a loss may name them

    @property
    def row_weights(self) -> Array:
        return np.ones(len(self.X)) if self.weights is None else self.weights.to_numpy()

    def take(self, rows: Array) -> "Labelled":
        """The rows at these positions, which rise."""
        if len(rows) == len(self.X):
            return self
        X, y, whole = (part.iloc[rows] for part in (self.X, self.y, self.whole))
        weights, groups = (
            None if part is None else part.iloc[rows] for part in (self.weights, self.groups)
        )
        return Labelled(X, y, self.names[rows], self.path, weights, groups, whole)

    def counted(self) -> "Labelled":
        return self.take(np.flatnonzero(self.row_weights))


def is_path(given: Any) -> bool:
    return isinstance(given, str | os.PathLike)


def read_train(data: Any, roles: Roles, reader: Reader) -> Labelled:
    if not is_path(data):
        return _split(data, roles)
    if not pd.api.types.is_scalar(roles.target):
        raise InputError("With a file, target must be the name of one of its columns.")
    as_typed = [name for name in (*roles.drop, *roles.ids) if name != roles.weight_column]
    frame = reader.labelled(data, str(roles.target), as_typed)
    with in_file(data):
        return _split(frame, roles, Path(data))


def read_test(
    test: Any, train: Labelled, training: TrainingData, reader: Reader, roles: Roles
) -> Labelled:
    """It need not have the columns that name the rows, or the weights."""
    target = str(train.y.name)
    if not is_path(test):
        X, y = test if isinstance(test, tuple) and len(test) == 2 else (test, target)
        if (source := as_source(X)).names is None and source.width == train.X.shape[1]:
            X = source.cells.set_axis(train.X.columns, axis=1)
        names = source.names or ()
        weights = roles.weight_column if roles.weight_column in names else None
        own = Roles(y, (), [name for name in roles.ids if str(name) in names], weights)
        return _checked(_split(X, own), training)
    frame, own = _test_file(test, replace(roles, target=target), training, reader)
    with in_file(test):
        if frame.empty:
            raise InputError("It has no rows to score. Add some, or leave out --test.")
        return _checked(_split(frame, own, Path(test)), training)


def _split(data: Any, roles: Roles, path: Path | None = None) -> Labelled:
    frame, target = _dense_frame(data), roles.target
    by_name = pd.api.types.is_scalar(target)
    groups_by_name = roles.groups is not None and pd.api.types.is_scalar(roles.groups)
    aside = [str(name) for name in (*roles.drop, *roles.ids)]
    if by_name:
        aside.insert(0, str(target))
    if roles.weight_column is not None:
        aside.append(roles.weight_column)
    if groups_by_name:
        aside.append(str(roles.groups))
    for name in aside:
        if name not in frame:
            raise InputError(
                f"The table has no column {quote(name)}, only {listing(frame)}."
                + did_you_mean(name, frame)
            )
    given = frame[str(target)] if by_name else target
    given_weights = roles.weights if roles.weight_column is None else frame[roles.weight_column]
    labels, weights = read_targets(data, given, given_weights, frame.index)
    title = str(target) if by_name else getattr(target, "name", None)
    y = pd.Series(labels, frame.index, name="class" if title is None else str(title))
    if order := declared_order(given):  # which an ordinal model goes by
        y = y.astype(pd.CategoricalDtype(order, ordered=True))
    X = frame.drop(columns=aside)
    if not by_name and y.name in X and X[y.name].astype(object).equals(y.astype(object)):
        raise InputError(f"X still holds the target, {quote(y.name)}. Drop it, or give its name.")
    return Labelled(
        X,
        y,
        _row_names(frame, roles.ids),
        path,
        None if roles.weights is None else pd.Series(weights, X.index, name=roles.weight_column),
        frame[str(roles.groups)] if groups_by_name else _given_groups(roles.groups, data, X.index),
        frame,
    )


def _dense_frame(data: Any) -> pd.DataFrame:
    source = as_source(data)
    if source.is_sparse:
        raise InputError("A report needs a dense table. Pass X.toarray(), or use compare.")
    frame = source.cells.set_axis(source.names or [f"x{j}" for j in range(source.width)], axis=1)
    for position, dtype in enumerate(frame.dtypes):
        if isinstance(dtype, pd.SparseDtype):
            frame.isetitem(position, frame.iloc[:, position].sparse.to_dense())
    return frame


def _row_names(frame: pd.DataFrame, ids: Sequence[str]) -> pd.Index:
    if not ids:
        return frame.index.to_flat_index()
    columns = [*map(str, ids)]
    parts = frame[columns].astype(object).fillna("").itertuples(index=False)
    return pd.Index([" ".join(map(label_to_str, row)) for row in parts], name=" ".join(columns))


def _given_groups(groups: Any, data: Any, index: pd.Index) -> pd.Series | None:
    if groups is None:
        return None
    warn_if_reordered(data, groups, "groups")
    values = one_per_row(groups, index, "groups")
    # pandas's own types may hold the order of the periods.
    if isinstance(groups, pd.Series | pd.Index | pd.Categorical):
        values = pd.Series(groups).array
    return pd.Series(values, index).infer_objects()


def _test_file(
    path: Any, roles: Roles, training: TrainingData, reader: Reader
) -> tuple[pd.DataFrame, Roles]:
    """Its rows, and the roles of the columns that it has."""
    target = [roles.target]
    text, numbers = (target, []) if isinstance(training.classes[0], str) else ([], target)

    def read(verbatim: list[str], parsed: list[str]) -> pd.DataFrame:
        columns = [*text, *verbatim], [*numbers, *parsed]
        (frame,) = reader.parts_like(path, training.schema, *columns, in_parts=False)
        return frame

    def if_present(names: list[str]) -> list[str]:
        try:
            if names:
                read(names, [])
        except InputError:
            return []  # any other fault comes again below
        return names

    ids = if_present([*roles.ids])
    weights = if_present([] if roles.weight_column is None else [roles.weight_column])
    return read(ids, weights), Roles(roles.target, (), ids, next(iter(weights), None))


def _checked(test: Labelled, training: TrainingData) -> Labelled:
    schema, counted = training.schema, test.counted()
    with quietly():  # each model says what it does with an unseen level
        schema.encode(as_source(counted.X), "the report", "")
    read_truth(counted.y, counted.X.index, training.classes)
    X = test.X.loc[:, ~test.X.columns.duplicated()]
    return test._replace(X=X.reindex(columns=[*map(schema.name, range(schema.width))]))
