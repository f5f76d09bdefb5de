"""How the training rows were distributed, to tell whether later rows are like them."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import reduce
from typing import Any, Self

import numpy as np

from bayesclf._core.numerics import Array, ratio
from bayesclf._data.lazy import LazyMatrix
from bayesclf._data.moments import Moments

# A larger table is described by a sample, so that a fit need not read it once more.
_MOST_CELLS, _LEAST_ROWS = 200_000, 1_000


@dataclass(frozen=True, eq=False)
class Profile:
    """Of a dense table. Missing cells are left out."""

    class_sizes: Array  # always of all the rows
    rows: float  # how many rows the other figures are worth
    means: Array  # (column,); for a column of levels, of their positions
    sds: Array
    shares: Mapping[int, Array]  # of the levels of each column that has some

    @property
    def is_sampled(self) -> bool:
        return self.rows < self.class_sizes.sum() * (1 - 1e-9)

    @classmethod
    def of(
        cls, table: LazyMatrix, weights: Array, levels: Mapping[int, tuple], class_sizes: Array
    ) -> Self:
        """From a table whose categories are the positions of their `levels`."""
        unit, rows = np.fmax(table.ranges.size, 1e-300), class_sizes.sum()  # squares stay finite
        if (most := max(_LEAST_ROWS, _MOST_CELLS // table.shape[1])) < table.shape[0]:
            # Evenly spaced rows could fall in step with a pattern in the file's order.
            chosen = np.sort(np.random.default_rng(0).choice(table.shape[0], most, replace=False))
            table, weights = table.only(chosen), weights[chosen]
            relative = weights / weights.max()
            rows = min(weights.sum(), relative.sum() ** 2 / np.square(relative).sum())
        parts, counts = [], {column: np.zeros(len(own)) for column, own in levels.items() if own}
        for at in table.blocks:
            block = table[at]
            parts.append(Moments.of(block / unit, weights[at], products=False))
            for column, total in counts.items():
                filled = ~np.isnan(block[:, column])
                total += np.bincount(
                    block[filled, column].astype(int), weights[at][filled], len(total)
                )
        moments = reduce(Moments.merged, parts)
        sds = np.sqrt(ratio(moments.squares, moments.counts)) * unit
        shares = {column: ratio(total, total.sum()) for column, total in counts.items()}
        return cls(class_sizes, float(rows), moments.means * unit, sds, shares)

    def state(self) -> dict[str, Any]:
        state = {name: getattr(self, name).tolist() for name in ("class_sizes", "means", "sds")}
        shares = [[int(column), own.tolist()] for column, own in self.shares.items()]
        return state | {"rows": self.rows, "shares": shares}

    @classmethod
    def restore(cls, state: Mapping[str, Any], width: int, levels: Mapping[int, tuple]) -> Self:
        means, sds = np.array([state["means"], state["sds"]], float)
        shares = {column: np.array(own, float) for column, own in state["shares"]}
        fits = all(len(shares.get(column, ())) == len(own) for column, own in levels.items() if own)
        if not (fits and means.shape == (width,) and (sds >= 0).all() and state["rows"] > 0):
            raise ValueError("the profile of the training rows does not fit the columns")
        return cls(np.array(state["class_sizes"], float), float(state["rows"]), means, sds, shares)
