"""Decision boundaries and linear coefficients."""

import inspect
from typing import Any

import numpy as np
import pandas as pd

from bayesclf._core.errors import InputError, listing
from bayesclf._core.numerics import Array
from bayesclf._data.labels import locate
from bayesclf._estimators.access import fit_of
from bayesclf._inference.fit import Fit
from bayesclf._models.shared.linear import linear_estimates
from bayesclf.theory import Boundary


class LinearMixin:
    @property
    def coef_(self) -> Array:
        """Coefficients (1, feature) for two classes, or (class, feature), which sum to 0 over them.

        `params_["feature"]` names the features, among which are the dummies of text columns.
        """
        fit = fit_of(self)
        if _read_by_a_selector():
            _check_one_for_each_column(fit)
        return np.atleast_2d(_mean_of(fit, "coef"))

    @property
    def intercept_(self) -> Array:
        """The intercept (1,) for two classes, or (class,)."""
        return np.atleast_1d(_mean_of(fit_of(self), "intercept"))

    def boundary(self: Any, positive: Any = None, negative: Any = None) -> Boundary:
        """The coefficients of log p(positive | x) - log p(negative | x), in the user's units.

        With two classes, the defaults are the second and the first. For a posterior this is the
        boundary at the posterior mean of the parameters; predictions use all the draws.
        """
        fit = fit_of(self)
        pair = locate([positive, negative], fit.classes)
        if len(fit.classes) == 2 and negative is None:
            first = 1 if positive is None else pair[0]
            pair = [first, 1 - first]
        if min(pair) < 0 or pair[0] == pair[1]:
            raise InputError(f"A boundary lies between two of {listing(fit.classes)}. Name both.")
        point = {name: draws.mean(axis=0) for name, draws in fit.posterior.pooled.items()}
        square, linear, constant = (
            terms[pair[0]] - terms[pair[1]] for terms in fit.model.polynomials(point)
        )
        features = fit.design.features
        return Boundary(
            pd.DataFrame(square, features, features), pd.Series(linear, features), float(constant)
        )


def _read_by_a_selector() -> bool:
    """Whether scikit-learn's feature selection is what reads `coef_`.

    It takes the coefficients for those of the columns, and offers no tag to say otherwise.
    """
    frame = inspect.currentframe()
    while frame is not None:
        module = frame.f_globals.get("__name__", "")
        if module.startswith("sklearn.feature_selection"):
            return True
        if module.partition(".")[0] not in ("bayesclf", "sklearn"):
            return False
        frame = frame.f_back
    return False


def _check_one_for_each_column(fit: Fit) -> None:
    schema = fit.design.schema
    odd = np.flatnonzero(schema.feature_counts != 1)
    if len(odd) or len(fit.design.features) != schema.width:
        columns = odd if len(odd) else [*schema.levels] or np.arange(schema.width)
        raise InputError(
            f"Selecting by coef_ needs one coefficient for each column, which is not so for "
            f"{schema.mention(columns)}. Turn text and categories into dummies first, with "
            "OneHotEncoder or pandas.get_dummies, or leave them out of the selection."
        )


def _mean_of(fit: Fit, name: str) -> Array:
    slopes, intercepts = fit.model.linear_scores(fit.posterior.pooled, np)
    return linear_estimates(fit.model, slopes, intercepts, np)[name][1].mean(axis=0)
