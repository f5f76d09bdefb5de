"""Defaults for the optional duties of a model."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy import sparse

from bayesclf._data.coding import Coding
from bayesclf._data.rows import Rows
from bayesclf._data.schema import Schema
from bayesclf._errors import InputError
from bayesclf._numerics import Array, Matrix, Tensor, ratio
from bayesclf._protocol import Estimates, Parameters
from bayesclf.priors import NormalInverseWishart

if TYPE_CHECKING:
    import pandas as pd

CLASS_PRIOR_TEXT = "class_prior ~ Dirichlet(1, ..., 1), which is flat"


@dataclass(frozen=True)
class CodedModel:
    """A model of `classes` classes on dense features in working units."""

    coding: Coding
    classes: int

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

    def numbers_per_row(self, x: Matrix) -> int:
        return self.classes * (1 + self.coding.width)

    def log_jacobian(self, x: Matrix) -> Array:
        """What turns each row's log density in working units into the user's."""
        return self.coding.log_jacobian(x)

    def start(self, rows: Rows) -> Parameters:
        return {}

    def settle(self, parameters: Parameters, rows: Rows) -> Parameters:
        return parameters

    def state(self) -> dict[str, Array]:
        return self.coding.state()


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


def within_class_coding(schema: Schema, rows: Rows, columns: Array) -> tuple[Coding, float]:
    """Working units of pooled within-class deviations, and the largest overall variance in them.

    Scaled to the overall variance instead, a prior would swamp classes that are tight and apart.
    """
    overall = Coding.learn(schema, rows, columns)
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
