"""Laplace's approximation, corrected by Pareto-smoothed importance resampling.

The normal density at the mode, with the Hessian's curvature, only proposes draws. Their weights
come from the model's own density, so changes to the proposal leave the target as it is:

- Its tails are Student-t's. A logistic posterior has heavier tails than the normal, whose weights
  would be unbounded.
- Where a skewed posterior leaves the weights uneven, it takes the gradient and Hessian averaged
  over its own draws, if the model offers them, and then moves to the weighted mean.
"""

from dataclasses import dataclass

import numpy as np
from scipy import linalg, optimize

from bayesclf._core.compat import pareto_smooth
from bayesclf._core.errors import ConvergenceError
from bayesclf._core.numerics import Array, log_normalise
from bayesclf._core.resampling import MOST_PARETO_K, effective_size, resample_counts
from bayesclf._inference.capabilities import LaplaceTarget
from bayesclf._inference.posterior import Posterior

_LEAST_PROPOSALS = 1_000  # in a batch, for k to mean something
_MOST_MOVES, _MOST_BATCHES = 4, 6
_EVEN_ENOUGH = 0.5  # effective draws for each proposal, or for each draw asked for
# A pilot's proposals, and the effective ones that it needs for each entry of a covariance
_PILOT, _PILOT_DRAWS_FOR_AN_ENTRY = 1_000, 5
_HOPELESS_K = 1.0
# Where the normal is this close, heavy tails would waste a quarter of the proposals.
_NEAR_NORMAL, _LIGHTER_TAILS, _PROBES = 0.02, 10, 64
# With fewer parameters they waste less, and show leave-one-out the tail that one row can cause.
_MANY_PARAMETERS = 12
_LEAST_SHARE = 0.025  # of effective draws, below which weights are tempered
_AVERAGING_STEPS, _AVERAGING_PAIRS = 20, 100
_DRAWS_FOR_A_COVARIANCE = 20  # effective ones, for each parameter


@dataclass(frozen=True)
class _Proposal:
    centre: Array
    root: Array  # root.T @ root is the scale matrix
    near_normal: bool = False

    def draw(self, size: int, rng: np.random.Generator) -> tuple[Array, Array]:
        """Vectors (draw, parameter) and the proposal's log density at each."""
        d = len(self.centre)
        # More freedom with d keeps the spread of the radius near the normal's.
        freedom = (4 + d) * (_LIGHTER_TAILS if self.near_normal else 1)
        z = rng.standard_normal((size, d)) / np.sqrt(rng.chisquare(freedom, (size, 1)) / freedom)
        own = -(freedom + d) / 2 * np.log1p(np.square(z).sum(axis=1) / freedom)
        return self.centre + z @ self.root, own

    def moved(self, vectors: Array, weights: Array) -> "_Proposal":
        centre = weights @ vectors
        if effective_size(weights) < _DRAWS_FOR_A_COVARIANCE * len(centre):
            return _Proposal(centre, self.root)
        spread = (vectors - centre) * np.sqrt(weights)[:, None]
        return _Proposal(centre, np.linalg.qr(spread, mode="r"))


def resample(
    target: LaplaceTarget, shape: tuple[int, int], seed: int, *, with_pilot: bool
) -> Posterior:
    """A pilot can save most of a batch that would be dropped, for one more call of the density."""
    rng, size = np.random.default_rng(seed), shape[0] * shape[1]
    batch_size = max(size, _LEAST_PROPOSALS)
    root = covariance_root(target.curvature)
    near_normal = len(root) >= _MANY_PARAMETERS and non_normality(target, root) < _NEAR_NORMAL
    proposal = _Proposal(target.mode, root, near_normal)
    for move in range(_MOST_MOVES + 1):
        vectors, own = proposal.draw(batch_size, rng)
        first = _PILOT if with_pilot and move < _MOST_MOVES else batch_size
        ratios = target.log_density(vectors[:first]) - own[:first]
        if first < batch_size:
            if better := _after_pilot(target, proposal, vectors[:first], ratios, move, rng):
                proposal = better
                continue
            ratios = np.append(ratios, target.log_density(vectors[first:]) - own[first:])
        weights, k = _weigh(ratios)
        if move == _MOST_MOVES or effective_size(weights) >= _EVEN_ENOUGH * batch_size:
            break
        if move == 0 and target.averages:
            proposal = _averaged(target, rng)
        else:
            proposal = proposal.moved(vectors, _tempered(ratios, weights, batch_size))
    for _ in range(_MOST_BATCHES - 1):
        if k > _HOPELESS_K or effective_size(weights) >= _EVEN_ENOUGH * batch_size:
            break
        more_vectors, own = proposal.draw(batch_size, rng)
        more_ratios = target.log_density(more_vectors) - own
        vectors, ratios = np.vstack([vectors, more_vectors]), np.append(ratios, more_ratios)
        weights, k = _weigh(ratios)
    worth = effective_size(weights)
    if k > MOST_PARETO_K:
        weights = _tempered(ratios, weights, batch_size)
    taken = resample_counts(weights, size, rng.random())
    # Copies of a draw stay side by side, where any autocorrelation-based ESS will find them.
    chosen = np.arange(len(weights)).repeat(taken).reshape(shape)
    figures = {"pareto_k": k, "ess": min(worth, effective_size(taken))}
    statistics = {"proposal": chosen} | {name: np.full(shape, v) for name, v in figures.items()}
    return Posterior(target.parameters(vectors[chosen]), statistics)


def non_normality(target: LaplaceTarget, root: Array) -> float:
    """The variance of the log ratio of the posterior to its normal approximation, under that."""
    z = np.random.default_rng(0).standard_normal((_PROBES, len(root)))
    ratios = target.log_density(target.mode + z @ root) + np.square(z).sum(axis=1) / 2
    return float(ratios.var()) if np.isfinite(ratios).all() else np.inf


def _averaged(target: LaplaceTarget, rng: np.random.Generator) -> _Proposal:
    """The normal whose mean gradient is zero and whose precision is its mean curvature.

    That is the variational optimum. Unlike the weights, it still guides in many dimensions.
    """
    assert target.averages
    centre, curvature = target.mode, target.curvature
    root = covariance_root(curvature)
    for _ in range(_AVERAGING_STEPS):
        offsets = rng.standard_normal((_AVERAGING_PAIRS, len(centre))) @ root
        gradient, mean_curvature = target.averages(centre + np.vstack([offsets, -offsets]))
        # Half steps, since whole ones swing between too wide and too narrow.
        curvature = (curvature + mean_curvature) / 2
        root = covariance_root(curvature)
        centre = centre + root.T @ (root @ gradient) / 2
    return _Proposal(centre, root)


def _tempered(log_ratios: Array, weights: Array, size: int) -> Array:
    """Weights flattened just enough to spread over some draws, since one alone predicts badly."""
    least = _LEAST_SHARE * size
    if effective_size(weights) >= least:
        return weights

    def at(power: float) -> Array:
        return np.exp(log_normalise(power * np.maximum(log_ratios - log_ratios.max(), -1e300)))

    def surplus(power: float) -> float:
        return float(effective_size(at(power)) - least)

    return at(optimize.brentq(surplus, 0.0, 1.0, xtol=1e-9)) if surplus(1.0) < 0 else at(1.0)


def _after_pilot(
    target: LaplaceTarget,
    proposal: _Proposal,
    vectors: Array,
    log_ratios: Array,
    move: int,
    rng: np.random.Generator,
) -> _Proposal | None:
    """A better proposal, if a batch's first draws are uneven and the rest are not needed for it."""
    weights, d = _weigh(log_ratios)[0], vectors.shape[1]
    if (worth := effective_size(weights)) >= _EVEN_ENOUGH * len(weights):
        return None
    if worth >= d * max(_DRAWS_FOR_A_COVARIANCE, _PILOT_DRAWS_FOR_AN_ENTRY * d):
        return proposal.moved(vectors, weights)
    return _averaged(target, rng) if move == 0 and target.averages else None


def _weigh(log_ratios: Array) -> tuple[Array, float]:
    if not np.isfinite(log_ratios.max()):
        raise ConvergenceError('The density is not finite near its mode. Use method="mcmc".')
    log_weights, k = pareto_smooth(log_ratios[None])
    return np.exp(log_weights[0]), k[0]


def covariance_root(curvature: Array) -> Array:
    try:
        factor = linalg.cholesky(curvature, lower=True)
    except (linalg.LinAlgError, ValueError) as error:
        raise ConvergenceError(
            "The posterior is flat in some direction at its mode, so has no Laplace approximation. "
            'Use a stronger prior, or method="mcmc".'
        ) from error
    return linalg.solve_triangular(factor, np.eye(len(factor)), lower=True)
