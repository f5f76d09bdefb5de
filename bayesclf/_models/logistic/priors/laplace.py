"""The Laplace prior on a logistic model's weights, whose mode is the lasso.

The m weights w of one column, over all its levels and the contrasts between classes, have

    p(w) proportional to exp(-sqrt(m) |w| / scale)

For one weight that is Laplace(0, scale). For more it is the group lasso, which keeps or drops a
column whole. It is also a mixture of normals, which is how it is drawn:

    variance ~ Gamma((m + 1) / 2, rate = m / (2 scale^2))
    w        ~ Normal(0, variance)
"""

from typing import Any

import numpy as np
from numpy.random import Generator
from scipy.special import gammaln

from bayesclf._core.errors import InputError
from bayesclf._core.numerics import Array, Tensor
from bayesclf._inference.protocol import Parameters
from bayesclf._models.logistic.group_penalty import GroupPenalty
from bayesclf._models.logistic.priors.normal import ScaledPrior
from bayesclf._models.shared.newton import Derivatives

# Under the root, this gives the length of zero weights a gradient of 0 instead of NaN.
_TINY = np.float64(1e-200)


def no_laplace_approximation() -> InputError:
    return InputError(
        "The Laplace prior's density has a kink at zero, where its mode often lies, so there is no "
        'Hessian for method="laplace". Use method="mcmc" for intervals, or "map" for the lasso.'
    )


def check_method(method: str, engine: str) -> None:
    """Refuse the ways of fitting that need a smooth density."""
    if method == "laplace":
        raise no_laplace_approximation()
    if method == "map" and engine == "pymc":
        raise InputError(
            "The Laplace prior's density has a kink at zero, where its mode often lies, so "
            'engine="pymc" cannot find that by the gradient. Use engine="auto", or method="mcmc".'
        )


class LaplacePrior(ScaledPrior):
    def log_density(self, theta: Array) -> Array:
        bias = np.square(theta[..., 0] / self.given.intercept_scale).sum(axis=1)
        squares = np.zeros((len(theta), len(self._sizes)))
        np.add.at(squares.T, self.design.scale_groups, np.square(theta[..., 1:]).sum(axis=1).T)
        return -np.sqrt(squares) @ self._rates - bias / 2

    def derivatives(self, theta: Array) -> Derivatives:
        """The whole value, but the derivatives of the smooth part alone, which is the bias."""
        precisions = np.tile(self.smooth_precisions, self.contrasts)
        value = self.log_density(theta[None])[0]
        return Derivatives(value, -precisions * theta.ravel(), np.diag(precisions))

    @property
    def smooth_precisions(self) -> Array:
        """Of the bias, and 0 for each weight."""
        return np.append(np.float64(self.given.intercept_scale) ** -2, np.zeros(self.design.width))

    def group_penalty(self, effects: int = 0) -> GroupPenalty:
        """The other part, on theta (contrast, 1 + d + effects) flattened."""
        after_weights = 1 + len(self._sizes) + np.arange(effects)
        groups = np.concatenate([[0], 1 + self.design.scale_groups, after_weights])
        rates = np.concatenate([[0.0], self._rates, np.zeros(effects)])
        return GroupPenalty(np.tile(groups, self.contrasts), rates)

    def draw(self, rng: Generator, size: int) -> Parameters:
        gammas = rng.standard_gamma((self._sizes + 1) / 2, (size, 1, len(self._sizes)))
        scales = np.sqrt(2 * gammas) / self._rates
        noise = rng.standard_normal((size, *self.shapes["weights"]))
        return self._with_bias(noise * scales[..., self.design.scale_groups], rng)

    def _slopes(self) -> dict[str, Tensor]:
        import pymc as pm
        import pytensor.tensor as pt

        shape, sizes, rates = self.shapes["weights"], self._sizes, self._rates
        axes = self._axes("weights")
        if (sizes == 1).all():
            return {"weights": pm.Laplace("weights", 0.0, np.float64(self.given.scale), **axes)}
        log_constants = sizes * np.log(rates / 2) - gammaln((sizes + 1) / 2)
        log_constants -= (sizes - 1) / 2 * np.log(np.pi)

        def logp(value: Tensor, _: Tensor) -> Tensor:
            squares = (value**2).sum(axis=-2)
            if len(sizes) < self.design.width:
                squares = squares @ self.design.membership
            return (log_constants - rates * pt.sqrt(squares + _TINY)).sum(axis=-1)

        def simulate(zeros: Tensor, size: Any) -> Tensor:
            scales = pt.sqrt(2 * pm.Gamma.dist((sizes + 1) / 2, 1.0)) / rates
            return zeros + pm.Normal.dist(shape=shape) * scales[self.design.scale_groups]

        slopes = pm.CustomDist(
            "weights",
            np.zeros(shape),
            dist=simulate,
            logp=logp,
            support_point=lambda _, size, zeros: zeros,
            signature="(c,d)->(c,d)",
            class_name="LaplaceByColumn",
            **axes,
        )
        return {"weights": slopes}

    def _describe_slopes(self) -> list[str]:
        line = f"coef of the log-odds ~ Laplace(0, {self.given.scale:g} / sd)"
        if (self._sizes > 1).any():
            line += ", jointly over a column's levels and the classes (the group lasso)"
        return [line]

    @property
    def _sizes(self) -> Array:
        """The number of weights of each column."""
        return self.contrasts * np.bincount(self.design.scale_groups).astype(float)

    @property
    def _rates(self) -> Array:
        return np.sqrt(self._sizes) / self.given.scale
