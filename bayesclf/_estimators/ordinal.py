"""Regression for classes that have an order."""

from typing import Any

from sklearn.utils import Tags

from bayesclf._core.numerics import Array
from bayesclf._data.class_order import class_ranks
from bayesclf._data.source import refuse_sparse
from bayesclf._data.streaming.sufficient_statistics import SufficientStatistics
from bayesclf._data.training import TrainingData
from bayesclf._estimators.classifier import Classifier
from bayesclf._estimators.linear import mean_coefficients
from bayesclf._estimators.regression import RegressionMixin
from bayesclf._models.logistic.from_data import logistic_model
from bayesclf._models.logistic.links.cumulative import Order
from bayesclf._models.logistic.model import Logistic
from bayesclf.priors import Horseshoe, Laplace, Normal, StudentT


class OrdinalRegression(RegressionMixin, Classifier):
    """The cumulative logit model: p(y is at most class k) = sigmoid(cutpoints[k] - coef . x).

    `params_` holds `coef` and `cutpoints`. A positive coefficient favours the higher classes.
    `classes_` are sorted as in any classifier, and the columns of `predict_proba` follow them.

    Parameters
    ----------
    order : list, optional
        The classes from lowest to highest. Without it, `y` must be numbers or an ordered
        Categorical.
    formula : str, optional
        The terms in R's notation, such as "glu * bmi + log(ped) + s(age) + (1 | clinic)". Other
        columns play no part. Without it, each column is a term. See docs/formulas.md.
    missing : {"error", "impute", "indicator"}
        Refuse missing cells, or fill in the training mean (for text, the shares of its levels).
        "indicator" also adds a 0/1 term for each column that has missing cells in training.
    {settings}
    """

    _kind, _model_type = "ordinal", Logistic
    _prior_names = ("weak", "flat", "auto")
    _prior_types = (Normal, StudentT, Laplace, Horseshoe)
    _methods = ("mle", "map", "laplace", "mcmc")
    _streaming_methods = ("mle", "map", "laplace")

    def __init__(
        self,
        order: Any = None,
        formula: str | None = None,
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
        self.order = order
        self.formula = formula
        self.missing = missing

    @property
    def coef_(self) -> Array:
        """Coefficients (1, feature), whose names are `params_["feature"]`."""
        return mean_coefficients(self._current_fit())

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        # scikit-learn's own check of accuracy has classes in no order.
        tags.classifier_tags.poor_score = True
        return tags

    def _make_model(self, training: TrainingData, prior: Any) -> Logistic:
        refuse_sparse(training.rows.cells)
        order = Order(class_ranks(training, self.order), training.rows.classes)
        return logistic_model(training, self._design(training, prior), prior, order)

    def _summarise(self, training: TrainingData) -> SufficientStatistics:
        refuse_sparse(training.rows.cells)
        return super()._summarise(training)
