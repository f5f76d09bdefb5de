"""What some models offer beyond `Model`. A model has a capability by having its methods.

The contract test holds each shortcut to the PyMC model. Without one, that model itself is used.
"""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple, Protocol, runtime_checkable

import numpy as np
from numpy.random import Generator

from bayesclf._core.numerics import Array, Matrix
from bayesclf._data.rows import Rows
from bayesclf._inference.fast_density import FastDensity
from bayesclf._inference.protocol import Model, Parameters


class RowScorer(Protocol):
    @property
    def numbers_per_row(self) -> int:
        """Roughly the memory for one row and draw."""

    def __call__(self, x: Matrix, p: Array, shares: Array | None) -> Array:
        """Log scores (draw, row, class), from the predictive p (row, class) and known shares."""


class LaplaceTarget(NamedTuple):
    """A log posterior over one unconstrained vector, and its shape at the mode."""

    mode: Array  # (size,)
    curvature: Array  # (size, size): minus the Hessian
    log_density: Callable[[Array], Array]  # of vectors (draw, size), up to a constant
    parameters: Callable[[Array], Parameters]  # at vectors (..., size)
    # The gradient and the curvature, each averaged over vectors (draw, size), if that is cheap
    averages: Callable[[Array], tuple[Array, Array]] | None = None


class ClosedForm(Protocol):
    """A posterior that its sufficient statistics define."""

    @property
    def statistics(self) -> Mapping[str, Array]: ...

    @property
    def class_proportions(self) -> Array:
        """The posterior mean of the class prior."""

    @property
    def log_evidence(self) -> float:
        """log p(X, y) in the user's units; NaN under an improper prior."""

    def draw(self, rng: Generator, size: int) -> Parameters:
        """Independent draws, along the first axis."""

    def log_predictive(self, x: Matrix, removed: Array | None = None) -> Array:
        """log p(x, k | data) as (row, class), less any `log_constant` of the model.

        For training rows, `removed` (row, class) says how much of the row itself to take out of
        the data first. It is zero outside the row's own class.
        """


@runtime_checkable
class ChecksData(Protocol):
    def check_data(self, rows: Rows) -> None:
        """Refuse rows that leave no unique mode, and warn of any that do not suit the model."""


@runtime_checkable
class HasMode(Protocol):
    def mode(self, rows: Rows) -> Parameters: ...


@runtime_checkable
class HasLaplace(Protocol):
    def laplace_target(self, rows: Rows) -> LaplaceTarget | None:
        """The density and its Hessian, or None if there is no shortcut under this prior."""


@runtime_checkable
class HasStandardErrors(Protocol):
    @property
    def information_shapes(self) -> dict[str, tuple[int, ...]]: ...

    def information(self, rows: Rows, mode: Parameters) -> dict[str, Array]:
        """What `standard_errors` needs of the rows under a flat prior; empty if it has none."""

    def standard_errors(self, mode: Parameters, information: Parameters) -> Parameters:
        """Those of the `estimates` that have any, in the user's units."""


@runtime_checkable
class HasCovarianceRoot(Protocol):
    def covariance_root(self, rows: Rows, mode: Parameters) -> Array | None:
        """Of the `weights` at the mode, shaped like so many draws of them, if there is one."""


@runtime_checkable
class HasFastModel(Protocol):
    def fast_model(self, rows: Rows) -> Any:
        """A PyMC model of the same variables and density, which is quicker to evaluate."""


@runtime_checkable
class HasFastDensity(Protocol):
    def fast_density(self, rows: Rows) -> FastDensity | None:
        """What NUTS needs, without PyMC; or None if these rows or this prior do not allow that.

        That of a hierarchical model must be in coordinates that have no funnel.
        """


@runtime_checkable
class HasInitialPoint(Protocol):
    def initial_point(self, rows: Rows) -> Parameters:
        """Rough values of some free variables, from which an optimiser or sampler sets out."""


@runtime_checkable
class HasBoundaryMode(Protocol):
    def snap_to_boundary(self, parameters: Parameters, rows: Rows) -> Parameters:
        """Put on the boundary what an optimiser can only approach, such as a probability of 0."""


@runtime_checkable
class Conjugate(Protocol):
    def conjugate(self, rows: Rows) -> ClosedForm | None:
        """The posterior in closed form, if these rows give it one."""

    def conjugate_from(self, statistics: Mapping[str, Array]) -> ClosedForm: ...


@runtime_checkable
class HasLogConstant(Protocol):
    def log_constant(self, x: Matrix) -> Array:
        """The part of each row's log score that no parameter affects."""


@runtime_checkable
class HasLinearForm(Protocol):
    def linear_form(self, draws: Parameters) -> tuple[Array, Array] | None:
        """Slopes (draw, class, column) on the design matrix, and intercepts (draw, class).

        Under each draw they give a complete row's log scores up to a constant. If this model's are
        not linear, or would lose digits in that form, it gives None.
        """


@runtime_checkable
class UpdatesByRow(Protocol):
    def with_row(self, conjugate: ClosedForm, x: Matrix, k: int) -> ClosedForm:
        """A conjugate posterior after one more row, of class k."""


@runtime_checkable
class DrawsGivenRow(Protocol):
    def given_row(self, conjugate: ClosedForm, size: int, seed: int) -> RowScorer:
        """Exact draws of each row's scores, given its own features."""


@runtime_checkable
class Generative(Model, Protocol):
    def simulate(self, draws: Parameters, y: Array, totals: Array, rng: Generator) -> Array:
        """Rows (draw, row, ...) of the matrix, for classes y (draw, row) and count totals."""


@runtime_checkable
class SamplesPrior(Protocol):
    def draw_prior(self, rows: Rows, rng: Generator, size: int) -> Parameters | None:
        """Independent draws, or None if this prior cannot give them."""


@runtime_checkable
class TunablePrior(Protocol):
    def with_prior_times(self, factor: float) -> Model | None:
        """The model whose prior has `factor` times the information, if it has a strength."""


@runtime_checkable
class PriorLeaks(Protocol):
    def prior_leak(self, rows: float) -> float:
        """Roughly the nats by which a prior scaled to so many rows flatters leave-one-out."""


@runtime_checkable
class HasUserCode(Protocol):
    def describe_variables(self) -> dict[str, Any]:
        """What was learnt by running the code, as metadata."""

    def identify_code(self, draws: Parameters) -> tuple[dict[str, Any], Array]:
        """Metadata and a few scores, by which a file can find the code and tell if it changed."""


def is_generative(model: Model) -> bool:
    """Whether its scores are log p(x, k), as it says by an attribute."""
    return getattr(model, "generative", False)


def linear_form(model: Model, draws: Parameters) -> tuple[Array, Array] | None:
    return model.linear_form(draws) if isinstance(model, HasLinearForm) else None


def class_positions(model: Model) -> Array:
    """Where each class stands in the model's parameters and in its PyMC model's labels."""
    positions = getattr(model, "class_positions", None)
    return np.arange(model.classes) if positions is None else positions


def is_hierarchical(model: Model) -> bool:
    """Whether some parameters are the scales of others, which makes the posterior a funnel."""
    return getattr(model, "hierarchical", False)


def numbers_per_row(model: Any, x: Matrix) -> int:
    """Roughly the most memory that scoring one row under one draw needs, in numbers."""
    return model.numbers_per_row(x) if hasattr(model, "numbers_per_row") else model.classes
