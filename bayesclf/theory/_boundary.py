"""The coefficients of the boundary between two classes."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from bayesclf._core import display
from bayesclf._core.errors import InputError, warn
from bayesclf._core.numerics import Array
from bayesclf.theory._inputs import read_numbers

_MOST_CANCELLATION = 1e10


@dataclass(frozen=True, eq=False)
class Boundary:
    """The log-odds of one class against another, as a polynomial in the features.

    The log-odds are `x @ quadratic @ x + linear @ x + constant`, and the decision boundary is where
    they are 0. `gaussian_boundary` and a classifier's `boundary` return one.

    Attributes
    ----------
    quadratic : DataFrame of shape (n_features, n_features)
        The second-order coefficients, which are all 0 for a linear boundary.
    linear : Series of shape (n_features,)
        The first-order coefficients.
    constant : float
        The log-odds at the origin.

    Examples
    --------
    >>> import bayesclf as bc
    >>> boundary = bc.theory.gaussian_boundary(means=[0, 2], covariances=1)
    >>> boundary.linear.tolist(), boundary.constant
    ([2.0], -2.0)
    >>> boundary.log_odds([[0], [1], [3]])
    array([-2.,  0.,  4.])
    """

    quadratic: pd.DataFrame
    linear: pd.Series
    constant: float

    def log_odds(self, X: Any) -> Array:
        """Evaluate the log-odds at each row of a table.

        Parameters
        ----------
        X : array-like of shape (n_rows, n_features)
            The features, which must be finite numbers.

        Returns
        -------
        ndarray of shape (n_rows,)
            The log-odds, which are 0 on the boundary.
        """
        names = list(self.linear.index)
        unnamed = names == [f"x{j}" for j in range(len(names))]
        x = read_numbers(X, None if unnamed else names).to_numpy()
        if x.shape[1] != len(names):
            raise InputError(f"X has {x.shape[1]} features. Give the boundary's {len(names)}.")
        slopes = x @ self.quadratic.to_numpy() + self.linear.to_numpy()
        log_odds = (slopes * x).sum(axis=1) + self.constant
        self._warn_of_rounding(np.abs(log_odds).min(initial=np.inf))
        return log_odds

    def roots(self) -> Array:
        """For a single feature, find the values at which the classes are equally probable.

        Returns
        -------
        ndarray
            Zero, one or two values, in increasing order.
        """
        if len(self.linear) != 1:
            raise InputError("Only a boundary in one feature is a set of points. Use log_odds.")
        a, b, c = self.quadratic.iloc[0, 0], self.linear.iloc[0], self.constant
        if a:
            self._warn_of_rounding(abs(c - b * b / (4 * a)))
        if (discriminant := b * b - 4 * a * c) < 0 or a == b == 0:
            return np.empty(0)
        # This form loses no digits when the variances are nearly equal.
        q = -(b + np.copysign(np.sqrt(discriminant), b)) / 2
        return np.unique([top / bottom for top, bottom in ((q, a), (c, q)) if bottom]) + 0.0

    def _warn_of_rounding(self, result: float) -> None:
        if abs(self.constant) > _MOST_CANCELLATION * max(1.0, result):
            warn(
                "The features lie so far from 0, for their spread, that the boundary's terms "
                "cancel and leave few digits. Subtract a typical value from each feature first."
            )

    def __repr__(self) -> str:
        formula, table = self._shown()
        return f"{formula}\n{table!r}"

    def _repr_html_(self) -> str:
        return display.card("Boundary", *self._shown())

    def _shown(self) -> tuple[str, pd.DataFrame]:
        table = self.linear.to_frame("linear")
        if curved := bool(self.quadratic.to_numpy().any()):
            table = pd.concat([table, self.quadratic.add_prefix("quadratic: ")], axis=1)
        sign = "-" if self.constant < 0 else "+"
        quadratic = "x · quadratic x + " if curved else ""
        formula = f"{quadratic}linear · x {sign} {abs(self.constant):.6g}"
        return f"The log-odds are {formula}.", table
