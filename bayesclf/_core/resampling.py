"""From weighted draws to equally weighted ones."""

import numpy as np

from bayesclf._core.numerics import Array

# Past this Pareto k, importance sampling cannot be relied on.
MOST_PARETO_K = 0.7


def resample_counts(weights: Array, size: int, offset: float = 0.5) -> Array:
    """How often systematic resampling takes each draw, along the last axis, for `size` in all."""
    running = np.cumsum(weights, axis=-1)
    ends = np.floor(running / running[..., -1:] * size + offset).astype(np.intp)
    return np.diff(np.minimum(ends, size), axis=-1, prepend=0)


def effective_size(weights: Array) -> Array:
    """How many independent draws are worth as much as these weights or numbers of copies."""
    return np.square(weights.sum(axis=-1)) / np.square(weights).sum(axis=-1)
