"""Two Gaussian classes whose parameters are known."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import ndtr

from bayesclf._core.errors import InputError, listing
from bayesclf._core.numerics import Array, symmetric_inverse
from bayesclf._data.labels import align, is_default
from bayesclf._data.probabilities import read_proportions
from bayesclf.theory._boundary import Boundary
from bayesclf.theory._inputs import finite


def gaussian_boundary(means: Any, covariances: Any, prior: Any = (0.5, 0.5)) -> Boundary:
    """Compute the decision boundary between two Gaussian classes of known parameters.

    Parameters
    ----------
    means : array-like of shape (2, n_features), or two numbers
        The mean of each class. In a DataFrame, the rows name the classes and the columns name the
        features, and labelled covariances and priors are matched to those.
    covariances : array-like of shape (2, n_features, n_features) or (n_features, n_features)
        A covariance for each class, or one that they share, which makes the boundary linear. For a
        single feature, give two variances or one.
    prior : pair of floats, default=(0.5, 0.5)
        The prior probabilities of the two classes.

    Returns
    -------
    Boundary
        The log-odds of the second class against the first, as a polynomial in x.

    Examples
    --------
    With one variance, the boundary lies halfway between the means. With two, there are two
    boundaries:

    >>> import bayesclf as bc
    >>> bc.theory.gaussian_boundary(means=[0, 2], covariances=1).roots()
    array([1.])
    >>> curved = bc.theory.gaussian_boundary(means=[0, 2], covariances=[1, 4])
    >>> curved.roots().round(2)
    array([-2.57,  1.24])
    """
    mean, precision, shares = _read(means, covariances, prior)
    pull = (precision @ mean[..., None])[..., 0]
    level = np.log(shares) + (np.linalg.slogdet(precision)[1] - (pull * mean).sum(axis=1)) / 2
    labelled = isinstance(means, pd.DataFrame)
    names = [*map(str, means.columns)] if labelled else [f"x{j}" for j in range(mean.shape[1])]
    return Boundary(
        pd.DataFrame((precision[0] - precision[1]) / 2, names, names),
        pd.Series(pull[1] - pull[0], names),
        float(level[1] - level[0]),
    )


def gaussian_bayes_error(means: Any, covariance: Any, prior: Any = (0.5, 0.5)) -> float:
    """Compute the Bayes error of two Gaussian classes that share a covariance.

    It has a closed form. With equal priors it is Phi(-D / 2), where D is the Mahalanobis distance
    between the means. For unequal covariances, use `bayes_risk`.

    Parameters
    ----------
    means : array-like of shape (2, n_features), or two numbers
        The mean of each class.
    covariance : array-like of shape (n_features, n_features), or a number
        The shared covariance, or for a single feature the variance.
    prior : pair of floats, default=(0.5, 0.5)
        The prior probabilities of the two classes.

    Returns
    -------
    float
        The least error rate that any classifier can reach.

    Examples
    --------
    >>> import bayesclf as bc
    >>> round(bc.theory.gaussian_bayes_error(means=[0, 2], covariance=1), 4)
    0.1587
    """
    mean, precision, shares = _read(means, covariance, prior)
    if not np.array_equal(*precision):
        raise InputError("The closed form needs one shared covariance. For two, use bayes_risk.")
    gap = mean[1] - mean[0]
    if not (distance := np.sqrt(gap @ precision[0] @ gap)):
        return float(shares.min())
    lean = np.log(shares[1] / shares[0]) / distance
    return float(shares @ ndtr(-distance / 2 + np.array([lean, -lean])))


def _read(means: Any, covariances: Any, prior: Any) -> tuple[Array, Array, Array]:
    """Means (2, d), precisions (2, d, d) and shares (2,)."""
    mean = finite(means, "The means")
    if mean.ndim not in (1, 2) or len(mean) != 2 or not mean.size:
        raise InputError(f"The means have shape {mean.shape}. Give one for each of two classes.")
    mean = mean.reshape(2, -1)
    d, labelled = mean.shape[1], isinstance(means, pd.DataFrame | pd.Series)
    if labelled:
        covariances = _by_class(covariances, means.index)
    if isinstance(means, pd.DataFrame):
        covariances = _by_feature(covariances, means.columns)
    spread = finite(covariances, "The covariances")
    if d == 1 and spread.size <= 2:
        spread = spread.reshape(-1, 1, 1)
    if spread.shape not in ((d, d), (1, d, d), (2, d, d)):
        raise InputError(
            f"The covariances have shape {spread.shape}. Give one or two of shape {(d, d)}."
        )
    spread = np.broadcast_to(spread, (2, d, d))
    try:
        precision = symmetric_inverse(spread)
    except np.linalg.LinAlgError:
        precision = None
    sd = np.sqrt(np.abs(np.diagonal(spread, axis1=1, axis2=2)))
    if precision is None or (abs(spread - spread.mT) > 1e-9 * sd[:, None] * sd[..., None]).any():
        raise InputError("A covariance is not symmetric and positive definite. Correct it.")
    shares = read_proportions(prior, list(means.index) if labelled else [0, 1], "The prior")
    if not shares.all():
        raise InputError("A class with prior 0 is never chosen. Give both a positive share.")
    return mean, precision, shares


def _by_class(covariances: Any, classes: pd.Index) -> Any:
    """Match covariances that are labelled by class to the means' classes."""
    if isinstance(covariances, pd.DataFrame) and covariances.index.nlevels > 1:
        # As from groupby(y).cov(), which stacks the classes' matrices.
        covariances = {k: part.droplevel(0) for k, part in covariances.groupby(level=0)}
    elif isinstance(covariances, pd.DataFrame) and covariances.shape == (2, 1):
        covariances = covariances.iloc[:, 0]
    if not isinstance(covariances, Mapping | pd.Series) or len(covariances) != 2:
        return covariances
    labels, parts = zip(*covariances.items(), strict=True)
    return [parts[at] for at in align(labels, list(classes), "The list of covariances")]


def _by_feature(covariances: Any, features: pd.Index) -> Any:
    if isinstance(covariances, list | tuple):
        return [_by_feature(part, features) for part in covariances]
    if not isinstance(covariances, pd.DataFrame) or is_default(covariances.columns):
        return covariances
    if not {*covariances.columns} == {*covariances.index} == {*features}:
        raise InputError(
            f"A covariance names other features. Give those of the means, {listing(features)}."
        )
    return covariances.reindex(index=features, columns=features)
