"""Naive Bayes: columns are independent given the class, each from its own family.

    class_prior ~ Dirichlet(alpha)
    y           ~ Categorical(class_prior)

A Gaussian column j is QDA in one dimension, standardised, with pseudo-rows n0 and kappa:

    tau[k, j]   ~ Gamma((1 + n0) / 2, n0 / 2)
    mu[k, j]    ~ Normal(0, 1 / (kappa tau[k, j]))
    x[j] | y    ~ Normal(mu[y, j], 1 / tau[y, j])

The discrete families are in `families`. A missing cell contributes no factor.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from math import prod
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.random import Generator
from scipy import sparse

from bayesclf._core import limits
from bayesclf._core.errors import InputError, TooFewRowsError, named, no_mle
from bayesclf._core.numerics import Array, Matrix, Tensor, ratio
from bayesclf._data.design.in_place import InPlaceDesign
from bayesclf._data.design.invertible import InvertibleDesign
from bayesclf._data.design.scaling import design_rows, within_class_design
from bayesclf._data.rows import Rows
from bayesclf._data.training import TrainingData
from bayesclf._inference.capabilities import ClosedForm
from bayesclf._inference.explanation.protocol import Contrast, Splitter
from bayesclf._inference.fast_density import FastDensity, independent
from bayesclf._inference.posterior import Posterior
from bayesclf._inference.protocol import Estimates, Labelled, Parameters, Scorer, Scores, Stored
from bayesclf._models.naive_bayes import density, pooling, shares, standard_errors
from bayesclf._models.naive_bayes.columns import FAMILIES, columns_by_family, may_become_gaussian
from bayesclf._models.naive_bayes.families import Categorical, Family, Poisson, discrete_families
from bayesclf._models.shared import auto_prior, conjugate_densities
from bayesclf._models.shared.conjugate import ConjugatePosterior, Factor
from bayesclf._models.shared.conjugate_normal import NormalGamma
from bayesclf._models.shared.conjugate_prior import ConjugatePrior
from bayesclf._models.shared.given_units import NotNormalError
from bayesclf._models.shared.normal_checks import check_spread
from bayesclf._models.shared.normal_scores import diagonal_scorer
from bayesclf._models.shared.row_data import class_data, feature_data

if TYPE_CHECKING:
    import pymc as pm

# A larger sparse table stays sparse: its PyMC model holds only the totals of each class.
_MOST_DENSE_CELLS = 2_000_000
_MOMENTS = ("counts", "means", "squares")
_SMOOTHINGS = (0.01, 0.03, 0.1, 0.3, 1.0, 3.0, 10.0, 30.0, 100.0)  # that "auto" tries


@dataclass(frozen=True)
class NaiveBayesModel:
    design: InPlaceDesign
    classes: int
    conjugate_prior: ConjugatePrior
    smoothing: float
    poisson_mean: Array
    level_smoothing: Array | None = None  # for each level, if some columns have many

    generative = True

    def build(self, rows: Rows, part: str = "") -> "pm.Model":
        import pytensor.tensor as pt

        from bayesclf._models.naive_bayes import cells
        from bayesclf._models.shared import building

        if rows.is_sparse and prod(rows.cells.shape) > _MOST_DENSE_CELLS:
            return self.fast_model(rows, part)
        with building.new_model(self, rows, part) as model:
            variables, data = self._variables(), building.containers(self, rows)
            y = building.observe_classes(variables["class_prior"], data)
            log_scores = pt.log(variables["class_prior"]) + building.zero_by_row()
            if self.design.width:
                log_scores += cells.observe_gaussian(y, variables["mu"], variables["tau"], data)
            for family in self.families:
                log_scores += cells.observe_family(family, y, variables[family.parameter], data)
            building.add_scores(log_scores)
            building.add_estimates(self, variables)
        return model

    def _variables(self) -> dict[str, Tensor]:
        import pymc as pm

        prior, dims = self.conjugate_prior, ("class", "feature")
        variables = {"class_prior": pm.Dirichlet("class_prior", prior.alpha, dims="class")}
        if self.design.width and self.prior is None:
            variables |= {"tau": pm.HalfFlat("tau", dims=dims), "mu": pm.Flat("mu", dims=dims)}
        elif self.design.width:
            n0 = np.float64(prior.n0)
            tau = pm.Gamma("tau", (1 + n0) / 2, n0 / 2, dims=dims)
            mu = pm.Normal("mu", 0.0, sigma=(prior.kappa * tau) ** -0.5, dims=dims)
            variables |= {"tau": tau, "mu": mu}
        for family in self.families:
            variables |= family.variables(self.classes)
        return variables

    def data(self, rows: Rows) -> Labelled:
        data = class_data(rows)
        if self.design.width:
            data |= feature_data("x", self.design.standardised(rows.x), "feature")
        for family in self.families:
            cells = family.cells(rows.x)
            if sparse.issparse(cells):
                limits.CONTAINER_CELLS.check(prod(cells.shape), "The dense form of these rows")
                cells = cells.toarray()
            data |= feature_data(family.observed, cells, family.column_dim)
        return data

    def free_variables(self, parameters: Parameters) -> Labelled:
        variables: Labelled = {"class_prior": (("class",), parameters["class_prior"])}
        if self.design.width:
            variables |= {name: (("class", "feature"), parameters[name]) for name in ("mu", "tau")}
        for family in self.families:
            variables |= family.free_variables(parameters[family.parameter])
        return variables

    def scorer(self, draws: Parameters, *, with_common: bool = True) -> Scorer:
        gaussian = diagonal_scorer(draws["class_prior"], draws["mu"], draws["tau"])
        discrete = [family.scorer(draws[family.parameter]) for family in self.families]
        log_prior = np.log(draws["class_prior"])[..., None]

        def score(table: Matrix) -> Scores:
            rows = table.shape[0]
            terms = reduce(np.add, (each(table) for each in discrete)) if discrete else None
            constant = self.log_constant(table) if with_common else np.zeros(rows)
            if not self.design.width:
                return Scores(
                    (log_prior + (np.zeros(rows) if terms is None else terms)).mT, constant
                )
            relative, common = gaussian(self.design.standardised(table), terms)
            return Scores(relative, common + constant)

        return score

    @classmethod
    def from_data(
        cls,
        training: TrainingData,
        prior: Any,
        families: Any,
        smoothing: float | None,
        at_mode: bool,
    ) -> Self:
        """From the user's settings. If `prior` is "auto", `at_mode` says how it will be used."""
        schema, rows = training.schema, training.rows
        # Asking for add-a counting is asking for it over every column, used in training or not.
        columns = columns_by_family(families, training, keep_constant=bool(smoothing))
        normal, spread, mean = InvertibleDesign(schema, ()), 1.0, np.empty(0)
        if len(gaussian := columns.pop("gaussian")):
            normal, spread = within_class_design(schema, rows, gaussian, "squares")
        if len(columns["poisson"]):
            counts = Poisson(schema, columns["poisson"], 0.0, mean)
            events, exposure = counts.sufficient_statistics(rows)
            mean = ratio(events.sum(axis=0), exposure.sum(axis=0))
        try:
            conjugate_prior, normal = ConjugatePrior.resolve(prior, normal, spread, rows)
        except NotNormalError as error:
            if may_become_gaussian(families, training, error.column):
                raise TooFewRowsError(str(error)) from error
            raise
        if conjugate_prior.follows_data or conjugate_prior.given_guess is not None:
            raise InputError(
                "Naive Bayes has no correlations, and each class has its own variances already. "
                "Give the prior only variances, and no correlation or own_variance."
            )
        design = InPlaceDesign(schema, normal.terms, discrete=columns)
        amount = float(prior is not None) if smoothing is None else float(smoothing)
        model = cls(design, len(rows.classes), conjugate_prior, amount, mean)
        if prior == "weak" and smoothing is None:
            levels = Categorical(schema, columns["categorical"], amount)
            return replace(model, level_smoothing=pooling.level_smoothing(levels, rows))
        if prior != "auto":
            return model
        rows = design_rows(design, rows, training.index)
        model = auto_prior.choose(model, model._other_strengths(rows), rows, at_mode)
        if smoothing is None:
            model = auto_prior.choose(model, model._other_smoothings(), rows, at_mode)
        return model

    @cached_property
    def families(self) -> list[Family]:
        settings = self.smoothing, self.poisson_mean, self.level_smoothing
        return discrete_families(self.design.schema, self.design.discrete, *settings)

    @property
    def prior(self) -> Any:
        return self.conjugate_prior.given

    @property
    def shapes(self) -> dict[str, tuple[int, ...]]:
        gaussian = (self.classes, self.design.width)
        discrete = {f.parameter: (self.classes, len(f.entry_columns)) for f in self.families}
        return {"class_prior": (self.classes,), "mu": gaussian, "tau": gaussian, **discrete}

    @property
    def coords(self) -> dict[str, list[str]]:
        coords = {"feature": self.design.features} if self.design.width else {}
        for family in self.families:
            coords |= family.coords
        return coords

    def estimates(self, parameters: Mapping[str, Tensor], xp: Any) -> Estimates:
        estimates: Estimates = {"class_prior": (("class",), parameters["class_prior"])}
        if self.design.width:
            centre, scale = self.design.centre, np.array([*self.design.scales.values()])
            estimates["mean"] = (("class", "feature"), centre + scale * parameters["mu"])
            estimates["variance"] = (("class", "feature"), scale**2 / parameters["tau"])
        for family in self.families:
            estimates[family.parameter] = (("class", family.dim), parameters[family.parameter])
        return estimates

    def describe_prior(self) -> list[str]:
        lines = [self.conjugate_prior.describe_class_prior()]
        if self.design.width:
            lines += self.conjugate_prior.describe_normal(1, self.design.describe_scales())
        return lines + [family.describe_prior() for family in self.families]

    def state(self) -> dict[str, Array]:
        arrays = {"smoothing": np.array(self.smoothing), "poisson_mean": self.poisson_mean}
        if self.level_smoothing is not None:
            arrays["level_smoothing"] = self.level_smoothing
        columns = {f"{name}_columns": own for name, own in self.design.discrete.items()}
        return self.conjugate_prior.state() | arrays | columns

    @classmethod
    def restore(cls, stored: Stored) -> Self:
        state, prior = stored.state, ConjugatePrior.restore(stored)
        columns = {name: state[f"{name}_columns"] for name in FAMILIES[1:]}
        design = InPlaceDesign(stored.schema, stored.terms, discrete=columns)
        smoothing, by_level = float(state["smoothing"]), state.get("level_smoothing")
        return cls(design, stored.classes, prior, smoothing, state["poisson_mean"], by_level)

    def splitter(self, posterior: Posterior, contrast: Contrast) -> Splitter:
        factors = self._factors(posterior.conjugate.statistics) if posterior.conjugate else None
        return shares.splitter(self, posterior, factors, contrast)

    def check_data(self, rows: Rows) -> None:
        if self.prior is None and self.design.width:
            check_spread(self._gaussian(rows), self.design, pooled=False)
        for family in () if self.smoothing else self.families:
            for name, chances in zip(
                rows.classes, family.sufficient_statistics(rows)[1], strict=True
            ):
                if not chances.all():
                    columns = self.design.schema.mention(family.entry_columns[chances == 0])
                    raise no_mle(f"{named('class', [name])} has nothing to count in {columns}")

    def fast_density(self, rows: Rows) -> FastDensity:
        normal: Any
        normal, *discrete = self._factors(self._sufficient_statistics(rows))
        alpha = self.conjugate_prior.alpha + rows.class_sizes
        shares = conjugate_densities.dirichlet("class_prior", alpha)
        of_families = map(density.of_family, self.families, discrete)
        return independent([shares, conjugate_densities.normal_gamma(normal), *of_families])

    def fast_model(self, rows: Rows, part: str = "") -> "pm.Model":
        """It observes only the totals of each class."""
        from bayesclf._models.naive_bayes import totals
        from bayesclf._models.shared import building

        with building.new_model(self, rows, part) as model:
            variables = self._variables()
            totals.observe_classes(variables["class_prior"], rows)
            if self.design.width:
                moments = self._gaussian(rows).moments()
                totals.observe_gaussian(variables["mu"], variables["tau"], moments)
            for family in self.families:
                totals.observe_family(family, variables, rows)
            building.add_estimates(self, variables)
        return model

    def initial_point(self, rows: Rows) -> Parameters:
        return {"mu": self._gaussian(rows).moments().means}

    def mode(self, rows: Rows) -> Parameters:
        moments, prior = self._gaussian(rows).moments(), self.conjugate_prior
        counts, means, squares = moments.counts, moments.means, moments.squares
        mu = means * counts / (counts + prior.kappa)
        tau = (counts + prior.n0) / (squares + prior.n0 + prior.kappa * mu * means)
        discrete = {family.parameter: family.mode(rows) for family in self.families}
        return {"class_prior": prior.class_prior_at_mode(rows), "mu": mu, "tau": tau, **discrete}

    def snap_to_boundary(self, parameters: Parameters, rows: Rows) -> Parameters:
        found = dict(parameters)
        for family in self.families:
            found[family.parameter] = family.snap_to_boundary(found[family.parameter], rows)
        return found

    def conjugate(self, rows: Rows) -> ConjugatePosterior:
        return self.conjugate_from(self._sufficient_statistics(rows))

    def conjugate_from(self, statistics: Mapping[str, Array]) -> ConjugatePosterior:
        flat_normal = self.prior is None and self.design.width
        flat_rates = not self.smoothing and len(self.design.discrete["poisson"])
        proper = not (flat_normal or flat_rates)
        return ConjugatePosterior(self._factors, statistics, proper, self.conjugate_prior.alpha)

    def plug_in(self, rows: Rows) -> ConjugatePosterior:
        # A table's mode under smoothing a is its mean under a - 1.
        return replace(self, smoothing=self.smoothing - 1).conjugate(rows).at_mode()

    def log_constant(self, x: Matrix) -> Array:
        return sum((family.log_constant(x) for family in self.families), np.zeros(x.shape[0]))

    def with_row(self, conjugate: ClosedForm, x: Matrix, k: int) -> ClosedForm:
        old = conjugate.statistics
        new = self._sufficient_statistics(Rows(x, np.array([k]), np.ones(1), ("",) * self.classes))
        both = {name: old[name] + new[name] for name in old}
        gap, share = new["means"] - old["means"], ratio(new["counts"], both["counts"])
        both["means"] = old["means"] + share * gap
        both["squares"] += old["counts"] * share * np.where(share > 0, gap, 0.0) ** 2
        return self.conjugate_from(both)

    def simulate(self, draws: Parameters, y: Array, totals: Array, rng: Generator) -> Array:
        own = (np.arange(len(y))[:, None], y)
        x = np.full((*y.shape, self.design.schema.width), np.nan)
        x[..., self.design.varying] = rng.normal(draws["mu"][own], draws["tau"][own] ** -0.5)
        for family in self.families:
            x[..., family.columns] = family.simulate(draws[family.parameter][own], totals, rng)
        return x

    @property
    def information_shapes(self) -> dict[str, tuple[int, ...]]:
        chances = {family.dim: self.shapes[family.parameter] for family in self.families}
        return {"class_sizes": (self.classes,), "counts": self.shapes["mu"], **chances}

    def information(self, rows: Rows, mode: Parameters) -> dict[str, Array]:
        return standard_errors.information(rows, self._gaussian(rows), self.families)

    def standard_errors(self, mode: Parameters, information: Parameters) -> Parameters:
        return standard_errors.standard_errors(self.design, self.families, mode, information)

    def draw_prior(self, rows: Rows, rng: Generator, size: int) -> Parameters | None:
        posterior = self.conjugate(rows)
        return posterior.prior.draw(rng, size) if posterior.proper_prior else None

    def with_prior_times(self, factor: float) -> Self | None:
        if self.prior is None and not self.smoothing:
            return None
        stronger = self.conjugate_prior.times(factor)
        model = replace(self, conjugate_prior=stronger, smoothing=factor * self.smoothing)
        if self.level_smoothing is None:
            return model
        return replace(model, level_smoothing=factor * self.level_smoothing)

    def numbers_per_row(self, x: Matrix) -> int:
        return self.classes if sparse.issparse(x) else self.classes * (1 + self.design.width)

    def _sufficient_statistics(self, rows: Rows) -> dict[str, Array]:
        moments, discrete = self._gaussian(rows).moments(), self.design.discrete
        constant = moments.counts.sum(axis=0) @ self.design.log_jacobians
        constant -= rows.log_factorials(discrete["poisson"], discrete["multinomial"]).sum()
        found = {"class_sizes": rows.class_sizes, "log_constant": np.asarray(constant)}
        found |= {name: getattr(moments, name) for name in _MOMENTS}
        return found | {f.dim: np.array(f.sufficient_statistics(rows)) for f in self.families}

    def _factors(self, statistics: Mapping[str, Array]) -> list[Factor]:
        counts, means, squares = (statistics[name] for name in _MOMENTS)
        prior = self.conjugate_prior.n0, self.conjugate_prior.kappa
        gaussian = NormalGamma.updated(self.design.varying, counts, means, squares, *prior)
        return [gaussian, *(family.factor(*statistics[family.dim]) for family in self.families)]

    def _other_strengths(self, rows: Rows) -> list[Self]:
        variants = self.conjugate_prior.variants(rows) if self.design.width else []
        return [replace(self, conjugate_prior=prior) for prior in variants]

    def _other_smoothings(self) -> list[Self]:
        least = 1.0 if len(self.design.discrete["poisson"]) else 0.0
        return [replace(self, smoothing=a) for a in _SMOOTHINGS if self.families and a >= least]

    def _gaussian(self, rows: Rows) -> Rows:
        gaussian = rows.with_cells(self.design.standardised(rows.cells))
        gaussian.unscaled = rows.unscaled
        return gaussian
