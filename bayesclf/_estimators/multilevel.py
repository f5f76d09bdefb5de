"""Logistic and softmax regression with partially pooled intercepts."""

from collections.abc import Collection
from dataclasses import replace
from typing import Any

import numpy as np

from bayesclf._core.errors import InputError, check_number
from bayesclf._data.design.group_intercept import GroupIntercept
from bayesclf._data.formula.checks import NO_GROUP
from bayesclf._data.source import Source, refuse_sparse
from bayesclf._data.training import TrainingData, column_position
from bayesclf._estimators.classifier import Classifier
from bayesclf._estimators.linear import LinearMixin
from bayesclf._estimators.regression import MISSING_POLICIES, design_of_columns
from bayesclf._models.logistic.from_data import logistic_model
from bayesclf._models.logistic.model import Logistic
from bayesclf._models.logistic.priors import laplace
from bayesclf.priors import Laplace, Normal, StudentT


class MultilevelLogisticRegression(LinearMixin, Classifier):
    """Logistic or softmax regression with a partially pooled intercept for each group.

    The intercepts of small groups are shrunk towards the average, and more so the more alike the
    groups turn out to be. A row whose group is new or missing is predicted by integrating over the
    population of groups. For varying slopes or several groupings, give `LogisticRegression` a
    formula.

    Parameters
    ----------
    group : str or int
        The name or position of the column that holds each row's group, such as its hospital. It
        must be given.
    group_scale : float, default=1.0
        The scale of the half-normal prior on `group_sd`.
    group_sd : float, optional
        Fixes the standard deviation of the groups' intercepts, in log-odds. Otherwise "laplace" and
        "mcmc" infer it, and "map" fixes it at its most probable value with all the other parameters
        integrated out.
    missing : {"error", "impute", "indicator"}, default="error"
        What to do about missing cells. "error" refuses them. "impute" fills in the training mean,
        or for a text column the proportions of its levels. "indicator" does that too, and adds a
        0/1 term for each column that has missing cells in training.
    {settings}

    Attributes
    ----------
    params_ : xarray.Dataset
        The estimates of `coef`, `intercept` and `group_effect`, and of `group_sd` unless that is
        fixed.
    group_sd_ : float
        The standard deviation of the groups' intercepts: its fixed value, or its posterior mean.
    coef_ : ndarray of shape (1, n_features) or (n_classes, n_features)
        The coefficients, in the units of `X`.
    intercept_ : ndarray of shape (1,) or (n_classes,)
        The intercepts.
    {attributes}

    Examples
    --------
    Clinics B and C cured all their patients, but C had only two, so its effect is smaller:

    >>> import pandas as pd
    >>> import bayesclf as bc
    >>> clinic = ["A"] * 20 + ["B"] * 10 + ["C"] * 2
    >>> X = pd.DataFrame({"clinic": clinic, "dose": [1, 2] * 16})
    >>> cured = [False] * 14 + [True] * 18
    >>> clf = bc.MultilevelLogisticRegression(group="clinic").fit(X, cured)
    >>> clf.params_["group_effect"].to_series().round(1).to_dict()
    {'A': -2.1, 'B': 1.5, 'C': 0.7}
    """

    _kind, _model_type = "multilevel", Logistic
    _prior_types = (Normal, StudentT, Laplace)
    _prior_names = ("weak", "auto")
    _missing_policies = MISSING_POLICIES
    _methods = ("map", "laplace", "mcmc")

    def __init__(
        self,
        group: Any = None,
        *,
        group_scale: float = 1.0,
        group_sd: float | None = None,
        missing: str = "error",
        method: str = "map",
        prior: Any = "weak",
        engine: str = "auto",
        draws: int = 1000,
        chains: int = 4,
        random_state: Any = None,
        progress: bool = True,
        sample_kwargs: dict[str, Any] | None = None,
    ) -> None:
        super().__init__(
            method=method,
            prior=prior,
            engine=engine,
            draws=draws,
            chains=chains,
            random_state=random_state,
            progress=progress,
            sample_kwargs=sample_kwargs,
        )
        self.missing = missing
        self.group = group
        self.group_scale = group_scale
        self.group_sd = group_sd

    @property
    def group_sd_(self) -> float:
        """The fixed value or posterior mean of the group effects' standard deviation."""
        fit = self._current_fit()
        (intercepts,) = fit.design.random_effects
        return float(np.mean(fit.posterior.parameters.get("group_sd", intercepts.sd)))

    def _check_settings(self) -> None:
        super()._check_settings()
        if isinstance(self.prior, Laplace):
            laplace.check_method(self.method, self.engine)
        if self.group is None:
            raise InputError('Name the column of the groups, as in group="hospital".')
        check_number("group_scale", self.group_scale)
        if self.group_sd is not None:
            check_number("group_sd", self.group_sd)

    def _categorical_columns(self, source: Source) -> Collection[int]:
        refuse_sparse(source.cells)
        return [column_position("group", self.group, source.names, source.width)]

    def _make_model(self, training: TrainingData, prior: Any) -> Logistic:
        schema = training.schema
        group = np.array([column_position("group", self.group, schema.names, schema.width)])
        schema.refuse_cells(training.rows.cells, np.isnan, training.index, NO_GROUP, group)
        design = design_of_columns(training, np.setdiff1d(schema.used, group), self.missing, prior)
        sd, fixed = float(self.group_sd or np.nan), bool(self.group_sd) or self.method == "map"
        intercepts = GroupIntercept(schema, group, float(self.group_scale), sd, fixed)
        design = replace(design, terms=(*design.terms, intercepts))
        return logistic_model(training, design, prior)
