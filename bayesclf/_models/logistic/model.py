"""Logistic regression, which is softmax regression when there are more than two classes.

For standardised features x, with K classes and the rows of B spanning the K-vectors of sum zero:

    bias[c]      ~ Normal(0, intercept_scale)     c = 1, ..., K - 1
    weights[c]   ~ Normal(0, scale)
    y | x        ~ Categorical(softmax((bias + weights x + random effects + offset) B))

B is orthogonal and scaled so that the log-odds of any two classes have exactly these prior
scales. No class is a reference, and for K = 2 the log-odds are what stands before B.

Each other prior has a file in `priors`, as has the default's learnt scale for many levels. The
multilevel model is this one with a random effect in its design; `random_effects` has their priors.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.random import Generator

from bayesclf import priors
from bayesclf._core.errors import InputError
from bayesclf._core.numerics import Array, Matrix, Tensor, log_normalise
from bayesclf._data.design.design import Design
from bayesclf._data.design.scaling import design_rows
from bayesclf._data.design.sparse_design import SparseDesign
from bayesclf._data.design.sparse_features import linear_products
from bayesclf._data.design.term import Offset
from bayesclf._data.rows import Rows
from bayesclf._data.training import TrainingData
from bayesclf._inference.capabilities import LaplaceTarget
from bayesclf._inference.protocol import Estimates, Labelled, Parameters, Scorer, Scores, Stored
from bayesclf._models.logistic import pooling, random_effects, standard_errors
from bayesclf._models.logistic.density import class_basis
from bayesclf._models.logistic.fixed_mode import FixedEffectsSolver
from bayesclf._models.logistic.mixed_mode import MixedEffectsSolver
from bayesclf._models.logistic.priors.kinds import prior_type
from bayesclf._models.logistic.priors.learnt_scales import LearntScalesPrior
from bayesclf._models.logistic.priors.normal import CoefficientPrior
from bayesclf._models.shared.linear import linear_estimates
from bayesclf._models.shared.row_data import class_data

if TYPE_CHECKING:
    import pymc as pm

# Up to here, whole Hessians of dense dummies are quicker than products with sparse ones.
_DENSE_PARAMETERS = 100


@dataclass(frozen=True)
class Logistic:
    design: Design
    classes: int
    prior: Any
    learnt_scales: Array | None = None  # of the weights; 0 where the prior's own scale holds
    centring: Array | None = None  # of the random effects in the PyMC model; see `random_effects`

    def build(self, rows: Rows, part: str = "") -> "pm.Model":
        import pytensor.tensor as pt

        from bayesclf._models.shared import building

        with building.new_model(self, rows, part) as model:
            variables, data = self._variables(rows, self.centring), building.containers(self, rows)
            linear = self._linear_predictor(variables, data, building.zero_by_row())
            if self.design.random_effects:
                linear = random_effects.over_new_groups(self.design, linear, variables, data)
            self._observe(linear, data, dims="row")
            building.add_scores(pt.special.log_softmax(linear @ class_basis(self.classes), axis=1))
            building.add_estimates(self, variables)
        return model

    def _variables(self, rows: Rows, centring: Array | None) -> dict[str, Tensor]:
        variables = self.coefficient_prior.variables(rows)
        for term, own in random_effects.by_term(self.design, centring):
            variables |= random_effects.variables(term, own, self.classes)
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

    def _observe(self, linear: Tensor, data: Mapping[str, Tensor], **options: Any) -> None:
        import pymc as pm

        from bayesclf._models.shared import building

        options |= {"values": data["y_data"], "weights": data.get("sample_weight")}
        if self.classes == 2:
            building.observe("y", pm.Bernoulli, logit_p=linear[:, 0], **options)
        else:
            logits = linear @ class_basis(self.classes)
            building.observe("y", building.softmax_choice, logits, **options)

    def data(self, rows: Rows) -> Labelled:
        design, data = self.design, class_data(rows)
        if design.width:
            data["x_data"] = (("row", "input"), rows.x[:, : design.width])
        if any(design.slices(Offset)):
            data["offset_data"] = (("row", "contrast"), design.offset(rows.x, self.classes - 1))
        for term, z in design.z_matrices(rows.x):
            data |= random_effects.data(term, z)
        return data

    def free_variables(self, parameters: Parameters) -> Labelled:
        variables = self.coefficient_prior.free_variables(parameters)
        for term, own in random_effects.by_term(self.design, self.centring):
            variables |= random_effects.free_variables(term, own, parameters)
        return variables

    def scorer(self, draws: Parameters, *, with_common: bool = True) -> Scorer:
        of_features = linear_products(*self.linear_scores(draws, np))

        def score(x: Matrix) -> Scores:
            scores = of_features(x)
            if not self.design.all_fixed:
                scores = random_effects.log_probabilities(self.design, draws, scores, x)
            elif with_common or len(scores) > 1:
                # Before draws are averaged, each must have its own normaliser.
                scores = log_normalise(scores)
            return Scores(scores, np.zeros(x.shape[0]))

        return score

    @classmethod
    def from_data(cls, training: TrainingData, design: Design, prior: Any) -> Self:
        """`prior` is the user's setting. Any scale that the rows must give is found here."""
        design = _kept_sparse(design, len(training.classes))
        model = cls(design, len(training.classes), prior)
        if prior == "weak":
            pooling.warn_of_rare_dummies(training, design)
            scales = pooling.pooling_scales(training, design)
            model = replace(model, prior=priors.Normal(), learnt_scales=scales)
        model = replace(model, prior=model.coefficient_prior.resolve_prior(training.rows))
        if isinstance(prior, priors.Jeffreys) and not design.all_fixed:
            raise InputError("Jeffreys' prior allows no random effect or offset. Use another.")
        unknown = [at for at, term in enumerate(design.random_effects) if np.isnan(term.sd)]
        if not unknown and all(term.fixed for term in design.random_effects):
            return model
        rows = design_rows(design, training.rows, training.index)
        if unknown:
            solver = MixedEffectsSolver(design, rows, model.coefficient_prior)
            sds = iter(solver.likeliest_sds(unknown))
            design = design.map_random_effects(lambda term: replace(term, sd=next(sds)))
        return replace(model, design=design, centring=random_effects.centring(design, rows))

    @cached_property
    def coefficient_prior(self) -> CoefficientPrior:
        if self.learnt_scales is not None:
            return LearntScalesPrior(self.prior, self.design, self.classes - 1, self.learnt_scales)
        return prior_type(self.prior)(self.prior, self.design, self.classes - 1)

    @property
    def hierarchical(self) -> bool:
        free_sd = not all(term.fixed for term in self.design.random_effects)
        return free_sd or self.coefficient_prior.hierarchical

    @property
    def shapes(self) -> dict[str, tuple[int, ...]]:
        shapes = self.coefficient_prior.shapes
        for term in self.design.random_effects:
            shapes |= random_effects.shapes(term, self.classes)
        return shapes

    @property
    def coords(self) -> dict[str, list[str]]:
        effects = {term.dim: term.labels for term in self.design.random_effects}
        return {"feature": self.design.features} | self.coefficient_prior.coords | effects

    def estimates(self, parameters: Mapping[str, Tensor], xp: Any) -> Estimates:
        estimates = linear_estimates(self, *self.linear_scores(parameters, xp), xp)
        if "global_scale" in self.shapes:
            estimates["global_scale"] = ((), parameters["global_scale"])
        for term in self.design.random_effects:
            estimates |= random_effects.estimates(term, parameters, self.classes)
        return estimates

    def describe_prior(self) -> list[str]:
        lines = self.coefficient_prior.describe()
        for term in self.design.random_effects:
            lines = lines + random_effects.describe_prior(term)
        return lines

    def state(self) -> dict[str, Array]:
        state = {"learnt_scales": self.learnt_scales, "centring": self.centring}
        return {name: values for name, values in state.items() if values is not None}

    @classmethod
    def restore(cls, stored: Stored) -> Self:
        design = _kept_sparse(Design(stored.schema, stored.terms), stored.classes)
        learnt = stored.state.get("learnt_scales"), stored.state.get("centring")
        return cls(design, stored.classes, stored.prior, *learnt)

    def linear_scores(self, parameters: Mapping[str, Tensor], xp: Any) -> tuple[Tensor, Tensor]:
        """The slopes (..., class, d) and intercepts (..., class) in each class's log score."""
        basis = class_basis(self.classes)
        return (parameters["weights"].mT @ basis).mT, parameters["bias"] @ basis

    def polynomials(self, point: Parameters) -> tuple[Array, Array, Array]:
        """Each class's log score as x' A x + b' x + c, in the user's units."""
        linear, constant = self.design.linear_score(*self.linear_scores(point, np), np)
        return np.broadcast_to(0.0, (*linear.shape, linear.shape[1])), linear, constant

    def check_data(self, rows: Rows) -> None:
        if self.prior is None and not self.design.all_fixed:
            # Neither an offset nor a random effect can cause or cure separation.
            rows = replace(rows, cells=rows.x[:, : self.design.width])
        FixedEffectsSolver(self.design, rows, self.coefficient_prior).check_data()

    def mode(self, rows: Rows) -> Parameters:
        if self.design.all_fixed:
            return FixedEffectsSolver(self.design, rows, self.coefficient_prior).mode()
        solver = MixedEffectsSolver(self.design, rows, self.coefficient_prior)
        return solver.parameters(solver.mode([term.sd for term in self.design.random_effects])[0])

    def laplace_target(self, rows: Rows) -> LaplaceTarget | None:
        solver = FixedEffectsSolver if self.design.all_fixed else MixedEffectsSolver
        return solver(self.design, rows, self.coefficient_prior).laplace_target()

    def fast_model(self, rows: Rows) -> "pm.Model":
        """The rows are constants, and where possible their likelihood is one operation."""
        import pymc as pm
        import pytensor.tensor as pt

        from bayesclf._models.logistic.operation import LogLikelihood
        from bayesclf._models.shared import building

        if self.hierarchical or not self.design.all_fixed:
            # The sampler can compile all of this graph.
            data = {name: values for name, (_, values) in self.data(rows).items()}
            with building.new_model(self, rows, "") as model:
                variables = self._variables(rows, random_effects.centring(self.design, rows))
                linear = self._linear_predictor(variables, data, np.zeros((len(rows.y), 1)))
                self._observe(linear, data)
            return model
        prior = self.coefficient_prior
        likelihood = LogLikelihood(FixedEffectsSolver(self.design, rows, prior).density)
        with building.new_model(self, rows, "") as model:
            at = {"weights": pt.zeros(self.shapes["weights"])} | prior.variables(rows)
            pm.Potential("y", likelihood(at["bias"], at["weights"])[0])
        return model

    @property
    def information_shapes(self) -> dict[str, tuple[int, ...]]:
        return standard_errors.shapes(self)

    def information(self, rows: Rows, mode: Parameters) -> dict[str, Array]:
        return standard_errors.information(self, rows, mode)

    def standard_errors(self, mode: Parameters, information: Parameters) -> Parameters:
        return information

    def draw_prior(self, rows: Rows, rng: Generator, size: int) -> Parameters | None:
        draws: dict[str, Array] = {}
        for term in self.design.random_effects:
            draws |= random_effects.draw_prior(term, self.classes, rng, size)
        if (coefficients := self.coefficient_prior.draw(rng, size)) is None:
            return None
        return {name: {**coefficients, **draws}[name] for name in self.shapes}

    def with_prior_times(self, factor: float) -> Self | None:
        design = self.design.map_random_effects(
            lambda term: random_effects.with_prior_times(term, factor)
        )
        prior = self.coefficient_prior.times(factor)
        learnt = None if self.learnt_scales is None else self.learnt_scales / factor**0.5
        return prior and replace(self, design=design, prior=prior, learnt_scales=learnt)


def _kept_sparse(design: Design, classes: int) -> SparseDesign:
    large = (classes - 1) * (1 + design.width) > _DENSE_PARAMETERS
    return SparseDesign(design.schema, design.terms, impute=True, sparse_levels=large)
