"""What the plots are given: classifiers, or their probabilities."""

from typing import Any

import numpy as np
import pandas as pd
from sklearn.pipeline import Pipeline

from bayesclf._core.errors import InputError
from bayesclf._data.source import foreign_source
from bayesclf._estimators.access import fit_of
from bayesclf._estimators.classifier import Classifier
from bayesclf._estimators.predictor import log_probabilities
from bayesclf._evaluation.validation.scored import check_fitted, is_classifier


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
    if is_classifier(source):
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
