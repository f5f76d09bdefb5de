"""Gaussian log scores that keep their differences however far a row lies from the data."""

from collections.abc import Callable

import numpy as np

from bayesclf._core.numerics import Array
from bayesclf._inference.protocol import Scores

# A linear map of residuals (draw, class, row, feature) whose squared length is the Mahalanobis
# distance. It also receives which rows they are, since the map depends on their missing cells.
Whitener = Callable[[Array, Array | slice], Array]

_FAR = 1e3


def careful_scores(x: Array, mean: Array, whiten: Whitener, base: Array) -> Scores:
    """base - |whiten(x - mean)|^2 / 2.

    The shapes are x (row, d), mean (draw, class, d) and base (draw, class, row).
    """
    radius = np.abs(x).max(axis=1, initial=0.0)
    far = radius > _FAR * (1 + np.abs(mean).max(initial=0.0))
    near = np.where(far[:, None], 0.0, x) if far.any() else x
    whitened = whiten(near - mean[:, :, None], slice(None))
    relative, common = base - _dot(whitened, whitened) / 2, np.zeros(len(x))
    if far.any():
        direction = whiten((x[far] / radius[far, None])[None, None], far)
        centre = whiten(mean[:, :, None].repeat(far.sum(), axis=2), far)
        constant = base[..., far] - _dot(centre, centre) / 2
        square, linear = -_dot(direction, direction) / 2, _dot(direction, centre)
        relative[..., far], common[far] = _polynomial(square, linear, constant, radius[far])
    return Scores(relative.transpose(0, 2, 1), common)


def _dot(first: Array, second: Array) -> Array:
    return np.einsum("...i,...i->...", first, second)


def _polynomial(square: Array, linear: Array, constant: Array, r: Array) -> tuple[Array, Array]:
    """square r^2 + linear r + constant, with the leading terms of the best class split off.

    At r = 1e18, x - mean rounds to x and every class would tie. Here, equal terms cancel first.
    """
    square = np.where(np.isneginf(constant), -np.inf, square)
    with np.errstate(over="ignore"):
        top_square = np.nan_to_num(square.max(axis=(0, 1)), neginf=0.0)
        slope = r * (square - top_square) + linear
        top_slope = np.nan_to_num(slope.max(axis=(0, 1)), neginf=0.0)
        return r * (slope - top_slope) + constant, r * (r * top_square + top_slope)
