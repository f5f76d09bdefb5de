"""Class scores from a user's PyMC graph, for a model that has no `log_scores` in NumPy.

They are the deterministic "log_scores", or else the likelihood of each class in turn.
"""

import warnings
from threading import Lock
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pytensor.graph import rewrite_graph, vectorize_graph

from bayesclf._core.errors import InputError
from bayesclf._core.numerics import Array, Tensor, batches
from bayesclf._inference.graph.density import stabilised
from bayesclf._inference.graph.freezing import freeze, without_compiler
from bayesclf._inference.graph.numpy_backend import Step, has_control_flow, to_numpy
from bayesclf._inference.protocol import Parameters
from bayesclf._models.custom import graphs
from bayesclf._models.custom.construction import construct
from bayesclf._models.custom.names import SCORES

_BUILDING = Lock()  # PyTensor's flags are global, and rows are scored in threads


class GraphScores:
    """Called with draws and rows, it gives the scores (draw, row, class)."""

    def __init__(self, model: Any) -> None:
        self._model = model
        self._of_any_rows: Step | None = None
        rows = graphs.made_up_rows(model.design.width, model.classes, each=2)
        is_symbolic = model.containers.wrapped == ("x", "y")
        built = self._construct(rows, ("x", "y") if is_symbolic else ())
        self._is_named = SCORES in built
        if is_symbolic:
            x, y = built["x_data"].type(), built["y_data"].type()
            given = {built["x_data"]: x, built["y_data"]: y, built.dim_lengths["row"]: x.shape[0]}
            self._of_any_rows = self._function(built, given, [x, y])

    def __call__(self, draws: Parameters, x: Array) -> Array:
        classes, parameters = self._model.classes, [draws[name] for name in self._model.shapes]
        if self._is_named:
            y = np.zeros(len(x), dtype=int)
        else:
            x, y = x.repeat(classes, axis=0), np.tile(np.arange(classes), len(x))
        if self._of_any_rows:
            function, data = self._of_any_rows, [x, y.astype("int32")]
        else:
            # The code needs arrays, so these rows become constants of a new graph.
            with _BUILDING:
                built = self._construct(graphs.with_padding(x, y, classes), ())
                function, data = self._function(built, {}, []), []
        size = len(parameters[0])
        scores = np.empty((size, len(x), classes) if self._is_named else (size, len(x)))
        with np.errstate(all="ignore"):
            for at in batches(size, x.size * classes):
                (found,) = function([values[at] for values in parameters], data)
                scores[at] = found[:, : len(x)]
        return scores.reshape(size, -1, classes)

    def _construct(self, rows: Any, wrapped: tuple[str, ...]) -> pm.Model:
        try:
            with warnings.catch_warnings(), np.errstate(all="ignore"):
                warnings.simplefilter("ignore")  # the fit has given those that are about real rows
                return construct(self._model, rows, "", wrapped)
        except Exception as error:  # a user's code can fail in any way
            raise InputError(
                f"{self._model.name}.build must work on any rows to score them, but raises "
                f"{type(error).__name__}: {error}. Correct it, or write log_scores in NumPy."
            ) from error

    def _function(self, built: pm.Model, given: dict[Tensor, Tensor], data: list[Tensor]) -> Step:
        shapes = self._model.shapes
        with without_compiler():
            if self._is_named:
                scores = named_scores(built)
            else:
                scores = graphs.row_likelihood(built, [built[name] for name in shapes])
            inputs, outputs = graphs.given_parameters(built, [scores], shapes)
            outputs = stabilised(freeze(graphs.substitute(outputs, given)), checks=True)
            return _over_draws(inputs, data, outputs)


def named_scores(built: pm.Model) -> Tensor:
    """(row, class), where the model may have named the log-odds (row,) of the second class."""
    scores = built[SCORES]
    if scores.ndim == 1:
        return -pt.softplus(pt.stack([scores, -scores], axis=1))
    return scores


def _over_draws(inputs: list[Tensor], data: list[Tensor], outputs: list[Tensor]) -> Step:
    """A function of the parameters, with a first axis of draws, and of the data."""
    if has_control_flow(outputs):
        of_one = to_numpy([*inputs, *data], outputs)
        return lambda draws, rows: [
            np.array([of_one(*map(np.asarray, one), *rows)[0] for one in zip(*draws, strict=True)])
        ]
    stacked = [pt.tensor(shape=(None, *own.type.shape), dtype=own.dtype) for own in inputs]
    # Shapes are worked out first, or each draw would seem to have its own.
    outputs = rewrite_graph(outputs, include=["ShapeOpt", "canonicalize", "stabilize"])
    (scores,) = vectorize_graph(outputs, dict(zip(inputs, stacked, strict=True)))
    scores = pt.atleast_Nd(scores, n=outputs[0].ndim + 1)
    rewritten = rewrite_graph([scores], include=["ShapeOpt", "canonicalize", "specialize"])
    of_all = to_numpy([*stacked, *data], rewritten)
    return lambda draws, rows: of_all(*draws, *rows)
