"""Stacking: the mixture of classifiers that predicts best out of sample."""

import numpy as np
from scipy import optimize

from bayesclf._core.errors import ConvergenceError
from bayesclf._core.numerics import Array


def stacking_weights(log_p: Array, counts: Array) -> Array:
    """The weights that maximise the mixture's log score, from log p(y | x) as (row, model)."""
    possible = np.isfinite(log_p).any(axis=1)
    p = np.exp(log_p[possible] - log_p[possible].max(axis=1, keepdims=True))
    shares, models = counts[possible] / counts[possible].sum(), log_p.shape[1]

    def objective(weights: Array) -> tuple[float, Array]:
        # Subtracting the total makes the optimum sum to 1, with no constraint but the bounds.
        mixture = p @ weights + 1e-30
        return weights.sum() - shares @ np.log(mixture), 1 - (shares / mixture) @ p

    weights = np.full(models, 1 / models)
    for _ in range(5):
        options = {"ftol": 0.0, "gtol": 1e-10}
        bounds = [(1e-12, None)] * models
        weights = optimize.minimize(objective, weights, jac=True, bounds=bounds, options=options).x
        if objective(weights / weights.sum())[1].min() > -1e-6:
            weights = np.where(weights < 1e-10, 0.0, weights)
            return weights / weights.sum()
    raise ConvergenceError("The stacking weights did not converge. Compare fewer models at once.")
