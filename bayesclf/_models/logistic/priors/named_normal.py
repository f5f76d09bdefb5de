"""A normal prior on coefficients that are named, and given in the user's units."""

from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.random import Generator
from scipy import linalg

from bayesclf._core.errors import InputError, did_you_mean, listing, named, quote, warn
from bayesclf._core.numerics import Array, Tensor, symmetric_inverse
from bayesclf._data.rows import Rows
from bayesclf._inference.protocol import Parameters
from bayesclf._models.logistic.priors.normal import NormalPrior, split
from bayesclf._models.shared.newton import Derivatives


class NamedNormalPrior(NormalPrior):
    """The named coefficients are as given. Given those, the rest keep their round prior."""

    @property
    def penalty(self) -> None:
        return None

    def resolve_prior(self, rows: Rows) -> Any:
        features, coef = self.design.features, self.given.coef or {}
        schema = self.design.schema
        firsts = [schema.level_names(c)[0] for c in self.design.varying if c in schema.levels]
        for name in coef:
            if name in firsts:
                raise InputError(
                    f"The prior names {quote(name)}, the first level of its column, against which "
                    "the others are measured. Give the prior for those."
                )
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
        if constant := [name for name in coef if name in self.design.constant_features]:
            warn(f"The prior on the constant {named('feature', constant)} is unused; coef is 0.")
        return self.given

    def variables(self, rows: Rows) -> dict[str, Tensor]:
        import pymc as pm

        (mean, root), (location, sd, lever), variables = self._of_slopes, self._of_bias, {}
        if self.design.width:
            slopes = pm.MvNormal("weights", mean, chol=root, **self._axes("weights"))
            variables["weights"], location = slopes, location + slopes @ lever
        return variables | {"bias": pm.Normal("bias", location, sd, **self._axes("bias"))}

    def log_density(self, theta: Array) -> Array:
        mean, whiten = self._whitening
        return -np.square((theta - mean) @ whiten.T).sum(axis=(1, 2)) / 2

    def derivatives(self, theta: Array) -> Derivatives:
        mean, whiten = self._whitening
        curvature = np.kron(np.eye(self.contrasts), whiten.T @ whiten)
        gradient = (mean - theta) @ whiten.T @ whiten
        return Derivatives(self.log_density(theta[None])[0], gradient.ravel(), curvature)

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
        if not given:
            return super()._describe_bias()
        return "intercept ~ Normal({:g}, {:g})".format(*given)

    def _describe_slopes(self) -> list[str]:
        coef = self.given.coef or {}
        lines = [f"coef[{name}] ~ Normal({mean:g}, {sd:g})" for name, (mean, sd) in coef.items()]
        (rest,) = super()._describe_slopes()
        return [*lines, f"any other {rest}"] if coef else [rest]

    @cached_property
    def _to_coef(self) -> Array:
        """The matrix (standardised feature, feature) from slopes to the user's coefficients."""
        return self.design.coefficients(np.eye(self.design.width))

    @cached_property
    def _of_slopes(self) -> tuple[Array, Array]:
        """Their mean, and the Cholesky factor of their covariance."""
        design, coef = self.design, self.given.coef or {}
        names = [name for name in coef if name not in design.constant_features]
        means, sds = np.reshape([coef[name] for name in names], (-1, 2)).T
        to_named = self._to_coef[:, [design.features.index(name) for name in names]]
        # Lengths are taken out first, since the user's units may differ by any factor.
        lengths = np.abs(to_named).max(axis=0, initial=0.0)
        unit = to_named / lengths
        back = unit @ symmetric_inverse(unit.T @ unit)
        free = self.given.scale**2 * (np.eye(design.width) - back @ unit.T)
        spread = back * (sds / lengths)
        return back @ (means / lengths), np.linalg.cholesky(free + spread @ spread.T)

    @property
    def _of_bias(self) -> tuple[np.float64, np.float64, Array]:
        """The location, sd and lever of bias ~ Normal(location + slopes . lever, sd)."""
        location, sd = np.array(
            self.given.intercept or (0.0, self.given.intercept_scale), dtype=float
        )
        lever = self._to_coef @ self.design.centre
        return location, sd, lever if self.given.intercept else np.zeros_like(lever)

    @cached_property
    def _whitening(self) -> tuple[Array, Array]:
        """The mean of a contrast's theta, and W such that W (theta - mean) is standard normal."""
        (mean, root), (location, sd, lever) = self._of_slopes, self._of_bias
        whiten = linalg.block_diag(1 / sd, np.linalg.inv(root))
        whiten[0, 1:] = -lever / sd
        return np.append(location + mean @ lever, mean), whiten
