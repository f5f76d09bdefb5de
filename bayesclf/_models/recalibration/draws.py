"""The doubt in recalibrated probabilities: that in the correction, and what is left of the old.

Each draw of the original classifier would get its own correction from the new rows, which undoes
whatever that draw has wrong in its intercept and slope. Adding the two doubts instead would count
that part twice, and intervals would not narrow however many new rows there were.
"""

from collections.abc import Iterable

import numpy as np

from bayesclf._core.numerics import Array
from bayesclf._models.recalibration.model import Estimate, Recalibration, log_probabilities
from bayesclf.decision._uncertainty import with_mean


def of_parameters(
    model: Recalibration, estimate: Estimate, of_base: Iterable[Array], rng: np.random.Generator
) -> Array:
    """(draw, K), from the original's log probabilities (draw, row, class), in runs of rows."""
    start, gradients = 0, np.zeros(1)
    for log_p in of_base:
        rows = slice(start, start + log_p.shape[1])
        changes = _deviations(log_p, model.log_q[rows])
        gradients = gradients + model.change_of_gradient(estimate.parameters, rows, changes)
        start = rows.stop
    means = estimate.parameters + model.response(estimate.parameters, gradients)
    variances, axes = np.linalg.eigh(estimate.covariance)
    return means + rng.normal(size=means.shape) * np.sqrt(variances.clip(min=0)) @ axes.T


def of_rows(parameters: Array, slope: float, log_q: Array, of_base: Array, mean: Array) -> Array:
    """Log probabilities (draw, row, class), which average to those whose logs are `mean`."""
    scores = log_probabilities(parameters, log_q) + slope * _deviations(of_base, log_q)
    return with_mean(scores, mean)


def _deviations(log_p: Array, log_q: Array) -> Array:
    """Of each draw from the mean. A class that either rules out has none."""
    with np.errstate(invalid="ignore"):
        deviations = log_p - log_q
    return np.where(np.abs(deviations) < 1e50, deviations, 0.0)
