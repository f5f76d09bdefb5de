"""The logistic log-likelihood as sums over rows, which may lie in parts on other machines."""

from collections.abc import Callable
from functools import partial

import numpy as np

from bayesclf._core.numerics import Array
from bayesclf._data.rows import Rows
from bayesclf._models.logistic.density import LogPosterior, class_basis
from bayesclf._models.shared.newton import Terms

Sums = tuple[Array, ...]


def over(rows: Rows, work: Callable[[LogPosterior], Sums]) -> Sums:
    return rows.summed(partial(_on_likelihood, work))


def terms(rows: Rows, theta: Array) -> Terms:
    """At one theta (contrast, 1 + d), in one visit to the rows."""
    value, gradient, curvature = over(rows, lambda density: density.terms(theta))
    return Terms(float(value), gradient, curvature)


def values(rows: Rows, vectors: Array) -> Array:
    return over(rows, lambda density: (density(vectors),))[0]


def averages(rows: Rows, vectors: Array) -> Sums:
    return over(rows, lambda density: density.averages(vectors))


def _on_likelihood(work: Callable[[LogPosterior], Sums], rows: Rows) -> Sums:
    flat = np.zeros(1 + rows.cells.shape[1])
    return work(LogPosterior(rows, class_basis(len(rows.classes)), flat))
