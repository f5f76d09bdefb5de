"""Draws of a model's parameters. A point estimate is a posterior of one draw."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import numpy as np

from bayesclf._numerics import Array
from bayesclf._protocol import Model, Parameters

if TYPE_CHECKING:
    import xarray as xr


@dataclass(frozen=True)
class Posterior:
    """Parameters (chain, draw, ...) in working units, and the sampler's statistics, if any."""

    parameters: Parameters
    statistics: Mapping[str, Array] = field(default_factory=dict)

    @classmethod
    def point(cls, parameters: Parameters) -> "Posterior":
        return cls({name: np.ascontiguousarray(v)[None, None] for name, v in parameters.items()})

    @property
    def shape(self) -> tuple[int, int]:
        """The numbers of chains and of draws in each."""
        chains, draws, *_ = next(iter(self.parameters.values())).shape
        return chains, draws

    @property
    def size(self) -> int:
        return self.shape[0] * self.shape[1]

    @property
    def pooled(self) -> Parameters:
        """Parameters (draw, ...), chain after chain."""
        return {name: v.reshape(self.size, *v.shape[2:]) for name, v in self.parameters.items()}

    def groups(self, model: Model, classes: Array) -> dict[str, "xr.Dataset"]:
        """ArviZ's groups, labelled and in the user's units."""
        import xarray as xr

        sample = ("chain", "draw")
        indices = {name: np.arange(size) for name, size in zip(sample, self.shape, strict=True)}
        estimates = model.estimates(self.parameters, np)
        used = {dim for dims, _ in estimates.values() for dim in dims}
        coords = {"class": classes, **model.coords}
        groups = {
            "posterior": xr.Dataset(
                {name: (sample + dims, np.array(v)) for name, (dims, v) in estimates.items()},
                indices | {dim: labels for dim, labels in coords.items() if dim in used},
            )
        }
        if self.statistics:
            statistics = {name: (sample, v.copy()) for name, v in self.statistics.items()}
            groups["sample_stats"] = xr.Dataset(statistics, indices)
        return groups
