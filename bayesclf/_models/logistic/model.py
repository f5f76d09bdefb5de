"""Logistic regression, which is softmax regression when there are more than two classes.

For standardised features x, with K classes and the rows of B spanning the K-vectors of sum zero:

    bias[c]      ~ Normal(0, intercept_scale)     c = 1, ..., K - 1
    weights[c]   ~ Normal(0, scale)
    y | x        ~ Categorical(softmax((bias + weights x + random effects + offset) B))

B is orthogonal and scaled so that the log-odds of any two classes have exactly these prior
scales. No class is a reference, and for K = 2 the log-odds are what stands before B.

Models differ by their parts. Each other prior on the weights has a file in `priors`. The multilevel
and additive models have random effects in their design, whose priors are in `random_effects`.
Ordinal regression has the cumulative logit of `links` in place of the softmax.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.random import Generator

from bayesclf._core.numerics import Array, Matrix, Tensor, log_normalise, products_with_draws
from bayesclf._data.design.design import Design
from bayesclf._data.design.sparse_design import SparseDesign
from bayesclf._data.design.sparse_features import linear_products
from bayesclf._data.design.term import Offset, RandomEffect
from bayesclf._data.labels import label_to_str
from bayesclf._data.rows import Rows
from bayesclf._data.streaming.sufficient_statistics import SufficientStatistics
from bayesclf._inference.capabilities import LaplaceTarget
from bayesclf._inference.explanation.protocol import Contrast, Slopes, Splitter
from bayesclf._inference.fast_density import FastDensity
from bayesclf._inference.posterior import Posterior
from bayesclf._inference.protocol import Estimates, Labelled, Parameters, Scorer, Scores, Stored
from bayesclf._models.logistic import existence, gradient, random_effects, standard_errors
from bayesclf._models.logistic.density import LogPosterior, class_basis
from bayesclf._models.logistic.effects import shares
from bayesclf._models.logistic.fixed_mode import FixedEffectsSolver
from bayesclf._models.logistic.layout import Layout
from bayesclf._models.logistic.links.cumulative import Cumulative, Order
from bayesclf._models.logistic.links.link import Link
from bayesclf._models.logistic.links.softmax import Softmax
from bayesclf._models.logistic.mixed_mode import MixedEffectsSolver
from bayesclf._models.logistic.priors.kinds import prior_type
from bayesclf._models.logistic.priors.learnt_scales import LearntScalesPrior
from bayesclf._models.logistic.priors.normal import CoefficientPrior
from bayesclf._models.shared.row_data import class_data

if TYPE_CHECKING:
    import pymc as pm

# Up to here, whole Hessians of dense dummies are quicker than products with sparse ones.
_DENSE_PARAMETERS = 100
# Past this, the dense change of coordinates that removes a funnel costs more than it saves.
_PARAMETERS_WITHOUT_FUNNEL = 1_500


@dataclass(frozen=True)
class Logistic:
    design: Design
    classes: int
    prior: Any
    learnt_scales: Array | None = None  # of the weights; 0 where the prior's own scale holds
    centring: Array | None = None  # of the random effects in the PyMC model; see `random_effects`
    order: Order | None = None  # of the classes, if they have one
    near_mode: Array | None = field(default=None, compare=False, repr=False)  # a vector, not saved

    def build(self, rows: Rows, part: str = "") -> "pm.Model":
        import pytensor.tensor as pt

        from bayesclf._models.shared import building

        with building.new_model(self, rows, part) as model:
            variables, data = self._variables(rows, self.centring), building.containers(self, rows)
            linear = self._linear_predictor(variables, data, building.zero_by_row())
            logits = random_effects.logits_over_new_groups(
                self.design, self.link, linear, variables, data
            )
            if self.design.all_dense and not self.order:
                self._observe_softmax(linear, data, dims="row")
            else:
                _observe(logits, self.classes, data, dims="row")
            building.add_scores(pt.special.log_softmax(logits, axis=1))
            building.add_estimates(self, variables)
        return model

    def _variables(self, rows: Rows, centring: Array | None) -> dict[str, Tensor]:
        variables = self.coefficient_prior.variables(rows) | self.link.variables()
        for term, own in random_effects.by_term(self.design, centring):
            variables |= random_effects.variables(term, own, self.link)
        return variables

    def _linear_predictor(
        self, variables: Mapping[str, Tensor], data: Mapping[str, Tensor], zeros: Tensor
    ) -> Tensor:
        """(row, contrast). `zeros` (row, 1) give it its rows even if no term does."""
        linear = variables["bias"] + data.get("offset_data", zeros)
        for term in self.design.random_effects:
            linear += random_effects.part_of_predictor(term, variables, data)
        if self.design.width:
            linear += data["x_data"] @ variables["weights"].T
        return linear

    def _observe_softmax(self, linear: Tensor, data: Mapping[str, Tensor], **options: Any) -> None:
        logits = linear[:, 0] if self.classes == 2 else linear @ class_basis(self.classes)
        _observe(logits, self.classes, data, **options)

    def data(self, rows: Rows) -> Labelled:
        design, data = self.design, class_data(rows)
        if design.width:
            data["x_data"] = (("row", "input"), rows.x[:, : design.width])
        if any(design.slices(Offset)):
            data["offset_data"] = (("row", "contrast"), design.offset(rows.x, self.link.contrasts))
        for term, at in design.slices(RandomEffect):
            data |= random_effects.data(term, rows.x[:, at])
        return data

    def free_variables(self, parameters: Parameters) -> Labelled:
        variables = self.coefficient_prior.free_variables(parameters)
        for term, own in random_effects.by_term(self.design, self.centring):
            variables |= random_effects.free_variables(term, own, parameters)
        return variables | self.link.free_variables(parameters)

    def scorer(self, draws: Parameters, *, with_common: bool = True) -> Scorer:
        if not self.is_plain:
            return self._scorer_of_any_terms(draws)
        of_features = linear_products(*self.linear_scores(draws, np))

        def score(x: Matrix) -> Scores:
            scores = of_features(x)
            if with_common or len(scores) > 1:
                # Before draws are averaged, each must have its own normaliser.
                scores = log_normalise(scores)
            return Scores(scores, np.zeros(x.shape[0]))

        return score

    def linear_form(self, draws: Parameters) -> tuple[Array, Array] | None:
        if self.order or not self.design.all_dense:
            return None
        weights = draws["weights"] if self.is_plain else self._dense_weights(draws, np)
        return self.linear_scores({"weights": weights, "bias": draws["bias"]}, np)

    def _scorer_of_any_terms(self, draws: Parameters) -> Scorer:
        design, link = self.design, self.link
        of_dense = products_with_draws(self._dense_weights(draws, np), draws["bias"])

        def score(x: Matrix) -> Scores:
            linear = of_dense(design.dense_part(x))
            log_p = random_effects.log_probabilities(design, link, draws, linear, x)
            return Scores(log_p, np.zeros(x.shape[0]))

        return score

    def _dense_weights(self, parameters: Mapping[str, Tensor], xp: Any) -> Tensor:
        """(..., contrast, column), for the columns of `Design.dense_part`."""
        dense = [parameters[term.parameter].mT for term in self.design.random_effects if term.dense]
        return xp.concatenate([parameters["weights"], *dense], axis=-1)

    @property
    def is_plain(self) -> bool:
        """Whether it is softmax regression on fixed terms alone, which has the most shortcuts."""
        return self.design.all_fixed and not self.order

    @cached_property
    def link(self) -> Link:
        if not self.order:
            return Softmax(self.classes)
        return Cumulative(*self.order, self.prior.intercept_scale if self.prior else np.inf)

    @cached_property
    def coefficient_prior(self) -> CoefficientPrior:
        contrasts = 1 if self.order else self.classes - 1
        if self.learnt_scales is not None:
            return LearntScalesPrior(self.prior, self.design, contrasts, self.learnt_scales)
        return prior_type(self.prior)(self.prior, self.design, contrasts)

    @property
    def hierarchical(self) -> bool:
        free_sd = not all(term.fixed for term in self.design.random_effects)
        return free_sd or self.coefficient_prior.hierarchical

    @property
    def shapes(self) -> dict[str, tuple[int, ...]]:
        shapes = self.coefficient_prior.shapes | self.link.shapes
        for term in self.design.random_effects:
            shapes |= random_effects.shapes(term, self.link)
        return shapes

    @property
    def coords(self) -> dict[str, list[str]]:
        coords = (
            {"feature": self.design.features} | self.coefficient_prior.coords | self.link.coords
        )
        if terms := random_effects.summarised_terms(self.design):
            coords["term"] = [term.label for term in terms]
        for term in self.design.random_effects:
            coords |= term.coords
        return coords

    def estimates(self, parameters: Mapping[str, Tensor], xp: Any) -> Estimates:
        estimates = self.link.estimates(self, parameters, xp)
        if not self.design.features and random_effects.summarised_terms(self.design):
            del estimates["coef"]
        if "global_scale" in self.shapes:
            estimates["global_scale"] = ((), parameters["global_scale"])
        return estimates | random_effects.estimates(self.design, self.link, parameters, xp)

    def describe_prior(self) -> list[str]:
        of_terms = [line for term in self.design.random_effects for line in term.describe()]
        return [*self.coefficient_prior.describe(), *self.link.describe_prior(), *of_terms]

    def state(self) -> dict[str, Array]:
        state = {"learnt_scales": self.learnt_scales, "centring": self.centring}
        state["class_ranks"] = self.order.ranks if self.order else None
        return {name: values for name, values in state.items() if values is not None}

    @classmethod
    def restore(cls, stored: Stored) -> Self:
        order = None
        if "class_ranks" in stored.state:
            names = tuple(map(label_to_str, stored.metadata["classes"]))
            order = Order(stored.state["class_ranks"], names)
        design = model_design(Design(stored.schema, stored.terms), stored.classes, order)
        learnt = stored.state.get("learnt_scales"), stored.state.get("centring")
        return cls(design, stored.classes, stored.prior, *learnt, order)

    def linear_scores(self, parameters: Mapping[str, Tensor], xp: Any) -> tuple[Tensor, Tensor]:
        """The slopes (..., class, d) and intercepts (..., class) in each class's log score."""
        basis = class_basis(self.classes)
        return (parameters["weights"].mT @ basis).mT, parameters["bias"] @ basis

    def polynomials(self, point: Parameters) -> tuple[Array, Array, Array]:
        """Each class's log score as x' A x + b' x + c, in the user's units."""
        linear, constant = self.design.linear_score(*self.linear_scores(point, np), np)
        return np.broadcast_to(0.0, (*linear.shape, linear.shape[1])), linear, constant

    def splitter(self, posterior: Posterior, contrast: Contrast) -> Splitter:
        return shares.splitter(self, posterior, contrast)

    def check_data(self, rows: Rows) -> None:
        if self.is_plain:
            FixedEffectsSolver(self.design, rows, self.coefficient_prior).check_data()
        elif self.prior is None:
            existence.check_estimate_exists(self.design, rows, self.link)

    def solver(self, rows: Rows) -> MixedEffectsSolver:
        """One that serves any terms and link."""
        starts = [] if self.near_mode is None else [self.near_mode]
        return MixedEffectsSolver(self.design, rows, self.coefficient_prior, self.link, starts)

    def mode(self, rows: Rows) -> Parameters:
        if self.is_plain:
            return FixedEffectsSolver(self.design, rows, self.coefficient_prior).mode()
        solver = self.solver(rows)
        return solver.layout.parameters(solver.mode([term.sd for term in solver.layout.terms]))

    def laplace_target(self, rows: Rows) -> LaplaceTarget | None:
        if self.is_plain:
            return FixedEffectsSolver(self.design, rows, self.coefficient_prior).laplace_target()
        return self.solver(rows).laplace_target()

    def fast_density(self, rows: Rows) -> FastDensity | None:
        """For the softmax under round normal priors, of which one may have a free sd."""
        if self.order or (penalty := self.coefficient_prior.penalty) is None:
            return None
        layout = Layout(self.design, self.link)
        free = [number for number, term in enumerate(layout.terms) if not term.fixed]
        if not free:
            return gradient.with_fixed_sds(layout, rows, penalty)
        if len(free) > 1 or layout.size > _PARAMETERS_WITHOUT_FUNNEL:
            return None
        solver = self.solver(rows)
        coordinates = solver.without_funnel(free[0], solver.likeliest_sds(free))
        return gradient.with_free_sd(layout, rows, penalty, free[0], coordinates)

    def fast_model(self, rows: Rows) -> "pm.Model":
        """The rows are constants, and where possible their likelihood is one operation."""
        import pymc as pm
        import pytensor.tensor as pt

        from bayesclf._models.logistic.operation import LogLikelihood
        from bayesclf._models.shared import building

        with building.new_model(self, rows, "") as model:
            variables = self._variables(rows, random_effects.centring(self.design, rows))
            if self.design.all_dense and not (self.hierarchical or self.order):
                flat = np.zeros(1 + rows.cells.shape[1])
                likelihood = LogLikelihood(LogPosterior(rows, class_basis(self.classes), flat))
                at = {"weights": pt.zeros(self.shapes["weights"])} | variables
                weights = at["weights"] if self.is_plain else self._dense_weights(at, pt)
                pm.Potential("y", likelihood(at["bias"], weights)[0])
                return model
            # The sampler can compile all of this graph.
            data = {name: values for name, (_, values) in self.data(rows).items()}
            linear = self._linear_predictor(variables, data, np.zeros((len(rows.y), 1)))
            if self.order:
                _observe(self.link.logits(linear, variables, pt), self.classes, data)
            else:
                self._observe_softmax(linear, data)
        return model

    @property
    def information_shapes(self) -> dict[str, tuple[int, ...]]:
        return standard_errors.shapes(self)

    def information(self, rows: Rows, mode: Parameters) -> dict[str, Array]:
        return standard_errors.information(self, rows, mode)

    def standard_errors(self, mode: Parameters, information: Parameters) -> Parameters:
        return information

    def covariance_root(self, rows: Rows, mode: Parameters) -> Array | None:
        return standard_errors.weights_root(self, rows, mode)

    def slopes(
        self, posterior: Posterior, contrast: Contrast, statistics: SufficientStatistics | None
    ) -> Slopes:
        return standard_errors.slopes(self, posterior, contrast)

    def draw_prior(self, rows: Rows, rng: Generator, size: int) -> Parameters | None:
        draws: dict[str, Array] = {}
        for term in self.design.random_effects:
            draws |= random_effects.draw_prior(term, self.link, rng, size)
        if (coefficients := self.coefficient_prior.draw(rng, size)) is None:
            return None
        draws |= self.link.draw_prior(rng, size)
        return {name: {**coefficients, **draws}[name] for name in self.shapes}

    def with_prior_times(self, factor: float) -> Self | None:
        design = self.design.map_random_effects(
            lambda term: random_effects.with_prior_times(term, factor)
        )
        prior = self.coefficient_prior.times(factor)
        learnt = None if self.learnt_scales is None else self.learnt_scales / factor**0.5
        return prior and replace(self, design=design, prior=prior, learnt_scales=learnt)


def model_design(design: Design, classes: int, order: Order | None) -> Design:
    """The same terms, with missing cells imputed. Only softmax regression keeps anything sparse."""
    if order:
        return Design(design.schema, design.terms, impute=True)
    large = (classes - 1) * (1 + design.width) > _DENSE_PARAMETERS
    return SparseDesign(design.schema, design.terms, impute=True, sparse_levels=large)


def _observe(logits: Tensor, classes: int, data: Mapping[str, Tensor], **options: Any) -> None:
    """From logits (row, class), or the log-odds (row,) of two classes."""
    import pymc as pm

    from bayesclf._models.shared import building

    options |= {"values": data["y_data"], "weights": data.get("sample_weight")}
    if classes > 2:
        building.observe("y", building.softmax_choice, logits, **options)
    else:
        log_odds = logits if logits.ndim == 1 else logits[:, 1] - logits[:, 0]
        building.observe("y", pm.Bernoulli, logit_p=log_odds, **options)
