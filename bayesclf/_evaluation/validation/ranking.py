"""How well probabilities rank the rows, and what acting on the highest would achieve."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from bayesclf._core.errors import InputError
from bayesclf._core.numerics import TIE, Array, mean_and_error
from bayesclf._evaluation.validation.intervals import Figure, wald
from bayesclf._evaluation.validation.scored import Event


def auc(events: Sequence[Event], truth: Array, prob: float) -> Figure:
    """The mean of the events' areas under the ROC curve, with DeLong's interval.

    An area is the mean placement of the events among the other rows, and also that of the other
    rows among the events. Its variance follows from those of the placements within each class.
    """
    if not all(event.events and event.others for event in events):
        return Figure(gap="a class has no rows")
    weights, areas, influence = events[0].weights, [], np.zeros(len(truth))
    for event in events:
        hits, others = event.by_rank
        others_below = (np.cumsum(others) - others / 2) / event.others
        hits_above = 1 - (np.cumsum(hits) - hits / 2) / event.events
        areas.append(hits @ others_below / event.events)
        by_side = others_below[event.ranks] / event.events, hits_above[event.ranks] / event.others
        influence += np.where(event.happened, *by_side) / len(events)
    area, variance = float(np.clip(np.mean(areas), 0, 1)), 0.0
    for k in np.unique(truth):
        own = weights[truth == k]
        variance += (own.sum() * mean_and_error(influence[truth == k], own)[1]) ** 2
    if np.isnan(variance):
        return Figure(area, gap="a class has only one row")
    return wald(area, np.sqrt(variance), prob, within=(0, 1))


def gains_curve(event: Event) -> tuple[Array, Array]:
    """From the highest probability down: the share of the rows taken, and of the events caught."""
    hits, others = (np.append(0, np.cumsum(weights[::-1])) for weights in event.by_rank)
    caught = hits / hits[-1] if hits[-1] else np.full(len(hits), np.nan)
    return (hits + others) / (hits + others)[-1], caught


def gains(event: Event, shares: Any) -> pd.DataFrame:
    """Where a share cuts through tied rows, it takes its part of their events."""
    shares = _numbers(shares, "shares")
    if not ((shares > 0) & (shares <= 1)).all():
        raise InputError("The shares must be above 0 and at most 1, as 0.1 is for the top tenth.")
    caught = np.interp(shares, *gains_curve(event))
    table = {"rows": shares * event.weights.sum(), "events": caught * event.events}
    table |= {"captured": caught, "lift": caught / shares}
    return pd.DataFrame(table, pd.Index(shares, name="share"))


def net_benefit(event: Event, thresholds: Any) -> pd.DataFrame:
    """Of acting on the rows whose probability is at least each threshold, on all, and on none."""
    thresholds = _numbers(thresholds, "thresholds")
    if not ((thresholds >= 0) & (thresholds < 1)).all():
        raise InputError("The thresholds must be probabilities below 1, as 0.2 is for 20%.")
    order, size = np.argsort(-event.p), event.weights.sum()
    taken = np.searchsorted(-event.p[order], -thresholds * (1 - TIE), side="right")
    hits, others = (
        np.append(0, np.cumsum((event.weights * side)[order])) / size
        for side in (event.happened, ~event.happened)
    )
    odds = thresholds / (1 - thresholds)
    table = {"model": hits[taken] - odds * others[taken], "all": hits[-1] - odds * others[-1]}
    return pd.DataFrame(table | {"none": 0.0}, pd.Index(thresholds, name="threshold"))


def _numbers(given: Any, name: str) -> Array:
    try:
        return np.ravel(np.asarray(given, dtype=float))
    except (TypeError, ValueError) as error:
        raise InputError(
            f"The {name} are not all numbers. Give a list such as [0.1, 0.2]."
        ) from error
