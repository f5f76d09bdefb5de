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
        """The coefficients, in the units of `X`.

        For two classes the shape is (1, n_features), and they give the log-odds of the second
        class. For more it is (n_classes, n_features), and they sum to 0 over the classes.
        `params_["feature"]` names the features, which include the dummy variables of text columns.
        """
        return mean_coefficients(fit_of(self))

    @property
    def intercept_(self) -> Array:
        """The intercepts, of shape (1,) for two classes and (n_classes,) for more."""
        return np.atleast_1d(_mean_of(fit_of(self), "intercept"))

    def boundary(self: Any, positive: Any = None, negative: Any = None) -> Boundary:
        """Return the coefficients of the decision boundary between two classes.

        They give log p(positive | x) - log p(negative | x) as a polynomial in the features, in the
        units of `X`. For a posterior this is the boundary at the posterior mean of the parameters,
        whereas predictions use all the draws. With groups, it is the boundary of the average group.
        A formula that bends the boundary is refused.

        Parameters
        ----------
        positive, negative : class, optional
            The two classes. If there are only two, the defaults are the second and the first. With
            more, name both.

        Returns
        -------
        bayesclf.theory.Boundary
            Its `quadratic`, `linear` and `constant` terms.

        Examples
        --------
        >>> import pandas as pd
        >>> import bayesclf as bc
        >>> X = pd.DataFrame({"hours": [1, 2, 3, 4, 5, 6, 7, 8]})
        >>> y = ["fail", "fail", "fail", "pass", "fail", "pass", "pass", "pass"]
        >>> bc.LDA().fit(X, y).boundary().roots().round(2)
        array([4.5])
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
