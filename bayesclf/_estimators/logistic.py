"""Logistic and softmax regression."""

from typing import Any

from sklearn.utils import Tags

from bayesclf._core.errors import InputError
from bayesclf._data.formula.parts import Formula, Known
from bayesclf._data.streaming.sufficient_statistics import SufficientStatistics
from bayesclf._data.training import TrainingData
from bayesclf._estimators.classifier import Classifier
from bayesclf._estimators.linear import LinearMixin
from bayesclf._estimators.regression import RegressionMixin
from bayesclf._models.logistic.from_data import logistic_model
from bayesclf._models.logistic.model import Logistic
from bayesclf.priors import Horseshoe, Jeffreys, Laplace, Normal, StudentT


class LogisticRegression(LinearMixin, RegressionMixin, Classifier):
    """Logistic regression for two classes, and softmax regression for more.

    The default prior is scaled to the data, so the columns need no standardising, and the fit
    exists even if the classes are separable. Under that prior, the levels of a text column that has
    more than ten are partially pooled. Sparse input is accepted, and stays sparse under the default
    method and prior.

    Parameters
    ----------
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
        The estimates of `coef` and `intercept`. For two classes they give the log-odds of the
        second. A formula's curves and groups add `term_sd` and `<group>_effect`.
    coef_ : ndarray of shape (1, n_features) or (n_classes, n_features)
        The coefficients, in the units of `X`.
    intercept_ : ndarray of shape (1,) or (n_classes,)
        The intercepts.
    {attributes}

    Examples
    --------
    >>> import pandas as pd
    >>> import bayesclf as bc
    >>> X = pd.DataFrame({"hours": [1, 2, 3, 4, 5, 6, 7, 8]})
    >>> y = ["fail", "fail", "fail", "pass", "fail", "pass", "pass", "pass"]
    >>> clf = bc.LogisticRegression().fit(X, y)
    >>> clf.coef_.round(2)
    array([[0.9]])
    >>> clf.predict_proba(pd.DataFrame({"hours": [6]})).round(2)
    array([[0.2, 0.8]])

    A formula chooses and transforms the columns:

    >>> clf = bc.LogisticRegression(formula="log(hours)").fit(X, y)
    >>> clf.params_["coef"].to_series().round(2).to_dict()
    {'log(hours)': 3.36}
    """

    _kind, _model_type = "logistic", Logistic
    _products, _starts_from_pilot = "squares", True
    _prior_names = ("weak", "flat", "auto")
    _prior_types = (Normal, StudentT, Laplace, Horseshoe, Jeffreys)
    _methods = ("mle", "map", "laplace", "mcmc")
    _streaming_methods = ("mle", "map", "laplace")

    def __init__(
        self,
        *,
        formula: str | None = None,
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
        self.formula = formula
        self.missing = missing

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = self.formula is None
        return tags

    def _check_formula(self, formula: Formula, training: TrainingData) -> None:
        for part in formula.parts:
            if isinstance(part, Known) and len(training.classes) > 2:
                raise part.columns[0].place.error(
                    f"An offset adds to the log-odds of two classes, but y has "
                    f"{len(training.classes)}. Use the column as an ordinary term, or if the "
                    "classes have an order, use OrdinalRegression."
                )

    def _make_model(self, training: TrainingData, prior: Any) -> Logistic:
        return logistic_model(training, self._design(training, prior), prior)

    def _summarise(self, training: TrainingData) -> SufficientStatistics:
        if training.rows.is_sparse:
            raise InputError(
                "Logistic regression takes sparse input only in memory. Pass X.compute(), or "
                "make the parts dense."
            )
        return super()._summarise(training)
