"""From the arguments of `fit` to checked rows."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from bayesclf._data.labels import spelling
from bayesclf._data.rows import Rows
from bayesclf._data.schema import Schema
from bayesclf._data.source import Source, as_source
from bayesclf._data.targets import (
    learn_classes,
    read_targets,
    read_truth,
)
from bayesclf._errors import InputError, did_you_mean, listing, quote
from bayesclf._numerics import Array

SIDES = ("rest", "one")


@dataclass(frozen=True)
class Training:
    schema: Schema
    rows: Rows  # whose features are the schema's table, lazy if it is dense
    classes: Array
    index: pd.Index

    def one_against_rest(self, k: int) -> "Training":
        names = rest_and_one(self.classes[k])
        rows = replace(self.rows, y=(self.rows.y == k).astype(int), classes=tuple(names))
        return replace(self, rows=rows, classes=names)

    def with_sides(self) -> "Training":
        """With the names that all the binary models of one-vs-rest can share."""
        return replace(self, rows=replace(self.rows, classes=SIDES))


@dataclass(frozen=True)
class Observed:
    """Labelled rows of positive weight, for a classifier that is fitted already."""

    source: Source
    y: Array  # positions among its classes
    weights: Array

    @classmethod
    def read(cls, X: Any, y: Any, sample_weight: Any, classes: Array) -> "Observed":
        source, labels, weights = _counted_rows(X, y, sample_weight)
        return cls(source, read_truth(labels, source.index, classes), weights)

    def one_against_rest(self, k: int) -> "Observed":
        return replace(self, y=(self.y == k).astype(int))


def rest_and_one(label: Any) -> Array:
    return np.array([f"not {spelling(label)}", spelling(label)], dtype=object)


def column_position(setting: str, column: Any, names: tuple[str, ...] | None, width: int) -> int:
    """Of a column that a setting gives by name or position."""
    known = {name: at for at, name in enumerate(names or (f"x{j}" for j in range(width)))}
    position = known.get(str(column), column)
    if not (isinstance(position, int | np.integer) and 0 <= position < width):
        raise InputError(
            f"{setting} names the column {quote(column)}, which X lacks. Use a position or "
            f"one of {listing(known)}." + did_you_mean(column, known)
        )
    return int(position)


def read_training(
    X: Any, y: Any, sample_weight: Any, categorical: Callable[[Source], Collection[int]]
) -> Training:
    source, labels, weights = _counted_rows(X, y, sample_weight)
    classes, codes = learn_classes(labels)
    schema = Schema.learn(source, weights, categorical(source))
    table, _ = schema.view(source, "", "")
    rows = Rows(table, codes, weights, tuple(map(spelling, classes)))
    return Training(schema, rows, classes, source.index)


def _counted_rows(X: Any, y: Any, sample_weight: Any) -> tuple[Source, Array, Array]:
    source = as_source(X)
    labels, weights = read_targets(X, y, sample_weight, source.index)
    # A row of weight zero must leave no trace, not even a level or a class.
    if not (keep := weights > 0).all():
        source, labels, weights = source.rows(keep), labels[keep], weights[keep]
    return source, labels, weights
