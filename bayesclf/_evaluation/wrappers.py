"""Looking inside pipelines and other wrappers."""

from collections.abc import Iterator, Mapping
from typing import Any

from sklearn.base import clone
from sklearn.pipeline import Pipeline

from bayesclf._estimators.access import is_fitted
from bayesclf._estimators.classifier import Classifier
from bayesclf._estimators.recalibrated import Recalibrated
from bayesclf._inference.diagnostics import Diagnosis


def last_step(classifier: Any) -> Any:
    """The classifier itself, or the one at the end of any pipelines."""
    return last_step(classifier[-1]) if isinstance(classifier, Pipeline) else classifier


def diagnosis_of(classifier: Any) -> Diagnosis:
    """One from elsewhere, or with no fit, has no draws to find fault with."""
    last = last_step(classifier)
    has_fit = isinstance(last, Classifier | Recalibrated) and is_fitted(last)
    return last.diagnose() if has_fit else Diagnosis()


def is_frozen(part: Any) -> bool:
    # This is how FrozenEstimator works, and so do the classes that people wrote before it.
    return hasattr(part, "fit") and clone(part) is part


def parts_of(part: Any) -> Iterator[Any]:
    """An estimator and all those within it, short of any that a new fit would not reach."""
    if isinstance(part, Mapping):
        yield from parts_of([*part.values()])
    elif isinstance(part, list | tuple):
        for each in part:
            yield from parts_of(each)
    elif hasattr(part, "get_params") and not isinstance(part, type):
        yield part
        if not (isinstance(part, Recalibrated) or is_frozen(part)):
            yield from parts_of(part.get_params(deep=False))
