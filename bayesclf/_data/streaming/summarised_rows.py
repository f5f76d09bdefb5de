"""A summary in the guise of training rows, so that the same code fits a model to either."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from bayesclf._core.errors import quote, warn
from bayesclf._core.numerics import Array, contrasts, ratio
from bayesclf._data.coding import Coding
from bayesclf._data.labels import spelling
from bayesclf._data.lazy import Lazy
from bayesclf._data.levels import check_labels, is_usable_text
from bayesclf._data.moments import Moments
from bayesclf._data.rows import Rows
from bayesclf._data.schema import WITNESSES, Schema
from bayesclf._data.source import Source
from bayesclf._data.streaming.sufficient_statistics import Summary

# The weight of a class that is declared but has no rows, which keeps logarithms finite
_TRACE = 1e-300


@dataclass(eq=False)
class Totals(Rows):
    """`y` and `weights` have an entry for each of the summary's classes.

    `cells` are four witnesses, which have the ranges, gaps and third values of the real rows. So
    whatever checks or infers a column's kind from its cells finds the same.
    """

    summary: Summary
    plain: Coding | None = None  # of the features that `moments` describes
    visit: Callable[..., Any] | None = None  # runs work on the parts of the real rows, prepared

    at_hand = False

    @cached_property
    def class_rows(self) -> Array:
        return np.bincount(self.y, self.summary.sizes[1]).astype(int)

    def coded(self, plain: Coding) -> Rows:
        return replace(self, cells=plain.encode(self.cells), plain=plain)

    def summed(self, work: Callable[[Rows], tuple[Array, ...]]) -> tuple[Array, ...]:
        assert self.visit
        return self.visit(work)

    def fingerprint(self) -> None:
        return None

    def column_totals(self, columns: Array) -> tuple[Array, Array]:
        at, moments = self.summary.starts[columns], self._by_entry
        counts = moments.counts[:, at]
        return counts, counts * moments.means[:, at] * self.summary.unit[columns]

    def level_totals(self, columns: Array, sizes: Array) -> list[Array]:
        return [*map(self._level_totals, columns)]

    def _level_totals(self, column: int) -> Array:
        summary, moments = self.summary, self._by_entry
        at = summary.entries(column)
        shares = moments.means[:, at]
        if column not in summary.schema.levels:
            # Of two numbers, the mean tells how often each occurs.
            low, high = (ends[column] / summary.unit[column] for ends in summary.ranges[:2])
            above = (moments.rough[:, at] - low + moments.error[:, at]) / (high - low)
            shares = np.hstack([1 - above, above]).clip(0, 1)
        return moments.counts[:, at] * shares

    def log_factorials(self, each: Array, together: Array) -> Array:
        found = np.zeros(len(self.summary.log_factorials))
        wanted = np.append(np.append(each, together), [-1] * bool(len(together))).astype(int)
        found[wanted] = self.summary.log_factorials[wanted]
        return found

    @cached_property
    def _by_entry(self) -> Moments:
        return self.summary.moments.regrouped(self.y, pooled=self.summary.pooled)

    def _moments(self, groups: int) -> Moments:
        summary, moments = self.summary, self._by_entry
        varying = self.plain.varying if self.plain else np.empty(0, dtype=int)
        text = summary.schema.has_levels[varying]
        numeric = summary.starts[varying[~text]]
        blocks = [summary.entries(column) for column in varying[text]]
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


def as_rows(
    summary: Summary, categorical: Callable[[Source], Collection[int]]
) -> tuple[Schema, Totals]:
    """What `Schema.learn` and its table would be for all the rows at once."""
    schema, (low, high, gaps) = summary.schema, summary.ranges
    between = np.where(summary.many_valued, low / 2 + high / 2, low)
    cells = np.array([low, high, between, np.where(gaps, np.nan, low)])
    levels = {column: _levels(summary, column) for column in schema.levels}
    source = Source(pd.DataFrame(cells), schema.names, WITNESSES)
    for column in set(categorical(source)) - {*levels}:
        kind = bool if summary.types.get(column) == "boolean" else float
        levels[column] = (kind(low[column]), kind(high[column]))
    for column, labels in levels.items():
        last = len(labels) - 1
        cells[:, column] = [0, last, last // 2, np.nan if gaps[column] else 0] if labels else np.nan
    names, weights = tuple(map(spelling, summary.classes)), np.maximum(summary.sizes[0], _TRACE)
    rows = Totals(Lazy.of(cells), np.arange(len(names)), weights, names, summary)
    return replace(schema, levels=dict(sorted(levels.items()))), rows


def _levels(summary: Summary, column: int) -> tuple[Any, ...]:
    labels, name = summary.schema.levels[column], summary.schema.name(column)
    if summary.types[column] == "ignored":
        warn(
            f"Column {quote(name)} stays ignored, as `fit` took it for an identifier. Drop it, or "
            'to use it, give it the type "category" and start again.'
        )
    if labels and summary.types[column] == "text":
        moments, at = summary.moments, summary.entries(column)
        weight, rows = summary.sizes.sum(axis=1)
        counts = (moments.counts * moments.means)[:, at].sum(axis=0) * ratio(rows, weight)
        if not is_usable_text(
            [*labels], counts.round(6), name, int(rows), weight, lambda _: "some rows"
        ):
            return ()
    check_labels(labels, name)
    return labels
