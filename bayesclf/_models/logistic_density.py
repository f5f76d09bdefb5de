"""The log posterior of logistic and softmax regression for many draws at once, and its Hessian."""

from dataclasses import dataclass
from functools import cached_property
from itertools import combinations_with_replacement

import numpy as np

from bayesclf._data.rows import Rows
from bayesclf._numerics import Array, batches, log_normalise, log_sum_exp


@dataclass(frozen=True)
class LogPosterior:
    """A function of theta (contrast, 1 + d), flattened, up to a constant."""

    rows: Rows
    basis: Array  # (contrast, class)
    penalty: Array  # (1 + d,), the prior's precisions

    @cached_property
    def _phi(self) -> Array:
        return np.vstack([np.ones(len(self.rows.y)), self.rows.x.T])

    @cached_property
    def _observed(self) -> Array:
        return self.basis @ self.rows.totals(self._phi.T)

    def __call__(self, vectors: Array) -> Array:
        theta = vectors.reshape(len(vectors), len(self.basis), -1)
        weights, classes = self.rows.weights, self.basis.shape[1]
        total = (theta * (self._observed - self.penalty * theta / 2)).sum(axis=(1, 2))
        by_class = (self.basis.T @ theta).transpose(1, 0, 2)
        for batch in batches(len(weights), len(vectors) * classes):
            if classes == 2:
                # The scores are plus and minus half the log-odds.
                size = np.abs(theta[:, 0] @ self._phi[:, batch])
                normaliser = size / 2 + np.log1p(np.exp(-size))
            else:
                normaliser = log_sum_exp(by_class @ self._phi[:, batch], axis=0)
            total -= normaliser @ weights[batch]
        return total

    def averages(self, vectors: Array) -> tuple[Array, Array]:
        """The gradient, and minus the Hessian, each averaged over vectors (draw, size)."""
        theta = vectors.reshape(len(vectors), len(self.basis), -1)
        by_class, prior = self.basis.T @ theta, np.diag(self.penalty)
        gradient = self._observed - self.penalty * theta.mean(axis=0)
        curvature = np.kron(np.eye(len(self.basis)), prior)
        for batch in batches(len(self.rows.y), by_class[..., 0].size):
            phi, weights = self._phi[:, batch], self.rows.weights[batch]
            p = np.exp(log_normalise((by_class @ phi).mT)).transpose(1, 0, 2)  # (row, draw, class)
            mean, contrast = p.mean(axis=1), p @ self.basis.T
            gradient -= (self.basis @ mean.T * weights) @ phi.T
            # The mean of the draws' covariances is that at their mean, less that of their means.
            contrast -= contrast.mean(axis=1, keepdims=True)
            between = (contrast.mT @ contrast / len(vectors)).transpose(1, 2, 0)
            curvature += hessian(phi, mean.T, weights, self.basis, 0 * prior, between)
        return gradient.ravel(), curvature


def hessian(
    phi: Array, p: Array, weights: Array, basis: Array, prior: Array, less: Array | None = None
) -> Array:
    """Of minus the log posterior, from phi (1 + d, row), p (class, row) and a prior precision.

    `less` (contrast, contrast, row) is taken off each row's covariance of the contrasts.
    """
    mean = basis @ p
    blocks = np.empty((len(basis), len(phi), len(basis), len(phi)))
    for a, b in combinations_with_replacement(range(len(basis)), 2):
        spread = ((basis[a, :, None] - mean[a]) * (basis[b, :, None] - mean[b]) * p).sum(axis=0)
        spread = spread if less is None else spread - less[a, b]
        blocks[a, :, b] = blocks[b, :, a] = (phi * (weights * spread)) @ phi.T + prior * (a == b)
    return blocks.reshape(len(basis) * len(phi), -1)
