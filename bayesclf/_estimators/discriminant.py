"""QDA and LDA."""

from collections.abc import Mapping
from copy import copy
from dataclasses import replace
from typing import Any, ClassVar, Self

import numpy as np

from bayesclf._core import limits
from bayesclf._core.numerics import Array, symmetric_inverse
from bayesclf._data.coding import widths
from bayesclf._data.rows import Products
from bayesclf._data.schema import Schema
from bayesclf._data.streaming.sufficient_statistics import Summary
from bayesclf._data.training import Training
from bayesclf._estimators.conjugate import ConjugateClassifier
from bayesclf._estimators.geometry import Linear, WithBoundary
from bayesclf._inference.posterior import ExactPosterior, Posterior
from bayesclf._inference.protocol import Model
from bayesclf._models.gaussian.model import Gaussian
from bayesclf.priors import NormalInverseWishart


def with_weak_strength(model: Gaussian, setting: Any) -> Any:
    """The model with the default strength for a full covariance, unless `setting` gives one."""
    if model.prior is None or isinstance(setting, NormalInverseWishart):
        return model
    # A row holds d numbers, so (d + 1) / 2 rows give one to each free entry of a covariance.
    rows = 1 + (model.coding.width + 1) / 2
    return replace(model, prior=replace(model.prior, covariance_rows=rows))


def _refuse_gaps(training: Training) -> None:
    fault = (
        "has a missing value, and a full covariance can learn from rows in parts only if they are "
        "complete. Drop or fill in such rows, use naive Bayes, or fit in memory."
    )
    gappy = np.flatnonzero(training.rows.ranges.gaps & training.rows.ranges.varies)
    training.schema.refuse_cells(training.rows.cells, np.isnan, training.index, fault, gappy)


class _Discriminant(ConjugateClassifier, WithBoundary):
    _shared: ClassVar[bool]

    def _learn(self, training: Training, prior: Any) -> Model:
        if not training.rows.at_hand:
            _refuse_gaps(training)
        model = Gaussian.learn(training.schema, training.rows, self._shared, prior)
        model = with_weak_strength(model, self.prior).as_stated(training.rows)
        if not (model.follows_data or (self.prior == "auto" and model.coding.width)):
            return model
        rows = model.prepare_rows(training.rows, training.index)
        if model.follows_data:
            return model.guessing_from(rows)
        return self._chosen(model, model.variants(rows), rows)

    def _check_part(self, part: Training) -> None:
        super()._check_part(part)
        _refuse_gaps(part)
        features = int(widths(part.schema, part.schema.used).sum())
        limits.COVARIANCE_FEATURES.check(features, "A full covariance of this table")
        limits.PARAMETERS.check(
            features**2 * (1 if self._shared else len(part.classes)), "The model"
        )

    def _summarise(self, part: Training) -> Summary | None:
        if (part.rows.ranges.gaps & part.rows.ranges.varies).any():
            return None
        products: Products = "pooled" if self._shared else "each"
        return Summary.of(part.schema, part.types, part.classes, part.rows, products)

    @property
    def _prior_leak(self) -> float:
        if (prior := self.prior_) == "flat" or self._fingerprint is None:
            return 0.0
        # Each row has a share of 1 / N in the d variances that the prior's pseudo-rows carry.
        rows, d = self._fingerprint[:, 0].sum(), self._model.coding.width
        more = prior.correlation * d * (d - 1) / 2 + prior.own_variance * d * len(self.classes_)
        return (d + 2 * more) * prior.covariance_rows / rows / 2

    def _marginal(self, columns: Array) -> Self:
        """A copy for some numeric columns alone: as if the rest were missing, but quicker."""
        coding, kept = self._model.coding.only(columns)
        other, block = copy(self), (..., kept[:, None], kept)
        guess = None if self._model.given_guess is None else self._model.given_guess[block]
        other._model, other._cache = replace(self._model, coding=coding, given_guess=guess), {}
        if isinstance(old := self._posterior, ExactPosterior):
            # The margin of a normal-inverse-Wishart is one too, with the same pseudo-rows.
            tallies = old.conjugate.tallies
            some = {"means": tallies["means"][:, kept], "squares": tallies["squares"][block]}
            conjugate = other._model.conjugate_from({**tallies, **some})
            other._posterior = ExactPosterior(conjugate, other._model, old.shape, old.seed)
        else:
            covariance = symmetric_inverse(old.parameters["precision"])[block]
            some = {
                "mu": old.parameters["mu"][..., kept],
                "precision": symmetric_inverse(covariance),
            }
            other._posterior = Posterior({**old.parameters, **some}, old.statistics)
        return other

    def _restore(
        self, schema: Schema, classes: int, state: Mapping[str, Array], prior: Any
    ) -> Model:
        return Gaussian.restore(schema, classes, state, self._shared, prior)


class QDA(_Discriminant):
    """Gaussian Bayes: each class is normal, with its own mean and covariance.

    `params_` holds `class_prior`, `mean` and `covariance`. Missing cells are integrated out.

    Parameters
    ----------
    {settings}
    """

    _kind, _shared = "qda", False


class LDA(_Discriminant, Linear):
    """Each class is normal, with its own mean and a covariance that all classes share.

    `params_` holds `class_prior`, `mean` and `covariance`, and the `coef` and `intercept` of the
    logistic model that they imply. Missing cells are integrated out.

    Parameters
    ----------
    {settings}
    """

    _kind, _shared = "lda", True
