"""The basis functions of curves, categories, cycles and pairs, chosen from training rows.

A curve's prior is the sum of three parts, each with its own scale: a line in the number's *rank*,
a line in the number itself, and the slowest bends of a random walk. Ranks let it bend most where
the rows are, whatever their skew or outliers.
"""

from typing import NamedTuple

import numpy as np

from bayesclf._core.numerics import Array, contrasts
from bayesclf._data.design.margin import Margin
from bayesclf._data.design.smooth import Smooth
from bayesclf._data.design.variable import DAYS_IN_A_YEAR, Variable
from bayesclf._data.sample import Sample

_FEWEST_FUNCTIONS, _MOST_FUNCTIONS = 10, 16
_KNOTS, _COSINES = 80, 60
_HARMONICS = 4
MOST_DENSE_LEVELS = 30  # more are `PooledLevels`
# Of a margin in a pair, whose functions multiply
PAIR_FUNCTIONS, PAIR_LEVELS = 4, 12
_PERIODS = {"season": DAYS_IN_A_YEAR, "hour": 24.0}


class _Knots(NamedTuple):
    values: Array
    ranks: Array  # from 0 to 1
    shares: Array  # of the rows, each of which is divided between the knots beside it


def curve_size(rows: float) -> int:
    """The number of functions, which is more than so many rows could tell apart."""
    return int(np.clip(np.cbrt(rows).round(), _FEWEST_FUNCTIONS, _MOST_FUNCTIONS))


def main_effect(
    title: str, variable: Variable, sample: Sample, size: int, *, indicator: bool
) -> Smooth | None:
    """The term of one variable, or None if it is constant.

    A curve has at most `size` functions. A missing cell has the average effect, or with
    `indicator` one of its own, if training had any.
    """
    knots, table, kinds = _functions(variable, sample, size)
    table = np.vstack([table, np.zeros(len(kinds))])
    is_missing = np.isnan(variable.values(sample.table))
    if indicator and is_missing.any() and not is_missing.all():
        table = np.column_stack([table, np.append(np.zeros(len(knots)), 1.0)])
        kinds.append("missing")
    return Smooth.of(title, [_margin(variable, knots, table)], kinds, sample) if kinds else None


def pair_margin(variable: Variable, sample: Sample, size: int = PAIR_FUNCTIONS) -> Margin | None:
    """A few coarse functions of mean 0 and total variance 1, or None if it is constant."""
    knots = _knots(variable, sample)
    if len(knots.values) < 2:
        return None
    if _is_unordered(variable):
        # The rarer levels go together. Rounding keeps the order of levels that tie.
        order = np.argsort(-knots.shares.round(12), kind="stable")
        lumped = np.minimum(np.argsort(order), PAIR_LEVELS - 1)
        table = _centred(contrasts(lumped.max() + 1).T[lumped], knots.shares)
    elif variable.functions in _PERIODS:
        return _cycle_margin(variable, sample, size)
    else:
        table = _slowest(_random_walk(knots), knots.shares, size)
    variance = knots.shares @ np.square(table).sum(axis=1)
    if variance < 1e-20:
        return None
    return _margin(variable, knots.values, np.vstack([table / np.sqrt(variance), 0 * table[0]]))


def pair(title: str, first: Margin, second: Margin, sample: Sample) -> Smooth:
    return Smooth.of(title, [first, second], ["pair"] * (first.width * second.width), sample)


def _functions(variable: Variable, sample: Sample, size: int) -> tuple[Array, Array, list[str]]:
    """Knots, the values (knot, function) there of functions of mean 0, and the kind of each."""
    knots = _knots(variable, sample)
    if len(knots.values) < 2:
        return np.zeros(1), np.empty((1, 0)), []
    if _is_unordered(variable):
        table = _centred(contrasts(len(knots.values)).T, knots.shares)
        return knots.values, table, ["line" if table.shape[1] == 1 else "category"] * table.shape[1]
    if variable.functions in _PERIODS:
        margin = _cycle_margin(variable, sample, min(size, 2 * _HARMONICS))
        return margin.knots, margin.table[:-1], ["cycle"] * margin.width
    line = _centred(knots.ranks[:, None], knots.shares)
    if len(knots.values) == 2 or size == 1:
        return knots.values, line, ["line"]
    number = _centred(knots.values[:, None] / np.abs(knots.values).max(), knots.shares)
    walk = _centred(_random_walk(knots), knots.shares)
    walk -= line @ (line.T * knots.shares @ walk) / (knots.shares @ line**2)
    bends = _slowest(walk, knots.shares, size - 2)
    table = np.hstack([line, number / np.abs(number).max(), bends])
    return knots.values, table, ["line", "number", *["bend"] * bends.shape[1]]


def _knots(variable: Variable, sample: Sample) -> _Knots:
    """The distinct values, or if there are many, some at evenly spaced ranks."""
    values = variable.values(sample.table)
    known = ~np.isnan(values)
    if not known.any():
        return _Knots(*np.empty((3, 0)))
    if _is_unordered(variable):
        levels = len(sample.schema.levels[variable.column]) if variable.has_levels else 7
        shares = np.bincount(values[known].astype(int), sample.shares[known], levels)
        if np.count_nonzero(shares) == 1:
            return _Knots(np.zeros(1), np.zeros(1), np.ones(1))
        return _Knots(np.arange(levels, dtype=float), np.zeros(levels), shares / shares.sum())
    distinct, which = np.unique(values[known], return_inverse=True)
    shares = np.bincount(which, sample.shares[known]) / sample.shares[known].sum()
    ranks, last = shares.cumsum() - shares / 2, len(distinct) - 1
    is_cycle = variable.functions in _PERIODS
    if not sample.varies[variable.column] or (is_cycle and np.ptp(distinct) < 1e-6):
        return _Knots(distinct[:1], ranks[:1], np.ones(1))
    if last < _KNOTS:
        return _Knots(distinct, ranks, shares)
    # Sums of equal weights differ by rounding, which must not move a knot.
    even = np.searchsorted(ranks.round(11), np.linspace(0, 1, _KNOTS).round(11))
    # A value that many rows share, such as 0, is a step in rank, which needs a knot on each side.
    common = np.flatnonzero(shares.round(11) > 1 / _KNOTS)
    chosen = np.unique(np.concatenate([even, common - 1, common, common + 1]).clip(0, last))
    places = np.interp(distinct, distinct[chosen], np.arange(len(chosen)))
    left = np.minimum(places.astype(int), len(chosen) - 2)
    to_right = shares * (places - left)
    at_knots = np.bincount(left, shares - to_right, len(chosen)) + np.bincount(left + 1, to_right)
    return _Knots(distinct[chosen], ranks[chosen], at_knots)


def _cycle_margin(variable: Variable, sample: Sample, size: int) -> Margin:
    """Sines and cosines, of which the quicker are smaller."""
    turns, harmonics = np.linspace(0, 1, _KNOTS + 1), np.arange(1, max(2, size) // 2 + 1)
    angles = 2 * np.pi * turns[:, None] * harmonics
    waves = np.hstack([np.cos(angles), np.sin(angles)]) / np.tile(harmonics, 2)
    waves /= np.linalg.norm(1 / harmonics)
    knots = turns * _PERIODS[variable.functions]
    uncentred = _margin(variable, knots, np.vstack([waves, 0 * waves[0]]))
    known = ~np.isnan(variable.values(sample.table))
    mean = sample.shares @ uncentred.values(sample.table) / sample.shares[known].sum()
    return _margin(variable, knots, np.vstack([waves - mean, 0 * waves[0]]))


def _random_walk(knots: _Knots) -> Array:
    """Functions (knot, function) whose sum under standard normal weights is Brownian motion.

    Its time is half rank and half the number itself, so that it can bend in a long tail too.
    """
    values = knots.values / np.abs(knots.values).max()
    times = (knots.ranks + (values - values[0]) / np.ptp(values)) / 2
    frequencies = np.arange(1, _COSINES)
    return np.cos(np.pi * times[:, None] * frequencies) / frequencies


def _slowest(functions: Array, shares: Array, size: int) -> Array:
    """The principal components, up to `size`, which keep most of the prior's variance."""
    functions = _centred(functions, shares)
    _, lengths, axes = np.linalg.svd(functions * np.sqrt(shares)[:, None], full_matrices=False)
    components = functions @ axes[:size][lengths[:size] > 1e-7].T
    # The signs are arbitrary, and would otherwise depend on rounding.
    return components * np.where(components[0] < 0, -1, 1)


def _centred(functions: Array, shares: Array) -> Array:
    return functions - shares @ functions


def _is_unordered(variable: Variable) -> bool:
    return variable.has_levels or variable.functions == "weekday"


def _margin(variable: Variable, knots: Array, table: Array) -> Margin:
    return Margin(variable.schema, variable.columns, (variable,), knots, table)
