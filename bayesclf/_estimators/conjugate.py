"""Generative classifiers whose sufficient statistics let them learn from rows in parts."""

from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd

from bayesclf._core.errors import (
    InputError,
    NotFittedError,
    TooFewRowsError,
    UnavailableError,
    named,
)
from bayesclf._core.names import METHODS
from bayesclf._data.rows import Rows
from bayesclf._data.source import is_dask
from bayesclf._data.streaming.sufficient_statistics import Summary
from bayesclf._data.targets import is_empty, read_labels
from bayesclf._data.training import Training
from bayesclf._estimators.generative import Generative
from bayesclf._estimators.parts import summariser, training_from
from bayesclf._io.partitions import Partitions
from bayesclf._models.shared import auto_prior


class ConjugateClassifier(Generative):
    _prior_names: ClassVar[tuple[str, ...]] = ("weak", "flat", "auto")
    _methods_in_parts = METHODS

    _summary: Summary | None = None  # of all the rows so far
    _lacking: str | None = None  # why those give no fit yet

    @property
    def log_evidence_(self) -> float:
        """log p(X, y) in the user's units, after method="exact".

        It compares generative models of the same columns. The prior takes its scale from the same
        data, so it is slightly optimistic.
        """
        self._check_fitted()
        if not self._posterior.conjugate:
            raise UnavailableError('Only method="exact" gives the evidence. Fit with that.')
        if np.isnan(evidence := self._posterior.conjugate.log_evidence):
            raise UnavailableError(
                "An improper, flat prior has no evidence, nor have counts that were added under "
                'another method. Use a proper prior, and method="exact" throughout.'
            )
        return evidence

    def partial_fit(self, X: Any, y: Any, classes: Any = None, sample_weight: Any = None) -> Self:
        """Add rows to those of earlier calls and of `fit`. The result is that of one fit to all.

        Classes and levels may first appear in any call. While the rows so far give no fit, as when
        they are of one class, they are kept and the classifier is not fitted. If this fails, the
        rows are not added.

        Parameters
        ----------
        X, y, sample_weight
            As for `fit`. Only naive Bayes takes missing cells here.
        classes : sequence, optional
            All the classes. Any other label is then refused, in later calls too, and those without
            rows yet are in `classes_` already.
        """
        self._check_settings()
        self._check_parts("partial_fit")
        if self._summary is None and self.__sklearn_is_fitted__():
            raise InputError(
                "The earlier fit kept no statistics to add to, since it had missing cells or "
                "comes from an older file. Use fit on all the rows, or start from a clone."
            )
        summarise = summariser(self, self._summary.schema if self._summary else None)
        if is_dask(X):
            summary = Partitions.of(X, y, sample_weight).fold(summarise, Summary.merged)
        elif is_empty(X, y, sample_weight):
            return self
        else:
            summary = summarise(X, y, sample_weight)
        if classes is None and self._summary and self._summary.closed:
            classes = self._summary.classes
        if classes is not None:
            declared = np.unique(read_labels(classes, pd.RangeIndex(len(classes))))
            if unknown := [label for label in summary.classes if label not in declared.tolist()]:
                raise InputError(
                    f"y has {named('class', unknown)}, which classes lacks. Correct it, or give "
                    "classes with it."
                )
            summary = summary.with_classes(declared)
        summary = self._summary.merged(summary) if self._summary else summary
        try:
            self._fit(training_from(summary, self._categorical_columns), stream=0)
        except TooFewRowsError as error:
            # An earlier fit would no longer be that of all the rows.
            for name in ("classes_", "prior_", "_model", "_posterior", "_cache"):
                self.__dict__.pop(name, None)
            self._summary, self._lacking = summary, str(error)
            return self
        self._summary = summary
        self._warn_of_bad_draws()
        return self

    def _keep(self, training: Training) -> None:
        rows: Any = training.rows
        self._summary = self._summarise(training) if rows.at_hand else rows.summary

    def _check_parts(self, how: str) -> None:
        super()._check_parts(how)
        if self.prior == "auto":
            raise InputError(
                f'prior="auto" chooses by leaving out each row, which {how} cannot. Choose it on a '
                "sample of the rows, and pass that fit's prior_ and any smoothing_."
            )

    def _check_fitted(self) -> None:
        if self._lacking and not self.__sklearn_is_fitted__():
            raise NotFittedError(f"The rows so far give no fit; add more. {self._lacking}")
        super()._check_fitted()

    def _chosen(self, model: Any, candidates: list[Any], rows: Rows) -> Any:
        return auto_prior.choose(model, candidates, rows, at_mode=self.method == "map")
