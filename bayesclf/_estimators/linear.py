"""Decision boundaries and linear coefficients."""

import inspect
from typing import Any

import numpy as np
import pandas as pd

from bayesclf._core.errors import InputError, listing, named
from bayesclf._core.numerics import Array
from bayesclf._data.design.factors import IsMissing
from bayesclf._data.design.group_effects import PooledLevels
from bayesclf._data.design.product import Product
from bayesclf._data.design.smooth import Smooth
from bayesclf._data.design.term import Offset, Term
from bayesclf._data.labels import locate
from bayesclf._estimators.access import fit_of
from bayesclf._inference.explanation.protocol import mean_parameters
from bayesclf._inference.fit import Fit
from bayesclf._models.logistic.model import Logistic
from bayesclf._models.shared.linear import linear_estimates
from bayesclf.theory import Boundary


class LinearMixin:
    @property
    def coef_(self) -> Array:
        """Coefficients (1, feature) for two classes, or (class, feature), which sum to 0 over them.

        `params_["feature"]` names the features, among which are the dummies of text columns.
        """
        return mean_coefficients(fit_of(self))

    @property
    def intercept_(self) -> Array:
        """The intercept (1,) for two classes, or (class,)."""
        return np.atleast_1d(_mean_of(fit_of(self), "intercept"))

    def boundary(self: Any, positive: Any = None, negative: Any = None) -> Boundary:
        """The coefficients of log p(positive | x) - log p(negative | x), in the user's units.

        With two classes, the defaults are the second and the first. For a posterior this is the
        boundary at the posterior mean of the parameters; predictions use all the draws. With
        groups it is that of the average group. A formula that bends it is refused.
        """
        fit = fit_of(self)
        if bent := [term.label for term in fit.design.terms if not _is_straight(term)]:
            raise InputError(
                f"A boundary's coefficients cannot describe the {named('term', bent)}. Read coef_ "
                "for the formula's features, or draw the boundary with bayesclf.plots.regions."
            )
        pair = locate([positive, negative], fit.classes)
        if len(fit.classes) == 2 and negative is None:
            first = 1 if positive is None else pair[0]
            pair = [first, 1 - first]
        if min(pair) < 0 or pair[0] == pair[1]:
            raise InputError(f"A boundary lies between two of {listing(fit.classes)}. Name both.")
        point = mean_parameters(fit.posterior)
        square, linear, constant = (
            terms[pair[0]] - terms[pair[1]] for terms in fit.model.polynomials(point)
        )
        features = fit.design.features
        return Boundary(
            pd.DataFrame(square, features, features), pd.Series(linear, features), float(constant)
        )


def mean_coefficients(fit: Fit) -> Array:
    if _read_by_a_selector():
        _check_one_for_each_column(fit)
    return np.atleast_2d(_mean_of(fit, "coef"))


def _is_straight(term: Term) -> bool:
    """Whether it is linear in the columns, their dummies and their indicators, or is of groups."""
    if isinstance(term, Product):
        return not term.width or isinstance(term.factors[0], IsMissing)
    return not isinstance(term, Smooth | PooledLevels | Offset)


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
    is_every_column = fit.design.features == [*map(schema.name, range(schema.width))]
    if fit.settings.arguments.get("formula") is not None and not is_every_column:
        raise InputError(
            "Selecting by coef_ needs one coefficient for each column, which a formula does not "
            "give. Select without it, and then write the formula for the columns that are left."
        )
    if any(fit.design.slices(Product)):
        raise InputError(
            'Selecting by coef_ needs one coefficient for each column, but missing="indicator" '
            'adds more. Select with missing="impute".'
        )
    odd = np.flatnonzero(schema.feature_counts != 1)
    if len(odd) or len(fit.design.features) != schema.width:
        columns = odd if len(odd) else [*schema.levels] or np.arange(schema.width)
        raise InputError(
            f"Selecting by coef_ needs one coefficient for each column, which is not so for "
            f"{schema.mention(columns)}. Turn text and categories into dummies first, with "
            "OneHotEncoder or pandas.get_dummies, or leave them out of the selection."
        )


def _mean_of(fit: Fit, name: str) -> Array:
    if isinstance(fit.model, Logistic):
        return fit.model.link.estimates(fit.model, fit.posterior.pooled, np)[name][1].mean(axis=0)
    slopes, intercepts = fit.model.linear_scores(fit.posterior.pooled, np)
    return linear_estimates(fit.model, slopes, intercepts, np)[name][1].mean(axis=0)
