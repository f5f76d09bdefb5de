"""The log prior density at each draw, from the PyMC model. Imported only when it is asked for."""

import numpy as np
import pymc as pm
import pytensor
import pytensor.tensor as pt
from pytensor.graph import graph_replace, rewrite_graph

from bayesclf._core.errors import named, warn
from bayesclf._data.rows import Rows
from bayesclf._inference.graph.freezing import freeze
from bayesclf._inference.graph.numpy_backend import to_numpy
from bayesclf._inference.posterior import Posterior
from bayesclf._inference.protocol import Labelled, Model


def log_prior(model: Model, posterior: Posterior, rows: Rows) -> Labelled:
    """That of each free variable, and of each potential that is no part of the likelihood."""
    draws = {name: v for name, (_, v) in model.free_variables(posterior.parameters).items()}
    with pytensor.config.change_flags(cxx="", mode="FAST_COMPILE", floatX="float64"):
        built = model.build(rows)
        if lacking := [own.name for own in built.free_RVs if own.name not in draws]:
            warn(
                "There is no log_prior, since this fit comes from an earlier release, which kept "
                f"no draws of {named('variable', lacking)}. Fit again."
            )
            return {}
        values = {own: pt.tensor(shape=draws[own.name].shape[2:]) for own in built.free_RVs}
        terms = {own.name: pm.logp(own, value) for own, value in values.items()}
        terms |= {
            own.name: own for own in built.potentials if not hasattr(own.tag, "is_likelihood")
        }
        graphs = freeze(graph_replace([*terms.values()], values, strict=False))
        rewrites = ["local_remove_check_parameter", "ShapeOpt", "canonicalize", "stabilize"]
        graphs = rewrite_graph(graphs, include=rewrites)
        evaluate = to_numpy([*values.values()], graphs)

    with np.errstate(divide="ignore"):  # a mode may lie on the boundary
        by_draw = [
            evaluate(*(np.asarray(draws[own.name][draw]) for own in values))
            for draw in np.ndindex(posterior.shape)
        ]
    found: Labelled = {}
    for name, each in zip(terms, map(np.array, zip(*by_draw, strict=True)), strict=True):
        # A density has its variable's first dims, less those of one multivariate draw.
        dims = built.named_vars_to_dims.get(name, ())[: each.ndim - 1]
        if len(dims) < each.ndim - 1 or not {*dims} <= {"class", *model.coords}:
            dims, each = (), each.reshape(len(each), -1).sum(axis=1)
        found[name] = (tuple(dims), each.reshape(*posterior.shape, *each.shape[1:]))
    return found
