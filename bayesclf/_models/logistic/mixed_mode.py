"""The mode of a logistic model with random effects or offsets, and the posterior around it.

The joint mode of effects and their sd is useless, since it is at zero. So an sd is judged with all
else integrated out by Laplace's method. A vector is theta (contrast, 1 + d + effect), flattened.
"""

from dataclasses import dataclass, field
from functools import cached_property
from itertools import product
from typing import Any

import numpy as np
from scipy import linalg, optimize, sparse

from bayesclf._core import limits
from bayesclf._core.errors import ConvergenceError
from bayesclf._core.numerics import Array, batches, log_normalise
from bayesclf._data.design.design import Design
from bayesclf._data.design.term import RandomEffect
from bayesclf._data.rows import Rows
from bayesclf._inference.capabilities import LaplaceTarget
from bayesclf._inference.protocol import Parameters
from bayesclf._models.logistic.density import class_basis
from bayesclf._models.logistic.penalised_quadratic import Hessian
from bayesclf._models.logistic.priors.laplace import LaplacePrior, no_laplace_approximation
from bayesclf._models.logistic.priors.normal import CoefficientPrior, split
from bayesclf._models.logistic.proximal_newton import maximise_penalised
from bayesclf._models.shared.newton import Derivatives, maximise

_SEARCHED = (1e-4, 30.0)  # values of an sd, as multiples of its prior's scale
_STEP = 0.02  # in log sd, for differences
_MOST_SWEEPS = 100


@dataclass(frozen=True)
class MixedEffectsSolver:
    """`sds` has the sd of each random effect: a number, or one for each of several vectors."""

    design: Design
    rows: Rows
    prior: CoefficientPrior
    _latest: list[Array] = field(default_factory=list)  # where the next search starts

    def __post_init__(self) -> None:
        limits.GROUPED.check(len(self._owner), "The model")

    @property
    def _terms(self) -> list[RandomEffect]:
        return self.design.random_effects

    def mode(self, sds: list[float]) -> tuple[Array, Derivatives]:
        start = self._latest.pop() if self._latest else np.zeros(len(self._owner))
        if isinstance(self.prior, LaplacePrior):
            vector = self._lasso_mode(self.prior, sds, start)
        else:
            vector, _ = maximise(lambda vector: self._derivatives(vector, sds), start)
        self._latest.append(vector)
        return vector, self._derivatives(vector, sds)

    def likeliest_sds(self, which: list[int]) -> list[float]:
        """With those of some terms at the mode of their logarithms, which is never at zero."""
        sds = [term.prior_scale if np.isnan(term.sd) else term.sd for term in self._terms]
        for _ in range(_MOST_SWEEPS):
            before = list(sds)
            for number in which:
                sds[number] = self._likeliest_sd(sds, number)
            if len(which) == 1 or np.allclose(sds, before, rtol=1e-6, atol=0):
                return sds
        raise ConvergenceError("The sds of the random effects did not converge. Fix some of them.")

    def laplace_target(self) -> LaplaceTarget | None:
        """None if several sds are free."""
        if isinstance(self.prior, LaplacePrior):
            raise no_laplace_approximation()
        sds = [term.sd for term in self._terms]
        if free := [number for number, term in enumerate(self._terms) if not term.fixed]:
            return self._with_free_sd(free[0]) if len(free) == 1 else None
        mode, (_, _, curvature) = self.mode(sds)
        return LaplaceTarget(mode, curvature, lambda v: self._log_density(v, sds), self.parameters)

    def parameters(self, vectors: Array) -> dict[str, Array]:
        theta = vectors.reshape(*vectors.shape[:-1], self.prior.contrasts, -1)
        owner, found = self._owner[: theta.shape[-1]], split(theta[..., : 1 + self.design.width])
        for number, term in enumerate(self._terms):
            found[term.parameter] = theta[..., owner == number].mT
        return found

    def _lasso_mode(self, prior: LaplacePrior, sds: list[float], start: Array) -> Array:
        def density(vector: Array) -> tuple[float, Array]:
            return self._derivatives(vector, sds)[:2]

        def hessian(vector: Array, chosen: Array) -> Hessian:
            matrix = self._derivatives(vector, sds).curvature[np.ix_(chosen, chosen)]
            return Hessian(matrix, matrix.diagonal())

        penalty = prior.group_penalty(sum(len(term.labels) for term in self._terms))
        return maximise_penalised(density, hessian, penalty, start)

    def _with_free_sd(self, number: int) -> LaplaceTarget:
        """Over its log, and the rest standardised by their normal approximation given it.

        In these coordinates the funnel is gone. The density is still the model's own.
        """
        sds = self.likeliest_sds([number])
        centre, (mode, (_, _, curvature)) = np.log(sds[number]), self.mode(sds)
        # Along these axes the curvature is 1, of which the effects' prior gives `shares`.
        shares, axes = linalg.eigh(np.diag((self._owner == number) / sds[number] ** 2), curvature)
        pull, shares = mode @ curvature @ axes, np.clip(shares, 0.0, 1.0)

        def place(vectors: Array) -> tuple[Array, Array, Array]:
            log_sd = np.clip(vectors[..., :1], centre - 30, centre + 30)
            precision = 1 - shares + shares * np.exp(2 * (centre - log_sd))
            theta = (pull / precision + vectors[..., 1:] / np.sqrt(precision)) @ axes.T
            return theta, np.exp(log_sd[..., 0]), -np.log(precision).sum(axis=-1) / 2

        def log_density(vectors: Array) -> Array:
            theta, sd, log_jacobian = place(vectors)
            given_sd = self._log_density(theta, _replaced(sds, number, sd))
            return given_sd + self._log_prior(number, sd) + log_jacobian

        def parameters(vectors: Array) -> Parameters:
            theta, sd, _ = place(vectors)
            return self.parameters(theta) | {self._terms[number].sd_parameter: sd}

        nearby = (centre + side * 10 * _STEP for side in (-1, 0, 1))
        behind, here, ahead = (self._log_margin(sds, number, log_sd) for log_sd in nearby)
        # Twice the variance, since the margin falls only slowly towards zero.
        bend = max(0.25, (2 * here - behind - ahead) / (10 * _STEP) ** 2) / 2
        start, bends = np.append(centre, 0 * mode), np.append(bend, 1 + 0 * mode)
        return LaplaceTarget(start, np.diag(bends), log_density, parameters)

    def _likeliest_sd(self, sds: list[float], number: int) -> float:
        def slope(log_sd: float) -> float:
            ahead = self._log_margin(sds, number, log_sd + _STEP)
            return ahead - self._log_margin(sds, number, log_sd - _STEP)

        low, high = np.log(self._terms[number].prior_scale * np.array(_SEARCHED))
        if slope(low) <= 0 or slope(high) >= 0:
            return float(np.exp(low if slope(low) <= 0 else high))
        return float(np.exp(optimize.brentq(slope, low, high, xtol=1e-9)))

    def _log_margin(self, sds: list[float], number: int, log_sd: float) -> float:
        value, _, curvature = self.mode(_replaced(sds, number, sd := np.exp(log_sd)))[1]
        if isinstance(self.prior, LaplacePrior):
            # A kink has no normal approximation, so the weights stay at their mode.
            smooth = self._owner >= 0
            smooth.reshape(self.prior.contrasts, -1)[:, 0] = True
            curvature = curvature[np.ix_(smooth, smooth)]
        return float(value - np.linalg.slogdet(curvature)[1] / 2 + self._log_prior(number, sd))

    def _log_prior(self, number: int, sd: Array) -> Array:
        """Of log sd."""
        return np.log(sd) - (sd / self._terms[number].prior_scale) ** 2 / 2

    def _log_density(self, vectors: Array, sds: list[Any]) -> Array:
        theta, y = vectors.reshape(len(vectors), self.prior.contrasts, -1), self.rows.y
        total = self.prior.log_density(theta[..., : 1 + self.design.width])
        for number, sd in enumerate(sds):
            effects = vectors[:, self._owner == number]
            total -= effects.shape[1] * np.log(sd)
            total -= np.square(effects).sum(axis=1) / sd**2 / 2
        for at in batches(len(vectors), len(y) * len(self.rows.classes)):
            total[at] += self.rows.weights @ self._log_p(theta[at])[np.arange(len(y)), :, y]
        return total

    def _log_p(self, theta: Array) -> Array:
        """(row, draw, class), from theta (draw, contrast, entry)."""
        linear = (self._phi @ theta.reshape(-1, theta.shape[-1]).T).reshape(-1, *theta.shape[:2])
        linear += self.design.offset(self.rows.x, self.prior.contrasts)[:, None]
        return log_normalise(linear @ self._basis)

    def _derivatives(self, vector: Array, sds: list[float]) -> Derivatives:
        theta, phi, basis = vector.reshape(self.prior.contrasts, -1), self._phi, self._basis
        p, weights = np.exp(self._log_p(theta[None])[:, 0]), self.rows.weights
        mean = p @ basis.T
        gradient = (phi.T @ ((basis.T[self.rows.y] - mean) * weights[:, None])).T.ravel()
        curvature = np.empty((*theta.shape, *theta.shape))
        for a, b in product(range(len(theta)), repeat=2):
            spread = weights * (p @ (basis[a] * basis[b]) - mean[:, a] * mean[:, b])
            curvature[a, :, b] = (phi.T @ (phi * spread[:, None])).toarray()
        variance = np.array([sd**2 for sd in [*sds, np.inf]])[self._owner]
        curvature = curvature.reshape(theta.size, -1) + np.diag(1 / variance)
        fixed, prior = self._owner < 0, self.prior.derivatives(theta[:, : 1 + self.design.width])
        gradient -= vector / variance
        gradient[fixed] += prior.gradient
        curvature[np.ix_(fixed, fixed)] += prior.curvature
        return Derivatives(self._log_density(vector[None], sds)[0], gradient, curvature)

    @cached_property
    def _phi(self) -> sparse.csr_array:
        """Each row as (1, x, its row of each Z)."""
        x = self.rows.x
        fixed = sparse.csr_array(np.insert(x[:, : self.design.width], 0, 1, axis=1))
        random = [own.as_sparse(len(term.labels)) for term, own in self.design.z_matrices(x)]
        return sparse.hstack([fixed, *random]).tocsr()

    @cached_property
    def _owner(self) -> Array:
        """For each entry of a vector, the number of its random effect, or -1 if it has none."""
        sizes = [1 + self.design.width, *(len(term.labels) for term in self._terms)]
        return np.tile(np.arange(-1, len(sizes) - 1).repeat(sizes), self.prior.contrasts)

    @property
    def _basis(self) -> Array:
        return class_basis(self.prior.contrasts + 1)


def _replaced(sds: list[float], number: int, sd: Any) -> list[Any]:
    return [*sds[:number], sd, *sds[number + 1 :]]
