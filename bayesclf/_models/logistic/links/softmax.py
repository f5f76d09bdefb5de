"""The link for classes that have no order: p = softmax(linear B). It has no parameters."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.random import Generator

from bayesclf._core.numerics import Array, Tensor, log_normalise
from bayesclf._inference.protocol import Estimates, Labelled, Parameters
from bayesclf._models.logistic.density import class_basis
from bayesclf._models.logistic.links.link import RowDerivatives
from bayesclf._models.shared.linear import linear_estimates
from bayesclf._models.shared.newton import Derivatives


@dataclass(frozen=True)
class Softmax:
    classes: int

    size = 0

    @property
    def contrasts(self) -> int:
        return self.classes - 1

    @property
    def shapes(self) -> dict[str, tuple[int, ...]]:
        return {}

    @property
    def coords(self) -> dict[str, list[str]]:
        return {}

    def logits(self, linear: Tensor, parameters: Mapping[str, Tensor], xp: Any) -> Tensor:
        return linear @ class_basis(self.classes)

    def log_odds(self, weights: Array, parameters: Parameters) -> tuple[Array, float]:
        return class_basis(self.classes) @ weights, 0.0

    def derivatives(self, linear: Array, own: Array, y: Array, weights: Array) -> RowDerivatives:
        basis = class_basis(self.classes)
        log_p = log_normalise((basis.T @ linear).T).T
        p = np.exp(log_p)
        mean = basis @ p
        # As deviations from the mean, so that a class of probability near 1 loses no digits
        deviations = basis[:, :, None] - mean[:, None]
        curvatures = np.einsum("akr,bkr->abr", deviations * (p * weights), deviations)
        value = float(weights @ log_p[y, np.arange(len(y))])
        whole = self.prior_derivatives(own)._replace(value=value)
        slopes = (basis.take(y, axis=1) - mean) * weights
        return RowDerivatives(slopes, curvatures, whole, np.empty((0, len(y))))

    def start(self, proportions: Array) -> tuple[Array, Array]:
        log_proportions = np.log(np.maximum(proportions, 1e-12))
        return 2 * class_basis(self.classes) @ log_proportions, np.empty(0)

    def named(self, own: Array) -> dict[str, Array]:
        return {}

    def log_prior(self, own: Array) -> Array:
        return np.zeros(own.shape[:-1])

    def prior_derivatives(self, own: Array) -> Derivatives:
        return Derivatives(0.0, np.empty(0), np.empty((0, 0)))

    def variables(self) -> dict[str, Tensor]:
        return {}

    def free_variables(self, parameters: Parameters) -> Labelled:
        return {}

    def draw_prior(self, rng: Generator, size: int) -> Parameters:
        return {}

    def describe_prior(self) -> list[str]:
        return []

    def estimates(self, model: Any, parameters: Mapping[str, Tensor], xp: Any) -> Estimates:
        slopes, intercepts = model.linear_scores(parameters, xp)
        return linear_estimates(model, slopes, intercepts, xp)

    def by_class(self, effects: Tensor) -> tuple[tuple[str, ...], Tensor]:
        if self.classes == 2:
            return (), effects[..., 0]
        return ("class",), effects @ class_basis(self.classes)
