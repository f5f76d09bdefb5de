"""The metrics of `bayesclf.validate`, each with its interval or the reason for a gap."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from bayesclf._core.numerics import Array, last_argmin, mean_and_error
from bayesclf._evaluation.validation import calibration, intervals, ranking
from bayesclf._evaluation.validation.intervals import Figure
from bayesclf._evaluation.validation.scored import Event, Scored
from bayesclf.decision._costs import rules_without_model

_SAME_ACTION = "the loss gives every class the same best action"
_AT_THRESHOLD = ("sensitivity", "specificity", "ppv", "npv")


@dataclass(frozen=True)
class Positives:
    """What it is to call a row positive: to take the action that is best for a sure case."""

    actions: Array  # (class,): that action, as a position
    thresholds: Array  # (class,): the probability from which it is taken, if there is just one

    @classmethod
    def of(cls, scored: Scored) -> Self:
        """Subgroups must share this, so losses that differ by row are averaged."""
        losses, size = scored.problem.losses, len(scored.classes)
        mean = np.average(losses, axis=0, weights=scored.weights) if losses.ndim == 3 else losses
        actions = last_argmin(mean.T, np.abs(mean.T))
        if losses.ndim == 3 and (actions == actions[0]).all():
            # An action may pay for few rows. It is then the one that the class favours most.
            against_rest = (mean - mean.mean(axis=1, keepdims=True)).T
            actions = last_argmin(against_rest, np.abs(against_rest))
        thresholds, is_alike = np.full(size, np.nan), losses.ndim == 2 and not scored.problem.limits
        if size == 2 and is_alike and actions[0] != actions[1]:
            for k, action in enumerate(actions):
                regret, gain = mean[action, 1 - k] - mean[:, 1 - k], mean[:, k] - mean[action, k]
                rivals = regret > 0
                thresholds[k] = np.max(regret[rivals] / (regret + gain)[rivals], initial=0.0)
        return cls(actions, thresholds)


def of_event(scored: Scored, position: int, positives: Positives, prob: float) -> dict[str, Figure]:
    """For one class against the rest."""
    event = scored.event(position)
    truth, weights = event.happened.astype(int), event.weights
    return {
        "auc": ranking.auc([event], truth, prob),
        "log_loss": _log_loss(event.log_p, truth, weights, prob),
        "brier": _positive_mean(np.square(event.p - truth), weights, prob),
        "calibration_slope": calibration.slope(event.log_p, truth, weights, prob),
        "calibration_intercept": calibration.intercept(event, prob),
        "observed_over_expected": calibration.observed_over_expected(event, prob),
        "prevalence": intervals.share(event.happened, weights, prob),
        **_at_threshold(event, scored.problem.best, position, positives, prob),
    }


def of_all_classes(scored: Scored, prob: float) -> dict[str, Figure]:
    log_p, truth, weights = scored.log_p, scored.truth, scored.weights
    size, error = len(scored.classes), -np.expm1(log_p)
    squares = np.square(np.exp(log_p) - (truth[:, None] == np.arange(size))).sum(axis=1)
    return {
        "auc": ranking.auc([scored.event(k) for k in range(size)], truth, prob),
        "log_loss": _log_loss(log_p, truth, weights, prob),
        "brier": _positive_mean(squares, weights, prob),
        "calibration_slope": calibration.slope(log_p, truth, weights, prob),
        "accuracy": intervals.share(last_argmin(error, error) == truth, weights, prob),
    }


def of_decisions(scored: Scored, prob: float) -> dict[str, Figure]:
    """Their mean loss, and what they save against the best rule that needs no model."""
    problem, weights = scored.problem, scored.weights
    incurred = problem.incurred(scored.truth)
    others = rules_without_model(problem, scored.truth, weights, with_losses_alone=True)
    baseline = next(iter(others.values()))[0]
    cost = intervals.mean(incurred, weights, prob)
    if problem.zero_one:
        cost = intervals.share(incurred, weights, prob)
    return {"cost": cost, "saving": intervals.mean(baseline - incurred, weights, prob)}


def as_table(figures: dict[str, Figure]) -> pd.DataFrame:
    values = np.array([figure[:-1] for figure in figures.values()], dtype=float)
    return pd.DataFrame(values, pd.Index(figures, name="metric"), Figure._fields[:-1])


def _log_loss(log_p: Array, truth: Array, weights: Array, prob: float) -> Figure:
    """Not scikit-learn's, which clips and so hides confident mistakes."""
    losses = np.abs(log_p[np.arange(len(truth)), truth])
    if (losses > 1e100).any():
        return Figure(np.inf, gap="some row's true class has a probability of 0")
    return _positive_mean(losses, weights, prob)


def _positive_mean(values: Array, weights: Array, prob: float) -> Figure:
    return intervals.on_log_scale(*mean_and_error(values, weights), prob)


def _at_threshold(
    event: Event, taken: Array, position: int, positives: Positives, prob: float
) -> dict[str, Figure]:
    if (positives.actions == positives.actions[0]).all():
        return dict.fromkeys(_AT_THRESHOLD, Figure(gap=_SAME_ACTION))
    called, happened, weights = taken == positives.actions[position], event.happened, event.weights
    figures = {
        "sensitivity": intervals.share(called, weights * happened, prob, "a class has no rows"),
        "specificity": intervals.share(~called, weights * ~happened, prob, "a class has no rows"),
        "ppv": intervals.share(happened, weights * called, prob, "no row is called positive"),
        "npv": intervals.share(~happened, weights * ~called, prob, "every row is called positive"),
    }
    if (threshold := positives.thresholds[position]) < 1:
        benefit = called * np.where(happened, 1.0, -threshold / (1 - threshold))
        figures["net_benefit"] = intervals.mean(benefit, weights, prob)
    return figures
