"""Normal and Student-t priors on theta (contrast, 1 + d): a logistic model's bias and weights.

Every prior treats the contrasts between classes alike, and so those between a column's levels.
Renaming a class or a level therefore changes no prediction.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.random import Generator
from scipy import linalg
from scipy.special import gammaln

from bayesclf._data.coding import Coding
from bayesclf._data.rows import Rows
from bayesclf._errors import InputError, did_you_mean, listing, named, quote, warn
from bayesclf._models.newton import Terms
from bayesclf._numerics import Array, Tensor, symmetric_inverse
from bayesclf._protocol import Parameters


@dataclass(frozen=True)
class CoefficientPrior:
    """A prior from `bayesclf.priors`, in working units. This base is the flat one."""

    given: Any
    coding: Coding
    contrasts: int

    @property
    def shapes(self) -> dict[str, tuple[int, ...]]:
        return {"bias": (self.contrasts,), "weights": (self.contrasts, self.coding.width)}

    @property
    def penalty(self) -> Array | None:
        """The precisions (1 + d,), if the entries are independent, normal and centred on zero."""
        return np.zeros(1 + self.coding.width)

    def settled(self, rows: Rows) -> Any:
        """The given prior, checked against the training rows and with nothing left open."""
        return self.given

    def variables(self, rows: Rows) -> dict[str, Tensor]:
        """The parameters, in the open PyMC model."""
        import pymc as pm

        return {name: pm.Flat(name, shape=s) for name, s in self.shapes.items() if 0 not in s}

    def log_density(self, theta: Array) -> Array:
        """At theta (draw, contrast, 1 + d), up to a constant."""
        return np.zeros(len(theta))

    def terms(self, theta: Array) -> Terms:
        return Terms(0.0, np.zeros(theta.size), np.zeros((theta.size, theta.size)))

    def draw(self, rng: Generator, size: int) -> Parameters | None:
        return None

    def times(self, factor: float) -> Any:
        """The given prior with `factor` times the information, or None if it has no strength."""
        return None

    def describe(self) -> list[str]:
        return ["flat on the intercept and the coefficients"]


class ScaledPrior(CoefficientPrior, ABC):
    """A normal bias, and weights on the scale of the features' deviations."""

    @abstractmethod
    def _weights(self) -> dict[str, Tensor]: ...

    @abstractmethod
    def _describe_weights(self) -> list[str]: ...

    @property
    def penalty(self) -> Array | None:
        return None

    def variables(self, rows: Rows) -> dict[str, Tensor]:
        import pymc as pm

        bias = pm.Normal("bias", 0.0, np.float64(self.given.intercept_scale), shape=self.contrasts)
        return {"bias": bias} | (self._weights() if self.coding.width else {})

    def times(self, factor: float) -> Any:
        scales = {k: v for k, v in vars(self.given).items() if k.endswith("scale")}
        return replace(self.given, **{name: v / factor**0.5 for name, v in scales.items()})

    def describe(self) -> list[str]:
        scales = f"sd: {self.coding.describe_scales()}"
        return [self._describe_bias(), *self._describe_weights(), scales]

    def _describe_bias(self) -> str:
        return f"log-odds at the average row ~ Normal(0, {self.given.intercept_scale:g})"

    def _with_bias(self, weights: Array, rng: Generator) -> dict[str, Array]:
        bias = rng.normal(0.0, self.given.intercept_scale, weights.shape[:-1])
        return {"bias": bias, "weights": weights}


class RoundNormal(ScaledPrior):
    """bias ~ Normal(0, intercept_scale) and weights ~ Normal(0, scale)."""

    @property
    def penalty(self) -> Array | None:
        return self._precisions

    def log_density(self, theta: Array) -> Array:
        return -(self._precisions * theta**2).sum(axis=(1, 2)) / 2

    def terms(self, theta: Array) -> Terms:
        precisions = np.tile(self._precisions, self.contrasts)
        value = self.log_density(theta[None])[0]
        return Terms(value, -precisions * theta.ravel(), np.diag(precisions))

    def draw(self, rng: Generator, size: int) -> Parameters:
        shape = (size, self.contrasts, len(self._precisions))
        return split(rng.normal(0.0, self._precisions**-0.5, shape))

    def _weights(self) -> dict[str, Tensor]:
        import pymc as pm

        scale = np.float64(self.given.scale)
        return {"weights": pm.Normal("weights", 0.0, scale, shape=self.shapes["weights"])}

    def _describe_weights(self) -> list[str]:
        return [f"coef of the log-odds ~ Normal(0, {self.given.scale:g} / sd)"]

    @property
    def _precisions(self) -> Array:
        scales = [self.given.intercept_scale, self.given.scale]
        return np.repeat(np.array(scales, dtype=float) ** -2, [1, self.coding.width])


class NamedNormal(RoundNormal):
    """The named coefficients are as given. Given those, the rest keep their round prior."""

    @property
    def penalty(self) -> None:
        return None

    def settled(self, rows: Rows) -> Any:
        features, coef = self.coding.features, self.given.coef or {}
        for name in coef:
            if name not in features:
                raise InputError(
                    f"The prior names {quote(name)}, which is no feature. Use one of "
                    f"{listing(features, 12)}.{did_you_mean(name, features)}"
                )
        if self.contrasts > 1 and any(
            m for m, _ in [*coef.values(), self.given.intercept or (0, 1)]
        ):
            raise InputError(
                "With more than two classes, a coefficient's prior mean does not say which class "
                "it favours. Give means of 0, or use OneVsRest."
            )
        if constant := [name for name in coef if name in self.coding.constant_features]:
            warn(f"The prior on the constant {named('feature', constant)} is unused; coef is 0.")
        return self.given

    def variables(self, rows: Rows) -> dict[str, Tensor]:
        import pymc as pm

        (mean, root), (level, sd, lever), variables = self._of_weights, self._of_bias, {}
        if self.coding.width:
            weights = pm.MvNormal("weights", mean, chol=root, shape=self.shapes["weights"])
            variables["weights"], level = weights, level + weights @ lever
        return variables | {"bias": pm.Normal("bias", level, sd, shape=self.contrasts)}

    def log_density(self, theta: Array) -> Array:
        mean, whiten = self._whitening
        return -np.square((theta - mean) @ whiten.T).sum(axis=(1, 2)) / 2

    def terms(self, theta: Array) -> Terms:
        mean, whiten = self._whitening
        curvature = np.kron(np.eye(self.contrasts), whiten.T @ whiten)
        gradient = (mean - theta) @ whiten.T @ whiten
        return Terms(self.log_density(theta[None])[0], gradient.ravel(), curvature)

    def draw(self, rng: Generator, size: int) -> Parameters:
        mean, whiten = self._whitening
        noise = rng.standard_normal((size, self.contrasts, len(mean)))
        return split(mean + noise @ np.linalg.inv(whiten).T)

    def times(self, factor: float) -> Any:
        def tighter(pair: Any) -> Any:
            return pair and (pair[0], pair[1] / factor**0.5)

        coef = self.given.coef and {name: tighter(pair) for name, pair in self.given.coef.items()}
        return replace(super().times(factor), coef=coef, intercept=tighter(self.given.intercept))

    def _describe_bias(self) -> str:
        given = self.given.intercept
        return (
            "intercept ~ Normal({:g}, {:g})".format(*given) if given else super()._describe_bias()
        )

    def _describe_weights(self) -> list[str]:
        coef = self.given.coef or {}
        lines = [f"coef[{name}] ~ Normal({mean:g}, {sd:g})" for name, (mean, sd) in coef.items()]
        return [*lines, "any other " * bool(coef) + super()._describe_weights()[0]]

    @cached_property
    def _to_coef(self) -> Array:
        """The matrix (working feature, feature) from weights to the user's coefficients."""
        return self.coding.slopes(np.eye(self.coding.width))

    @cached_property
    def _of_weights(self) -> tuple[Array, Array]:
        """Their mean, and the Cholesky factor of their covariance."""
        coding, coef = self.coding, self.given.coef or {}
        names = [name for name in coef if name not in coding.constant_features]
        means, sds = np.reshape([coef[name] for name in names], (-1, 2)).T
        to_named = self._to_coef[:, [coding.features.index(name) for name in names]]
        # Lengths are taken out first, since the user's units may differ by any factor.
        lengths = np.abs(to_named).max(axis=0, initial=0.0)
        unit = to_named / lengths
        back = unit @ symmetric_inverse(unit.T @ unit)
        free = self.given.scale**2 * (np.eye(coding.width) - back @ unit.T)
        spread = back * (sds / lengths)
        return back @ (means / lengths), np.linalg.cholesky(free + spread @ spread.T)

    @property
    def _of_bias(self) -> tuple[np.float64, np.float64, Array]:
        """The level, sd and lever of bias ~ Normal(level + weights . lever, sd)."""
        level, sd = np.array(self.given.intercept or (0.0, self.given.intercept_scale), dtype=float)
        return level, sd, self._to_coef @ self.coding.centre * bool(self.given.intercept)

    @cached_property
    def _whitening(self) -> tuple[Array, Array]:
        """The mean of a contrast's theta, and W such that W (theta - mean) is standard normal."""
        (mean, root), (level, sd, lever) = self._of_weights, self._of_bias
        whiten = linalg.block_diag(1 / sd, np.linalg.inv(root))
        whiten[0, 1:] = -lever / sd
        return np.append(level + mean @ lever, mean), whiten


class Student(ScaledPrior):
    """A column's weights are jointly Student-t: normal, with one precision ~ chi2(df) / df."""

    def log_density(self, theta: Array) -> Array:
        bias = np.square(theta[..., 0] / self.given.intercept_scale).sum(axis=1)
        return self._log_kernel(theta[..., 1:], np) - bias / 2

    def terms(self, theta: Array) -> Terms:
        members, weights = self.coding.membership, theta[:, 1:]
        spread = self._breadth + np.square(weights).sum(axis=0) @ members
        precisions = np.append(self.given.intercept_scale**-2, members @ (self._power / spread))
        pulls = np.insert(weights[..., None] * members / spread, 0, 0.0, axis=1)
        pulls = pulls.reshape(theta.size, members.shape[1])
        curvature = np.diag(np.tile(precisions, len(theta))) - 2 * (pulls * self._power) @ pulls.T
        return Terms(self.log_density(theta[None])[0], -(precisions * theta).ravel(), curvature)

    def draw(self, rng: Generator, size: int) -> Parameters:
        members = self.coding.membership
        variances = self._breadth / rng.chisquare(self.given.df, (size, 1, members.shape[1]))
        noise = rng.standard_normal((size, *self.shapes["weights"]))
        return self._with_bias(noise * np.sqrt(variances @ members.T), rng)

    def _weights(self) -> dict[str, Tensor]:
        import pymc as pm
        import pytensor.tensor as pt

        df, shape, members = (
            np.float64(self.given.df),
            self.shapes["weights"],
            self.coding.membership,
        )
        constant = gammaln(self._power / 2) - gammaln(df / 2)
        constant -= (self._power - df) / 2 * np.log(np.pi * self._breadth)

        def simulate(zeros: Tensor, size: Any) -> Tensor:
            variances = self._breadth / pm.ChiSquared.dist(df, shape=members.shape[1])
            return zeros + pm.Normal.dist(shape=shape) * pt.sqrt(members @ variances)

        weights = pm.CustomDist(
            "weights",
            np.zeros(shape),
            dist=simulate,
            logp=lambda value, _: self._log_kernel(value, pt) + constant.sum(),
            support_point=lambda _, size, zeros: zeros,
            signature="(c,d)->(c,d)",
            class_name="StudentTByColumn",
        )
        return {"weights": weights}

    def _log_kernel(self, weights: Tensor, xp: Any) -> Tensor:
        squares = (weights**2).sum(axis=-2) @ self.coding.membership
        return -(xp.log1p(squares / self._breadth) * self._power).sum(axis=-1) / 2

    def _describe_weights(self) -> list[str]:
        return [f"coef of the log-odds ~ StudentT({self.given.df:g}, 0, {self.given.scale:g} / sd)"]

    @property
    def _breadth(self) -> np.float64:
        return np.float64(self.given.df * self.given.scale**2)

    @property
    def _power(self) -> Array:
        return self.given.df + self.contrasts * self.coding.membership.sum(axis=0)


def split(theta: Array) -> dict[str, Array]:
    return {"bias": theta[..., 0], "weights": theta[..., 1:]}
