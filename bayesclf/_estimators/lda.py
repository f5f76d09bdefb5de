"""Linear discriminant analysis."""

from typing import Any

from bayesclf._core.names import METHODS
from bayesclf._data.streaming.sufficient_statistics import SufficientStatistics
from bayesclf._data.training import TrainingData
from bayesclf._estimators.classifier import Classifier
from bayesclf._estimators.generative import GenerativeMixin
from bayesclf._estimators.linear import LinearMixin
from bayesclf._estimators.streaming import ConjugateMixin
from bayesclf._models.gaussian import streaming
from bayesclf._models.gaussian.model import Gaussian
from bayesclf._models.shared.many_levels import without_many_levels
from bayesclf.priors import Dirichlet, NormalInverseWishart


class LDA(ConjugateMixin, GenerativeMixin, LinearMixin, Classifier):
    """Linear discriminant analysis: normal classes that share one covariance matrix.

    Each class has its own mean. Because the covariance is shared, the log-odds are linear in the
    features, as in logistic regression. Missing cells are integrated out.

    Parameters
    ----------
    {settings}

    Attributes
    ----------
    params_ : xarray.Dataset
        The estimates of `class_prior`, `mean` and `covariance`, and the `coef` and `intercept` of
        the logistic model that they imply.
    coef_ : ndarray of shape (1, n_features) or (n_classes, n_features)
        The coefficients, in the units of `X`.
    intercept_ : ndarray of shape (1,) or (n_classes,)
        The intercepts.
    log_evidence_ : float
        The log marginal likelihood, after `method="exact"`.
    {attributes}

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> import bayesclf as bc
    >>> X, y = load_iris(return_X_y=True, as_frame=True)
    >>> clf = bc.LDA(method="exact").fit(X, y)
    >>> clf.predict_proba(X[70:71]).round(2)
    array([[0.  , 0.27, 0.73]])
    >>> clf.score(X, y)
    0.98
    """

    _kind, _model_type = "lda", Gaussian
    _products = "pooled"
    _methods = _streaming_methods = METHODS
    _prior_names, _prior_types = ("weak", "flat", "auto"), (NormalInverseWishart, Dirichlet)

    def _usable(self, training: TrainingData, prior: Any) -> TrainingData:
        if prior != "weak":
            return training
        return without_many_levels(training, "LDA", linear=True)

    def _make_model(self, training: TrainingData, prior: Any) -> Gaussian:
        return Gaussian.from_data(training, prior, shared=True, at_mode=self.method == "map")

    def _summarise(self, training: TrainingData) -> SufficientStatistics:
        return streaming.summarise(training, shared=True)

    def _statistics_to_keep(self, training: TrainingData) -> SufficientStatistics | None:
        return streaming.statistics(training, shared=True)
