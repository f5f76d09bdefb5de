"""When Gaussian classes have no maximum-likelihood estimate. No test depends on units."""

import numpy as np

from bayesclf._data.coding import Coding
from bayesclf._data.rows import Rows
from bayesclf._errors import named, no_mle
from bayesclf._numerics import Array, dependent_features, ratio


def check_spread(rows: Rows, coding: Coding, *, pooled: bool) -> None:
    """Refuse features that are absent from a class, or constant where a variance is needed."""
    counts, means, squares = rows.moments(rows.x)
    variance = ratio(squares, counts)
    constant = np.sqrt(variance) <= 1e-13 * np.maximum(1.0, np.abs(means))
    for k, name in enumerate(rows.classes):
        where = named("class", [name])
        if (counts[k] == 0).any():
            raise no_mle(f"{where} has no value in {coding.mention(counts[k] == 0)}")
        if not pooled and constant[k].any():
            why = "has only one row" if (rows.y == k).sum() == 1 else "is constant"
            raise no_mle(f"{where} {why}, so has zero variance, in {coding.mention(constant[k])}")
    if constant.all(axis=0).any():
        raise no_mle(
            f"{named('class', rows.classes)} are each constant, so have zero variance, in "
            f"{coding.mention(constant.all(axis=0))}"
        )


def check_enough_rows(rows: Rows, coding: Coding) -> None:
    """Refuse classes that are too small or too empty to determine their one covariance matrix."""
    where, everything = named("class", rows.classes), np.arange(coding.width)
    needed = coding.width + len(rows.classes)
    if len(rows.y) < needed:
        raise no_mle(
            f"the covariance of {coding.mention(everything)} is singular in {where}, with "
            f"{len(rows.y):,} rows where {needed:,} are needed"
        )
    if (missing := np.isnan(rows.x)).any():
        seen = (~missing).astype(float)
        together = seen.T @ seen
        if together.min() < 3:
            pair = list(np.unravel_index(together.argmin(), together.shape))
            raise no_mle(
                f"fewer than three rows of {where} have values in all of {coding.mention(pair)}"
            )


def check_full_rank(covariance: Array, rows: Rows, coding: Coding) -> None:
    dependent = np.flatnonzero(np.diag(covariance) <= 0)
    if not len(dependent):
        dependent = dependent_features(covariance)
    if len(dependent):
        raise no_mle(
            f"the covariance in {named('class', rows.classes)} is singular, because of a linear "
            f"dependence (a duplicate, a sum, an absent level) in {coding.mention(dependent)}"
        )
