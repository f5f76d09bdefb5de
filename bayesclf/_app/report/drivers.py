"""The columns that move a model's probabilities most, and which way."""

import re
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from bayesclf._app.report.boosting import encoded
from bayesclf._app.report.inputs import ReportInputs
from bayesclf._app.report.units import named
from bayesclf._core.errors import UnavailableError, quietly
from bayesclf._core.numerics import Array, log_sum_exp
from bayesclf._data.schema import Schema
from bayesclf._estimators.access import fit_of, with_fewer_draws
from bayesclf._estimators.generative import GenerativeMixin
from bayesclf._inference.explanation.shares import BASELINE, REMAINDER
from bayesclf.plots._section import information
from bayesclf.plots._terms import order_of

_MOST_ROWS, _MOST_DRAWS, _MOST_CLASSES, _MOST_PROBED = 1_000, 50, 8, 30
_SHUFFLES, _BINS = 3, 5
_MOST_LOG_ODDS = 30  # so that a class that is ruled out does not drown the rest
_STEADY = 0.7  # of an effect's range: if it changes so much from end to end, it goes one way
_EXACT = "Each column's share of the log-odds is exact."
_BY_LEAVING_OUT = (
    "Its columns act together, so each is credited with the mean of what it tells alone and what "
    "it adds to the rest."
)
_BY_SHUFFLING = "Its columns act together, so each is credited with what shuffling it changes."


class Driver(NamedTuple):
    name: str  # of a column or a term
    column: str | None  # the one that it reads, if it reads only one
    share: float  # of all the terms' mean distances from their means, in log-odds
    position: int  # of the class that it moves most
    direction: str  # as in "the chance of that class is ..."


class Drivers(NamedTuple):
    ranked: list[Driver]
    how: str


def find_drivers(classifier: Any, inputs: ReportInputs) -> Drivers:
    """From an even sample of the training rows."""
    train, positions = inputs.train, _classes_shown(classifier, inputs)
    rows = np.sort(np.random.default_rng(0).permutation(len(train.X))[:_MOST_ROWS])
    X, weights = train.X.iloc[rows], train.row_weights[rows]
    with quietly():
        names, effects, how = _effects(classifier, X, train.y.iloc[rows], positions)
    effects = np.nan_to_num(effects).clip(-_MOST_LOG_ODDS, _MOST_LOG_ODDS)
    effects = effects - np.average(effects, axis=1, weights=weights)[:, None]
    by_class = np.average(np.abs(effects), axis=1, weights=weights)
    sizes, schema = by_class.mean(axis=0), inputs.training.schema
    cells, ranked = encoded(schema, X), []
    for term in np.argsort(-sizes, kind="stable")[: np.sum(sizes > 1e-9)]:
        column, most = _column_of(names[term], X.columns), int(by_class[:, term].argmax())
        direction = "changed by these together"
        if column is not None:
            at = X.columns.get_loc(column)
            direction = _direction(schema, at, cells[:, at], effects[most, :, term])
        share = float(sizes[term] / sizes.sum())
        ranked.append(Driver(names[term], column, share, positions[most], direction))
    return Drivers(ranked, how)


def _classes_shown(classifier: Any, inputs: ReportInputs) -> list[int]:
    if inputs.event is not None:
        return [inputs.event]
    if order := order_of(fit_of(classifier)):
        return [int(order.ranks.argmax())]
    shares = inputs.training.rows.class_proportions
    return np.argsort(-shares, kind="stable")[:_MOST_CLASSES].tolist()


def _effects(
    classifier: Any, X: pd.DataFrame, y: pd.Series, positions: list[int]
) -> tuple[list[str], Array, str]:
    """The terms' names, their parts (class, row, term) of the log-odds, and how they were found."""
    classifier = with_fewer_draws(classifier, _MOST_DRAWS)
    try:
        tables = [
            classifier.explain(X, classifier.classes_[k]).drop(
                columns=[BASELINE, REMAINDER], errors="ignore"
            )
            for k in positions
        ]
    except UnavailableError:
        pass
    else:
        names = [*dict.fromkeys(name for table in tables for name in table)]
        aligned = [table.reindex(columns=names, fill_value=0.0) for table in tables]
        return names, np.array(aligned, dtype=float), _EXACT
    names = [*X.columns[fit_of(classifier).design.schema.used]]
    if len(names) > _MOST_PROBED:
        names = sorted(names, key=lambda name: -information(X[name], y))[:_MOST_PROBED]
    is_generative = isinstance(classifier, GenerativeMixin)
    probe = _by_leaving_out if is_generative else _by_shuffling
    parts = [*probe(classifier, X, names, positions)]
    effects = np.reshape(parts, (len(names), len(X), len(positions))).T
    return names, effects, _BY_LEAVING_OUT if is_generative else _BY_SHUFFLING


def _by_leaving_out(
    classifier: Any, X: pd.DataFrame, names: list[str], positions: list[int]
) -> Iterator[Array]:
    """A generative model integrates out an empty cell, so needs no made-up rows.

    Left out one at a time, two columns that say the same would both seem to say nothing.
    """
    nothing = pd.DataFrame(np.nan, X.index, X.columns)
    whole, none = (_log_odds(classifier, rows, positions) for rows in (X, nothing))
    for name in names:
        alone, others = nothing.copy(), X.copy()
        alone[name], others[name] = X[name].array, np.nan
        told = _log_odds(classifier, alone, positions) - none
        added = whole - _log_odds(classifier, others, positions)
        yield (told + added) / 2


def _by_shuffling(
    classifier: Any, X: pd.DataFrame, names: list[str], positions: list[int]
) -> Iterator[Array]:
    whole, rng = _log_odds(classifier, X, positions), np.random.default_rng(0)
    for name in names:
        shuffled, found = X.copy(), []
        for _ in range(_SHUFFLES):
            shuffled[name] = X[name].array.take(rng.permutation(len(X)))
            found.append(_log_odds(classifier, shuffled, positions))
        yield whole - np.mean(found, axis=0)


def _log_odds(classifier: Any, X: pd.DataFrame, positions: list[int]) -> Array:
    """(row, class), of each against the rest."""
    log_p = np.maximum(classifier.predict_log_proba(X), -_MOST_LOG_ODDS)
    rest = [log_sum_exp(np.delete(log_p, k, axis=1), axis=1) for k in positions]
    return log_p[:, positions] - np.column_stack(rest)


def _column_of(term: str, columns: pd.Index) -> str | None:
    """A formula's term, such as log(pay), reads the column in its brackets."""
    if term in columns:
        return term
    found = re.fullmatch(r"\w+\(`?([^(),]+?)`?(, \d+)?\)", term)
    return found[1] if found and found[1] in columns else None


def _direction(schema: Schema, column: int, cells: Array, effects: Array) -> str:
    """From effects whose mean is zero."""
    is_empty = np.isnan(cells)
    if is_empty.all():
        return "changed by it"
    if is_empty.any():
        gap = effects[is_empty].mean() - effects[~is_empty].mean()
        if gap**2 * is_empty.var() > effects.var() / 2:
            return f"{'higher' if gap > 0 else 'lower'} where it is empty"
    known = pd.DataFrame({"cell": cells, "effect": effects})[~is_empty]
    if levels := schema.levels.get(column):
        by_level = known.groupby("cell")["effect"].agg(["mean", "size"])
        # An extreme level of a row or two is no guide to the column.
        means = by_level.nlargest(max(2, (by_level["size"] >= len(cells) / 50).sum()), "size")
        high, low = (
            named(levels[int(at)]) for at in (means["mean"].idxmax(), means["mean"].idxmin())
        )
        return f"highest for {high}, lowest for {low}"
    bins = known["cell"]
    if bins.nunique() > _BINS:
        bins = np.ceil(_BINS * bins.rank(pct=True))
    by_bin = known.groupby(bins.to_numpy()).agg({"cell": "median", "effect": "mean"})
    places, means = by_bin["cell"].to_numpy(), by_bin["effect"].to_numpy()
    if abs(rise := means[-1] - means[0]) >= _STEADY * np.ptp(means):
        end = "late" if column in schema.dates else "high"
        if places.tolist() == [0, 1]:
            end = "1 or true"
        return f"{'higher' if rise > 0 else 'lower'} when it is {end}"
    is_peak = means.max() - max(means[[0, -1]]) > min(means[[0, -1]]) - means.min()
    place = places[means.argmax() if is_peak else means.argmin()]
    digits = 3 if abs(place) < 1_000 else len(f"{place:.0f}")
    return (
        f"{'highest' if is_peak else 'lowest'} around {schema.value_to_str(column, place, digits)}"
    )
