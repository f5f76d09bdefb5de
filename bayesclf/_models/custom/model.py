"""A model that a user writes, and what makes it one of the zoo."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from bayesclf._core.compat import before_importing_pymc
from bayesclf._core.errors import InputError, UnavailableError
from bayesclf._core.numerics import Array, Matrix, Tensor, batches, log_normalise
from bayesclf._data.design.invertible import InvertibleDesign
from bayesclf._data.design.scaling import design_rows, imputing_design
from bayesclf._data.rows import Rows
from bayesclf._data.source import refuse_sparse
from bayesclf._data.training import TrainingData
from bayesclf._inference.protocol import Estimates, Labelled, Parameters, Scorer, Scores, Stored
from bayesclf._models.custom.definition import CustomModel, OtherCodeError, dump_definition

if TYPE_CHECKING:
    import pymc as pm


@dataclass(frozen=True)
class Custom:
    design: InvertibleDesign
    classes: int
    definition: CustomModel
    shapes: dict[str, tuple[int, ...]]
    dims: dict[str, tuple[str, ...]]
    text: str  # PyMC's account of the model
    labels: dict[str, list[str]] = field(default_factory=dict)  # of dims that the user adds

    prior = None

    @classmethod
    def from_data(cls, training: TrainingData, definition: CustomModel, missing: str) -> "Custom":
        refuse_sparse(training.rows.cells)
        design = imputing_design(training, training.schema.used, missing)
        if not design.width:
            raise InputError("No column varies, so the model would have no input. Add one.")
        before_importing_pymc()
        from bayesclf._models.custom.check import checked

        # Invertible, since a generative model's density is reported in the user's units.
        design = InvertibleDesign(design.schema, design.terms, impute=True)
        model = cls(design, len(training.classes), definition, {}, {}, "")
        return checked(model, design_rows(design, training.rows, training.index))

    @property
    def generative(self) -> bool:
        return self.definition.generative

    @property
    def hierarchical(self) -> bool:
        return self.definition.hierarchical

    @property
    def coords(self) -> dict[str, list[str]]:
        own = {
            dim: [*map(str, range(size))]
            for name, dims in self.dims.items()
            for dim, size in zip(dims, self.shapes[name], strict=True)
            if dim != "class"
        }
        features = {"feature": self.design.features, "input": self.design.standardised_names}
        return own | self.labels | features

    def build(self, rows: Rows, part: str = "") -> "pm.Model":
        import pymc as pm

        from bayesclf._models.shared import building

        # The user's code may add its own dims, so they must not be there yet.
        with building.new_model(replace(self, dims={}, labels={}), rows, part) as model:
            earlier = len(model.observed_RVs)
            self.definition.build(np.array(rows.x), rows.y.copy(), self.classes)
            if (rows.weights != 1).any():
                for number, variable in enumerate(model.observed_RVs[earlier:]):
                    logp = by_row(pm.logp(variable, model.rvs_to_values[variable]))
                    building.add_likelihood(f"row_weights_{number}", (rows.weights - 1) @ logp)
            if self.shapes:
                model.add_coords({d: v for d, v in self.coords.items() if d not in model.coords})
                building.add_estimates(self, {name: model[name] for name in self.shapes})
        return model

    def data(self, rows: Rows) -> Labelled:
        raise UnavailableError("A custom model holds its rows as constants.")

    def free_variables(self, parameters: Parameters) -> Labelled:
        return {name: (dims, parameters[name]) for name, dims in self.dims.items()}

    def scorer(self, draws: Parameters, *, with_common: bool = True) -> Scorer:
        size = len(next(iter(draws.values())))

        def score(x: Array) -> Scores:
            scores = np.empty((size, len(x), self.classes))
            for at in batches(len(x), size * self.classes * max(1, self.design.width // 8)):
                scores[:, at] = self._checked_scores(draws, x[at], scores[:, at].shape)
            return Scores(scores if self.generative else log_normalise(scores), np.zeros(len(x)))

        return score

    def estimates(self, parameters: Mapping[str, Tensor], xp: Any) -> Estimates:
        estimates: Estimates = {name: (self.dims[name], parameters[name]) for name in self.shapes}
        if self.definition.linear:
            dims, bias = estimates.pop(self.definition.linear[0])
            slopes = self.inputs_last(estimates.pop(self.definition.linear[1])[1], xp)
            coef, intercept = self.design.linear_score(slopes, bias, xp)
            return {"coef": ((*dims, "feature"), coef), "intercept": (dims, intercept)} | estimates
        return estimates

    def inputs_last(self, slopes: Tensor, xp: Any = np) -> Tensor:
        """The slopes of `linear`, with any dim that is named "input" moved to the end."""
        assert self.definition.linear
        dims = self.dims[self.definition.linear[1]]
        if "input" not in dims:
            return slopes
        return xp.moveaxis(slopes, dims.index("input") - len(dims), -1)

    def draw_prior(self, rows: Rows, rng: np.random.Generator, size: int) -> Parameters | None:
        import pymc as pm

        model = self.build(Rows(rows.x, rows.y, np.ones(len(rows.y)), rows.classes))
        if model.potentials:
            return None
        try:
            draws = pm.draw([model[name] for name in self.shapes], size, rng, mode="FAST_COMPILE")
        except NotImplementedError:
            return None
        return {
            n: v.reshape(size, *s) for (n, s), v in zip(self.shapes.items(), draws, strict=True)
        }

    def describe_prior(self) -> list[str]:
        return [self.text, f"inputs are in units of sd: {self.design.describe_scales()}"]

    def state(self) -> dict[str, Array]:
        return {}

    @classmethod
    def restore(cls, stored: Stored) -> Self:
        design = InvertibleDesign(stored.schema, stored.terms, impute=True)
        about = stored.metadata["custom"]
        shapes = {name: tuple(shape) for name, shape, _ in about["variables"]}
        dims = {name: tuple(dims) for name, _, dims in about["variables"]}
        definition, labels = stored.arguments["model"], about.get("labels", {})
        return cls(design, stored.classes, definition, shapes, dims, about["text"], labels)

    def describe_variables(self) -> dict[str, Any]:
        variables = [[name, shape, self.dims[name]] for name, shape in self.shapes.items()]
        return {"text": self.text, "variables": variables, "labels": self.labels}

    def identify_code(self, draws: Parameters) -> tuple[dict[str, Any], Array]:
        return dump_definition(self.definition), self._probe(draws)

    def check_same_code(self, draws: Parameters, probe: Array) -> None:
        try:
            same = np.allclose(self._probe(draws), probe, rtol=1e-8, atol=1e-10)
        except (AttributeError, LookupError, TypeError, ValueError):
            same = False
        if not same:
            raise OtherCodeError(
                f"{type(self.definition).__name__} no longer scores rows as it did when it was "
                "fitted. Restore its earlier code, or fit again."
            )

    def numbers_per_row(self, x: Matrix) -> int:
        return self.classes * (1 + self.design.width)

    def _probe(self, draws: Parameters) -> Array:
        """Scores of a few made-up rows, by which a file knows the code that it was fitted with."""
        x = np.cos(np.arange(5 * self.design.width)).reshape(5, -1) * np.arange(5)[:, None]
        return self.scorer({name: values[:3] for name, values in draws.items()})(x).relative

    def _checked_scores(self, draws: Parameters, x: Array, shape: tuple[int, ...]) -> Array:
        scores = np.asarray(self.definition.log_scores(dict(draws), np.array(x)), dtype=float)
        subject = f"{type(self.definition).__name__}.log_scores"
        if scores.shape != shape:
            raise InputError(
                f"{subject} gave the shape {scores.shape}. It must give (draw, row, class), "
                f"here {shape}."
            )
        if not np.isfinite(scores.max(axis=2)).all():
            raise InputError(
                f"{subject} gave NaN, or no finite score, for some rows. Work with logarithms "
                "throughout, and look for extreme values in X."
            )
        return scores


def by_row(logp: Tensor) -> Tensor:
    return logp.sum(axis=tuple(range(1, logp.ndim)))
