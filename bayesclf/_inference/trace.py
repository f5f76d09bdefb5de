"""Reading a sampler's trace, whichever container it comes in."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import xarray as xr

from bayesclf._core.errors import InputError, listing, named, quote
from bayesclf._core.numerics import Array
from bayesclf._inference.posterior import NUTS_STATISTICS, SAMPLE_DIMS
from bayesclf._inference.protocol import Model

REMEDY = "Sample this classifier's pymc_model(X, y), or a model with the same variables."
# Those of our own "laplace", which say how many draws its repeats are worth
_RESAMPLING_STATISTICS = ("proposal", "ess", "pareto_k")


@dataclass(frozen=True)
class Trace:
    """The variables of each of ArviZ's groups, by name."""

    groups: Mapping[str, Mapping[str, xr.DataArray]]

    @classmethod
    def read(cls, given: Any) -> Self:
        if isinstance(given, xr.DataTree) and not given.children:
            given = given.to_dataset()
        if isinstance(given, xr.Dataset):
            given = {"posterior": given}
        # ArviZ's containers are mappings from the names of groups to mappings of variables.
        if not (isinstance(given, Mapping) and "posterior" in given):
            raise InputError(
                f'This {type(given).__name__} has no group "posterior". Give what pm.sample or '
                "pm.fit().sample() returns, or an xarray Dataset with the dims chain and draw."
            )
        trace = cls({name: dict(given[name].data_vars) for name in given})
        draws = trace.groups["posterior"].values()
        if not draws or not all({*SAMPLE_DIMS} <= {*own.dims} and own.size for own in draws):
            raise InputError(
                "The posterior needs one draw or more, along the dims chain and draw. If they "
                'are stacked, call .unstack(); if a dim is gone, call .expand_dims("chain").'
            )
        return trace

    @property
    def shape(self) -> tuple[int, int]:
        sizes = next(iter(self.groups["posterior"].values())).sizes
        return sizes["chain"], sizes["draw"]

    def draws(self, name: str) -> xr.DataArray | None:
        """(chain, draw, ...) of a variable, as any `pm.do` has set it."""
        posterior = self.groups["posterior"]
        # pm.do gives this name to a new value that is made from the old one.
        for own in (f"do_{name}", name):
            if own in posterior:
                return posterior[own].transpose(*SAMPLE_DIMS, ...)
        if (fixed := self.groups.get("constant_data", {}).get(name)) is None:
            return None
        return fixed.expand_dims(dict(zip(SAMPLE_DIMS, self.shape, strict=True)))

    def rows(self, prefix: str, name: str) -> Array | None:
        """What a container held. PyMC files one that is observed under the variable's name."""
        found = self.groups.get("constant_data", {}).get(prefix + name)
        if found is None:
            found = self.groups.get("observed_data", {}).get(prefix + name.removesuffix("_data"))
        return None if found is None else found.to_numpy()

    @property
    def statistics(self) -> dict[str, Array]:
        """Those that a posterior keeps, under ArviZ's names."""
        given, found = self.groups.get("sample_stats", {}), {}
        names = NUTS_STATISTICS | {name: name for name in _RESAMPLING_STATISTICS}
        for name, nutpies_name in names.items():
            values = given.get(name, given.get(nutpies_name))
            if values is not None and values.dims == SAMPLE_DIMS and values.shape == self.shape:
                found[name] = np.array(values)
        return found


def read_parameters(model: Model, trace: Trace, prefix: str = "") -> dict[str, Array]:
    """(chain, draw, ...), unless some are absent or of another shape."""
    parameters, absent = {}, []
    for name, shape in model.shapes.items():
        found = trace.draws(prefix + name)
        if 0 in shape:
            parameters[name] = np.empty(trace.shape + shape)
        elif found is None:
            absent.append(prefix + name)
        elif found.shape[2:] != shape:
            raise InputError(
                f"In this trace {quote(prefix + name)} has the shape {found.shape[2:]}, where "
                f"this classifier needs {shape}, so it is of another model. {REMEDY}"
            )
        else:
            parameters[name] = np.array(found, dtype=float, order="C")
    if absent:
        raise InputError(
            f"This trace lacks {named('variable', absent)}; it has "
            f"{listing(trace.groups['posterior'])}. {REMEDY} If only deterministics are missing, "
            "pm.compute_deterministics gives them."
        )
    return parameters
