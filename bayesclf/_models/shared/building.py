"""Pieces that every PyMC model shares. Imported only when one is built."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pytensor.gradient import disconnected_grad

from bayesclf._core.numerics import Array, Tensor
from bayesclf._data.rows import Rows
from bayesclf._inference.graph.model_type import ClassifierModel
from bayesclf._inference.protocol import Model

_BY_ROW_AND_CLASS = ("row", "class")


def new_model(model: Model, rows: Rows, part: str) -> pm.Model:
    # Unless told otherwise, PyMC would add to whatever model the user has open.
    built = ClassifierModel(part, model=pm.modelcontext(None) if part else None)
    for dim, labels in {"class": rows.classes, **model.coords}.items():
        add_fixed_dim(built, dim, labels)
    return built


def add_fixed_dim(built: pm.Model, dim: str, labels: Sequence[Any]) -> None:
    """PyMC 5 redraws from the prior whatever depends on a length that might have changed."""
    built.add_coord(dim, labels, length=pt.constant(len(labels), dtype="int64"))


def containers(model: Model, rows: Rows) -> dict[str, Tensor]:
    """The model's `data` as `pm.Data` in the open PyMC model. Only the first axes can change."""
    built, found = pm.modelcontext(None), {}
    for name, (dims, values) in model.data(rows).items():
        if dims[0] not in built.coords:
            built.add_coord(dims[0], length=len(values))
        for dim, size in zip(dims, values.shape, strict=True):
            if dim not in built.coords:
                add_fixed_dim(built, dim, range(size))
        found[name] = pm.Data(name, values, dims=dims, shape=(None, *values.shape[1:]))
    return found


def observe(
    name: str, family: Any, *args: Any, values: Tensor, weights: Tensor | None, **kwargs: Any
) -> Tensor:
    """Observe values (row, ...) of which each row counts `weights` times, or else once."""
    variable = family(name, *args, observed=values, **kwargs)
    if isinstance(weights, np.ndarray) and (weights == 1).all():
        return variable
    if weights is not None:
        add_likelihood(f"{name}_weights", ((weights - 1) * pm.logp(variable, values)).sum())
    return variable


def add_likelihood(name: str, log_density: Tensor) -> None:
    """A potential that is marked, so that nothing takes it for part of the prior."""
    pm.Potential(name, log_density).tag.is_likelihood = True


def observe_classes(class_prior: Tensor, data: Mapping[str, Tensor]) -> Tensor:
    """y ~ Categorical(class_prior)."""
    observed = {"values": data["y_data"], "weights": data.get("sample_weight")}
    return observe("y", pm.Categorical, class_prior, dims="row", **observed)


def observe_features(
    name: str,
    y: Tensor,
    parameters: Sequence[Tensor],
    data: Mapping[str, Tensor],
    *,
    family: str,
    log_density: Callable[..., Tensor],
    simulate: Callable[..., Tensor],
    dim: str,
) -> Tensor:
    """Observe `<name>_data` (row, dim) given each row's class, apart from `<name>_missing`.

    Both functions take y, the marks of missing cells and the parameters; `log_density` takes the
    values before those. It gives one number for each row.
    """
    axes = [",".join(f"p{j}_{a}" for a in range(own.ndim)) for j, own in enumerate(parameters)]
    return observe(
        name,
        pm.CustomDist,
        y,
        data[f"{name}_missing"],
        *parameters,
        dist=lambda *arguments_and_size: simulate(*arguments_and_size[:-1]),
        logp=log_density,
        signature=",".join(["()", "(d)", *(f"({own})" for own in axes)]) + "->(d)",
        class_name=family,
        dims=("row", dim),
        values=data[f"{name}_data"],
        weights=data.get("sample_weight"),
    )


def zero_by_row() -> Tensor:
    """Zeros (row, 1), which give a sum its rows even if no feature does."""
    return pt.zeros((pm.modelcontext(None).dim_lengths["row"], 1))


def by_class(values: Tensor, y: Array, classes: int) -> Tensor:
    """values[y], as a product, whose gradient is much quicker than that of indexing."""
    return np.eye(classes)[y] @ values


def add_estimates(model: Model, variables: Mapping[str, Tensor]) -> None:
    """Record the parameters in the user's units, beside the standardised ones."""
    empty = {name: pt.zeros(shape) for name, shape in model.shapes.items() if 0 in shape}
    for name, (dims, values) in model.estimates({**empty, **variables}, pt).items():
        if name not in variables:
            pm.Deterministic(name, values, dims=dims)


def add_scores(log_scores: Tensor) -> None:
    """Name the class scores (row, class) and the probabilities that they give."""
    named = on_request("log_scores", log_scores, _BY_ROW_AND_CLASS)
    on_request("class_probability", pt.special.softmax(named, axis=1), _BY_ROW_AND_CLASS)


def on_request(name: str, values: Tensor, dims: tuple[str, ...]) -> Tensor:
    """A deterministic that is too large, or too dull, to be stored with every draw."""
    variable = pm.Deterministic(name, values, dims=dims)
    variable.tag.on_request = True
    return variable


def softmax_choice(name: str, logits: Tensor, **options: Any) -> Tensor:
    """Categorical(softmax(logits)), with a finite log density where a probability underflows."""
    chosen = np.arange(logits.type.shape[-1])

    def logp(value: Tensor, logits: Tensor) -> Tensor:
        shifted = logits - disconnected_grad(logits.max(axis=-1, keepdims=True))
        is_own = pt.eq(value[..., None], chosen)
        picked = (shifted * is_own).sum(axis=-1) + pt.switch(is_own.any(axis=-1), 0.0, -np.inf)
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
        **options,
    )
