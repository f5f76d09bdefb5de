"""What `fit` learns about the columns, and how later rows are held to it.

A schema turns a source into a *table*: a float matrix (row, column) in training order, where a
category is the position of its level and a missing cell is NaN. Sparse input stays sparse.
"""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from bayesclf._core.errors import (
    InputError,
    did_you_mean,
    listing,
    named,
    quote,
    warn,
)
from bayesclf._core.numerics import Array, Matrix
from bayesclf._data.dates import days
from bayesclf._data.dates.style import DateStyle
from bayesclf._data.labels import Label, factorise, label_to_str, name_rows
from bayesclf._data.lazy import Column, LazyMatrix, any_cell, materialise, take_columns
from bayesclf._data.levels import (
    INFINITE,
    ColumnType,
    check_labels,
    in_order,
    is_number,
    is_usable_text,
)
from bayesclf._data.precision import locate_levels
from bayesclf._data.profile import Profile
from bayesclf._data.source import Source, check_distinct
from bayesclf._data.survey import Findings
from bayesclf._data.training_ranges import TrainingRanges

# The index of the made-up rows of `SummarisedRows`, which mean nothing to the user
PLACEHOLDER_INDEX = pd.RangeIndex(4)
# A level that training never saw is NaN too. Its sign tells the few terms that must know.
UNSEEN = np.copysign(np.nan, -1)


def is_unseen(levels: Array) -> Array:
    """Which cells of a table's columns of levels are new ones, rather than empty."""
    return np.isnan(levels) & np.signbit(levels)


@dataclass(frozen=True)
class Schema:
    """The training columns. One with no entry in `levels` is numeric; one with none is ignored."""

    width: int
    names: tuple[str, ...] | None
    levels: Mapping[int, tuple[Label, ...]]
    # Older files lack these two. The first is also None if all the floats had 64 bits.
    narrow_bits: Array | None = field(default=None, compare=False, repr=False)
    ranges: TrainingRanges | None = field(default=None, compare=False, repr=False)
    dates: tuple[int, ...] = ()  # the numeric columns that count days since the start of 1970
    date_styles: tuple[DateStyle, ...] = ()  # one for each of those
    durations: tuple[int, ...] = ()  # the numeric columns that are lengths of time, in days
    profile: Profile | None = field(default=None, compare=False, repr=False)  # of a dense table

    def name(self, column: int) -> str:
        return f"x{column}" if self.names is None else self.names[column]

    def mention(self, columns: Any) -> str:
        return named("column", [self.name(column) for column in np.unique(columns)])

    def level_names(self, column: int) -> list[str]:
        return [f"{self.name(column)}={label_to_str(level)}" for level in self.levels[column]]

    def date_style(self, column: int) -> DateStyle:
        return self.date_styles[self.dates.index(column)]

    def value_to_str(self, column: int, value: float, digits: int = 6) -> str:
        """A cell of a numeric column of the table, as the user knows it."""
        if column in self.dates:
            return days.date_to_str(value)
        return f"{value:.{digits}g}" + (" days" if column in self.durations else "")

    @property
    def has_levels(self) -> Array:
        mask = np.zeros(self.width, dtype=bool)
        mask[list(self.levels)] = True
        return mask

    @property
    def float_bits(self) -> Array:
        """As for a `Source`."""
        return np.full(self.width, 64) if self.narrow_bits is None else self.narrow_bits

    @property
    def feature_counts(self) -> Array:
        """For each column: 1 if it is numeric, and otherwise its number of dummies."""
        counts = np.ones(self.width, dtype=int)
        counts[list(self.levels)] = [len(levels) - 1 for levels in self.levels.values()]
        return counts

    @property
    def numeric(self) -> Array:
        return np.flatnonzero(~self.has_levels)

    @property
    def used(self) -> Array:
        ignored = [column for column, levels in self.levels.items() if not levels]
        return np.delete(np.arange(self.width), ignored) if ignored else np.arange(self.width)

    @classmethod
    def from_data(
        cls,
        source: Source,
        weights: Array,
        categorical: Collection[int],
        unused: Collection[int],
        findings: Findings,
    ) -> "Schema":
        """Learn types and levels; the columns in `categorical` get levels whatever their type."""
        if source.names is not None:
            wanted = (name for column, name in enumerate(source.names) if column not in unused)
            check_distinct(source.names, tuple(wanted))
        levels: dict[int, tuple[Label, ...]] = {}
        schema = cls(
            source.width,
            source.names,
            levels,
            narrow_bits=source.float_bits if source.float_bits.min() < 64 else None,
            dates=tuple(findings.dates),
            date_styles=tuple(findings.dates.values()),
            durations=tuple(findings.durations),
        )
        text = np.flatnonzero(~source.holds_numbers).tolist()
        for column in sorted({*text, *categorical, *unused} - findings.numeric):
            if column in unused:
                levels[column] = ()
                continue
            kind = source.types.get(column, "text")
            kind = () if column in categorical and not isinstance(kind, tuple) else kind
            cells = source.cells.iloc[:, column]
            levels[column] = _learn_levels(cells, schema.name(column), kind, weights.sum())
        return schema

    def with_float_bits(self, bits: Array) -> "Schema":
        """For rows of which some had floats of these sizes."""
        bits = np.minimum(self.float_bits, bits)
        return replace(self, narrow_bits=bits) if (bits < 64).any() else self

    def state(self) -> dict[str, Any]:
        state: dict[str, Any] = {"width": self.width, "names": self.names}
        state["levels"] = [*self.levels.items()]
        if self.narrow_bits is not None:
            state["float_bits"] = self.narrow_bits.tolist()
        if self.ranges is not None:
            state["ranges"] = self.ranges.state()
        if self.dates:
            state["dates"] = [[column, self.date_style(column).state()] for column in self.dates]
        if self.durations:
            state["durations"] = list(self.durations)
        if self.profile is not None:
            state["profile"] = self.profile.state()
        return state

    @classmethod
    def restore(cls, state: Mapping[str, Any]) -> "Schema":
        names = None if state["names"] is None else tuple(state["names"])
        width, levels = state["width"], {column: tuple(own) for column, own in state["levels"]}
        bits = np.array(state["float_bits"], int).reshape(width) if "float_bits" in state else None
        ranges = TrainingRanges.restore(state["ranges"], width) if "ranges" in state else None
        dates = {column: DateStyle.restore(own) for column, own in state.get("dates", ())}
        durations = tuple(state.get("durations", ()))
        if any(column not in range(width) or column in levels for column in (*dates, *durations)):
            raise ValueError("the dates and durations are not among the numeric columns")
        profile = Profile.restore(state["profile"], width, levels) if "profile" in state else None
        times = (*dates,), (*dates.values(),), durations
        return cls(width, names, levels, bits, ranges, *times, profile)

    def encode(self, source: Source, owner: str, unseen_policy: str) -> tuple[Matrix, Array]:
        """Give the table, and the (row, column) places that are NaN for an unseen level."""
        table, unseen_cells = self.view(source, owner, unseen_policy)
        return materialise(table), unseen_cells

    def view(self, source: Source, owner: str, unseen_policy: str) -> tuple[Matrix, Array]:
        """The same, with a dense table left lazy."""
        positions = self.positions(source, owner)
        unseen_cells = np.empty((0, 2), dtype=int)
        if source.is_sparse:
            if self.levels:
                raise InputError(
                    f"Sparse input cannot hold the categories of {self.mention(list(self.levels))}."
                    " Pass a dense table."
                )
            self.refuse_cells(source.cells, np.isinf, source.index, INFINITE)
            return source.cells, unseen_cells

        is_plain = not (self.levels or self.dates or self.durations)
        if is_plain and source.holds_numbers[positions].all():
            return self._finite(source.lazy_numbers(positions), source.index), unseen_cells
        readers = self._numeric_readers(source, positions)
        unseen_levels, bits = [], np.minimum(self.float_bits, source.float_bits[positions])
        for column, levels in self.levels.items():
            if not levels:
                continue
            codes, values = factorise(source.cells.iloc[:, positions[column]], self.name(column))
            found = np.append(locate_levels(values, levels, bits[column]), -1)
            by_code = np.append(np.where(found[:-1] < 0, UNSEEN, found[:-1]), np.nan)
            readers[column] = _looking_up(by_code, codes)
            if new := [values[position] for position in np.flatnonzero(found[:-1] < 0)]:
                unseen_levels.append(f"column {quote(self.name(column))}: {listing(new)}")
                rows = np.flatnonzero((codes >= 0) & (found[codes] < 0))
                cells = np.column_stack([rows, np.full_like(rows, column)])
                unseen_cells = np.vstack([unseen_cells, cells])
        table = self._finite(LazyMatrix.of_columns(len(source.index), readers), source.index)
        if unseen_levels:
            warn(f"Levels not seen in training ({'; '.join(unseen_levels)}) {unseen_policy}.")
        return table, unseen_cells

    def decode(self, table: Array) -> pd.DataFrame:
        """A frame that `encode` would turn into this table."""
        columns: dict[str, Any] = {}
        for column, cells in enumerate(table.T):
            if levels := self.levels.get(column):
                # A column of one level is not modelled, and comes as NaN.
                cells = pd.Series(levels).take(np.nan_to_num(cells).astype(int)).to_numpy()
            elif column in self.dates:
                cells = days.as_dates(cells, self.date_style(column))
            elif column in self.durations:
                cells = days.as_durations(cells)
            columns[self.name(column)] = cells
        return pd.DataFrame(columns)

    def refuse_cells(
        self, table: Matrix, is_bad: Any, index: pd.Index, fault: str, columns: Array | None = None
    ) -> None:
        """Raise, naming the first column with cells for which `is_bad` holds, and their rows."""
        if columns is not None and not len(columns):
            return
        # Picking columns would copy a sparse table, which is seldom at fault.
        if sparse.issparse(table) and not any_cell(table, is_bad):
            return
        chosen = table if columns is None else take_columns(table, columns)
        if not any_cell(chosen, is_bad):
            return
        cells = sparse.coo_array(materialise(chosen))
        bad = is_bad(cells.data)
        first = cells.col[bad].min()
        name = self.name(first if columns is None else columns[first])
        if index is PLACEHOLDER_INDEX:
            raise InputError(f"In some part, column {quote(name)} {fault}")
        where = name_rows(index, cells.row[bad & (cells.col == first)])
        raise InputError(f"Column {quote(name)} ({where}) {fault}")

    def positions(self, source: Source, owner: str) -> Array:
        """Where each training column stands in the source."""
        if self.names is not None and source.names is not None:
            check_distinct(source.names, tuple(self.names[column] for column in self.used))
            at = {name: position for position, name in enumerate(source.names)}
            absent = [self.names[column] for column in self.used if self.names[column] not in at]
            if absent:
                raise InputError(
                    f"The data lacks {named('column', absent)}, which the classifier was fitted "
                    "on. Add or rename it." + did_you_mean(absent[0], set(at) - set(self.names))
                )
            return np.array([at.get(name, -1) for name in self.names])
        if source.width != self.width:
            raise InputError(
                f"X has {source.width} features, but {owner} is expecting {self.width} features "
                "as input. Pass the training columns, in their order."
            )
        return np.arange(self.width)

    def _numeric_readers(self, source: Source, positions: Array) -> list[Column]:
        """One for each column, which gives NaN unless the column is numeric."""
        readers: list[Column] = [lambda _: np.nan] * self.width
        times = [*self.dates, *self.durations]
        for column in times:
            cells, name = source.cells.iloc[:, positions[column]], self.name(column)
            if column in self.dates:
                found = days.dates_as_days(cells, name, self.date_style(column))
            else:
                found = days.durations_as_days(cells, name)
            readers[column] = found.__getitem__
        numeric = np.setdiff1d(self.numeric, np.array(times, dtype=int))
        typed = source.holds_numbers[positions[numeric]]
        given = source.readers(positions[numeric[typed]])
        for column, reader in zip(numeric[typed], given, strict=True):
            readers[column] = reader
        for column in numeric[~typed]:
            readers[column] = _parse(source.cells.iloc[:, positions[column]], self.name(column))
        return readers

    def _finite(self, table: LazyMatrix, index: pd.Index) -> LazyMatrix:
        if np.isinf(table.ranges.size).any():
            self.refuse_cells(table, np.isinf, index, INFINITE)
        return table


def _looking_up(values: Array, codes: Array) -> Column:
    return lambda at: values.take(codes[at])


def _parse(cells: pd.Series, name: str) -> Column:
    codes, values = factorise(cells, name)
    for position, value in enumerate(values):
        if not is_number(value):
            raise InputError(
                f"Column {quote(name)} held numbers in training, but has {quote(value)} in "
                f"{name_rows(cells.index, codes == position)}. Correct it, or mark it as missing."
            )
    return _looking_up(np.array([*map(float, values), np.nan]), codes)


def _learn_levels(
    cells: pd.Series, name: str, kind: ColumnType, weight: float
) -> tuple[Label, ...]:
    codes, values = factorise(cells, name)
    if kind == "text":
        counts = np.bincount(codes[codes >= 0], minlength=len(values))

        def where(position: int) -> str:
            return name_rows(cells.index, codes == position)

        if not is_usable_text(values, counts, name, len(codes), weight, where):
            return ()
    check_labels(values, name)
    return in_order(values, kind)
