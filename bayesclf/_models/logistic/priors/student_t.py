"""The Student-t prior on a logistic model's weights."""

from typing import Any

import numpy as np
from numpy.random import Generator
from scipy.special import gammaln

from bayesclf._core.numerics import Array, Tensor
from bayesclf._inference.protocol import Parameters
from bayesclf._models.logistic.priors.normal import DIMS, ScaledPrior
from bayesclf._models.shared.newton import Derivatives


class StudentTPrior(ScaledPrior):
    """A column's weights are jointly Student-t: normal, with one precision ~ chi2(df) / df."""

    def log_density(self, theta: Array) -> Array:
        bias = np.square(theta[..., 0] / self.given.intercept_scale).sum(axis=1)
        return self._log_kernel(theta[..., 1:], np) - bias / 2

    def derivatives(self, theta: Array) -> Derivatives:
        members, slopes = self.design.membership, theta[:, 1:]
        spread = self._breadth + np.square(slopes).sum(axis=0) @ members
        precisions = np.append(self.given.intercept_scale**-2, members @ (self._power / spread))
        pulls = np.insert(slopes[..., None] * members / spread, 0, 0.0, axis=1)
        pulls = pulls.reshape(theta.size, members.shape[1])
        curvature = np.diag(np.tile(precisions, len(theta))) - 2 * (pulls * self._power) @ pulls.T
        return Derivatives(
            self.log_density(theta[None])[0], -(precisions * theta).ravel(), curvature
        )

    def draw(self, rng: Generator, size: int) -> Parameters:
        members = self.design.membership
        variances = self._breadth / rng.chisquare(self.given.df, (size, 1, members.shape[1]))
        noise = rng.standard_normal((size, *self.shapes["weights"]))
        return self._with_bias(noise * np.sqrt(variances @ members.T), rng)

    def _slopes(self) -> dict[str, Tensor]:
        import pymc as pm
        import pytensor.tensor as pt

        df = np.float64(self.given.df)
        shape = self.shapes["weights"]
        members = self.design.membership
        constant = gammaln(self._power / 2) - gammaln(df / 2)
        constant -= (self._power - df) / 2 * np.log(np.pi * self._breadth)

        def simulate(zeros: Tensor, size: Any) -> Tensor:
            variances = self._breadth / pm.ChiSquared.dist(df, shape=members.shape[1])
            return zeros + pm.Normal.dist(shape=shape) * pt.sqrt(members @ variances)

        slopes = pm.CustomDist(
            "weights",
            np.zeros(shape),
            dist=simulate,
            logp=lambda value, _: self._log_kernel(value, pt) + constant.sum(),
            support_point=lambda _, size, zeros: zeros,
            signature="(c,d)->(c,d)",
            class_name="StudentTByColumn",
            dims=DIMS["weights"],
        )
        return {"weights": slopes}

    def _log_kernel(self, slopes: Tensor, xp: Any) -> Tensor:
        squares = (slopes**2).sum(axis=-2) @ self.design.membership
        return -(xp.log1p(squares / self._breadth) * self._power).sum(axis=-1) / 2

    def _describe_slopes(self) -> list[str]:
        return [f"coef of the log-odds ~ StudentT({self.given.df:g}, 0, {self.given.scale:g} / sd)"]

    @property
    def _breadth(self) -> np.float64:
        return np.float64(self.given.df * self.given.scale**2)

    @property
    def _power(self) -> Array:
        return self.given.df + self.contrasts * self.design.membership.sum(axis=0)
