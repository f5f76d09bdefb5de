"""Fitting a classifier anew to some rows, to predict the others."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.utils import _safe_indexing

from bayesclf._core import progress
from bayesclf._core.errors import (
    BayesclfError,
    InputError,
    cause,
    collected_warnings,
    named,
    quietly,
    warn,
)
from bayesclf._core.numerics import Array
from bayesclf._data.labels import locate
from bayesclf._data.source import foreign_source
from bayesclf._data.targets import learn_classes
from bayesclf._estimators.access import find_fit, is_fitted, unfitted_copy, unwrapped
from bayesclf._estimators.predictor import log_probabilities
from bayesclf._evaluation.frozen import check_not_frozen
from bayesclf._evaluation.inputs import Data
from bayesclf._evaluation.predictions import OutOfSample
from bayesclf._evaluation.splits import Splits
from bayesclf._evaluation.wrappers import diagnosis_of, last_step
from bayesclf._inference.predictive.probabilities import left_out_weights


def over_folds(classifier: Any, data: Data, assignment: Array) -> OutOfSample:
    """As in leave-one-out, a row that counts several times is left out only once."""
    _check_refittable(classifier)
    classes, codes = learn_classes(data.labels)
    if (lone := (np.bincount(codes) == 1) & (np.bincount(codes, data.weights) <= 1)).any():
        raise InputError(
            f"There is only one row of {named('class', classes[lone])}, so a fit without it could "
            'not predict it. Merge or drop the class, or use method="exact" or "laplace".'
        )
    log_p, folds = np.empty((len(codes), len(classes))), assignment.max() + 1
    with progress.bar("Cross-validating", "folds", folds, wanted=_shows(classifier)) as advance:
        for fold in range(folds):
            held = assignment == fold
            # A fold would only repeat the warnings of the full fit, or add that a level is rare.
            with _naming(f"Fold {fold + 1} of {folds}"), quietly():
                rest = data.weighted(data.weights - held * left_out_weights(data.weights))
                log_p[held] = _predict(
                    rest.fit(classifier), data.take(np.flatnonzero(held)), classes
                )
            advance(1)
    return OutOfSample(classes, log_p, f"{folds}-fold cross-validation")


def over_splits(classifier: Any, data: Data, splits: Splits) -> OutOfSample:
    """Nothing is kept from an earlier fit but its settings and its choice of columns."""
    was_fitted = is_fitted(classifier)
    _check_refittable(classifier)
    if (fit := find_fit(last_step(classifier))) and fit.posterior.method == "imported":
        raise InputError(
            "Its draws came from with_posterior, so cannot be refitted for each split. Score it on "
            "other rows, with held_out=True, or give the classifier without them."
        )
    template = unfitted_copy(classifier, same_prior=False)
    classes, data = learn_classes(data.labels)[0], with_own_columns(classifier, data)
    parts, cautions, faults = [], [], []
    with progress.bar(
        "Refitting", "splits", len(splits.pairs), wanted=_shows(classifier)
    ) as advance:
        for number, (train, test) in enumerate(splits.pairs, 1):
            subject = f"Split {number} of {len(splits.pairs)}"
            with _naming(subject):
                with collected_warnings() as own:
                    refitted = data.take(train).fit(template)
                with quietly():  # new groups are meant to bring new levels and values
                    parts.append(_predict(refitted, data.take(test), classes))
            cautions.append(own)
            if not (verdict := diagnosis_of(refitted)).ok:
                faults.append(f"In {subject.lower()}: {' '.join(verdict.reasons)}")
            advance(1)
    if not was_fitted:
        _repeat_shared_warnings(cautions)
    rows = np.searchsorted(splits.scored, np.concatenate([test for _, test in splits.pairs]))
    found = OutOfSample.of_predictions(classes, np.concatenate(parts), rows, splits.scheme)
    if not faults:
        return found
    summary = f"The draws are poor in {len(faults)} of {len(splits.pairs)} splits. {faults[0]}"
    return replace(found, fault=summary)


def with_own_columns(classifier: Any, data: Data) -> Data:
    """Without any columns that a fitted classifier was not given."""
    if not (extra := extra_columns(classifier, data)):
        return data
    names = foreign_source(data.X).names or ()
    kept = [at for at, name in enumerate(names) if name not in extra]
    return replace(data, X=_safe_indexing(foreign_source(data.X).cells, kept, axis=1))


def extra_columns(classifier: Any, data: Data) -> list[str]:
    """Those that X has besides all the columns of a fitted classifier."""
    own = getattr(classifier, "feature_names_in_", None)
    if own is None or sparse.issparse(data.X):
        return []
    names, wanted = foreign_source(data.X).names or (), set(own)
    return [name for name in names if name not in wanted] if wanted <= set(names) else []


def _shows(classifier: Any) -> bool:
    return getattr(unwrapped(last_step(classifier)), "progress", True)


def _check_refittable(classifier: Any) -> None:
    if not hasattr(classifier, "fit"):
        raise InputError("It cannot be refitted, so score it on other rows, with held_out=True.")
    check_not_frozen(classifier)


@contextmanager
def _naming(subject: str) -> Iterator[None]:
    try:
        yield
    except (BayesclfError, ValueError) as error:
        raise InputError(f"{subject} failed. {cause(error)}") from error


def _predict(classifier: Any, test: Data, classes: Array) -> Array:
    """Log probabilities (row, class). A class that the training rows lacked has none."""
    log_p = np.full((len(test.labels), len(classes)), -np.inf)
    if -1 in (columns := locate(classifier.classes_, classes)):
        raise InputError(
            f"The classifier has {named('class', classifier.classes_)}, but the rows have "
            f"{named('class', classes)}. Give rows of its own classes."
        )
    log_p[:, columns] = log_probabilities(classifier, test.X)
    return log_p


def _repeat_shared_warnings(cautions: list[list[str]]) -> None:
    """What every split's fit warned of, numbers aside, is about the table and not the split."""

    def wording(message: str) -> str:
        return re.sub(r"\d[\d,.]*", "", message)

    shared = set.intersection(*({*map(wording, own)} for own in cautions))
    for message in dict.fromkeys(cautions[-1]):
        if wording(message) in shared:
            warn(message)
