"""What a schema remembers of its columns' values, to tell when later ones are unlike them."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy import sparse

from bayesclf._core.numerics import Array, Matrix
from bayesclf._data.lazy import Ranges

_SAMPLED_ROWS = 1_000


@dataclass(frozen=True, eq=False)
class TrainingRanges:
    """Of the columns that varied, since the others have no effect."""

    columns: Array
    low: Array  # for a column of levels, their first and last positions
    high: Array
    missing: Array  # roughly, the share of cells that were missing
    is_sparse: bool  # whether the table was

    @classmethod
    def of(cls, ranges: Ranges, missing: Array, *, is_sparse: bool) -> Self:
        kept = ranges.varies
        if is_sparse:
            kept = kept & ~mostly_zero(ranges.low, ranges.high)
        return cls(
            np.flatnonzero(kept), ranges.low[kept], ranges.high[kept], missing[kept], is_sparse
        )

    def without(self, columns: list[int]) -> Self:
        kept = ~np.isin(self.columns, columns)
        arrays = (self.columns, self.low, self.high, self.missing)
        columns_kept, low, high, missing = (values[kept] for values in arrays)
        return type(self)(columns_kept, low, high, missing, self.is_sparse)

    def state(self) -> dict[str, Any]:
        arrays = {
            name: getattr(self, name).tolist() for name in ("columns", "low", "high", "missing")
        }
        return arrays | {"sparse": self.is_sparse}

    @classmethod
    def restore(cls, state: Mapping[str, Any], width: int) -> Self:
        columns = np.array(state["columns"], dtype=int)
        low, high, missing = np.array([state[name] for name in ("low", "high", "missing")], float)
        fits = columns.shape == low.shape and ((columns >= 0) & (columns < width)).all()
        if not (fits and (low <= high).all()):
            raise ValueError("the training ranges do not fit the columns")
        return cls(columns, low, high, missing, bool(state["sparse"]))


def mostly_zero(low: Array, high: Array) -> Array:
    """Which columns of a sparse table may be so. Their few other cells give no range to trust."""
    return (low <= 0) & (high >= 0)


def missing_shares(table: Matrix, ranges: Ranges) -> Array:
    """Of each column's cells, from evenly spaced rows. It is 0 only if none is missing."""
    if not ranges.has_missing.any():
        return np.zeros(table.shape[1])
    rows = np.arange(0, table.shape[0], max(1, table.shape[0] // _SAMPLED_ROWS))
    sample = table[rows]
    if sparse.issparse(sample):
        counts = np.bincount(sample.indices[np.isnan(sample.data)], minlength=table.shape[1])
    else:
        counts = np.isnan(sample).sum(axis=0)
    return np.maximum(counts, ranges.has_missing) / len(rows)
