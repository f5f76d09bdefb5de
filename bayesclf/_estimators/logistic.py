"""Logistic and softmax regression."""

from typing import Any

from sklearn.utils import Tags

from bayesclf._core.errors import InputError
from bayesclf._data.streaming.sufficient_statistics import SufficientStatistics
from bayesclf._data.training import TrainingData
from bayesclf._estimators import regression
from bayesclf._estimators.classifier import Classifier
from bayesclf._estimators.linear import LinearMixin
from bayesclf._models.logistic.from_data import logistic_model
from bayesclf._models.logistic.model import Logistic
from bayesclf.priors import Horseshoe, Jeffreys, Laplace, Normal, StudentT


class LogisticRegression(LinearMixin, Classifier):
    """Logistic regression for two classes, softmax regression for more.

    `params_` holds `coef` and `intercept`. For two classes they give the log-odds of the second.
    Under the default prior, the levels of a text column that has more than ten are partially
    pooled. Sparse input stays sparse.

    Parameters
    ----------
    missing : {"error", "impute"}
        Refuse missing cells, or fill in the training mean (for text, the shares of its levels).
    {settings}
    """

    _kind, _model_type = "logistic", Logistic
    _prior_names = ("weak", "flat", "auto")
    _prior_types = (Normal, StudentT, Laplace, Horseshoe, Jeffreys)
    _methods = ("mle", "map", "laplace", "mcmc")
    _streaming_methods = ("mle", "map", "laplace")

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

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    def _check_settings(self) -> None:
        super()._check_settings()
        regression.check_settings(self)

    def _make_model(self, training: TrainingData, prior: Any) -> Logistic:
        return logistic_model(training, regression.design_of(self, training), prior)

    def _summarise(self, training: TrainingData) -> SufficientStatistics:
        if training.rows.is_sparse:
            raise InputError(
                "Logistic regression takes sparse input only in memory. Pass X.compute(), or "
                "make the parts dense."
            )
        return regression.summarise(self, training)
