"""What inference, prediction and storage may ask of a model."""

from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol, TypeAlias

import numpy as np

from bayesclf._core.numerics import Array, Matrix, Tensor
from bayesclf._data.rows import Rows
from bayesclf._data.schema import Schema

if TYPE_CHECKING:
    import pandas as pd
    import pymc as pm

# Naming a factor L so in a PyMC graph promises that cholesky(L @ L.T) is L.
CHOLESKY_FACTOR = "cholesky_factor"

Parameters: TypeAlias = Mapping[str, Array]
# name -> (dims, values); the values may have leading axes of draws that the dims leave out
Estimates: TypeAlias = dict[str, tuple[tuple[str, ...], Tensor]]


class Scores(NamedTuple):
    """Log scores in two parts, so that far rows keep the differences between classes.

    Their sum is log p(x, k) for a generative model and log p(k | x) otherwise.
    """

    relative: Array  # (draw, row, class)
    offset: Array  # (row,)


Scorer: TypeAlias = Callable[[Matrix], Scores]
# Log scores (draw, row, class) from rows, their predictive probabilities, and any known shares
RowScorer: TypeAlias = Callable[[Matrix, Array, Array | None], Array]


class Conjugate(Protocol):
    """A posterior in closed form."""

    @property
    def tallies(self) -> Mapping[str, Array]:
        """The sufficient statistics that define it."""

    @property
    def class_shares(self) -> Array:
        """The posterior mean of the class prior."""

    @property
    def log_evidence(self) -> float:
        """log p(X, y) in the user's units; NaN under an improper prior."""

    def draw(self, rng: np.random.Generator, size: int) -> Parameters:
        """Independent draws, along the first axis."""

    def log_predictive(self, x: Matrix, removed: Array | None = None) -> Array:
        """log p(x, k | data) as (row, class), less the model's `log_constant`.

        For training rows, `removed` (row, class) says how much of the row itself to take out of
        the data first. It is zero outside the row's own class.
        """


class Expansion(NamedTuple):
    """A log posterior over one unconstrained vector, and its shape at the mode."""

    mode: Array  # (size,)
    curvature: Array  # (size, size): minus the Hessian
    log_density: Callable[[Array], Array]  # of vectors (draw, size), up to a constant
    parameters: Callable[[Array], Parameters]  # at vectors (..., size)
    # The gradient and the curvature, each averaged over vectors (draw, size), if that is cheap
    averages: Callable[[Array], tuple[Array, Array]] | None = None


class Model(Protocol):
    """An immutable value that builds a PyMC model and scores rows without it.

    Parameters are in working units, and named as the PyMC model names them.
    """

    @property
    def generative(self) -> bool:
        """Whether its scores are log p(x, k)."""

    @property
    def hierarchical(self) -> bool:
        """Whether some parameters are the scales of others, which makes the posterior a funnel."""

    @property
    def prior(self) -> Any:
        """An object from `bayesclf.priors`, or None if it is flat."""

    @property
    def classes(self) -> int: ...

    @property
    def schema(self) -> Schema:
        """The columns of the tables that the model takes."""

    @property
    def shapes(self) -> dict[str, tuple[int, ...]]:
        """The shape of each parameter."""

    @property
    def coords(self) -> dict[str, list[str]]:
        """Labels along each dim of `estimates`, except the classes."""

    @property
    def constant_features(self) -> list[str]:
        """Features whose estimates are fixed, because they never varied in training."""

    def prepare(self, table: Matrix, index: "pd.Index") -> Matrix:
        """Check a table, and give it in working units: lazily, if it is lazy."""

    def prepare_rows(self, rows: Rows, index: "pd.Index") -> Rows:
        """The same for the rows from which the model learnt its scales."""

    def build(self, rows: Rows, part: str = "") -> "pm.Model":
        """The definition of the model: on its own, or as a named part of the open PyMC model."""

    def build_brief(self, rows: Rows) -> "pm.Model":
        """A PyMC model of the same variables and density, which may be quicker to evaluate."""

    def scorer(self, draws: Parameters, *, offsets: bool = True) -> Scorer:
        """A function that scores prepared rows under parameters with a leading axis of draws.

        Without `offsets`, all the scores of a row may be off by one constant.
        """

    def log_constant(self, x: Matrix) -> Array:
        """The part of each row's log score that no parameter affects."""

    def numbers_per_row(self, x: Matrix) -> int:
        """Roughly the most memory that one row and draw needs, in numbers."""

    def estimates(self, parameters: Mapping[str, Tensor], xp: Any) -> Estimates:
        """Parameters in the user's units; `xp` is numpy or pytensor.tensor."""

    def check_estimable(self, rows: Rows) -> None:
        """Where the prior is flat, refuse data that leave no unique mode."""

    def start(self, rows: Rows) -> Parameters:
        """Rough values of some free variables, from which an optimiser or sampler sets out."""

    def mode(self, rows: Rows) -> Parameters | None:
        """A shortcut to the mode of the PyMC model, if there is one."""

    def settle(self, parameters: Parameters, rows: Rows) -> Parameters:
        """Put on the boundary what an optimiser can only approach, such as a probability of 0."""

    def expand(self, rows: Rows) -> Expansion | None:
        """A shortcut to the PyMC model's density and Hessian, if there is one."""

    def conjugate(self, rows: Rows) -> Conjugate | None:
        """The posterior in closed form, if these rows give it one."""

    def with_row(self, conjugate: Conjugate, x: Matrix, k: int) -> Conjugate | None:
        """That posterior after one more prepared row, of class k, if it has a closed form."""

    def given_row(self, conjugate: Conjugate, size: int, seed: int) -> RowScorer | None:
        """Exact draws of each row's scores given its own features, if there is a way to them."""

    def draw_prior(self, rows: Rows, rng: np.random.Generator, size: int) -> Parameters | None:
        """Independent draws from the prior, if it can give them."""

    def with_prior_times(self, factor: float) -> "Model | None":
        """The model whose prior has `factor` times the information, if it has a strength."""

    def describe_prior(self) -> list[str]:
        """The prior, as lines of text."""

    def state(self) -> dict[str, Array]:
        """What the model learnt of the data's scale, for storage."""


class GenerativeModel(Model, Protocol):
    @property
    def modelled(self) -> Array:
        """The columns that have a density. The rest are constant or ignored."""

    @property
    def count_vector(self) -> Array:
        """The columns that share out a total which is not modelled."""

    def totals(self, table: Matrix) -> Array:
        """That total in each row."""

    def simulate(
        self, draws: Parameters, y: Array, totals: Array, rng: np.random.Generator
    ) -> Array:
        """Prepared rows (draw, row, ...) for classes y (draw, row) and totals (row,)."""

    def table(self, x: Array) -> Array:
        """Undo `prepare` along the last axis, taking the nearest level of each category."""
