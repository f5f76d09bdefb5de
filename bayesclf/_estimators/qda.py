"""Quadratic discriminant analysis."""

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


class QDA(ConjugateMixin, GenerativeMixin, Classifier):
    """Quadratic discriminant analysis: normal classes, each with its own covariance matrix.

    It is also called the Gaussian Bayes classifier. Each class has its own mean and covariance, so
    the boundaries between classes are quadratic. Missing cells are integrated out.

    Parameters
    ----------
    {settings}

    Attributes
    ----------
    params_ : xarray.Dataset
        The estimates of `class_prior`, `mean` and `covariance`.
    log_evidence_ : float
        The log marginal likelihood, after `method="exact"`.
    {attributes}

    Examples
    --------
    Two classes with the same mean and different spreads have two boundaries:

    >>> import bayesclf as bc
    >>> X = [[-1], [0], [1], [-4], [0], [4]]
    >>> clf = bc.QDA(method="mle").fit(X, ["narrow"] * 3 + ["wide"] * 3)
    >>> clf.predict([[-3], [0], [3]]).tolist()
    ['wide', 'narrow', 'wide']
    >>> clf.boundary().roots().round(2)
    array([-1.4,  1.4])
    """

    _kind, _model_type = "qda", Gaussian
    _products = "each"
    _methods = _streaming_methods = METHODS
    _prior_names, _prior_types = ("weak", "flat", "auto"), (NormalInverseWishart, Dirichlet)

    boundary = LinearMixin.boundary

    def _usable(self, training: TrainingData, prior: Any) -> TrainingData:
        if prior != "weak":
            return training
        return without_many_levels(training, "QDA", linear=False)

    def _make_model(self, training: TrainingData, prior: Any) -> Gaussian:
        return Gaussian.from_data(training, prior, shared=False, at_mode=self.method == "map")

    def _summarise(self, training: TrainingData) -> SufficientStatistics:
        return streaming.summarise(training, shared=False)

    def _statistics_to_keep(self, training: TrainingData) -> SufficientStatistics | None:
        return streaming.statistics(training, shared=False)
