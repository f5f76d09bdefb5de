"""A model that a user writes, and what makes it one of the zoo."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from bayesclf._core.errors import InputError
from bayesclf._core.numerics import Array, Matrix, Tensor, batches, log_normalise
from bayesclf._data.rows import Rows
from bayesclf._inference.protocol import Estimates, Parameters, Scorer, Scores
from bayesclf._models import base

if TYPE_CHECKING:
    import pandas as pd
    import pymc as pm

# By module and name. A file can only name one of these, so loading never imports anything.
DEFINED: dict[tuple[str, str], type["CustomModel"]] = {}


class CustomModel(ABC):
    """The base of a model of your own, which `CustomClassifier` fits.

    Write `build` and `log_scores`. Both see *inputs*: numeric columns centred and scaled to a
    standard deviation of 1, and then contrasts for the levels of text columns. Any attributes are
    the model's settings, which a file can hold if they are numbers, text, lists or dicts.

    Attributes
    ----------
    linear : (str, str), optional
        The variables that are an intercept and its slopes on the inputs, which are the slopes' dim
        "input" or else their last axis. They are then reported as `intercept` and `coef`, in the
        user's units.
    generative : bool
        Whether `build` observes x as well as y. The scores are then log p(x, k), and the class
        shares must be a variable named "class_prior".
    hierarchical : bool
        Whether some parameters are scales of others. NUTS then takes shorter steps, and more.
    """

    linear: ClassVar[tuple[str, str] | None] = None
    generative: ClassVar[bool] = False
    hierarchical: ClassVar[bool] = False

    def __init_subclass__(cls, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        DEFINED.pop(key := (cls.__module__, cls.__name__), None)
        DEFINED[key] = cls

    def __repr__(self) -> str:
        return f"{type(self).__name__}({', '.join(f'{k}={v!r}' for k, v in vars(self).items())})"

    @abstractmethod
    def build(self, x: Array, y: Array, classes: int) -> None:
        """Add priors and observed variables to the open PyMC model, with dims "input" and "class".

        x is (row, input), and y (row,) holds positions among the classes. Each observed variable
        must have the rows along its first axis.
        """

    @abstractmethod
    def log_scores(self, draws: Parameters, x: Array) -> Array:
        """log p(k | x) as (draw, row, class), in NumPy; a constant for each draw and row is free.

        `draws` has the model's variables by name, each with a first axis of draws.
        """


@dataclass(frozen=True)
class Custom(base.CodedModel):
    definition: CustomModel
    shapes: dict[str, tuple[int, ...]]
    dims: dict[str, tuple[str, ...]]
    text: str  # PyMC's account of the model
    labels: dict[str, list[str]] = field(default_factory=dict)  # of dims that the user adds

    prior = None

    @property
    def generative(self) -> bool:  # type: ignore[override]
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
        return own | self.labels | super().coords | {"input": self.coding.working_features}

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
                    pm.Potential(f"row_weights_{number}", (rows.weights - 1) @ logp)
            if self.shapes:
                model.add_coords({d: v for d, v in self.coords.items() if d not in model.coords})
                building.add_estimates(self, {name: model[name] for name in self.shapes})
        return model

    def build_brief(self, rows: Rows) -> "pm.Model":
        return self.build(rows)

    def scorer(self, draws: Parameters, *, offsets: bool = True) -> Scorer:
        size = len(next(iter(draws.values())))

        def score(x: Array) -> Scores:
            scores = np.empty((size, len(x), self.classes))
            for at in batches(len(x), size * self.classes * max(1, self.coding.width // 8)):
                scores[:, at] = self._checked_scores(draws, x[at], scores[:, at].shape)
            return Scores(scores if self.generative else log_normalise(scores), np.zeros(len(x)))

        return score

    def prepare(self, table: Matrix, index: "pd.Index") -> Matrix:
        return self._imputed(table)

    def estimates(self, parameters: Mapping[str, Tensor], xp: Any) -> Estimates:
        estimates: Estimates = {name: (self.dims[name], parameters[name]) for name in self.shapes}
        if self.definition.linear:
            dims, level = estimates.pop(self.definition.linear[0])
            slopes = self.inputs_last(estimates.pop(self.definition.linear[1])[1], xp)
            coef, intercept = self.coding.coefficients(slopes, level, xp)
            return {"coef": ((*dims, "feature"), coef), "intercept": (dims, intercept)} | estimates
        return estimates

    def inputs_last(self, slopes: Tensor, xp: Any = np) -> Tensor:
        """The slopes of `linear`, with any dim that is named "input" moved to the end."""
        assert self.definition.linear
        dims = self.dims[self.definition.linear[1]]
        return (
            xp.moveaxis(slopes, dims.index("input") - len(dims), -1) if "input" in dims else slopes
        )

    def check_estimable(self, rows: Rows) -> None:
        """Only the optimiser or the sampler can tell."""

    def mode(self, rows: Rows) -> None:
        return None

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

    def with_prior_times(self, factor: float) -> None:
        return None

    def describe_prior(self) -> list[str]:
        return [self.text, f"inputs are in units of sd: {self.coding.describe_scales()}"]

    def probe(self, draws: Parameters) -> Array:
        """Scores of a few made-up rows, by which a file knows the code that it was fitted with."""
        x = np.cos(np.arange(5 * self.coding.width)).reshape(5, -1) * np.arange(5)[:, None]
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
