"""What the standard errors of several models have in common."""

import numpy as np

from bayesclf._core.numerics import Array, ratio
from bayesclf._data.rows import Rows


def class_sizes(rows: Rows) -> Array:
    """The weight of each class, and exactly 0 for one that is declared but has no rows."""
    return np.where(rows.class_rows > 0, rows.class_sizes, 0.0)


def class_prior_errors(sizes: Array) -> Array:
    return proportion_errors(sizes / sizes.sum(), sizes.sum())


def proportion_errors(p: Array, trials: Array) -> Array:
    """NaN at 0 and 1, where the likelihood has no peak and the formula would claim certainty."""
    inside = np.where((p > 0) & (p < 1), p, np.nan)
    return np.sqrt(ratio(inside * (1 - inside), trials))


def column_lengths(root: Array) -> Array:
    """The standard deviations under the covariance root' root, even in units such as 1e200."""
    return np.hypot.reduce(root, axis=-2, initial=0.0)
