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
    """Measure what the decisions cost on labelled rows, beside simpler rules.

    Use rows that the model was not fitted to, or the probabilities from `bayesclf.out_of_sample`.
    The rules are:

    - "minimum risk", which is what `decide` does.
    - "zero-one", which acts as if the most probable class were certain.
    - "always <action>" for each action, the cheapest first.

    With `capacity`, every rule keeps to the limits. An action that cannot be given to every row is
    given to as many as it may be, as the rule "<action> at random".

    Parameters
    ----------
    proba : array-like of shape (n_rows, n_classes)
        Class probabilities, or draws of them, in any of the forms that `bayesclf.decision` lists.
    y : sequence of shape (n_rows,)
        The true class of each row.
    loss : LossMatrix, optional
        The loss of each action (row) for each true class (column). The default is the zero-one
        loss, under which every mistake costs 1.
    classes : sequence, optional
        The class of each column of an unlabelled `proba`. By default they are those of `loss`, or
        else the sorted labels in `y`.
    sample_weight : sequence of shape (n_rows,), optional
        How many times each row counts. By default each counts once.
    capacity : mapping, optional
        The most rows that may get an action, such as `{"call": 500}`. The actions are then those of
        least total expected loss within these limits.

    Returns
    -------
    DataFrame
        A row for each rule, with these columns:

        - `cost`, `se`: the mean loss, and its standard error.
        - `expected`: the mean loss that the probabilities predicted.
        - `saving`, `saving_se`: what the rule saves against the cheapest constant action, and the
          standard error of the differences row by row.

    Examples
    --------
    >>> import bayesclf as bc
    >>> actions, classes = ["clear", "treat"], ["No", "Yes"]
    >>> loss = bc.LossMatrix([[0, 5], [1, 0]], actions, classes)
    >>> proba = [[0.9, 0.1], [0.95, 0.05], [0.7, 0.3], [0.2, 0.8]]
    >>> y = ["No", "No", "Yes", "Yes"]
    >>> bc.decision.realised_cost(proba, y, loss)[["cost", "saving"]]
                  cost  saving
    rule
    minimum risk  0.00    0.50
    zero-one      1.25   -0.75
    always treat  0.50    0.00
    always clear  2.50   -2.00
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
    """Measure how the cost falls as the riskiest rows are left undecided.

    Rows are rejected one after another, in order of their expected loss. Rows of equal risk are
    rejected together.

    Parameters
    ----------
    proba : array-like of shape (n_rows, n_classes)
        Class probabilities, or draws of them, in any of the forms that `bayesclf.decision` lists.
    y : sequence of shape (n_rows,)
        The true class of each row.
    loss : LossMatrix, optional
        The loss of each action (row) for each true class (column). The default is the zero-one
        loss, under which every mistake costs 1.
    classes : sequence, optional
        The class of each column of an unlabelled `proba`. By default they are those of `loss`, or
        else the sorted labels in `y`.
    sample_weight : sequence of shape (n_rows,), optional
        How many times each row counts. By default each counts once.

    Returns
    -------
    DataFrame
        A row for each step, starting with no rejection:

        - `threshold`: rows of higher risk are rejected, as they would be if rejecting cost just
          over this.
        - `rejected`: the proportion of rows that are rejected.
        - `cost`, `se`: the mean loss of the rest, and its standard error. Under the zero-one loss
          it is their error rate.
        - `expected`: their mean risk.

    Examples
    --------
    The only mistake is on the least certain row:

    >>> import bayesclf as bc
    >>> proba = [[0.9, 0.1], [0.6, 0.4], [0.3, 0.7], [0.2, 0.8]]
    >>> curve = bc.decision.reject_curve(proba, y=[0, 1, 1, 1])
    >>> curve[["threshold", "rejected", "cost"]]
       threshold  rejected  cost
    0        0.4      0.00  0.25
    1        0.3      0.25  0.00
    2        0.2      0.50  0.00
    3        0.1      0.75  0.00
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
