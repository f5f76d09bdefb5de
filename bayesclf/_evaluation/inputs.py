"""The rows on which classifiers are fitted and scored, and their folds."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils import _safe_indexing

from bayesclf._core.numerics import Array
from bayesclf._core.seeds import generator
from bayesclf._data.class_order import declared_order
from bayesclf._data.source import foreign_source
from bayesclf._data.targets import read_targets
from bayesclf._estimators.access import is_fitted, unfitted_copy
from bayesclf._estimators.weighted_fit import fit_weighted


@dataclass(frozen=True)
class Data:
    """The rows of positive weight."""

    X: Any
    labels: Array
    weights: Array
    index: pd.Index
    counted: pd.Series  # on the index of all the rows that were given
    order: tuple[Any, ...] | None  # of the classes, if the type of y gave one
    given_X: Any  # with the rows of weight zero, as splitters and losses by row see it
    given_labels: Array

    @classmethod
    def read(cls, X: Any, y: Any, sample_weight: Any) -> "Data":
        """Check the rows once for all classifiers."""
        source = foreign_source(X)
        labels, weights = read_targets(X, y, sample_weight, source.index)
        if source.is_sparse or (source.names is not None and not hasattr(X, "shape")):
            X = source.cells  # which can be cut into folds
        counted = pd.Series(weights > 0, source.index)
        data = cls(X, labels, weights, source.index, counted, declared_order(y), X, labels)
        return data.weighted(weights)

    def weighted(self, weights: Array) -> "Data":
        data = replace(self, weights=weights)
        return data if (weights > 0).all() else data.take(np.flatnonzero(weights > 0))

    def take(self, rows: Array) -> "Data":
        """The rows at these positions, in that order."""
        X, labels, index = _safe_indexing(self.X, rows), self.labels[rows], self.index[rows]
        return replace(self, X=X, labels=labels, weights=self.weights[rows], index=index)

    def only(self, rows: Array) -> "Data":
        """The same for positions in rising order, with `counted` marking those rows alone."""
        counted = np.zeros(len(self.counted), dtype=bool)
        counted[np.flatnonzero(self.counted)[rows]] = True
        return replace(self.take(rows), counted=pd.Series(counted, self.counted.index))

    def fit(self, classifier: Any) -> Any:
        weights = self.weights if (self.weights != 1).any() else None
        y = self.labels
        if self.order is not None:
            y = pd.Categorical(y, self.order, ordered=True)
        return fit_weighted(unfitted_copy(classifier), self.X, y, weights)


def assign_folds(data: Data, folds: int, random_state: Any) -> Array:
    """Each row's fold. Classes are dealt out in turn, so even the rarest is spread evenly."""
    order = generator(random_state).permutation(len(data.labels))
    # Classes go in their order of appearance, so that renaming one changes no fold.
    order = order[np.argsort(pd.factorize(data.labels)[0][order], kind="stable")]
    return np.argsort(order) % folds


def fitted(classifier: Any, data: Data) -> Any:
    """The classifier if it is fitted, or else a fitted copy."""
    return classifier if is_fitted(classifier) else data.fit(classifier)
