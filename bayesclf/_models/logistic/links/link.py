"""What a logistic model asks of its link."""

from collections.abc import Mapping
from typing import Any, NamedTuple, Protocol

from numpy.random import Generator

from bayesclf._core.numerics import Array, Tensor
from bayesclf._inference.protocol import Estimates, Labelled, Parameters
from bayesclf._models.shared.newton import Derivatives


class RowDerivatives(NamedTuple):
    """Those of the weighted log-likelihood of some rows. Curvatures are minus the second ones."""

    slopes: Array  # (contrast, row): in each row's linear predictor
    curvatures: Array  # (contrast, contrast, row)
    own: Derivatives  # in the link's own parameters, with the value of the whole
    cross: Array  # (own, row): the curvature in those and the predictor, of which there is then one


class Link(Protocol):
    """A link may have parameters of its *own*, which `own` holds along its last axis."""

    @property
    def contrasts(self) -> int:
        """The number of linear predictors."""

    @property
    def size(self) -> int:
        """The number of its own parameters."""

    @property
    def shapes(self) -> dict[str, tuple[int, ...]]: ...

    @property
    def coords(self) -> dict[str, list[str]]: ...

    def logits(self, linear: Tensor, parameters: Mapping[str, Tensor], xp: Any) -> Tensor:
        """Log probabilities (..., row, class) up to a constant, from (..., row, contrast)."""

    def log_odds(self, weights: Array, parameters: Parameters) -> tuple[Array, float]:
        """The slopes (contrast,) on the predictors, and the constant, of a `Contrast`'s weights."""

    def derivatives(self, linear: Array, own: Array, y: Array, weights: Array) -> RowDerivatives:
        """At predictors (contrast, row)."""

    def start(self, proportions: Array) -> tuple[Array, Array]:
        """The bias and own parameters that give every row these probabilities."""

    def named(self, own: Array) -> dict[str, Array]: ...

    def log_prior(self, own: Array) -> Array:
        """Up to a constant; -inf if they are impossible."""

    def prior_derivatives(self, own: Array) -> Derivatives: ...

    def variables(self) -> dict[str, Tensor]:
        """Its own parameters, in the open PyMC model."""

    def free_variables(self, parameters: Parameters) -> Labelled: ...

    def draw_prior(self, rng: Generator, size: int) -> Parameters: ...

    def describe_prior(self) -> list[str]: ...

    def estimates(self, model: Any, parameters: Mapping[str, Tensor], xp: Any) -> Estimates:
        """The model's bias and weights, and its own parameters, in the user's units."""

    def by_class(self, effects: Tensor) -> tuple[tuple[str, ...], Tensor]:
        """The last dims and the values that the user sees, of effects (..., contrast)."""
