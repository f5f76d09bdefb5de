"""Estimates with confidence intervals. Weights count rows."""

from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from bayesclf._core.numerics import Array, mean_and_error


class Figure(NamedTuple):
    """Whatever is NaN cannot be had from these rows, and `gap` says why, as a clause."""

    estimate: float = np.nan
    se: float = np.nan
    lower: float = np.nan
    upper: float = np.nan
    gap: str = ""


def wald(
    estimate: float, se: float, prob: float, within: tuple[float, float] | None = None
) -> Figure:
    # Rows that all agree show no variation, which is not to say that there is none.
    if not se > 1e-14 * abs(estimate):
        return Figure(estimate, gap="the rows show no variation")
    ends = estimate + _reach(prob) * np.array([-se, se])
    lower, upper = ends if within is None else ends.clip(*within)
    return Figure(estimate, se, lower, upper)


def on_log_scale(estimate: float, se: float, prob: float) -> Figure:
    """Wald's interval for the logarithm, which suits a figure that is positive and skewed."""
    figure = wald(estimate, se, prob)
    if figure.gap:
        return figure
    factor = np.exp(_reach(prob) * se / estimate)
    return Figure(estimate, se, estimate / factor, estimate * factor)


def mean(values: Array, weights: Array, prob: float) -> Figure:
    return wald(*mean_and_error(values, weights), prob)


def share(holds: Array, weights: Array, prob: float, if_none: str = "") -> Figure:
    """With Wilson's interval. SciPy's takes only whole counts."""
    if not (size := weights.sum()):
        return Figure(gap=if_none)
    estimate, added = min(1.0, weights @ holds / size), _reach(prob) ** 2
    centre = (size * estimate + added / 2) / (size + added)
    reach = np.sqrt(added * (size * estimate * (1 - estimate) + added / 4)) / (size + added)
    lower, upper = np.clip(centre - reach, 0, estimate), np.clip(centre + reach, estimate, 1)
    return Figure(estimate, np.sqrt(estimate * (1 - estimate) / size), lower, upper)


def _reach(prob: float) -> float:
    return float(ndtri((1 + prob) / 2))
