"""Draws of each row's class probabilities, and what they say of the doubt in that row."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import entr

from bayesclf._core import blocks
from bayesclf._core.errors import warn
from bayesclf._core.numerics import (
    Array,
    batches_of_draws,
    log_normalise,
    log_sum_exp,
    normalise,
    safe_log,
)
from bayesclf._core.resampling import effective_size, resample_counts
from bayesclf._data.labels import name_rows

_LEAST_EFFECTIVE_DRAWS = 40
_MOST_SCALINGS = 200
# Draws times rows from which the work takes long enough to repay Numba's compiler
_LONG_WORK = 80_000_000


class RowDraws(NamedTuple):
    """Equally weighted draws for some rows."""

    log_p: Array  # (draw, row, class)
    ess: Array  # (row,): how many distinct draws they are worth

    @classmethod
    def from_scores(cls, scores: Array, ess: Array | float) -> "RowDraws":
        """Resample log scores (draw, row, class) in proportion to their sum over the classes.

        For a generative model that sum is p(x | draw). A new row's features are data too, so
        draws that explain them must count for more; the mean is then the posterior predictive.
        """
        size, rows, _ = scores.shape
        log_weights = log_sum_exp(scores, axis=2)
        taken = resample_counts(normalise(log_weights.T), size)
        if (taken != 1).any():
            chosen = np.arange(rows * size).repeat(taken.ravel())
            by_class = scores.transpose(2, 1, 0).reshape(-1, rows * size).take(chosen, axis=1)
            scores = by_class.reshape(-1, rows, size).transpose(2, 1, 0)
        return cls(log_normalise(scores), ess * effective_size(taken) / size)


class Shortcut(NamedTuple):
    """A way to the same draws as `DrawSource.draws` that takes no logarithms."""

    # Numbers (class, row, draw) in proportion to each draw's probabilities, if it can give them
    joint: Callable[[slice], Array | None]
    ess: float
    is_weighted: bool = False  # whether the draws are to be resampled by the sum of those
    least_ess: float = 0.0  # rows for which that leaves less must go the plain way


class Intervals(NamedTuple):
    ends: Array  # (2, row, class)
    mean: Array  # (row, class): of the draws
    ess: Array  # (row,)


class DrawSource(NamedTuple):
    """Gives the draws of a table's rows a batch at a time, since all of them may not fit."""

    shape: tuple[int, int]  # chains and draws
    numbers_per_row: int  # roughly the memory for one row and draw
    draws: Callable[[slice], RowDraws]
    shortcut: Shortcut | None = None
    shows_progress: bool = True

    @classmethod
    def of_draws(cls, p: Array) -> "DrawSource":
        """From probabilities (draw, row, class) that are all in memory."""
        ess = np.full(p.shape[1], float(len(p)))
        return cls((1, len(p)), p.shape[2], lambda rows: RowDraws(safe_log(p[:, rows]), ess[rows]))

    @property
    def size(self) -> int:
        return self.shape[0] * self.shape[1]

    def each_batch(self, index: pd.Index, use: Callable[[slice, Array], None]) -> Array:
        """Hand on rows and their probabilities (draw, row, class), in any order; give their ESS."""

        def hand_on(rows: slice) -> Array | float:
            p, ess = self._probabilities(rows)
            use(rows, p)
            return ess

        return self._run(index, hand_on)

    def intervals(self, index: pd.Index, classes: int, prob: float) -> Intervals:
        """The `bounds` of each row's probabilities."""
        ends, mean = np.empty((2, len(index), classes)), np.empty((len(index), classes))
        shortcut = self.shortcut if is_long_work(self.size, len(index)) else None

        def by_sorting(rows: slice) -> Array | float:
            p, ess = self._probabilities(rows)
            ends[:, rows], mean[rows] = bounds(p, prob), p.mean(axis=0)
            return ess

        def by_selecting(rows: slice) -> Array | float:
            if shortcut is None or (joint := shortcut.joint(rows)) is None:
                return by_sorting(rows)
            from bayesclf._core.compiled_draws import summarise

            rank = int(_lower_rank(self.size, prob))
            nearest, mean[rows], sizes = summarise(joint, rank, resample=shortcut.is_weighted)
            ends[:, rows], ess = _ends(nearest, self.size, prob), shortcut.ess * sizes / self.size
            for at in np.flatnonzero(ess < shortcut.least_ess).tolist():
                ess[at : at + 1] = by_sorting(slice(rows.start + at, rows.start + at + 1))
            return ess

        return Intervals(ends, mean, self._run(index, by_selecting))

    def _probabilities(self, rows: slice) -> tuple[Array, Array | float]:
        shortcut = self.shortcut
        if shortcut and not shortcut.is_weighted and (joint := shortcut.joint(rows)) is not None:
            joint /= joint.sum(axis=0)
            return joint.T, shortcut.ess
        log_p, ess = self.draws(rows)
        return np.exp(log_p), ess

    def _run(self, index: pd.Index, work: Callable[[slice], Array | float]) -> Array:
        """Do work on each batch of rows, which gives their ESS."""
        if self.size == 1:
            warn(
                "A point estimate, like any single draw, shows no uncertainty at all: intervals "
                'have no width. Ask for many draws, by method="exact", "laplace" or "mcmc".'
            )
        ess = np.empty(len(index))

        def batch(rows: slice) -> None:
            ess[rows] = work(rows)

        parts = batches_of_draws(len(index), self.size * self.numbers_per_row)
        blocks.run_with_bar(batch, parts, "Drawing", wanted=self.shows_progress)
        if (poor := too_few(ess, self.size)).any():
            warn(
                f"The uncertainty of {name_rows(index, poor)} rests on only a few draws (effective "
                f"size {ess.min():.0f} at the least), so is probably understated. Such rows are "
                "unlike the training data, or diagnose() is not ok; more draws help."
            )
        return ess


def is_long_work(draws: int, rows: int) -> bool:
    return draws > 1 and draws * rows >= _LONG_WORK


def with_mean(scores: Array, log_mean: Array) -> Array:
    """Log probabilities (draw, row, class) that average to those whose logs are `log_mean`.

    They are the log scores, with one constant added for each row and class. Sinkhorn's iteration
    finds the constants.
    """
    log_p, possible = log_normalise(scores), np.isfinite(log_mean)
    log_totals = log_sum_exp(log_p, axis=0) - np.log(len(log_p))
    log_ratios = log_p - np.nan_to_num(log_totals, neginf=0.0)
    # The floor keeps every draw's total above 0 where it and the mean both round to certainty.
    ratios, mean = np.exp(log_ratios.clip(min=-200)), np.exp(log_mean)
    factors = np.ones_like(mean)
    for _ in range(_MOST_SCALINGS):
        totals = np.einsum("drk,rk->dr", ratios, mean * factors)
        excess = factors * np.einsum("drk,dr->rk", ratios, 1 / totals) / len(ratios)
        factors = np.where(possible, factors / excess, 1.0)
        if np.abs(excess - 1)[possible].max(initial=0.0) < 1e-8:
            break
    return log_normalise(log_ratios + log_mean + np.log(factors))


def too_few(ess: Array, size: int) -> Array:
    return ess < min(_LEAST_EFFECTIVE_DRAWS, size / 20)


def bounds(draws: Array, prob: float) -> Array:
    """The lower and upper ends (2, ...) of equal-tailed intervals over the first axis."""
    # Sorting contiguous runs is several times quicker than NumPy's quantile along a far axis.
    ordered = draws.T.copy()
    ordered.sort(axis=-1)
    outer, last = int(_lower_rank(len(draws), prob)), len(draws) - 1
    inner = min(outer + 1, last)
    return _ends(ordered[..., [outer, inner, last - inner, last - outer]].T, len(draws), prob)


def _lower_rank(size: int, prob: float) -> float:
    return (size - 1) * (1 - float(prob)) / 2


def _ends(nearest: Array, size: int, prob: float) -> Array:
    """From the draws (4, ...) on each side of the lower end and of the upper, in rising order."""
    outer, inner = nearest[[0, 3]], nearest[[1, 2]]
    return outer + (inner - outer) * (_lower_rank(size, prob) % 1)


def entropy(p: Array) -> Array:
    return entr(p).sum(axis=-1)


def mutual_information(draws: Array) -> Array:
    """Between each row's class and the parameters, from probabilities (draw, row, class)."""
    return np.maximum(entropy(draws.mean(axis=0)) - entropy(draws).mean(axis=0), 0.0)
