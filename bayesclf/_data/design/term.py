"""What a design asks of a term. A new kind of term is a subclass of one of the three below.

A term is a frozen dataclass. Its fields after `schema` go into model files, so must be numbers,
arrays, text or tuples of other terms. To open files, `state` must import the term's own file.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import ClassVar, NamedTuple, Self, TypeAlias

import numpy as np
from scipy import sparse

from bayesclf._core.numerics import Array, Tensor
from bayesclf._data.lazy import Ranges
from bayesclf._data.schema import Schema

# From some rows of the table (row, column) to a term's columns of the design matrix (row, width)
Encoder: TypeAlias = Callable[[Array], Array]

TERM_KINDS: dict[str, type["Term"]] = {}
# The kind of scale that has a half-normal prior of its own. Those of any other kind share theirs.
GROUP_SCALE = "group"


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

    @property
    def label(self) -> str:
        """What summaries and plots call it."""
        return ":".join(map(self.schema.name, self.columns))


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
    A *dense* term has few, and every row has some of each, so its columns are Z itself.
    """

    prior_scale: float
    sd: float  # NaN until the model has learnt it; only a rough value unless it is fixed
    fixed: bool

    dense: ClassVar[bool] = False
    # Whether a summary gives its `variance`, in place of each effect
    is_summarised: ClassVar[bool] = False

    @property
    @abstractmethod
    def dim(self) -> str:
        """The dim of the effects."""

    @property
    @abstractmethod
    def labels(self) -> list[str]:
        """A name for each effect."""

    @abstractmethod
    def z_matrix(self, encoded: Array) -> ZMatrix:
        """From its own columns of the matrix."""

    @property
    def stem(self) -> str:
        """What the names of its variables start with, as in <stem>_effect and <stem>_sd."""
        return self.dim

    @property
    def parameter(self) -> str:
        """The name of the effects in the PyMC model."""
        return f"{self.stem}_standardised"

    @property
    def sd_parameter(self) -> str:
        return f"{self.stem}_sd"

    @property
    def coords(self) -> dict[str, list[str]]:
        return {self.dim: self.labels}

    @property
    def group_size(self) -> int:
        """The effects come in runs of this many, and no row has effects of two runs."""
        return len(self.labels)

    @property
    def needed(self) -> Array:
        """The columns in which a missing cell must be imputed, as that of a group need not."""
        return np.empty(0, dtype=int)

    @property
    def scale_kinds(self) -> list[str]:
        """For each effect, the kind of its scale. A scale is learnt for each kind in each term."""
        return [GROUP_SCALE] * len(self.labels)

    def with_scales(self, scales: Array) -> Self:
        """The term of one sd that is equal to this one with these sds (effect,)."""
        return replace(self, sd=float(scales[0]))

    def in_user_units(self, effects: Tensor) -> tuple[tuple[str, ...], Tensor] | None:
        """Dims and values (..., dims, k) from effects (..., effect, k), if they can be read."""
        return (self.dim,), effects

    def variance(self, effects: Tensor) -> Tensor:
        """That of its part of the log-odds in training, from effects (..., effect, contrast)."""
        raise NotImplementedError

    def describe(self) -> list[str]:
        """Its prior, as lines of text."""
        sd = f"= {self.sd:.4g}" if self.fixed else f"~ HalfNormal({self.prior_scale:g})"
        return [f"{self.description} ~ Normal(0, {self.sd_parameter})", f"{self.sd_parameter} {sd}"]

    @property
    def description(self) -> str:
        """What one effect is."""
        return f"each {self.stem}_effect"


class Offset(Term):
    """A known part of the log-odds, with no parameter. It has a column for each contrast."""
