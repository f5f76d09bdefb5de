"""The mode of logistic and softmax regression on sparse features, under a normal prior.

Newton's steps are solved by conjugate gradients, so the Hessian is only ever multiplied by.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import combinations_with_replacement
from typing import NamedTuple

import numpy as np
from scipy.sparse.linalg import LinearOperator, cg

from bayesclf._core import blocks, limits
from bayesclf._core.numerics import Array, normalise
from bayesclf._data.design.sparse_features import SparseBlock, SparseLayout
from bayesclf._data.rows import Rows
from bayesclf._models.logistic.curvature import (
    PRECONDITIONED_FEATURES,
    kronecker_inverse,
    kronecker_sums,
)
from bayesclf._models.logistic.density import Point, class_basis, hessian, row_terms
from bayesclf._models.logistic.sampled_newton import ACCEPT, AIM, MOST_STEPS, line_search
from bayesclf._models.shared.newton import stopped_short

_MOST_PRODUCTS = 2_000  # for one step
_ROWS_FOR_THREADS = 50_000


class _Part(NamedTuple):
    at: slice
    block: SparseBlock
    y: Array
    weights: Array


@dataclass(frozen=True)
class SparseLogPosterior:
    """Like `LogPosterior`, for rows whose cells are `SparseFeatures`."""

    rows: Rows
    penalty: Array  # (1 + d,), the prior's precisions

    @property
    def layout(self) -> SparseLayout:
        return self.rows.cells.layout

    @cached_property
    def basis(self) -> Array:
        return class_basis(len(self.rows.classes))

    def at(self, theta: Array) -> Point:
        own, expanded = np.empty(len(self.rows.y)), self.layout.expand(theta)

        def sums(part: _Part) -> tuple[Array, ...]:
            own[part.at], pull = row_terms(part.block.times(*expanded), part.y, self.basis)
            return part.weights @ own[part.at], *part.block.summed(pull * part.weights)

        log_likelihood, *pulls = self.sum(sums)
        loss = np.sum(self.penalty * theta**2) / 2 - log_likelihood
        return Point(theta, float(loss), self.layout.collapse(*pulls) + self.penalty * theta, own)

    def sum(self, work: Callable[[_Part], tuple[Array, ...]]) -> tuple[Array, ...]:
        rows = self.rows
        if "sparse parts" not in rows.cache:
            rows.cache["sparse parts"] = [
                _Part(at, rows.cells.block(at), rows.y[at], rows.weights[at])
                for at in rows.cells.sparse_blocks
            ]
        light = len(rows.y) < _ROWS_FOR_THREADS
        return blocks.fold(work, rows.cache["sparse parts"], blocks.add, light=light)


class SparseCurvature:
    """The Hessian of the loss at theta."""

    def __init__(self, density: SparseLogPosterior, theta: Array) -> None:
        self.density, self.layout, self.basis = density, density.layout, density.basis
        self._p = np.empty((self.basis.shape[1], len(density.rows.y)))
        by_class = self.layout.expand(self.basis.T @ theta)

        def probabilities(part: _Part) -> tuple[()]:
            self._p[:, part.at] = normalise(part.block.times(*by_class).T).T
            return ()

        density.sum(probabilities)

    def solve(self, gradient: Array, tolerance: float) -> Array:
        """The Hessian's inverse times a gradient (contrast, 1 + d), to a relative tolerance."""

        def operator(apply: Callable[[Array], Array]) -> LinearOperator:
            def on_vector(vector: Array) -> Array:
                return apply(vector.reshape(gradient.shape)).ravel()

            return LinearOperator((gradient.size, gradient.size), on_vector, dtype=float)

        times, inverse = operator(self.times), operator(self._preconditioner())
        found, _ = cg(times, gradient.ravel(), rtol=tolerance, maxiter=_MOST_PRODUCTS, M=inverse)
        return found.reshape(gradient.shape)

    def of_entries(self) -> Array:
        """The likelihood's curvature (entry, contrast, contrast) in each uncentred entry alone."""
        basis, entries = self.basis, self.layout.entries
        limits.PARAMETERS.check(entries * len(basis) ** 2, "The curvature of the model")

        def sums(part: _Part) -> tuple[Array]:
            p, squares = self._p[:, part.at], part.block.transposed.power(2)
            mean, found = basis @ p, np.empty((entries, len(basis), len(basis)))
            for a in range(len(basis)):
                covariance = (basis * basis[a]) @ p - mean * mean[a]
                found[:, a] = squares @ (covariance * part.weights).T
            return (found,)

        return self.density.sum(sums)[0]

    def of_dense(self) -> Array:
        """The likelihood's curvature in the bias and the dense features, as one matrix."""

        def sums(part: _Part) -> tuple[Array]:
            return (hessian(self._phi(part), self._p[:, part.at], part.weights, self.basis),)

        return self.density.sum(sums)[0]

    def matrix(self) -> Array:
        """The whole Hessian of the loss, from products of the sparse entries as they are."""
        contrasts, width = len(self.basis), len(self.density.penalty)
        matrix = np.empty((contrasts, width, contrasts, width))
        for a, b in combinations_with_replacement(range(contrasts), 2):
            (products,) = self.density.sum(partial(self._products, a, b))
            for _ in range(2):  # the columns, and then the rows
                dense = len(products.T) - self.layout.entries
                products = self.layout.collapse(products[:, :dense], products[:, dense:]).T
            matrix[a, :, b] = matrix[b, :, a] = products
        penalty = np.tile(self.density.penalty, contrasts)
        return matrix.reshape(len(penalty), -1) + np.diag(penalty)

    def _products(self, a: int, b: int, part: _Part) -> tuple[Array]:
        """Among a block's dense columns and entries, weighted by two contrasts' covariance."""
        p, (dense, entries, transposed, _) = self._p[:, part.at], part.block
        first, second = (own[:, None] - own @ p for own in self.basis[[a, b]])
        spread = ((first * second * p).sum(axis=0) * part.weights)[:, None]
        weighted = dense * spread
        between, among = transposed @ weighted, (transposed @ (entries * spread)).toarray()
        return (np.block([[dense.T @ weighted, between.T], [between, among]]),)

    def rough_diagonal(self) -> Array:
        """About the curvature (1 + d,) in each coefficient, averaged over the contrasts."""
        # Standardised features all have about the curvature of the bias, unless they are rare.
        variance = (self._p * (1 - self._p)).sum(axis=0) @ self.density.rows.weights
        diagonal = np.full(1 + self.layout.width, variance / (2 * len(self.basis)))
        of_entries = np.einsum("eaa->e", self.of_entries()) / len(self.basis)
        for term, at in zip(self.layout.terms, self.layout.slices, strict=True):
            own = of_entries[at] + term.centre**2 * diagonal[0]
            # Each contrast between levels is a mixture of them.
            diagonal[1 + term.at] = own if len(own) == len(term.at) else own.mean()
        return diagonal + self.density.penalty

    def _phi(self, part: _Part) -> Array:
        return part.block.dense[:, : len(self.layout.dense_at)].T

    def times(self, theta: Array) -> Array:
        expanded = self.layout.expand(theta)

        def sums(part: _Part) -> tuple[Array, Array]:
            p, change = self._p[:, part.at], self.basis.T @ part.block.times(*expanded)
            change -= np.einsum("kr,kr->r", p, change)
            change *= p
            return part.block.summed(self.basis @ change * part.weights)

        return self.layout.collapse(*self.density.sum(sums)) + self.density.penalty * theta

    def _preconditioner(self) -> Callable[[Array], Array]:
        """The sum of the steps that the dense features, and each entry, would take alone."""
        layout, of_entries, of_dense = self.layout, self.of_entries(), self._dense_inverse()
        # Rounding must not leave a block singular where the prior is slight beside the rows.
        least = 1e-12 * abs(of_entries).max(initial=0.0)
        inverses = []
        for term, at in zip(layout.terms, layout.slices, strict=True):
            ridge = self.density.penalty[1 + term.at].max(initial=least)
            inverses.append(np.linalg.inv(of_entries[at] + ridge * np.eye(len(self.basis))))

        def inverse(gradient: Array) -> Array:
            step = np.empty(gradient.shape)
            step[:, layout.dense_at] = of_dense(gradient[:, layout.dense_at])
            for term, matrices in zip(layout.terms, inverses, strict=True):
                # The bias moves too and undoes the centring, so only the entry's own rows change.
                pull = term.to_entries(gradient[:, 1 + term.at]) + gradient[:, :1] * term.centre
                effects = np.einsum("eab,be->ae", matrices, pull)
                step[:, 1 + term.at] = term.to_features(effects)
                step[:, 0] += effects @ term.centre
            return step

        return inverse

    def _dense_inverse(self) -> Callable[[Array], Array]:
        rows, penalty = self.density.rows, self.density.penalty[self.layout.dense_at]
        if len(penalty) > PRECONDITIONED_FEATURES:
            # Standardised features all have about the curvature of the bias.
            variance = (self._p * (1 - self._p)).mean(axis=0) @ rows.weights
            return lambda gradient: gradient / (variance + penalty)

        def sums(part: _Part) -> tuple[Array, ...]:
            return kronecker_sums(np.copy(self._phi(part)), self._p[:, part.at], part.weights)

        features, classes = self.density.sum(sums)
        return kronecker_inverse(features, classes, self.basis, penalty)


def find_sparse_mode(density: SparseLogPosterior, start: Array) -> Array:
    """The theta (contrast, 1 + d) that minimises the loss."""
    # Towards separation a trial step can overflow, and is then turned down like any bad one.
    with np.errstate(over="ignore", invalid="ignore"):
        here, previous = density.at(start), np.inf
        for _ in range(MOST_STEPS):
            # There is no use in solving more exactly than the step will turn out.
            tolerance = np.clip(np.sqrt(previous / here.loss), 1e-4, 0.1)
            step = -SparseCurvature(density, here.theta).solve(here.gradient, tolerance)
            decrement = abs(float(np.vdot(here.gradient, step)))
            if decrement <= AIM * here.loss:
                return here.theta + step
            if there := line_search(density.at, here, step, decrement, previous, 60):
                here, previous = there, decrement
            elif decrement <= ACCEPT * here.loss:
                return here.theta + step  # since rounding now hides any fall in the loss
            else:
                break
    raise stopped_short(here.gradient)
