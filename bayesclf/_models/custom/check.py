"""Finding a user's model's parameters, and holding its scores to its PyMC likelihood."""

from dataclasses import replace
from typing import Any

import numpy as np
import pymc as pm
import pytensor
from pymc.initial_point import make_initial_point_fn

from bayesclf._core.errors import InputError, listing, named
from bayesclf._core.numerics import Array
from bayesclf._data.rows import Rows
from bayesclf._inference.graph.freezing import freeze
from bayesclf._inference.graph.numpy_backend import to_numpy

_ROWS, _POINTS = 40, 3
# PyTensor keeps some constants in single precision.
_TOLERANCE = 1e-5
_AXES = ("chain", "draw")  # of every posterior


def checked(model: Any, rows: Rows) -> Any:
    """The model with its parameters filled in, unless its two halves disagree."""
    # A few rows of each class, in a number that no other axis is likely to share with one more
    order = np.argsort(rows.y, kind="stable")
    firsts = order[np.searchsorted(rows.y[order], np.unique(rows.y))]
    at = np.append(firsts, order[np.linspace(0, len(order) - 1, _ROWS).astype(int)])
    some, more = (
        Rows(rows.cells[picked], rows.y[picked], np.ones(len(picked)), rows.classes)
        for picked in (at, np.append(at, at[0]))
    )
    name, built = type(model.definition).__name__, model.build(some)
    _check_variables(name, built)
    draws, likelihoods = _evaluate(built)
    others = _evaluate(model.build(more))[0]
    draws = {key: values for key, values in draws.items() if others[key].shape == values.shape}
    if latent := [variable.name for variable in built.free_RVs if variable.name not in draws]:
        raise InputError(
            f"{name} has a value of {named('variable', latent)} for each row, which a new row "
            "would lack. Integrate it out."
        )
    shapes = {key: values.shape[1:] for key, values in draws.items()}
    dims = {key: _dims(key, shape, built) for key, shape in shapes.items()}
    added = sorted({dim for own in dims.values() for dim in own} - {"class", *model.coords})
    labels = {dim: [*map(str, built.coords[dim])] for dim in added if built.coords.get(dim)}
    model = replace(model, shapes=shapes, dims=dims, text=built.str_repr(), labels=labels)
    _check_declarations(name, model)
    _check_scores(name, model, draws, likelihoods, some)
    if model.definition.linear:
        _check_linear(name, model, draws, some.x)
    return model


def _check_variables(name: str, built: pm.Model) -> None:
    if not (built.free_RVs and built.observed_RVs):
        raise InputError(
            f"{name}.build must add a prior and an observed variable to the PyMC model that is "
            "open already. Do not open one of your own."
        )
    if discrete := [variable.name for variable in built.discrete_value_vars]:
        raise InputError(
            f"{name} has the discrete {named('variable', discrete)}, which no method here can "
            "infer. Sum it out."
        )


def _evaluate(built: pm.Model) -> tuple[dict[str, Array], list[Array]]:
    """At a few random points, each variable (point, ...) and each observed one's log density."""
    variables = built.free_RVs + built.deterministics
    with pytensor.config.change_flags(cxx="", mode="FAST_COMPILE"):
        start = make_initial_point_fn(model=built)(0)
        outputs = built.replace_rvs_by_values(variables) + built.logp(built.observed_RVs, sum=False)
        function = to_numpy(built.value_vars, freeze(outputs))
    rng = np.random.default_rng(0)
    points = [[rng.normal(start[v.name], 0.3) for v in built.value_vars] for _ in range(_POINTS)]
    with np.errstate(all="ignore"):
        found = [*map(np.array, zip(*(function(*map(np.asarray, p)) for p in points), strict=True))]
    return {v.name: found[at] for at, v in enumerate(variables)}, found[len(variables) :]


def _dims(name: str, shape: tuple[int, ...], built: pm.Model) -> tuple[str, ...]:
    given = built.named_vars_to_dims.get(name) or [None] * len(shape)
    return tuple(dim or f"{name}_dim_{axis}" for axis, dim in enumerate(given))


def _check_declarations(name: str, model: Any) -> None:
    shapes, linear = model.shapes, model.definition.linear
    odd = [key for key in shapes if not key.isidentifier() or key in {*model.coords, *_AXES}]
    odd += [dim for dim in _AXES if dim in model.coords]
    if odd:
        raise InputError(f"{name} cannot store {named('variable', odd)}. Give it another name.")
    if model.generative and shapes.get("class_prior") != (model.classes,):
        raise InputError(f'{name} is generative, so needs the class shares as "class_prior".')
    if linear and not (
        len(linear) == 2
        and {*linear} <= {*shapes}
        and model.inputs_last(np.empty(shapes[linear[1]])).shape
        == (*shapes[linear[0]], model.design.width)
    ):
        raise InputError(
            f"{name}.linear must name an intercept, and then slopes with one more axis, which is "
            f'their last or has the dim "input". Its variables are {listing(shapes)}.'
        )
    if linear and (taken := sorted({"coef", "intercept"} & {*shapes} - {*linear})):
        raise InputError(
            f'{name}.linear is reported as "intercept" and "coef", so {named("variable", taken)} '
            "must have another name."
        )


def _check_linear(name: str, model: Any, draws: dict[str, Array], x: Array) -> None:
    """Moving slopes . x into the intercept must change no score, or `coef` would mislead."""
    intercept, slopes = model.definition.linear
    for row in x[[0, len(x) // 2, -1]]:
        moved_intercept = draws[intercept] + model.inputs_last(draws[slopes]) @ row
        moved = draws | {intercept: moved_intercept, slopes: 0 * draws[slopes]}
        found, expected = (model.scorer(own)(row[None]).relative for own in (moved, draws))
        if not np.allclose(found, expected, _TOLERANCE, _TOLERANCE):
            raise InputError(
                f"{name}.log_scores does not use {intercept} + {slopes} . x, as {name}.linear "
                'says. Give the slopes\' axis of inputs the dim "input", or leave out linear.'
            )


def _check_scores(
    name: str, model: Any, draws: dict[str, Array], likelihoods: list[Array], rows: Rows
) -> None:
    if any(logp.shape[1:2] != rows.y.shape for logp in likelihoods):
        raise InputError(f"Each observed variable of {name} must have the rows as its first axis.")
    expected = np.sum([logp.reshape(*logp.shape[:2], -1).sum(axis=2) for logp in likelihoods], 0)
    found = model.scorer(draws)(rows.x).relative[:, np.arange(len(rows.y)), rows.y]
    # Where PyMC's density underflows, a more careful score may still be right.
    usable = expected > -25 * (1 + rows.x.shape[1] * model.generative)
    gaps = np.abs(found - expected)[usable] / (1 + np.abs(expected[usable]))
    if not len(gaps) or not gaps.max() <= _TOLERANCE:
        raise InputError(
            f"{name}.log_scores does not match the likelihood in {name}.build (off by "
            f"{gaps.max(initial=0.0):.2g}, with {len(gaps)} usable values), so predictions would "
            "come from another model than was fitted. Check the order of the classes, and that "
            "generative is True just if x is observed."
        )
