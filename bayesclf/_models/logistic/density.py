"""The log posterior of logistic and softmax regression, summed over blocks of rows."""

import operator
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations_with_replacement
from typing import NamedTuple

import numpy as np

from bayesclf._core import blocks
from bayesclf._core.numerics import Array, batches, contrasts, normalise
from bayesclf._data.lazy import LazyMatrix, column_ranges
from bayesclf._data.rows import Rows, Unscaled
from bayesclf._models.logistic import two_classes
from bayesclf._models.shared.newton import Derivatives

# Centring the parameters instead of the features loses as many digits as this has, at most.
_FARTHEST_CENTRE = 1e4
_LOG_OF_LARGEST = 700
_NUMBERS_FOR_THREADS = 1_000_000
# BLAS copies a block before multiplying it by a matrix, which costs more than this many vectors do.
_FEW_VECTORS = 3
_MOST_HELD_NUMBERS = 500_000  # of a sample, which is otherwise picked out anew in each pass


def class_basis(classes: int) -> Array:
    """B (contrast, class), such that the log-odds of any two classes have a contrast's scale."""
    return contrasts(classes) / np.sqrt(2)


class Point(NamedTuple):
    theta: Array  # (contrast, 1 + d)
    loss: float  # minus the log posterior
    gradient: Array  # of the loss
    own: Array  # (row,): the log probability of each row's class


@dataclass(frozen=True)
class LogPosterior:
    """A function of theta (contrast, 1 + d), up to a constant. Vectors are theta flattened."""

    rows: Rows
    basis: Array  # (contrast, class)
    penalty: Array  # (1 + d,), the prior's precisions

    @property
    def size(self) -> int:
        return len(self.basis) * len(self.penalty)

    @property
    def light(self) -> bool:
        """Whether a pass over the rows is too short to gain from threads."""
        return len(self.rows.y) * (len(self.penalty) + 4 * len(self.basis)) < _NUMBERS_FOR_THREADS

    @property
    def rows_per_product(self) -> int:
        """How many rows' normalisers, each from 1 to the number of classes, multiply safely."""
        return min(512, int(_LOG_OF_LARGEST / np.log(self.basis.shape[1])))

    @cached_property
    def given(self) -> Unscaled:
        """The features in the form that is quickest to multiply."""
        unscaled, d = self.rows.unscaled, len(self.penalty) - 1
        usable = unscaled and not unscaled.rows.has_missing
        if unscaled and usable and (abs(unscaled.centre) < _FARTHEST_CENTRE * unscaled.scale).all():
            return unscaled
        return Unscaled(self.rows, np.zeros(d), np.ones(d))

    @cached_property
    def blocks(self) -> list[slice]:
        return self.blocks_for(copies=0.5)

    def blocks_for(self, copies: float) -> list[slice]:
        """For work that holds so many copies of each row's features."""
        numbers = copies * len(self.penalty) + 2 * len(self.basis)
        return blocks.blocks(len(self.rows.y), numbers, least=512)

    @cached_property
    def extent(self) -> Array:
        """The greatest size (1 + d,) of each entry of a row (1, x)."""
        features, centre, scale = self.given
        low, high, _ = column_ranges(features.cells)
        return np.append(1.0, np.maximum(high - centre, centre - low) / scale)

    @cached_property
    def observed(self) -> Array:
        """The gradient of the sum of each row's own class score, which is linear in theta."""
        sums = self.rows.totals(lambda block: block)
        return self.basis @ np.column_stack([self.rows.class_sizes, sums])

    def sample(self, step: int) -> "LogPosterior":
        """An estimate of this function from one row in every `step`."""
        starts = np.arange(0, len(self.rows.y) - step + 1, step)
        # A fixed stride could fall in step with the order of the rows.
        chosen = starts + np.random.default_rng(0).integers(step, size=len(starts))
        features, centre, scale = self.given
        rows = self.rows.subset(chosen)
        rows.weights = rows.weights * step
        features = features.subset(chosen)
        # With more classes than features, picking the rows out is a small part of a pass.
        if len(chosen) * len(centre) <= _MOST_HELD_NUMBERS and len(self.basis) <= len(centre):
            features.cells = LazyMatrix.of(features.cells[:])
        features.has_missing = False
        rows.unscaled = Unscaled(features, centre, scale)
        return replace(self, rows=rows)

    def linear(self, theta: Array, block: Array, centre: Array | None = None) -> Array:
        """theta (..., 1 + d) times (1, x) for a block of the given features, as (..., row)."""
        slopes = theta[..., 1:] / self.given.scale
        intercept = theta[..., 0] - slopes @ (self.given.centre if centre is None else centre)
        values = _product(slopes, block.T)
        values += intercept[..., None]
        return values

    def summed(self, values: Array, block: Array, centre: Array | None = None) -> Array:
        """The transpose of `linear`: values (contrast, row) times (1, x), summed over the rows."""
        totals = values.sum(axis=1, keepdims=True)
        moved = _product(values, block) - totals * (self.given.centre if centre is None else centre)
        return np.hstack([totals, moved / self.given.scale])

    def phi(self, block: Array, centre: Array | None = None) -> Array:
        """(1, x) as (1 + d, row), from a block of the given features."""
        phi = np.empty((len(self.penalty), len(block)))
        phi[0], phi[1:] = 1.0, block.T
        phi[1:] -= (self.given.centre if centre is None else centre)[:, None]
        phi[1:] *= 1 / self.given.scale[:, None]
        return phi

    def probabilities(self, theta: Array, block: Array) -> Array:
        """(class, row), from a block of the given features."""
        return normalise((self.basis.T @ self.linear(theta, block)).T).T

    def at(self, theta: Array) -> Point:
        own = np.empty(len(self.rows.y))

        def sums(at: slice) -> tuple[Array, Array]:
            block, weights = self.given.rows.cells[at], self.rows.weights[at]
            own[at], pull = row_terms(self.linear(theta, block), self.rows.y[at], self.basis)
            pull *= weights
            return weights @ own[at], self.summed(pull, block)

        log_likelihood, gradient = blocks.fold(sums, self.blocks, blocks.add, light=self.light)
        loss = np.sum(self.penalty * theta**2) / 2 - log_likelihood
        return Point(theta, float(loss), gradient + self.penalty * theta, own)

    def derivatives(self, theta: Array) -> tuple[Array, ...]:
        """The log-likelihood, its gradient and minus its Hessian, from one pass."""

        def sums(at: slice) -> tuple[Array, ...]:
            phi, weights = self.phi(self.given.rows.cells[at]), self.rows.weights[at]
            linear = theta @ phi
            own, pull = row_terms(linear, self.rows.y[at], self.basis)
            if len(self.basis) == 1:
                # The curvature is the same whichever of two classes comes first.
                p = np.array([np.exp(own), np.abs(pull[0])])
            else:
                p = normalise((self.basis.T @ linear).T).T
            value, gradient = weights @ own, -np.dot(pull * weights, phi.T).ravel()
            return value, gradient, hessian(phi, p, weights, self.basis)

        return blocks.fold(sums, self.blocks_for(copies=2), blocks.add, light=self.light)

    def curvature_among(self, theta: Array, features: Array) -> Array:
        """Minus the log-likelihood's Hessian in the bias and the weights of some features."""
        rows, centre, scale = self.given

        def sums(at: slice) -> Array:
            block = rows.cells[at]
            phi = np.ones((1 + len(features), len(block)))
            phi[1:] = ((block[:, features] - centre[features]) / scale[features]).T
            return hessian(phi, self.probabilities(theta, block), self.rows.weights[at], self.basis)

        return blocks.fold(sums, self.blocks_for(copies=2), operator.add, light=self.light)

    def __call__(self, vectors: Array) -> Array:
        """At many vectors (draw, size)."""
        theta = vectors.reshape(len(vectors), len(self.basis), -1)
        if len(self.basis) == 1:
            return self._of_two_classes(vectors) - np.square(vectors) @ self.penalty / 2
        # (class, 1 + d, draw)
        scores = np.ascontiguousarray((self.basis.T @ theta).transpose(1, 2, 0))
        step = self.rows_per_product

        def normalisers(start: int) -> Array:
            at = slice(start, start + step)
            phi, weights = self.phi(self.given.rows.cells[at]).T, self.rows.weights[at]
            found = np.empty(len(vectors))
            for draws in blocks.blocks(len(vectors), len(phi) * len(scores)):
                found[draws] = _summed_log_normalisers(phi @ scores[..., draws], weights)
            return found

        total = (theta * (self.observed - self.penalty * theta / 2)).sum(axis=(1, 2))
        return total - blocks.fold(normalisers, range(0, len(self.rows.y), step), operator.add)

    def _of_two_classes(self, vectors: Array) -> Array:
        """The log-likelihood alone."""
        theta, step = np.ascontiguousarray(vectors.T), two_classes.ROWS_PER_PRODUCT

        def in_block(start: int) -> Array:
            at = slice(start, start + step)
            against = (self.phi(self.given.rows.cells[at]) * (1.0 - 2 * self.rows.y[at])).T
            return two_classes.log_likelihoods(
                lambda draws: against @ theta[:, draws], len(vectors), self.rows.weights[at]
            )

        return blocks.fold(in_block, range(0, len(self.rows.y), step), operator.add)

    def averages(self, vectors: Array) -> tuple[Array, Array]:
        """The gradient, and minus the Hessian, each averaged over vectors (draw, size)."""
        theta = vectors.reshape(len(vectors), len(self.basis), -1)
        by_class = self.basis.T @ theta

        def sums(at: slice) -> tuple[Array, Array]:
            phi, weights = self.phi(self.given.rows.cells[at]), self.rows.weights[at]
            p = normalise((by_class @ phi).mT).transpose(1, 0, 2)  # (row, draw, class)
            mean, between = p.mean(axis=1), None
            if len(vectors) > 1:
                # The draws' mean covariance is that at their mean, less that of their means.
                contrast = (p - mean[:, None]) @ self.basis.T
                between = (contrast.mT @ contrast / len(vectors)).transpose(1, 2, 0)
            expected = (self.basis @ mean.T * weights) @ phi.T
            return expected, hessian(phi, mean.T, weights, self.basis, between)

        def sums_of_two_classes(at: slice) -> tuple[Array, Array]:
            phi, weights = self.phi(self.given.rows.cells[at]), self.rows.weights[at]
            mean, variance = two_classes.mean_moments(phi.T, vectors.T)
            half = phi * np.sqrt(variance * weights)
            return phi @ (mean * weights), np.dot(half, half.T)

        # The general sums keep more digits where p is near 0 or 1, as the mode's Hessian must.
        work = sums_of_two_classes if len(self.basis) == 1 and len(vectors) > 1 else sums
        per_row = by_class[..., 0].size + 4 * len(self.penalty) + self.basis.size
        parts = list(batches(len(self.rows.y), per_row))
        expected, curvature = blocks.fold(work, parts, blocks.add)
        gradient = self.observed - self.penalty * theta.mean(axis=0) - expected
        return gradient.ravel(), curvature + np.diag(np.tile(self.penalty, len(self.basis)))

    def curvature_floor(self, theta: Array) -> float:
        """A bound below the Hessian's eigenvalues, which costs no more for many classes.

        A row's scores vary at least as much as if each class had only the least probability.
        """

        def products(at: slice) -> Array:
            block = self.given.rows.cells[at]
            half = self.phi(block)
            half *= np.sqrt(self.probabilities(theta, block).min(axis=0) * self.rows.weights[at])
            return np.dot(half, half.T)

        total = blocks.fold(products, self.blocks_for(copies=1), operator.add)
        return float(np.linalg.eigvalsh(total)[0] / 2)


def _product(vectors: Array, matrix: Array) -> Array:
    """`vectors @ matrix`. Unlike @, `dot` lets other threads run even when its result is small."""
    is_contiguous = matrix.flags.c_contiguous or matrix.flags.f_contiguous
    if vectors.ndim != 2 or not is_contiguous:  # which `dot` would copy
        return vectors @ matrix
    if len(vectors) > _FEW_VECTORS:
        return np.dot(vectors, matrix)
    return np.array([np.dot(vector, matrix) for vector in vectors])


def over_rows(rows: Rows, work: Callable[[LogPosterior], tuple[Array, ...]]) -> tuple[Array, ...]:
    """Sums that `work` takes of the log-likelihood of rows, which may lie on other machines."""

    def on_partition(own: Rows) -> tuple[Array, ...]:
        flat = np.zeros(1 + own.cells.shape[1])
        return work(LogPosterior(own, class_basis(len(own.classes)), flat))

    return rows.sum_over_partitions(on_partition)


def derivatives(rows: Rows, theta: Array) -> Derivatives:
    """Of the log-likelihood at one theta (contrast, 1 + d), in one pass over the rows."""
    value, gradient, curvature = over_rows(rows, lambda density: density.derivatives(theta))
    return Derivatives(float(value), gradient, curvature)


def row_terms(linear: Array, y: Array, basis: Array) -> tuple[Array, Array]:
    """Each row's own log probability and minus its gradient, from scores (contrast, row)."""
    if len(basis) == 1:
        return _binary_terms(linear, y)
    scores = basis.T @ linear
    scores -= scores.max(axis=0)
    truth = y * len(y) + np.arange(len(y))
    own, p = scores.take(truth), np.exp(scores, out=scores)
    total = p.sum(axis=0)
    p /= total
    p.ravel()[truth] -= 1
    return own - np.log(total), basis @ p


def _binary_terms(log_odds: Array, y: Array) -> tuple[Array, Array]:
    """The same for two classes, with one exponential."""
    against = 1.0 - 2 * y
    error = log_odds[0] * against  # the log-odds of the wrong class
    lesser = np.exp(-np.abs(error))
    # The numerator of the wrong class's probability is 1 where it is the likelier.
    wrong = np.maximum(lesser, error > 0) / (1 + lesser)
    return -np.maximum(error, 0.0) - np.log1p(lesser), (wrong * against)[None]


def _summed_log_normalisers(scores: Array, weights: Array) -> Array:
    """For each draw, from class scores (class, row, draw)."""
    top = scores.max(axis=0)
    scores -= top
    tops, sums = weights @ top, np.exp(scores, out=scores).sum(axis=0)
    if (weights == weights[0]).all():
        return tops + weights[0] * np.log(sums.prod(axis=0))
    return tops + weights @ np.log(sums)


def hessian(phi: Array, p: Array, weights: Array, basis: Array, less: Array | None = None) -> Array:
    """Of minus the log-likelihood, from phi (1 + d, row) and p (class, row).

    `less` (contrast, contrast, row) is taken off each row's covariance of the contrasts.
    """
    if len(basis) == 1 and less is None:
        half = phi * np.sqrt(p[0] * p[1] * weights)
        return np.dot(half, half.T)
    deviations = basis[:, :, None] - (basis @ p)[:, None]
    weighted = deviations * (p * weights)
    blocks = np.empty((len(basis), len(phi), len(basis), len(phi)))
    for a, b in combinations_with_replacement(range(len(basis)), 2):
        spread = np.einsum("kr,kr->r", weighted[a], deviations[b])
        if less is not None:
            spread -= weights * less[a, b]
        if a == b:
            # A matrix times its own transpose takes half the work.
            half = phi * np.sqrt(np.maximum(spread, 0.0))
            blocks[a, :, a] = np.dot(half, half.T)
        else:
            blocks[a, :, b] = blocks[b, :, a] = np.dot(phi * spread, phi.T)
    return blocks.reshape(len(basis) * len(phi), -1)
