"""The log-likelihood of a logistic model with any terms and link, summed over blocks of rows."""

from collections.abc import Callable
from functools import partial
from itertools import combinations_with_replacement
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from bayesclf._core import blocks
from bayesclf._core.numerics import Array, batches, log_normalise
from bayesclf._data.rows import Rows
from bayesclf._models.logistic import two_classes
from bayesclf._models.logistic.bordered import Bordered
from bayesclf._models.logistic.layout import Layout
from bayesclf._models.logistic.links.link import RowDerivatives
from bayesclf._models.logistic.links.softmax import Softmax

_BLOCK_NUMBERS, _LEAST_ROWS = 400_000, 1_024
_KEPT_NUMBERS = 25_000_000  # a larger design matrix is made again in each pass


class Quadratic(NamedTuple):
    """A log density near one vector."""

    value: float
    gradient: Array
    curvature: Bordered  # minus the Hessian

    def with_normal_prior(self, precisions: Array, vector: Array) -> "Quadratic":
        return Quadratic(
            self.value - precisions @ vector**2 / 2,
            self.gradient - precisions * vector,
            self.curvature.plus_diagonal(precisions),
        )


class Block(NamedTuple):
    """Some rows, as what multiplies the dense and the sparse entries of theta."""

    dense: Array  # (row, entry)
    groups: sparse.csr_array  # (row, entry)
    offset: Array  # (row, contrast)
    y: Array
    weights: Array

    def linear(self, layout: Layout, theta: Array) -> Array:
        """The predictors (..., contrast, row), from theta (..., contrast, entry)."""
        each = theta.reshape(-1, theta.shape[-1])
        linear = each[:, layout.dense] @ self.dense.T
        if self.groups.nnz:
            linear += (self.groups @ each[:, layout.sparse].T).T
        return linear.reshape(*theta.shape[:-1], -1) + self.offset.T

    def derivatives(self, layout: Layout, theta: Array) -> RowDerivatives:
        linear = self.linear(layout, theta)
        return layout.link.derivatives(linear, theta[0, layout.own], self.y, self.weights)


def log_likelihood(layout: Layout, rows: Rows, vectors: Array) -> Array:
    """At many vectors (draw, size)."""
    work = partial(_values, layout, vectors.reshape(len(vectors), *layout.shape))
    return rows.sum_over_partitions(partial(_summed, layout, work))[0]


def likelihood_near(layout: Layout, rows: Rows, vector: Array, *, rough: bool) -> Quadratic:
    """A `rough` curvature is summed in single precision, which is twice as quick."""
    work = partial(_sums, layout, vector.reshape(layout.shape), np.float32 if rough else float)
    value, gradient, *curvature = rows.sum_over_partitions(partial(_summed, layout, work))
    return Quadratic(float(value), gradient.ravel(), _bordered(layout, *curvature))


def blocks_of(layout: Layout, rows: Rows) -> list[Callable[[], Block]]:
    """Functions that give each block, so that a large table never has more than a few made."""
    width = len(layout.dense) + 4 * layout.shape[0] ** 2
    # Each block gives a whole Hessian, so must have enough rows to be worth it.
    step = max(_LEAST_ROWS, _BLOCK_NUMBERS // width, 2 * len(layout.dense), len(layout.sparse))
    kept = rows.cache.setdefault("blocks", {})

    def block(start: int) -> Block:
        if start in kept:
            return kept[start]
        made = _block(layout, rows, slice(start, start + step))
        if len(rows.y) * len(layout.dense) <= _KEPT_NUMBERS:
            kept[start] = made
        return made

    return [partial(block, start) for start in range(0, len(rows.y), step)]


def _block(layout: Layout, rows: Rows, at: slice) -> Block:
    design, x = layout.design, rows.cells[at]
    dense = np.empty((len(x), len(layout.dense)))
    dense[:, 0], dense[:, 1:] = 1.0, design.dense_part(x)
    groups = [z.as_sparse(len(term.labels)) for term, z in design.z_matrices(x)]
    joined = sparse.hstack(groups, format="csr") if groups else sparse.csr_array((len(x), 0))
    return Block(dense, joined, design.offset(x, layout.shape[0]), rows.y[at], rows.weights[at])


def _summed(
    layout: Layout, work: Callable[[Block], tuple[Any, ...]], rows: Rows
) -> tuple[Any, ...]:
    return blocks.fold(lambda block: work(block()), blocks_of(layout, rows), blocks.add)


def _values(layout: Layout, theta: Array, block: Block) -> tuple[Array]:
    if isinstance(layout.link, Softmax) and layout.link.classes == 2:
        return (_values_of_two_classes(layout, theta[:, 0], block),)
    own, link, picked = theta[:, 0, layout.own], layout.link, (np.arange(len(block.y)), block.y)
    values = np.full(len(theta), -np.inf)
    possible = np.flatnonzero(np.isfinite(link.log_prior(own)))
    for batch in batches(len(possible), len(block.y) * (link.contrasts + link.size + 1)):
        at = possible[batch]
        logits = link.logits(block.linear(layout, theta[at]).mT, link.named(own[at]), np)
        values[at] = log_normalise(logits)[:, *picked] @ block.weights
    return (values,)


def _values_of_two_classes(layout: Layout, theta: Array, block: Block) -> Array:
    dense = np.ascontiguousarray(theta[:, layout.dense].T)

    def in_run(at: slice) -> Array:
        signs = 1.0 - 2 * block.y[at, None]
        x, offset = block.dense[at] * signs, block.offset[at] * signs
        groups = sparse.csr_array(block.groups[at] * signs)
        used = np.unique(groups.indices)  # which may be few of many
        groups, entries = groups[:, used], layout.sparse[used]

        def log_odds(draws: Any) -> Array:
            against = x @ dense[:, draws]
            against += offset
            if groups.nnz:
                against += groups @ theta[draws][:, entries].T
            return against

        return two_classes.log_likelihoods(log_odds, len(theta), block.weights[at])

    step = two_classes.ROWS_PER_PRODUCT
    runs = (in_run(slice(start, start + step)) for start in range(0, len(block.y), step))
    return sum(runs, np.zeros(len(theta)))


def _sums(layout: Layout, theta: Array, precision: Any, block: Block) -> tuple[Any, ...]:
    """The value, the gradient, and the curvature in three parts.

    Those are among the dense and own parameters, between those and the sparse, and among those.
    """
    slopes, curvatures, own, cross = block.derivatives(layout, theta)
    gradient = np.empty(theta.shape)
    gradient[:, layout.dense], gradient[:, layout.own] = slopes @ block.dense, own.gradient
    gradient[:, layout.sparse] = (block.groups.T @ slopes.T).T

    contrasts, d, groups = len(theta), len(layout.dense), block.groups
    among_dense = np.empty((contrasts, d + len(cross)) * 2)
    between = np.empty((contrasts, groups.shape[1], contrasts, d + len(cross)))
    among_sparse = np.empty((contrasts, contrasts), dtype=object)
    dense = block.dense.astype(precision, copy=False)
    for a, b in combinations_with_replacement(range(contrasts), 2):
        bends = curvatures[a, b][:, None]
        if a == b:
            # A matrix times its own transpose takes half the work.
            half = dense * np.sqrt(bends).astype(precision)
            among_dense[a, :d, a, :d] = half.T @ half
        else:
            product = (dense * bends.astype(precision)).T @ dense
            among_dense[a, :d, b, :d], among_dense[b, :d, a, :d] = product, product.T
        if groups.shape[1]:
            weighted = sparse.csr_array((groups * bends).T)
            between[a, :, b, :d] = between[b, :, a, :d] = weighted @ block.dense
            among_sparse[a, b] = among_sparse[b, a] = weighted @ groups
    if len(cross):
        among_dense[0, d:, 0, :d], among_dense[0, d:, 0, d:] = cross @ block.dense, own.curvature
        among_dense[0, :d, 0, d:] = among_dense[0, d:, 0, :d].T
        between[0, :, 0, d:] = groups.T @ cross.T
    joined = sparse.block_array(among_sparse, format="csr") if groups.shape[1] else 0
    return own.value, gradient, among_dense, between, joined


def _bordered(layout: Layout, among_dense: Array, between: Array, among_sparse: Any) -> Bordered:
    dense_at = layout.positions(np.append(layout.dense, layout.own))
    sparse_at, inner_at, blocks_at = (
        layout.positions(layout.sparse),
        layout.inner_at,
        layout.blocks_at,
    )
    among_dense = among_dense.reshape(len(dense_at), -1)
    border = np.empty((blocks_at.size, len(inner_at)))
    by_group = np.zeros((*blocks_at.shape, blocks_at.shape[1]))
    if not len(sparse_at):
        border = border.reshape(*blocks_at.shape, len(inner_at))
        return Bordered(inner_at, blocks_at, among_dense, border, by_group)

    between = between.reshape(len(sparse_at), -1)
    outer = np.searchsorted(sparse_at, blocks_at.ravel())
    rest = np.setdiff1d(np.arange(len(sparse_at)), outer)
    of_dense, of_rest = (np.searchsorted(inner_at, at) for at in (dense_at, sparse_at[rest]))
    inner = np.empty((len(inner_at), len(inner_at)))
    inner[np.ix_(of_dense, of_dense)] = among_dense
    inner[np.ix_(of_rest, of_dense)] = between[rest]
    inner[np.ix_(of_dense, of_rest)] = between[rest].T
    inner[np.ix_(of_rest, of_rest)] = among_sparse[rest][:, rest].toarray()
    border[:, of_dense], border[:, of_rest] = between[outer], among_sparse[outer][:, rest].toarray()
    entries, size = among_sparse[outer][:, outer].tocoo(), blocks_at.shape[1]
    by_group[*np.divmod(entries.row, size), entries.col % size] = entries.data
    border = border.reshape(*blocks_at.shape, len(inner_at))
    return Bordered(inner_at, blocks_at, inner, border, by_group)
