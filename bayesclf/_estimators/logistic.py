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
    """Logistic regression for two classes, softmax regression for more.

    `params_` holds `coef` and `intercept`. For two classes they give the log-odds of the second.
    Under the default prior, the levels of a text column that has more than ten are partially
    pooled. Sparse input stays sparse.

    Parameters
    ----------
    formula : str, optional
        The terms in R's notation, such as "glu * bmi + log(ped) + s(age) + (1 | clinic)". Other
        columns play no part. Without it, each column is a term. See docs/formulas.md.
    missing : {"error", "impute", "indicator"}
        Refuse missing cells, or fill in the training mean (for text, the shares of its levels).
        "indicator" also adds a 0/1 term for each column that has missing cells in training.
    {settings}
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
