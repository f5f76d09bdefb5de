"""What logistic and ordinal regression share: their checks, and the design that they ask for."""

from typing import Any

import numpy as np

from bayesclf._core.errors import InputError
from bayesclf._data.design.design import Design
from bayesclf._data.design.scaling import check_cells, imputing_design
from bayesclf._data.streaming.sufficient_statistics import SufficientStatistics
from bayesclf._data.training import TrainingData
from bayesclf._models.logistic.priors import laplace
from bayesclf.priors import Horseshoe, Laplace


def check_settings(classifier: Any) -> None:
    if isinstance(classifier.prior, Laplace):
        laplace.check_method(classifier.method, classifier.engine)
    if isinstance(classifier.prior, Horseshoe) and classifier.method != "mcmc":
        raise InputError(
            "The horseshoe's density is infinite at zero, so it has no useful mode and no "
            'Laplace approximation. Use method="mcmc".'
        )


def design_of(classifier: Any, training: TrainingData) -> Design:
    return imputing_design(training, training.schema.used, classifier.missing)


def summarise(classifier: Any, training: TrainingData) -> SufficientStatistics:
    """Of one partition."""
    # A column that is empty here may be so throughout, and is then left out.
    filled = np.flatnonzero(~np.isnan(training.rows.ranges.low))
    check_cells(training, filled, classifier.missing)
    return SufficientStatistics.of(training, "squares")
