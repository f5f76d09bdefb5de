"""The maximum of a concave quadratic less a group lasso penalty.

Accelerated proximal gradient steps (FISTA) find which groups are zero, but crawl where columns are
correlated. Newton's steps among the other groups do not mind that. The two take turns.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from scipy.sparse.linalg import LinearOperator, cg

from bayesclf._core.numerics import Array, ratio
from bayesclf._models.logistic.group_penalty import GroupPenalty
from bayesclf._models.shared.newton import solve_scaled

_MOST_TURNS, _GRADIENT_STEPS, _NEWTON_STEPS, _MOST_PRODUCTS = 20, 40, 100, 200
# This share of the diagonal keeps a step finite among columns that depend on each other.
_RIDGE = 1e-13


class Hessian(NamedTuple):
    """Minus the Hessian of a log density."""

    matrix: Any  # an array, or a LinearOperator if that would be too large
    diagonal: Array  # which need only be roughly right


@dataclass(frozen=True)
class PenalisedQuadratic:
    """gradient . step - step' hessian step / 2 - penalty(start + step).

    Its methods pass on a vector together with the quadratic's gradient there.
    """

    start: Array
    gradient: Array
    hessian: Hessian
    penalty: GroupPenalty

    def solve(self, reduction: float) -> Array:
        """A better vector than `start`: if it can be had, with `reduction` times the `error`."""
        vector, gradient = self.start, self.gradient
        aim = reduction * self.error(vector, gradient)
        for _ in range(_MOST_TURNS):
            vector, gradient = self._gradient_steps(vector, gradient, aim)
            for _ in range(_NEWTON_STEPS):
                if self.error(vector, gradient) <= aim:
                    return vector
                zeros = np.count_nonzero(vector == 0)
                vector, gradient = self._newton_step(vector, gradient)
                if np.count_nonzero(vector == 0) == zeros:
                    break
        return vector

    def error(self, vector: Array, gradient: Array) -> float:
        """The squared steepest slope, in a metric that frees it of units."""
        slope = self.penalty.steepest(vector, gradient)
        return float((self.penalty.sums(slope**2) / self._metric).sum())

    @cached_property
    def _metric(self) -> Array:
        """The mean curvature of each group."""
        sums = self.penalty.sums
        return np.maximum(sums(self.hessian.diagonal) / sums(np.ones(len(self.start))), 1e-100)

    def _gradient_steps(self, vector: Array, gradient: Array, aim: float) -> tuple[Array, Array]:
        metric, length, run = self._metric[self.penalty.groups], 1.0, 0
        ahead, ahead_gradient = vector, gradient
        for _ in range(_GRADIENT_STEPS):
            while True:
                target = ahead + length * ahead_gradient / metric
                new = self.penalty.shrunk(target, length / self._metric)
                step = new - ahead
                bend = self.hessian.matrix @ step
                if not length * (step @ bend) > step @ (metric * step):
                    break
                length /= 2
            new_gradient = ahead_gradient - bend
            if self._gain(vector, gradient, new, new_gradient) < 0:
                # The momentum has overshot, so start again without it.
                ahead, ahead_gradient, run = vector, gradient, 0
                continue
            momentum, run = run / (run + 3), run + 1
            ahead = new + momentum * (new - vector)
            ahead_gradient = new_gradient + momentum * (new_gradient - gradient)
            vector, gradient = new, new_gradient
            if self.error(vector, gradient) <= aim:
                break
        return vector, gradient

    def _newton_step(self, vector: Array, gradient: Array) -> tuple[Array, Array]:
        """Among the groups that are not zero. One that would pass through zero stops there."""
        penalty, direction = self.penalty, self._newton_direction(vector, gradient)
        inwards = np.where(penalty.rates > 0, -penalty.sums(vector * direction), 0.0)
        # At a length of 1 / speed, a group comes level with zero.
        speed = ratio(inwards, penalty.sums(vector**2))
        first_stop = 1 / max(1.0, speed.max())
        lengths = 0.5 ** np.arange(10)
        for length in [*lengths[lengths > first_stop], *(first_stop * lengths)]:
            stopped = length * speed >= 1 - 1e-12
            new = np.where(stopped[penalty.groups], 0.0, vector + length * direction)
            new_gradient = gradient - self.hessian.matrix @ (new - vector)
            if self._gain(vector, gradient, new, new_gradient) > 0:
                return new, new_gradient
        return vector, gradient

    def _newton_direction(self, vector: Array, gradient: Array) -> Array:
        groups, lengths = self.penalty.groups, self.penalty.lengths(vector)
        free = ((lengths > 0) | (self.penalty.rates == 0))[groups]
        slope = np.where(free, self.penalty.steepest(vector, gradient), 0.0)
        # The penalty is straight along a group's own direction, and bends across it.
        unit = ratio(vector, lengths[groups])
        several = np.bincount(groups) > 1
        across = ratio(several * self.penalty.rates, lengths)[groups]
        diagonal = across + _RIDGE * self._metric[groups]

        if isinstance(self.hessian.matrix, np.ndarray):
            matrix = self.hessian.matrix[np.ix_(free, free)]
            matrix[np.diag_indices_from(matrix)] += diagonal[free]
            if across.any():
                together = groups[free, None] == groups[free]
                matrix -= together * np.outer((across * unit)[free], unit[free])
            direction = np.zeros(len(vector))
            direction[free] = solve_scaled(matrix, slope[free])
            return direction

        def along(step: Array) -> Array:
            return unit * self.penalty.sums(unit * step)[groups]

        def times(step: Array) -> Array:
            return free * (self.hessian.matrix @ step + diagonal * step - across * along(step))

        def rough_inverse(pull: Array) -> Array:
            metric, radial = self._metric[groups], along(pull)
            return radial / metric + (pull - radial) / (metric + across)

        operator, preconditioner = (
            LinearOperator((len(vector),) * 2, apply, dtype=float)
            for apply in (times, rough_inverse)
        )
        return cg(operator, slope, rtol=0.01, maxiter=_MOST_PRODUCTS, M=preconditioner)[0]

    def _gain(self, vector: Array, gradient: Array, new: Array, new_gradient: Array) -> float:
        step = new - vector
        return (gradient + new_gradient) @ step / 2 - self.penalty.change(vector, step)
