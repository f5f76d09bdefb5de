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
    """Split each row's log-odds into a contribution from each term of the model.

    The contributions are exact, and are measured against an average training row. They exist for
    models whose log-odds are a sum of terms: the logistic, multilevel, additive, ordinal, LDA and
    naive Bayes models, and in most cases a `OneVsRest` or `Recalibrated` made from those. Others,
    such as QDA or a `Stack`, raise an error that says why.

    Parameters
    ----------
    X : table of shape (n_rows, n_columns)
        The rows to explain.
    positive : class, optional
        The class whose log-odds are explained. The default is the second of two classes, or the
        highest of ordered classes. A middle one of ordered classes stands for "that class or
        higher". With more than two unordered classes, it must be given.
    negative : class, optional
        With more than two classes, the class that `positive` is compared with. By default it is
        compared with the mean of all the others' log probabilities.

    Returns
    -------
    DataFrame
        On the index of `X`, a column for each term, and `baseline`, which is the log-odds of an
        average row. With a posterior, the column `uncertainty` is what averaging over the draws
        adds. Each row sums to its log-odds, which for two classes are `decision_function(X)`.

    Examples
    --------
    >>> from sklearn.datasets import load_breast_cancer
    >>> import bayesclf as bc
    >>> X, y = load_breast_cancer(return_X_y=True, as_frame=True)
    >>> X = X[["mean radius", "mean texture"]]
    >>> y = y.map({0: "malignant", 1: "benign"})
    >>> clf = bc.LogisticRegression().fit(X, y)
    >>> clf.explain(X[:2]).round(2)
       mean radius  mean texture  baseline
    0         4.00         -1.92     -0.71
    1         6.67         -0.33     -0.71
    >>> clf.decision_function(X[:2]).round(2)
    array([1.38, 5.64])
    """
    fit, correction = self._explained()
    outcome = required_outcome(fit, positive, negative)
    if is_dask(X):
        return self._by_partition("explain", X, positive=positive, negative=negative)
    return share_table(ScoredRows(fit, as_source(X), correction), outcome)


def reasons(
    self: Any, X: Any, count: int = 3, positive: Any = None, negative: Any = None
) -> pd.DataFrame:
    r"""Say in words which terms move each row's log-odds the most.

    The reasons are the largest contributions from `explain`, and need the same models.

    Parameters
    ----------
    X : table of shape (n_rows, n_columns)
        The rows to explain.
    count : int, default=3
        How many reasons to give for each row.
    positive, negative : class, optional
        The classes to compare, as in `explain`. With more than two unordered classes, the default
        is each row's most probable class against its second most probable.

    Returns
    -------
    DataFrame
        The text columns `reason_1`, `reason_2` and so on. The number in each reason is the term's
        contribution to the log-odds. Where a row has no more reasons, the text is empty.

    Examples
    --------
    >>> from sklearn.datasets import load_breast_cancer
    >>> import bayesclf as bc
    >>> X, y = load_breast_cancer(return_X_y=True, as_frame=True)
    >>> X = X[["mean radius", "mean texture"]]
    >>> y = y.map({0: "malignant", 1: "benign"})
    >>> reasons = bc.LogisticRegression().fit(X, y).reasons(X[:1], count=2)
    >>> print(*reasons.iloc[0], sep="\n")
    mean radius = 17.99 raises the odds of malignant (+4.00)
    mean texture = 10.38 lowers the odds of malignant (-1.92)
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
    """Return the factor by which each column multiplies the odds, the others held fixed.

    Logistic, multilevel and ordinal regression have odds ratios, and so has LDA. So has a
    `OneVsRest` of those, or a `Recalibrated` whose slope was not estimated. Other models raise an
    error that says why.

    Parameters
    ----------
    reference : mapping, optional
        For text columns, `{column: level}`: the level that the others are compared with. By default
        it is the first.
    positive : class, optional
        The class whose odds these are, as in `explain`.
    per : mapping, optional
        For numeric columns, `{column: step}`, such as `{"age": 10}` for ten years. By default the
        step is 1.
    prob : float, default=0.95
        The probability that each interval holds. The intervals are equal-tailed for a posterior,
        and Wald's for a point estimate.
    negative : class, optional
        The class that `positive` is compared with, as in `explain`.

    Returns
    -------
    DataFrame
        The columns `estimate`, `lower` and `upper`, in rows such as "age" and "race=black". A
        column in an interaction has rows such as "age at sex=F". A smooth curve has no single odds
        ratio, so its row is NaN, with a warning.

    Examples
    --------
    >>> from sklearn.datasets import load_breast_cancer
    >>> import bayesclf as bc
    >>> X, y = load_breast_cancer(return_X_y=True, as_frame=True)
    >>> X = X[["mean radius", "mean texture"]]
    >>> y = y.map({0: "malignant", 1: "benign"})
    >>> bc.LogisticRegression().fit(X, y).odds_ratios().round(2)
                  estimate  lower  upper
    mean radius       2.82   2.32   3.41
    mean texture      1.24   1.15   1.33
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
