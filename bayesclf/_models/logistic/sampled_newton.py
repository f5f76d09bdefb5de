"""The mode of logistic and softmax regression, by Newton's method.

With many rows it starts from the mode of a sample of them, and keeps to that sample's Hessian for
as long as its steps converge quickly. The gradient is always that of all the rows.

With many parameters, each of Newton's steps takes several passes over the rows. So L-BFGS, whose
steps take one, goes first, and hands over if it converges slowly.
"""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace

import numpy as np

from bayesclf._core.errors import ConvergenceError
from bayesclf._core.numerics import Array
from bayesclf._models.logistic.curvature import Curvature
from bayesclf._models.logistic.density import LogPosterior, Point
from bayesclf._models.logistic.secants import SecantInverse
from bayesclf._models.shared.newton import inverse_root, stopped_short

# For g' H^-1 g over the loss: the gradient in the Hessian's metric, which is free of units.
AIM, ACCEPT, _AIM_OF_SAMPLE = 1e-15, 1e-9, 1e-4
MOST_STEPS = 300
SAMPLING_STEP = 8
# A sample may lack a level or be separated, and this much prior precision still gives it a mode.
_SAMPLE_PENALTY = 0.1
# A Hessian serves until some row's scores may have moved this far.
_MOST_DRIFT = 3.0
_LEAST_GAIN = 5  # by which a step with a sample's Hessian must divide g' H^-1 g
# One step with the whole Hessian reaches the mode, if it moves no row's scores further than this.
_LAST_DRIFT, _LAST_CONDITION = 1e-3, 1e6
# So many steps of L-BFGS must together divide g' H^-1 g over the loss by this much.
_SECANT_STEPS, _LEAST_SECANT_GAIN = 5, 20
_ROWS_PER_FEATURE = 20  # that a sample needs to give a preconditioner


def find_mode(density: LogPosterior, steps: int = MOST_STEPS, start: Array | None = None) -> Array:
    """The theta (contrast, 1 + d) that minimises the loss."""
    # The test for separation may have found it already.
    cache, key = density.rows.cache, _cache_key(density)
    if key not in cache:
        # Towards separation a trial step can overflow, and is then turned down like any bad one.
        with np.errstate(over="ignore", invalid="ignore"):
            cache[key] = _descend(density, AIM, steps, start)[0]
    return cache[key].copy()


def find_mode_and_root(
    density: LogPosterior, most_condition: float, *, affords_hessian: bool
) -> tuple[Array, Array | None]:
    """The mode, and the `inverse_root` of its Hessian if that came on the way.

    Intervals need the Hessian of all the rows. With few rows the last step has formed it. With
    many, it may as well spare the last few steps.
    """
    if _cache_key(density) in density.rows.cache:
        return find_mode(density), None
    theta = None
    with np.errstate(over="ignore", invalid="ignore"):
        if affords_hessian and _can_sample(density):
            theta = _descend(density, AIM, MOST_STEPS, drift_left=_LAST_DRIFT / 2)[0]
            if last := _last_step(density, theta):
                return last
        theta, curvature = _descend(density, AIM, MOST_STEPS, theta)
    if curvature and curvature.density is density and curvature.is_formed:
        return theta, curvature.inverse_root(most_condition)
    return theta, None


def _last_step(density: LogPosterior, theta: Array) -> tuple[Array, Array] | None:
    _, gradient, curvature = density.derivatives(theta)
    penalty = np.tile(density.penalty, len(theta))
    if (root := inverse_root(curvature + np.diag(penalty), _LAST_CONDITION)) is None:
        return None
    step = (root @ (gradient - penalty * theta.ravel()) @ root).reshape(theta.shape)
    return (theta + step, root) if (np.abs(step) @ density.extent).max() <= _LAST_DRIFT else None


def _cache_key(density: LogPosterior) -> tuple[str, bytes]:
    return "mode", density.penalty.tobytes()


def _can_sample(density: LogPosterior) -> bool:
    """Whether a sample of the rows is enough to say roughly what all of them do."""
    least = max(2_000, len(density.penalty) * max(100, 5 * len(density.basis)))
    return len(density.rows.y) >= SAMPLING_STEP * least


def _descend(
    density: LogPosterior,
    aim: float,
    steps: int,
    start: Array | None = None,
    drift_left: float = 0.0,
) -> tuple[Array, Curvature | None]:
    """It also stops once the rows' scores seem to be within `drift_left` of those at the mode."""
    here, sample, curvature = _start(density) if start is None else (density.at(start), None, None)
    if not sample and Curvature.is_too_large(density.size):
        here, mode = _by_secants(density, here, aim)
        if mode is not None:
            return mode, None
    previous = np.inf
    for _ in range(steps):
        if not (sample and curvature) or _drift(density, here, curvature) > _MOST_DRIFT:
            curvature = Curvature(sample or density, here.theta, curvature)
        # There is no use in solving more exactly than the step will turn out.
        tolerance = np.clip(np.sqrt(previous / here.loss), 0.02 if sample else 1e-4, 0.1)
        step = -curvature.solve(here.gradient, tolerance)
        decrement = abs(float(np.vdot(here.gradient, step)))
        if decrement <= aim * here.loss:
            return here.theta + step, curvature
        if drift_left and decrement < previous / _LEAST_GAIN < np.inf:
            # The next step should be as much shorter than this one as this is than the last.
            next_step = np.abs(step) * np.sqrt(decrement / previous)
            if (next_step @ density.extent).max() <= drift_left:
                return here.theta + step, curvature
        if sample and decrement > previous / _LEAST_GAIN:
            sample, previous = None, np.inf
        elif there := line_search(density.at, here, step, decrement, previous, 1 if sample else 60):
            here, previous = there, decrement
        elif sample:
            sample, previous = None, np.inf
        elif decrement <= ACCEPT * here.loss:
            # Rounding error now hides any fall in the loss; the gradient decides.
            return here.theta + step, curvature
        else:
            break
    raise stopped_short(here.gradient)


def _by_secants(density: LogPosterior, here: Point, aim: float) -> tuple[Point, Array | None]:
    """How far L-BFGS gets while it converges quickly, and the mode if that is all the way."""
    sources = [density]
    if len(density.rows.y) >= SAMPLING_STEP * _ROWS_PER_FEATURE * len(density.penalty):
        sources.insert(0, _sample(density))
    for source in sources:
        if (rough := Curvature(source, here.theta, None).rough_solver()) is None:
            break
        inverse, history = SecantInverse(rough), [np.inf] * _SECANT_STEPS
        while True:
            step = -inverse.times(here.gradient)
            decrement = abs(float(np.vdot(here.gradient, step)))
            earlier = history[-_SECANT_STEPS] * here.loss
            if not decrement < earlier / _LEAST_SECANT_GAIN:
                break
            if decrement <= aim * here.loss:
                return here, here.theta + step
            history.append(decrement / here.loss)
            if not (there := line_search(density.at, here, step, decrement, earlier, 2)):
                break
            inverse.update(there.theta - here.theta, there.gradient - here.gradient)
            here = there
    return here, None


def _sample(density: LogPosterior) -> LogPosterior:
    sample = density.sample(SAMPLING_STEP)
    return replace(sample, penalty=np.maximum(density.penalty, _SAMPLE_PENALTY))


def _start(density: LogPosterior) -> tuple[Point, LogPosterior | None, Curvature | None]:
    sizes = density.rows.class_sizes
    log_shares = np.log(np.where(sizes > 0, sizes, sizes[sizes > 0].min()) / sizes.sum())
    if _can_sample(density):
        sample = _sample(density)
        with suppress(ConvergenceError):
            theta, curvature = _descend(sample, _AIM_OF_SAMPLE, 30)
            here = density.at(theta)
            # A sample's mode may have flung rows that it never saw to where they have no curvature.
            if here.loss < -1.01 * sizes @ log_shares and here.own.min() > -30:
                return (
                    here,
                    sample,
                    curvature if curvature and curvature.density is sample else None,
                )
    theta = np.zeros((len(density.basis), len(density.penalty)))
    theta[:, 0] = 2 * density.basis @ log_shares
    return density.at(theta), None, None


def _drift(density: LogPosterior, here: Point, curvature: Curvature) -> float:
    return (np.abs(here.theta - curvature.theta) @ density.extent).max()


def line_search(
    at: Callable[[Array], Point],
    here: Point,
    step: Array,
    decrement: float,
    previous: float,
    tries: int,
) -> Point | None:
    """The first point along the step, halved again and again, that is clearly better."""
    # While the gradient is small and shrinking fast, a fall that rounding hides is no failure.
    closing_in = decrement <= min(ACCEPT * here.loss, previous / _LEAST_GAIN)
    slack = 1e-12 * here.loss if closing_in else 0.0
    for length in 0.5 ** np.arange(tries):
        there = at(here.theta + length * step)
        # A step that serves most rows can fling a few to where the curvature vanishes.
        flung = there.own < -4
        gentle = (there.own[flung] > 2 * here.own[flung] - 4).all()
        if gentle and there.loss < here.loss - 1e-4 * length * decrement + slack:
            return there
    return None
