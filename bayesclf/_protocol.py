"""What inference, prediction and storage may ask of a model."""

from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol, TypeAlias

from bayesclf._data.rows import Rows
from bayesclf._data.schema import Schema
from bayesclf._numerics import Array, Matrix, Tensor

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


class Model(Protocol):
    """An immutable value that builds a PyMC model and scores rows without it.

    Parameters are in working units, and named as the PyMC model names them.
    """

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
        """Check a table, and give it in working units."""

    def build(self, rows: Rows, part: str = "") -> "pm.Model":
        """The definition of the model: on its own, or as a named part of the open PyMC model."""

    def scorer(self, draws: Parameters) -> Scorer:
        """A function that scores prepared rows under parameters with a leading axis of draws."""

    def numbers_per_row(self, x: Matrix) -> int:
        """Roughly the memory that scoring needs for one row and draw, in numbers."""

    def estimates(self, parameters: Mapping[str, Tensor], xp: Any) -> Estimates:
        """Parameters in the user's units; `xp` is numpy or pytensor.tensor."""

    def check_estimable(self, rows: Rows) -> None:
        """Where the prior is flat, refuse data that leave no unique mode."""

    def start(self, rows: Rows) -> Parameters:
        """Rough values of some free variables, from which an optimiser or sampler sets out."""

    def mode(self, rows: Rows) -> Parameters:
        """A shortcut to the mode of the PyMC model."""

    def settle(self, parameters: Parameters, rows: Rows) -> Parameters:
        """Put on the boundary what an optimiser can only approach, such as a probability of 0."""

    def describe_prior(self) -> list[str]:
        """The prior, as lines of text."""

    def state(self) -> dict[str, Array]:
        """What the model learnt of the data's scale, for storage."""
