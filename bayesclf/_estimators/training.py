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
from bayesclf._data.targets import learn_classes, read_labels, read_weights, warn_if_reordered
from bayesclf._errors import InputError, quote
from bayesclf._numerics import Array

SIDES = ("rest", "one")


@dataclass(frozen=True)
class Training:
    schema: Schema
    rows: Rows  # whose features are the schema's table
    classes: Array
    index: pd.Index

    def one_against_rest(self, k: int) -> "Training":
        names = rest_and_one(self.classes[k])
        rows = replace(self.rows, y=(self.rows.y == k).astype(int), classes=tuple(names))
        return replace(self, rows=rows, classes=names)

    def with_sides(self) -> "Training":
        """With the names that all the binary models of one-vs-rest can share."""
        return replace(self, rows=replace(self.rows, classes=SIDES))


def rest_and_one(label: Any) -> Array:
    return np.array([f"not {spelling(label)}", spelling(label)], dtype=object)


def read_training(
    X: Any, y: Any, sample_weight: Any, categorical: Callable[[Source], Collection[int]]
) -> Training:
    source = as_source(X)
    weights = read_weights(sample_weight, source.index)
    labels = read_labels(y, source.index)
    warn_if_reordered(X, y, "y")
    warn_if_reordered(X, sample_weight, "sample_weight")
    # A row of weight zero must leave no trace, not even a level or a class.
    if not (keep := weights > 0).all():
        source, labels, weights = source.rows(keep), labels[keep], weights[keep]
    classes, codes = learn_classes(labels)
    schema = Schema.learn(source, weights, categorical(source))
    table, _ = schema.encode(source, "", "")
    rows = Rows(table, codes, weights, tuple(map(spelling, classes)))
    return Training(schema, rows, classes, source.index)


def check_count(name: str, value: object) -> None:
    if isinstance(value, bool) or not isinstance(value, int | np.integer) or value < 1:
        raise InputError(f"{name}={quote(value)} cannot be used. Give a whole number, 1 or more.")


def check_random_state(random_state: object) -> None:
    whole = isinstance(random_state, int | np.integer) and random_state >= 0
    if not (whole or isinstance(random_state, np.random.Generator | np.random.RandomState | None)):
        raise InputError(
            f"random_state={quote(random_state)} cannot be used. Give None, a whole number of 0 "
            "or more, or a NumPy generator."
        )


def draw_seed(random_state: Any, stream: int) -> int:
    """The seed of one of several independent streams."""
    if isinstance(random_state, np.random.RandomState):
        random_state = random_state.randint(2**31 - 1)
    return int(np.random.default_rng(random_state).integers(1, 2**63, stream + 1)[stream])
