"""Novelty as a p-value: the share of ordinary rows whose density is as low as a row's own.

A density over fewer cells is on another scale, so each row is ranked among ordinary rows from
which the same cells have been removed.
"""

from collections.abc import Callable
from math import ceil
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from bayesclf._core import limits
from bayesclf._core.errors import InputError, warn
from bayesclf._core.numerics import Array, Matrix
from bayesclf._data.labels import places
from bayesclf._data.lazy import split_missing
from bayesclf._inference.posterior import Posterior
from bayesclf._inference.predictive.simulation import new_rows
from bayesclf._inference.protocol import GenerativeModel

_LEAST_SIMULATED, _SIMULATED_ALARMS = 4_000, 50


class Cases(NamedTuple):
    table: Matrix
    index: pd.Index
    unseen: Array  # whether each row has a level that training never saw


class Ordinary(NamedTuple):
    """Ordinary rows, for a given total of the multinomial columns if `by_total`."""

    rows: Callable[[int], Cases]
    by_total: bool


def given(reference: Cases, false_alarm: float) -> Ordinary:
    if len(reference.index) < (needed := _least_rows(false_alarm)):
        raise InputError(
            f"A false-alarm rate of {false_alarm:g} needs {needed:,} reference rows, but there "
            f"are {len(reference.index):,}. Give more, or a higher rate."
        )
    return Ordinary(lambda _: reference, by_total=False)


def simulated(
    model: GenerativeModel, posterior: Posterior, false_alarm: float, rng: np.random.Generator
) -> Ordinary:
    size = max(_LEAST_SIMULATED, ceil(_SIMULATED_ALARMS / false_alarm))
    limits.NOVELTY_CELLS.check(size * model.schema.width, "The simulation")
    seed, shares = rng.integers(2**63), posterior.class_shares

    def rows(total: int) -> Cases:
        # One seed for every total, so that a row's result does not depend on the other rows.
        x, _ = new_rows(model, posterior, shares, size, total, np.random.default_rng(seed))
        return Cases(model.table(x), pd.RangeIndex(size), np.zeros(size, dtype=bool))

    return Ordinary(rows, by_total=True)


def flag(
    model: GenerativeModel,
    cases: Cases,
    ordinary: Ordinary,
    log_density: Callable[[Matrix, pd.Index], Array],
    false_alarm: float,
) -> pd.DataFrame:
    scores = log_density(cases.table, cases.index)
    ranked = np.where(cases.unseen, -np.inf, scores)
    totals = np.rint(model.totals(cases.table)).astype(int) * ordinary.by_total
    p_values, gaps = np.full(len(scores), np.nan), _gaps(cases.table, model.modelled)
    for total in np.unique(totals):
        reference = ordinary.rows(total)
        its_gaps = _gaps(reference.table, model.modelled)
        for missing in set(gaps[totals == total]):
            usable = np.array([own <= missing for own in its_gaps]) | reference.unseen
            if usable.sum() < _least_rows(false_alarm):
                continue
            table = _without(reference.table[usable], sorted(missing))
            known = log_density(table, reference.index[usable])
            known = np.sort(np.where(reference.unseen[usable], -np.inf, known))
            rows = (gaps == missing) & (totals == total)
            # Equal densities, as of equal discrete rows, must tie in spite of rounding.
            as_low = np.searchsorted(known, ranked[rows] + 1e-9, side="right")
            p_values[rows] = (1 + as_low) / (1 + len(known))
    if np.isnan(p_values).any():
        warn(
            f"Too few reference rows have the cells of {places(cases.index, np.isnan(p_values))}, "
            "so these have no p-value and are not flagged. Give more complete reference rows."
        )
    columns = {"log_density": scores, "p_value": p_values, "novel": p_values <= false_alarm}
    return pd.DataFrame(columns, cases.index)


def _least_rows(false_alarm: float) -> int:
    return ceil(1 / false_alarm - 1)


def _gaps(table: Matrix, columns: Array) -> Array:
    """For each row, the set of those columns that it lacks."""
    gaps = np.full(table.shape[0], frozenset(), dtype=object)
    if (missing := split_missing(table[:, columns])[1]) is not None:
        marks = sparse.csr_array(missing)
        marks.eliminate_zeros()
        gaps[:] = [frozenset(columns[own]) for own in np.split(marks.indices, marks.indptr[1:-1])]
    return gaps


def _without(table: Matrix, columns: list[int]) -> Matrix:
    if not columns:
        return table
    blanked = table.tolil() if sparse.issparse(table) else table.copy()
    blanked[:, columns] = np.nan
    return blanked.tocsr() if sparse.issparse(table) else blanked
