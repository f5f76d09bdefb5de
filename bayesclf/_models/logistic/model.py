"""Logistic regression, which is softmax regression when there are more than two classes.

In working units, with K classes and the rows of B spanning the K-vectors that sum to zero:

    bias[c]      ~ Normal(0, intercept_scale)     c = 1, ..., K - 1
    weights[c]   ~ Normal(0, scale)
    y | x        ~ Categorical(softmax((bias + weights x) B))

B is orthogonal and scaled so that the log-odds of any two classes have exactly these prior
scales. No class is a reference, and for K = 2 the log-odds are bias + weights x.
Each other prior has a file of its own.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from bayesclf import priors
from bayesclf._core import limits
from bayesclf._core.errors import ConvergenceError
from bayesclf._core.numerics import Array, Matrix, Tensor, log_normalise, products_with_draws
from bayesclf._data.rows import Rows
from bayesclf._inference.protocol import Estimates, Expansion, Parameters, Scorer, Scores
from bayesclf._models import base
from bayesclf._models.logistic import separation, sums
from bayesclf._models.logistic.density import LogPosterior, class_basis
from bayesclf._models.logistic.mode import find_mode
from bayesclf._models.logistic.priors import jeffreys
from bayesclf._models.logistic.priors.horseshoe import HorseshoePrior
from bayesclf._models.logistic.priors.named_normal import NamedNormalPrior
from bayesclf._models.logistic.priors.normal import CoefficientPrior, NormalPrior, split
from bayesclf._models.logistic.priors.student_t import StudentTPrior
from bayesclf._models.shared.newton import Terms, maximise

if TYPE_CHECKING:
    import pandas as pd
    import pymc as pm

_PRIORS = {
    type(None): CoefficientPrior,
    priors.Normal: NormalPrior,
    priors.StudentT: StudentTPrior,
    priors.Horseshoe: HorseshoePrior,
    priors.Jeffreys: jeffreys.JeffreysPrior,
}
# Where Newton's method takes more steps than this, the classes are all but separated.
_STEPS_IF_FLAT = 30


@dataclass(frozen=True)
class Logistic(base.PolynomialModel):
    prior: Any

    def settled(self, rows: Rows) -> Self:
        return replace(self, prior=self._coefficients.settled(rows))

    def build(self, rows: Rows, part: str = "") -> "pm.Model":
        import pymc as pm

        from bayesclf._models.shared import building

        with building.new_model(self, rows, part) as model:
            variables = self._coefficients.variables(rows)
            linear = variables["bias"] + self._offsets(variables, rows)
            if self.coding.width:
                linear += rows.x[:, : self.coding.width] @ variables["weights"].T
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

        from bayesclf._models.logistic.operation import LogLikelihood
        from bayesclf._models.shared import building

        if self.hierarchical:
            return self.build(rows)  # whose whole graph the sampler can compile
        with building.new_model(self, rows, "") as model:
            at = {"weights": pt.zeros(self.shapes["weights"])} | self._coefficients.variables(rows)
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
        return self._coefficients.shapes

    @property
    def hierarchical(self) -> bool:
        return isinstance(self.prior, priors.Horseshoe)

    def prepare(self, table: Matrix, index: "pd.Index") -> Matrix:
        return self._imputed(table)

    def numbers_per_row(self, x: Matrix) -> int:
        return self.classes

    def estimates(self, parameters: Mapping[str, Tensor], xp: Any) -> Estimates:
        estimates = self.linear_estimates(parameters, xp)
        if "global_scale" in self.shapes:
            estimates["global_scale"] = ((), parameters["global_scale"])
        return estimates

    def polynomials(self, point: Parameters) -> tuple[Array, Array, Array]:
        """Each class's log score as x' A x + b' x + c, in the user's units."""
        slopes, levels = self.linear_terms(point, np)
        linear = self.coding.slopes(slopes)
        square = np.broadcast_to(0.0, (*linear.shape, linear.shape[1]))
        return square, linear, levels - linear @ self.coding.centre

    def check_estimable(self, rows: Rows) -> None:
        if not self.coding.width:
            return
        if isinstance(self.prior, priors.Jeffreys):
            limits.HESSIAN.check(self._start(rows).size, "The model")
            information = sums.terms(rows, self._start(rows)).curvature
            separation.check_independent(information, self.coding)
        elif self.prior is None and not rows.at_hand:
            self._check_overlap_by_sums(rows)
        elif self.prior is None and not separation.overlap_is_plain(self._density(rows)):
            separation.check_overlap(rows, self.coding)

    def mode(self, rows: Rows) -> Parameters:
        if rows.at_hand and self._coefficients.penalty is not None:
            return split(find_mode(self._density(rows)))
        return self._unpack(self._maximise(rows)[0])

    def expand(self, rows: Rows) -> Expansion | None:
        limits.HESSIAN.check(self._start(rows).size, "The model")
        prior, shape = self._coefficients, self._start(rows).shape
        if isinstance(self.prior, priors.Jeffreys):
            return None

        def log_density(vectors: Array) -> Array:
            theta = vectors.reshape(-1, *shape)
            return sums.values(rows, vectors) + prior.log_density(theta)

        def averages(vectors: Array) -> tuple[Array, Array]:
            gradient, curvature = sums.averages(rows, vectors)
            # A normal prior's averages are its values at the mean.
            _, pull, bend = prior.terms(vectors.mean(axis=0).reshape(shape))
            return gradient + pull, curvature + bend

        mode = np.column_stack([*self.mode(rows).values()]).ravel()
        usable = None if isinstance(self.prior, priors.StudentT) else averages
        return Expansion(mode, averages(mode[None])[1], log_density, self._unpack, usable)

    def draw_prior(self, rows: Rows, rng: np.random.Generator, size: int) -> Parameters | None:
        return self._coefficients.draw(rng, size)

    def with_prior_times(self, factor: float) -> Self | None:
        prior = self._coefficients.times(factor)
        return prior and replace(self, prior=prior)

    def describe_prior(self) -> list[str]:
        return self._coefficients.describe()

    def _offsets(self, variables: dict[str, Tensor], rows: Rows) -> Tensor:
        """What else is in each row's contrasts. Any parameters of it join `variables`."""
        return np.zeros((len(rows.y), 1))

    def _maximise(self, rows: Rows, steps: int = 200) -> tuple[Array, Terms]:
        """By whole Hessians, which serves any smooth prior, and rows on other machines."""
        start, firth = self._start(rows), isinstance(self.prior, priors.Jeffreys)
        limits.HESSIAN.check(start.size, "The model")

        def terms(vector: Array) -> Terms:
            theta = vector.reshape(start.shape)
            if firth:
                return jeffreys.penalised(rows, theta)
            return sums.terms(rows, theta).plus(self._coefficients.terms(theta))

        if (key := ("mode", repr(self.prior))) not in rows.known:
            effort: tuple[float, int] = (1e-20, 2_000) if firth else (1e-15, steps)
            rows.known[key] = maximise(terms, start.ravel(), *effort)
        return rows.known[key]

    def _check_overlap_by_sums(self, rows: Rows) -> None:
        try:
            found = self._maximise(rows, _STEPS_IF_FLAT)[1]
        except ConvergenceError:
            found = None
        separation.check_proven_overlap(found, rows, self.coding)

    def _start(self, rows: Rows) -> Array:
        theta = np.zeros((self.classes - 1, 1 + self.coding.width))
        theta[:, 0] = 2 * self._basis @ np.log(np.maximum(rows.class_shares, 1e-12))
        return theta

    def _density(self, rows: Rows) -> LogPosterior:
        """With the prior if that is round and normal, and otherwise the likelihood alone."""
        penalty = self._coefficients.penalty
        flat = np.zeros(1 + self.coding.width)
        return LogPosterior(rows, self._basis, flat if penalty is None else penalty)

    def _unpack(self, vectors: Array) -> Parameters:
        return split(vectors.reshape(*vectors.shape[:-1], self.classes - 1, -1))

    @cached_property
    def _coefficients(self) -> CoefficientPrior:
        named = isinstance(self.prior, priors.Normal) and (self.prior.coef or self.prior.intercept)
        kind = next(kind for given, kind in _PRIORS.items() if isinstance(self.prior, given))
        return (NamedNormalPrior if named else kind)(self.prior, self.coding, self.classes - 1)

    @property
    def _basis(self) -> Array:
        return class_basis(self.classes)

    def linear_terms(self, parameters: Mapping[str, Tensor], xp: Any) -> tuple[Tensor, Tensor]:
        return (parameters["weights"].mT @ self._basis).mT, parameters["bias"] @ self._basis
