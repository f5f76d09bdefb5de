"""Novelty as a p-value: the share of ordinary rows whose density is as low as a row's own.

A density over fewer cells is on another scale, so each row is ranked among ordinary rows from
which the same cells have been removed.
"""

from collections.abc import Callable
from math import ceil
from typing import NamedTuple, Protocol, runtime_checkable

import numpy as np
import pandas as pd
from scipy import sparse

from bayesclf._core import limits
from bayesclf._core.errors import InputError, warn
from bayesclf._core.numerics import Array, Matrix, log_sum_exp
from bayesclf._data.labels import name_rows
from bayesclf._data.lazy import split_missing
from bayesclf._data.source import Source
from bayesclf._inference.fit import Fit
from bayesclf._inference.posterior import Posterior
from bayesclf._inference.predictive.probabilities import mean_scores
from bayesclf._inference.predictive.simulation import new_rows

_LEAST_SIMULATED, _SIMULATED_ALARMS = 4_000, 50


@runtime_checkable
class DrawsRows(Protocol):
    """A model that cannot simulate rows of given classes, but can give a sample of its own."""

    def draw_rows(self, posterior: Posterior, size: int, rng: np.random.Generator) -> Array: ...


class NoveltyRows(NamedTuple):
    table: Matrix
    index: pd.Index
    unseen: Array  # whether each row has a level that training never saw


class Reference(NamedTuple):
    """Ordinary rows, for a given total of the multinomial columns if `by_total`."""

    rows: Callable[[int], NoveltyRows]
    by_total: bool


def log_density(fit: Fit, table: Matrix, index: pd.Index) -> Array:
    """log p(x) for each row, in the user's units."""
    x = fit.design.matrix(table, index)
    relative, common = mean_scores(fit.model, fit.posterior, x)
    return log_sum_exp(relative, axis=1) + common + fit.design.log_jacobian(x)


def read_rows(fit: Fit, source: Source) -> NoveltyRows:
    table, unseen = fit.design.schema.encode(source, fit.estimator, "count as novel")
    return NoveltyRows(table, source.index, np.isin(np.arange(len(source.index)), unseen[:, 0]))


def given(reference: NoveltyRows, false_alarm: float) -> Reference:
    if len(reference.index) < (needed := _least_rows(false_alarm)):
        raise InputError(
            f"A false-alarm rate of {false_alarm:g} needs {needed:,} reference rows, but there "
            f"are {len(reference.index):,}. Give more, or a higher rate."
        )
    return Reference(lambda _: reference, by_total=False)


def simulated(fit: Fit, false_alarm: float, rng: np.random.Generator) -> Reference:
    size = max(_LEAST_SIMULATED, ceil(_SIMULATED_ALARMS / false_alarm))
    limits.NOVELTY_CELLS.check(size * fit.design.schema.width, "The simulation")
    seed, prior = rng.integers(2**63), fit.class_proportions

    def rows(total: int) -> NoveltyRows:
        # One seed for every total, so that a row's result does not depend on the other rows.
        own_rng = np.random.default_rng(seed)
        if isinstance(fit.model, DrawsRows):
            x = fit.model.draw_rows(fit.posterior, size, own_rng)
        else:
            x, _ = new_rows(fit, prior, size, total, own_rng)
        return NoveltyRows(fit.design.decode(x), pd.RangeIndex(size), np.zeros(size, dtype=bool))

    return Reference(rows, by_total=True)


def flag(fit: Fit, cases: NoveltyRows, baseline: Reference, false_alarm: float) -> pd.DataFrame:
    scores = log_density(fit, cases.table, cases.index)
    ranked = np.where(cases.unseen, -np.inf, scores)
    totals = np.rint(fit.design.count_totals(cases.table)).astype(int) * baseline.by_total
    p_values = np.full(len(scores), np.nan)
    patterns = _missing_columns(cases.table, fit.design.modelled)
    for total in np.unique(totals):
        reference = baseline.rows(total)
        its_patterns = _missing_columns(reference.table, fit.design.modelled)
        for missing in set(patterns[totals == total]):
            usable = np.array([own <= missing for own in its_patterns]) | reference.unseen
            if usable.sum() < _least_rows(false_alarm):
                continue
            table = _with_missing(reference.table[usable], sorted(missing))
            known = log_density(fit, table, reference.index[usable])
            known = np.sort(np.where(reference.unseen[usable], -np.inf, known))
            rows = (patterns == missing) & (totals == total)
            # Equal densities, as of equal discrete rows, must tie in spite of rounding.
            as_low = np.searchsorted(known, ranked[rows] + 1e-9, side="right")
            p_values[rows] = (1 + as_low) / (1 + len(known))
    if (unranked := np.isnan(p_values)).any():
        warn(
            f"Too few reference rows have the cells of {name_rows(cases.index, unranked)}, "
            "so these have no p-value and are not flagged. Give more complete reference rows."
        )
    columns = {"log_density": scores, "p_value": p_values, "novel": p_values <= false_alarm}
    return pd.DataFrame(columns, cases.index)


def _least_rows(false_alarm: float) -> int:
    return ceil(1 / false_alarm - 1)


def _missing_columns(table: Matrix, columns: Array) -> Array:
    """For each row, the set of those columns that it lacks."""
    patterns = np.full(table.shape[0], frozenset(), dtype=object)
    if (missing := split_missing(table[:, columns])[1]) is not None:
        marks = sparse.csr_array(missing)
        marks.eliminate_zeros()
        patterns[:] = [
            frozenset(columns[own]) for own in np.split(marks.indices, marks.indptr[1:-1])
        ]
    return patterns


def _with_missing(table: Matrix, columns: list[int]) -> Matrix:
    if not columns:
        return table
    blanked = table.tolil() if sparse.issparse(table) else table.copy()
    blanked[:, columns] = np.nan
    return blanked.tocsr() if sparse.issparse(table) else blanked
