"""Dense tables that are read a block of rows at a time, so that they are never copied whole."""

from collections.abc import Callable
from functools import cached_property
from typing import NamedTuple, TypeAlias

import numpy as np
from scipy import sparse

from bayesclf._core import blocks
from bayesclf._core.numerics import Array, Matrix

At: TypeAlias = slice | Array  # some rows, by position
Column: TypeAlias = Callable[[At], Array | float]

_STORED_AT_ONCE = 500_000
_ROWS_TO_FIND_ZEROS = 1_000


class _RangeFields(NamedTuple):
    low: Array
    high: Array
    has_missing: Array


class Ranges(_RangeFields):
    """The least and greatest value of each column, or NaN; and whether it has missing cells."""

    @cached_property
    def varies(self) -> Array:
        """Whether a range is wider than rounding error, as 0.3 against 0.1 + 0.2 is not."""
        return self.high / 2 - self.low / 2 > 2 * np.spacing(self.size)

    @cached_property
    def size(self) -> Array:
        return np.maximum(np.abs(self.low), np.abs(self.high))

    def merged(self, other: "Ranges") -> "Ranges":
        low, high = np.fmin(self.low, other.low), np.fmax(self.high, other.high)
        return Ranges(low, high, self.has_missing | other.has_missing)


class LazyMatrix:
    """A float matrix whose rows are made on request. They may be the user's, so are read-only."""

    def __init__(self, shape: tuple[int, int], read: Callable[[At], Array]) -> None:
        self.shape, self._read = shape, read

    @classmethod
    def of(cls, array: Array) -> "LazyMatrix":
        return cls(array.shape, lambda at: take_rows(array, at).astype(float, copy=False))

    @classmethod
    def of_columns(cls, rows: int, columns: list[Column]) -> "LazyMatrix":
        def read(at: At) -> Array:
            size = len(range(rows)[at]) if isinstance(at, slice) else len(at)
            block = np.empty((len(columns), size))
            for cells, column in zip(block, columns, strict=True):
                cells[:] = column(at)
            return block.T

        return cls((rows, len(columns)), read)

    def __getitem__(self, at: At) -> Array:
        return self._read(at) if len(self.blocks) > 1 else take_rows(self._whole, at)

    @cached_property
    def _whole(self) -> Array:
        """A table of one block is kept once it has been read."""
        return self._read(slice(None))

    @cached_property
    def blocks(self) -> list[slice]:
        return blocks.blocks(*self.shape)

    @cached_property
    def ranges(self) -> Ranges:
        return blocks.fold(lambda at: block_ranges(self[at]), self.blocks, Ranges.merged)

    def only(self, rows: Array) -> "LazyMatrix":
        return LazyMatrix((len(rows), self.shape[1]), lambda at: self[rows[at]])


def materialise(table: Matrix) -> Matrix:
    return table[:] if isinstance(table, LazyMatrix) else table


def mapped(table: Matrix, change: Callable[[Matrix], Matrix], width: int) -> Matrix:
    """`change` of each row, which is put off if the table is lazy."""
    if isinstance(table, LazyMatrix):
        return LazyMatrix((table.shape[0], width), lambda at: change(table[at]))
    return change(table)


def row_numbers(table: Matrix) -> float:
    """How many numbers a row holds, on average."""
    return table.nnz / max(1, table.shape[0]) if sparse.issparse(table) else table.shape[1]


def take_rows(table: Matrix, at: At) -> Matrix:
    # `take` is quicker than indexing, but first copies an array that is not contiguous.
    if isinstance(table, np.ndarray) and not isinstance(at, slice):
        if table.flags.c_contiguous:
            return table.take(at, axis=0)
        if table.flags.f_contiguous:
            return table.T.take(at, axis=1).T
    return table[at]


def take_columns(table: Matrix, columns: Array) -> Matrix:
    """Some columns, in rising order, of a table; all of them cost no copy."""
    if len(columns) == table.shape[1]:
        return table
    return mapped(table, lambda block: block[:, columns], len(columns))


def split_missing(values: Matrix) -> tuple[Matrix, Matrix | None]:
    """Values with 0 for NaN, and a 0/1 matrix of where NaN was, or None if there was none."""
    missing = np.isnan(values.data if sparse.issparse(values) else values)
    if not missing.any():
        return values, None
    if not sparse.issparse(values):
        return np.where(missing, 0.0, values), missing.astype(float)
    filled, marks = values.copy(), values.copy()
    filled.data[missing], marks.data = 0.0, missing.astype(float)
    return filled, marks


def indicators(cells: Array, sizes: Array) -> Matrix:
    """A sparse 0/1 matrix (row, level), from the positions among columns' `sizes` levels."""
    entries = cells + (np.cumsum(sizes) - sizes)
    seen = ~np.isnan(entries)
    starts = np.append(0, np.cumsum(seen.sum(axis=1)))
    parts = (np.ones(starts[-1]), entries[seen].astype(int), starts)
    return sparse.csr_array(parts, shape=(len(entries), sizes.sum()))


def any_cell(table: Matrix, holds: Callable[[Array], Array]) -> bool:
    """Whether something holds for any cell that is stored."""
    if sparse.issparse(table):
        return bool(holds(table.data).any())
    parts = blocks.blocks(*table.shape)
    return blocks.fold(lambda at: bool(holds(table[at]).any()), parts, max)


def column_ranges(table: Matrix) -> Ranges:
    if sparse.issparse(table):
        return _sparse_ranges(table)
    return (table if isinstance(table, LazyMatrix) else LazyMatrix.of(table)).ranges


def block_ranges(block: Array) -> Ranges:
    runs, width = blocks.as_runs(block), block.shape[1]

    def extreme(operation: np.ufunc, start: float) -> Array:
        found = operation.reduce(runs, initial=start)
        return found if runs is block else operation.reduce(found.reshape(-1, width))

    low = extreme(np.minimum, np.inf) if len(block) else np.full(width, np.nan)
    missing = np.isnan(low)
    low = extreme(np.fmin, np.nan) if missing.any() else low
    return Ranges(low, extreme(np.fmax, np.nan), missing & bool(len(block)))


def count_ranges(table: Matrix, sums: Array) -> Ranges | None:
    """Of a sparse table like one of word counts, from its column sums; or None if it is unlike one.

    Every column starts at zero, and few stored cells are above the least of them.
    """
    width, least = table.shape[1], table.data.min(initial=np.inf)
    some = table[:: max(1, table.shape[0] // _ROWS_TO_FIND_ZEROS)]
    if not least >= 0 or np.bincount(some.indices).max(initial=0) == some.shape[0]:
        return None

    def above_least(start: int) -> tuple[Array, Array]:
        at = start + np.flatnonzero(table.data[start : start + _STORED_AT_ONCE] > least)
        return table.indices.take(at).astype(np.intp), table.data.take(at)

    def gather(earlier: tuple[Array, Array], later: tuple[Array, Array]) -> tuple[Array, Array]:
        np.maximum.at(high, *earlier)
        return later

    high = np.where(sums > 0, least, 0.0)
    last = blocks.fold(above_least, range(0, max(1, table.nnz), _STORED_AT_ONCE), gather)
    np.maximum.at(high, *last)
    return Ranges(np.zeros(width), high, np.zeros(width, dtype=bool))


def _sparse_ranges(table: Matrix) -> Ranges:
    rows, width = table.shape

    def stored(start: int) -> tuple[Ranges, Array]:
        at = slice(start, start + _STORED_AT_ONCE)
        columns, values = table.indices[at].astype(np.intp), table.data[at]
        low, high = np.full((2, width), np.nan)
        np.fmin.at(low, columns, values)
        np.fmax.at(high, columns, values)
        missing = np.bincount(columns[np.isnan(values)], minlength=width) > 0
        return Ranges(low, high, missing), np.bincount(columns, minlength=width)

    starts = range(0, max(1, table.nnz), _STORED_AT_ONCE)
    found, counts = blocks.fold(stored, starts, lambda a, b: (a[0].merged(b[0]), a[1] + b[1]))
    zeros = np.where(counts < rows, 0.0, np.nan)
    return found.merged(Ranges(zeros, zeros, found.has_missing))
