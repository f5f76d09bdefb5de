"""Conjugate posteriors, as products of independent factors.

Each factor is the prior of some parameters, updated by sufficient statistics. With statistics of
zero it is the prior itself, and the evidence is the ratio of the two normalising constants.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Protocol

import numpy as np
from scipy.special import gammaln

from bayesclf._core.numerics import Array, Matrix, safe_log
from bayesclf._inference.protocol import Parameters


class Factor(Protocol):
    def draw(self, rng: np.random.Generator, size: int) -> Parameters:
        """Independent draws, along the first axis."""

    def log_predictive(self, x: Matrix, removed: Array) -> Array:
        """This factor's part of log p(x, k), as (row, class). See `Conjugate.log_predictive`."""

    def log_normaliser(self) -> float:
        """The log of the integral of the density's kernel, up to a constant of the model."""


@dataclass(frozen=True)
class ConjugatePosterior:
    """A conjugate posterior. `update` gives its factors from sufficient statistics.

    Among those are `class_sizes`, and `log_constant`, the part of log p(X) free of parameters.
    """

    update: Callable[[Mapping[str, Array]], Sequence[Factor]]
    statistics: Mapping[str, Array]
    proper_prior: bool
    alpha: Array  # of the prior on the class shares

    @cached_property
    def _factors(self) -> Sequence[Factor]:
        return [
            ClassProportions(self.alpha + self.statistics["class_sizes"]),
            *self.update(self.statistics),
        ]

    @property
    def prior(self) -> "ConjugatePosterior":
        nothing = {name: np.zeros_like(values) for name, values in self.statistics.items()}
        return replace(self, statistics=nothing)

    def at_mode(self) -> "ConjugatePosterior":
        """The same, but predicting the normal features, the first factor, by their mode alone."""

        def update(statistics: Mapping[str, Array]) -> list[Factor]:
            normal: Any
            normal, *others = self.update(statistics)
            return [replace(normal, plug_in=True), *others]

        return replace(self, update=update)

    @property
    def class_proportions(self) -> Array:
        alpha = self.alpha + self.statistics["class_sizes"]
        return alpha / alpha.sum()

    @property
    def log_evidence(self) -> float:
        if not self.proper_prior:
            return np.nan
        pairs = zip(self._factors, self.prior._factors, strict=True)
        gain = sum(after.log_normaliser() - before.log_normaliser() for after, before in pairs)
        return float(gain + self.statistics["log_constant"])

    def draw(self, rng: np.random.Generator, size: int) -> Parameters:
        return {k: v for factor in self._factors for k, v in factor.draw(rng, size).items()}

    def log_predictive(self, x: Matrix, removed: Array | None = None) -> Array:
        if removed is None:
            removed = np.zeros((x.shape[0], len(self.class_proportions)))
        return np.sum([factor.log_predictive(x, removed) for factor in self._factors], axis=0)


@dataclass(frozen=True)
class ClassProportions:
    """class_prior ~ Dirichlet(alpha)."""

    alpha: Array

    def draw(self, rng: np.random.Generator, size: int) -> Parameters:
        return {"class_prior": rng.dirichlet(self.alpha, size)}

    def log_predictive(self, x: Matrix, removed: Array) -> Array:
        alpha = self.alpha - removed
        return safe_log(alpha / alpha.sum(axis=1, keepdims=True))

    def log_normaliser(self) -> float:
        return gammaln(self.alpha).sum() - gammaln(self.alpha.sum())
