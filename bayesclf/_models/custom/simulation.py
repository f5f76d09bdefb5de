"""Rows drawn from a user's generative model, which `novelty` takes for ordinary ones."""

from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pymc.pytensorf import compile as compile_random

from bayesclf._core.errors import InputError, UnavailableError
from bayesclf._core.numerics import Array, Tensor, draw_category
from bayesclf._data.rows import Rows
from bayesclf._inference.graph.freezing import without_compiler
from bayesclf._inference.graph.numpy_backend import Step
from bayesclf._inference.posterior import Posterior
from bayesclf._models.custom import graphs
from bayesclf._models.custom.construction import construct, label_variable

_MOST_DRAWS = 200  # each of which is a call to PyTensor
_REMEDY = "Give novelty some reference rows."


def check_observes_inputs(model: Any) -> None:
    rows = graphs.made_up_rows(model.design.width, model.classes, each=7)
    _inputs(model, construct(model, rows), rows)


def draw_rows(model: Any, posterior: Posterior, size: int, rng: np.random.Generator) -> Array:
    """(row, input) from the posterior predictive distribution."""
    count = min(posterior.size, _MOST_DRAWS)
    each, draws, seed = -(-size // count), posterior.some(count, rng), int(rng.integers(2**31))
    # The classes are constants of the graph, so every draw gives `each` rows of every class.
    y = np.arange(model.classes).repeat(each)
    simulate, with_other_x = (_simulator(model, y, seed, x_seed) for x_seed in (0, 1))
    parameters = [[draws[name][draw] for name in model.shapes] for draw in range(count)]
    try:
        x = np.array([simulate(*own) for own in parameters])
    except NotImplementedError as error:
        raise InputError(f"PyMC cannot draw x from {model.name} ({error}). {_REMEDY}") from error
    if not np.allclose(x[0], with_other_x(*parameters[0])):
        raise InputError(
            f"In {model.name} the distribution of x depends on the observed x, so cannot be drawn "
            f"from. Let it depend on the observed variables instead. {_REMEDY}"
        )
    chosen = draw_category(draws["class_prior"][:, None].repeat(each, axis=1), rng)
    x = np.take_along_axis(x, (chosen * each + np.arange(each))[..., None], axis=1)
    return x.transpose(1, 0, 2).reshape(count * each, -1)[:size]


def _simulator(model: Any, y: Array, seed: int, x_seed: int) -> Step:
    rows = graphs.made_up_rows(model.design.width, model.classes, len(y) // model.classes, x_seed)
    rows.y = y
    built = construct(model, rows)
    with without_compiler():
        inputs = {built[name]: built[name].type() for name in model.shapes}
        if (label := label_variable(built, rows)) is None:
            raise InputError(f"No variable of {model.name} observes y itself. {_REMEDY}")
        given = inputs | {label: pt.constant(y, dtype=label.dtype)}
        x = graphs.substitute(_inputs(model, built, rows), given)
        options = {"on_unused_input": "ignore", "allow_input_downcast": True}
        return compile_random([*inputs.values()], x, seed, mode="FAST_COMPILE", **options)


def _inputs(model: Any, built: pm.Model, rows: Rows) -> Tensor:
    """x (row, input), put together from the variables that observe it."""
    found: list[list[Tensor]] = [[] for _ in range(rows.x.shape[1])]
    for variable, values in graphs.observed_values(built).items():
        columns = variable.reshape((len(rows.y), -1))
        for at, column in enumerate(values.reshape(len(rows.y), -1).T):
            for matching in np.flatnonzero((column == rows.x.T).all(axis=1)):
                found[matching].append(columns[:, at])
    if any(len(own) != 1 for own in found):
        raise UnavailableError(
            f"{model.name} does not observe each column of x once and unchanged, so its scores "
            "are no density of the rows. Observe x itself, and transform X before the fit."
        )
    return pt.stack([column for (column,) in found], axis=1)
