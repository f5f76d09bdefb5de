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
    """Compute the cross-entropy loss of logistic or softmax regression, and its gradient.

    The loss is the negative log-likelihood of the given weights.

    Parameters
    ----------
    weights : array-like of shape (1 + n_features,) or (n_classes, 1 + n_features)
        The weights, with the bias first. A vector gives the log-odds of the second of two classes,
        and a matrix gives one score for each class, in sorted order. A fitted `LDA` or
        `LogisticRegression` may stand for its weights.
    X : array-like of shape (n_rows, n_features)
        The features, which must be finite numbers.
    y : sequence of shape (n_rows,)
        The true class of each row.
    mean : bool, default=False
        Whether to average over the rows, rather than sum.
    sample_weight : sequence of shape (n_rows,), optional
        How many times each row counts. By default each counts once.

    Returns
    -------
    loss : float
        The loss, in nats.
    gradient : ndarray shaped like `weights`
        The sum or mean of (p - y) (1, x) over the rows, with the bias first and the classes sorted.

    Examples
    --------
    At zero weights every probability is one half, so each row loses log 2:

    >>> import bayesclf as bc
    >>> X, y = [[-2], [-1], [0], [1], [2]], [0, 1, 0, 1, 1]
    >>> loss, gradient = bc.cross_entropy([0, 0], X, y, mean=True)
    >>> round(loss, 3), gradient.round(3)
    (0.693, array([-0.1, -0.4]))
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
    """Compute the log, zero-one or squared loss of a linear classifier on labelled rows.

    Parameters
    ----------
    weights : array-like of shape (1 + n_features,) or (n_classes, 1 + n_features)
        The weights, with the bias first. A vector gives the log-odds of the second of two classes,
        and a matrix gives one score for each class, in sorted order. A fitted `LDA` or
        `LogisticRegression` may stand for its weights.
    X : array-like of shape (n_rows, n_features)
        The features, which must be finite numbers.
    y : sequence of shape (n_rows,)
        The true class of each row.
    kind : {"log", "zero-one", "squared"}, default="log"
        Which loss:

        - "log": the loss of `cross_entropy`.
        - "zero-one": the number of errors. A tie goes to the last class.
        - "squared": the squared error of the probabilities, which for two classes is (p - y)^2.
    mean : bool, default=False
        Whether to average over the rows, rather than sum.

    Returns
    -------
    float
        The loss.

    Examples
    --------
    >>> import bayesclf as bc
    >>> X, y = [[-2], [-1], [0], [1], [2]], [0, 1, 0, 1, 1]
    >>> bc.theory.total_loss([0, 1], X, y, kind="zero-one")
    2.0
    >>> round(bc.theory.total_loss([0, 1], X, y, kind="log"), 2)
    2.57
    """
    check_option("kind", kind, KINDS)
    given = read_linear(weights)
    data = LabelledRows.read(X, y, names=given.features)
    return float(_losses(_by_class(data.arranged(given))[None], data, kind, mean)[0])


def margin_loss(margin: Any, kind: str = "log") -> Array:
    """Compute the loss of a single row from its margin.

    Parameters
    ----------
    margin : float or array-like
        The margin m, which is the log-odds of the row's true class against the other.
    kind : {"log", "zero-one", "squared"}, default="log"
        Which loss: `log(1 + exp(-m))`, 1 where `m < 0`, or `sigmoid(-m) ** 2`.

    Returns
    -------
    ndarray
        The loss at each margin.

    Examples
    --------
    >>> import bayesclf as bc
    >>> bc.theory.margin_loss([-2, 0, 2]).round(2)
    array([2.13, 0.69, 0.13])
    >>> bc.theory.margin_loss([-2, 0, 2], kind="zero-one")
    array([1., 0., 0.])
    """
    check_option("kind", kind, KINDS)
    m = finite(margin, "The margins")
    if kind == "zero-one":
        return (m < 0).astype(float)
    return -log_expit(m) if kind == "log" else expit(-m) ** 2


def loss_surface(
    x: Any, y: Any, bias: Any, slope: Any, kind: str = "log", *, mean: bool = True
) -> "xr.DataArray":
    """Compute the loss over a grid of biases and slopes, for one feature and two classes.

    Parameters
    ----------
    x : array-like of shape (n_rows,)
        The feature.
    y : sequence of shape (n_rows,)
        The true class of each row.
    bias, slope : sequence of float
        The values along each axis of the grid.
    kind : {"log", "zero-one", "squared"}, default="log"
        Which loss. See `bayesclf.theory.total_loss`.
    mean : bool, default=True
        Whether to average over the rows, rather than sum.

    Returns
    -------
    xarray.DataArray
        The loss, with the dimensions "bias" and "slope".

    Examples
    --------
    >>> import bayesclf as bc
    >>> x, y = [-2, -1, 0, 1, 2], [0, 1, 0, 1, 1]
    >>> surface = bc.theory.loss_surface(x, y, bias=[0, 1], slope=[-1, 0, 1])
    >>> surface.to_pandas().round(2)
    slope  -1.0   0.0   1.0
    bias
    0.0    1.31  0.69  0.51
    1.0    1.30  0.71  0.50
    """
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
