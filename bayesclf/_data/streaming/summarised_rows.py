"""Sufficient statistics that stand in for training rows, so that one code fits to either."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from bayesclf._core.errors import quote, warn
from bayesclf._core.numerics import Array, contrasts, ratio
from bayesclf._data.column_rules import Categorical
from bayesclf._data.design.design import Design
from bayesclf._data.labels import label_to_str
from bayesclf._data.lazy import LazyMatrix
from bayesclf._data.levels import check_labels, is_usable_text
from bayesclf._data.moments import Moments
from bayesclf._data.precision import without_rounding
from bayesclf._data.profile import Profile
from bayesclf._data.rows import Rows
from bayesclf._data.schema import PLACEHOLDER_INDEX, Schema
from bayesclf._data.source import Source
from bayesclf._data.streaming.sufficient_statistics import SufficientStatistics
from bayesclf._data.targets import check_classes
from bayesclf._data.training import TrainingData
from bayesclf._data.training_ranges import TrainingRanges

# The weight of a class that is declared but has no rows, which keeps logarithms finite
_TRACE = 1e-300


@dataclass(eq=False)
class SummarisedRows(Rows):
    """`y` and `weights` have an entry for each class of the statistics.

    `cells` are four placeholder rows, with the ranges, missing cells and third values of the real
    ones. So whatever checks or infers a column's kind from its cells finds the same.
    """

    statistics: SufficientStatistics
    design: Design | None = None  # of the features that `moments` describes
    visit: Callable[..., Any] | None = None  # sums work over the partitions of the real rows
    pilot: Rows | None = None  # some of the real rows, with the classes of the statistics

    in_memory = False

    @cached_property
    def class_rows(self) -> Array:
        return np.bincount(self.y, self.statistics.sizes[1]).astype(int)

    def coded(self, design: Design) -> Rows:
        return replace(self, cells=design.matrix(self.cells), design=design)

    def sum_over_partitions(self, work: Callable[[Rows], tuple[Array, ...]]) -> tuple[Array, ...]:
        assert self.visit
        return self.visit(work)

    def fingerprint(self) -> None:
        return None

    def column_totals(self, columns: Array) -> tuple[Array, Array]:
        at, moments = self.statistics.starts[columns], self._by_entry
        counts = moments.counts[:, at]
        return counts, counts * moments.means[:, at] * self.statistics.unit[columns]

    def level_totals(self, columns: Array, sizes: Array) -> list[Array]:
        return [*map(self._level_totals, columns)]

    def _level_totals(self, column: int) -> Array:
        statistics, moments = self.statistics, self._by_entry
        at = statistics.entries(column)
        shares = moments.means[:, at]
        if column not in statistics.schema.levels:
            # Of two numbers, the mean tells how often each occurs.
            low, high = (ends[column] / statistics.unit[column] for ends in statistics.ranges[:2])
            above = (moments.rough[:, at] - low + moments.error[:, at]) / (high - low)
            shares = np.hstack([1 - above, above])
        # Rounding must not give an absent level a negative count.
        return moments.counts[:, at] * shares.clip(0, 1)

    def log_factorials(self, each: Array, together: Array) -> Array:
        found = np.zeros(len(self.statistics.log_factorials))
        wanted = [*each, *together, -1] if len(together) else [*each]
        found[wanted] = self.statistics.log_factorials[wanted]
        return found

    @cached_property
    def _by_entry(self) -> Moments:
        return self.statistics.moments.regrouped(self.y, pooled=self.statistics.pooled)

    def _moments(self, groups: int) -> Moments:
        statistics, moments = self.statistics, self._by_entry
        varying = self.design.varying if self.design else np.empty(0, dtype=int)
        text = statistics.schema.has_levels[varying]
        numeric = statistics.starts[varying[~text]]
        blocks = [statistics.entries(column) for column in varying[text]]
        codes = [(basis := contrasts(at.stop - at.start).T) - basis[0] for at in blocks]

        def to_features(entries: Array) -> Array:
            parts = (entries[..., at] @ code for at, code in zip(blocks, codes, strict=True))
            return np.concatenate([entries[..., numeric], *parts], axis=-1)

        sources = np.concatenate([numeric, *(np.arange(at.start + 1, at.stop) for at in blocks)])
        found = moments.mapped(to_features, moments.counts[:, sources])
        squares = [moments.squares[:, numeric]]
        for at, code in zip(blocks, codes, strict=True):
            shares = moments.means[:, at]
            variance = shares @ code**2 - (shares @ code) ** 2
            # Rounding must not give a spread to a class that has one level.
            squares.append(moments.counts[:, at][:, :1] * np.where(variance > 1e-14, variance, 0.0))
        return found._replace(squares=np.hstack(squares))


def training_from(statistics: SufficientStatistics, categorical: Categorical) -> TrainingData:
    """What `read_training` would give for all the rows at once."""
    check_classes(statistics.classes)
    schema = statistics.schema
    low, high, missing = without_rounding(statistics.ranges, schema.float_bits)
    between = np.where(statistics.many_valued, low / 2 + high / 2, low)
    cells = np.array([low, high, between, np.where(missing, np.nan, low)])
    levels = {column: _levels(statistics, column) for column in schema.levels}
    source = Source(pd.DataFrame(cells), schema.names, PLACEHOLDER_INDEX)
    for column in set(categorical(source)) - {*levels}:
        kind = bool if statistics.types.get(column) == "boolean" else float
        levels[column] = (kind(low[column]), kind(high[column]))
    for column, labels in levels.items():
        last = len(labels) - 1
        fourth = np.nan if missing[column] else 0
        cells[:, column] = [0, last, last // 2, fourth] if labels else np.nan
    names = tuple(map(label_to_str, statistics.classes))
    weights = np.maximum(statistics.sizes[0], _TRACE)
    rows = SummarisedRows(LazyMatrix.of(cells), np.arange(len(names)), weights, names, statistics)
    is_sparse = schema.ranges is not None and schema.ranges.is_sparse
    ranges = TrainingRanges.of(rows.ranges, _missing_shares(statistics), is_sparse=is_sparse)
    schema = replace(schema, levels=dict(sorted(levels.items())), ranges=ranges)
    if not is_sparse:
        schema = replace(schema, profile=_profile(statistics, schema, rows))
    return TrainingData(schema, rows, statistics.classes, PLACEHOLDER_INDEX, statistics.types)


def _profile(statistics: SufficientStatistics, schema: Schema, rows: SummarisedRows) -> Profile:
    mean, variance = statistics.moments.overall
    means, sds = np.zeros((2, schema.width))
    at, unit = statistics.starts[schema.numeric], statistics.unit[schema.numeric]
    means[schema.numeric] = mean[at] * unit
    sds[schema.numeric] = np.sqrt(variance)[at] * unit
    shares = {}
    for column, levels in schema.levels.items():
        if levels:
            totals = rows.level_totals(np.array([column]), np.array([len(levels)]))[0].sum(axis=0)
            shares[column] = ratio(totals, totals.sum())
            means[column] = shares[column] @ np.arange(len(levels))
    return Profile(statistics.sizes[0], float(statistics.sizes[0].sum()), means, sds, shares)


def _missing_shares(statistics: SufficientStatistics) -> Array:
    shares = np.zeros(statistics.schema.width)
    columns = np.intersect1d(statistics.schema.used, np.flatnonzero(statistics.ranges.has_missing))
    filled = statistics.moments.counts[:, statistics.starts[columns]].sum(axis=0)
    shares[columns] = 1 - filled / statistics.sizes[0].sum()
    return shares


def _levels(statistics: SufficientStatistics, column: int) -> tuple[Any, ...]:
    labels, name = statistics.schema.levels[column], statistics.schema.name(column)
    if statistics.types[column] == "ignored":
        warn(
            f"Column {quote(name)} stays ignored, since `fit` left it out and kept nothing of it. "
            "Drop it, or start again with partial_fit alone, which judges it by all the rows."
        )
    if labels and statistics.types[column] == "text":
        moments, at = statistics.moments, statistics.entries(column)
        weight, rows = statistics.sizes.sum(axis=1)
        counts = (moments.counts * moments.means)[:, at].sum(axis=0) * ratio(rows, weight)
        if not is_usable_text(
            [*labels], counts.round(6), name, int(rows), weight, lambda _: "some rows"
        ):
            return ()
    check_labels(labels, name)
    return labels
