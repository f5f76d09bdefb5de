"""A model that a user writes, and what makes it one of the zoo."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from bayesclf._core.compat import before_importing_pymc
from bayesclf._core.errors import InputError, UnavailableError, named, warn
from bayesclf._core.numerics import Array, Matrix, Tensor, batches, log_normalise
from bayesclf._data.design.invertible import InvertibleDesign
from bayesclf._data.design.scaling import design_rows, imputing_design
from bayesclf._data.labels import Label, plain
from bayesclf._data.rows import Rows
from bayesclf._data.source import refuse_sparse
from bayesclf._data.training import TrainingData
from bayesclf._inference.posterior import Posterior
from bayesclf._inference.protocol import Estimates, Labelled, Parameters, Scorer, Scores, Stored
from bayesclf._models.custom.definition import CustomModel, OtherCodeError, dump_definition
from bayesclf._models.custom.names import clashes, storable

if TYPE_CHECKING:
    import pymc as pm

    from bayesclf._models.custom.containers import Containers


@dataclass(frozen=True)
class Custom:
    design: InvertibleDesign
    classes: int
    definition: CustomModel
    shapes: dict[str, tuple[int, ...]]
    dims: dict[str, tuple[str, ...]]
    text: str  # PyMC's account of the model
    labels: dict[str, list[str]] = field(default_factory=dict)  # of dims that the user adds
    uses_row_dim: bool = False  # without adding it
    # If the classes have an order: each one's place in it, and their labels in it. The user's code
    # knows only that order, and everything outside this folder only the sorted one.
    class_positions: Array | None = None
    ordered_classes: tuple[Label, ...] = ()

    prior = None

    @classmethod
    def from_data(
        cls, training: TrainingData, definition: CustomModel, missing: str, ranks: Array | None
    ) -> "Custom":
        refuse_sparse(training.rows.cells)
        design = imputing_design(training, training.schema.used, missing)
        if not design.width:
            raise InputError("No column varies, so the model would have no input. Add one.")
        before_importing_pymc()
        from bayesclf._models.custom.check import checked

        # Invertible, since a generative model's density is reported in the user's units.
        design = InvertibleDesign(design.schema, design.terms, impute=True)
        model = cls(design, len(training.classes), definition, {}, {}, "")
        rows = design_rows(design, training.rows, training.index)
        rows = model._with_order(ranks, training.classes)._in_order(rows)
        return checked(model, rows)._with_order(ranks, training.classes)

    @property
    def generative(self) -> bool:
        return self.definition.generative

    @property
    def hierarchical(self) -> bool:
        return self.definition.hierarchical

    @property
    def name(self) -> str:
        return type(self.definition).__name__

    @property
    def has_numpy_scores(self) -> bool:
        return type(self.definition).log_scores is not CustomModel.log_scores

    @property
    def renamed(self) -> dict[str, str]:
        """Our names for some of the user's variables. Fits of earlier releases kept the user's."""
        new_names = clashes(self.definition.linear).items()
        return {old: new for old, new in new_names if old not in self.shapes}

    @property
    def linear(self) -> tuple[str, ...]:
        """The parameters that are the intercept and the slopes, if any are."""
        return tuple(self.renamed.get(name, name) for name in self.definition.linear or ())

    @property
    def stored_dims(self) -> dict[str, tuple[str, ...]]:
        return {name: tuple(map(storable, dims)) for name, dims in self.dims.items()}

    @property
    def coords(self) -> dict[str, list[Any]]:
        own: dict[str, list[Any]] = {
            dim: [*map(str, range(size))]
            for name, dims in self.dims.items()
            for dim, size in zip(dims, self.shapes[name], strict=True)
            if dim != "class"
        }
        features = {"feature": self.design.features, "input": self.design.standardised_names}
        if self.ordered_classes:
            own["class"] = list(self.ordered_classes)
        return {storable(dim): labels for dim, labels in (own | self.labels | features).items()}

    @cached_property
    def containers(self) -> "Containers":
        before_importing_pymc()
        from bayesclf._models.custom.containers import find_containers

        return find_containers(self)

    def build(self, rows: Rows, part: str = "") -> "pm.Model":
        from bayesclf._models.custom.export import export

        if clashing := [name for name in clashes(self.definition.linear) if name in self.shapes]:
            warn(
                f"In this fit, from an earlier release, idata_ has {named('variable', clashing)} "
                "in your units, which PyMC would take for standardised ones. Fit again."
            )
        return export(self, self._in_order(rows), part)

    def fast_model(self, rows: Rows) -> "pm.Model":
        """Just what the user wrote, on arrays."""
        from bayesclf._models.custom.construction import construct

        return construct(self, self._in_order(rows))

    def data(self, rows: Rows) -> Labelled:
        if obstacle := self.containers.obstacle:
            raise UnavailableError(
                f"The PyMC model of {self.name} cannot take other rows, since {obstacle}. Call "
                "pymc_model on the new rows instead, or write build with pm.math and "
                "pytensor.tensor, so that it works on tensors as it does on arrays."
            )
        from bayesclf._models.custom.containers import contents

        data = contents(self, self.containers, self._in_order(rows))
        if (rows.weights != 1).any():
            data["sample_weight"] = (("weighted_row",), rows.weights)
        return data

    def free_variables(self, parameters: Parameters) -> Labelled:
        return {name: (dims, parameters[name]) for name, dims in self.stored_dims.items()}

    def scorer(self, draws: Parameters, *, with_common: bool = True) -> Scorer:
        size, log_scores = len(next(iter(draws.values()))), self._log_scores

        def score(x: Array) -> Scores:
            scores = log_scores(draws, x) if len(x) else np.empty((size, 0, self.classes))
            if not np.isfinite(scores.max(axis=2)).all():
                raise self._no_scores()
            if self.class_positions is not None:
                scores = scores[..., self.class_positions]
            return Scores(scores if self.generative else log_normalise(scores), np.zeros(len(x)))

        return score

    def estimates(self, parameters: Mapping[str, Tensor], xp: Any) -> Estimates:
        estimates = self.free_variables(parameters)
        if self.linear:
            dims, bias = estimates.pop(self.linear[0])
            slopes = self.inputs_last(estimates.pop(self.linear[1])[1], xp)
            coef, intercept = self.design.linear_score(slopes, bias, xp)
            return {"coef": ((*dims, "feature"), coef), "intercept": (dims, intercept)} | estimates
        return estimates

    def inputs_last(self, slopes: Tensor, xp: Any = np) -> Tensor:
        """The slopes of `linear`, with any dim that is named "input" moved to the end."""
        dims = self.dims[self.linear[1]]
        if "input" not in dims:
            return slopes
        return xp.moveaxis(slopes, dims.index("input") - len(dims), -1)

    def check_row_density(self) -> None:
        """Refuse if a generative model's scores are no density of the rows."""
        before_importing_pymc()
        from bayesclf._models.custom.simulation import check_observes_inputs

        check_observes_inputs(self)

    def draw_rows(self, posterior: Posterior, size: int, rng: np.random.Generator) -> Array:
        from bayesclf._models.custom.simulation import draw_rows

        return draw_rows(self, posterior, size, rng)

    def draw_prior(self, rows: Rows, rng: np.random.Generator, size: int) -> Parameters | None:
        import pymc as pm

        model = self.fast_model(Rows(rows.x, rows.y, np.ones(len(rows.y)), rows.classes))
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
        return {} if self.class_positions is None else {"class_ranks": self.class_positions}

    @classmethod
    def restore(cls, stored: Stored) -> Self:
        design = InvertibleDesign(stored.schema, stored.terms, impute=True)
        about = stored.metadata["custom"]
        shapes = {name: tuple(shape) for name, shape, _ in about["variables"]}
        dims = {name: tuple(dims) for name, _, dims in about["variables"]}
        definition, labels = stored.arguments["model"], about.get("labels", {})
        model = cls(design, stored.classes, definition, shapes, dims, about["text"], labels)
        model = replace(model, uses_row_dim=bool(about.get("uses_row_dim")))
        return model._with_order(stored.state.get("class_ranks"), stored.metadata.get("classes"))

    def describe_variables(self) -> dict[str, Any]:
        variables = [[name, shape, self.dims[name]] for name, shape in self.shapes.items()]
        about = {"text": self.text, "variables": variables, "labels": self.labels}
        return about | {"uses_row_dim": self.uses_row_dim}

    def identify_code(self, draws: Parameters) -> tuple[dict[str, Any], Array]:
        return dump_definition(self.definition), self._probe(draws)

    def check_same_code(self, draws: Parameters, probe: Array) -> None:
        try:
            same = np.allclose(self._probe(draws), probe, rtol=1e-8, atol=1e-10)
        except (AttributeError, LookupError, TypeError, ValueError):
            same = False
        if not same:
            raise OtherCodeError(
                f"{self.name} no longer scores rows as it did when it was fitted. Restore its "
                "earlier code, or fit again."
            )

    def numbers_per_row(self, x: Matrix) -> int:
        return self.classes * (1 + self.design.width)

    def _with_order(self, ranks: Array | None, classes: Any) -> Self:
        if ranks is None:
            return self
        ordered = tuple(plain(classes[position]) for position in np.argsort(ranks))
        return replace(self, class_positions=ranks, ordered_classes=ordered)

    def _in_order(self, rows: Rows) -> Rows:
        """As the user's code sees them. A label that is unknown, and so negative, stays so."""
        if (positions := self.class_positions) is None:
            return rows
        names = tuple(rows.classes[position] for position in np.argsort(positions))
        return Rows(rows.x, np.where(rows.y < 0, rows.y, positions[rows.y]), rows.weights, names)

    def _probe(self, draws: Parameters) -> Array:
        """Scores of a few made-up rows, by which a file knows the code that it was fitted with."""
        x = np.cos(np.arange(5 * self.design.width)).reshape(5, -1) * np.arange(5)[:, None]
        with np.errstate(all="ignore"):
            scores = self._log_scores({name: values[:3] for name, values in draws.items()}, x)
            scores = scores if self.generative else log_normalise(scores)
        # The model need not allow such rows.
        return np.where(np.isnan(scores), -np.inf, scores)

    @cached_property
    def _log_scores(self) -> Callable[[Parameters, Array], Array]:
        if self.has_numpy_scores:
            return self._numpy_scores
        before_importing_pymc()
        from bayesclf._models.custom.scores import GraphScores

        return GraphScores(self)

    def _numpy_scores(self, draws: Parameters, x: Array) -> Array:
        users_names = {new: old for old, new in self.renamed.items()}
        draws = {users_names.get(name, name): values for name, values in draws.items()}
        size = len(next(iter(draws.values())))
        scores = np.empty((size, len(x), self.classes))
        for at in batches(len(x), size * self.classes * max(1, self.design.width // 8)):
            found = np.asarray(self.definition.log_scores(dict(draws), np.array(x[at])), float)
            if found.shape != scores[:, at].shape:
                raise InputError(
                    f"{self.name}.log_scores gave the shape {found.shape}. It must give (draw, "
                    f"row, class), here {scores[:, at].shape}."
                )
            scores[:, at] = found
        return scores

    def _no_scores(self) -> InputError:
        if self.has_numpy_scores:
            return InputError(
                f"{self.name}.log_scores gave NaN, or no finite score, for some rows. Work with "
                "logarithms throughout, and look for extreme values in X."
            )
        return InputError(
            f"{self.name} allows no class for some rows under some draws, as when a probability "
            "passes 1, or gave NaN. Use a link that keeps every value valid, work with logarithms "
            "throughout, and look for extreme values in X."
        )
