"""Finding out whether a user's model can take other rows through `pm.set_data`.

Its `build` was written for arrays. On containers it may fail, or worse, give another model, as
`y == 1` does. So containers are used only if they give the arrays' numbers on made-up rows.
"""

import warnings
from typing import Any, NamedTuple

import numpy as np
import pymc as pm
from pymc.pytensorf import constant_fold

from bayesclf._core.numerics import Array
from bayesclf._data.rows import Rows
from bayesclf._inference.graph.freezing import freeze, without_compiler
from bayesclf._inference.graph.numpy_backend import to_numpy
from bayesclf._inference.graph.starting import possible_start, possible_step
from bayesclf._inference.protocol import Labelled
from bayesclf._models.custom import construction, graphs

# Whichever is left as an array may be in a pm.Data of the user's own.
_CHOICES = (("x", "y"), ("y",), ("x",), ())
_OTHER_VALUES = "it gives other values for rows in pm.Data than for arrays, as y == 1 does"


class Containers(NamedTuple):
    wrapped: tuple[str, ...] = ()  # those of x and y that `build` is given as containers
    names: tuple[str, ...] = ()  # of all the containers that hold rows
    obstacle: str = ""  # why there are none


class _UnsuitableError(Exception):
    """The model is not right on containers, though it could be built on them."""


def find_containers(model: Any) -> Containers:
    obstacles = []
    with warnings.catch_warnings(), np.errstate(all="ignore"), without_compiler():
        warnings.simplefilter("ignore")  # they would be about rows that the user never gave
        for wrapped in _CHOICES:
            try:
                return Containers(wrapped, _checked_names(model, wrapped))
            except _UnsuitableError as error:
                obstacles.append(str(error))
            except Exception as error:  # a user's code can fail in any way
                cause = f"{type(error).__name__}: {error}".splitlines()[0]
                obstacles.append(f"with its rows in pm.Data it raises {cause.rstrip('.')}")
    return Containers(obstacle=obstacles[0])


def hold(model: Any, rows: Rows, part: str, wrapped: tuple[str, ...]) -> tuple[pm.Model, list[Any]]:
    """The model for taking out, and the shared variables that its parameters no longer follow."""
    built = construction.construct(model, rows, part, wrapped)
    pinned = construction.pin_parameters(built, model.shapes)
    if model.generative and (label := construction.label_variable(built, rows)) is not None:
        construction.condition_on_label(built, label)
    return built, pinned


def contents(model: Any, containers: Containers, rows: Rows) -> Labelled:
    """What the containers hold for these rows."""
    ours: Labelled = {"x_data": (("row", "input"), rows.x), "y_data": (("row",), rows.y)}
    data = {f"{name}_data": ours[f"{name}_data"] for name in containers.wrapped}
    if users := [name for name in containers.names if name not in data]:
        padded = graphs.with_padding(rows.x, np.maximum(rows.y, 0), model.classes)
        built = construction.construct(model, padded, "", containers.wrapped)
        for name in users:
            values = built[name].get_value()
            # The labels themselves, so that a class which is unknown stays so
            values = rows.y if np.array_equal(values, padded.y) else values[: len(rows.y)]
            data[name] = (tuple(built.named_vars_to_dims.get(name, ())), values)
    return data


def _checked_names(model: Any, wrapped: tuple[str, ...]) -> tuple[str, ...]:
    first = graphs.made_up_rows(model.design.width, model.classes, each=7, seed=1)
    second = graphs.made_up_rows(model.design.width, model.classes, each=11, seed=2)
    held = hold(model, first, "", wrapped)[0]
    longer = construction.construct(model, second, "", wrapped)
    names = tuple(
        own.name
        for own in held.data_vars
        if own.get_value().shape != longer[own.name].get_value().shape
    )
    if not names or (model.generative and construction.label_variable(held, first) is None):
        raise _UnsuitableError("no variable observes y itself")

    plain = _evaluator(construction.construct(model, first))
    start = possible_start(plain.is_possible, plain.start)
    step = np.random.default_rng(0).normal(0, 0.3, len(plain.start))
    vector = possible_step(plain.is_possible, plain.start if start is None else start, step)
    expected, found = plain(vector), _evaluator(held)(vector)
    if not (plain.is_possible(vector) and all(map(_agree, expected, found))):
        raise _UnsuitableError(_OTHER_VALUES)

    parameters = [expected.variables[name] for name in model.shapes]
    by_row = _by_row(model, construction.construct(model, second), parameters)
    # Only some of those rows, which shows too that none depends on the others
    some = second.subset(np.arange(len(first.y) + 3))
    data = contents(model, Containers(wrapped, names), some)
    pm.set_data({name: values for name, (_, values) in data.items()}, model=held)
    of_some = {name: values[: len(some.y)] for name, values in by_row.items()}
    lengths = constant_fold(freeze([own.shape[0] for own in held.observed_RVs]))
    if {*map(int, lengths)} != {len(some.y)} or not _agree(
        of_some, _by_row(model, held, parameters)
    ):
        raise _UnsuitableError("a row's likelihood depends on the other rows, or on their number")
    return names


def _evaluator(built: pm.Model) -> graphs.Evaluator:
    return graphs.Evaluator(built, graphs.all_terms(built), careful=False)


def _by_row(model: Any, built: pm.Model, parameters: list[Array]) -> graphs.Values:
    """The likelihood, and the deterministics that have a value for each row."""
    wanted = {own.name: own for own in built.deterministics if own.name not in model.shapes}
    wanted[""] = graphs.row_likelihood(built, [built[name] for name in model.shapes])
    inputs, outputs = graphs.given_parameters(built, [*wanted.values()], model.shapes)
    found = to_numpy(inputs, graphs.without_checks(freeze(outputs)))(*parameters)
    return dict(zip(wanted, found, strict=True))


def _agree(expected: graphs.Values, found: graphs.Values) -> bool:
    return expected.keys() == found.keys() and all(
        values.shape == found[name].shape
        and np.allclose(values, found[name], rtol=1e-7, atol=1e-9, equal_nan=True)
        for name, values in expected.items()
    )
