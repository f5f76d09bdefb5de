"""The mode of a PyMC model, found by optimising the model itself, and its shape there."""

from collections.abc import Callable

import numpy as np
from scipy import optimize
from scipy.sparse.linalg import LinearOperator, cg

from bayesclf._core import limits
from bayesclf._core.errors import ConvergenceError
from bayesclf._core.numerics import Array
from bayesclf._data.rows import Rows
from bayesclf._inference.capabilities import HasBoundaryMode, LaplaceTarget
from bayesclf._inference.graph.density import Density
from bayesclf._inference.protocol import Model, Parameters

Objective = Callable[[Array], tuple[float, Array]]

# For the gradient of the mean negative log density, in standardised units.
_AIM, _ACCEPT = 1e-11, 1e-6
_MOST_STEPS = 50_000


def optimise(model: Model, rows: Rows) -> Parameters:
    density = Density.of(model, rows, shortcuts=False, jacobian=False)
    parameters = density.parameters(_maximise(density, rows.weights.sum()))
    if isinstance(model, HasBoundaryMode):
        return model.snap_to_boundary(parameters, rows)
    return parameters


def laplace_target(model: Model, rows: Rows, shortcuts: bool) -> LaplaceTarget:
    return target_at_mode(Density.of(model, rows, shortcuts, jacobian=True), rows.weights.sum())


def target_at_mode(density: Density, size: float, steps: int = _MOST_STEPS) -> LaplaceTarget:
    """The mode of the unconstrained vector, and the Hessian by differences of exact gradients."""
    limits.HESSIAN.check(len(density.start), "The model")
    mode = _maximise(density, size, steps)
    curvature = -(_hessian(density, mode) @ np.eye(len(mode)))
    return LaplaceTarget(mode, (curvature + curvature.T) / 2, density.values, density.parameters)


def _maximise(density: Density, size: float, steps: int = _MOST_STEPS) -> Array:
    def objective(vector: Array) -> tuple[float, Array]:
        logp, gradient = density(vector)
        # L-BFGS backs away from a large value, but gives up on an infinite one.
        return min(-logp / size, 1e100), -gradient / size

    options = {"maxiter": steps, "maxfun": 2 * steps, "maxcor": 40, "ftol": 0.0, "gtol": _AIM}
    search = optimize.minimize(
        objective, density.start, jac=True, method="L-BFGS-B", options=options
    )
    vector = _polish(objective, search.x)
    logp, gradient = density(vector)
    steepest = np.abs(gradient).max() / size
    if not np.isfinite(logp) or steepest > _ACCEPT:
        raise ConvergenceError(
            f"Optimising the PyMC model stopped short of the mode (gradient {steepest:.1e}). "
            "Drop columns that nearly duplicate others, or use another engine or method."
        )
    return vector


def _polish(objective: Objective, vector: Array) -> Array:
    """Newton steps on the gradient alone, which resolves the mode far better than values do."""
    value, gradient = objective(vector)
    for _ in range(8):
        if np.abs(gradient).max() <= _AIM:
            break
        step, _ = cg(_hessian(objective, vector), -gradient, rtol=1e-4, maxiter=2_000)
        new_value, new_gradient = objective(vector + step)
        flatter = np.linalg.norm(new_gradient) < np.linalg.norm(gradient)
        if not (flatter and new_value <= value + 1e-10 * (1 + abs(value))):
            break
        vector, value, gradient = vector + step, new_value, new_gradient
    return vector


def _hessian(objective: Objective, vector: Array) -> LinearOperator:
    def times(direction: Array) -> Array:
        direction = direction.ravel()
        length = 1e-6 / max(np.linalg.norm(direction), 1e-300)
        ahead, behind = (objective(vector + sign * length * direction)[1] for sign in (1, -1))
        return (ahead - behind) / (2 * length)

    return LinearOperator((len(vector), len(vector)), matvec=times, dtype=float)
