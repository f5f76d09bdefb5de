"""Pieces that every PyMC model shares. Imported only when one is built."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pytensor.gradient import disconnected_grad

from bayesclf._core.numerics import Array, Tensor
from bayesclf._data.rows import Rows
from bayesclf._inference.protocol import Model


def new_model(model: Model, rows: Rows, part: str) -> pm.Model:
    # Unless told otherwise, PyMC would add to whatever model the user has open.
    parent = pm.modelcontext(None) if part else None
    return pm.Model(part, coords={"class": rows.classes, **model.coords}, model=parent)


def observe(
    name: str, family: Any, *args: Any, values: Array, weights: Array, **kwargs: Any
) -> None:
    """Observe values (row, ...) of which each row counts `weights` times."""
    variable = family(name, *args, observed=values, **kwargs)
    if (weights != 1).any():
        pm.Potential(f"{name}_weights", ((weights - 1) * pm.logp(variable, values)).sum())


def observe_classes(rows: Rows, alpha: Array) -> Tensor:
    """class_prior ~ Dirichlet(alpha) and y ~ Categorical(class_prior)."""
    class_prior = pm.Dirichlet("class_prior", alpha, dims="class")
    observe("y", pm.Categorical, class_prior, values=rows.y, weights=rows.weights)
    return class_prior


def by_class(values: Tensor, y: Array, classes: int) -> Tensor:
    """values[y], as a product, whose gradient is much quicker than that of indexing."""
    return np.eye(classes)[y] @ values


def add_estimates(model: Model, variables: Mapping[str, Tensor]) -> None:
    """Record the parameters in the user's units, beside the standardised ones."""
    empty = {name: pt.zeros(shape) for name, shape in model.shapes.items() if 0 in shape}
    for name, (dims, values) in model.estimates({**empty, **variables}, pt).items():
        if name not in variables:
            pm.Deterministic(name, values, dims=dims)


def softmax_choice(name: str, logits: Tensor, observed: Array) -> Tensor:
    """Categorical(softmax(logits)), with a finite log density where a probability underflows."""
    chosen = np.arange(logits.type.shape[-1])

    def logp(value: Tensor, logits: Tensor) -> Tensor:
        shifted = logits - disconnected_grad(logits.max(axis=-1, keepdims=True))
        picked = (shifted * pt.eq(value[..., None], chosen)).sum(axis=-1)
        return picked - pt.log(pt.exp(shifted).sum(axis=-1))

    def simulate(logits: Tensor, size: Any) -> Tensor:
        return pm.Categorical.dist(p=pt.special.softmax(logits, axis=-1), size=size)

    return pm.CustomDist(
        name,
        logits,
        dist=simulate,
        logp=logp,
        signature="(k)->()",
        dtype="int64",
        class_name="SoftmaxCategorical",
        observed=observed,
    )
