"""Which columns of new rows are distributed otherwise than in training.

A change counts if it is both large enough to matter and more than chance would give.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy import stats

from bayesclf._core.errors import quietly
from bayesclf._core.numerics import Array, ratio
from bayesclf._data.lazy import materialise, take_columns
from bayesclf._data.schema import Schema, is_unseen
from bayesclf._data.source import Source

COLUMNS = (
    "shifted reason difference level training new sd_ratio outside missing_training missing_new"
)
_LEAST_DIFFERENCE = 0.1  # the usual bound on a standardised difference
_LEAST_SD_RATIO, _LEAST_OUTSIDE = 1.5, 0.05
_FALSE_ALARM = 0.05  # for all the columns together
_TESTS_A_COLUMN, _LEAST_EXPECTED = 4, 5


def shift_table(schema: Schema, source: Source, weights: Array) -> pd.DataFrame | None:
    """The columns that varied in training, the most changed first; None if it cannot be told."""
    if schema.profile is None or schema.ranges is None or source.is_sparse:
        return None
    with quietly():  # the predictions have given any warning
        table = schema.view(source, "", "")[0]
    columns, counted = schema.ranges.columns, weights > 0
    cells = materialise(take_columns(table, columns))[counted]
    level = _FALSE_ALARM / max(1, _TESTS_A_COLUMN * len(columns))
    rows = [
        _Column(schema, at, cells[:, at], weights[counted], level).compare()
        for at in range(len(columns))
    ]
    names = pd.Index([schema.name(column) for column in columns], name="column")
    found = pd.DataFrame(rows, names, COLUMNS.split()).astype(
        {"shifted": bool, "difference": float}
    )
    order = np.lexsort([-found["difference"].abs().fillna(0), ~found["shifted"]])
    return found.iloc[order]


@dataclass
class _Column:
    schema: Any
    at: int  # among the columns that varied
    cells: Array
    weights: Array
    level: float  # of each test

    def compare(self) -> dict[str, Any]:
        column, ranges = self.schema.ranges.columns[self.at], self.schema.ranges
        has_levels, filled = column in self.schema.levels, ~np.isnan(self.cells)
        unseen = is_unseen(self.cells) & has_levels
        before = ranges.missing[self.at]
        now = np.average(~(filled | unseen), weights=self.weights)
        row = {"missing_training": before, "missing_new": now}
        changes: dict[str, bool] = {}
        # In training, the share of missing cells is taken from about a thousand rows.
        sizes = min(self.schema.profile.rows, 1_000), self.weights.sum()
        missing = self._shares_differ(
            np.array([before, 1 - before]), np.array([now, 1 - now]), sizes
        )
        if has_levels and (filled | unseen).any():
            figures, changes = self._of_levels(column, filled, unseen)
            row |= figures
        elif filled.any():
            figures, changes = self._of_numbers(column, self.cells[filled], self.weights[filled])
            row |= figures
        reasons = [name for name, changed in (changes | {"missing": missing}).items() if changed]
        return row | {"shifted": bool(reasons), "reason": ", ".join(reasons)}

    def _of_numbers(self, column: int, cells: Array, weights: Array) -> tuple[dict, dict]:
        profile, ranges = self.schema.profile, self.schema.ranges
        low, high, sizes = ranges.low[self.at], ranges.high[self.at], self._sizes(weights)
        unit = max(abs(low), abs(high), np.abs(cells).max())  # so that powers stay finite
        old_mean, old_sd = profile.means[column] / unit, profile.sds[column] / unit
        mean = np.average(cells / unit, weights=weights)
        squares = np.square(cells / unit - mean)
        sd = np.sqrt(np.average(squares, weights=weights))
        outside = np.average((cells < low) | (cells > high), weights=weights)
        figures = {"training": profile.means[column], "new": mean * unit, "outside": outside}
        changes = {"range": self._is_too_many(outside, 2 / (sizes[0] + 1), sizes)}
        if old_sd < 1e-70:  # its sample missed the few rows that differ
            return figures, changes
        noise = np.sqrt(1 / sizes[0] + 1 / sizes[1])
        difference, sd_ratio = (mean - old_mean) / old_sd, sd / old_sd
        moved = abs(difference) > max(_LEAST_DIFFERENCE, self._critical * noise * max(1, sd_ratio))
        # Long tails make a standard deviation unsteady. Either set of rows may show them.
        farthest = max(high / unit - old_mean, old_mean - low / unit) / old_sd
        kurtosis = np.average(np.square(ratio(squares, sd**2)), weights=weights)
        kurtosis = max(kurtosis, farthest**4 / sizes[0], 3)
        bound = max(np.log(_LEAST_SD_RATIO), self._critical * noise * np.sqrt(kurtosis - 1) / 2)
        # Where a few rows hold most of the variance, or none do, it says little.
        is_steady = kurtosis < min(sizes) / 10 and (sd > 0 or moved)
        stretched = is_steady and abs(np.log(max(sd_ratio, 1e-3))) > bound
        figures |= {"difference": difference, "sd_ratio": sd_ratio}
        return figures, {"mean": moved, "spread": stretched} | changes

    def _of_levels(self, column: int, filled: Array, unseen: Array) -> tuple[dict, dict]:
        before, weights = self.schema.profile.shares[column], self.weights
        counts = np.bincount(self.cells[filled].astype(int), weights[filled], len(before))
        sizes = self._sizes(weights[filled | unseen])
        now, outside = counts / sizes[1], weights[unseen].sum() / sizes[1]
        most = np.abs(now - before).argmax()
        figures = {"level": self.schema.levels[column][most], "outside": outside}
        figures |= {"training": before[most], "new": now[most], "difference": _angle(before, now)}
        # By Good and Turing, new levels are as common as those that training saw only once.
        usual = (1 + np.count_nonzero(before * sizes[0] < 1.5)) / sizes[0]
        if self._is_too_many(outside, usual, sizes):
            return figures, {"new levels": True}
        # The test needs a few rows in each cell, so rare levels are pooled, with the new ones.
        common = np.average([before, now], axis=0, weights=sizes) * min(sizes) >= _LEAST_EXPECTED
        before, now = (
            np.append(own[common], max(0, 1 - own[common].sum())) for own in (before, now)
        )
        return figures, {"levels": self._shares_differ(before, now, sizes)}

    def _sizes(self, weights: Array) -> tuple[float, float]:
        """How many cells were filled in training, and now."""
        filled = 1 - self.schema.ranges.missing[self.at]
        return max(1.0, self.schema.profile.rows * filled), weights.sum()

    @property
    def _critical(self) -> float:
        return float(stats.norm.isf(self.level / 2))

    def _shares_differ(self, before: Array, now: Array, sizes: tuple[float, float]) -> bool:
        """By Pearson's test for two samples."""
        pooled = np.average([before, now], axis=0, weights=sizes)
        statistic = ratio(np.square(now - before), pooled).sum() / (1 / sizes[0] + 1 / sizes[1])
        chance = stats.chi2.sf(statistic, max(1, np.count_nonzero(pooled > 1e-12) - 1))
        return bool(chance < self.level and _angle(before, now) > _LEAST_DIFFERENCE)

    def _is_too_many(self, share: float, usual: float, sizes: tuple[float, float]) -> bool:
        usual = min(usual, 1.0)
        differ = self._shares_differ(
            np.array([usual, 1 - usual]), np.array([share, 1 - share]), sizes
        )
        return differ and share > usual + _LEAST_OUTSIDE


def _angle(before: Array, now: Array) -> float:
    """Cohen's h for any number of levels, which is on the scale of a standardised difference."""
    return 2 * float(np.arccos(min(1.0, np.sqrt((before * now).clip(min=0)).sum())))
