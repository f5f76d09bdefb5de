"""Logistic and softmax regression with partially pooled intercepts."""

from collections.abc import Collection, Mapping
from typing import Any

import numpy as np

from bayesclf._core.errors import InputError, check_number
from bayesclf._core.numerics import Array
from bayesclf._data.coding import Coding
from bayesclf._data.schema import Schema
from bayesclf._data.source import Source
from bayesclf._data.training import Training, column_position
from bayesclf._estimators.discriminative import Discriminative
from bayesclf._estimators.geometry import Linear
from bayesclf._inference.protocol import Model
from bayesclf._models.base import refuse_sparse
from bayesclf._models.logistic.multilevel import Multilevel
from bayesclf.priors import Normal, StudentT

_NO_GROUP = "names no group. Give such rows a group, perhaps each its own, or leave them out."


class MultilevelLogisticRegression(Discriminative, Linear):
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
    missing : {"error", "impute"}
        Refuse missing cells, or fill in the training mean (for text, the shares of its levels).
    {settings}

    Attributes
    ----------
    group_sd_ : float
        That fixed value, or the posterior mean.
    """

    _kind = "multilevel"
    _prior_types = (Normal, StudentT)
    _prior_names = ("weak",)
    _methods = ("map", "laplace", "mcmc")
    _unseen_policy = "are scored over the population of groups, or as a column's average level"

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
    ) -> None:
        super().__init__(
            missing=missing,
            method=method,
            prior=prior,
            engine=engine,
            draws=draws,
            chains=chains,
            random_state=random_state,
            progress=progress,
        )
        self.group = group
        self.group_scale = group_scale
        self.group_sd = group_sd

    @property
    def group_sd_(self) -> float:
        self._check_fitted()
        return float(np.mean(self._posterior.parameters.get("group_sd", self._model.group_sd)))

    def _check_settings(self) -> None:
        super()._check_settings()
        if self.group is None:
            raise InputError('Name the column of the groups, as in group="hospital".')
        check_number("group_scale", self.group_scale)
        if self.group_sd is not None:
            check_number("group_sd", self.group_sd)

    def _categorical_columns(self, source: Source) -> Collection[int]:
        refuse_sparse(source.cells)
        return [column_position("group", self.group, source.names, source.width)]

    def _learn(self, training: Training, prior: Any) -> Model:
        schema, rows = training.schema, training.rows
        group = column_position("group", self.group, schema.names, schema.width)
        schema.refuse_cells(rows.cells, np.isnan, training.index, _NO_GROUP, np.array([group]))
        coding = self._coding(training, np.setdiff1d(schema.used, group))
        fixed, sd = bool(self.group_sd) or self.method == "map", float(self.group_sd or 1.0)
        grouping = group, float(self.group_scale), sd, fixed
        model = Multilevel(coding, len(rows.classes), prior, *grouping).settled(rows)
        if self.group_sd:
            return model
        return model.with_likeliest_sd(model.prepare_rows(rows, training.index))

    def _restore(
        self, schema: Schema, classes: int, state: Mapping[str, Array], prior: Any
    ) -> Model:
        return Multilevel.restore(Coding.restore(schema, state), classes, state, prior)
