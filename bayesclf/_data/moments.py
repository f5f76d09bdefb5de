"""The sufficient statistics of normal classes, which lose no digits however rows are split."""

from collections.abc import Callable
from functools import cached_property, reduce
from typing import Any, NamedTuple

import numpy as np

from bayesclf._core.blocks import by_column
from bayesclf._core.numerics import Array, ratio
from bayesclf._data.lazy import take_rows

# Centring is left out of a long block whose first rows show that it would save few digits: one as
# a rule, and at most those of this factor.
_LONG_BLOCK, _FIRST_ROWS, _MOST_CANCELLATION = 2_000, 64, 500
_FEW_CELLS = 4_000  # whose sums take less time than the calls that ask for them


class _MomentFields(NamedTuple):
    counts: Array
    rough: Array
    error: Array  # of the rough mean
    squares: Array  # of deviations from the mean
    # Products of deviations (..., column, column). They mean nothing if a row is partly missing.
    scatter: Array | None = None


class Moments(_MomentFields):
    """Of the cells that are not missing: (column,) for one class, or (class, column).

    A mean is held in two parts, since their sum would round away the differences between means
    that are far from zero.
    """

    @classmethod
    def of(cls, block: Array, weights: Array, *, products: bool) -> "Moments":
        """Of rows that share a class. It writes over `block`."""
        # Unlike @, `dot` lets other threads run even when its result is small.
        total = weights.sum()
        counts, sums, missing = np.full(block.shape[1], total), np.dot(weights, block), None
        if np.isnan(sums).any():
            missing = np.isnan(block)
            block[missing] = 0.0
            counts, sums = weights @ ~missing, weights @ block
        rough = ratio(sums, counts)
        if missing is None and _is_near_zero(block, weights, total, rough):
            residual, rough, error = block, np.zeros(len(rough)), rough
        else:
            residual = by_column(np.subtract, block, rough, in_place=True)
            if missing is not None:
                residual[missing] = 0.0
            # Summing again finds the first sum's rounding error, so that constants stay constant.
            error = ratio(np.dot(weights, residual), counts)
        if not products:
            squares = np.dot(weights, np.square(residual, out=residual)) - counts * error**2
            return cls(counts, rough, error, np.maximum(squares, 0.0))
        if (weights != 1).any():
            residual *= np.sqrt(weights)[:, None]
        scatter = np.dot(residual.T, residual)
        scatter -= (counts * error)[:, None] * error
        return cls(counts, rough, error, np.maximum(scatter.diagonal(), 0.0), scatter)

    @classmethod
    def by_class(
        cls, block: Array, y: Array, weights: Array, classes: int, groups: int
    ) -> "Moments":
        """Of rows of any classes, with a scatter for each class, one for all, or 0 `groups`."""
        if block.size <= _FEW_CELLS and np.isfinite(block).all():
            return cls._all_at_once(block, y, weights, classes, groups)
        d = block.shape[1]
        vectors, scatter = np.zeros((4, classes, d)), np.zeros((groups, d, d))
        for k in range(classes):
            own = (y == k).nonzero()[0]
            found = cls.of(take_rows(block, own), weights.take(own), products=groups > 0)
            vectors[:, k] = found[:4]
            if groups:
                scatter[k % groups] += found.scatter
        counts, rough, error, squares = vectors
        return cls(counts, rough, error, squares, scatter if groups else None)

    @classmethod
    def _all_at_once(
        cls, block: Array, y: Array, weights: Array, classes: int, groups: int
    ) -> "Moments":
        """The same in fewer calls, by more arithmetic: each class weighs the others' rows by 0."""
        members = (y == np.arange(classes)[:, None]) * weights
        sizes = members.sum(axis=1, keepdims=True)
        shares = ratio(members, sizes)
        rough = shares @ block
        residual = block - rough.take(y, axis=0)
        error = shares @ residual
        residual -= error.take(y, axis=0)
        scatter = None
        if groups:
            halves = residual * np.sqrt(members if groups > 1 else weights[None])[..., None]
            scatter = halves.mT @ halves
        counts = sizes.repeat(block.shape[1], axis=1)
        return cls(counts, rough, error, members @ residual**2, scatter)

    @property
    def means(self) -> Array:
        return self.rough + self.error

    def merged(self, other: "Moments") -> "Moments":
        """Of the rows of both."""
        counts = self.counts + other.counts
        share = ratio(other.counts, counts)
        # The heavier side is nearer the joint mean.
        rough = np.where(share > 0.5, other.rough, self.rough)
        own, others = self.rough - rough + self.error, other.rough - rough + other.error
        gap, both = np.where(self.counts * other.counts > 0, others - own, 0.0), self.counts * share
        squares = self.squares + other.squares + both * gap**2
        error = ratio(self.counts, counts) * own + share * others
        if self.scatter is None or other.scatter is None:
            return Moments(counts, rough, error, squares)
        apart = np.sqrt(both) * gap
        if apart.ndim == 2 and len(self.scatter) == 1:  # which all the classes share
            scatter = self.scatter + other.scatter + apart.T @ apart
            return Moments(counts, rough, error, squares, scatter)
        scatter = self.scatter + other.scatter + apart[..., :, None] * apart[..., None, :]
        return Moments(counts, rough, error, squares, scatter)

    def mapped(self, change: Callable[[Array], Array], counts: Array) -> "Moments":
        """Under a linear change of the last axis. Squares need each class's scatter, or are NaN."""
        scatter = None if self.scatter is None else change(change(self.scatter).mT)
        squares = np.full(counts.shape, np.nan)
        if scatter is not None and len(scatter) == len(counts):
            squares = np.maximum(np.diagonal(scatter, axis1=1, axis2=2), 0.0)
        return Moments(counts, change(self.rough), change(self.error), squares, scatter)

    def of_columns(self, columns: Array) -> "Moments":
        if len(columns) == self.counts.shape[-1]:
            return self
        counts, rough, error, squares = (
            values[..., columns] for values in (self.counts, self.rough, self.error, self.squares)
        )
        scatter = None if self.scatter is None else self.scatter[..., columns[:, None], columns]
        return Moments(counts, rough, error, squares, scatter)

    def regrouped(self, into: Array, *, pooled: bool) -> "Moments":
        """With each class merged into the new class that `into` names."""
        if np.array_equal(into, np.arange(len(into))):
            return self
        whole = self.scatter
        own: Any = whole
        if whole is None or pooled:
            own = [None if whole is None else 0 * whole[0] for _ in into]
        each = [Moments(*parts) for parts in zip(*self[:4], own, strict=True)]
        groups = ([each[k] for k in np.flatnonzero(into == new)] for new in range(into.max() + 1))
        merged = [reduce(Moments.merged, group) for group in groups]
        joined = Moments(*map(np.array, zip(*merged, strict=True)))
        if whole is None or joined.scatter is None:
            return joined._replace(scatter=None)
        return joined._replace(scatter=whole + joined.scatter.sum(axis=0)) if pooled else joined

    def standardised(self, centre: Array, scale: Array) -> "Moments":
        """Of (cells - centre) / scale. A class without cells keeps a mean of 0."""
        rough = np.where(self.counts > 0, self.rough - centre, 0.0) / scale
        scatter = None if self.scatter is None else self.scatter / np.outer(scale, scale)
        return Moments(self.counts, rough, self.error / scale, self.squares / scale**2, scatter)

    @cached_property
    def overall(self) -> tuple[Array, Array]:
        """The mean and the variance of each column, over all classes."""
        shares = ratio(self.counts, self.counts.sum(axis=0))
        rough = self.rough[shares.argmax(axis=0), np.arange(shares.shape[1])]
        apart = np.where(shares > 0, self.rough - rough + self.error, 0.0)
        error = (shares * apart).sum(axis=0)
        within = ratio(self.squares.sum(axis=0), self.counts.sum(axis=0))
        return rough + error, within + (shares * (apart - error) ** 2).sum(axis=0)


def _is_near_zero(block: Array, weights: Array, total: float, mean: Array) -> bool:
    if len(block) < _LONG_BLOCK:
        return False
    least_squares = np.dot(weights[:_FIRST_ROWS], np.square(block[:_FIRST_ROWS] - mean))
    return bool((total * mean**2 <= _MOST_CANCELLATION * least_squares).all())
