"""The likelihood of softmax regression on dense rows, compiled by Numba. Imported only for NUTS.

It reads each block of rows once for both the value and the gradient, and lets go of Python's lock
meanwhile, so that chains can run side by side.
"""

from math import factorial, log

import numpy as np

from bayesclf._core.compiling import compiler
from bayesclf._core.numerics import Array
from bayesclf._models.logistic.density import LogPosterior

# exp(-x) is lost beside 1 from here on.
_NEGLIGIBLE, _SQUARINGS = 40.0, 6
_TAYLOR = tuple(1 / factorial(power) for power in range(15, -1, -1))
# Sums may be reordered so that the processor takes several rows at once. NaN is still honoured.
_compiled = compiler("reassoc", "contract")


class CompiledLikelihood:
    """From theta (contrast, 1 + d) to the log-likelihood and its gradient."""

    def __init__(self, density: LogPosterior) -> None:
        phi, weights = density.phi(density.given.rows.x), density.rows.weights
        # Scores are taken relative to the first class's, which changes no probability.
        first = density.basis[:, :1]
        to_odds = np.ascontiguousarray((density.basis[:, 1:] - first).T)
        observed = density.observed - first * (phi @ weights)
        count = -(-len(weights) // density.rows_per_product)
        size = -(-len(weights) // count)
        spare = (0, count * size - len(weights))  # rows of no weight, which fill the last block
        blocks = np.pad(phi, [(0, 0), spare]).reshape(len(phi), count, size).transpose(1, 0, 2)
        by_block = np.ascontiguousarray(blocks), np.pad(weights, spare).reshape(count, size)
        self.data = (np.ascontiguousarray(observed), to_odds, *by_block)

    def __call__(self, theta: Array) -> tuple[float, Array]:
        # Numba would compile again for each other layout in memory.
        return _log_likelihood(np.ascontiguousarray(theta), *self.data)


@_compiled
def _log_likelihood(
    theta: Array, observed: Array, to_odds: Array, blocks: Array, weights: Array
) -> tuple[float, Array]:
    total, by_odds = _normalisers(np.dot(to_odds, theta), blocks, weights)
    return (theta * observed).sum() - total, observed - np.dot(to_odds.T, by_odds)


@_compiled
def _normalisers(odds: Array, blocks: Array, weights: Array) -> tuple[float, Array]:
    """The weighted sum over rows of log(1 + sum_k exp(odds[k] . phi)), and its gradient."""
    total, gradient = 0.0, np.zeros(odds.shape)
    pull, terms = np.empty((len(odds), blocks.shape[2])), np.empty(blocks.shape[2])
    for block in range(len(blocks)):
        if len(odds) == 1:
            np.dot(odds[0], blocks[block], pull[0])
            total += _two_classes(pull[0], terms, weights[block])
            gradient += np.dot(blocks[block], pull[0])
        else:
            np.dot(odds, blocks[block], pull)
            total += _more_classes(pull, terms, weights[block])
            gradient += np.dot(pull, blocks[block].T)
        total += _sum_of_logs(terms, weights[block])
    return total, gradient


@_compiled
def _two_classes(odds: Array, terms: Array, weights: Array) -> float:
    """Like `_more_classes`, with one exponential for each row."""
    tops = 0.0
    for row in range(len(odds)):
        lesser = _decay(abs(odds[row]))
        tops += weights[row] * (odds[row] + abs(odds[row])) / 2
        terms[row] = 1 + lesser
        odds[row] = weights[row] * (1.0 if odds[row] > 0 else lesser) / (1 + lesser)
    return tops


@_compiled
def _more_classes(odds: Array, terms: Array, weights: Array) -> float:
    """The weighted sum of each row's top log-odds.

    It turns `odds` (rival, row) into weighted probabilities, and fills `terms` with the sums of
    the odds relative to the top.
    """
    top = np.zeros(len(terms))
    for rival in range(len(odds)):
        for row in range(len(terms)):
            top[row] = odds[rival, row] if odds[rival, row] > top[row] else top[row]
    for row in range(len(terms)):
        terms[row] = _decay(top[row])
    for rival in range(len(odds)):
        for row in range(len(terms)):
            odds[rival, row] = _decay(top[row] - odds[rival, row])
            terms[row] += odds[rival, row]
    for rival in range(len(odds)):
        for row in range(len(terms)):
            odds[rival, row] *= weights[row] / terms[row]
    return np.dot(weights, top)


@_compiled
def _sum_of_logs(terms: Array, weights: Array) -> float:
    """Logarithms are slow, so rows of one weight share the logarithm of their product."""
    product, others = 1.0, 0
    for row in range(len(terms)):
        product *= terms[row] if weights[row] == weights[0] else 1.0
        others += (weights[row] != weights[0]) & (weights[row] != 0)
    return np.dot(weights, np.log(terms)) if others else weights[0] * log(product)


@_compiled
def _decay(x: float) -> float:
    """exp(-x) for x >= 0, to 1e-13. The C library's would take one row at a time."""
    small, value = (_NEGLIGIBLE if x > _NEGLIGIBLE else x) / -(2**_SQUARINGS), 0.0
    for coefficient in _TAYLOR:
        value = value * small + coefficient
    for _ in range(_SQUARINGS):
        value *= value
    return 0.0 if x > _NEGLIGIBLE else value
