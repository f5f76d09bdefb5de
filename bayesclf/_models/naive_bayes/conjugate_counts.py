"""Conjugate posteriors of the discrete families, and their predictives.

Parameters are (class, entry). Only stored cells are visited, so sparse rows stay sparse. Like
`Family.scorer`, the predictives leave out the family's `log_constant`.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.special import betaln, gammaln

from bayesclf._core.numerics import Array, Matrix
from bayesclf._inference.protocol import Parameters

_TINY = np.finfo(float).tiny

Cells = Callable[[Matrix], Matrix]  # from a table to this family's cells (row, entry)
# The log probability of values, from their entries' two parameters and what is taken out of those
Term = Callable[[Array, Array, Array, Array], Array]


@dataclass(frozen=True)
class Beta:
    """probability ~ Beta(ones, zeros)."""

    name: str
    cells: Cells
    ones: Array
    zeros: Array

    def draw(self, rng: np.random.Generator, size: int) -> Parameters:
        return {self.name: rng.beta(self.ones, self.zeros, (size, *self.ones.shape))}

    def log_predictive(self, x: Matrix, removed: Array) -> Array:
        def term(value: Array, ones: Array, zeros: Array, taken: Array) -> Array:
            alike = np.maximum(np.where(value > 0, ones, zeros) - taken, _TINY)
            return np.log(alike / (ones + zeros - taken))

        return _sum_over_entries(term, self.cells(x), self.ones, self.zeros, removed)

    def log_normaliser(self) -> float:
        return betaln(self.ones, self.zeros).sum()


@dataclass(frozen=True)
class Gamma:
    """rate ~ Gamma(events, exposure), so that a new count is negative binomial."""

    name: str
    cells: Cells
    events: Array
    exposure: Array

    def draw(self, rng: np.random.Generator, size: int) -> Parameters:
        return {self.name: rng.gamma(self.events, 1 / self.exposure, (size, *self.events.shape))}

    def log_predictive(self, x: Matrix, removed: Array) -> Array:
        return _sum_over_entries(
            negative_binomial, self.cells(x), self.events, self.exposure, removed
        )

    def log_normaliser(self) -> float:
        return (gammaln(self.events) - self.events * np.log(self.exposure)).sum()


@dataclass(frozen=True)
class Dirichlet:
    """Consecutive tables of probabilities, of `sizes` entries, each ~ Dirichlet(its alpha)."""

    name: str
    cells: Cells
    alpha: Array
    sizes: Array

    @property
    def mean(self) -> Array:
        return self.alpha / self._by_table(self.alpha).repeat(self.sizes, axis=-1)

    def draw(self, rng: np.random.Generator, size: int) -> Parameters:
        shares = rng.standard_gamma(self.alpha, (size, *self.alpha.shape))
        shares /= self._by_table(shares).repeat(self.sizes, axis=-1)
        return {self.name: shares}

    def log_predictive(self, x: Matrix, removed: Array) -> Array:
        counts = sparse.coo_array(self.cells(x))
        table = np.arange(len(self.sizes)).repeat(self.sizes)[counts.col]
        totals = sparse.coo_array((counts.data, (counts.row, table)), (x.shape[0], len(self.sizes)))
        totals.sum_duplicates()
        above = _log_rising(self.alpha, counts, removed)
        return above - _log_rising(self._by_table(self.alpha), totals, removed)

    def log_normaliser(self) -> float:
        return gammaln(self.alpha).sum() - gammaln(self._by_table(self.alpha)).sum()

    def _by_table(self, values: Array) -> Array:
        return np.add.reduceat(values, np.cumsum(self.sizes) - self.sizes, axis=-1)


def negative_binomial(
    count: Array, events: Array, exposure: Array, taken: Array | float = 0.0
) -> Array:
    events, exposure = events - taken * count, np.maximum(exposure - taken, _TINY)
    rising = gammaln(events + count) - gammaln(events)
    return rising - events * np.log1p(1 / exposure) - count * np.log1p(exposure)


def _log_rising(alpha: Array, counts: sparse.coo_array, removed: Array) -> Array:
    """The sum over each row's cells of log(Gamma(alpha + count) / Gamma(alpha)), (row, class)."""
    sums = np.empty(removed.shape)
    for k, own in enumerate(alpha):
        start = own[counts.col] - removed[counts.row, k] * counts.data
        terms = gammaln(start + counts.data) - gammaln(start)
        sums[:, k] = np.bincount(counts.row, terms, len(sums))
    return sums


def _sum_over_entries(
    term: Term, cells: Matrix, first: Array, second: Array, removed: Array
) -> Array:
    """Each row's sum of `term` (row, class): that of a row of zeros, corrected where it is not."""
    stored, zero = sparse.coo_array(cells), np.zeros(())
    missing = np.isnan(stored.data)
    sums = np.empty(removed.shape)
    for k in range(len(first)):
        amounts, which = np.unique(removed[:, k], return_inverse=True)
        of_zeros = np.array([term(zero, first[k], second[k], taken).sum() for taken in amounts])
        here = (first[k, stored.col], second[k, stored.col], removed[stored.row, k])
        actual = np.where(missing, 0.0, term(np.where(missing, 0.0, stored.data), *here))
        sums[:, k] = of_zeros[which] + np.bincount(
            stored.row, actual - term(zero, *here), len(sums)
        )
    return sums
