"""Draws of a model's parameters. A point estimate is a posterior of one draw."""

from collections.abc import Mapping
from copy import copy
from functools import cached_property
from math import prod
from typing import TYPE_CHECKING, Any

import numpy as np

from bayesclf._core import limits
from bayesclf._core.numerics import Array
from bayesclf._core.unicode import escape_surrogates
from bayesclf._inference.capabilities import ClosedForm
from bayesclf._inference.protocol import Labelled, Model, Parameters

if TYPE_CHECKING:
    import xarray as xr

SAMPLE_DIMS = ("chain", "draw")
# ArviZ's name for each of nutpie's statistics
NUTS_STATISTICS = {
    "acceptance_rate": "mean_tree_accept",
    "diverging": "diverging",
    "energy": "energy",
    "lp": "logp",
    "n_steps": "n_steps",
    "step_size": "step_size",
    "tree_depth": "depth",
}
_NUMBERS_QUICK_TO_DRAW = 10_000_000


class Posterior:
    """Parameters (chain, draw, ...) for standardised features, and any sampler statistics."""

    conjugate: ClosedForm | None = None
    information: Mapping[str, Array] | None = None  # for a maximum-likelihood estimate's errors
    covariance_root: Array | None = None  # of a point estimate's weights, for its odds ratios

    def __init__(
        self,
        parameters: Parameters,
        statistics: Mapping[str, Array] | None = None,
        information: Mapping[str, Array] | None = None,
        covariance_root: Array | None = None,
    ) -> None:
        self.parameters, self.statistics = parameters, statistics or {}
        self.information, self.covariance_root = information, covariance_root

    @property
    def shape(self) -> tuple[int, int]:
        """The numbers of chains and of draws in each."""
        return next(iter(self.parameters.values())).shape[:2]

    @classmethod
    def point(cls, parameters: Parameters) -> "Posterior":
        return cls({name: np.asarray(v, order="C")[None, None] for name, v in parameters.items()})

    @property
    def method(self) -> str:
        """How it was found: "point", "laplace", "exact", "mcmc", or by the user, "imported"."""
        if not self.statistics:
            return "exact" if self.conjugate else "point"
        if "imported" in self.statistics:
            return "imported"
        return "laplace" if "proposal" in self.statistics else "mcmc"

    @property
    def has_draws(self) -> bool:
        """Whether they are in memory already."""
        return "parameters" in vars(self)

    @property
    def size(self) -> int:
        return prod(self.shape)

    @property
    def efficiency(self) -> float:
        """The share of `size` that is left once repeated draws are allowed for."""
        if "ess" not in self.statistics:
            return 1.0
        return min(1.0, float(self.statistics["ess"].min() / self.size))

    @property
    def pooled(self) -> Parameters:
        """Parameters (draw, ...), chain after chain."""
        return {name: v.reshape(self.size, *v.shape[2:]) for name, v in self.parameters.items()}

    @property
    def class_proportions(self) -> Array:
        """A generative model's mean class prior."""
        draws = self.parameters["class_prior"]
        return draws.reshape(-1, draws.shape[-1]).sum(axis=0) / self.size

    def some(self, size: int, rng: np.random.Generator) -> Parameters:
        """Parameters (draw, ...) of `size` draws, taken at random."""
        chosen = np.resize(rng.permutation(self.size), size)
        return {name: values[chosen] for name, values in self.pooled.items()}

    def thinned(self, model: Model, size: int) -> "Posterior":
        """The same posterior in about `size` draws, if it has more."""
        if (step := self.size // size) <= 1:
            return self
        parts = (self.parameters, self.statistics)
        parameters, statistics = ({name: v[:, ::step] for name, v in own.items()} for own in parts)
        return Posterior(parameters, statistics)

    def groups(self, model: Model, classes: Array) -> dict[str, "xr.Dataset"]:
        """ArviZ's groups, labelled and in the user's units."""
        import xarray as xr

        groups = {"posterior": labelled(self.parameters, model, classes)}
        if self.statistics:
            statistics = {name: (SAMPLE_DIMS, v.copy()) for name, v in self.statistics.items()}
            groups["sample_stats"] = xr.Dataset(statistics, sample_coords(self.shape))
        return groups


class ExactPosterior(Posterior):
    """A conjugate posterior. Predictions need no draws, so they are made on first use."""

    conjugate: ClosedForm

    def __init__(
        self, conjugate: ClosedForm, model: Model, shape: tuple[int, int], seed: int
    ) -> None:
        self.conjugate, self._shape, self.seed, self.statistics = conjugate, shape, seed, {}
        self.numbers = self.size * parameter_count(model)

    @property
    def shape(self) -> tuple[int, int]:
        return self._shape

    @cached_property
    def parameters(self) -> Parameters:  # type: ignore[override]
        limits.EXACT_DRAWS.check(self.numbers, "A sample of this posterior")
        draws = self.conjugate.draw(np.random.default_rng(self.seed), self.size)
        return {name: v.reshape(*self.shape, *v.shape[1:]) for name, v in draws.items()}

    @property
    def class_proportions(self) -> Array:
        return self.conjugate.class_proportions

    def some(self, size: int, rng: np.random.Generator) -> Parameters:
        return self.conjugate.draw(rng, size)

    def thinned(self, model: Model, size: int) -> "Posterior":
        if self.size <= size:
            return self
        # ArviZ 0 complains of a single chain.
        return ExactPosterior(self.conjugate, model, (2, size // 2), self.seed)

    def first(self, model: Model, shape: tuple[int, int]) -> Posterior:
        """The first chains and draws; or as many others, if making them all would be slow."""
        if self.numbers > _NUMBERS_QUICK_TO_DRAW:
            return ExactPosterior(self.conjugate, model, shape, self.seed)
        # A copy, so that this posterior does not go on holding draws that nobody asked for.
        draws = copy(self).parameters
        return Posterior({name: v[: shape[0], : shape[1]].copy() for name, v in draws.items()})


def parameter_count(model: Model) -> int:
    return sum(prod(shape) for shape in model.shapes.values())


def sample_coords(shape: tuple[int, ...]) -> dict[str, Any]:
    return {name: np.arange(size) for name, size in zip(SAMPLE_DIMS, shape, strict=False)}


def labelled(parameters: Parameters, model: Model, classes: Array) -> "xr.Dataset":
    """Parameters (chain, draw, ...) in the user's units, with the user's names."""
    shape = next(iter(parameters.values())).shape
    return dataset(model.estimates(parameters, np), model, classes, shape)


def dataset(
    variables: Labelled, model: Model, classes: Array, shape: tuple[int, ...]
) -> "xr.Dataset":
    """Variables (chain, draw, ...), with the model's labels. `shape` starts with those two."""
    import xarray as xr

    used = {dim for dims, _ in variables.values() for dim in dims}
    labels = {"class": classes, **model.coords}
    coords = {dim: _encodable(own) for dim, own in labels.items() if dim in used}
    return xr.Dataset(
        {name: (SAMPLE_DIMS + dims, np.array(v)) for name, (dims, v) in variables.items()},
        sample_coords(shape) | coords,
    )


def _encodable(labels: Any) -> Any:
    """With lone surrogates spelt out, since an index of pandas cannot hold them."""
    if all(escape_surrogates(label) == label for label in labels if isinstance(label, str)):
        return labels
    return [escape_surrogates(str(label)) for label in labels]
