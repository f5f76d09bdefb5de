"""What the plots are given: classifiers, or their probabilities."""

from typing import Any

import numpy as np
import pandas as pd
from sklearn.pipeline import Pipeline

from bayesclf._core.errors import InputError, NotFittedError, did_you_mean, listing, quote
from bayesclf._data.labels import locate
from bayesclf._data.source import foreign_source
from bayesclf._estimators.access import fit_of, is_fitted, log_probabilities
from bayesclf._estimators.classifier import Classifier


def check_fitted(classifier: Any) -> None:
    if not is_fitted(classifier):
        kind = type(classifier).__name__
        raise NotFittedError(f"This {kind} is not fitted. Call fit(X, y) first.")


def own_classifier(classifier: Any, plot: str) -> Classifier:
    """The bayesclf classifier itself, or the last step of a pipeline."""
    own = classifier[-1] if isinstance(classifier, Pipeline) else classifier
    if not isinstance(own, Classifier):
        raise InputError(
            f"plots.{plot} needs one of bayesclf's classifiers, not a {type(own).__name__}."
        )
    fit_of(own)  # refuses one that has none
    return own


def probabilities(source: Any, X: Any, y: Any) -> tuple[Any, Any, Any]:
    """Probabilities, labels and any known classes, from (classifier, X, y) or (proba, y)."""
    if hasattr(source, "fit") or hasattr(source, "predict_proba"):
        check_fitted(source)
        if X is None or y is None:
            raise InputError("A classifier needs rows and their labels. Give it, then X and y.")
        p = np.exp(log_probabilities(source, X))
        return pd.DataFrame(p, foreign_source(X).index, source.classes_), y, source.classes_
    if (X is None) == (y is None):
        raise InputError("Give probabilities and then the labels, or a classifier, X and y.")
    if "probability" in getattr(source, "data_vars", ()):
        source = source["probability"]
    return source, X if y is None else y, None


def event_position(positive: Any, classes: Any) -> int | None:
    """The class whose probability is shown, or None for each row's most probable."""
    if positive is not None:
        return class_position(positive, classes)
    return 1 if len(classes) == 2 else None


def class_position(label: Any, classes: Any) -> int:
    if (position := locate([label], classes)[0]) < 0:
        raise InputError(
            f"There is no class {quote(label)}. Give one of {listing(classes)}."
            + did_you_mean(label, classes)
        )
    return position
