"""Finding a user's model's parameters, and holding its scores to its PyMC likelihood."""

from dataclasses import replace
from typing import Any

import numpy as np
import pymc as pm

from bayesclf._core.errors import InputError, listing, named
from bayesclf._core.numerics import Array
from bayesclf._data.rows import Rows
from bayesclf._inference.graph.starting import possible_start, possible_step
from bayesclf._models.custom.graphs import Evaluation, Evaluator, Values, all_terms
from bayesclf._models.custom.names import SCORES, storable

_ROWS, _POINTS = 40, 3
# PyTensor keeps some constants in single precision.
_TOLERANCE = 1e-5
_AXES = ("chain", "draw")  # of every posterior


def checked(model: Any, rows: Rows) -> Any:
    """The model with its parameters filled in, unless its scores and its likelihood disagree."""
    rows = Rows(rows.x, rows.y, np.ones(len(rows.y)), rows.classes)
    model, built = _first_build(model, rows)
    name = model.name
    _check_variables(name, built)
    evaluate = Evaluator(built, all_terms(built), careful=True)
    vectors = _random_points(model, evaluate)
    found = [evaluate(vector) for vector in vectors]
    # With one more row, whatever has a value for each row shows itself.
    longer = model.fast_model(rows.subset(np.append(np.arange(len(rows.y)), 0)))
    evaluate_longer = Evaluator(longer, [*longer.potentials], careful=False)
    start = evaluate_longer.start
    with_more = evaluate_longer(vectors[0] if len(start) == len(vectors[0]) else start)
    sizes = with_more.variables
    shapes = {key: v.shape for key, v in found[0].variables.items() if sizes[key].shape == v.shape}
    if latent := [variable.name for variable in built.free_RVs if variable.name not in shapes]:
        raise InputError(
            f"{name} has a value of {named('variable', latent)} for each row, which a new row "
            "would lack. Integrate it out."
        )
    dims = {key: _dims(key, shape, built) for key, shape in shapes.items()}
    added = sorted({dim for own in dims.values() for dim in own} - {"class", *model.coords})
    labels = {dim: [*map(str, built.coords[dim])] for dim in added if built.coords.get(dim)}
    model = replace(model, shapes=shapes, dims=dims, text=built.str_repr(), labels=labels)
    _check_declarations(name, model)

    draws = {key: np.array([own.variables[key] for own in found]) for key in shapes}
    likelihood = np.array([_likelihood(name, built, own, len(rows.y)) for own in found])
    if not model.has_numpy_scores and SCORES in built:
        _check_named_scores(model, found[0].variables, len(rows.y))
    elif not model.has_numpy_scores:
        _check_potentials(name, built, found[0], with_more)
    at = _some_rows(rows.y)
    _check_rows_apart(model, draws, rows.x[at])
    _check_scores(model, draws, likelihood[:, at], rows.subset(at))
    if model.linear:
        _check_linear(name, model, draws, rows.x[at])
    return model


def _first_build(model: Any, rows: Rows) -> tuple[Any, pm.Model]:
    """The dim "row" is added only if it is missed, since the code may have its own of that name."""
    try:
        return model, model.fast_model(rows)
    except (KeyError, ValueError) as error:
        if "row" not in str(error):
            raise
    model = replace(model, uses_row_dim=True)
    return model, model.fast_model(rows)


def _some_rows(y: Array) -> Array:
    """The positions of a few of each class."""
    order = np.argsort(y, kind="stable")
    firsts = order[np.searchsorted(y[order], np.unique(y))]
    return np.append(firsts, order[np.linspace(0, len(order) - 1, _ROWS).astype(int)])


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


def _random_points(model: Any, evaluate: Evaluator) -> list[Array]:
    """A few vectors at which the density is not zero."""
    start = possible_start(evaluate.is_possible, evaluate.start)
    if start is None:
        raise _no_start(model, evaluate)
    steps = np.random.default_rng(0).normal(0, 0.3, (_POINTS, len(start)))
    return [possible_step(evaluate.is_possible, start, step) for step in steps]


def _no_start(model: Any, evaluate: Evaluator) -> InputError:
    try:
        densities = evaluate(evaluate.start).densities.items()
        zero = [key for key, own in densities if not np.isfinite(own).all()]
        cause = f"gives {named('variable', zero)} no finite log density"
    except np.linalg.LinAlgError:
        cause = "has a matrix that is not positive definite"
    return InputError(
        f"{model.name} {cause} where PyMC starts, and no point tried nearby is possible either. "
        f"Check that it allows all {model.classes} classes, as its scores (draw, row, class) must, "
        "and that its distributions get valid parameters; or give the variables an initval."
    )


def _likelihood(name: str, built: pm.Model, found: Evaluation, rows: int) -> Array:
    """(row,)"""
    logps = [found.densities[variable.name] for variable in built.observed_RVs]
    if any(logp.shape[:1] != (rows,) for logp in logps):
        raise InputError(f"Each observed variable of {name} must have the rows as its first axis.")
    return np.sum([logp.reshape(rows, -1).sum(axis=1) for logp in logps], axis=0)


def _dims(name: str, shape: tuple[int, ...], built: pm.Model) -> tuple[str, ...]:
    """xarray needs a different one for each axis."""
    given = built.named_vars_to_dims.get(name) or [None] * len(shape)
    return tuple(
        dim if dim and dim not in given[:axis] else f"{name}_dim_{axis}"
        for axis, dim in enumerate(given)
    )


def _check_declarations(name: str, model: Any) -> None:
    shapes, linear = model.shapes, model.linear
    odd = [key for key in shapes if not key.isidentifier() or key in {*model.coords, *_AXES}]
    odd += [dim for dim in _AXES if dim in model.coords]
    if odd:
        raise InputError(f"{name} cannot store {named('variable', odd)}. Give it another name.")
    dims = sorted({dim for own in model.dims.values() for dim in own})
    names = [*map(storable, dims), *(("coef", "intercept") if linear else ())]
    if taken := [dim for dim in dims if names.count(storable(dim)) > 1]:
        raise InputError(f"{name} cannot store {named('dim', taken)}. Give it another name.")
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
    intercept, slopes = model.linear
    for row in x[[0, len(x) // 2, -1]]:
        moved_intercept = draws[intercept] + model.inputs_last(draws[slopes]) @ row
        moved = draws | {intercept: moved_intercept, slopes: 0 * draws[slopes]}
        found, expected = (model.scorer(own)(row[None]).relative for own in (moved, draws))
        if not np.allclose(found, expected, _TOLERANCE, _TOLERANCE):
            raise InputError(
                f"The scores of {name} do not use {intercept} + {slopes} . x, as {name}.linear "
                'says. Give the slopes\' axis of inputs the dim "input", or leave out linear.'
            )


def _check_named_scores(model: Any, variables: Values, rows: int) -> None:
    allowed: list[tuple[int, ...]] = [(rows, model.classes)]
    if model.classes == 2 and not model.generative:
        allowed.append((rows,))
    if SCORES not in variables or variables[SCORES].shape not in allowed:
        raise InputError(
            f'In {model.name}, "{SCORES}" must be a deterministic of the shape (row, class), here '
            f"{allowed[0]}; or the log-odds (row,), if there are two classes and x is not observed."
        )


def _check_potentials(name: str, built: pm.Model, found: Evaluation, longer: Evaluation) -> None:
    """Scores that come from the observed variables would miss a likelihood in a potential."""
    of_rows = [
        own.name
        for own in built.potentials
        if not np.isclose(found.densities[own.name].sum(), longer.densities[own.name].sum(), 1e-9)
    ]
    if of_rows:
        raise InputError(
            f"In {name} the {named('potential', of_rows)} changes with the rows, but would have no "
            "part in their scores. If it is a likelihood, observe a pm.CustomDist instead. If it "
            f'is a prior, name the scores with pm.Deterministic("{SCORES}", ...).'
        )


def _check_rows_apart(model: Any, draws: Values, x: Array) -> None:
    """The scores of some rows must not change with their order, or with the rows beside them."""
    score, half = model.scorer(draws), len(x) // 2
    furthest = x[[np.abs(x).sum(axis=1).argmax()] * half]
    alone = score(x[:half]).relative
    among_others = score(np.vstack([furthest, x[::-1]])).relative[:, ::-1][:, :half]
    if not np.allclose(alone, among_others, _TOLERANCE, _TOLERANCE):
        raise InputError(
            f"In {model.name} a row's scores depend on the other rows in x, so a prediction would "
            "change with the rows beside it. The inputs are centred and scaled already; learn "
            "anything else from the rows in an earlier step of a pipeline."
        )


def _check_scores(model: Any, draws: Values, expected: Array, rows: Rows) -> None:
    found = model.scorer(draws)(rows.x).relative[:, np.arange(len(rows.y)), rows.y]
    # Where PyMC's density underflows, a more careful score may still be right.
    usable = expected > -25 * (1 + rows.x.shape[1] * model.generative)
    gaps = np.abs(found - expected)[usable] / (1 + np.abs(expected[usable]))
    if not len(gaps) or not gaps.max() <= _TOLERANCE:
        name = model.name
        subject = f"{name}.log_scores" if model.has_numpy_scores else "A new row's score"
        raise InputError(
            f"{subject} does not match the likelihood in {name}.build (off by "
            f"{gaps.max(initial=0.0):.2g}, with {len(gaps)} usable values), so predictions would "
            "come from another model than was fitted. Check the order of the classes, that "
            "generative is True just if x is observed, and that no score uses other rows."
        )
