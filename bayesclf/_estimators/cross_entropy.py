"""The loss of logistic and softmax regression at any weights, for study."""

from typing import Any

import numpy as np

from bayesclf._data.source import as_source
from bayesclf._data.targets import learn_classes, read_labels, read_weights
from bayesclf._errors import InputError
from bayesclf._numerics import Array, log_normalise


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
        The sum or mean of (p - y) phi(x).
    """
    source = as_source(X)
    counts = read_weights(sample_weight, source.index)
    classes, codes = learn_classes(read_labels(y, source.index))
    numeric = source.holds_numbers.all() and not source.is_sparse
    if not (numeric and np.isfinite(x := source.numbers(np.arange(source.width))).all()):
        raise InputError("X has text, missing or infinite cells. Give a dense table of numbers.")
    phi = np.column_stack([np.ones(len(x)), x])
    given = np.asarray(weights, dtype=float)
    scores = np.vstack([np.zeros_like(given), given]) if given.ndim == 1 else given
    if scores.shape != (len(classes), phi.shape[1]) or not np.isfinite(scores).all():
        raise InputError(
            f"The weights have shape {given.shape}. Give finite ones of shape "
            f"{(len(classes), phi.shape[1])}, bias first, or for two classes a single row."
        )
    counts = counts / counts.sum() if mean else counts
    log_p = log_normalise(phi @ scores.T)
    gradient = ((np.exp(log_p) - np.eye(len(classes))[codes]).T * counts) @ phi
    loss = -counts @ log_p[np.arange(len(codes)), codes]
    return float(loss), gradient[1] if given.ndim == 1 else gradient
