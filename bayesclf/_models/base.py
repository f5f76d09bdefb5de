"""Defaults for the optional duties of a model."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
from scipy import sparse

from bayesclf._core.errors import InputError
from bayesclf._core.numerics import Array, Matrix, Tensor
from bayesclf._data.coding import Coding
from bayesclf._data.lazy import column_ranges, mapped, split_missing
from bayesclf._data.rows import Rows
from bayesclf._data.schema import Schema
from bayesclf._inference.protocol import Conjugate, Estimates, Expansion, Parameters, RowScorer

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True)
class CodedModel:
    """A model of `classes` classes on dense features in working units."""

    coding: Coding
    classes: int

    generative: ClassVar[bool] = False

    @property
    def schema(self) -> Schema:
        return self.coding.schema

    @property
    def coords(self) -> dict[str, list[str]]:
        return {"feature": self.coding.features}

    @property
    def constant_features(self) -> list[str]:
        return self.coding.constant_features

    def prepare(self, table: Matrix, index: "pd.Index") -> Matrix:
        refuse_sparse(table)
        return self.coding.encode(table)

    def prepare_rows(self, rows: Rows, index: "pd.Index") -> Rows:
        if (cells := self.prepare(rows.cells, index)) is rows.cells and not self.coding.width:
            return rows  # with the results of its earlier passes
        prepared = replace(rows, cells=cells)
        if self.coding.width:
            prepared.unscaled = self.coding.unscaled(rows)
        return prepared

    def numbers_per_row(self, x: Matrix) -> int:
        return self.classes * (1 + self.coding.width)

    def log_constant(self, x: Matrix) -> Array:
        return np.zeros(x.shape[0])

    def log_jacobian(self, x: Matrix) -> Array:
        """What turns each row's log density in working units into the user's."""
        return ~np.isnan(self._coded(x)) @ self.coding.log_jacobians

    @property
    def hierarchical(self) -> bool:
        return False

    def start(self, rows: Rows) -> Parameters:
        return {}

    def settle(self, parameters: Parameters, rows: Rows) -> Parameters:
        return parameters

    def expand(self, rows: Rows) -> Expansion | None:
        return None

    def conjugate(self, rows: Rows) -> Conjugate | None:
        return None

    def with_row(self, conjugate: Conjugate, x: Matrix, k: int) -> Conjugate | None:
        return None

    def given_row(self, conjugate: Conjugate, size: int, seed: int) -> RowScorer | None:
        return None

    def state(self) -> dict[str, Array]:
        return self.coding.state()

    def _imputed(self, table: Matrix) -> Matrix:
        """Working features with zero, which is the training mean, in the missing cells."""
        refuse_sparse(table)
        working = self.coding.encode(table)
        if not column_ranges(table).gaps.any():
            return working
        return mapped(working, lambda block: split_missing(block)[0], self.coding.width)

    def _coded(self, x: Matrix) -> Matrix:
        """The working features among prepared rows."""
        return x


@dataclass(frozen=True)
class PolynomialModel(CodedModel, ABC):
    """A model whose log class scores are linear or quadratic in the features."""

    @abstractmethod
    def linear_terms(self, parameters: Mapping[str, Tensor], xp: Any) -> tuple[Tensor, Tensor]:
        """The slopes (..., class, d) and levels (..., class) of the scores, in working units."""

    def linear_estimates(self, parameters: Mapping[str, Tensor], xp: Any) -> Estimates:
        """Linear class scores as log-odds for two classes, and as scores that sum to 0 for more."""
        slopes, levels = self.linear_terms(parameters, xp)
        dims: tuple[str, ...] = ()
        if self.classes == 2:
            slopes, levels = slopes[..., 1, :] - slopes[..., 0, :], levels[..., 1] - levels[..., 0]
        else:
            dims = ("class",)
            slopes = slopes - slopes.mean(axis=-2, keepdims=True)
            levels = levels - levels.mean(axis=-1, keepdims=True)
        coef, intercept = self.coding.coefficients(slopes, levels, xp)
        return {"coef": ((*dims, "feature"), coef), "intercept": (dims, intercept)}


def refuse_sparse(table: Matrix) -> None:
    if sparse.issparse(table):
        raise InputError(
            "Only NaiveBayes with families='bernoulli', 'multinomial' or 'poisson' takes sparse "
            "input. Choose one of those, or pass X.toarray()."
        )
