"""The warning of rows far outside the training data, as after a typing slip or a change of unit."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
from scipy import sparse

from bayesclf._core import blocks
from bayesclf._core.errors import quote, warn
from bayesclf._core.numerics import Array, Matrix
from bayesclf._data.labels import name_rows
from bayesclf._data.lazy import column_ranges, take_columns
from bayesclf._data.schema import Schema
from bayesclf._data.source import Source
from bayesclf._data.training_ranges import TrainingRanges, mostly_zero

# A cell is far if it lies this many times the width of the training range beyond it. In real,
# skewed tables, held-out cells reach about 3.
_WIDTHS = 5
# A unit that is too large leaves positive numbers near 0, which is seldom that far. It shows in
# that every row is this many times smaller than the least in training.
_TIMES_SMALLER = 5
# Fewer rows say nothing of a column as a whole: a single one often lacks a cell.
_LEAST_ROWS = 3
_CHANCE_OF_EMPTY = 1e-6
_MOST_SHOWN = 6

_gathered: ContextVar["dict[TrainingRanges, _Findings] | None"] = ContextVar("found", default=None)


def warn_of_extrapolation(design: Any, table: Matrix, source: Source) -> None:
    """For the table of some new rows. Fits from older files have no ranges, and give no warning."""
    if (ranges := design.schema.ranges) is None or not table.shape[0] or not len(ranges.columns):
        return
    with one_extrapolation_warning() as gathered:
        if ranges not in gathered:
            gathered[ranges] = _Findings(design.schema, ranges, getattr(design, "count_vector", ()))
        gathered[ranges].add(table, source)


@contextmanager
def one_extrapolation_warning() -> Iterator["dict[TrainingRanges, _Findings]"]:
    """Warn at the end, once, for several classifiers or for rows that come a part at a time."""
    if (gathered := _gathered.get()) is not None:
        yield gathered
        return
    gathered = {}
    token = _gathered.set(gathered)
    try:
        yield gathered
    finally:
        _gathered.reset(token)
    faults = [*dict.fromkeys(fault for found in gathered.values() for fault in found.faults())]
    if len(faults) > _MOST_SHOWN:
        faults[_MOST_SHOWN:] = [f"and {len(faults) - _MOST_SHOWN:,} more columns"]
    if faults:
        warn(
            f"Some rows are far outside the training data: {'; '.join(faults)}. They are scored, "
            "but the results may be far off. Check the values and their units."
        )


@contextmanager
def no_extrapolation_warning() -> Iterator[None]:
    """For rows of which the user has had it. Other warnings still come through."""
    token = _gathered.set({})
    try:
        yield
    finally:
        _gathered.reset(token)


def is_gathering() -> bool:
    """Whether the warning is put off, or is not wanted."""
    return _gathered.get() is not None


class UsualCells(NamedTuple):
    """For each column of a table, what gives no warning."""

    lower: Array
    upper: Array
    least_highest: Array | None  # that its greatest cell may be, if any column has such a limit

    @classmethod
    def of(cls, design: Any, largest: float) -> Self:
        """No cell beyond `largest` counts as usual."""
        schema, ranges = design.schema, design.schema.ranges
        lower, upper, least = np.full((3, schema.width), [[-largest], [largest], [-np.inf]])
        if ranges is not None:
            found = _Findings(schema, ranges, getattr(design, "count_vector", ()))
            lower[ranges.columns] = np.maximum(found.lower, -largest)
            upper[ranges.columns] = np.minimum(found.upper, largest)
            least[ranges.columns] = found.least_highest
        return cls(lower, upper, least if np.isfinite(least).any() else None)

    def hold(self, cells: Array) -> bool:
        """For some rows, none of whose cells may be missing."""
        within = np.count_nonzero((cells >= self.lower) & (cells <= self.upper))
        return within == cells.size and self.are_large_enough(cells)

    def are_large_enough(self, cells: Array) -> bool:
        if self.least_highest is None or len(cells) < _LEAST_ROWS:
            return True
        return bool((cells.max(axis=0) >= self.least_highest).all())


class _Findings:
    """What the rows so far show of one fit's columns. Its arrays follow `ranges.columns`."""

    def __init__(self, schema: Schema, ranges: TrainingRanges, count_vector: Any) -> None:
        self.schema, self.ranges = schema, ranges
        measured = ~schema.has_levels
        # Multinomial counts grow with their total, which may be any.
        measured[np.asarray(count_vector, dtype=int)] = False
        self.measured = measured[ranges.columns]
        with np.errstate(over="ignore"):
            margin = np.where(self.measured, _WIDTHS * (ranges.high - ranges.low), np.inf)
            self.lower, self.upper = ranges.low - margin, ranges.high + margin
        self.rows = 0
        self.last_index: pd.Index | None = None
        self.highest = np.full(len(ranges.columns), np.nan)  # NaN while a column is empty
        self.far: dict[int, list[pd.Series]] = defaultdict(list)

    @property
    def least_highest(self) -> Array:
        """A column whose cells are all below this may be in another unit."""
        has_unit = self.measured & (self.ranges.low > 0)
        if self.schema.dates:
            has_unit &= ~np.isin(self.ranges.columns, self.schema.dates)
        return np.where(has_unit, self.ranges.low / _TIMES_SMALLER, -np.inf)

    def add(self, table: Matrix, source: Source) -> None:
        if self.last_index is not None and self.last_index.equals(source.index):
            return  # some calls score the same rows twice
        self.rows, self.last_index = self.rows + table.shape[0], source.index
        low, high = self._ends(table)
        for at in np.flatnonzero(np.isnan(high)):
            if self._has_unseen_levels(self.ranges.columns[at], source):
                high[at] = 0.0
        self.highest = np.fmax(self.highest, high)
        if len(beyond := np.flatnonzero((low < self.lower) | (high > self.upper))):
            self._add_far_cells(take_columns(table, self.ranges.columns[beyond]), beyond, source)

    def faults(self) -> list[str]:
        ranges, found = self.ranges, {}
        for at, parts in self.far.items():
            cells = pd.concat(parts)
            first = self.schema.value_to_str(ranges.columns[at], cells.iloc[0])
            value = first if len(cells) == 1 else f"values such as {first}"
            found[at] = f"has {value} in {name_rows(cells.index, slice(None))}"
        if self.rows >= _LEAST_ROWS:
            for at in np.flatnonzero(self.highest < self.least_highest).tolist():
                highest = self.schema.value_to_str(ranges.columns[at], self.highest[at])
                found[at] = f"is at most {highest} in all {self.rows:,} rows"
            empty = np.isnan(self.highest) & (ranges.missing**self.rows < _CHANCE_OF_EMPTY)
            for at in np.flatnonzero(empty).tolist():
                found[at] = f"is empty in all {self.rows:,} rows"
        return [self._describe(at, fault) for at, fault in sorted(found.items())]

    def _ends(self, table: Matrix) -> tuple[Array, Array]:
        """Each column's least and greatest value."""
        columns = self.ranges.columns
        if not sparse.issparse(table):
            ranges = column_ranges(table)  # which checking the table has found already
            return ranges.low[columns], ranges.high[columns]
        low, high = self.ranges.low.copy(), self.ranges.high.copy()
        if (checked := self.measured & ~mostly_zero(low, high)).any():
            ranges = column_ranges(take_columns(table, columns[checked]))
            low[checked], high[checked] = ranges.low, ranges.high
        return low, high

    def _add_far_cells(self, cells: Matrix, beyond: Array, source: Source) -> None:
        for rows in blocks.blocks(*cells.shape):
            block = cells[rows].toarray() if sparse.issparse(cells) else cells[rows]
            far = (block < self.lower[beyond]) | (block > self.upper[beyond])
            for j in np.flatnonzero(far.any(axis=0)):
                self.far[beyond[j]].append(
                    pd.Series(block[far[:, j], j], source.index[rows][far[:, j]])
                )

    def _has_unseen_levels(self, column: int, source: Source) -> bool:
        """Of a column that is all NaN in the table. Those levels have a warning of their own."""
        if column not in self.schema.levels:
            return False
        cells = source.cells.iloc[:, self.schema.positions(source, "")[column]]
        return any(str(value).strip() for value in cells.dropna().unique())

    def _describe(self, at: int, fault: str) -> str:
        column = self.ranges.columns[at]
        low, high = self.ranges.low[at], self.ranges.high[at]
        if levels := self.schema.levels.get(column):
            known = f"{len(levels):,} levels in training"
        else:
            digits = 6 if f"{low:.6g}" != f"{high:.6g}" else 16
            first, last = (self.schema.value_to_str(column, end, digits) for end in (low, high))
            known = f"training range {first} to {last}"
        return f"column {quote(self.schema.name(column))} {fault} ({known})"
