"""Classifiers that take the features as given, and so cannot integrate out a missing one."""

from typing import Any

import numpy as np
from sklearn.utils import Tags

from bayesclf._core.errors import check_option
from bayesclf._core.numerics import Array, Matrix
from bayesclf._data.coding import Coding
from bayesclf._data.source import Source
from bayesclf._data.training import Training
from bayesclf._estimators.single import SingleModel
from bayesclf._models.base import refuse_sparse

_MISSING = (
    "has a missing value (NaN), which this model cannot integrate out. Pass "
    'missing="impute" to fill in the training mean, or use QDA, LDA or NaiveBayes.'
)


class Discriminative(SingleModel):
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

    def _coding(self, training: Training, columns: Array) -> Coding:
        self._check_cells(training, columns)
        return Coding.learn(training.schema, training.rows, columns)

    def _check_part(self, part: Training) -> None:
        # A column that is empty here may be so throughout, and is then left out.
        self._check_cells(part, np.flatnonzero(~np.isnan(part.rows.ranges.low)))

    def _check_cells(self, training: Training, columns: Array) -> None:
        refuse_sparse(table := training.rows.cells)
        if self.missing != "impute" and training.rows.ranges.gaps[columns].any():
            training.schema.refuse_cells(table, np.isnan, training.index, _MISSING, columns)

    def _table(self, source: Source) -> Matrix:
        schema, varying = self._model.schema, self._model.coding.varying
        table, unseen = schema.view(source, type(self).__name__, self._unseen_policy)
        if self.missing != "impute" and not source.is_sparse and table.ranges.gaps[varying].any():
            empty = np.vstack([np.isnan(table[at]) for at in table.blocks])
            empty[tuple(unseen.T)] = False
            schema.refuse_cells(empty, np.asarray, source.index, _MISSING, varying)
        return table
