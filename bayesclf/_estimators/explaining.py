"""The methods that say why a classifier gives its odds. `Predictor` takes them as its own."""

from typing import Any, NamedTuple

import pandas as pd

from bayesclf._core.errors import UnavailableError, check_count, check_share
from bayesclf._data.source import as_source, is_dask
from bayesclf._inference.explanation.odds_ratios import check_has_slopes, odds_ratio_table
from bayesclf._inference.explanation.outcome import named_outcome, required_outcome
from bayesclf._inference.explanation.reasons import reason_table
from bayesclf._inference.explanation.shares import Correction, ScoredRows, share_table
from bayesclf._inference.fit import AnyFit


class Explained(NamedTuple):
    """A fit whose log-odds are a sum of terms, and any recalibration of them."""

    fit: AnyFit
    correction: Correction | None = None


def explain(self: Any, X: Any, positive: Any = None, negative: Any = None) -> pd.DataFrame:
    """Each term's exact share of each row's log-odds, against an average training row.

    It is for the logistic, additive, ordinal, LDA and naive Bayes models.

    Parameters
    ----------
    X : table of shape (row, column)
    positive : class, optional
        Whose log-odds they are. The default is the second of two classes, or the highest of
        ordered ones, where a middle class stands for "that class or higher".
    negative : class, optional
        Among more than two classes, the one to set against it. By default it is the mean of all
        the others' log probabilities.

    Returns
    -------
    DataFrame
        On the index of `X`: a column for each term, and `baseline`, the log-odds of an average
        row. With a posterior, `uncertainty` is what averaging over it adds. Each row sums to its
        log-odds, which for two classes are `decision_function(X)`.
    """
    fit, correction = self._explained()
    outcome = required_outcome(fit, positive, negative)
    if is_dask(X):
        return self._by_partition("explain", X, positive=positive, negative=negative)
    return share_table(ScoredRows(fit, as_source(X), correction), outcome)


def reasons(
    self: Any, X: Any, count: int = 3, positive: Any = None, negative: Any = None
) -> pd.DataFrame:
    """The terms of `explain` that move each row's log-odds most, in words.

    Parameters
    ----------
    X : table of shape (row, column)
    count : int
        How many reasons to give for each row.
    positive, negative : class, optional
        As for `explain`. Among more than two classes with no order, the default is each row's
        likeliest class against its next likeliest.

    Returns
    -------
    DataFrame
        `reason_1`, `reason_2` and so on, such as "glu = 195 raises the odds of Yes (+2.31)". The
        number is the share of the log-odds. Where a row has no more reasons, the text is empty.
    """
    fit, correction = self._explained()
    check_count("count", count)
    outcome = named_outcome(fit, positive, negative)
    if is_dask(X):
        return self._by_partition("reasons", X, count=count, positive=positive, negative=negative)
    return reason_table(ScoredRows(fit, as_source(X), correction), count, outcome)


def odds_ratios(
    self: Any,
    reference: Any = None,
    positive: Any = None,
    per: Any = None,
    prob: float = 0.95,
    *,
    negative: Any = None,
) -> pd.DataFrame:
    """How each column multiplies the odds, with the others held fixed.

    It is for logistic, multilevel and ordinal regression, and LDA.

    Parameters
    ----------
    reference : mapping, optional
        `{column: level}`, the level that the others are compared with. By default it is the first.
    positive, negative : class, optional
        Whose odds they are, as for `explain`.
    per : mapping, optional
        `{column: step}`, such as `{"age": 10}` for ten years. By default the step is 1.
    prob : float
        The mass of the intervals: equal-tailed for a posterior, and Wald's for a point estimate.

    Returns
    -------
    DataFrame
        `estimate`, `lower` and `upper`, in rows such as "age" and "race=black". A column in an
        interaction has a row such as "age at sex=F". A curve's row is NaN, with a warning.
    """
    fit, correction = self._explained()
    check_has_slopes(fit)
    if correction and correction.slope != 1:
        raise UnavailableError(
            "The recalibration's slope comes from other rows than the coefficients, so no interval "
            "is known for their products. Ask the original, classifier_; the new odds ratios are "
            f"its own to the power {correction.slope:.4g}."
        )
    check_share("prob", prob)
    return odds_ratio_table(fit, required_outcome(fit, positive, negative), reference, per, prob)
