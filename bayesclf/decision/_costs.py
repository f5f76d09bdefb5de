"""What decisions cost on rows whose classes are known."""

from typing import Any

import numpy as np
import pandas as pd

from bayesclf._core.numerics import TIE, Array, last_argmin, mean_and_error
from bayesclf._data.labels import label_to_str
from bayesclf._data.probabilities import read_probabilities
from bayesclf._data.targets import read_labels, read_targets, read_truth
from bayesclf.decision._problem import Problem


def realised_cost(
    proba: Any, y: Any, loss: Any = None, *, classes: Any = None, sample_weight: Any = None
) -> pd.DataFrame:
    """The mean loss of the minimum-risk rule on labelled rows, beside simpler rules.

    Use rows that the model was not fitted to, or the probabilities from `bayesclf.out_of_sample`.

    Parameters
    ----------
    proba, loss, classes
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
    """
    return cost_table(*read_labelled(proba, y, loss, classes, sample_weight))


def cost_table(problem: Problem, truth: Array, weights: Array) -> pd.DataFrame:
    incurred, rows = problem.losses_at(truth), np.arange(len(truth))
    error = 1 - problem.table.to_numpy()
    if_certain = problem.losses_at(last_argmin(error, error))
    constants = np.argsort(weights @ incurred, kind="stable")
    rules = {"minimum risk": problem.best, "zero-one": last_argmin(if_certain, np.abs(if_certain))}
    rules |= {f"always {label_to_str(problem.actions[action])}": action for action in constants}
    figures = [
        (
            *mean_and_error(incurred[rows, chosen], weights),
            np.average(problem.risks[rows, chosen], weights=weights),
            *mean_and_error(incurred[:, constants[0]] - incurred[rows, chosen], weights),
        )
        for chosen in rules.values()
    ]
    columns = ["cost", "se", "expected", "saving", "saving_se"]
    return pd.DataFrame(figures, pd.Index(rules, name="rule"), columns)


def reject_curve(
    proba: Any, y: Any, loss: Any = None, *, classes: Any = None, sample_weight: Any = None
) -> pd.DataFrame:
    """The cost of the rows that are kept, as the riskiest are rejected one after another.

    The arguments are those of `realised_cost`. Rows of equal risk are rejected together.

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
    proba: Any, y: Any, loss: Any, classes: Any, sample_weight: Any
) -> tuple[Problem, Array, Array]:
    labelled = not isinstance(proba, np.ndarray | list)
    present = None
    if not labelled:
        bare = read_probabilities(proba, None)
        present = np.unique(read_labels(y, bare.index)).tolist()
        present = present if len(present) == bare.shape[1] else None
    problem = Problem.read(proba, loss, classes, present)
    index = problem.table.index
    labels, weights = read_targets(problem.table if labelled else None, y, sample_weight, index)
    return problem, read_truth(labels, index, problem.table.columns), weights
