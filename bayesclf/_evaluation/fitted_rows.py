"""Whether some rows are those that any library's classifier was fitted to. None means unknown."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import combinations
from typing import Any

import numpy as np
from sklearn.pipeline import Pipeline

from bayesclf._core.errors import BayesclfError, InputError, quietly
from bayesclf._core.numerics import Array
from bayesclf._data.targets import read_truth
from bayesclf._data.training import Observed
from bayesclf._estimators.access import find_fit, unfitted_copy
from bayesclf._estimators.classifier import Classifier
from bayesclf._estimators.one_vs_rest import OneVsRest
from bayesclf._estimators.recalibrated import Recalibrated
from bayesclf._estimators.stack import Stack
from bayesclf._evaluation.cross_validation import with_own_columns
from bayesclf._evaluation.inputs import Data
from bayesclf._evaluation.wrappers import is_frozen, parts_of
from bayesclf._inference.fit import AnyFit
from bayesclf._inference.fitting import training_rows
from bayesclf._inference.same_rows import are_training_rows

_SAME = 1e-6  # probabilities that differ by less do so by rounding
# Fits to two samples of n rows differ by a few tenths over sqrt(n). Far less is no sign of that.
_NEGLIGIBLE = 0.05
# A fit to other rows must lie this many times farther off than new fits do from one another.
_TIMES_THE_NOISE = 4
_SHUFFLED_FITS = 2


def was_fitted_to(classifier: Any, data: Data) -> bool | None:
    """By what it recorded of its rows, or else by whether a new fit to these is like it."""
    classifier = _chosen(classifier)
    with _looking_only():
        recorded = _by_its_records(classifier, data)
        return _by_new_fits(classifier, data) if recorded is None else recorded
    return None


def has_seen(classifier: Any, data: Data) -> bool:
    """Whether it, or a classifier within it, is known to have been fitted to these rows.

    This is for test rows, to which no classifier from elsewhere is fitted even as a copy.
    """
    classifier = _chosen(classifier)
    if isinstance(classifier, Stack):
        return any(has_seen(member, data) for member in classifier.models.values())
    if isinstance(classifier, Recalibrated) and has_seen(classifier.classifier_, data):
        return True
    with _looking_only():
        if is_frozen(classifier):
            return has_seen(classifier.estimator, data)
        if (recorded := _by_its_records(classifier, data)) is not None:
            return recorded
        fit = find_fit(classifier)
        if fit is not None and fit.posterior.method == "point" and _has_proportions(fit, data):
            return bool(_by_new_fits(classifier, data))
    return False


def _chosen(classifier: Any) -> Any:
    """The winner of a search, which was fitted to all its rows."""
    return getattr(classifier, "best_estimator_", classifier)


@contextmanager
def _looking_only() -> Iterator[None]:
    """The user asked for none of this work, so must get no warning or refusal from it."""
    refusals = BayesclfError, AttributeError, LookupError, TypeError, ValueError
    with suppress(*refusals), quietly(), warnings.catch_warnings(action="ignore"):
        yield


def _by_its_records(classifier: Any, data: Data) -> bool | None:
    if isinstance(classifier, Pipeline):
        X = classifier[:-1].transform(data.X) if len(classifier) > 1 else data.X
        # A step may resample or treat training rows specially, so only a match tells.
        return _by_its_records(classifier[-1], Data.read(X, data.labels, data.weights)) or None
    if isinstance(classifier, Recalibrated):
        return _expects_each_class_exactly(classifier, data)
    if (fit := find_fit(classifier)) is None:
        return None
    same = are_training_rows(fit, data.X, data.labels, data.weights)
    if same is None and fit.members[0].fingerprint is not None:
        same = _has_fingerprint(fit, data)
    # A subclass's own `fit` may change the rows or weights before they are recorded.
    is_plain = type(classifier).fit in (Classifier.fit, OneVsRest.fit)
    return same if same or is_plain else None


def _has_fingerprint(fit: AnyFit, data: Data) -> bool:
    try:
        observed = Observed.read(data.X, data.labels, data.weights, fit.classes)
        for member, task in fit.tasks(observed):
            training_rows(member, task)
    except InputError:
        return False
    return True


def _proportions(classes: Array, data: Data) -> Array:
    truth = read_truth(data.labels, data.index, classes)
    return np.bincount(truth, data.weights, len(classes)) / data.weights.sum()


def _has_proportions(fit: AnyFit, data: Data) -> bool:
    return np.allclose(fit.class_proportions, _proportions(fit.classes, data), 0, _SAME)


def _expects_each_class_exactly(classifier: Recalibrated, data: Data) -> bool:
    """Maximum likelihood makes the intercepts do so on their own rows."""
    expected = np.average(classifier.predict_proba(data.X), axis=0, weights=data.weights)
    return np.allclose(expected, _proportions(classifier.classes_, data), 0, _SAME)


def _by_new_fits(classifier: Any, data: Data) -> bool | None:
    data = with_own_columns(classifier, data)
    own, new = classifier.predict_proba(data.X), data.fit(classifier).predict_proba(data.X)
    if own.shape != new.shape:
        return False
    if (distance := _distance(own, new)) < _SAME:
        return True
    # A setting that was chosen by folds can jump with the rows' order, as the new fits' may not.
    has_search = any(type(part).__name__.endswith("CV") for part in parts_of(classifier))
    if distance < _NEGLIGIBLE / np.sqrt(len(own)) or has_search:
        return None
    fits = [new, *(_shuffled_fit(classifier, data, seed) for seed in range(_SHUFFLED_FITS))]
    noise = max(_distance(*pair) for pair in combinations(fits, 2))
    return False if min(_distance(own, p) for p in fits) > _TIMES_THE_NOISE * noise else None


def _shuffled_fit(classifier: Any, data: Data, seed: int) -> Array:
    """The probabilities of a new fit with another order of rows, and other random numbers."""
    other = unfitted_copy(classifier)
    seeds = [name for name in other.get_params() if name.rpartition("__")[2] == "random_state"]
    other.set_params(**dict.fromkeys(seeds, seed))
    shuffled = data.take(np.random.default_rng(seed).permutation(len(data.labels)))
    return shuffled.fit(other).predict_proba(data.X)


def _distance(first: Array, second: Array) -> float:
    """The probability that changes class, as a mean over the rows."""
    return float(np.abs(first - second).sum(axis=1).mean() / 2)
