"""Climbing a density to a point where its gradient vanishes."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import optimize
from scipy.sparse.linalg import LinearOperator, cg

from bayesclf._core.numerics import Array

LogDensity = Callable[[Array], tuple[float, Array]]

# For the gradient of the mean negative log density, in standardised units.
_AIM, _ACCEPT = 1e-11, 1e-6
_NEWTON_STEPS, _HALVINGS = 50, 30
_NEAR_THE_EDGE = 1e-4


class Optimiser:
    """It minimises the negative log density divided by `size`, the number of rows."""

    def __init__(self, density: LogDensity, size: float) -> None:
        self._density, self._size = density, size
        self._met_an_edge = False

    def objective(self, vector: Array) -> tuple[float, Array]:
        logp, gradient = self._density(vector)
        self._met_an_edge |= logp == -np.inf
        return -logp / self._size, -gradient / self._size

    def climb(self, start: Array, steps: int, stop: Callable[[Array], bool] | None = None) -> Array:
        """Where the search ends, which it does early at any point that `stop` accepts."""
        self._met_an_edge = False
        vector = self._quasi_newton(start, steps, stop)
        if stop and stop(vector):
            return vector
        vector = self._polish(vector)
        if self._met_an_edge and not self.is_stationary(vector):
            # The gradient can lead into an edge although the mode is inside. Newton's steps aim
            # at the mode itself.
            other = self._polish(self._newton(start))
            if self.is_stationary(other):
                return other
        return vector

    def steepness(self, vector: Array) -> float:
        value, gradient = self.objective(vector)
        return float(np.abs(gradient).max()) if np.isfinite(value) else np.inf

    def is_stationary(self, vector: Array) -> bool:
        return self.steepness(vector) <= _ACCEPT

    def is_at_an_edge(self, vector: Array) -> bool:
        """Whether a short step uphill reaches an impossible point."""
        value, gradient = self.objective(vector)
        if not (np.isfinite(value) and gradient.any()):
            return False
        ahead = vector - _NEAR_THE_EDGE * gradient / np.linalg.norm(gradient)
        return not np.isfinite(self.objective(ahead)[0])

    def _quasi_newton(self, start: Array, steps: int, stop: Any) -> Array:
        lowest, best, slopes = np.inf, start, np.zeros(len(start))

        def finite_objective(vector: Array) -> tuple[float, Array]:
            nonlocal lowest, best, slopes
            value, gradient = self.objective(vector)
            if value < lowest:
                lowest, best, slopes = value, vector.copy(), gradient
            if np.isfinite(value):
                return min(value, 1e100), gradient
            # L-BFGS gives up on an infinite value, and a huge one shrinks its step to nothing. So
            # it is shown a parabola whose lowest point is a quarter of the way from the best yet.
            return lowest + abs(slopes @ (vector - best)), -3 * slopes

        def after_each_step(vector: Array) -> None:
            if stop and stop(vector):
                raise StopIteration

        options = {"maxiter": steps, "maxfun": 2 * steps, "maxcor": 40, "ftol": 0.0, "gtol": _AIM}
        search = optimize.minimize(
            finite_objective,
            start,
            jac=True,
            method="L-BFGS-B",
            callback=after_each_step,
            options=options,
        )
        # A search that is cut short by an edge goes back to its last whole step.
        return best if self._met_an_edge else search.x

    def _newton_step(self, vector: Array, gradient: Array) -> Array:
        with np.errstate(all="ignore"):
            return cg(hessian(self.objective, vector), -gradient, rtol=1e-4, maxiter=2_000)[0]

    def _newton(self, vector: Array) -> Array:
        value, gradient = self.objective(vector)
        for _ in range(_NEWTON_STEPS):
            if self.is_at_an_edge(vector):
                break
            step = self._newton_step(vector, gradient)
            trials = (vector + step / 2**halvings for halvings in range(_HALVINGS))
            lower = next((own for own in trials if self.objective(own)[0] < value), None)
            if lower is None:
                break
            vector = lower
            value, gradient = self.objective(vector)
        return vector

    def _polish(self, vector: Array) -> Array:
        """Newton steps on the gradient alone, which resolves the mode far better than values do."""
        if self._met_an_edge and self.is_at_an_edge(vector):
            return vector
        value, gradient = self.objective(vector)
        for _ in range(8):
            if np.abs(gradient).max() <= _AIM:
                break
            step = self._newton_step(vector, gradient)
            new_value, new_gradient = self.objective(vector + step)
            flatter = np.linalg.norm(new_gradient) < np.linalg.norm(gradient)
            if not (flatter and new_value <= value + 1e-10 * (1 + abs(value))):
                break
            vector, value, gradient = vector + step, new_value, new_gradient
        return vector


def hessian(function: LogDensity, vector: Array) -> LinearOperator:
    """By differences of exact gradients."""

    def times(direction: Array) -> Array:
        direction = direction.ravel()
        length = 1e-6 / max(np.linalg.norm(direction), 1e-300)
        ahead, behind = (function(vector + sign * length * direction)[1] for sign in (1, -1))
        return (ahead - behind) / (2 * length)

    return LinearOperator((len(vector), len(vector)), matvec=times, dtype=float)
