"""The geometry of a linear boundary between two classes."""

from typing import Any, NamedTuple

import numpy as np
from scipy.linalg import norm

from bayesclf._core.errors import InputError
from bayesclf._core.numerics import Array
from bayesclf.theory._inputs import read_linear, read_numbers


class Hyperplane(NamedTuple):
    """The result of `hyperplane`: the set of points at which `w0 + w @ x` is 0.

    Attributes
    ----------
    normal : ndarray of shape (n_features,)
        The unit normal `w / |w|`, which points to the side of class 1.
    distance : float
        The distance from the origin, `|w0| / |w|`.
    nearest : ndarray of shape (n_features,)
        The point of the hyperplane that is nearest to the origin.

    Examples
    --------
    >>> import bayesclf as bc
    >>> normal, distance, nearest = bc.theory.hyperplane([-10, 3, 4])
    >>> distance, nearest
    (2.0, array([1.2, 1.6]))
    """

    normal: Array  # w / |w|, which points to the side of class 1
    distance: float  # from the origin: |w0| / |w|
    nearest: Array  # its point that is nearest the origin


def hyperplane(weights: Any) -> Hyperplane:
    """Find the direction and the position of a linear boundary between two classes.

    Multiplying all the weights by a positive number changes nothing in the result. Negating them
    all only reverses the normal.

    Parameters
    ----------
    weights : array-like of shape (1 + n_features,)
        The bias w0 and then the weights w, or a fitted `LDA` or `LogisticRegression` of two
        classes.

    Returns
    -------
    Hyperplane
        Its unit `normal`, its `distance` from the origin, and its point `nearest` to the origin.

    Examples
    --------
    >>> import bayesclf as bc
    >>> bc.theory.hyperplane([-10, 3, 4])
    Hyperplane(normal=array([0.6, 0.8]), distance=2.0, nearest=array([1.2, 1.6]))
    """
    bias, normal, _ = _unit(weights)
    return Hyperplane(normal, abs(bias), -bias * normal)


def signed_distance(weights: Any, X: Any) -> Array:
    """Compute the signed distance of each row from a linear boundary.

    Parameters
    ----------
    weights : array-like of shape (1 + n_features,)
        The bias w0 and then the weights w, or a fitted `LDA` or `LogisticRegression` of two
        classes.
    X : array-like of shape (n_rows, n_features)
        The rows, or a single point.

    Returns
    -------
    ndarray of shape (n_rows,)
        `(w0 + w @ x) / |w|`. Class 1 is predicted where that is 0 or more.

    Examples
    --------
    >>> import bayesclf as bc
    >>> bc.theory.signed_distance([-10, 3, 4], [[0, 0], [3, 4]])
    array([-2.,  3.])
    """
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
