"""Newton's method with a dense Hessian, for any smooth log density."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from scipy import linalg

from bayesclf._core import blocks, progress
from bayesclf._core.errors import ConvergenceError
from bayesclf._core.numerics import Array

# For g' H^-1 g over the density's size, which is free of units.
_AIM, _ACCEPT = 1e-15, 1e-12
# Nearly dependent columns leave this much rounding in a determinant.
_NEAR = 1e-7
_MOST_HALVINGS = 30


class Derivatives(NamedTuple):
    """A log density at one vector."""

    value: float
    gradient: Array  # (size,)
    curvature: Array  # (size, size): minus the Hessian

    def plus(self, other: "Derivatives") -> "Derivatives":
        return Derivatives(*blocks.add(self, other))


def maximise(
    derivatives: Callable[[Array], Any],
    start: Array,
    aim: float = _AIM,
    steps: int = 200,
    solve: Callable[[Any, Array], Array] | None = None,
    here: Any = None,
) -> tuple[Array, Any]:
    """The mode, and the terms of the last step before it.

    A curvature that is only roughly right makes the steps converge slowly, so needs a lower `aim`.
    One that is no dense matrix needs its own `solve`, in place of `solve_scaled`. `here` has the
    derivatives at the start, if they are known.
    """
    vector, here, promise = start, here or derivatives(start), np.inf
    for _ in range(steps if np.isfinite(here.value) else 0):
        progress.step()
        step = (solve or solve_scaled)(here.curvature, here.gradient)
        last, promise, size = promise, float(here.gradient @ step), 1 + abs(here.value)
        # Rounding in the gradient may keep a lower aim out of reach.
        if promise <= aim * size or last <= promise <= _AIM * size:
            return vector + step, here
        # Near the mode rounding hides any rise, but the slope still shows an overshoot.
        floor = here.value - size * (_NEAR if promise <= _NEAR * size else _ACCEPT)
        for length in 0.5 ** np.arange(_MOST_HALVINGS):
            with np.errstate(over="ignore", invalid="ignore"):
                there = derivatives(vector + length * step)
            if there.value >= floor and there.gradient @ step > -promise / 2:
                vector, here = vector + length * step, there
                break
        else:
            if promise <= _ACCEPT * size:
                return vector, here
            break
    raise stopped_short(here.gradient)


def inverse_root(curvature: Array, most_condition: float) -> Array | None:
    """R such that R'R is the inverse; or None if, units aside, the matrix is nearly singular."""
    unit = 1 / np.sqrt(np.maximum(curvature.diagonal(), 1e-300))
    try:
        root = np.linalg.inv(np.linalg.cholesky(curvature * unit * unit[:, None]))
    except np.linalg.LinAlgError:
        return None
    # The largest variance inflation factor stands in for the condition number.
    return root * unit if np.square(root).sum(axis=0).max() <= most_condition else None


def stopped_short(gradient: Array) -> ConvergenceError:
    return ConvergenceError(
        f"Newton's method stopped short of the mode (gradient {np.abs(gradient).max():.1e}). "
        "Look for extreme values and nearly duplicate columns, or use a stronger prior."
    )


def solve_scaled(curvature: Array, gradient: Array) -> Array:
    """A step uphill: Newton's, or where the density is not concave, by the curvature's size."""
    unit = 1 / np.sqrt(np.maximum(np.abs(curvature.diagonal()), 1e-300))
    scaled = curvature * unit * unit[:, None]
    try:
        return unit * linalg.cho_solve(linalg.cho_factor(scaled), unit * gradient)
    except linalg.LinAlgError:
        values, axes = np.linalg.eigh(scaled)
        return unit * (axes @ (unit * gradient @ axes / np.maximum(np.abs(values), 1e-10)))
