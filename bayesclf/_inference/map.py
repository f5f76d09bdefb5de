"""The mode of a PyMC model, found by optimising the model itself, and its shape there."""

from typing import TYPE_CHECKING

import numpy as np

from bayesclf._core import limits
from bayesclf._core.errors import ConvergenceError, warn
from bayesclf._core.numerics import Array
from bayesclf._data.rows import Rows
from bayesclf._inference.capabilities import HasBoundaryMode, LaplaceTarget
from bayesclf._inference.fast_density import FastDensity
from bayesclf._inference.graph.optimiser import Optimiser, hessian
from bayesclf._inference.graph.restarts import find_modes
from bayesclf._inference.protocol import Model, Parameters

if TYPE_CHECKING:  # NUTS finds the mode of a `FastDensity` without PyMC
    from bayesclf._inference.graph.density import Density

_MOST_STEPS = 50_000
_SAME_PROBABILITY = 0.05


def optimise(model: Model, rows: Rows) -> Parameters:
    from bayesclf._inference.graph.density import Density

    density = Density.of(model, rows, shortcuts=False, jacobian=False)
    parameters = density.parameters(_maximise(density, rows.weights.sum()))
    if isinstance(model, HasBoundaryMode):
        return model.snap_to_boundary(parameters, rows)
    return parameters


def laplace_target(model: Model, rows: Rows, shortcuts: bool) -> LaplaceTarget:
    from bayesclf._inference.graph.density import Density

    return target_at_mode(Density.of(model, rows, shortcuts, jacobian=True), rows.weights.sum())


def target_at_mode(
    density: "Density | FastDensity", size: float, steps: int = _MOST_STEPS
) -> LaplaceTarget:
    """The mode of the unconstrained vector, and the Hessian there."""
    limits.HESSIAN.check(len(density.start), "The model")
    mode = _maximise(density, size, steps)
    curvature = -(hessian(density, mode) @ np.eye(len(mode)))
    return LaplaceTarget(mode, (curvature + curvature.T) / 2, density.values, density.parameters)


def _maximise(density: "Density | FastDensity", size: float, steps: int = _MOST_STEPS) -> Array:
    if not density.is_possible(density.start):
        raise ConvergenceError(
            "The model's density or its gradient is not finite where the search would start. "
            "Look for extreme values in the data, or use a stronger prior."
        )
    optimiser = Optimiser(density, size)
    vector = optimiser.climb(density.start, steps)
    if density.probabilities:
        modes = find_modes(density, optimiser, vector)
    else:
        modes = [vector] if optimiser.is_stationary(vector) else []
    if not modes:
        raise _no_mode(density, optimiser, vector)
    if modes[0] is not vector and _is_higher_edge(density, optimiser, vector, modes[0]):
        raise _no_mode(density, optimiser, vector)
    if len(modes) > 1:
        _warn_of_other_modes(density, modes)
    return modes[0]


def _is_higher_edge(
    density: "Density | FastDensity", optimiser: Optimiser, vector: Array, mode: Array
) -> bool:
    return optimiser.is_at_an_edge(vector) and density(vector)[0] > density(mode)[0]


def _warn_of_other_modes(density: "Density | FastDensity", modes: list[Array]) -> None:
    """Modes that predict alike, as when a mixture's components swap labels, are as good as one."""
    assert density.probabilities
    best, *others = density.probabilities(density.parameters(np.array(modes)))
    for mode, probabilities in zip(modes[1:], others, strict=True):
        if (change := np.abs(probabilities - best).max()) > _SAME_PROBABILITY:
            gap = abs(density(modes[0])[0] - density(mode)[0])
            warn(
                "The posterior has several modes, and this fit rests on the highest that was "
                f"found. Another, whose log density is {gap:.1f} lower, changes a training row's "
                f"probability by {change:.2f}. A still higher one may exist. Use priors or an "
                "initval that single out the mode you mean, or a simpler model."
            )
            return


def _no_mode(
    density: "Density | FastDensity", optimiser: Optimiser, vector: Array
) -> ConvergenceError:
    if optimiser.is_at_an_edge(vector):
        return ConvergenceError(
            "The density rises right up to the edge of the values that the model allows, as where "
            "a probability reaches 1, so no mode was found inside. Write the model so that every "
            'value is allowed (by a link such as logit_p, or a transform), or use method="mcmc".'
        )
    remedy = "Drop columns that nearly duplicate others, or use another engine or method."
    if density.probabilities:
        remedy = (
            "The density may have a corner there, as under a Laplace prior, or rise without end, "
            'as when a scale can shrink to 0. Use smooth and proper priors, or method="mcmc".'
        )
    return ConvergenceError(
        "Optimising the PyMC model stopped short of the mode "
        f"(gradient {optimiser.steepness(vector):.1e}). {remedy}"
    )
