"""A fit as PyMC wants it: the model, data for its containers, and draws of its free variables."""

from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from bayesclf._core.compat import before_importing_pymc
from bayesclf._core.errors import named, warn
from bayesclf._core.numerics import Array
from bayesclf._core.seeds import generator
from bayesclf._data.rows import Rows
from bayesclf._data.training import SIDES, Observed, positives
from bayesclf._inference.fit import AnyFit, Fit, with_sides
from bayesclf._inference.fitting import observed_rows
from bayesclf._inference.posterior import dataset

if TYPE_CHECKING:
    import pymc as pm
    import xarray as xr

# It is no class's position, so a log-likelihood of such a row is -inf and cannot pass for real.
UNKNOWN_CLASS = -1


def prefixes(fit: AnyFit) -> list[str]:
    """What stands before the names of each member's variables in the PyMC model."""
    if isinstance(fit, Fit):
        return [""]
    return [f"{k}::" for k in positives(len(fit.classes))]


def pymc_model(fit: AnyFit, observed: Observed) -> "pm.Model":
    """The fit's own model, with its scaling and its prior, on these rows."""
    before_importing_pymc()
    if isinstance(fit, Fit):
        built = fit.model.build(observed_rows(fit, observed)[1])
    else:
        from bayesclf._inference.graph.model_type import ClassifierModel

        with ClassifierModel(model=None) as built:
            for member, rows, prefix in _members(fit, observed):
                member.model.build(replace(rows, classes=SIDES), prefix.removesuffix("::"))
    if lacking := undrawn_variables(fit, built):
        warn(
            f"This fit comes from an earlier release, which kept no draws of "
            f"{named('variable', lacking)}. Given idata_, PyMC would take them from the prior. "
            "Sample this model, or fit again."
        )
    return built


def undrawn_variables(fit: AnyFit, built: "pm.Model") -> list[str]:
    drawn = {
        prefix + name
        for member, prefix in zip(fit.members, prefixes(fit), strict=True)
        for name in member.model.free_variables(member.posterior.some(1, generator(0)))
    }
    return [variable.name for variable in built.free_RVs if variable.name not in drawn]


def model_data(fit: AnyFit, observed: Observed, *, weighted: bool) -> dict[str, Array]:
    """Values for the containers of that model. Rows may have the `UNKNOWN_CLASS`."""
    data: dict[str, Array] = {}
    for member, rows, prefix in _members(fit, observed):
        rows.y = np.where(observed.y == UNKNOWN_CLASS, UNKNOWN_CLASS, rows.y)
        data |= {prefix + name: values for name, (_, values) in member.model.data(rows).items()}
        if weighted:  # even if all are 1, since they must replace the earlier ones
            data[f"{prefix}sample_weight"] = rows.weights
    # Copies, since a container would share the memory of the user's own array.
    return {name: np.array(values, order="C") for name, values in data.items()}


def groups_with_free_variables(fit: AnyFit) -> dict[str, "xr.Dataset"]:
    """ArviZ's groups, with all that PyMC needs of a posterior beside the estimates."""
    groups = fit.groups()
    for member, prefix in zip(fit.members, prefixes(fit), strict=True):
        every = member.model.free_variables(member.posterior.parameters)
        lacking = {
            prefix + name: (dims, values)
            for name, (dims, values) in every.items()
            if values.size and prefix + name not in groups["posterior"]
        }
        free = dataset(lacking, member.model, member.classes, member.posterior.shape)
        if prefix:
            free = with_sides(free)
        groups["posterior"] = groups["posterior"].assign(free.data_vars)
    return groups


def _members(fit: AnyFit, observed: Observed) -> list[tuple[Fit, Rows, str]]:
    tasks = zip(fit.tasks(observed), prefixes(fit), strict=True)
    return [(member, observed_rows(member, task)[1], prefix) for (member, task), prefix in tasks]
