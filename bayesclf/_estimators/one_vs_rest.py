"""One-vs-rest around any binary classifier."""

from copy import copy
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy.special import expit, log_expit
from sklearn.base import MetaEstimatorMixin, clone
from sklearn.utils import Tags, get_tags
from sklearn.utils.metaestimators import available_if

from bayesclf._core.errors import InputError, UnavailableError, quote
from bayesclf._core.numerics import Array, last_argmin
from bayesclf._data.labels import label_to_str
from bayesclf._data.probabilities import unclipped_log
from bayesclf._data.source import as_source, foreign_source
from bayesclf._data.targets import learn_classes, read_labels, read_weights
from bayesclf._data.training import positives
from bayesclf._estimators.classifier import Classifier
from bayesclf._estimators.unfitted import Plan
from bayesclf._estimators.weighted_fit import fit_weighted
from bayesclf._inference.fit import OneVsRestFit
from bayesclf._inference.predictive.extrapolation import one_extrapolation_warning
from bayesclf._inference.predictive.probabilities import (
    class_probabilities,
    log_scores,
    one_vs_rest_scores,
)


def _gives_probabilities(classifier: "OneVsRest") -> bool:
    if not hasattr(classifier.estimator, "predict_proba"):
        raise UnavailableError(
            f"{type(classifier.estimator).__name__} gives no probabilities. Use predict or "
            "decision_function, or wrap it in scikit-learn's CalibratedClassifierCV."
        )
    return True


class OneVsRest(MetaEstimatorMixin, Classifier):
    """One binary classifier for each class against the rest.

    The class with the largest score is predicted. `raw_scores` gives the binary classifiers'
    probabilities, which need not sum to 1, and `predict_proba` normalises them. Two classes need
    only one classifier.

    In `pymc_model`, the names of each classifier's variables start with the position of its class
    and two colons, such as `0::`.

    Parameters
    ----------
    estimator : binary classifier
        The classifier to copy for each class: one of bayesclf's, or any of scikit-learn's. A
        posterior, a PyMC model and `save` need one of bayesclf's.

    Attributes
    ----------
    estimators_ : list
        The fitted binary classifiers, in the order of `classes_`.
    params_ : xarray.Dataset
        The parameters of all of them. The dimension "class" says which classifier is meant, and
        "side" holds that classifier's own two classes, "rest" and "one".
    idata_ : InferenceData or DataTree
        The posterior draws, for ArviZ.
    classes_ : ndarray of shape (n_classes,)
        The sorted class labels, in the order of the columns of `predict_proba`.
    n_features_in_ : int
        The number of columns seen in `fit`.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        Their names, if `X` had any.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> import bayesclf as bc
    >>> X, y = load_iris(return_X_y=True, as_frame=True)
    >>> clf = bc.OneVsRest(bc.LogisticRegression()).fit(X, y)
    >>> clf.raw_scores(X[50:51]).round(2)
    array([[0.  , 0.27, 0.03]])
    >>> clf.predict_proba(X[50:51]).round(2)
    array([[0.01, 0.89, 0.11]])
    """

    _kind = "one-vs-rest"

    def __init__(self, estimator: Any) -> None:
        self.estimator = estimator

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit a copy of `estimator` to each class against the rest.

        Parameters
        ----------
        X : table of shape (n_rows, n_columns)
            The training rows, in any form that `estimator` accepts.
        y : sequence of shape (n_rows,)
            The true class of each row.
        sample_weight : sequence of shape (n_rows,), optional
            How many times each row counts. By default each counts once.

        Returns
        -------
        self
            The fitted classifier.
        """
        if not is_one_model(estimator := self.estimator):
            return self._fit_foreign(X, y, sample_weight)
        training = estimator._read(X, y, sample_weight, estimator._checked_settings())
        members = [clone(estimator) for _ in positives(len(training.classes))]
        for k, member in zip(positives(len(training.classes)), members, strict=True):
            settings = member._checked_settings()  # with its own copy of any generator
            member._set_fit(member._fit_to(training.one_against_rest(k), settings, k))
        self.estimators_, self._class_proportions = members, training.rows.class_proportions
        self._set_fitted_attributes(training.classes, training.schema)
        self._warn_of_bad_draws()
        return self

    def raw_scores(self, X: Any) -> Array:
        """Return each binary classifier's probability of its own class, before normalising.

        Parameters
        ----------
        X : table of shape (n_rows, n_columns)
            The rows to predict, with the columns that the classifier was fitted to.

        Returns
        -------
        ndarray of shape (n_rows, n_classes)
            The probabilities, in the order of `classes_`. A row need not sum to 1.

        Examples
        --------
        >>> from sklearn.datasets import load_iris
        >>> import bayesclf as bc
        >>> X, y = load_iris(return_X_y=True, as_frame=True)
        >>> clf = bc.OneVsRest(bc.LogisticRegression()).fit(X, y)
        >>> clf.raw_scores(X[48:51]).sum(axis=1).round(2)
        array([1.05, 1.15, 0.31])
        """
        return np.exp(self._log_scores(X)[0])

    @available_if(_gives_probabilities)
    def predict_proba(self, X: Any, prevalence: Any = None) -> Array:
        """Return the class probabilities, which are `raw_scores` normalised to sum to 1.

        This method exists only if `estimator` has `predict_proba`.

        Parameters
        ----------
        X : table of shape (n_rows, n_columns)
            The rows to predict, with the columns that the classifier was fitted to.
        prevalence : mapping, optional
            The class proportions `{class: proportion}` in the population that these rows come from,
            if they differ from those in training. One class may be left out, and gets the rest.

        Returns
        -------
        ndarray of shape (n_rows, n_classes)
            The probabilities, with the columns in the order of `classes_`.
        """
        return super().predict_proba(X, prevalence)

    @available_if(_gives_probabilities)
    def predict_log_proba(self, X: Any, prevalence: Any = None) -> Array:
        """Return the logarithms of the class probabilities.

        They stay accurate where `predict_proba` underflows to zero.

        Parameters
        ----------
        X : table of shape (n_rows, n_columns)
            The rows to predict, with the columns that the classifier was fitted to.
        prevalence : mapping, optional
            The class proportions `{class: proportion}` in the population that these rows come from,
            if they differ from those in training. One class may be left out, and gets the rest.

        Returns
        -------
        ndarray of shape (n_rows, n_classes)
            Natural logarithms, with the columns in the order of `classes_`.
        """
        return super().predict_log_proba(X, prevalence)

    def predict(self, X: Any) -> Array:
        """Return the class with the largest score for each row.

        A tie goes to the last of the tied classes.

        Parameters
        ----------
        X : table of shape (n_rows, n_columns)
            The rows to predict, with the columns that the classifier was fitted to.

        Returns
        -------
        ndarray of shape (n_rows,)
            Labels from `classes_`.
        """
        if hasattr(self.estimator, "predict_proba"):
            return super().predict(X)
        margins = self.decision_function(X)
        margins = np.column_stack([-margins, margins]) if margins.ndim == 1 else margins
        return self.classes_[last_argmin(-margins, np.abs(margins))]

    def decision_function(self, X: Any) -> Array:
        """Return the log-odds for two classes, or the log probabilities for more.

        If `estimator` gives no probabilities, the binary classifiers' own margins are returned
        instead.

        Parameters
        ----------
        X : table of shape (n_rows, n_columns)
            The rows to predict, with the columns that the classifier was fitted to.

        Returns
        -------
        ndarray of shape (n_rows,) or (n_rows, n_classes)
            The score of the second of two classes, or else of each class.
        """
        if hasattr(self.estimator, "predict_proba"):
            return super().decision_function(X)
        self._check_fitted()
        margins = np.column_stack([member.decision_function(X) for member in self.estimators_])
        return margins[:, 0] if len(self.classes_) == 2 else margins

    def prior_summary(self) -> str:
        """Describe the prior of each binary classifier.

        Returns
        -------
        str
            Several lines of text, to print.
        """
        self._current_fit("prior")
        labels = self.classes_[positives(len(self.classes_))]
        return "\n\n".join(
            f"{label_to_str(label)} against the rest\n{member.prior_summary()}"
            for label, member in zip(labels, self.estimators_, strict=True)
        )

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = False
        if hasattr(self.estimator, "__sklearn_tags__"):
            tags.input_tags = get_tags(self.estimator).input_tags
        return tags

    def _plan(self, X: Any, y: Any, sample_weight: Any, wanted: str) -> Plan:
        _check_own(self.estimator, wanted)
        return self.estimator._plan(X, y, sample_weight, wanted)._replace(one_vs_rest=True)

    def _set_fit(self, fit: OneVsRestFit) -> None:
        """The members keep their own fits."""
        template = getattr(self, "estimators_", [self.estimator])[0]
        self.estimators_ = [copy(template) for _ in fit.members]
        for member, own in zip(self.estimators_, fit.members, strict=True):
            member._set_fit(own)
        self._class_proportions = fit.class_proportions
        self._set_fitted_attributes(fit.classes, fit.design.schema)

    def _current_fit(self, wanted: str = "posterior") -> OneVsRestFit:
        self._check_fitted()
        _check_own(self.estimators_[0], wanted)
        members = tuple(member._current_fit() for member in self.estimators_)
        return OneVsRestFit(members, type(self).__name__, self.classes_, self._class_proportions)

    def _optional_fit(self) -> OneVsRestFit | None:
        own = self.__sklearn_is_fitted__() and is_one_model(self.estimators_[0])
        return self._current_fit() if own else None

    def _fit_foreign(self, X: Any, y: Any, sample_weight: Any) -> Self:
        estimator = self.estimator
        scores = hasattr(estimator, "predict_proba") or hasattr(estimator, "decision_function")
        if isinstance(estimator, type) or not (scores and hasattr(estimator, "fit")):
            raise InputError(
                f"OneVsRest cannot wrap {quote(estimator)}. Give a classifier with predict_proba "
                "or decision_function, such as LogisticRegression()."
            )
        source = foreign_source(X)
        weights = read_weights(sample_weight, source.index)
        labels = read_labels(y, source.index)
        classes, codes = learn_classes(labels[weights > 0])
        given = None if sample_weight is None else weights
        members = [clone(estimator, safe=False) for _ in positives(len(classes))]
        for k, member in zip(positives(len(classes)), members, strict=True):
            fit_weighted(member, X, (labels == classes[k]).astype(int), given)
        self.estimators_ = members
        self._class_proportions = np.bincount(codes, weights[weights > 0]) / weights.sum()
        self._set_fitted_attributes(classes, source)
        return self

    def _as_fitted(self, X: Any, *, log: bool) -> tuple[Array, pd.Index, Array]:
        (scores, index), assumed = self._log_scores(X), self._class_proportions
        return class_probabilities(scores, assumed, index, log=log), index, assumed

    def _log_scores(self, X: Any) -> tuple[Array, pd.Index]:
        """Each member's log probability (row, class) of its own class, and the rows' index."""
        self._check_fitted()
        if is_one_model(self.estimators_[0]):
            fit, source = self._current_fit(), as_source(X)
            return log_scores(fit, source), source.index
        index = foreign_source(X).index
        _gives_probabilities(self)
        with one_extrapolation_warning():  # a pipeline may end in one of ours
            sides = [_foreign_log_proba(member, X) for member in self.estimators_]
        return one_vs_rest_scores(sides), index


def is_one_model(classifier: Any) -> bool:
    return isinstance(classifier, Classifier) and not isinstance(classifier, OneVsRest)


def _check_own(member: Any, wanted: str) -> None:
    if not is_one_model(member):
        raise UnavailableError(
            f"OneVsRest around {type(member).__name__} has no {wanted}. "
            "Wrap one of bayesclf's, such as LogisticRegression, instead."
        )


def _foreign_log_proba(member: Any, X: Any) -> Array:
    proba = member.predict_proba(X)
    if hasattr(member, "decision_function"):
        margin = np.ravel(member.decision_function(X))
        # Where the margin is the log-odds, it survives probabilities that underflow to zero.
        if np.allclose(expit(margin), proba[:, 1], rtol=1e-6, atol=1e-300):
            return log_expit(np.column_stack([-margin, margin]))
    return unclipped_log(member, X, proba)
