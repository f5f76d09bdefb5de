"""Defaults for the optional duties of a model."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np
from numpy.random import Generator
from scipy import sparse

from bayesclf._data.coding import Coding
from bayesclf._data.lazy import column_ranges, mapped, split_missing
from bayesclf._data.rows import Products, Rows
from bayesclf._data.schema import Schema
from bayesclf._errors import InputError
from bayesclf._models.conjugate import Factor, Product
from bayesclf._numerics import Array, Matrix, Tensor, ratio
from bayesclf._protocol import Conjugate, Estimates, Expansion, Parameters, RowScorer
from bayesclf.priors import NormalInverseWishart

if TYPE_CHECKING:
    import pandas as pd

CLASS_PRIOR_TEXT = "class_prior ~ Dirichlet(1, ..., 1), which is flat"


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
        prepared = replace(rows, cells=self.prepare(rows.cells, index))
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
class ConjugateModel(CodedModel, ABC):
    """A generative model whose normal features have a normal-inverse-Wishart prior."""

    prior: NormalInverseWishart | None
    spread: float  # the largest overall variance of a feature, in working units

    generative = True

    @abstractmethod
    def tally(self, rows: Rows) -> dict[str, Array]:
        """The sufficient statistics of the features, and the rows' summed log constants."""

    @abstractmethod
    def factors(self, tallies: Mapping[str, Array]) -> list[Factor]:
        """The posterior of the features' parameters."""

    @property
    def modelled(self) -> Array:
        return self.coding.columns[self.coding.scale > 0]

    @property
    def count_vector(self) -> Array:
        return np.empty(0, dtype=int)

    def totals(self, table: Matrix) -> Array:
        return split_missing(table[:, self.count_vector])[0].sum(axis=1)

    @property
    def proper_prior(self) -> bool:
        return self.prior is not None or not self.coding.width

    def conjugate(self, rows: Rows) -> Product | None:
        return self.conjugate_from(self._all_tallies(rows))

    def with_prior_times(self, factor: float) -> Self | None:
        if self.prior is None:
            return None
        rows = {name: factor * v for name, v in vars(self.prior).items() if name.endswith("_rows")}
        return replace(self, prior=replace(self.prior, **rows))

    def table(self, x: Array) -> Array:
        return self.coding.decode(x)

    def conjugate_from(self, tallies: Mapping[str, Array]) -> Product:
        return Product(self.factors, tallies, self.proper_prior)

    def draw_prior(self, rows: Rows, rng: Generator, size: int) -> Parameters | None:
        if not self.proper_prior:
            return None
        return self.conjugate_from(self._all_tallies(rows)).prior.draw(rng, size)

    def state(self) -> dict[str, Array]:
        return self.coding.state() | {"spread": np.array(self.spread)}

    def _all_tallies(self, rows: Rows) -> dict[str, Array]:
        tallies = {"class_sizes": rows.class_sizes} | self.tally(rows)
        return {name: np.asarray(values) for name, values in tallies.items()}

    @property
    def _n0(self) -> float:
        return self.prior.covariance_rows if self.prior else 0.0

    @property
    def _kappa(self) -> float:
        return self.prior.mean_rows / self.spread if self.prior else 0.0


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
        coef = self.coding.slopes(slopes, xp)
        intercept = levels - (coef * self.coding.centre).sum(axis=-1)
        return {"coef": ((*dims, "feature"), coef), "intercept": (dims, intercept)}


def refuse_sparse(table: Matrix) -> None:
    if sparse.issparse(table):
        raise InputError(
            "Only NaiveBayes with families='bernoulli', 'multinomial' or 'poisson' takes sparse "
            "input. Choose one of those, or pass X.toarray()."
        )


def within_class_coding(
    schema: Schema, rows: Rows, columns: Array, products: Products
) -> tuple[Coding, float]:
    """Working units of pooled within-class deviations, and the largest overall variance in them.

    Scaled to the overall variance instead, a prior would swamp classes that are tight and apart.
    """
    overall = Coding.learn(schema, rows, columns, products)
    within = overall.within_classes(rows)
    return within, float(np.square(ratio(overall.scale, within.scale)).max(initial=1.0))


def describe_normal_prior(
    prior: NormalInverseWishart | None, mean_rows: float, coding: Coding, d: int
) -> list[str]:
    if prior is None:
        return ["flat on each mean and precision"]
    rows = prior.covariance_rows
    return [
        f"covariance ~ InverseWishart({d + rows:g} degrees of freedom, {rows:g} diag(sd^2))",
        f"mean ~ Normal(overall mean, covariance / {mean_rows:.3g})",
        f"sd, pooled within classes: {coding.describe_scales()}",
    ]
