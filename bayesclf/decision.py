"""Bayes decisions from class probabilities, whichever model gave them.

Every function takes probabilities in any of these forms:

- a DataFrame (row, class), or a Series or dict for one row, labelled by class;
- an xarray DataArray with a dim "class", and perhaps "chain" and "draw";
- an array (class,), (row, class) or (..., row, class), with the labels in `classes`.

Draws are averaged. Results are DataFrames with one row for each row given.

**Ties** go to the last of the tied actions. Under the zero-one rule that is the last class, so a
binary classifier says class 1 at a probability of exactly one half. Risks that agree to twelve
digits are tied, so that rounding error does not decide.
"""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from bayesclf._data.labels import places, spelling
from bayesclf._data.probabilities import read_by_class, read_probabilities, read_shares
from bayesclf._errors import InputError
from bayesclf._loss import LossMatrix, losses_for
from bayesclf._numerics import last_least, log_normalise, safe_log

__all__ = [
    "LossMatrix",
    "bayes_rule",
    "change_prevalence",
    "conditional_risk",
    "decide",
    "discriminants",
]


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
    table = read_by_class(likelihood, "The likelihoods", classes, _keys(prior))
    return _reweighted(table, safe_log(read_shares(prior, table.columns, "The prior")))


def change_prevalence(proba: Any, old: Any, new: Any, *, classes: Any = None) -> pd.DataFrame:
    """The probabilities that would hold if the classes had shares `new` instead of `old`.

    The distribution of the features within each class is taken to stay the same.
    """
    table = read_probabilities(proba, classes, _keys(old))
    before = read_shares(old, table.columns, "The old prevalence")
    if not before.all():
        raise InputError("The old prevalence has a zero, which no new one can undo. Correct it.")
    after = read_shares(new, table.columns, "The new prevalence")
    return _reweighted(table, safe_log(after) - np.log(before))


def conditional_risk(proba: Any, loss: Any = None, *, classes: Any = None) -> pd.DataFrame:
    """The expected loss (row, action): the sum over classes j of loss[action, j] p(j | x)."""
    table, losses, actions = _problem(proba, loss, classes)
    columns = pd.Index(actions, name="action")
    return pd.DataFrame(table.to_numpy() @ losses.T, index=table.index, columns=columns)


def discriminants(proba: Any, loss: Any = None, *, classes: Any = None) -> pd.DataFrame:
    """Scores of which the largest wins: the probabilities, or with a loss, minus the risks."""
    if loss is None:
        return read_probabilities(proba, classes)
    return -conditional_risk(proba, loss, classes=classes)


def decide(proba: Any, loss: Any = None, *, classes: Any = None) -> pd.DataFrame:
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

    Returns
    -------
    DataFrame
        `action`; its `risk`, which under the zero-one loss is the chance of error; `p_<class>`
        for each class; and, if `loss` is given, `risk_<action>` for each action.
    """
    table, losses, actions = _problem(proba, loss, classes)
    p = table.to_numpy()
    risks = p @ losses.T
    best = last_least(risks, p @ np.abs(losses).T)
    columns = {"action": pd.Index(actions).take(best), "risk": risks[np.arange(len(p)), best]}
    columns |= {f"p_{spelling(name)}": p[:, k] for k, name in enumerate(table.columns)}
    if loss is not None:
        columns |= {f"risk_{spelling(name)}": risks[:, a] for a, name in enumerate(actions)}
    return pd.DataFrame(columns, index=table.index)


def _problem(proba: Any, loss: Any, classes: Any) -> tuple[pd.DataFrame, Any, list[Any]]:
    matrix = loss if loss is None or isinstance(loss, LossMatrix) else LossMatrix(loss)
    table = read_probabilities(proba, classes, None if matrix is None else matrix.classes)
    return table, *losses_for(matrix, table.columns.tolist())


def _keys(shares: Any) -> Sequence[Any] | None:
    return list(shares.keys()) if isinstance(shares, Mapping | pd.Series) else None


def _reweighted(table: pd.DataFrame, log_factors: Any) -> pd.DataFrame:
    scores = safe_log(table.to_numpy()) + log_factors
    impossible = np.isneginf(scores).all(axis=1)
    if impossible.any():
        raise InputError(
            f"Every class gives probability zero to {places(table.index, impossible)}. "
            "Give a positive share to a class that allows such a row."
        )
    return pd.DataFrame(np.exp(log_normalise(scores)), index=table.index, columns=table.columns)
