"""Standardised features that are mostly zeros until they are centred, and are kept that way.

For a sparse term, a row's features are (entries - known * centre) Q. The *entries* are its scaled
cells or the indicators of its levels, and `known` is 0 where its level is missing. Q is the
identity or the matrix of contrasts. A product with the features is taken from the right, so
nothing as large as rows times entries is ever made.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import pairwise
from typing import NamedTuple, Protocol

import numpy as np
from scipy import sparse

from bayesclf._core import blocks, limits
from bayesclf._core.numerics import Array, Matrix, products_with_draws
from bayesclf._data.lazy import At, LazyMatrix, row_numbers, take_rows


class SparseTerm(Protocol):
    @property
    def at(self) -> Array:
        """Where its features stand among all of them."""

    @property
    def centre(self) -> Array:
        """The mean of each entry in training."""

    def encode(self, table: Matrix) -> tuple[sparse.csr_array, Array]:
        """The entries (row, entry) of some rows of the table, and `known` (row,)."""

    def to_entries(self, values: Array) -> Array:
        """Q times the last axis."""

    def to_features(self, values: Array) -> Array:
        """The transpose of `to_entries`, and its inverse on the features."""


class SparseBlock(NamedTuple):
    """Some rows of (1, x), for standardised features x."""

    dense: Array  # (row, column): a 1, the features of the other terms, and each term's `known`
    entries: sparse.csr_array  # (row, entry), term after term
    transposed: sparse.csc_array  # the same memory, which SciPy is slow to view so each time
    layout: "SparseLayout"

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.dense), self.layout.width

    def times(self, on_dense: Array, on_entries: Array) -> Array:
        """Linear scores (score, row), from what `SparseLayout.expand` gives."""
        scores = on_dense @ self.dense.T
        scores += (self.entries @ on_entries.T).T
        return scores

    def summed(self, values: Array) -> tuple[Array, Array]:
        """The transpose of `times`, for values (score, row)."""
        return np.dot(values, self.dense), (self.transposed @ values.T).T


@dataclass(frozen=True, eq=False)
class SparseLayout:
    """Which of a design's features are sparse, and how to code the others."""

    width: int
    terms: tuple[SparseTerm, ...]
    encode_others: Callable[[Matrix], Array]

    @cached_property
    def dense_at(self) -> Array:
        """Where the 1 and the features that are not sparse stand in (1, x)."""
        sparse_at = np.concatenate([term.at for term in self.terms])
        return np.delete(np.arange(1 + self.width), 1 + sparse_at)

    @cached_property
    def slices(self) -> list[slice]:
        """Of each term's entries."""
        ends = np.cumsum([0, *(len(term.centre) for term in self.terms)]).tolist()
        return [slice(start, end) for start, end in pairwise(ends)]

    @property
    def entries(self) -> int:
        return self.slices[-1].stop

    def encode(self, table: Matrix) -> SparseBlock:
        entries, known = zip(*(term.encode(table) for term in self.terms), strict=True)
        dense = np.column_stack([np.ones(table.shape[0]), self.encode_others(table), *known])
        joined = sparse.hstack(entries, format="csr")
        return SparseBlock(dense, joined, joined.T, self)

    def expand(self, theta: Array) -> tuple[Array, Array]:
        """Coefficients (score, 1 + width) as those of a block's two matrices."""
        effects = [term.to_entries(theta[:, 1 + term.at]) for term in self.terms]
        on_known = [-own @ term.centre for own, term in zip(effects, self.terms, strict=True)]
        # SciPy would copy the effects into this order for every product.
        on_entries = np.asfortranarray(np.hstack(effects))
        return np.column_stack([theta[:, self.dense_at], *on_known]), on_entries

    def collapse(self, on_dense: Array, on_entries: Array) -> Array:
        """The transpose of `expand`."""
        theta = np.empty((len(on_dense), 1 + self.width))
        theta[:, self.dense_at], on_known = np.split(on_dense, [len(self.dense_at)], axis=1)
        for term, at, total in zip(self.terms, self.slices, on_known.T, strict=True):
            centred = on_entries[:, at] - np.outer(total, term.centre)
            theta[:, 1 + term.at] = term.to_features(centred)
        return theta


class SparseFeatures(LazyMatrix):
    """A design matrix. Indexing it gives dense rows, for any code that knows no better."""

    def __init__(
        self, table: Matrix, layout: SparseLayout, encode_densely: Callable[[Matrix], Array]
    ) -> None:
        self.table, self.layout, self._encode_densely = table, layout, encode_densely
        self.shape = (table.shape[0], layout.width)

    def __getitem__(self, at: At) -> Array:
        rows = take_rows(self.table, at)
        limits.CODED_CELLS.check(rows.shape[0] * self.shape[1], "The dense form of this table")
        return self._encode_densely(rows)

    def only(self, rows: Array) -> "SparseFeatures":
        table = self.table.only(rows) if isinstance(self.table, LazyMatrix) else self.table[rows]
        return SparseFeatures(table, self.layout, self._encode_densely)

    def block(self, at: At) -> SparseBlock:
        return self.layout.encode(take_rows(self.table, at))

    @property
    def stored_per_row(self) -> float:
        if sparse.issparse(self.table):
            return 2 + row_numbers(self.table)
        return len(self.layout.dense_at) + 2 * len(self.layout.terms)

    @cached_property
    def sparse_blocks(self) -> list[slice]:
        # A block must hold enough to be worth the sum for every entry that it gives.
        least = int(4 * self.layout.entries / self.stored_per_row)
        return blocks.blocks(self.shape[0], self.stored_per_row, max(least, 10_000))


def linear_products(slopes: Array, intercepts: Array) -> Callable[[Matrix], Array]:
    """`products_with_draws` of the features in some rows of a design matrix, sparse or dense."""
    draws, classes, width = slopes.shape
    of_dense_rows = products_with_draws(slopes, intercepts)

    @lru_cache(maxsize=1)  # each table has its own layout
    def expanded(layout: SparseLayout) -> tuple[Array, Array]:
        theta = np.concatenate([intercepts[..., None], slopes], axis=-1)
        return layout.expand(theta.reshape(draws * classes, 1 + width))

    def products(x: Matrix) -> Array:
        if isinstance(x, SparseBlock):
            return x.times(*expanded(x.layout)).reshape(draws, classes, x.shape[0]).mT
        return of_dense_rows(x[:, :width])

    return products


def numbers_to_score(x: Matrix) -> float:
    """How many numbers each row holds in the form that `rows_to_score` gives."""
    return x.stored_per_row if isinstance(x, SparseFeatures) else row_numbers(x)


def rows_to_score(x: Matrix, at: slice) -> Matrix:
    """Some rows of a design matrix, in the form that its model scores most quickly."""
    if isinstance(x, SparseFeatures):
        return x.block(at)
    if not isinstance(x, sparse.csr_array):
        return x[at]
    # SciPy's own slicing looks at the column of every cell, and its constructor copies views.
    start, stop, _ = at.indices(x.shape[0])
    ends = x.indptr[start : stop + 1]
    stored = slice(ends[0], ends[-1])
    block = sparse.csr_array((stop - start, x.shape[1]))
    block.data, block.indices, block.indptr = x.data[stored], x.indices[stored], ends - ends[0]
    return block
