"""The curvature of a model with many groups, in time that grows only linearly with their number.

No row is in two groups of one term, so that term's part of the Hessian is a block for each group.
The blocks are eliminated first, which leaves a dense matrix of the other parameters alone: the
Schur complement.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from scipy import linalg

from bayesclf._core.errors import ConvergenceError
from bayesclf._core.numerics import Array
from bayesclf._models.shared.newton import inverse_root, solve_scaled


@dataclass(frozen=True)
class Bordered:
    """A symmetric matrix. There may be no blocks."""

    inner_at: Array  # (m,): where the other parameters stand in a vector, in rising order
    blocks_at: Array  # (group, b)
    inner: Array  # (m, m)
    border: Array  # (group, b, m)
    blocks: Array  # (group, b, b)

    def plus_diagonal(self, diagonal: Array) -> Self:
        inner = self.inner.copy()
        inner[np.diag_indices_from(inner)] += diagonal[self.inner_at]
        added = diagonal[self.blocks_at][..., None] * np.eye(self.blocks.shape[1])
        return replace(self, inner=inner, blocks=self.blocks + added)

    def plus_among(self, at: Array, matrix: Array) -> Self:
        """With a matrix added among some of the inner parameters."""
        inner, places = self.inner.copy(), np.searchsorted(self.inner_at, at)
        inner[np.ix_(places, places)] += matrix
        return replace(self, inner=inner)

    def without(self, at: Array) -> Self:
        """The same, as if some inner parameters were known exactly."""
        kept = np.flatnonzero(~np.isin(self.inner_at, at))
        inner, border = self.inner[np.ix_(kept, kept)], self.border[..., kept]
        return replace(self, inner_at=self.inner_at[kept], inner=inner, border=border)

    def dense(self) -> Array:
        size, outer = self.inner_at.size + self.blocks_at.size, self.blocks_at.ravel()
        matrix, border = np.zeros((size, size)), self.border.reshape(len(outer), len(self.inner))
        matrix[np.ix_(self.inner_at, self.inner_at)] = self.inner
        matrix[np.ix_(outer, self.inner_at)] = border
        matrix[np.ix_(self.inner_at, outer)] = border.T
        matrix[self.blocks_at[:, :, None], self.blocks_at[:, None]] = self.blocks
        return matrix

    def step(self, gradient: Array) -> Array:
        """Newton's step; or where the density is not concave, another that goes uphill."""
        whitened = np.einsum("gab,gb->ga", self._block_roots, gradient[self.blocks_at])
        remaining = gradient[self.inner_at] - whitened.ravel() @ self._flat_border
        step = np.empty(len(gradient))
        step[self.inner_at] = solve_scaled(self._complement, remaining)
        whitened -= self._whitened_border @ step[self.inner_at]
        step[self.blocks_at] = np.einsum("gab,ga->gb", self._block_roots, whitened)
        return step

    def whiten(self, vectors: Array) -> Array:
        """R times vectors (parameter, k), for an R such that R'R is the inverse."""
        outer = (self._block_roots @ vectors[self.blocks_at]).reshape(-1, vectors.shape[1])
        remaining = vectors[self.inner_at] - self._flat_border.T @ outer
        return np.vstack([linalg.blas.dtrmm(1.0, self._inner_root, remaining, lower=True), outer])

    def solve(self, gradient: Array) -> Array:
        """The inverse times a vector, by the root that `variances` needs too."""
        whitened, step = self.whiten(gradient[:, None])[:, 0], np.empty(len(gradient))
        step[self.inner_at] = whitened[: len(self.inner)] @ self._inner_root
        outer = whitened[len(self.inner) :].reshape(self.blocks_at.shape)
        outer = outer - self._whitened_border @ step[self.inner_at]
        step[self.blocks_at] = np.einsum("gab,ga->gb", self._block_roots, outer)
        return step

    @property
    def log_determinant(self) -> float:
        of_blocks = -2 * np.log(np.diagonal(self._block_roots, axis1=1, axis2=2)).sum()
        return float(of_blocks + np.linalg.slogdet(self._complement)[1])

    @property
    def variances(self) -> Array:
        """The diagonal of the inverse."""
        variances = np.empty(self.inner_at.size + self.blocks_at.size)
        variances[self.inner_at] = np.einsum("ij,ij->j", self._inner_root, self._inner_root)
        variances[self.blocks_at] = np.diagonal(self._block_covariances, axis1=1, axis2=2)
        return variances

    def covariances(self, at: Array) -> Array:
        """The inverse (set, k, k) among sets (set, k), which are all inner or each in one block."""
        if at.flat[0] in self.inner_at:
            roots = self._inner_root.T[np.searchsorted(self.inner_at, at)]
            return roots @ roots.mT
        places = np.empty(self.inner_at.size + self.blocks_at.size, dtype=int)
        places[self.blocks_at.ravel()] = np.arange(self.blocks_at.size)
        block, entry = np.divmod(places[at], self.blocks.shape[1])
        return self._block_covariances[block[:, :, None], entry[:, :, None], entry[:, None]]

    def inner_covariance_root(self, most_condition: float) -> Array | None:
        """The `inverse_root` (m, parameter) among the inner parameters; 0 for the others."""
        if (among_inner := inverse_root(self._complement, most_condition)) is None:
            return None
        root = np.zeros((len(self.inner), self.inner_at.size + self.blocks_at.size))
        root[:, self.inner_at] = among_inner
        return root

    @cached_property
    def _block_roots(self) -> Array:
        try:
            return np.linalg.inv(np.linalg.cholesky(self.blocks))
        except np.linalg.LinAlgError as error:
            raise _lost_in_rounding() from error

    @cached_property
    def _whitened_border(self) -> Array:
        return self._block_roots @ self.border

    @property
    def _flat_border(self) -> Array:
        return self._whitened_border.reshape(self.blocks_at.size, len(self.inner))

    @cached_property
    def _complement(self) -> Array:
        if not self.blocks.size:
            return self.inner
        return self.inner - self._flat_border.T @ self._flat_border

    @cached_property
    def _inner_root(self) -> Array:
        # The transpose is the same matrix, laid out as LAPACK likes it.
        factor, failure = linalg.lapack.dpotrf(self._complement.T, lower=True)
        if failure:
            raise _lost_in_rounding()
        return linalg.lapack.dtrtri(factor, lower=True, overwrite_c=True)[0]

    @cached_property
    def _block_covariances(self) -> Array:
        shared = (self._flat_border @ self._inner_root.T).reshape(self.border.shape)
        whitened = np.eye(self.blocks.shape[1]) + shared @ shared.mT
        return self._block_roots.mT @ whitened @ self._block_roots


def _lost_in_rounding() -> ConvergenceError:
    return ConvergenceError(
        "The posterior is flat in some direction, as far as rounding can tell. If the weights are "
        "huge, divide them by the largest; otherwise drop columns that repeat others."
    )
