"""Naive Bayes."""

from collections.abc import Collection, Mapping
from typing import Any

from sklearn.utils import Tags

from bayesclf._core.errors import check_number, check_option, quote
from bayesclf._core.names import METHODS
from bayesclf._data.source import Source
from bayesclf._data.streaming.sufficient_statistics import SufficientStatistics
from bayesclf._data.training import TrainingData
from bayesclf._estimators.classifier import Classifier
from bayesclf._estimators.generative import GenerativeMixin
from bayesclf._estimators.streaming import ConjugateMixin
from bayesclf._models.naive_bayes import columns
from bayesclf._models.naive_bayes.model import NaiveBayesModel
from bayesclf.priors import Dirichlet, NormalInverseWishart


class NaiveBayes(ConjugateMixin, GenerativeMixin, Classifier):
    """Naive Bayes: the columns are independent within each class.

    Each column has a family of distributions of its own, so one model can mix measurements,
    categories and counts. Missing cells are skipped.

    Parameters
    ----------
    families : str or mapping, optional
        "gaussian", "bernoulli", "categorical", "multinomial" or "poisson". Give one name for all
        the columns, or `{column: family}` by name or position. Any other column is categorical if
        it holds text or exactly two different numbers, and Gaussian otherwise. The multinomial
        columns together form one vector of counts. The Bernoulli, multinomial and Poisson families
        accept sparse input.
    smoothing : float, optional
        Additive smoothing, like scikit-learn's `alpha`: the posterior mode adds this to each count
        of the discrete families, but not to the class counts. The default is 1, or 0 under a flat
        prior. `prior="auto"` chooses it from the data.
    {settings}

    Attributes
    ----------
    params_ : xarray.Dataset
        The estimates of `class_prior` and, for the families in use, `mean` and `variance`,
        `bernoulli_probability`, `level_probability`, `multinomial_probability` and `poisson_rate`.
    smoothing_ : float
        The smoothing that the fit used.
    log_evidence_ : float
        The log marginal likelihood, after `method="exact"`.
    {attributes}

    Examples
    --------
    >>> import pandas as pd
    >>> import bayesclf as bc
    >>> sender = ["known"] * 4 + ["new"] * 2
    >>> X = pd.DataFrame({"links": [0, 1, 0, 4, 6, 3], "sender": sender})
    >>> y = ["ham"] * 3 + ["spam"] * 3
    >>> clf = bc.NaiveBayes(families={"links": "poisson"}).fit(X, y)
    >>> new = pd.DataFrame({"links": [2], "sender": ["new"]})
    >>> clf.predict_proba(new).round(2)
    array([[0.18, 0.82]])
    """

    _kind, _model_type = "naive-bayes", NaiveBayesModel
    _products = "squares"
    _methods = _streaming_methods = METHODS
    _prior_names, _prior_types = ("weak", "flat", "auto"), (NormalInverseWishart, Dirichlet)

    def __init__(
        self,
        families: Any = None,
        smoothing: float | None = None,
        *,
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
        self.families = families
        self.smoothing = smoothing

    @property
    def smoothing_(self) -> float:
        """The smoothing that the fit used, which `prior="auto"` may have chosen."""
        return self._current_fit().model.smoothing

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        family = self.families if isinstance(self.families, str) else None
        tags.input_tags.sparse = tags.input_tags.positive_only = family in columns.SPARSE_FAMILIES
        tags.classifier_tags.poor_score = family in columns.SPARSE_FAMILIES
        return tags

    def _check_settings(self) -> None:
        super()._check_settings()
        if self.smoothing is not None:
            check_number("smoothing", self.smoothing, zero_allowed=True)
        if isinstance(self.families, Mapping):
            for column, family in self.families.items():
                check_option(f"families[{quote(column)}]", family, columns.FAMILIES)
        elif self.families is not None:
            check_option("families", self.families, columns.FAMILIES)

    def _make_model(self, training: TrainingData, prior: Any) -> NaiveBayesModel:
        at_mode = self.method == "map"
        return NaiveBayesModel.from_data(training, prior, self.families, self.smoothing, at_mode)

    def _categorical_columns(self, source: Source) -> Collection[int]:
        return columns.categorical_columns(self.families, source)

    def _summarise(self, training: TrainingData) -> SufficientStatistics:
        columns.check_partition(self.families, training)
        return self._statistics_to_keep(training)

    def _statistics_to_keep(self, training: TrainingData) -> SufficientStatistics:
        return columns.summarise(self.families, training, for_evidence=self.method == "exact")
