"""Flat and normal priors on theta (contrast, 1 + d): a logistic model's bias and weights.

Every prior treats the contrasts between classes alike, and so those between a column's levels.
Renaming a class or a level therefore changes no prediction.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np
from numpy.random import Generator

from bayesclf._core.numerics import Array, Tensor
from bayesclf._data.design.design import Design
from bayesclf._data.rows import Rows
from bayesclf._inference.protocol import Labelled, Parameters
from bayesclf._models.shared.newton import Derivatives

DIMS = {"bias": ("contrast",), "weights": ("contrast", "input")}


@dataclass(frozen=True)
class CoefficientPrior:
    """A prior from `bayesclf.priors`, for standardised features. This base is the flat one."""

    given: Any
    design: Design
    contrasts: int

    hierarchical: ClassVar[bool] = False  # whether some of its variables are scales of others

    @property
    def shapes(self) -> dict[str, tuple[int, ...]]:
        return {"bias": (self.contrasts,), "weights": (self.contrasts, self.design.width)}

    @property
    def coords(self) -> dict[str, list[str]]:
        """Labels along the dims of its variables."""
        contrasts = [str(number + 1) for number in range(self.contrasts)]
        return {"contrast": contrasts, "input": self.design.standardised_names}

    @property
    def penalty(self) -> Array | None:
        """The precisions (1 + d,), if the entries are independent, normal and centred on zero."""
        return np.zeros(1 + self.design.width)

    def resolve_prior(self, rows: Rows) -> Any:
        """The given prior, checked against the training rows and with nothing left open."""
        return self.given

    def variables(self, rows: Rows) -> dict[str, Tensor]:
        """The parameters, in the open PyMC model."""
        import pymc as pm

        present = [name for name, shape in self.shapes.items() if 0 not in shape]
        return {name: pm.Flat(name, **self._axes(name)) for name in present}

    def free_variables(self, parameters: Parameters) -> Labelled:
        return {name: (dims, parameters[name]) for name, dims in DIMS.items()}

    def _axes(self, name: str) -> dict[str, Any]:
        """The arguments that give a PyMC variable the axes of this parameter."""
        return {"shape": self.shapes[name], "dims": DIMS[name]}

    def log_density(self, theta: Array) -> Array:
        """At theta (draw, contrast, 1 + d), up to a constant."""
        return np.zeros(len(theta))

    def derivatives(self, theta: Array) -> Derivatives:
        return Derivatives(0.0, np.zeros(theta.size), np.zeros((theta.size, theta.size)))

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
    def _slopes(self) -> dict[str, Tensor]: ...

    @abstractmethod
    def _describe_slopes(self) -> list[str]: ...

    @property
    def penalty(self) -> Array | None:
        return None

    def variables(self, rows: Rows) -> dict[str, Tensor]:
        import pymc as pm

        bias = pm.Normal("bias", 0.0, np.float64(self.given.intercept_scale), **self._axes("bias"))
        return {"bias": bias} | (self._slopes() if self.design.width else {})

    def times(self, factor: float) -> Any:
        scales = {k: v for k, v in vars(self.given).items() if k.endswith("scale")}
        return replace(self.given, **{name: v / factor**0.5 for name, v in scales.items()})

    def describe(self) -> list[str]:
        if not self.design.features:
            return [self._describe_bias()]
        scales = f"sd: {self.design.describe_scales()}"
        return [self._describe_bias(), *self._describe_slopes(), scales]

    def _describe_bias(self) -> str:
        return f"log-odds at the average row ~ Normal(0, {self.given.intercept_scale:g})"

    def _with_bias(self, slopes: Array, rng: Generator) -> dict[str, Array]:
        bias = rng.normal(0.0, self.given.intercept_scale, slopes.shape[:-1])
        return {"bias": bias, "weights": slopes}


class NormalPrior(ScaledPrior):
    """bias ~ Normal(0, intercept_scale) and weights ~ Normal(0, scale)."""

    @property
    def penalty(self) -> Array | None:
        return self.precisions

    def log_density(self, theta: Array) -> Array:
        return -(self.precisions * theta**2).sum(axis=(1, 2)) / 2

    def derivatives(self, theta: Array) -> Derivatives:
        precisions = np.tile(self.precisions, self.contrasts)
        value = self.log_density(theta[None])[0]
        return Derivatives(value, -precisions * theta.ravel(), np.diag(precisions))

    def draw(self, rng: Generator, size: int) -> Parameters:
        shape = (size, self.contrasts, len(self.precisions))
        return split(rng.normal(0.0, self.precisions**-0.5, shape))

    def _slopes(self) -> dict[str, Tensor]:
        import pymc as pm

        return {"weights": pm.Normal("weights", 0.0, self._scales, **self._axes("weights"))}

    def _describe_slopes(self) -> list[str]:
        return [f"coef of the log-odds ~ Normal(0, {self.given.scale:g} / sd)"]

    @property
    def precisions(self) -> Array:
        """Of the bias and of each weight."""
        scales = np.broadcast_to(self._scales, self.design.width)
        return np.append(self.given.intercept_scale, scales) ** -2

    @property
    def _scales(self) -> Any:
        """That of all the weights, or one for each."""
        return np.float64(self.given.scale)


def split(theta: Array) -> dict[str, Array]:
    return {"bias": theta[..., 0], "weights": theta[..., 1:]}
