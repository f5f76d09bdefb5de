"""Numeric columns that only number the rows. In a table sorted by class, one predicts it perfectly.

Measurements in whole numbers fall at random, so they have uneven gaps and, if close, some ties.
Row numbers have neither, and that survives shuffling them or taking a sample.
"""

import re

import numpy as np

from bayesclf._core.errors import quote, warn
from bayesclf._core.numerics import Array, batches
from bayesclf._data.lazy import Ranges
from bayesclf._data.schema import Schema
from bayesclf._data.source import Source

_LEAST_ROWS = 20
_FIRST_ROWS = 1_000
_YEARS = 1700, 2100
# Measurements have a tie for every two pairs of neighbours, so this many without one have a
# chance of about one in a million.
_LEAST_NEIGHBOURS = 30
_ROWS_FOR_A_TIE = 10  # allows for a few rows that were entered twice
_STANDARD_ERRORS = 5
_ID_NAME = re.compile(
    r"(?i:(^|[\W_])(id|index|idx|key|no|nr|number|row|rowid|rownames|serial)\.?|^unnamed: 0)$"
    r"|[a-z]I[dD]$|^(?i:id)[\W_]"
)


def warn_of_row_numbers(schema: Schema, source: Source, ranges: Ranges) -> None:
    for column in _row_number_columns(schema, source, ranges):
        name = schema.name(column)
        remedy = f"X.drop(columns={quote(name)})"
        if schema.names is None:
            remedy = f"numpy.delete(X, {column}, axis=1)"
        warn(
            f"Column {quote(name)} looks like a row number or an identifier, but is used as a "
            f"feature. Unless it is a measurement, leave it out with {remedy}, or with --drop on "
            "the command line."
        )


def _row_number_columns(schema: Schema, source: Source, ranges: Ranges) -> list[int]:
    rows = len(source.index)
    if rows < _LEAST_ROWS:
        return []
    low, high, _ = ranges
    if not (is_wide := high >= low + _LEAST_ROWS - 1).any():
        return []
    whole_ends = (low == np.rint(low)) & (high == np.rint(high)) & (ranges.size < 2**63)
    are_numbers = source.holds_numbers & ~schema.has_levels
    are_numbers[list(schema.dates)] = False
    candidates = np.flatnonzero(whole_ends & is_wide & are_numbers)
    if not len(candidates):
        return []
    # The first rows clear most columns, which then need no sorting.
    top = source.rows(slice(_FIRST_ROWS)).numbers(candidates)
    candidates = candidates[_whole_and_distinct(top, _gaps(top))]

    found, by_pattern = [], []
    for batch in batches(len(candidates), 4 * rows):
        columns = candidates[batch]
        values = source.numbers(columns)
        gaps = _gaps(values)
        possible = _whole_and_distinct(values, gaps) & (_count(values) >= _LEAST_ROWS)
        columns, gaps = columns[possible], gaps[:, possible]
        for column, too_regular in zip(columns.tolist(), _too_regular(gaps), strict=True):
            years = _YEARS[0] <= low[column] and high[column] <= _YEARS[1]
            if _ID_NAME.search(schema.name(column)):
                found.append(column)
            elif too_regular and not years:
                by_pattern.append(column)
    # With no other feature, evenly spaced numbers are a made-up example or a planned experiment.
    if len(found) + len(by_pattern) < np.count_nonzero(ranges.varies):
        found += by_pattern
    return sorted(found)


def _gaps(values: Array) -> Array:
    """Between each column's sorted values. Missing cells give NaN, at the end."""
    return np.diff(np.sort(values, axis=0), axis=0)


def _count(values: Array) -> Array:
    return np.count_nonzero(~np.isnan(values), axis=0)


def _whole_and_distinct(values: Array, gaps: Array) -> Array:
    has_fraction = (np.abs(values - np.rint(values)) > 0).any(axis=0)
    return ~has_fraction & ((gaps == 0).sum(axis=0) * _ROWS_FOR_A_TIE <= _count(values))


def _too_regular(gaps: Array) -> Array:
    """Whether each column's values lie too evenly, or too close for so few ties, to be random."""
    step = np.where(gaps > 0, gaps, np.inf).min(axis=0)
    neighbours, ties = (gaps == step).sum(axis=0), (gaps == 0).sum(axis=0)
    crowded = neighbours >= _LEAST_NEIGHBOURS + _ROWS_FOR_A_TIE * ties
    # Random gaps are exponential or more spread, so their coefficient of variation is 1 or more.
    variation = np.nanstd(gaps, axis=0) / np.nanmean(gaps, axis=0)
    even = variation <= np.maximum(0, 1 - _STANDARD_ERRORS / np.sqrt(_count(gaps)))
    return crowded | even
