"""Making constants of a graph's shared variables, such as `pm.Data` and the lengths of dims."""

import pytensor.tensor as pt
from pytensor.graph import ancestors, clone_replace
from pytensor.tensor.sharedvar import TensorSharedVariable

from bayesclf._core.numerics import Tensor


def freeze(graphs: list[Tensor]) -> list[Tensor]:
    """The same graphs with today's values, so that shapes are static and constant parts fold."""
    constants = {
        variable: pt.constant(variable.get_value(), dtype=variable.dtype)
        for variable in ancestors(graphs)
        if isinstance(variable, TensorSharedVariable)
    }
    # Nodes are made anew, so that their types learn the shapes.
    return clone_replace(graphs, constants, rebuild_strict=False) if constants else graphs
