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
    """Apply Bayes' theorem: p(k | x) = p(x | k) p(k) / p(x).

    Parameters
    ----------
    likelihood : array-like of shape (n_rows, n_classes)
        The density or probability p(x | k) of each row under each class. A dict serves for a single
        row.
    prior : mapping or sequence
        The prior probability p(k) of each class. They must sum to 1.
    classes : sequence, optional
        The class of each column of an unlabelled `likelihood`. By default they are the keys of
        `prior`, or else 0, 1 and so on.

    Returns
    -------
    DataFrame of shape (n_rows, n_classes)
        The posterior probabilities p(k | x).

    Examples
    --------
    A test is positive for 90% of the ill and 5% of the healthy, and 1% of people are ill:

    >>> import bayesclf as bc
    >>> prior = {"ill": 0.01, "healthy": 0.99}
    >>> bc.decision.bayes_rule({"ill": 0.9, "healthy": 0.05}, prior).round(3)
    class    ill  healthy
    0      0.154    0.846
    """
    table = read_by_class(likelihood, "The likelihoods", classes, keys_of(prior))
    return _reweighted(table, safe_log(read_proportions(prior, table.columns, "The prior")))


def change_prevalence(proba: Any, old: Any, new: Any, *, classes: Any = None) -> pd.DataFrame:
    """Adjust probabilities to a population with other class proportions.

    It assumes that the distribution of the features within each class stays the same, which is
    known as prior or label shift.

    Parameters
    ----------
    proba : array-like of shape (n_rows, n_classes)
        Class probabilities, or draws of them, in any of the forms that `bayesclf.decision` lists.
    old : mapping or sequence
        The class proportions that the probabilities assume, usually those of the training data. A
        mapping may leave out one class, which gets the rest.
    new : mapping or sequence
        The class proportions in the new population, given in the same way.
    classes : sequence, optional
        The class of each column of an unlabelled `proba`. By default they are the keys of `old`, if
        it names every class.

    Returns
    -------
    DataFrame of shape (n_rows, n_classes)
        The adjusted probabilities.

    Examples
    --------
    >>> import bayesclf as bc
    >>> proba = {"No": 0.2, "Yes": 0.8}
    >>> old, new = {"Yes": 0.5}, {"Yes": 0.1}
    >>> bc.decision.change_prevalence(proba, old, new).round(2)
    class    No   Yes
    0      0.69  0.31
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
    """Compute the expected loss of every action for each row.

    The risk of an action is the sum over the classes j of `loss[action, j] * p(j | x)`.

    Parameters
    ----------
    proba : array-like of shape (n_rows, n_classes)
        Class probabilities, or draws of them, in any of the forms that `bayesclf.decision` lists.
    loss : LossMatrix, optional
        The loss of each action (row) for each true class (column). The default is the zero-one
        loss, under which every mistake costs 1.
    classes : sequence, optional
        The class of each column of an unlabelled `proba`. By default they are those of `loss`, in
        its order.

    Returns
    -------
    DataFrame of shape (n_rows, n_actions)
        The risks.

    Examples
    --------
    >>> import bayesclf as bc
    >>> actions, classes = ["clear", "treat"], ["No", "Yes"]
    >>> loss = bc.LossMatrix([[0, 5], [1, 0]], actions, classes)
    >>> bc.decision.conditional_risk([[0.9, 0.1], [0.7, 0.3]], loss)
    action  clear  treat
    0         0.5    0.9
    1         1.5    0.7
    """
    problem = Problem.read(proba, loss, classes)
    columns = pd.Index(problem.actions, name="action")
    return pd.DataFrame(problem.risks, index=problem.table.index, columns=columns)


def discriminants(proba: Any, loss: Any = None, *, classes: Any = None) -> pd.DataFrame:
    """Compute discriminant functions: scores of which the largest gives the decision.

    Parameters
    ----------
    proba : array-like of shape (n_rows, n_classes)
        Class probabilities, or draws of them, in any of the forms that `bayesclf.decision` lists.
    loss : LossMatrix, optional
        The loss of each action (row) for each true class (column).
    classes : sequence, optional
        The class of each column of an unlabelled `proba`. By default they are those of `loss`, in
        its order.

    Returns
    -------
    DataFrame
        With a loss, minus the risk of each action. Without one, the probabilities themselves.

    Examples
    --------
    >>> import bayesclf as bc
    >>> actions, classes = ["clear", "treat"], ["No", "Yes"]
    >>> loss = bc.LossMatrix([[0, 5], [1, 0]], actions, classes)
    >>> bc.decision.discriminants([[0.9, 0.1], [0.7, 0.3]], loss)
    action  clear  treat
    0        -0.5   -0.9
    1        -1.5   -0.7
    """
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
    """Choose the action of least expected loss, from the probabilities of any model.

    Parameters
    ----------
    proba : array-like of shape (n_rows, n_classes)
        Class probabilities, or draws of them, in any of the forms that `bayesclf.decision` lists.
    loss : LossMatrix, optional
        The loss of each action (row) for each true class (column). The default is the zero-one
        loss, which picks the most probable class.
    classes : sequence, optional
        The class of each column of an unlabelled `proba`. By default they are those of `loss`, in
        its order.
    capacity : mapping, optional
        The most rows that may get an action, such as `{"call": 500}`. The actions are then those of
        least total expected loss within these limits.
    uncertainty : bool, default=False
        Whether to add columns that say how firm each decision is. `proba` should then hold equally
        weighted draws, such as those from `predict_draws`.
    prob : float, default=0.9
        The probability that each of the equal-tailed intervals holds.

    Returns
    -------
    DataFrame
        A row for each row of `proba`, with these columns:

        - `action`: the action to take.
        - `risk`: its expected loss, which under the zero-one loss is the chance of error.
        - `p_<class>`: the probability of each class.
        - `risk_<action>`: the expected loss of each action, if `loss` is given.

        `uncertainty=True` adds these:

        - `stability`: the proportion of the draws under which the action is the best.
        - `evpi_parameters`, `evpi_class`: the expected value of perfect information, that is, the
          expected saving from knowing the parameters or the class itself.
        - `lower_...`, `upper_...`: an interval for each risk and probability.

        With `capacity`, `attrs["shadow_prices"]` gives for each limited action the fall in the
        total expected loss if its limit were higher by one.

    Examples
    --------
    A missed case costs five times as much as a needless treatment, so a probability of 0.3 is
    enough to treat:

    >>> import bayesclf as bc
    >>> actions, classes = ["clear", "treat"], ["No", "Yes"]
    >>> loss = bc.LossMatrix([[0, 5], [1, 0]], actions, classes)
    >>> proba = [[0.9, 0.1], [0.7, 0.3], [0.2, 0.8]]
    >>> bc.decide(proba, loss)
      action  risk  p_No  p_Yes  risk_clear  risk_treat
    0  clear   0.5   0.9    0.1         0.5         0.9
    1  treat   0.7   0.7    0.3         1.5         0.7
    2  treat   0.2   0.2    0.8         4.0         0.2

    If only one row can be treated, it is the one that gains most:

    >>> bc.decide(proba, loss, capacity={"treat": 1})["action"].tolist()
    ['clear', 'clear', 'treat']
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
