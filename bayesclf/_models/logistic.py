"""Logistic regression, which is softmax regression when there are more than two classes.

In working units, with K classes and the rows of B spanning the K-vectors that sum to zero:

    bias[c]      ~ Normal(0, intercept_scale)     c = 1, ..., K - 1
    weights[c]   ~ Normal(0, scale)
    y | x        ~ Categorical(softmax((bias + weights x) B))

B is orthogonal and scaled so that the log-odds of any two classes have exactly these prior
scales. No class is a reference, and for K = 2 the log-odds are bias + weights x.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from bayesclf import _limits
from bayesclf._data.coding import Coding
from bayesclf._data.lazy import column_ranges, mapped, split_missing
from bayesclf._data.rows import Rows
from bayesclf._data.schema import Schema
from bayesclf._models import base
from bayesclf._models.logistic_density import LogPosterior
from bayesclf._models.logistic_mode import newton
from bayesclf._models.separation import check_overlap, overlap_is_plain
from bayesclf._numerics import Array, Matrix, Tensor, contrasts, log_normalise, products_with_draws
from bayesclf._protocol import Estimates, Expansion, Parameters, Scorer, Scores
from bayesclf.priors import Normal

if TYPE_CHECKING:
    import pandas as pd
    import pymc as pm


@dataclass(frozen=True)
class Logistic(base.PolynomialModel):
    prior: Normal | None

    @classmethod
    def learn(cls, schema: Schema, rows: Rows, prior: Normal | None) -> "Logistic":
        base.refuse_sparse(rows.cells)
        return cls(Coding.learn(schema, rows, schema.used), len(rows.classes), prior)

    def build(self, rows: Rows, part: str = "") -> "pm.Model":
        import pymc as pm

        from bayesclf._models import building

        with building.new_model(self, rows, part) as model:
            variables = self._variables()
            linear = variables["bias"] + np.zeros((len(rows.y), 1))
            if self.coding.width:
                linear = variables["bias"] + rows.x @ variables["weights"].T
            observed = {"values": rows.y, "weights": rows.weights}
            if self.classes == 2:
                building.observe("y", pm.Bernoulli, logit_p=linear[:, 0], **observed)
            else:
                building.observe("y", building.softmax_choice, linear @ self._basis, **observed)
            building.add_estimates(self, variables)
        return model

    def build_brief(self, rows: Rows) -> "pm.Model":
        """The likelihood of all the rows is one operation."""
        import pymc as pm
        import pytensor.tensor as pt

        from bayesclf._models import building
        from bayesclf._models.logistic_operation import LogLikelihood

        with building.new_model(self, rows, "") as model:
            at = {"weights": pt.zeros(self.shapes["weights"])} | self._variables()
            pm.Potential("y", LogLikelihood(self._density(rows))(at["bias"], at["weights"])[0])
        return model

    def scorer(self, draws: Parameters, *, offsets: bool = True) -> Scorer:
        logits = products_with_draws(*self.linear_terms(draws, np))
        # Before draws are averaged, each must have its own normaliser.
        normalised = offsets or len(draws["bias"]) > 1
        return lambda x: Scores(
            log_normalise(logits(x)) if normalised else logits(x), np.zeros(len(x))
        )

    @property
    def shapes(self) -> dict[str, tuple[int, ...]]:
        return {"bias": (self.classes - 1,), "weights": (self.classes - 1, self.coding.width)}

    def prepare(self, table: Matrix, index: "pd.Index") -> Matrix:
        # Zero is the training mean, of a numeric column and of a column's dummies alike.
        working = super().prepare(table, index)
        if not column_ranges(table).gaps.any():
            return working
        return mapped(working, lambda block: split_missing(block)[0], self.coding.width)

    def numbers_per_row(self, x: Matrix) -> int:
        return self.classes

    def estimates(self, parameters: Mapping[str, Tensor], xp: Any) -> Estimates:
        return self.linear_estimates(parameters, xp)

    def polynomials(self, point: Parameters) -> tuple[Array, Array, Array]:
        """Each class's log score as x' A x + b' x + c, in the user's units."""
        slopes, levels = self.linear_terms(point, np)
        linear = self.coding.slopes(slopes)
        square = np.broadcast_to(0.0, (*linear.shape, linear.shape[1]))
        return square, linear, levels - linear @ self.coding.centre

    def check_estimable(self, rows: Rows) -> None:
        if self.prior is None and self.coding.width and not overlap_is_plain(self._density(rows)):
            check_overlap(rows, self.coding)

    def mode(self, rows: Rows) -> Parameters:
        return self._unpack(newton(self._density(rows)).ravel())

    def expand(self, rows: Rows) -> Expansion:
        _limits.HESSIAN.check((self.classes - 1) * len(self._penalty), "The model")
        theta = newton(density := self._density(rows))
        _, curvature = density.averages(theta.reshape(1, -1))
        return Expansion(theta.ravel(), curvature, density, self._unpack, density.averages)

    def draw_prior(self, rows: Rows, rng: np.random.Generator, size: int) -> Parameters | None:
        if self.prior is None:
            return None
        scales = np.tile(self._penalty**-0.5, self.classes - 1)
        return self._unpack(rng.normal(0.0, scales, (size, len(scales))))

    def with_prior_times(self, factor: float) -> "Logistic | None":
        if self.prior is None:
            return None
        scales = {name: scale / factor**0.5 for name, scale in vars(self.prior).items()}
        return replace(self, prior=Normal(**scales))

    def describe_prior(self) -> list[str]:
        if self.prior is None:
            return ["flat on the intercept and the coefficients"]
        return [
            f"log-odds at the average row ~ Normal(0, {self.prior.intercept_scale:g})",
            f"coef of the log-odds ~ Normal(0, {self.prior.scale:g} / sd)",
            f"sd: {self.coding.describe_scales()}",
        ]

    def _variables(self) -> dict[str, Tensor]:
        """The parameters, in the open PyMC model."""
        import pymc as pm

        prior = self.prior or Normal()
        scales = {"bias": prior.intercept_scale, "weights": prior.scale}
        return {
            name: pm.Normal(name, 0.0, np.float64(scales[name]), shape=shape)
            if self.prior
            else pm.Flat(name, shape=shape)
            for name, shape in self.shapes.items()
            if 0 not in shape
        }

    def _density(self, rows: Rows) -> LogPosterior:
        return LogPosterior(rows, self._basis, self._penalty)

    def _unpack(self, vectors: Array) -> Parameters:
        theta = vectors.reshape(*vectors.shape[:-1], self.classes - 1, -1)
        return {"bias": theta[..., 0], "weights": theta[..., 1:]}

    @property
    def _penalty(self) -> Array:
        """The prior precision of the bias and of each weight."""
        penalty = np.zeros(1 + self.coding.width)
        if self.prior:
            penalty[0], penalty[1:] = self.prior.intercept_scale**-2, self.prior.scale**-2
        return penalty

    @property
    def _basis(self) -> Array:
        return contrasts(self.classes) / np.sqrt(2)

    def linear_terms(self, parameters: Mapping[str, Tensor], xp: Any) -> tuple[Tensor, Tensor]:
        return (parameters["weights"].mT @ self._basis).mT, parameters["bias"] @ self._basis
