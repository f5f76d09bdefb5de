"""Gradient boosting, as a yardstick for what a model that can be explained gives up."""

from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.ensemble import HistGradientBoostingClassifier

from bayesclf._core.errors import InputError, quietly
from bayesclf._core.numerics import Array
from bayesclf._data.schema import Schema
from bayesclf._data.source import as_source
from bayesclf._data.targets import read_truth

_MOST_LEVELS = 254  # that scikit-learn takes
_MOST_ROUNDS, _ROUNDS_WITHOUT_STOPPING = 300, 30
_FEW_ROWS = 2_000


class Boosting(BaseEstimator):
    """scikit-learn's, on the columns as the other models read them, and stopped early."""

    def __init__(self, schema: Schema, classes: Array, random_state: int) -> None:
        self.schema = schema
        self.classes = classes
        self.random_state = random_state

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        cells, truth = encoded(self.schema, X), read_truth(y, X.index, self.classes)
        self.classes_ = self.classes
        self.levels_ = {
            column: commonest_levels(cells[:, column], _MOST_LEVELS)
            for column in self.schema.levels
        }
        self.columns_ = [at for at in self.schema.used if not np.isnan(cells[:, at]).all()]
        if not self.columns_:
            raise InputError("It has no column to learn from.")
        # Stopping early takes a part of the rows, in which every class must stand.
        part, sizes = (
            0.2 if len(cells) < _FEW_ROWS else 0.1,
            np.unique(truth, return_counts=True)[1],
        )
        can_stop = bool(sizes.min() >= 1 / part)
        self.trees_ = HistGradientBoostingClassifier(
            max_iter=_MOST_ROUNDS if can_stop else _ROUNDS_WITHOUT_STOPPING,
            min_samples_leaf=int(np.clip(len(cells) // 10, 1, 20)),
            categorical_features=self.schema.has_levels[self.columns_],
            early_stopping=can_stop,
            validation_fraction=part,
            random_state=self.random_state % 2**32,
        )
        try:
            self.trees_.fit(self._features(cells), truth, sample_weight=sample_weight)
        except ValueError as error:
            raise InputError(str(error)) from error
        return self

    def predict_proba(self, X: Any) -> Array:
        p, seen = np.zeros((len(X), len(self.classes))), self.trees_.classes_
        found = self.trees_.predict_proba(self._features(encoded(self.schema, X)))
        p[:, seen] = found if len(seen) > 1 else 1.0
        return p

    def _features(self, cells: Array) -> Array:
        """A rare level counts as an empty cell, if there are too many."""
        for column, kept in self.levels_.items():
            cells[~np.isin(cells[:, column], kept), column] = np.nan
        return cells[:, self.columns_]


def encoded(schema: Schema, X: Any) -> Array:
    """A new table (row, column) of numbers, with levels as their positions."""
    with quietly():  # each model says what it does with an unseen level
        return np.array(schema.encode(as_source(X), "the report", "")[0], dtype=float)


def commonest_levels(cells: Array, most: int) -> Array:
    levels, counts = np.unique(cells[~np.isnan(cells)], return_counts=True)
    return np.sort(levels[np.argsort(-counts, kind="stable")[:most]])
