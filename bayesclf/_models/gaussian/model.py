"""Gaussian class densities: QDA, and LDA when the covariance is shared.

For d standardised features, with the prior's pseudo-rows n0 and kappa:

    class_prior ~ Dirichlet(alpha)
    precision   ~ Wishart(d + n0, (n0 guess)^-1)  one for each class, or one for all
    mu[k]       ~ Normal(0, (kappa precision[k])^-1)
    y           ~ Categorical(class_prior)
    x | y       ~ Normal(mu[y], precision[y]^-1)  with missing cells integrated out

The mode is taken over the class prior, the means and the precision matrices, so that it does not
depend on the order of the columns and a flat prior gives the maximum-likelihood estimate.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.random import Generator

from bayesclf._core.errors import ConvergenceError
from bayesclf._core.numerics import Array, Matrix, Tensor, symmetric_inverse
from bayesclf._data.design.invertible import InvertibleDesign
from bayesclf._data.design.scaling import design_rows
from bayesclf._data.rows import Rows
from bayesclf._data.streaming.sufficient_statistics import SufficientStatistics
from bayesclf._data.training import TrainingData
from bayesclf._inference.capabilities import ClosedForm, RowScorer
from bayesclf._inference.explanation.protocol import Contrast, Slopes, Splitter
from bayesclf._inference.fast_density import FastDensity, independent
from bayesclf._inference.posterior import Posterior
from bayesclf._inference.protocol import Estimates, Labelled, Parameters, Scorer, Stored
from bayesclf._models.gaussian import choosing, shares, standard_errors, streaming
from bayesclf._models.gaussian.em import EM
from bayesclf._models.gaussian.equivalent_rows import equivalent_rows
from bayesclf._models.gaussian.given_row import GivenRow
from bayesclf._models.shared import conjugate_densities
from bayesclf._models.shared.conjugate import ConjugatePosterior
from bayesclf._models.shared.conjugate_normal import NormalWishart
from bayesclf._models.shared.conjugate_prior import ConjugatePrior
from bayesclf._models.shared.covariances import Covariances, covariance_design, products
from bayesclf._models.shared.linear import linear_estimates
from bayesclf._models.shared.missing_cells import missing_counts
from bayesclf._models.shared.normal_scores import full_scorer, polynomial_is_accurate

if TYPE_CHECKING:
    import pymc as pm


@dataclass(frozen=True)
class Gaussian:
    design: InvertibleDesign
    classes: int
    conjugate_prior: ConjugatePrior
    shared: bool

    generative = True

    def build(self, rows: Rows, part: str = "") -> "pm.Model":
        from bayesclf._models.shared import building

        with building.new_model(self, rows, part) as model:
            variables = self.covariances.variables(guide=self._rough_factor(rows))
            self.covariances.observe(variables, building.containers(self, rows))
            building.add_estimates(self, variables)
        return model

    def data(self, rows: Rows) -> Labelled:
        return self.covariances.data(rows)

    def free_variables(self, parameters: Parameters) -> Labelled:
        return self.covariances.free_variables(parameters)

    def scorer(self, draws: Parameters, *, with_common: bool = True) -> Scorer:
        return full_scorer(draws["class_prior"], draws["mu"], draws["precision"], with_common)

    def linear_form(self, draws: Parameters) -> tuple[Array, Array] | None:
        diagonal = np.diagonal(draws["precision"], axis1=-2, axis2=-1)
        is_linear = self.shared and polynomial_is_accurate(draws["mu"], diagonal)
        return self.linear_scores(draws, np) if is_linear else None

    @classmethod
    def from_data(cls, training: TrainingData, prior: Any, *, shared: bool, at_mode: bool) -> Self:
        """`prior` is the user's setting. If that is "auto", `at_mode` says how it will be used."""
        if not training.rows.in_memory:
            streaming.refuse_missing(training)
        design, spread = covariance_design(training, shared=shared)
        part = Covariances.under(prior, design, spread, training.rows, shared)
        model = cls(part.design, len(training.classes), part.prior, shared)
        if not (design.width and (part.prior.follows_data or prior == "auto")):
            return model
        rows = design_rows(model.design, training.rows, training.index)
        if prior == "auto":
            model = choosing.best_prior(model, rows, at_mode=at_mode)
        return choosing.with_guess_from(model, rows)

    @property
    def covariances(self) -> Covariances:
        return Covariances(self.design, self.conjugate_prior, self.shared)

    @property
    def prior(self) -> Any:
        return self.conjugate_prior.given

    @property
    def shapes(self) -> dict[str, tuple[int, ...]]:
        return self.covariances.shapes

    @property
    def coords(self) -> dict[str, list[str]]:
        return self.covariances.coords

    def estimates(self, parameters: Mapping[str, Tensor], xp: Any) -> Estimates:
        estimates = self.covariances.estimates(parameters, xp, "mean", "covariance")
        if self.shared:
            estimates |= linear_estimates(self, *self.linear_scores(parameters, xp), xp)
        return estimates

    def describe_prior(self) -> list[str]:
        prior, scales = self.conjugate_prior, self.design.describe_scales()
        return [prior.describe_class_prior(), *prior.describe_normal(self.design.width, scales)]

    def state(self) -> dict[str, Array]:
        return self.conjugate_prior.state()

    @classmethod
    def restore(cls, stored: Stored) -> Self:
        design = InvertibleDesign(stored.schema, stored.terms)
        prior = ConjugatePrior.restore(stored)
        return cls(design, stored.classes, prior, shared=stored.metadata["model"] == "lda")

    def linear_scores(self, parameters: Mapping[str, Tensor], xp: Any) -> tuple[Tensor, Tensor]:
        """The slopes (..., class, d) and intercepts (..., class) in each class's log score."""
        mu = parameters["mu"]
        slopes = (mu[..., None, :] @ parameters["precision"])[..., 0, :]
        return slopes, xp.log(parameters["class_prior"]) - (slopes * mu).sum(axis=-1) / 2

    def polynomials(self, point: Parameters) -> tuple[Array, Array, Array]:
        """Each class's log score as x' A x + b' x + c, in the user's units."""
        coefficients, centre = self.design.coefficients, self.design.centre
        square = -coefficients(coefficients(point["precision"]).mT) / 2
        square = np.broadcast_to(square, (self.classes, *square.shape[1:]))
        linear, constant = self.linear_scores(point, np)
        linear = coefficients(linear)
        constant = constant + np.linalg.slogdet(point["precision"])[1] / 2
        return square, linear - 2 * square @ centre, constant + (square @ centre - linear) @ centre

    def splitter(self, posterior: Posterior, contrast: Contrast) -> Splitter:
        """Only if the covariance is shared."""
        exact = self._factors(posterior.conjugate.statistics)[0] if posterior.conjugate else None
        point, is_point = shares.posterior_mean(posterior, exact), posterior.method == "point"
        return shares.splitter(self, point, contrast, is_whole=is_point)

    def check_data(self, rows: Rows) -> None:
        self.covariances.check_data(rows)

    def mode(self, rows: Rows) -> Parameters:
        try:
            mu, covariance = self._mode_by_em(rows) if rows.has_missing else self._closed_mode(rows)
            precision = symmetric_inverse(covariance)
            np.linalg.cholesky(precision)
        except np.linalg.LinAlgError as error:
            raise ConvergenceError(
                "A covariance matrix is too close to singular to invert. Drop columns that "
                "nearly duplicate others, or use a stronger prior."
            ) from error
        class_prior = self.conjugate_prior.class_prior_at_mode(rows)
        return {"class_prior": class_prior, "mu": mu, "precision": precision}

    def fast_density(self, rows: Rows) -> FastDensity | None:
        if not self.design.width or (conjugate := self.conjugate(rows)) is None:
            return None
        guide = self._rough_factor(equivalent_rows(rows, products(self.shared)))
        alpha = self.conjugate_prior.alpha + rows.class_sizes
        normal = conjugate_densities.normal_wishart(self._factors(conjugate.statistics)[0], guide)
        return independent([conjugate_densities.dirichlet("class_prior", alpha), normal])

    def fast_model(self, rows: Rows) -> "pm.Model":
        from bayesclf._models.shared import building

        rows = equivalent_rows(rows, products(self.shared))
        with building.new_model(self, rows, "") as model:
            variables = self.covariances.variables(guide=self._rough_factor(rows))
            self.covariances.observe_fixed_rows(variables, rows)
        return model

    def initial_point(self, rows: Rows) -> Parameters:
        if self.prior is None:
            # Singularity shows only in the estimate, and an optimiser would run off without end.
            self.mode(rows)
        return {"mu": rows.moments().means}

    def conjugate(self, rows: Rows) -> ConjugatePosterior | None:
        if rows.has_missing and (missing_counts(rows.cells) % self.design.width).any():
            return None
        if self.prior is None:
            self.mode(rows)  # refuses a singular scatter matrix
        return self.conjugate_from(self._sufficient_statistics(rows))

    def conjugate_from(self, statistics: Mapping[str, Array]) -> ConjugatePosterior:
        proper = self.prior is not None or not self.design.width
        return ConjugatePosterior(self._factors, statistics, proper, self.conjugate_prior.alpha)

    def plug_in(self, rows: Rows) -> ConjugatePosterior:
        return self.conjugate_from(self._sufficient_statistics(rows)).at_mode()

    def given_row(self, conjugate: ClosedForm, size: int, seed: int) -> RowScorer:
        alpha = self.conjugate_prior.alpha + conjugate.statistics["class_sizes"]
        return GivenRow(self._factors(conjugate.statistics)[0], alpha, size, seed)

    def simulate(self, draws: Parameters, y: Array, totals: Array, rng: Generator) -> Array:
        return self.covariances.simulate(draws, y, rng)

    @property
    def information_shapes(self) -> dict[str, tuple[int, ...]]:
        return dict.fromkeys(["class_sizes", "counts"], (self.classes,))

    def information(self, rows: Rows, mode: Parameters) -> dict[str, Array]:
        return standard_errors.information(rows, self.design)

    def standard_errors(self, mode: Parameters, information: Parameters) -> Parameters:
        return standard_errors.standard_errors(self.design, mode, information, shared=self.shared)

    def slopes(
        self, posterior: Posterior, contrast: Contrast, statistics: SufficientStatistics | None
    ) -> Slopes:
        """Only if the covariance is shared."""
        draws = contrast.weights @ self.linear_scores(posterior.pooled, np)[0]
        if posterior.method != "point" or not self.design.width:
            return Slopes(draws)
        if statistics is None:
            why = (
                "training rows lacked some cells, or the fit comes from an older file. Use "
                'method="laplace"'
            )
            return Slopes(draws, no_root_because=why)
        mode = {name: values[0] for name, values in posterior.pooled.items()}
        root = standard_errors.slopes_root(
            mode, contrast.weights, statistics.sizes[0], self.conjugate_prior
        )
        return Slopes(draws, root)

    def draw_prior(self, rows: Rows, rng: Generator, size: int) -> Parameters | None:
        return self.covariances.draw_prior(rng, size)

    def with_prior_times(self, factor: float) -> Self | None:
        return self.prior and replace(self, conjugate_prior=self.conjugate_prior.times(factor))

    def prior_leak(self, rows: float) -> float:
        if (prior := self.prior) is None:
            return 0.0
        # Each row has a share of 1 / N in the d variances that the prior's pseudo-rows carry.
        d = self.design.width
        more = prior.correlation * d * (d - 1) / 2 + prior.own_variance * d * self.classes
        return (d + 2 * more) * prior.covariance_rows / rows / 2

    def numbers_per_row(self, x: Matrix) -> int:
        return self.covariances.numbers_per_row(x)

    def _sufficient_statistics(self, rows: Rows) -> dict[str, Any]:
        moments = rows.moments(products(self.shared))
        return {
            "class_sizes": rows.class_sizes,
            "log_constant": np.asarray(moments.counts.sum(axis=0) @ self.design.log_jacobians),
            "counts": moments.counts.max(axis=1, initial=0.0),
            "means": moments.means,
            "squares": moments.scatter,
        }

    def _factors(self, statistics: Mapping[str, Array]) -> list[NormalWishart]:
        counts, means, squares = (statistics[name] for name in ("counts", "means", "squares"))
        return [self.covariances.normal_wishart(counts, means, squares)]

    def _closed_mode(self, rows: Rows) -> tuple[Array, Array]:
        """Means (class, d) and covariances (group, d, d)."""
        mean, found = self._factors(self._sufficient_statistics(rows))[0].mode
        for classes, covariance in zip(self.covariances.classes_of_each(rows), found, strict=True):
            self.covariances.check_rank(classes, covariance)
        return mean, found

    def _mode_by_em(self, rows: Rows) -> tuple[Array, Array]:
        part, prior, found = self.covariances, self.conjugate_prior, []
        for group, guess in zip(part.rows_of_each(rows), part.guess, strict=True):
            em = EM(equivalent_rows(group, products(self.shared)), prior.n0, prior.kappa, guess)
            found.append(em.find_mode(partial(part.check_rank, group.classes)))
        return np.vstack([own.mean for own in found]), np.array([own.covariance for own in found])

    def _rough_factor(self, rows: Rows) -> Array:
        """The Cholesky factor of a rough pooled precision, for the PyMC model's transforms."""
        if not self.design.width:
            return np.empty((0, 0))
        residual = np.nan_to_num(rows.x - rows.moments().means[rows.y])
        n0 = self.conjugate_prior.n0 or 1e-6 * rows.weights.sum()
        scatter = (residual.T * rows.weights) @ residual + n0 * np.eye(self.design.width)
        # Each feature's pooled variance is 1, however many of its cells are missing.
        spread = np.sqrt(np.diag(scatter))
        return np.linalg.cholesky(symmetric_inverse(scatter / np.outer(spread, spread)))
