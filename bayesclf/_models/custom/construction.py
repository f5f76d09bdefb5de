"""Running a user's `build` inside a PyMC model, on arrays or on data containers."""

from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pytensor.graph import ancestors
from pytensor.tensor.sharedvar import TensorSharedVariable

from bayesclf._core.numerics import Tensor
from bayesclf._data.rows import Rows
from bayesclf._inference.graph.freezing import double_precision
from bayesclf._models.custom.graphs import observed_values, row_likelihood
from bayesclf._models.shared import building


class InputTensor(TensorSharedVariable):
    """A container whose width is a plain number, as `range(x.shape[1])` needs."""

    @property
    def shape(self) -> Any:
        return pt.shape(self)[0], self.type.shape[1]


def construct(model: Any, rows: Rows, part: str = "", wrapped: Collection[str] = ()) -> pm.Model:
    """The user's variables, with the rows' weights. Those of x and y in `wrapped` are pm.Data."""
    # The user's code may add its own dims, so they must not be there yet.
    bare = replace(model, dims={}, labels={})
    with double_precision(), building.new_model(bare, rows, part) as built:
        if (wrapped or model.uses_row_dim) and "row" not in built.coords:
            built.add_coord("row", length=len(rows.y))
        x: Tensor = np.array(rows.x)
        y: Tensor = rows.y.copy()
        if "x" in wrapped:
            x = pm.Data("x_data", x, dims=("row", "input"), shape=(None, x.shape[1]))
        if "y" in wrapped:
            y = pm.Data("y_data", y, dims="row")
        with _renaming(built, model.renamed), _plain_width(x):
            model.definition.build(x, y, model.classes)
        if (rows.weights != 1).any() and built.observed_RVs:
            weights = pm.Data("sample_weight", rows.weights, dims="weighted_row")
            building.add_likelihood("row_weights_0", (weights - 1) @ row_likelihood(built))
    return built


@contextmanager
def _renaming(built: pm.Model, names: Mapping[str, str]) -> Iterator[None]:
    """PyMC passes every name that is added or looked up through `name_for`."""
    prefixed = built.name_for
    built.name_for = lambda name: prefixed(names.get(name, name))
    try:
        yield
    finally:
        del built.name_for


@contextmanager
def _plain_width(x: Tensor) -> Iterator[None]:
    kind = type(x)
    if kind is TensorSharedVariable:
        x.__class__ = InputTensor
    try:
        yield
    finally:
        if kind is TensorSharedVariable:
            x.__class__ = kind


def pin_parameters(built: pm.Model, names: Collection[str]) -> list[Tensor]:
    """Put constants in place of the shared variables behind these parameters, and give those.

    `pm.sample_posterior_predictive` would otherwise draw such a parameter from its prior.
    """
    behind = [*ancestors([built[name] for name in names])]
    shared = [own for own in behind if isinstance(own, TensorSharedVariable)]
    _rewire(behind, {own: pt.constant(own.get_value(), dtype=own.dtype) for own in shared})
    return shared


def label_variable(built: pm.Model, rows: Rows) -> Tensor | None:
    """The observed variable whose values are the classes."""
    each = observed_values(built).items()
    return next((own for own, values in each if np.array_equal(values, rows.y)), None)


def condition_on_label(built: pm.Model, label: Tensor) -> None:
    """Let the features depend on that variable, and not on the container that it observes.

    The density is the same, but simulated features then go with the simulated classes.
    """
    value = built.rvs_to_values[label]
    containers = [own for own in ancestors([value]) if isinstance(own, TensorSharedVariable)]
    later = {*ancestors(built.observed_RVs)} - {*ancestors([label, value])}
    _rewire(later, {own: label.astype(own.dtype) for own in containers})


def _rewire(variables: Collection[Tensor], replacements: Mapping[Tensor, Tensor]) -> None:
    """In place, since the model knows its variables by their identity."""
    for variable in variables:
        if node := variable.owner:
            node.inputs[:] = [replacements.get(own, own) for own in node.inputs]
