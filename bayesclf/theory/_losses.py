"""What linear scores lose on labelled rows."""

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from scipy.special import expit, log_expit

from bayesclf._core.errors import InputError, check_option
from bayesclf._core.numerics import Array, batches, log_normalise
from bayesclf._data.labels import locate
from bayesclf._data.source import as_source
from bayesclf.theory._inputs import LabelledRows, finite, read_linear

if TYPE_CHECKING:
    import xarray as xr

KINDS = ("log", "zero-one", "squared")


def cross_entropy(
    weights: Any, X: Any, y: Any, *, mean: bool = False, sample_weight: Any = None
) -> tuple[float, Array]:
    """The negative log-likelihood of logistic or softmax regression, and its gradient.

    Parameters
    ----------
    weights : array of shape (1 + feature,) or (class, 1 + feature)
        Weights on phi(x) = (1, x), so the bias comes first. A vector gives the log-odds of the
        second of two classes; a matrix gives one score for each class, in sorted order.
    X : numbers of shape (row, feature)
    y : sequence of shape (row,)
    mean : bool
        Average over the rows instead of summing.
    sample_weight : sequence of shape (row,), optional

    Returns
    -------
    loss : float
    gradient : array shaped like `weights`
        The sum or mean of (p - y) phi(x), with the bias first and the classes sorted.
    """
    given, labelled = read_linear(weights), isinstance(weights, pd.Series | pd.DataFrame)
    # Labels such as "w1", which name no column or no class at all, are mere positions.
    if labelled and {*(given.features or ())}.isdisjoint(as_source(X).names or ()):
        given = given._replace(features=None)
    data = LabelledRows.read(X, y, sample_weight, given.features)
    if labelled and given.classes and max(locate(given.classes, data.classes)) < 0:
        given = given._replace(classes=None)
    return loss_and_gradient(data.arranged(given), data, mean)


def total_loss(weights: Any, X: Any, y: Any, kind: str = "log", *, mean: bool = False) -> float:
    """The sum, or the mean, of one kind of loss over the rows.

    `kind` is "log", which is `cross_entropy`; "zero-one", the number of errors, where a tie goes
    to the last class; or "squared", the squared error of the probabilities, which for two classes
    is (p - y)^2. The other arguments are those of `cross_entropy`.
    """
    check_option("kind", kind, KINDS)
    given = read_linear(weights)
    data = LabelledRows.read(X, y, names=given.features)
    return float(_losses(_by_class(data.arranged(given))[None], data, kind, mean)[0])


def margin_loss(margin: Any, kind: str = "log") -> Array:
    """One row's loss at a margin m: the log-odds of its own class against the other.

    That is ln(1 + e^-m) for "log", 1 where m < 0 for "zero-one", and sigmoid(-m)^2 for "squared".
    """
    check_option("kind", kind, KINDS)
    m = finite(margin, "The margins")
    if kind == "zero-one":
        return (m < 0).astype(float)
    return -log_expit(m) if kind == "log" else expit(-m) ** 2


def loss_surface(
    x: Any, y: Any, bias: Any, slope: Any, kind: str = "log", *, mean: bool = True
) -> "xr.DataArray":
    """`total_loss` (bias, slope) over a grid, for one feature `x` and two classes."""
    import xarray as xr

    check_option("kind", kind, KINDS)
    data = read_one_feature(x, y)
    axes = {"bias": finite(bias, "The biases"), "slope": finite(slope, "The slopes")}
    if any(values.ndim != 1 for values in axes.values()):
        raise InputError("The grid needs a list of biases and a list of slopes.")
    grid = np.stack(np.meshgrid(*axes.values(), indexing="ij"), axis=-1)
    weights = np.stack([np.zeros_like(grid), grid], axis=-2).reshape(-1, 2, 2)
    losses = np.empty(len(weights))
    for batch in batches(len(weights), 2 * len(data.y)):
        losses[batch] = _losses(weights[batch], data, kind, mean)
    return xr.DataArray(losses.reshape(grid.shape[:2]), axes, tuple(axes), f"{kind} loss")


def read_one_feature(x: Any, y: Any) -> LabelledRows:
    flat = np.ndim(x) == 1 and getattr(x, "name", None) is None
    data = LabelledRows.read(np.asarray(x)[:, None] if flat else x, y)
    if data.shape != (2,):
        raise InputError(
            f"A loss surface needs one feature and two classes, but there are "
            f"{len(data.features)} and {len(data.classes)}. Select them first."
        )
    return data


def loss_and_gradient(weights: Array, data: LabelledRows, mean: bool) -> tuple[float, Array]:
    counts = data.counts / data.counts.sum() if mean else data.counts
    own = np.arange(len(data.y)), data.y
    log_p = log_normalise(data.phi @ _by_class(weights).T)
    error = np.exp(log_p)
    error[own] = np.expm1(log_p[own])
    gradient = (error.T * counts) @ data.phi
    return float(-counts @ log_p[own]), gradient[1] if weights.ndim == 1 else gradient


def _by_class(weights: Array) -> Array:
    return np.vstack([np.zeros_like(weights), weights]) if weights.ndim == 1 else weights


def _losses(weights: Array, data: LabelledRows, kind: str, mean: bool) -> Array:
    """The loss (point,) of weights (point, class, 1 + feature)."""
    scores, classes = data.phi @ weights.mT, len(data.classes)
    if kind == "zero-one":
        each = classes - 1 - scores[..., ::-1].argmax(axis=-1) != data.y
    elif kind == "log":
        each = -log_normalise(scores)[:, np.arange(len(data.y)), data.y]
    else:
        errors = np.exp(log_normalise(scores)) - np.eye(classes)[data.y]
        each = np.square(errors).sum(axis=-1) / (2 if classes == 2 else 1)
    return each.mean(axis=1) if mean else each.sum(axis=1)
