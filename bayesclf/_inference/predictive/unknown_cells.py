"""The doubt about cells that a model has filled in: empty ones, and levels that it never saw.

Each posterior draw is paired with other values for those cells, from their columns' spread in
training. The values are a fixed Latin hypercube, so a row's draws depend on that row alone.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy import sparse, special

from bayesclf._core.numerics import Array, Matrix, batches
from bayesclf._data.design.category import Category
from bayesclf._data.design.numbers import Numbers
from bayesclf._data.design.sparse_features import numbers_to_score, rows_to_score
from bayesclf._data.lazy import column_ranges, row_numbers, take_rows
from bayesclf._data.schema import UNSEEN
from bayesclf._inference.fit import Fit
from bayesclf._inference.protocol import Scorer

_FILLINGS = 100  # each serves an equal share of the draws
_LEAST_SHAPE = 1e-6  # of a beta distribution; below it, a column has just two values

_is_wanted: ContextVar[bool] = ContextVar("doubt about cells", default=True)


@contextmanager
def only_parameter_doubt() -> Iterator[None]:
    """For draws that must show how the parameters vary, and nothing else."""
    token = _is_wanted.set(False)
    try:
        yield
    finally:
        _is_wanted.reset(token)


@dataclass(frozen=True)
class UnknownCells:
    fit: Fit
    table: Matrix
    columns: Array  # in which some row has one
    rows: Array  # whether each row has one
    values: Array  # (1 + filling, column): a typical value, and then those that fill in
    scorers: list[Scorer]  # for each filling, under its share of the draws

    @classmethod
    def of(cls, fit: Fit, table: Matrix) -> Self | None:
        """None if the model fills in none of this table's cells."""
        design, size = fit.design, fit.posterior.size
        if not (design.impute and size > 1 and _is_wanted.get()):
            return None
        columns = design.needed[column_ranges(table).has_missing[design.needed]]
        if not len(columns):
            return None
        count, draws = min(_FILLINGS, size), fit.posterior.pooled
        values = np.column_stack([_values(design, column, count) for column in columns])
        shares = ({name: own[at::count] for name, own in draws.items()} for at in range(count))
        scorers = [fit.model.scorer(share, with_common=False) for share in shares]
        return cls(fit, table, columns, _lacking(table, columns), values, scorers)

    def changes(self, rows: Array, x: Matrix) -> Array:
        """What the fillings add to the log scores (draw, row, class). `x` is the design matrix.

        They are measured from a typical value rather than from the empty cell, so that an
        indicator of the empty cell keeps its own effect, and the doubt in that.
        """
        found = np.empty((self.fit.posterior.size, len(rows), len(self.fit.classes)))
        count = len(self.scorers)
        numbers = int(row_numbers(self.table) + numbers_to_score(x))
        for batch in batches(len(rows), 2 * count * numbers):
            size = len(rows[batch])
            filled = self.fit.design.matrix(self._filled(take_rows(self.table, rows[batch])))
            for at, score in enumerate(self.scorers):
                scores = score(rows_to_score(filled, slice(2 * size * at, 2 * size * (at + 1))))
                with np.errstate(invalid="ignore"):
                    found[at::count, batch] = scores.relative[:, size:] - scores.relative[:, :size]
        return np.where(np.isfinite(found), found, 0.0)

    def _filled(self, cells: Matrix) -> Matrix:
        """For each filling in turn: these rows with typical values, and then with its own."""
        size, count = cells.shape[0], len(self.scorers)
        # Each row starts at its own place, or the unknown cells of all rows would move together.
        which = np.zeros((count, 2, size), dtype=int)
        which[:, 1] = 1 + (np.arange(count)[:, None] + _hashes(cells, count)) % count
        copies = cells[np.tile(np.arange(size), 2 * count)]
        if sparse.issparse(copies):
            row = np.arange(copies.shape[0]).repeat(np.diff(copies.indptr))
            is_unknown = np.isnan(copies.data) & np.isin(copies.indices, self.columns)
            places = np.searchsorted(self.columns, copies.indices[is_unknown])
            copies.data[is_unknown] = self.values[which.ravel()[row[is_unknown]], places]
        else:
            own = copies[:, self.columns]
            copies[:, self.columns] = np.where(np.isnan(own), self.values[which.ravel()], own)
        return copies


def _lacking(table: Matrix, columns: Array) -> Array:
    """Whether each row lacks a cell in any of these columns."""
    if sparse.issparse(table):
        return np.isnan(abs(table[:, columns]).sum(axis=1))
    return np.concatenate([np.isnan(table[at][:, columns]).any(axis=1) for at in table.blocks])


def _hashes(cells: Matrix, count: int) -> Array:
    """A number below `count` for each row, which depends only on its known cells."""
    stored, sums = sparse.coo_array(cells), np.zeros(cells.shape[0], dtype=np.uint64)
    known = abs(stored.data) > 0
    # So that swapping two cells changes the sum
    salts = 1 + 2 * stored.col[known].astype(np.uint64)
    np.add.at(sums, stored.row[known], pd.util.hash_array(stored.data[known]) * salts)
    return (sums % np.uint64(count)).astype(int)


def _values(design: Any, column: int, count: int) -> Array:
    """A typical value, and then evenly spaced quantiles in an order that is the column's own."""
    quantiles = (np.random.default_rng(column).permutation(count) + 0.5) / count
    if column in design.schema.levels:
        shares = _level_shares(design, column)
        # A level that training never saw is scored as the average one, and is not an empty cell.
        return np.append(UNSEEN, np.searchsorted(shares.cumsum()[:-1], quantiles))
    mean, sd = _mean_and_sd(design, column)
    low, high = _range(design.schema, column)
    if not np.isfinite(high - low) or not sd:
        return np.append(mean, mean + sd * special.ndtri(quantiles))
    # A beta distribution keeps to the range, and can be as skewed as a count.
    place = (mean - low) / (high - low)
    shape = place * (1 - place) / (sd / (high - low)) ** 2 - 1
    if shape < _LEAST_SHAPE:
        return np.append(mean, np.where(quantiles > 1 - place, high, low))
    places = special.betaincinv(place * shape, (1 - place) * shape, quantiles)
    return np.append(mean, low + (high - low) * places)


def _level_shares(design: Any, column: int) -> Array:
    for term, _ in design.slices(Category):
        if term.columns[0] == column:
            return np.append(1 - term.centre.sum(), term.centre)
    if design.schema.profile is not None:
        return design.schema.profile.shares[column]
    size = len(design.schema.levels[column])
    return np.full(size, 1 / size)


def _mean_and_sd(design: Any, column: int) -> tuple[float, float]:
    """The design's are of all the rows, and older files have them too."""
    for term, _ in design.slices(Numbers):
        if (is_own := term.columns == column).any():
            return term.centre[is_own][0], term.scale[is_own][0]
    if (profile := design.schema.profile) is not None:
        return profile.means[column], profile.sds[column]
    low, high = _range(design.schema, column)
    return (low + high) / 2, (high - low) / np.sqrt(12)


def _range(schema: Any, column: int) -> tuple[float, float]:
    """NaN if it is unknown."""
    ranges = schema.ranges
    if ranges is None or not (is_own := ranges.columns == column).any():
        return np.nan, np.nan
    return float(ranges.low[is_own][0]), float(ranges.high[is_own][0])
