"""The scales at which the evidence, which is the marginal likelihood, times their prior is highest.

With the parameters integrated out by Laplace's method, the slope of the log evidence in a log scale
is the sum over its parameters of

    (mode / prior sd)^2 - determined,     where determined = 1 - posterior variance / prior variance

It is zero at the fixed point of MacKay's updates. Here Newton's steps for the mode take turns with
scoring steps for the log scales, whose curvature is worked out from the same two quantities.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from bayesclf._core import progress
from bayesclf._core.errors import ConvergenceError
from bayesclf._core.numerics import Array
from bayesclf._models.logistic.bordered import Bordered
from bayesclf._models.logistic.likelihood import Quadratic
from bayesclf._models.logistic.scales.hyperprior import Scales
from bayesclf._models.shared.newton import stopped_short

# The `Step.gain` at which the search ends. Predictions hardly feel the scales' last digits, so
# after many rounds a larger one will also do.
TIGHT, LOOSE, _ACCEPTABLE = 0.02, 0.3, 2.0
_MOST_ROUNDS, _MOST_HALVINGS = 100, 30
# Of the mode, in nats for each parameter determined. After a short step the curvature is as good as
# final, and before a long one it is not to be trusted.
_SHORT_STEP, _LONG_STEP = 0.05, 0.5
_ROWS_FOR_A_STEP, _MOST_STEPS_IN_A_ROUND = 10, 8


class Evidence(NamedTuple):
    log_scales: Array
    vector: Array  # near the mode under those
    curvature: Bordered  # of the log posterior, near there


def maximise_evidence(
    near: Callable[[Array], Quadratic],
    scales: Scales,
    vector: Array,
    log_scales: Array,
    rows: float,
    tolerance: float = TIGHT,
) -> Evidence:
    """`near` gives the log posterior without the priors that the scales set."""
    # With many rows, a pass over them costs as much as several steps of the scales.
    steps = int(np.clip(rows / (_ROWS_FOR_A_STEP * len(vector)), 1, _MOST_STEPS_IN_A_ROUND))
    here, change, reach = near(vector), np.zeros(len(log_scales)), np.ones(len(log_scales))
    for _ in range(_MOST_ROUNDS):
        progress.step()
        for _ in range(steps):
            log_scales = log_scales + change
            precisions = scales.precisions(log_scales)
            posterior = here.with_normal_prior(precisions, vector)
            step = posterior.curvature.solve(posterior.gradient)
            determined = np.clip(1 - posterior.curvature.variances * precisions, 0, 1)
            squares = scales.totals(precisions * (vector + step) ** 2)
            promise = posterior.gradient @ step
            if is_far := promise > 2 + _LONG_STEP * determined.sum():
                # Where a few rows are fitted almost surely, the curvature is nearly 0, and the step
                # runs back to 0. A scale that believed it would shrink for good.
                squares = np.maximum(squares, scales.totals(precisions * vector**2))
            slopes = squares - scales.totals(determined)
            curvatures = scales.totals(
                determined * (determined + precisions * (vector + step) ** 2)
            )
            wanted, gain = scales.step(log_scales, slopes, curvatures)
            # Terms that can stand in for each other overshoot together, and then swing.
            reach = np.where(wanted * change < 0, reach / 2, np.minimum(1.0, 1.2 * reach))
            change = reach * wanted
            if gain < tolerance or is_far:
                break
        if gain < tolerance and promise < 1 + _SHORT_STEP * determined.sum():
            return Evidence(log_scales, vector + step, posterior.curvature)
        vector, here = _uphill(near, precisions, vector, step, posterior)
    if is_far or gain > _ACCEPTABLE:
        raise ConvergenceError(
            "The prior scales of the terms did not converge. Look for a column that gives the "
            "class away, and for extreme weights."
        )
    return Evidence(log_scales, vector, posterior.curvature)


def _uphill(
    near: Callable[[Array], Quadratic], precisions: Array, vector: Array, step: Array, at: Quadratic
) -> tuple[Array, Quadratic]:
    floor = at.value - 1e-10 * (1 + abs(at.value))
    for length in 0.5 ** np.arange(_MOST_HALVINGS):
        moved = vector + length * step
        with np.errstate(over="ignore", invalid="ignore"):
            there = near(moved)
        if there.value - precisions @ moved**2 / 2 >= floor:
            return moved, there
    raise stopped_short(at.gradient)
