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
    """Regression for ordered classes: the cumulative logit, or proportional odds, model.

    The probability that y is at most class k is `sigmoid(cutpoints[k] - coef @ x)`, so a positive
    coefficient favours the higher classes. As in any classifier, `classes_` and the columns of
    `predict_proba` are in sorted order, which may differ from `order`.

    Parameters
    ----------
    order : list, optional
        The classes from lowest to highest. Without it, `y` must be numbers or an ordered
        Categorical.
    formula : str, optional
        The terms of the model in R's notation, such as `"glu * bmi + log(ped) + s(age) + (1 |
        clinic)"`. Columns that it does not name are ignored. By default each column is one term.
        See docs/reference/formulas.md.
    missing : {"error", "impute", "indicator"}, default="error"
        What to do about missing cells. "error" refuses them. "impute" fills in the training mean,
        or for a text column the proportions of its levels. "indicator" does that too, and adds a
        0/1 term for each column that has missing cells in training.
    {settings}

    Attributes
    ----------
    params_ : xarray.Dataset
        The estimates of `coef` and `cutpoints`. A formula's curves and groups add `term_sd` and
        `<group>_effect`.
    coef_ : ndarray of shape (1, n_features)
        The coefficients, in the units of `X`.
    {attributes}

    Examples
    --------
    >>> import bayesclf as bc
    >>> X = [[1], [2], [3], [4], [5], [6], [7], [8], [9]]
    >>> y = ["low", "low", "mid", "low", "mid", "high", "mid", "high", "high"]
    >>> clf = bc.OrdinalRegression(order=["low", "mid", "high"]).fit(X, y)
    >>> clf.predict([[1], [5], [9]]).tolist()
    ['low', 'mid', 'high']
    >>> clf.params_["cutpoints"].values.round(1)
    array([3.2, 6. ])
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
        """The coefficients, of shape (1, n_features). `params_["feature"]` names them."""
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
