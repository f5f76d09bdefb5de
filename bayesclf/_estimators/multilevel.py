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
    """Logistic or softmax regression with an intercept for each group, partially pooled.

    Small groups are drawn towards the average, by as much as the groups turn out to be alike. A
    row of a new or unknown group is predicted by integrating over the population of groups.
    `params_` holds `coef`, `intercept`, `group_effect`, and `group_sd` unless that is fixed.

    Parameters
    ----------
    group : str or int
        The column that names each row's group, such as its hospital.
    group_scale : float
        The scale of the half-normal prior on `group_sd`, the groups' spread in log-odds.
    group_sd : float, optional
        Fixes that spread. Otherwise "laplace" and "mcmc" infer it, and "map" fixes it at its
        likeliest value with all else integrated out.
    missing : {"error", "impute", "indicator"}
        Refuse missing cells, or fill in the training mean (for text, the shares of its levels).
        "indicator" also adds a 0/1 term for each column that has missing cells in training.
    {settings}

    Attributes
    ----------
    group_sd_ : float
        That fixed value, or the posterior mean.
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
