"""Making a PyMC model's graph stand alone: free of shared variables and of the user's flags."""

from contextlib import AbstractContextManager
from typing import Any

import pytensor
import pytensor.tensor as pt
from pytensor.graph import ancestors, clone_replace
from pytensor.tensor.sharedvar import TensorSharedVariable

from bayesclf._core.numerics import Tensor


def double_precision() -> AbstractContextManager[Any]:
    """For building a model, whatever `floatX` the user has set."""
    return pytensor.config.change_flags(floatX="float64", warn_float64="ignore")


def without_compiler() -> AbstractContextManager[Any]:
    """For working on its graph. Otherwise PyTensor calls a compiler merely to fold constants."""
    flags = {"floatX": "float64", "warn_float64": "ignore", "cxx": "", "mode": "FAST_COMPILE"}
    return pytensor.config.change_flags(**flags)


def freeze(graphs: list[Tensor]) -> list[Tensor]:
    """With constants for `pm.Data` and the lengths of dims, so that shapes are static and fold."""
    constants = {
        variable: pt.constant(variable.get_value(), dtype=variable.dtype)
        for variable in ancestors(graphs)
        if isinstance(variable, TensorSharedVariable)
    }
    # Nodes are made anew, so that their types learn the shapes.
    return clone_replace(graphs, constants, rebuild_strict=False) if constants else graphs
