"""The mode of a multilevel logistic model for each group_sd, and the posterior around it.

The joint mode of group_sd and the effects is useless, since it is at zero. So group_sd is judged
with all else integrated out by Laplace's method. A vector is theta (contrast, 1 + d + group).
"""

from dataclasses import dataclass, field
from functools import cached_property
from itertools import product

import numpy as np
from scipy import linalg, optimize, sparse

from bayesclf._core.numerics import Array, batches, log_normalise
from bayesclf._data.rows import Rows
from bayesclf._inference.protocol import Expansion, Parameters
from bayesclf._models.logistic.density import class_basis
from bayesclf._models.logistic.priors.normal import CoefficientPrior, split
from bayesclf._models.shared.newton import Terms, maximise

_SEARCHED = (1e-4, 30.0)  # values of group_sd, as multiples of the prior's scale
_STEP = 0.02  # in log group_sd, for differences


@dataclass(frozen=True)
class Profile:
    rows: Rows  # whose last feature is the group
    groups: int
    prior: CoefficientPrior
    group_scale: float
    _latest: list[Array] = field(default_factory=list)  # where the next search starts

    def mode(self, sd: float) -> tuple[Array, Terms]:
        start = self._latest.pop() if self._latest else np.zeros(self._is_effect.size)
        vector, _ = maximise(lambda vector: self._terms(vector, sd), start)
        self._latest.append(vector)
        return vector, self._terms(vector, sd)

    def likeliest_sd(self) -> float:
        """The mode of log group_sd, which is never at zero."""

        def slope(log_sd: float) -> float:
            return self._log_margin(log_sd + _STEP) - self._log_margin(log_sd - _STEP)

        low, high = np.log(self.group_scale * np.array(_SEARCHED))
        if slope(low) <= 0 or slope(high) >= 0:
            return float(np.exp(low if slope(low) <= 0 else high))
        return float(np.exp(optimize.brentq(slope, low, high, xtol=1e-9)))

    def given_sd(self, sd: float) -> Expansion:
        mode, terms = self.mode(sd)
        return Expansion(mode, terms.curvature, lambda v: self._log_density(v, sd), self.parameters)

    def with_free_sd(self) -> Expansion:
        """Over log group_sd, and the rest standardised by their normal approximation given it.

        In these coordinates the funnel is gone. The density is still the model's own.
        """
        centre = np.log(likeliest := self.likeliest_sd())
        mode, terms = self.mode(likeliest)
        # Along these axes the curvature is 1, of which the effects' prior gives `shares`.
        shares, axes = linalg.eigh(np.diag(self._is_effect / likeliest**2), terms.curvature)
        pull, shares = mode @ terms.curvature @ axes, np.clip(shares, 0.0, 1.0)

        def place(vectors: Array) -> tuple[Array, Array, Array]:
            log_sd = np.clip(vectors[..., :1], centre - 30, centre + 30)
            precision = 1 - shares + shares * np.exp(2 * (centre - log_sd))
            theta = (pull / precision + vectors[..., 1:] / np.sqrt(precision)) @ axes.T
            return theta, np.exp(log_sd[..., 0]), -np.log(precision).sum(axis=-1) / 2

        def log_density(vectors: Array) -> Array:
            theta, sd, log_jacobian = place(vectors)
            return self._log_density(theta, sd) + self._log_prior(sd) + log_jacobian

        def parameters(vectors: Array) -> Parameters:
            theta, sd, _ = place(vectors)
            return {**self.parameters(theta), "group_sd": sd}

        behind, here, ahead = (self._log_margin(centre + side * 10 * _STEP) for side in (-1, 0, 1))
        # Twice the variance, since the margin falls only slowly towards zero.
        bend = max(0.25, (2 * here - behind - ahead) / (10 * _STEP) ** 2) / 2
        start, curvature = np.append(centre, 0 * mode), np.diag(np.append(bend, 1 + 0 * mode))
        return Expansion(start, curvature, log_density, parameters)

    def parameters(self, vectors: Array) -> Parameters:
        theta = vectors.reshape(*vectors.shape[:-1], self.prior.contrasts, -1)
        return split(theta[..., : -self.groups]) | {"effect": theta[..., -self.groups :].mT}

    def _log_margin(self, log_sd: float) -> float:
        value, _, curvature = self.mode(sd := np.exp(log_sd))[1]
        return float(value - np.linalg.slogdet(curvature)[1] / 2 + self._log_prior(sd))

    def _log_prior(self, sd: Array) -> Array:
        """Of log group_sd."""
        return np.log(sd) - (sd / self.group_scale) ** 2 / 2

    def _log_density(self, vectors: Array, sd: Array | float) -> Array:
        theta = vectors.reshape(len(vectors), self.prior.contrasts, -1)
        effects = vectors[:, self._is_effect]
        total = self.prior.log_density(theta[..., : -self.groups]) - effects.shape[1] * np.log(sd)
        total -= np.square(effects).sum(axis=1) / sd**2 / 2
        y = self.rows.y
        for at in batches(len(vectors), len(y) * len(self.rows.classes)):
            total[at] += self.rows.weights @ self._log_p(theta[at])[np.arange(len(y)), :, y]
        return total

    def _log_p(self, theta: Array) -> Array:
        """(row, draw, class), from theta (draw, contrast, entry)."""
        linear = self._phi @ theta.reshape(-1, theta.shape[-1]).T
        return log_normalise(linear.reshape(-1, *theta.shape[:2]) @ self._basis)

    def _terms(self, vector: Array, sd: float) -> Terms:
        theta, phi, basis = vector.reshape(self.prior.contrasts, -1), self._phi, self._basis
        p, weights = np.exp(self._log_p(theta[None])[:, 0]), self.rows.weights
        mean = p @ basis.T
        gradient = (phi.T @ ((basis.T[self.rows.y] - mean) * weights[:, None])).T.ravel()
        curvature = np.empty((*theta.shape, *theta.shape))
        for a, b in product(range(len(theta)), repeat=2):
            spread = weights * (p @ (basis[a] * basis[b]) - mean[:, a] * mean[:, b])
            curvature[a, :, b] = (phi.T @ (phi * spread[:, None])).toarray()
        curvature = curvature.reshape(theta.size, -1) + np.diag(self._is_effect / sd**2)
        common, prior = ~self._is_effect, self.prior.terms(theta[:, : -self.groups])
        gradient -= self._is_effect * vector / sd**2
        gradient[common] += prior.gradient
        curvature[np.ix_(common, common)] += prior.curvature
        return Terms(self._log_density(vector[None], sd)[0], gradient, curvature)

    @cached_property
    def _phi(self) -> sparse.csr_array:
        """Each row as (1, x, an indicator of its group)."""
        x = self.rows.x
        indicators = sparse.eye_array(self.groups, format="csr")[x[:, -1].astype(int)]
        return sparse.hstack(
            [sparse.csr_array(np.insert(x[:, :-1], 0, 1, axis=1)), indicators]
        ).tocsr()

    @cached_property
    def _is_effect(self) -> Array:
        return np.tile(
            np.arange(self._phi.shape[1]) > self.prior.coding.width, self.prior.contrasts
        )

    @property
    def _basis(self) -> Array:
        return class_basis(self.prior.contrasts + 1)
