"""The modes of a density that may have several, or saddles, as a user's model may."""

from contextlib import suppress
from typing import TYPE_CHECKING

import numpy as np
from scipy.sparse.linalg import ArpackError, LinearOperator, eigsh

from bayesclf._core.numerics import Array
from bayesclf._inference.graph.optimiser import Optimiser
from bayesclf._inference.graph.starting import possible_step

if TYPE_CHECKING:
    from bayesclf._inference.graph.density import Density

# More restarts follow the first few only if those show that there is more than one mode.
_FIRST_RESTARTS, _MOST_RESTARTS = 4, 12
_JITTERS = (1.0, 2.5)  # root mean squares
_RESTART_STEPS, _MOST_SADDLES = 500, 10
_SAME_PLACE = 0.01  # in every coordinate
_SAME_HEIGHT = 1e-3  # in nats
_LEAST_CURVATURE, _DIFFERENCE = 1e-5, 1e-7
_DENSE_PARAMETERS = 20


def find_modes(density: "Density", optimiser: Optimiser, first: Array) -> list[Array]:
    """Those found from `first`, where the plain search ended, and from jittered starts.

    The highest comes first. Among equals the earliest does, so that a restart changes a result
    only by improving on it.
    """
    modes: list[Array] = []

    def is_known(vector: Array) -> bool:
        return any(np.abs(vector - mode).max() < _SAME_PLACE for mode in modes)

    def keep(vector: Array) -> None:
        if is_known(vector):
            return
        mode = _past_saddles(density, optimiser, vector)
        if mode is not None and not is_known(mode):
            modes.append(mode)

    keep(first)
    for restart, jitter in enumerate(_jitters(len(first))):
        if restart == _FIRST_RESTARTS and len(modes) <= 1:
            break
        start = possible_step(density.is_possible, density.start, jitter)
        keep(optimiser.climb(start, _RESTART_STEPS, stop=is_known))
    if len(modes) <= 1:
        return modes
    heights = [density(mode)[0] for mode in modes]
    top = max(heights) - _SAME_HEIGHT
    return [modes[at] for at in np.argsort(-np.minimum(heights, top), kind="stable")]


def _jitters(size: int) -> Array:
    """(restart, size). The first come in opposite pairs, so that neither side goes untried."""
    jitters = np.random.default_rng(0).standard_normal((_MOST_RESTARTS, size))
    jitters /= np.sqrt(np.square(jitters).mean(axis=1, keepdims=True))
    jitters[1:_FIRST_RESTARTS:2] = -jitters[:_FIRST_RESTARTS:2]
    return jitters * np.resize(np.repeat(_JITTERS, 2), _MOST_RESTARTS)[:, None]


def _past_saddles(density: "Density", optimiser: Optimiser, vector: Array) -> Array | None:
    """The mode at this point, or the one above it if it is a saddle; None if there is neither."""
    for _ in range(_MOST_SADDLES):
        if not optimiser.is_stationary(vector):
            return None
        if (direction := _rising_direction(optimiser, vector)) is None:
            return vector
        start = possible_step(density.is_possible, vector, 0.1 * direction)
        higher = optimiser.climb(start, 10 * _RESTART_STEPS)
        if density(higher)[0] < density(vector)[0] + _SAME_HEIGHT:
            return vector  # on a level ridge
        vector = higher
    return None


def _rising_direction(optimiser: Optimiser, vector: Array) -> Array | None:
    """One in which the density curves upwards, if there is any."""
    size, here = len(vector), optimiser.objective(vector)[1]

    def times(direction: Array) -> Array:
        # Differences on one side, which cost half as much and are good enough for a sign
        ahead = optimiser.objective(vector + _DIFFERENCE * direction.ravel())[1]
        return (ahead - here) / _DIFFERENCE

    curvature = LinearOperator((size, size), matvec=times, dtype=float)
    values, directions = np.zeros(1), np.zeros((size, 1))
    if size <= _DENSE_PARAMETERS:
        values, directions = np.linalg.eigh(curvature @ np.eye(size))
    else:
        # If Lanczos's method does not settle, the restarts still leave a saddle.
        with suppress(ArpackError):
            guess = np.random.default_rng(0).standard_normal(size)
            values, directions = eigsh(curvature, 1, which="SA", v0=guess, maxiter=2, tol=0.1)
    return directions[:, 0] if values[0] < -_LEAST_CURVATURE else None
