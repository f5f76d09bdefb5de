"""A user's model as `pymc_model` gives it: ready for `idata_`, and where possible for new rows."""

from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt

from bayesclf._core.numerics import Tensor
from bayesclf._data.rows import Rows
from bayesclf._inference.graph.freezing import double_precision
from bayesclf._models.custom import containers, graphs
from bayesclf._models.custom.names import SCORES, storable
from bayesclf._models.custom.scores import named_scores
from bayesclf._models.shared import building


def export(model: Any, rows: Rows, part: str) -> pm.Model:
    held = model.containers
    with double_precision():
        built, pinned = containers.hold(model, rows, part, held.wrapped)
        kept = {built.name_for(name) for name in held.names}
        for variable in pinned:
            if variable in built.data_vars and variable.name not in kept:
                _forget(built, variable)
        with built:
            _name_dims(model, built)
            if held.wrapped:
                _name_observed_dims(built, rows)
            _add_scores(model, built, held.wrapped)
            building.add_estimates(model, {name: built[name] for name in model.shapes})
    return built


def _forget(built: pm.Model, container: Tensor) -> None:
    """So that `pm.set_data` refuses a container which the prior no longer follows."""
    for own in {built, built.root}:
        own.data_vars.remove(container)
        own.named_vars.pop(container.name, None)
        own.named_vars_to_dims.pop(container.name, None)


def _name_dims(model: Any, built: pm.Model) -> None:
    """As `idata_` names them."""
    for dim in [dim for dim in built.coords if storable(dim) != dim]:
        built.coords[storable(dim)] = built.coords.pop(dim)
        built.dim_lengths[storable(dim)] = built.dim_lengths.pop(dim)
    for dim, labels in model.coords.items():
        if dim not in built.coords:
            building.add_fixed_dim(built, dim, labels)
    for name, dims in [*built.named_vars_to_dims.items()]:
        built.named_vars_to_dims[name] = tuple(dim and storable(dim) for dim in dims)
    for name, dims in model.stored_dims.items():
        built.named_vars_to_dims[built.name_for(name)] = dims


def _name_observed_dims(built: pm.Model, rows: Rows) -> None:
    for variable, values in graphs.observed_values(built).items():
        if variable.name in built.named_vars_to_dims:
            continue
        if values.ndim == 1:
            built.named_vars_to_dims[variable.name] = ("row",)
        elif np.array_equal(values, rows.x):
            built.named_vars_to_dims[variable.name] = ("row", "input")


def _add_scores(model: Any, built: pm.Model, wrapped: tuple[str, ...]) -> None:
    if SCORES in model.shapes or "class_probability" in built:
        return  # the names are the user's, for something else
    if SCORES in built:
        built[SCORES].tag.on_request = True
        probability = pt.special.softmax(named_scores(built), axis=1)
        dims: Any = ("row" if wrapped else None, "class")
        building.on_request("class_probability", probability, dims)
    elif "y" in wrapped:
        likelihood, y = graphs.row_likelihood(built), built["y_data"]
        labels = [pt.full_like(y, k, dtype=y.dtype) for k in range(model.classes)]
        each = [graphs.substitute(likelihood, {y: own}) for own in labels]
        building.add_scores(pt.stack(each, axis=1))
