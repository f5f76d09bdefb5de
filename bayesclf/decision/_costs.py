"""What decisions cost on rows whose classes are known."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from bayesclf._core.errors import InputError
from bayesclf._core.numerics import TIE, Array, last_argmin, mean_and_error
from bayesclf._data.labels import label_to_str
from bayesclf._data.probabilities import read_probabilities
from bayesclf._data.targets import read_labels, read_targets, read_truth
from bayesclf.decision._capacity import Options, allocate
from bayesclf.decision._problem import Problem

LOSSES_ALONE = "the losses alone"


def realised_cost(
    proba: Any,
    y: Any,
    loss: Any = None,
    *,
    classes: Any = None,
    sample_weight: Any = None,
    capacity: Any = None,
) -> pd.DataFrame:
    """The mean loss of the minimum-risk rule on labelled rows, beside simpler rules.

    Use rows that the model was not fitted to, or the probabilities from `bayesclf.out_of_sample`.

    Parameters
    ----------
    proba, loss, classes, capacity
        As for `decide`. If nothing names the classes, they are the sorted labels in `y`.
    y : sequence of shape (row,)
    sample_weight : sequence of shape (row,), optional
        How many times each row counts.

    Returns
    -------
    DataFrame
        By rule: "minimum risk"; "zero-one", which acts as if the most probable class were certain;
        and "always <action>" for each action, the cheapest first. `cost` is the mean loss and `se`
        its standard error. `expected` is what the probabilities foretold. `saving` is against the
        cheapest constant action, and `saving_se` comes from the differences row by row.

        With `capacity`, every rule keeps to the limits. An action that cannot be taken always is
        given to as many rows as it may, as "<action> at random".
    """
    return cost_table(*read_labelled(proba, y, loss, classes, sample_weight, capacity))


def cost_table(
    problem: Problem,
    truth: Array,
    weights: Array,
    summarise: Callable[[Array, Array], tuple[float, float]] = mean_and_error,
    *,
    with_losses_alone: bool = False,
) -> pd.DataFrame:
    """`summarise` gives a weighted mean and its error, for rows that may not be independent."""
    rules = {
        "minimum risk": _outcome(problem, truth, problem.best),
        "zero-one": _outcome(problem, truth, _as_if_certain(problem)),
    }
    blind = rules_without_model(problem, truth, weights, with_losses_alone=with_losses_alone)
    baseline = next(iter(blind.values()))[0]
    figures = [
        (
            *summarise(costs, weights),
            np.average(risks, weights=weights),
            *summarise(baseline - costs, weights),
        )
        for costs, risks in (rules | blind).values()
    ]
    columns = ["cost", "se", "expected", "saving", "saving_se"]
    return pd.DataFrame(figures, pd.Index([*rules, *blind], name="rule"), columns)


def rules_without_model(
    problem: Problem, truth: Array, weights: Array, *, with_losses_alone: bool
) -> dict[str, tuple[Array, Array]]:
    """The cheapest first, with what each row cost and what it was expected to.

    Losses that differ by row tell whom to act on even if all rows have the same probabilities.
    That saving is not the model's, so the rule of the losses alone may come first.
    """
    if problem.limits and (weights != 1).any():
        raise InputError(
            "A capacity counts rows, and each row gets one action, so it cannot go with sample "
            "weights. Repeat the rows instead, or leave out one of the two."
        )
    incurred = problem.losses_at(truth)
    rules = {
        name: (incurred @ shares, problem.risks @ shares)
        for name, shares in blind_rules(problem, weights @ incurred).items()
    }
    if not with_losses_alone or problem.losses.ndim == 2:
        return rules
    proportions = np.bincount(truth, weights, problem.table.shape[1]) / weights.sum()
    alike = pd.DataFrame(np.broadcast_to(proportions, problem.table.shape))
    alone = _outcome(problem, truth, replace(problem, table=alike).with_fair_ties().best)
    least = weights @ next(iter(rules.values()))[0]
    if weights @ alone[0] < least - TIE * abs(least):
        return {LOSSES_ALONE: alone} | rules
    return rules


def _outcome(problem: Problem, truth: Array, actions: Array) -> tuple[Array, Array]:
    rows = np.arange(len(truth))
    return problem.losses_at(truth)[rows, actions], problem.risks[rows, actions]


def blind_rules(problem: Problem, totals: Array) -> dict[str, Array]:
    """The rules that do not look at a row, the cheapest first, as each action's share of the rows.

    Each gives one action to as many rows as it may, and the cheapest others to the rest. `totals`
    says what each action would cost if every row got it.
    """
    size, rules = len(problem.table), {}
    cheapest_first = np.argsort(totals, kind="stable").tolist()
    for first in cheapest_first:
        counts = np.zeros(len(totals))
        for action in dict.fromkeys([first, *cheapest_first]):
            counts[action] = min(problem.limits.get(action, size), size - counts.sum())
        name = label_to_str(problem.actions[first])
        if counts[first]:
            rules[f"always {name}" if counts[first] == size else f"{name} at random"] = (
                counts / size
            )
    return dict(sorted(rules.items(), key=lambda rule: rule[1] @ totals))


def _as_if_certain(problem: Problem) -> Array:
    """The actions, were each row's most probable class certain."""
    error = 1 - problem.table.to_numpy()
    losses = problem.losses_at(last_argmin(error, error))
    if not problem.limits:
        return last_argmin(losses, np.abs(losses))
    # Of rows that want an action equally, the earliest get it, so the surest go first.
    order = np.argsort(error.min(axis=1), kind="stable")
    options = Options.of(losses[order], np.abs(losses[order]), problem.limits)
    return allocate(options, problem.limits).actions[np.argsort(order)]


def reject_curve(
    proba: Any, y: Any, loss: Any = None, *, classes: Any = None, sample_weight: Any = None
) -> pd.DataFrame:
    """The cost of the rows that are kept, as the riskiest are rejected one after another.

    The arguments are as for `realised_cost`. Rows of equal risk are rejected together.

    Returns
    -------
    DataFrame
        From no rejection onwards. Rows whose risk exceeds `threshold` are rejected, as they would
        be if rejecting cost just over that; `rejected` is their share. For the rest, `cost` is the
        mean loss (under the zero-one loss, the error rate), `se` its standard error, and
        `expected` their mean risk.
    """
    problem, truth, weights = read_labelled(proba, y, loss, classes, sample_weight)
    counted = weights > 0
    incurred = problem.incurred(truth)[counted]
    risks, weights = problem.least_risk[counted], weights[counted]
    distinct, step = np.unique(risks, return_inverse=True)
    # A constant loss, such as that of referring, has a risk that rounding varies from row to row.
    apart = np.diff(distinct) > TIE * np.abs(distinct[1:])
    thresholds, step = distinct[np.append(apart, True)], np.append(0, np.cumsum(apart))[step]

    def running(values: Array | float) -> Array:
        return np.cumsum(np.bincount(step, weights * values))

    kept, centred = running(1.0), incurred - incurred.mean()
    variance = np.maximum(running(centred**2) / kept - (running(centred) / kept) ** 2, 0.0)
    curve = {
        "threshold": thresholds,
        "rejected": 1 - kept / kept[-1],
        "cost": running(incurred) / kept,
        "se": np.sqrt(variance / np.where(kept > 1, kept - 1, np.nan)),
        "expected": running(risks) / kept,
    }
    return pd.DataFrame(curve).iloc[::-1].reset_index(drop=True)


def read_labelled(
    proba: Any, y: Any, loss: Any, classes: Any, sample_weight: Any, capacity: Any = None
) -> tuple[Problem, Array, Array]:
    labelled = not isinstance(proba, np.ndarray | list)
    present = None
    if not labelled:
        bare = read_probabilities(proba, None)
        present = np.unique(read_labels(y, bare.index)).tolist()
        present = present if len(present) == bare.shape[1] else None
    problem = Problem.read(proba, loss, classes, present, capacity=capacity)
    index = problem.table.index
    labels, weights = read_targets(problem.table if labelled else None, y, sample_weight, index)
    return problem, read_truth(labels, index, problem.table.columns), weights
