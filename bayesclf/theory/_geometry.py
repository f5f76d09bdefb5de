"""The geometry of a linear boundary between two classes."""

from typing import Any, NamedTuple

import numpy as np
from scipy.linalg import norm

from bayesclf._core.errors import InputError
from bayesclf._core.numerics import Array
from bayesclf.theory._inputs import read_linear, read_numbers


class Hyperplane(NamedTuple):
    """The points at which w0 + w . x is 0."""

    normal: Array  # w / |w|, which points to the side of class 1
    distance: float  # from the origin: |w0| / |w|
    nearest: Array  # its point that is nearest the origin


def hyperplane(weights: Any) -> Hyperplane:
    """The boundary of weights (w0, w): its unit `normal`, and its `distance` from the origin.

    `nearest` is the point at that distance. Scaling all the weights changes none of the three, and
    negating them all only turns the normal round.
    """
    bias, normal, _ = _unit(weights)
    return Hyperplane(normal, abs(bias), -bias * normal)


def signed_distance(weights: Any, X: Any) -> Array:
    """(w0 + w . x) / |w| for each row. Class 1 is where that is 0 or more."""
    bias, normal, names = _unit(weights)
    one_point = isinstance(X, list | tuple | np.ndarray) and all(map(np.isscalar, X))
    x = read_numbers([X] if one_point else X, names).to_numpy()
    if x.shape[1] != len(normal):
        raise InputError(
            f"X has {x.shape[1]} features, but the weights have {len(normal)} besides the bias. "
            "Give the bias first, then one weight for each feature."
        )
    return bias + x @ normal


def _unit(weights: Any) -> tuple[float, Array, list[str] | None]:
    values, names, _ = read_linear(weights)
    if values.ndim != 1:
        raise InputError(
            "A boundary lies between two classes. Subtract one's row from the other's."
        )
    if not (length := norm(values[1:])):
        raise InputError("All the weights but the bias are 0, so there is no boundary. Change one.")
    return float(values[0] / length), values[1:] / length, names
