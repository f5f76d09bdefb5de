"""Draws of each row's class probabilities, and what they say of the doubt in that row."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import entr

from bayesclf._core import blocks
from bayesclf._core.errors import warn
from bayesclf._core.numerics import Array, batches, log_normalise, log_sum_exp, normalise, safe_log
from bayesclf._core.resampling import effective_size, resample_counts
from bayesclf._data.labels import name_rows

_LEAST_EFFECTIVE_DRAWS = 40
_MOST_SCALINGS = 200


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


class DrawSource(NamedTuple):
    """Gives the draws of a table's rows a batch at a time, since all of them may not fit."""

    shape: tuple[int, int]  # chains and draws
    numbers_per_row: int  # roughly the memory for one row and draw
    draws: Callable[[slice], RowDraws]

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
        if self.size == 1:
            warn(
                "A point estimate, like any single draw, shows no uncertainty at all: intervals "
                'have no width. Ask for many draws, by method="exact", "laplace" or "mcmc".'
            )
        ess = np.empty(len(index))

        def batch(rows: slice) -> None:
            log_p, ess[rows] = self.draws(rows)
            use(rows, np.exp(log_p))

        blocks.run(batch, list(batches(len(index), self.size * self.numbers_per_row)))
        if (poor := too_few(ess, self.size)).any():
            warn(
                f"The uncertainty of {name_rows(index, poor)} rests on only a few draws (effective "
                f"size {ess.min():.0f} at the least), so is probably understated. Such rows are "
                "unlike the training data, or diagnose() is not ok; more draws help."
            )
        return ess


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
    ordered = np.sort(np.ascontiguousarray(np.moveaxis(draws, 0, -1)), axis=-1)
    at = (len(draws) - 1) * np.array([1 - prob, 1 + prob]) / 2
    below, above = ordered[..., np.floor(at).astype(int)], ordered[..., np.ceil(at).astype(int)]
    return np.moveaxis(below + (above - below) * (at % 1), -1, 0)


def entropy(p: Array) -> Array:
    return entr(p).sum(axis=-1)


def mutual_information(draws: Array) -> Array:
    """Between each row's class and the parameters, from probabilities (draw, row, class)."""
    return np.maximum(entropy(draws.mean(axis=0)) - entropy(draws).mean(axis=0), 0.0)
