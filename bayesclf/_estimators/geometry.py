"""Decision boundaries and linear coefficients."""

from typing import Any

import numpy as np
import pandas as pd

from bayesclf._core.errors import InputError, listing
from bayesclf._core.numerics import Array
from bayesclf._data.labels import locate
from bayesclf._estimators.single import SingleModel
from bayesclf.theory import Boundary


class WithBoundary(SingleModel):
    def boundary(self, positive: Any = None, negative: Any = None) -> Boundary:
        """The coefficients of log p(positive | x) - log p(negative | x), in the user's units.

        With two classes, the defaults are the second and the first. For a posterior this is the
        boundary at the posterior mean of the parameters; predictions use all the draws.
        """
        self._check_fitted()
        pair = locate([positive, negative], self.classes_)
        if len(self.classes_) == 2 and negative is None:
            first = 1 if positive is None else pair[0]
            pair = [first, 1 - first]
        if min(pair) < 0 or pair[0] == pair[1]:
            raise InputError(f"A boundary lies between two of {listing(self.classes_)}. Name both.")
        point = {name: draws.mean(axis=0) for name, draws in self._posterior.pooled.items()}
        square, linear, constant = (
            terms[pair[0]] - terms[pair[1]] for terms in self._model.polynomials(point)
        )
        features = self._model.coords["feature"]
        return Boundary(
            pd.DataFrame(square, features, features), pd.Series(linear, features), float(constant)
        )


class Linear(WithBoundary):
    @property
    def coef_(self) -> Array:
        """Coefficients (1, feature) for two classes, or (class, feature), which sum to 0 over them.

        `params_["feature"]` names the features, among which are the dummies of text columns.
        """
        return np.atleast_2d(self._mean_of("coef"))

    @property
    def intercept_(self) -> Array:
        """The intercept (1,) for two classes, or (class,)."""
        return np.atleast_1d(self._mean_of("intercept"))

    def _mean_of(self, name: str) -> Array:
        self._check_fitted()
        return self._model.linear_estimates(self._posterior.pooled, np)[name][1].mean(axis=0)
