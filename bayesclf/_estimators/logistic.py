"""Logistic and softmax regression."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from sklearn.utils import Tags

from bayesclf._data.coding import Coding
from bayesclf._data.schema import Schema
from bayesclf._data.source import Source
from bayesclf._errors import InputError, check_option
from bayesclf._estimators.geometry import Linear
from bayesclf._estimators.training import Training
from bayesclf._models.base import refuse_sparse
from bayesclf._models.logistic import Logistic
from bayesclf._numerics import Array, Matrix
from bayesclf._protocol import Model
from bayesclf.priors import Horseshoe, Jeffreys, Normal, StudentT

_MISSING = (
    "has a missing value (NaN), which logistic regression cannot integrate out. Pass "
    'missing="impute" to fill in the training mean, or use QDA, LDA or NaiveBayes.'
)


class LogisticRegression(Linear):
    """Logistic regression for two classes, softmax regression for more.

    `params_` holds `coef` and `intercept`. For two classes they give the log-odds of the second.

    Parameters
    ----------
    missing : {"error", "impute"}
        Refuse missing cells, or fill in the training mean (for text, the shares of its levels).
    {settings}
    """

    _kind = "logistic"
    _prior_types = (Normal, StudentT, Horseshoe, Jeffreys)
    _methods = ("mle", "map", "laplace", "mcmc")
    _unseen_policy = "are scored as the average of the training levels"

    def __init__(
        self,
        *,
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
            method=method,
            prior=prior,
            engine=engine,
            draws=draws,
            chains=chains,
            random_state=random_state,
            progress=progress,
        )
        self.missing = missing

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = self.missing == "impute"
        return tags

    def _check_settings(self) -> None:
        super()._check_settings()
        check_option("missing", self.missing, ("error", "impute"))
        if isinstance(self.prior, Horseshoe) and self.method != "mcmc":
            raise InputError(
                "The horseshoe's density is infinite at zero, so it has no useful mode and no "
                'Laplace approximation. Use method="mcmc".'
            )

    def _learn(self, training: Training, prior: Any) -> Model:
        schema = training.schema
        refuse_sparse(table := training.rows.cells)
        if self.missing != "impute" and table.ranges.gaps[schema.used].any():
            schema.refuse_cells(table, np.isnan, training.index, _MISSING, schema.used)
        return Logistic.learn(schema, training.rows, prior)

    def _restore(
        self, schema: Schema, classes: int, state: Mapping[str, Array], prior: Any
    ) -> Model:
        return Logistic(Coding.restore(schema, state), classes, prior)

    def _table(self, source: Source) -> Matrix:
        schema, coding = self._model.schema, self._model.coding
        table, unseen = schema.view(source, type(self).__name__, self._unseen_policy)
        varying = coding.columns[coding.scale > 0]
        if self.missing != "impute" and not source.is_sparse and table.ranges.gaps[varying].any():
            empty = np.vstack([np.isnan(table[at]) for at in table.blocks])
            empty[tuple(unseen.T)] = False
            schema.refuse_cells(empty, np.asarray, source.index, _MISSING, varying)
        return table
