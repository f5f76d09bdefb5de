"""Finding points at which a density is not zero."""

from collections.abc import Callable, Iterator

import numpy as np

from bayesclf._core.numerics import Array

_MOST_AXES, _RANDOM_POINTS, _HALVINGS = 50, 100, 30


def possible_start(is_possible: Callable[[Array], bool], start: Array) -> Array | None:
    """`start` itself if it is possible, or else the first of some points around it that is."""
    return next(filter(is_possible, _around(start)), None)


def possible_step(is_possible: Callable[[Array], bool], start: Array, step: Array) -> Array:
    """`start + step`, with the step halved as often as it takes."""
    for _ in range(_HALVINGS):
        if is_possible(start + step):
            return start + step
        step = step / 2
    return start


def _around(start: Array) -> Iterator[Array]:
    yield start
    # One parameter at a time first, since moving an intercept alone often suits every row.
    for length in (-0.5, 0.5, -3.0, 3.0):
        for axis in range(min(len(start), _MOST_AXES)):
            moved = start.copy()
            moved[axis] += length
            yield moved
    rng = np.random.default_rng(0)
    for reach in np.geomspace(0.01, 3, _RANDOM_POINTS):
        yield start + reach * rng.standard_normal(len(start))
