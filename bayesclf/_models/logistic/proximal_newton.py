"""The mode of a smooth concave function less a group lasso penalty, by proximal Newton steps.

Each step takes a working set of groups: those that are not zero, and those that pull hardest away
from zero. Only these need a Hessian, which is what makes a wide table cheap. `penalised_quadratic`
solves for the step.
"""

from collections.abc import Callable

import numpy as np

from bayesclf._core.numerics import Array, ratio
from bayesclf._models.logistic.group_penalty import GroupPenalty
from bayesclf._models.logistic.penalised_quadratic import Hessian, PenalisedQuadratic
from bayesclf._models.shared.newton import stopped_short

# For the squared steepest slope, in the metric of the Hessian's diagonal, over the density's size
_AIM, _ACCEPT = 1e-22, 1e-14
_ROUNDING = 1e-12  # of the density, over its size
_MOST_STEPS, _MOST_HALVINGS = 500, 50
_LEAST_NEW_GROUPS = 30


def maximise_penalised(
    density: Callable[[Array], tuple[float, Array]],
    hessian: Callable[[Array, Array], Hessian],
    penalty: GroupPenalty,
    start: Array,
) -> Array:
    """The mode, in which a group that is dropped is exactly zero.

    `density` gives the value with the penalty taken off, and the gradient of the smooth part.
    `hessian` gives that part's curvature at a vector, among the entries that a mask picks.
    """
    vector, previous = start, np.inf
    value, gradient = density(vector)
    for _ in range(_MOST_STEPS):
        chosen = _working_set(penalty, vector, gradient)
        model = PenalisedQuadratic(
            vector[chosen], gradient[chosen], hessian(vector, chosen), penalty.only(chosen)
        )
        error = model.error(model.start, model.gradient) / (1 + abs(value))
        # Rounding in the gradient may keep the aim out of reach.
        if error <= _AIM or previous <= error <= _ACCEPT:
            return vector
        previous, step = error, np.zeros(len(vector))
        # There is no use in solving more exactly than the step will turn out.
        step[chosen] = model.solve(np.clip(np.sqrt(error), 1e-6, 0.01)) - model.start
        promise = gradient @ step - penalty.change(vector, step)
        floor = value - _ROUNDING * (1 + abs(value))
        for length in 0.5 ** np.arange(_MOST_HALVINGS):
            with np.errstate(over="ignore", invalid="ignore"):
                there = density(vector + length * step)
            if there[0] >= floor + 0.01 * length * promise:
                vector, (value, gradient) = vector + length * step, there
                break
        else:
            break
    raise stopped_short(penalty.steepest(vector, gradient))


def _working_set(penalty: GroupPenalty, vector: Array, gradient: Array) -> Array:
    """A mask of entries. It grows gradually, since most of the first pulls are gone at the mode."""
    kept = (penalty.lengths(vector) > 0) | (penalty.rates == 0)
    pull = np.where(kept, 0.0, ratio(penalty.lengths(gradient), penalty.rates))
    hardest = np.argsort(-pull)[: max(_LEAST_NEW_GROUPS, kept.sum() // 2)]
    kept[hardest[pull[hardest] > 1]] = True
    return kept[penalty.groups]
