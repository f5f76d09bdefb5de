"""The classifier around a model that a user writes."""

from copy import deepcopy
from dataclasses import replace
from typing import Any

from bayesclf._core.errors import InputError, quote
from bayesclf._data.training import TrainingData
from bayesclf._estimators.classifier import Classifier
from bayesclf._models.custom.definition import CustomModel
from bayesclf._models.custom.model import Custom


class CustomClassifier(Classifier):
    """A classifier from a `CustomModel`, with the predictions, decisions and checks of the others.

    Each fit first checks that the model's scores match its PyMC likelihood.

    Parameters
    ----------
    model : CustomModel
    method : {"map", "laplace", "mcmc"}
        The mode over the model's own variables, corrected Laplace draws, or NUTS.
    missing, draws, chains, random_state, progress, sample_kwargs
        As for `LogisticRegression`.
    """

    _kind, _model_type = "custom", Custom
    _methods = ("map", "laplace", "mcmc")

    def __init__(
        self,
        model: Any,
        *,
        missing: str = "error",
        method: str = "map",
        draws: int = 1000,
        chains: int = 4,
        random_state: Any = None,
        progress: bool = True,
        sample_kwargs: dict[str, Any] | None = None,
    ) -> None:
        self.model = model
        self.missing = missing
        self.method = method
        self.draws = draws
        self.chains = chains
        self.random_state = random_state
        self.progress = progress
        self.sample_kwargs = sample_kwargs

    def _check_settings(self) -> None:
        super()._check_settings()
        if not isinstance(self.model, CustomModel):
            raise InputError(
                f"model={quote(self.model)} cannot be used. Give an instance of a subclass of "
                "bayesclf.CustomModel, as in CustomClassifier(Probit())."
            )

    def _make_model(self, training: TrainingData, prior: Any) -> Custom:
        # A copy, so that later changes to the user's object cannot reach the fit
        return Custom.from_data(training, deepcopy(self.model), self.missing)

    def _set_fit(self, fit: Any) -> None:
        super()._set_fit(replace(fit, settings=fit.settings.changed(model=fit.model.definition)))
        self.prior_ = "custom"
