"""The values that an input takes: a range of numbers, or some levels."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
from scipy import sparse, special

from bayesclf._core.numerics import Array, Matrix
from bayesclf._data.design.category import Category
from bayesclf._data.design.group_effects import GroupEffects
from bayesclf._data.design.numbers import Numbers
from bayesclf._data.design.smooth import Smooth
from bayesclf._data.design.variable import DAYS_IN_A_YEAR, FUNCTIONS
from bayesclf._data.labels import label_to_str
from bayesclf._data.schema import Schema
from bayesclf._models.logistic.effects.parts import CYCLES, GROUPS, Input, Part

_WEEKDAYS = ("Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun")
_PERIODS = {"season": DAYS_IN_A_YEAR, "hour": 24.0}
_RANKS = (np.arange(50) + 0.5) / 50
_WIDE_RATIO = 100  # of the ends of a positive range, from which its values are taken to be skewed


@dataclass(frozen=True)
class Interval:
    """A place in it is a value in the user's units, or else days: for dates, since 1970."""

    name: str
    unit: str  # "number", "duration", "date", "season" or "hour"
    low: float
    high: float
    quantiles: Array  # at evenly spaced ranks; only rough unless there are rows
    knots: Array  # at which a curve may bend
    had_missing: bool
    rows: Array | None  # the places of any given rows

    def cells(self, places: Array) -> Array:
        return places[:, None]

    @property
    def sample(self) -> tuple[Array, Array]:
        """Places that stand for the training rows, and their shares."""
        return self.quantiles, np.full(len(self.quantiles), 1 / len(self.quantiles))

    @property
    def typical(self) -> float:
        """About the median, in few enough digits to be stated exactly."""
        median = float(self.quantiles[len(self.quantiles) // 2])
        spread = np.ptp(self.quantiles[[len(_RANKS) // 4, -len(_RANKS) // 4]])
        digits = 1 - int(np.floor(np.log10(spread or self.high - self.low)))
        rounded = round(median, 0 if self.unit == "date" else digits)
        return rounded if self.low <= rounded <= self.high else median


@dataclass(frozen=True)
class Levels:
    """A place among them is the position of one."""

    name: str
    labels: list[str]
    table: Array  # (level, column): the cells that make each one
    shares: Array  # equal, if they are not known
    had_missing: bool
    rows: Array | None

    def cells(self, places: Array) -> Array:
        with_missing = np.vstack([self.table, np.full(self.table.shape[1], np.nan)])
        return with_missing[np.nan_to_num(places, nan=-1).astype(int)]

    @property
    def sample(self) -> tuple[Array, Array]:
        return np.arange(len(self.labels), dtype=float), self.shares

    @property
    def typical(self) -> float:
        return float(self.shares.argmax())


Domain: TypeAlias = Interval | Levels


def domain_of(source: Input, parts: Sequence[Part], table: Matrix | None) -> Domain:
    """From the parts that read an input, and perhaps from a table of rows."""
    schema, column = parts[0].term.schema, source.columns[0]
    name, cells = name_of(source, schema), None if table is None else _cells(source, table)
    terms = [part.term for part in parts]
    if source.kind == GROUPS:
        term = next(term for term in terms if isinstance(term, GroupEffects))
        groups = np.where(term.groups < 0, np.nan, term.groups)
        return _levels(name, term.group_labels, groups, cells, had_missing=False)
    if source.kind == "weekday":
        return _levels(name, [*_WEEKDAYS], np.arange(7.0), cells, had_missing=False)
    ends, had_missing = _training_range(schema, column)
    if column in schema.levels:
        labels = [*map(label_to_str, schema.levels[column])]
        rest = next((term.centre for term in terms if isinstance(term, Category)), None)
        shares = None if rest is None else np.append(1 - rest.sum(), rest)
        positions = np.arange(len(labels), dtype=float)
        return _levels(name, labels, positions, cells, shares, had_missing=had_missing)

    rows = None if cells is None else cells[:, 0]
    known = np.empty(0) if rows is None else rows[~np.isnan(rows)]
    if source.kind:
        period = _PERIODS[source.kind]
        return Interval(name, source.kind, 0, period, _RANKS * period, np.empty(0), False, rows)
    knots, numbers = _knots(source, parts), next((t for t in terms if isinstance(t, Numbers)), None)
    if ends is None and numbers is None:
        # It never varied, so all that it can say is whether it is there.
        return _levels(name, ["present"], np.ones(1), None, had_missing=True)
    low, high = ends or _likely_range(numbers, known)
    unit = "number"
    if column in (*schema.dates, *schema.durations):
        unit = "date" if column in schema.dates else "duration"
    if unit == "number" and knots.tolist() == [low, high]:
        labels = [f"{knot:.12g}" for knot in knots]
        return _levels(name, labels, knots, cells, had_missing=had_missing)
    quantiles = _quantiles(low, high, known, knots, numbers)
    return Interval(name, unit, low, high, quantiles, knots, had_missing, rows)


def name_of(source: Input, schema: Schema) -> str:
    name = ":".join(map(schema.name, source.columns))
    return f"{source.kind}({name})" if source.kind in CYCLES else name


def _cells(source: Input, table: Matrix) -> Array:
    cells = table[:, list(source.columns)]
    cells = cells.toarray() if sparse.issparse(cells) else cells
    return FUNCTIONS[source.kind](cells) if source.kind in CYCLES else cells


def _levels(
    name: str,
    labels: list[str],
    table: Array,
    cells: Array | None,
    shares: Array | None = None,
    *,
    had_missing: bool,
) -> Levels:
    table, rows = table.reshape(len(labels), -1), None
    counts = np.zeros(len(labels))
    if cells is not None:
        positions = {key: at for at, key in enumerate(_keys(table))}
        rows = np.array([positions.get(key, np.nan) for key in _keys(cells)], dtype=float)
        counts += np.bincount(rows[~np.isnan(rows)].astype(int), minlength=len(labels))
    if shares is None:
        shares = counts / counts.sum() if counts.any() else np.full(len(labels), 1 / len(labels))
    return Levels(name, labels, table, shares, had_missing, rows)


def _keys(cells: Array) -> list[tuple[float, ...]]:
    """Rows that can be looked up, as those with NaN cannot."""
    return [*map(tuple, np.where(np.isnan(cells), np.inf, cells).tolist())]


def _training_range(schema: Schema, column: int) -> tuple[tuple[float, float] | None, bool]:
    """Its ends, if the schema has them, and whether any cell may have been missing."""
    if (ranges := schema.ranges) is None or column not in ranges.columns:
        return None, True
    at = np.searchsorted(ranges.columns, column)
    return (float(ranges.low[at]), float(ranges.high[at])), bool(ranges.missing[at])


def _likely_range(numbers: Numbers | None, known: Array) -> tuple[float, float]:
    """For a sparse column or an old model file, which keep no range."""
    assert numbers is not None
    if len(known) and np.ptp(known):
        return float(known.min()), float(known.max())
    centre, reach, ranges = float(numbers.centre[0]), 2 * numbers.scale[0], numbers.schema.ranges
    if ranges and ranges.is_sparse and centre > 0:
        return max(0.0, centre - reach), centre + reach
    return centre - reach, centre + reach


def _knots(source: Input, parts: Sequence[Part]) -> Array:
    """Those of a curve of the column itself, rather than of a function of it."""
    for part in parts:
        for margin in part.term.margins if isinstance(part.term, Smooth) else ():
            if margin.variable.column == source.columns[0] and not margin.variable.functions:
                return margin.knots
    return np.empty(0)


def _quantiles(
    low: float, high: float, known: Array, knots: Array, numbers: Numbers | None
) -> Array:
    for values in (known, knots):
        if len(values) and np.ptp(values):
            return np.quantile(values, _RANKS, method="nearest").clip(low, high)
    if numbers is not None:
        # The beta distribution on the range that has the column's mean and variance
        mean, sd = (numbers.centre[0] - low) / (high - low), numbers.scale[0] / (high - low)
        mean = np.clip(mean, 1e-9, 1 - 1e-9)
        size = max(mean * (1 - mean) / sd**2 - 1, 0.01)
        return low + (high - low) * special.betaincinv(mean * size, (1 - mean) * size, _RANKS)
    if 0 < _WIDE_RATIO * low < high:
        return low * (high / low) ** _RANKS
    return low + (high - low) * _RANKS
