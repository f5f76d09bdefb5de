"""What every model provides. What only some do is in `capabilities`."""

from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol, Self, TypeAlias

from bayesclf._core.numerics import Array, Matrix, Tensor
from bayesclf._data.design.term import Term
from bayesclf._data.rows import Rows
from bayesclf._data.schema import Schema

if TYPE_CHECKING:
    import pymc as pm

# Naming a factor L so in a PyMC graph promises that cholesky(L @ L.T) is L.
CHOLESKY_FACTOR = "cholesky_factor"

Parameters: TypeAlias = Mapping[str, Array]
# name -> (dims, values); the values may have leading axes of draws that the dims leave out
Labelled: TypeAlias = dict[str, tuple[tuple[str, ...], Tensor]]
Estimates: TypeAlias = Labelled


class Scores(NamedTuple):
    """Log scores in two parts, so that far rows keep the differences between classes.

    Their sum is log p(x, k) for a generative model and log p(k | x) otherwise.
    """

    relative: Array  # (draw, row, class)
    common: Array  # (row,)


Scorer: TypeAlias = Callable[[Matrix], Scores]


class Stored(NamedTuple):
    """What a model file holds of a model."""

    schema: Schema
    terms: tuple[Term, ...]
    classes: int
    prior: Any
    state: Mapping[str, Array]
    metadata: Mapping[str, Any]
    arguments: Mapping[str, Any]  # of the estimator


class Model(Protocol):
    """An immutable value that builds a PyMC model and scores rows without it.

    Rows are those of its design's matrix. Parameters are on the scale of the standardised
    features, and named as the PyMC model names them.
    """

    @property
    def design(self) -> Any:
        """A `Design`, which for a model of the features too is an `InvertibleDesign`."""

    @property
    def classes(self) -> int: ...

    @property
    def prior(self) -> Any:
        """An object from `bayesclf.priors`, or None if it is flat."""

    @property
    def shapes(self) -> dict[str, tuple[int, ...]]:
        """The shape of each parameter."""

    @property
    def coords(self) -> dict[str, list[str]]:
        """Labels along each dim of its variables, except the classes and the rows."""

    def build(self, rows: Rows, part: str = "") -> "pm.Model":
        """The definition of the model: on its own, or as a named part of the open PyMC model."""

    def data(self, rows: Rows) -> Labelled:
        """What the data containers of that model hold for these rows."""

    def free_variables(self, parameters: Parameters) -> Labelled:
        """That model's free variables and the parameters themselves, from the parameters."""

    def scorer(self, draws: Parameters, *, with_common: bool = True) -> Scorer:
        """A function that scores rows under parameters with a leading axis of draws.

        Unless `with_common`, all the scores of a row may be off by one constant.
        """

    def estimates(self, parameters: Mapping[str, Tensor], xp: Any) -> Estimates:
        """Parameters in the user's units; `xp` is numpy or pytensor.tensor."""

    def describe_prior(self) -> list[str]:
        """The prior, as lines of text."""

    def state(self) -> dict[str, Array]:
        """What the model learnt from the data, besides its design and its parameters."""

    @classmethod
    def restore(cls, stored: Stored) -> Self: ...
