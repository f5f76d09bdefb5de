"""Training rows, and their totals by class."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, ClassVar, Literal, NamedTuple, TypeAlias

import numpy as np
from scipy import sparse, special

from bayesclf._core import blocks
from bayesclf._core.numerics import Array, Matrix
from bayesclf._data.lazy import (
    LazyMatrix,
    Ranges,
    block_ranges,
    column_ranges,
    count_ranges,
    indicators,
    materialise,
    row_numbers,
    split_missing,
    take_columns,
    take_rows,
)
from bayesclf._data.moments import Moments

# Which products of features are summed: squares alone, all for each class, or all for all classes
Products: TypeAlias = Literal["squares", "each", "pooled"]

# Up to here a block of rows is split by class where it lies. Picking one class's rows out of a
# whole narrow table would fetch their neighbours from memory too, once for each class.
_FEW_CLASSES, _NARROW = 8, 64


class Unscaled(NamedTuple):
    """Standardised features as (rows.cells - centre) / scale, which spares sums a pass."""

    rows: "Rows"
    centre: Array
    scale: Array


@dataclass(eq=False)
class Rows:
    """Features (row, feature), each row's class as a position, and its positive weight."""

    cells: Matrix  # which may be lazy
    y: Array
    weights: Array
    classes: tuple[str, ...]
    # Not arguments, so that `replace` never hands them on to other rows.
    unscaled: Unscaled | None = field(default=None, init=False)
    cache: dict[Any, Any] = field(default_factory=dict, init=False)  # results of earlier passes

    in_memory: ClassVar[bool] = True  # whether the rows themselves are here, not just their totals

    @cached_property
    def x(self) -> Matrix:
        """All the features in memory, which a point fit must do without."""
        return materialise(self.cells)

    @cached_property
    def class_sizes(self) -> Array:
        return np.bincount(self.y, self.weights, minlength=len(self.classes))

    @cached_property
    def class_rows(self) -> Array:
        if len(self.classes) <= _FEW_CLASSES:
            return np.array([np.count_nonzero(self.y == k) for k in range(len(self.classes))])
        return np.bincount(self.y, minlength=len(self.classes))

    @property
    def is_sparse(self) -> bool:
        return sparse.issparse(self.cells)

    @property
    def class_proportions(self) -> Array:
        return self.class_sizes / self.class_sizes.sum()

    @cached_property
    def ranges(self) -> Ranges:
        return column_ranges(self.cells)

    @cached_property
    def has_missing(self) -> bool:
        if self.unscaled:
            return self.unscaled.rows.has_missing
        return bool(self.ranges.has_missing.any())

    def subset(self, keep: Array) -> "Rows":
        """The rows that a mask or some positions pick."""
        if keep.dtype == bool and keep.all():
            return self
        at = np.flatnonzero(keep) if keep.dtype == bool else keep
        cells = self.cells.only(at) if isinstance(self.cells, LazyMatrix) else self.cells[at]
        return Rows(cells, self.y[at], self.weights[at], self.classes)

    def coded(self, design: Any) -> "Rows":
        return self.with_cells(design.matrix(self.cells))

    def with_cells(self, cells: Matrix) -> "Rows":
        """Other features of the same rows."""
        other = replace(self, cells=cells)
        other.class_sizes = self.class_sizes
        return other

    def sum_over_partitions(self, work: Callable[["Rows"], tuple[Array, ...]]) -> tuple[Array, ...]:
        """The sums that `work` gives, added up over however many parts the rows are in."""
        return work(self)

    def fingerprint(self) -> Array | None:
        """Numbers (class, 3), its size first, that tell these rows from others in any order."""
        mixture = np.cos(1 + np.arange(self.cells.shape[1]))

        def curved(block: Matrix) -> Array:
            # Sums that are not linear in the cells also notice which cells share a row.
            mixed = np.arcsinh(split_missing(block)[0] @ mixture)
            return np.column_stack([mixed, mixed**2])

        return np.column_stack([self.class_sizes, self.totals(curved)])

    def totals(self, values: Callable[[Matrix], Matrix]) -> Array:
        """Weighted sums (class, entry) of the values (row, entry) that a block of rows gives."""
        sums = np.zeros((len(self.classes), values(self.cells[:1]).shape[1]))

        def block_sum(part: tuple[int, Array]) -> tuple[int, Array]:
            return part[0], self.weights[part[1]] @ values(take_rows(self.cells, part[1]))

        def gather(earlier: tuple[int, Array], later: tuple[int, Array]) -> tuple[int, Array]:
            sums[earlier[0]] += earlier[1]
            return later

        # A sparse block must hold enough to be worth the dense sum that it gives.
        least = int(sums.shape[1] / max(1.0, row_numbers(self.cells))) * 4
        k, last = self._fold(block_sum, least, gather)
        sums[k] += last
        return sums

    def column_totals(self, columns: Array) -> tuple[Array, Array]:
        """The weight and the weighted sum (class, column) of the cells that are not missing."""
        counts, sums = self._counts_and_sums
        return take_columns(counts, columns), take_columns(sums, columns)

    @cached_property
    def _counts_and_sums(self) -> tuple[Array, Array]:
        sums = self.totals(lambda block: block)
        counts = np.broadcast_to(sizes := self.class_sizes[:, None], sums.shape)
        if np.isnan(sums).any():
            counts = sizes - self.totals(_missing_marks)
            sums = self.totals(lambda block: split_missing(block)[0])
            # Subtraction leaves rounding dust where every cell is missing.
            counts = np.where(counts > 1e-12 * sizes, counts, 0.0)
        return counts, sums

    def level_totals(self, columns: Array, sizes: Array) -> list[Array]:
        """The weight (class, level) of each level, for columns of these numbers of levels."""
        known = self.cache.setdefault("levels", {})
        if not known.keys() >= {*columns}:
            totals = self.totals(lambda block: indicators(block[:, columns], sizes))
            known.update(zip(columns, np.split(totals, np.cumsum(sizes)[:-1], axis=1), strict=True))
        return [known[column] for column in columns]

    def log_factorials(self, each: Array, together: Array) -> Array:
        """Weighted sums of log(count!) for each of these columns, and zero for the others.

        A last entry has minus that sum for the totals of the columns in `together`.
        """
        if (key := ("log factorials", each.tobytes(), together.tobytes())) in self.cache:
            return self.cache[key]
        columns, found = np.union1d(each, together).astype(int), np.zeros(self.cells.shape[1] + 1)

        def of_cells(block: Matrix) -> Matrix:
            cells = sparse.csr_array(split_missing(take_columns(block, columns))[0])
            return sparse.csr_array(
                (special.gammaln(1 + cells.data), cells.indices, cells.indptr), cells.shape
            )

        def of_totals(block: Matrix) -> Array:
            totals = split_missing(take_columns(block, together))[0].sum(axis=1)
            return special.gammaln(1 + totals)[:, None]

        if len(columns):
            found[columns] = self.totals(of_cells).sum(axis=0)
            found[-1] = -self.totals(of_totals).sum()
        self.cache[key] = found
        return found

    def moments(self, products: Products = "squares") -> Moments:
        """Of each class, in one pass. A pooled scatter has one matrix along its first axis."""
        if products not in self.cache and not self.cells.shape[1]:
            nothing = np.empty((len(self.classes), 0))
            scatter = None if products == "squares" else np.empty((self._groups(products), 0, 0))
            return Moments(nothing, nothing, nothing, nothing, scatter)
        if products not in self.cache:
            if self.unscaled:
                found = self.unscaled.rows.moments(products).standardised(*self.unscaled[1:])
            else:
                found = self._moments(self._groups(products))
            self.cache[products] = self.cache["squares"] = found
        return self.cache[products]

    def scan(self, products: Products) -> Ranges | None:
        """The ranges of a table of numbers, if the pass that sums them by class can give those too.

        The sums are kept for later. Nothing has checked the cells yet, so they may be useless.
        """
        with np.errstate(all="ignore"):
            if not self.is_sparse:
                return self._scan_dense(products) if self._splits_in_place else None
            # Under small weights, a sum could round to zero although some cells are not.
            if len(self.classes) > _FEW_CLASSES or self.weights.min() < 1:
                return None
            return count_ranges(self.cells, self._counts_and_sums[1].sum(axis=0))

    def _scan_dense(self, products: Products) -> Ranges:
        def both(at: slice) -> tuple[Ranges, Moments]:
            block = self.cells[at]
            return block_ranges(block), self._block_moments(block, at, self._groups(products))

        ranges, moments = blocks.fold(
            both, self._long_blocks, lambda a, b: (a[0].merged(b[0]), a[1].merged(b[1]))
        )
        self.cache["scanned"] = products, moments
        if not ranges.has_missing[0]:
            self.class_sizes = moments.counts[:, 0].copy()
        return ranges

    def _groups(self, products: Products) -> int:
        """The number of scatter matrices."""
        return {"each": len(self.classes), "pooled": 1}.get(products, 0)

    @property
    def _splits_in_place(self) -> bool:
        return len(self.classes) <= _FEW_CLASSES and self.cells.shape[1] <= _NARROW

    @property
    def _long_blocks(self) -> list[slice]:
        """In which each class's rows are worth the calls that they take."""
        rows, width = self.cells.shape
        return blocks.blocks(rows, width, least=2 * blocks.block_rows(rows, width))

    def _block_moments(self, block: Array, at: slice, groups: int) -> Moments:
        return Moments.by_class(block, self.y[at], self.weights[at], len(self.classes), groups)

    def _moments(self, groups: int) -> Moments:
        if self._splits_in_place:
            return blocks.fold(
                lambda at: self._block_moments(self.cells[at], at, groups),
                self._long_blocks,
                Moments.merged,
            )
        d = self.cells.shape[1]
        vectors, scatter = np.zeros((4, len(self.classes), d)), np.zeros((groups, d, d))

        def block_moments(part: tuple[int, Array]) -> tuple[int, Moments]:
            block, weights = take_rows(self.cells, part[1]), self.weights[part[1]]
            return part[0], Moments.of(block, weights, products=groups > 0)

        def store(k: int, found: Moments) -> None:
            vectors[:, k] = found[:4]
            if groups:
                scatter[k % groups] += found.scatter

        def gather(earlier: tuple[int, Moments], later: tuple[int, Moments]) -> tuple[int, Moments]:
            if earlier[0] == later[0]:
                return later[0], earlier[1].merged(later[1])
            store(*earlier)
            return later

        # With fewer rows than features in a block, merging would cost more than multiplying.
        store(*self._fold(block_moments, 2 * d if groups else 1, gather))
        counts, rough, error, squares = vectors
        return Moments(counts, rough, error, squares, scatter if groups else None)

    def _fold(self, work: Callable[..., Any], least: int, gather: Callable[..., Any]) -> Any:
        step = max(least, blocks.block_rows(len(self.y), row_numbers(self.cells)))
        return blocks.fold(work, self._by_class(step), gather, light=len(self.y) <= 2 * step)

    def _by_class(self, step: int) -> list[tuple[int, Array]]:
        """Blocks of rows that share a class, class after class."""
        # Stable sorting of small integers is a radix sort.
        order = np.argsort(self.y.astype(np.min_scalar_type(len(self.classes))), kind="stable")
        ends = np.searchsorted(self.y, np.arange(len(self.classes)), "right", order)
        members = np.split(order, ends[:-1])
        return [
            (k, rows[start : start + step])
            for k, rows in enumerate(members)
            for start in range(0, len(rows), step)
        ] or [(0, order)]


def _missing_marks(block: Matrix) -> Matrix:
    filled, marks = split_missing(block)
    return 0 * filled if marks is None else marks
