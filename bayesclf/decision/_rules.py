"""Bayes' theorem and the rule of least expected loss."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from bayesclf._core.errors import InputError, check_share
from bayesclf._core.numerics import log_normalise, safe_log
from bayesclf._data.labels import name_rows
from bayesclf._data.probabilities import (
    read_by_class,
    read_draws,
    read_prevalence,
    read_probabilities,
    read_proportions,
)
from bayesclf.decision._problem import Problem
from bayesclf.decision._uncertainty import DrawSource


def bayes_rule(likelihood: Any, prior: Any, *, classes: Any = None) -> pd.DataFrame:
    """Bayes' theorem: p(k | x) = p(x | k) p(k) / p(x).

    Parameters
    ----------
    likelihood : (row, class)
        The density or probability p(x | k) of each row under each class.
    prior : mapping or sequence
        p(k) for each class, summing to 1.
    classes : sequence, optional
        Labels for an unlabelled `likelihood`; by default the keys of `prior`, or 0, 1, ...
    """
    table = read_by_class(likelihood, "The likelihoods", classes, keys_of(prior))
    return _reweighted(table, safe_log(read_proportions(prior, table.columns, "The prior")))


def change_prevalence(proba: Any, old: Any, new: Any, *, classes: Any = None) -> pd.DataFrame:
    """The probabilities that would hold if the classes had shares `new` instead of `old`.

    The distribution of the features within each class is taken to stay the same. Either
    mapping may leave out one class, which has the rest.
    """
    labels = keys_of(old)
    if labels and len(labels) == read_probabilities(proba, classes).shape[1] - 1:
        labels = None  # they cannot say which column is which
    table = read_probabilities(proba, classes, labels)
    before = read_prevalence(old, table.columns, "The old prevalence")
    if not before.all():
        raise InputError("The old prevalence has a zero, which no new one can undo. Correct it.")
    after = read_prevalence(new, table.columns, "The new prevalence")
    return _reweighted(table, safe_log(after) - np.log(before))


def conditional_risk(proba: Any, loss: Any = None, *, classes: Any = None) -> pd.DataFrame:
    """The expected loss (row, action): the sum over classes j of loss[action, j] p(j | x)."""
    problem = Problem.read(proba, loss, classes)
    columns = pd.Index(problem.actions, name="action")
    return pd.DataFrame(problem.risks, index=problem.table.index, columns=columns)


def discriminants(proba: Any, loss: Any = None, *, classes: Any = None) -> pd.DataFrame:
    """Scores of which the largest wins: the probabilities, or with a loss, minus the risks."""
    if loss is None:
        return read_probabilities(proba, classes)
    return -conditional_risk(proba, loss, classes=classes)


def decide(
    proba: Any,
    loss: Any = None,
    *,
    classes: Any = None,
    capacity: Any = None,
    uncertainty: bool = False,
    prob: float = 0.9,
) -> pd.DataFrame:
    """Take the action of least expected loss.

    Parameters
    ----------
    proba : (row, class)
        Class probabilities, or draws of them.
    loss : LossMatrix, optional
        Rows are actions and columns are true classes. The default is the zero-one loss, which
        picks the most probable class.
    classes : sequence, optional
        Labels for the columns of an unlabelled `proba`; by default those of `loss`, in its order.
    capacity : mapping, optional
        `{action: the most rows that may get it}`. The actions are then those of least total
        expected loss within the limits.
    uncertainty : bool
        Whether to add what equally weighted draws say of each decision.
    prob : float
        The mass of those intervals, which are equal-tailed.

    Returns
    -------
    DataFrame
        `action`; its `risk`, which under the zero-one loss is the chance of error; `p_<class>`
        for each class; and, if `loss` is given, `risk_<action>` for each action.

        With `uncertainty`, also `stability`, the share of the draws under which the action is
        best; `evpi_parameters` and `evpi_class`, the expected saving from knowing the parameters
        or the class itself; and `lower_...` and `upper_...` for each risk and probability.

        With `capacity`, `attrs["shadow_prices"]` gives for each limited action the worth of one
        more: the fall in the total expected loss, were its limit higher by one.
    """
    problem = Problem.read(proba, loss, classes, capacity=capacity)
    if not uncertainty:
        return problem.decisions()
    check_share("prob", prob)
    draws = DrawSource.of_draws(read_draws(proba, problem.table))
    return problem.decisions_with_uncertainty(draws, prob)


def keys_of(shares: Any) -> Sequence[Any] | None:
    return list(shares.keys()) if isinstance(shares, Mapping | pd.Series) else None


def _reweighted(table: pd.DataFrame, log_factors: Any) -> pd.DataFrame:
    scores = safe_log(table.to_numpy()) + log_factors
    impossible = np.isneginf(scores).all(axis=1)
    if impossible.any():
        raise InputError(
            f"Every class gives probability zero to {name_rows(table.index, impossible)}. "
            "Give a positive share to a class that allows such a row."
        )
    return pd.DataFrame(np.exp(log_normalise(scores)), index=table.index, columns=table.columns)
