"""Rows with their probabilities and true classes, whichever classifier gave the first."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from bayesclf._core.errors import InputError, NotFittedError, did_you_mean, listing, quote
from bayesclf._core.numerics import Array, log_sum_exp, safe_log
from bayesclf._data.labels import label_to_str, locate
from bayesclf._data.source import foreign_source, is_dask
from bayesclf._data.targets import read_labels
from bayesclf._estimators.access import is_fitted
from bayesclf._estimators.predictor import log_probabilities
from bayesclf.decision._costs import read_labelled
from bayesclf.decision._problem import Problem


@dataclass(frozen=True)
class Event:
    """One class against the rest."""

    log_p: Array  # (row, 2): of the rest, and of that class
    happened: Array
    weights: Array

    @cached_property
    def p(self) -> Array:
        return np.exp(self.log_p[:, 1])

    @property
    def events(self) -> float:
        return float(self.weights @ self.happened)

    @property
    def expected(self) -> float:
        return float(self.weights @ self.p)

    @property
    def others(self) -> float:
        return float(self.weights @ ~self.happened)

    @cached_property
    def ranks(self) -> Array:
        """Each row's place among the distinct probabilities, from the lowest."""
        # Log-odds keep their order where probabilities round to 1; rounding error breaks no tie.
        log_odds = np.clip(self.log_p[:, 1] - self.log_p[:, 0], -1e290, 1e290)
        return np.unique(log_odds.round(11), return_inverse=True)[1]

    @cached_property
    def by_rank(self) -> tuple[Array, Array]:
        """At each of those places, the weight of the events and of the other rows."""
        sides = (self.happened, ~self.happened)
        events, others = (np.bincount(self.ranks, self.weights * side) for side in sides)
        return events, others


@dataclass(frozen=True)
class Scored:
    problem: Problem
    log_p: Array  # (row, class), which is exact where the problem's probabilities underflow
    truth: Array  # each row's class, as a position
    weights: Array

    @classmethod
    def read(
        cls,
        source: Any,
        X: Any,
        y: Any,
        *,
        loss: Any = None,
        positive: Any = None,
        classes: Any = None,
        sample_weight: Any = None,
        capacity: Any = None,
    ) -> Self:
        """From a fitted classifier with X and y, or from probabilities with y."""
        log_p = None
        if is_classifier(source):
            log_p, proba = _predict(source, X, y)
            classes = source.classes_
        elif y is None:
            raise InputError("Give probabilities and then the labels, or a classifier, X and y.")
        elif "probability" in getattr(source, "data_vars", ()):
            proba = source["probability"]
        elif _is_one_column(source, y):
            proba, y = _two_columns(source, y, positive, classes)
            classes = proba.columns
        else:
            proba = source
        problem, truth, weights = read_labelled(proba, y, loss, classes, sample_weight, capacity)
        if problem.limits and sample_weight is not None:
            raise InputError(
                "A capacity counts rows, so cannot go with sample weights. Repeat the rows instead."
            )
        if log_p is None:
            log_p = safe_log(np.minimum(problem.table.to_numpy(), 1.0))
        return cls(problem.with_fair_ties(), log_p, truth, weights)

    @property
    def classes(self) -> pd.Index:
        return self.problem.table.columns

    def rows(self, chosen: Array) -> Self:
        problem = self.problem.rows(chosen)
        return type(self)(problem, self.log_p[chosen], self.truth[chosen], self.weights[chosen])

    def event(self, position: int) -> Event:
        by_class = np.ascontiguousarray(self.log_p.T)  # NumPy is slow to sum along short rows
        rest = log_sum_exp(np.delete(by_class, position, axis=0), axis=0)
        log_p = np.array([rest, by_class[position]]).T
        return Event(log_p, self.truth == position, self.weights)


def is_classifier(source: Any) -> bool:
    return hasattr(source, "fit") or hasattr(source, "predict_proba")


def check_fitted(classifier: Any) -> None:
    if not is_fitted(classifier):
        kind = type(classifier).__name__
        raise NotFittedError(f"This {kind} is not fitted. Call fit(X, y) first.")


def event_position(positive: Any, classes: Any) -> int | None:
    """That of the class `positive`; by default the second of two, and None if there are more."""
    if positive is not None:
        return class_position(positive, classes)
    return 1 if len(classes) == 2 else None


def later_of_two(classes: Any) -> Any:
    """In sorted order, so that the order of a table's columns does not choose the event."""
    return max(classes, key=lambda label: (isinstance(label, str), label))


def class_position(label: Any, classes: Any) -> int:
    if (position := locate([label], classes)[0]) < 0:
        raise InputError(
            f"There is no class {quote(label)}. Give one of {listing(classes)}."
            + did_you_mean(label, classes)
        )
    return position


def _predict(classifier: Any, X: Any, y: Any) -> tuple[Array, pd.DataFrame]:
    check_fitted(classifier)
    if X is None or y is None:
        raise InputError("A classifier needs rows and their labels. Give it, then X and y.")
    if is_dask(X):
        raise InputError(
            "Scoring needs all the probabilities in memory. Pass predict_proba(X).compute() in "
            "place of the classifier, with classes=classifier.classes_."
        )
    own = getattr(classifier, "feature_names_in_", None)
    if own is not None and isinstance(X, pd.DataFrame) and {*own} < {*X.columns}:
        X = X[list(own)]  # the others are there for the subgroups or the loss
    log_p = np.asarray(log_probabilities(classifier, X), dtype=float)
    return log_p, pd.DataFrame(np.exp(log_p), foreign_source(X).index, classifier.classes_)


def _is_one_column(proba: Any, y: Any) -> bool:
    """Whether it has one probability for each row, rather than one for each class of one row."""
    if not isinstance(proba, list | tuple | np.ndarray | pd.Series | pd.DataFrame):
        return False
    shape = (
        np.asarray(proba, dtype=object).shape if isinstance(proba, list | tuple) else proba.shape
    )
    return shape[1:] == (1,) or (len(shape) == 1 and (np.size(y) > 1 or shape == (1,)))


def _two_columns(proba: Any, y: Any, positive: Any, classes: Any) -> tuple[pd.DataFrame, Any]:
    """From the probabilities of the positive class. Any other classes become one."""
    p = pd.DataFrame(proba).iloc[:, 0]
    is_bare = not isinstance(proba, pd.Series | pd.DataFrame)
    if is_bare and isinstance(y, pd.Series) and len(y) == len(p):
        p.index = y.index  # they are in the order of the labels
    p = pd.to_numeric(p, errors="coerce").astype(float)
    if not p.between(0, 1).all():
        raise InputError(
            "The probabilities include a missing value, or one that is not between 0 and 1. Give "
            "probabilities, not percentages, log-odds or classes."
        )
    labels = read_labels(y, p.index)
    known = np.unique(labels).tolist() if classes is None else list(classes)
    if len(known) == 1 and known[0] in (0, 1):
        known = [type(known[0])(0), type(known[0])(1)]
    if len(known) == 1:
        raise InputError(
            f"The labels hold only the class {quote(known[0])}, so do not show what the "
            "probabilities are of. Score rows of both classes, or name both with classes=."
        )
    if isinstance(p.name, str) and p.name in known and len(known) == 2:
        positive = p.name  # the column says whose probabilities it has
    if positive is None and len(known) == 2:
        positive = later_of_two(known)
    if (position := event_position(positive, known)) is None:
        raise InputError(
            f"There is one column of probabilities, but the classes are {listing(known)}. Give a "
            "column for each, or say which this is with positive=."
        )
    if len(known) > 2:
        event = label_to_str(known[position])
        y = np.where(labels == known[position], event, f"not {event}")
        known, position = [f"not {event}", event], 1
    columns = [1 - p, p] if position else [p, 1 - p]
    return pd.concat(columns, axis=1).set_axis(known, axis=1), y
