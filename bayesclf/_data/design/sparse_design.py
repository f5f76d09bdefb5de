"""The design of logistic regression, in which sparse input and many levels stay sparse."""

from dataclasses import dataclass, field, replace
from functools import cache, cached_property
from typing import Any

import numpy as np
from scipy import sparse

from bayesclf._core import limits
from bayesclf._core.numerics import Array, Matrix, from_contrasts, to_contrasts
from bayesclf._data.design.category import Category
from bayesclf._data.design.design import CheckingEncoder, Design
from bayesclf._data.design.numbers import FARTHEST, Numbers
from bayesclf._data.design.sparse_features import SparseFeatures, SparseLayout
from bayesclf._data.design.term import Encoder
from bayesclf._data.lazy import Ranges, column_ranges, indicators


@dataclass(frozen=True)
class SparseDesign(Design):
    """Its matrix has the same values as that of a `Design` of these terms."""

    # Whether categories of many levels are sparse too, which a small model does not repay
    sparse_levels: bool = field(default=False, kw_only=True)

    def matrix(self, table: Matrix, index: Any = None) -> Matrix:
        if not self.all_fixed:
            return super().matrix(table)
        if sparse.issparse(table) and not self.width:
            return np.empty((table.shape[0], 0))
        if sparse.issparse(table):
            layout = self._layout_of_sparse_table()
        elif self.sparse_levels and self.many_levels:
            layout = self._layout_of_levels(table)
        else:
            return super().matrix(table)

        @cache
        def encoder() -> Encoder:
            dummies = sum(term.width for term, _ in self.slices(Category))
            limits.DUMMIES.check(dummies, "The dummy-coded table")
            return self.encoder(column_ranges(table))

        def encode_densely(rows: Matrix) -> Array:
            return encoder()(rows.toarray() if sparse.issparse(rows) else rows)

        return SparseFeatures(table, layout, encode_densely)

    def checking_encoder(self, ranges: Ranges) -> CheckingEncoder | None:
        """None if there are too many levels to code densely."""
        return None if self.sparse_levels and self.many_levels else super().checking_encoder(ranges)

    def _layout_of_levels(self, table: Matrix) -> SparseLayout:
        levels = tuple(_Levels(term, np.arange(at.start, at.stop)) for term, at in self.many_levels)
        others = (term for term in self.terms if not any(term is own.term for own in levels))
        encode = replace(self, terms=tuple(others)).encoder(column_ranges(table))
        return SparseLayout(self.width, levels, encode)

    def _layout_of_sparse_table(self) -> SparseLayout:
        ((numbers, _),) = self.slices()
        # Such a column is under half zeros, and loses digits unless it is centred first.
        full = abs(numbers.centre) > numbers.scale
        cells, dense = _Cells(numbers.only(~full), np.flatnonzero(~full)), numbers.only(full)

        def encode_others(table: Matrix) -> Array:
            return _finite(table[:, dense.columns].toarray() - dense.centre, dense.scale, 0.0)

        return SparseLayout(self.width, (cells,), encode_others)


@dataclass(frozen=True)
class _Levels:
    """A category as a `SparseTerm`."""

    term: Category
    at: Array

    @cached_property
    def centre(self) -> Array:
        return np.append(1 - self.term.centre.sum(), self.term.centre) / self.term.scale

    def encode(self, table: Matrix) -> tuple[sparse.csr_array, Array]:
        levels = table[:, self.term.columns]
        entries = indicators(levels, np.array([len(self.centre)])) / self.term.scale[0]
        return entries, ~np.isnan(levels[:, 0])

    def to_entries(self, values: Array) -> Array:
        return from_contrasts(values)

    def to_features(self, values: Array) -> Array:
        return to_contrasts(values)


@dataclass(frozen=True)
class _Cells:
    """The numbers of a sparse table as a `SparseTerm`."""

    term: Numbers
    at: Array

    @cached_property
    def centre(self) -> Array:
        return self.term.centre / self.term.scale

    def encode(self, table: Matrix) -> tuple[sparse.csr_array, Array]:
        cells = table[:, self.term.columns]
        scaled = _finite(cells.data, self.term.scale[cells.indices], self.centre[cells.indices])
        entries = sparse.csr_array((scaled, cells.indices, cells.indptr), cells.shape)
        return entries, np.ones(cells.shape[0])

    def to_entries(self, values: Array) -> Array:
        return values

    def to_features(self, values: Array) -> Array:
        return values


def _finite(cells: Array, scale: Array, if_missing: Array | float) -> Array:
    """Cells over their scale, imputed and clipped as those of a dense table are."""
    with np.errstate(over="ignore"):
        scaled = np.clip(cells / scale, -FARTHEST, FARTHEST)
    return np.where(np.isnan(scaled), if_missing, scaled)
