"""Whether events happen as often as their probabilities say."""

from typing import NamedTuple

import numpy as np
from scipy import stats

from bayesclf._core.numerics import Array, mean_and_error
from bayesclf._evaluation.validation.intervals import Figure, on_log_scale, wald
from bayesclf._evaluation.validation.scored import Event, Scored
from bayesclf._models.recalibration.model import NoEstimateError, Recalibration

_FEW_EXPECTED = 10
# With enough rows any model is measurably off. A total or a slope within this share is no fault.
_NEGLIGIBLE = 0.05


def slope(log_p: Array, truth: Array, weights: Array, prob: float) -> Figure:
    """Below 1 if the probabilities are too extreme, and above if they are too timid."""
    return _last_free(Recalibration(log_p, truth, weights), prob)


def intercept(event: Event, prob: float) -> Figure:
    """With the slope held at 1, so it is above 0 if the probabilities are too low on the whole."""
    truth = event.happened.astype(int)
    return _last_free(Recalibration(event.log_p, truth, event.weights, known_slope=1.0), prob)


def observed_over_expected(event: Event, prob: float) -> Figure:
    expected = np.average(event.p, weights=event.weights)
    if expected < 1e-100:
        return Figure(gap="no events are expected")
    ratio = event.events / event.weights.sum() / expected
    if not (event.events and event.others):
        return Figure(ratio, gap="a class has no rows")
    error = mean_and_error(event.happened - ratio * event.p, event.weights)[1]
    return on_log_scale(ratio, error / expected, prob)


def _last_free(model: Recalibration, prob: float) -> Figure:
    try:
        estimate = model.estimate()
    except NoEstimateError as error:
        return Figure(gap=str(error))
    at = -1 if model.known_slope is None else -2
    return wald(estimate.parameters[at], estimate.errors[at], prob)


class WrongTotal(NamedTuple):
    position: int  # of the class
    observed: float
    expected: float


class Miscalibration(NamedTuple):
    totals: list[WrongTotal]
    slope: float | None  # if it is not 1


def miscalibration(scored: Scored, position: int | None, level: float = 0.05) -> Miscalibration:
    """What chance does not explain, for one class or each. `level` is for all the tests together.

    Each class's total has a test of its own, since a rare class hardly shows in any average.
    """
    size, log_p, truth = len(scored.classes), scored.log_p, scored.truth
    positions = range(size) if position is None else [position]
    events = {k: scored.event(k) for k in positions}
    if position is not None:
        log_p, truth = events[position].log_p, events[position].happened.astype(int)
    each = level / (len(events) + 1)
    totals = [
        WrongTotal(k, event.events, event.expected)
        for k, event in events.items()
        if _is_far_off(event) and _chance_of_total(event) < each
    ]
    found = slope(log_p, truth, scored.weights, 1 - each)
    is_off = (found.lower > 1 or found.upper < 1) and abs(found.estimate - 1) > _NEGLIGIBLE
    return Miscalibration(totals, found.estimate if is_off else None)


def _is_far_off(event: Event) -> bool:
    return abs(event.events - event.expected) > _NEGLIGIBLE * min(event.events, event.others)


def _chance_of_total(event: Event) -> float:
    """That of so many events or so few, if the probabilities were true; two-sided."""
    counts = np.array([event.others, event.events])
    expected = event.weights @ np.exp(event.log_p)
    rarer = expected.argmin()
    if expected[rarer] < _FEW_EXPECTED:
        law, count = stats.poisson(expected[rarer]), counts[rarer]
        return 2 * min(law.cdf(np.ceil(count)), law.sf(np.floor(count) - 1))
    sd = np.sqrt(event.weights @ np.exp(event.log_p.sum(axis=1)))
    return 2 * stats.norm.sf((abs(counts[1] - expected[1]) - 0.5) / max(sd, 1e-100))
