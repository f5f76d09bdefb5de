"""Sums over many draws for a model of two classes, in few passes over their log-odds."""

from collections.abc import Callable
from typing import Any

import numpy as np

from bayesclf._core.numerics import Array

# Log-odds in each pass. With fewer, threads spend their time waiting for Python's lock.
_NUMBERS_AT_ONCE = 300_000
# A product of so many rows' inverse probabilities overflows only where a draw fits them badly.
ROWS_PER_PRODUCT = 512


def log_likelihoods(log_odds: Callable[[Any], Array], draws: int, weights: Array) -> Array:
    """Of a few hundred rows, from `log_odds` (row, draw) of their wrong class at chosen draws."""
    found, is_even = np.empty(draws), (weights == weights[0]).all()
    step = max(1, _NUMBERS_AT_ONCE // len(weights))
    with np.errstate(over="ignore", invalid="ignore"):
        for start in range(0, draws, step):
            at = slice(start, start + step)
            inverses = log_odds(at)
            np.exp(inverses, out=inverses)
            inverses += 1
            if is_even:  # logarithms are slow, so the rows share one
                found[at] = weights[0] * np.log(inverses.prod(axis=0))
            else:
                found[at] = weights @ np.log(inverses, out=inverses)
    overflowed = np.flatnonzero(~np.isfinite(found))
    for start in range(0, len(overflowed), step):
        chosen = overflowed[start : start + step]
        wrong = log_odds(chosen)
        found[chosen] = weights @ (np.maximum(wrong, 0.0) + np.log1p(np.exp(-np.abs(wrong))))
    return -found


def mean_moments(phi: Array, theta: Array) -> tuple[Array, Array]:
    """The means over draws of each row's p - 1/2 and p (1 - p), where p is the second class's."""
    first, second = np.empty((2, len(phi)))
    step, halves = max(1, _NUMBERS_AT_ONCE // theta.shape[1]), theta / 2
    shares = np.full(theta.shape[1], 1 / theta.shape[1])
    for start in range(0, len(phi), step):
        at = slice(start, start + step)
        margins = phi[at] @ halves
        np.tanh(margins, out=margins)  # 2 p - 1
        first[at], second[at] = margins @ shares, np.vecdot(margins, margins) * shares[0]
    return first / 2, np.maximum(1 - second, 0.0) / 4
