"""Laplace's approximation, corrected by Pareto-smoothed importance resampling.

The normal density at the mode, with the Hessian's curvature, only proposes draws. Their weights
come from the model's own density, so two changes to the proposal leave the target as it is:

- Its tails are Student-t's. A logistic posterior has heavier tails than the normal, whose weights
  would be unbounded.
- Where a skewed posterior leaves the weights uneven, it moves to the weighted mean.
"""

from dataclasses import dataclass

import numpy as np
from scipy import linalg

from bayesclf._compat import pareto_smooth
from bayesclf._errors import ConvergenceError
from bayesclf._numerics import Array
from bayesclf._posterior import Posterior
from bayesclf._protocol import Expansion
from bayesclf._resampling import copies, effective_size

_LEAST_PROPOSALS = 1_000  # in a batch, for k to mean something
_MOST_MOVES, _MOST_BATCHES = 4, 6
_EVEN_ENOUGH = 0.5  # effective draws for each proposal, or for each draw asked for
_HOPELESS_K = 1.0
_DRAWS_FOR_A_COVARIANCE = 20  # effective ones, for each parameter


@dataclass(frozen=True)
class _Proposal:
    centre: Array
    root: Array  # root.T @ root is the scale matrix

    def batch(self, target: Expansion, size: int, rng: np.random.Generator) -> tuple[Array, Array]:
        """Vectors (draw, parameter) and their log importance ratios."""
        d = len(self.centre)
        freedom = (
            10 + 2 * d
        )  # more with d, so that the spread of the radius stays near the normal's
        z = rng.standard_normal((size, d)) / np.sqrt(rng.chisquare(freedom, (size, 1)) / freedom)
        vectors = self.centre + z @ self.root
        own = -(freedom + d) / 2 * np.log1p(np.square(z).sum(axis=1) / freedom)
        ratios = target.log_density(vectors) - own
        if not np.isfinite(ratios.max()):
            raise ConvergenceError('The density is not finite near its mode. Use method="mcmc".')
        return vectors, ratios

    def moved(self, vectors: Array, weights: Array) -> "_Proposal":
        centre = weights @ vectors
        if effective_size(weights) < _DRAWS_FOR_A_COVARIANCE * len(centre):
            return _Proposal(centre, self.root)
        spread = (vectors - centre) * np.sqrt(weights)[:, None]
        return _Proposal(centre, np.linalg.qr(spread, mode="r"))


def resample(target: Expansion, shape: tuple[int, int], seed: int) -> Posterior:
    rng, size = np.random.default_rng(seed), shape[0] * shape[1]
    batch_size = max(size, _LEAST_PROPOSALS)
    proposal = _Proposal(target.mode, _covariance_root(target.curvature))
    for move in range(_MOST_MOVES + 1):
        vectors, ratios = proposal.batch(target, batch_size, rng)
        weights, k = _weigh(ratios)
        if move == _MOST_MOVES or effective_size(weights) >= _EVEN_ENOUGH * batch_size:
            break
        proposal = proposal.moved(vectors, weights)
    for _ in range(_MOST_BATCHES - 1):
        if k > _HOPELESS_K or effective_size(weights) >= _EVEN_ENOUGH * batch_size:
            break
        more_vectors, more_ratios = proposal.batch(target, batch_size, rng)
        vectors, ratios = np.vstack([vectors, more_vectors]), np.append(ratios, more_ratios)
        weights, k = _weigh(ratios)
    # Copies of a draw stay side by side, where any autocorrelation-based ESS will find them.
    chosen = np.arange(len(weights)).repeat(copies(weights, size, rng.random()))
    chosen = chosen.reshape(shape)
    statistics = {"proposal": chosen, "pareto_k": np.full(chosen.shape, k)}
    return Posterior(target.parameters(vectors[chosen]), statistics)


def _weigh(log_ratios: Array) -> tuple[Array, float]:
    log_weights, k = pareto_smooth(log_ratios[None])
    return np.exp(log_weights[0]), k[0]


def _covariance_root(curvature: Array) -> Array:
    try:
        factor = linalg.cholesky(curvature, lower=True)
    except (linalg.LinAlgError, ValueError) as error:
        raise ConvergenceError(
            "The posterior is flat in some direction at its mode, so has no Laplace approximation. "
            'Use a stronger prior, or method="mcmc".'
        ) from error
    return linalg.solve_triangular(factor, np.eye(len(factor)), lower=True)
