"""What a design asks of a term. A new kind of term is a subclass of one of the three below.

A term is a frozen dataclass. Its fields after `schema` go into model files, so must be numbers or
arrays. Whatever builds a design must import the term's file, and so must `state`, to open files.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import ClassVar, NamedTuple, TypeAlias

import numpy as np
from scipy import sparse

from bayesclf._core.numerics import Array, Tensor
from bayesclf._data.lazy import Ranges
from bayesclf._data.schema import Schema

# From some rows of the table (row, column) to a term's columns of the design matrix (row, width)
Encoder: TypeAlias = Callable[[Array], Array]

TERM_KINDS: dict[str, type["Term"]] = {}


@dataclass(frozen=True)
class Term(ABC):
    schema: Schema
    columns: Array  # those of the table that it reads

    kind: ClassVar[str]  # its name in model files

    def __init_subclass__(cls) -> None:
        if "kind" in vars(cls):
            TERM_KINDS[cls.kind] = cls

    @property
    @abstractmethod
    def width(self) -> int:
        """How many columns of the design matrix it fills."""

    @abstractmethod
    def encoder(self, ranges: Ranges) -> Encoder:
        """For a table with these ranges. What depends on a missing cell is NaN."""


@dataclass(frozen=True)
class FixedEffect(Term):
    """Features that have a coefficient each, under the model's prior on coefficients.

    Its columns of the matrix are standardised, which is what gives that prior its scale.
    """

    centre: Array  # (feature,): the user's features where the standardised ones are 0

    @property
    @abstractmethod
    def features(self) -> list[str]:
        """The names under which the user sees its coefficients."""

    @abstractmethod
    def coefficients(self, slopes: Tensor) -> Tensor:
        """Slopes (..., width) on its standardised features, in the user's units (..., feature)."""

    @property
    def sources(self) -> list[tuple[int, ...]]:
        """The columns behind each feature. Features with the same ones share a prior scale."""
        return [tuple(self.columns.tolist())] * len(self.centre)


class ZMatrix(NamedTuple):
    """The Z of a mixed model X b + Z u, as the positions and values (row, entry) that are not 0."""

    positions: Array
    values: Array
    on_new_effect: Array  # (row,): the value for an effect that training never saw, or 0

    def times(self, effects: Tensor) -> Tensor:
        """The parts (..., row, contrast) of the scores, from effects (..., effect, contrast)."""
        pairs = zip(self.positions.T, self.values.T, strict=True)
        return sum(effects[..., at, :] * values[:, None] for at, values in pairs)

    def as_sparse(self, effects: int) -> sparse.csr_array:
        """The same as a matrix (row, effect)."""
        rows = np.indices(self.values.shape)[0]
        entries = self.values.ravel(), (rows.ravel(), self.positions.ravel())
        return sparse.csr_array(entries, shape=(len(rows), effects))


@dataclass(frozen=True)
class RandomEffect(Term):
    """Effects ~ Normal(0, sd), with sd ~ HalfNormal(prior_scale) unless it is fixed.

    There may be thousands, so the matrix holds only what `z_matrix` needs to find a row's own.
    """

    prior_scale: float
    sd: float  # NaN until the model has learnt it; only a rough value unless it is fixed
    fixed: bool

    @property
    @abstractmethod
    def dim(self) -> str:
        """The dim of the effects. The user sees them as <dim>_effect, and sd as <dim>_sd."""

    @property
    @abstractmethod
    def labels(self) -> list[str]:
        """A name for each effect."""

    @abstractmethod
    def z_matrix(self, encoded: Array) -> ZMatrix:
        """From its own columns of the matrix."""

    @property
    def parameter(self) -> str:
        """The name of the effects in the PyMC model."""
        return f"{self.dim}_standardised"

    @property
    def sd_parameter(self) -> str:
        return f"{self.dim}_sd"

    @property
    def description(self) -> str:
        """What one effect is, for the summary of the prior."""
        return f"each {self.dim}_effect"


class Offset(Term):
    """A known part of the log-odds, with no parameter. It has a column for each class but one."""
