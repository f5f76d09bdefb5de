"""Fixed-step gradient descent on the loss of logistic or softmax regression."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from bayesclf._core import display
from bayesclf._core.errors import InputError, check_count, check_number, warn
from bayesclf._core.numerics import Array
from bayesclf.theory._inputs import LabelledRows, read_linear
from bayesclf.theory._losses import loss_and_gradient
from bayesclf.theory._separability import find_separation

_MOST_STEPS = 200_000
_TOLERANCE = 1e-10  # for the mean gradient, were the features uncorrelated and of unit variance
_REMEDY = "Centre and scale the features, which rounds the loss surface."


@dataclass(frozen=True, eq=False, repr=False)
class Descent:
    """The result of `gradient_descent`: where it ended, and how it got there.

    Attributes
    ----------
    weights : Series, or DataFrame with a row for each class
        The final weights, with the bias first.
    path : ndarray of shape (1 + n_steps, ...)
        The weights at the start and after each step.
    losses : ndarray of shape (1 + n_steps,)
        The loss at each of those points.
    step : float
        The step size that was used.
    converged : bool
        Whether the gradient vanished, so that `weights` is a maximum-likelihood estimate.

    Examples
    --------
    >>> import bayesclf as bc
    >>> X, y = [[-2], [-1], [0], [1], [2]], [0, 1, 0, 1, 1]
    >>> descent = bc.theory.gradient_descent(X, y, step=0.5, steps=3)
    >>> descent.losses.round(3)
    array([0.693, 0.618, 0.575, 0.548])
    >>> descent.converged
    False
    """

    weights: Any
    path: Array
    losses: Array
    step: float
    converged: bool

    def __repr__(self) -> str:
        return f"{self._headline}\n{self.weights.to_string()}"

    def _repr_html_(self) -> str:
        weights = self.weights.to_frame("weight").T if self.weights.ndim == 1 else self.weights
        return display.card("Gradient descent", self._headline, pd.DataFrame(weights))

    @property
    def _headline(self) -> str:
        return (
            f"{'Converged' if self.converged else 'Not converged'} after {len(self.path) - 1:,} "
            f"steps of {self.step:.3g}; the loss went from {self.losses[0]:.6g} to "
            f"{self.losses[-1]:.6g}."
        )


def gradient_descent(
    X: Any,
    y: Any,
    step: float | None = None,
    steps: int | None = None,
    *,
    start: Any = None,
    mean: bool = True,
    sample_weight: Any = None,
) -> Descent:
    """Fit logistic or softmax regression by gradient descent with a fixed step size.

    It repeats `w = w - step * gradient` on the loss of `cross_entropy`. The features are used as
    they are, without standardising.

    Parameters
    ----------
    X : array-like of shape (n_rows, n_features)
        The features, which must be finite numbers.
    y : sequence of shape (n_rows,)
        The true class of each row.
    step : float, optional
        The step size, or learning rate. The default is one over the greatest curvature that the
        loss can have, so that every step lowers the loss.
    steps : int, optional
        The most steps to take. By default it goes on to the maximum-likelihood estimate. It then
        refuses separable classes, which have none, and warns if 200,000 steps are not enough.
    start : array-like, optional
        The initial weights, with the bias first. By default they are zeros.
    mean : bool, default=True
        Whether the loss is the mean over the rows, rather than their sum.
    sample_weight : sequence of shape (n_rows,), optional
        How many times each row counts. By default each counts once.

    Returns
    -------
    Descent
        The final `weights`, with the `path` to them and the `losses` along it.

    Examples
    --------
    It reaches the maximum-likelihood estimate:

    >>> import bayesclf as bc
    >>> X, y = [[-2], [-1], [0], [1], [2]], [0, 1, 0, 1, 1]
    >>> bc.theory.gradient_descent(X, y).weights.round(3).to_dict()
    {'bias': 0.623, 'x0': 1.09}
    >>> bc.LogisticRegression(method="mle").fit(X, y).coef_.round(3)
    array([[1.09]])
    """
    given = None if start is None else read_linear(start)
    data = LabelledRows.read(X, y, sample_weight, given and given.features)
    weights = np.zeros(data.shape) if given is None else data.arranged(given)
    if steps is not None:
        check_count("steps", steps, least=0)
    elif (separation := find_separation(data).kind) != "none":
        raise InputError(
            f"There is {separation} separation of the classes, so the loss has no minimum and the "
            "weights would grow without end. To watch that, give a number of steps."
        )
    total = 1.0 if mean else data.counts.sum()
    root = data.phi * np.sqrt(data.counts / data.counts.sum())[:, None]
    if step is None:
        # p(1 - p) is at most 1/4, and no eigenvalue of diag(p) - p p' exceeds 1/2.
        step = (4 if weights.ndim == 1 else 2) / total / np.linalg.norm(root, 2) ** 2
    check_number("step", step)
    whiten = _whitening(root) / total
    path, losses, last = [], [], _MOST_STEPS if steps is None else steps
    for _ in range(last + 1):
        with np.errstate(over="ignore", invalid="ignore"):
            loss, gradient = loss_and_gradient(weights, data, mean)
        if not np.isfinite(loss):
            raise InputError(f"Steps of {step:g} make the loss overflow. Take a smaller step.")
        path.append(weights)
        losses.append(loss)
        if flat := bool(np.linalg.norm(gradient @ whiten) < _TOLERANCE):
            break
        weights = weights - step * gradient
    # A huge step on separable classes also leaves no gradient, but at no minimum.
    converged = flat and (steps is None or find_separation(data).kind == "none")
    if not converged and (np.diff(losses) > 1e-9 * losses[0]).any():
        warn(f"Some steps of {step:g} overshoot and raise the loss. Take a smaller step. {_REMEDY}")
    elif not converged and steps is None:
        warn(f"Gradient descent has not converged in {last:,} steps. {_REMEDY}")
    ended = data.labelled(path[-1])
    return Descent(ended, np.array(path), np.array(losses), float(step), converged)


def _whitening(root: Array) -> Array:
    """Takes gradients to a basis in which their size does not depend on the features' units."""
    norms = np.linalg.norm(root, axis=0)
    norms[norms == 0] = 1.0
    return np.linalg.pinv(np.linalg.qr(root / norms, mode="r"), rcond=1e-14) / norms[:, None]
