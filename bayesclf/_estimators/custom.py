"""The classifier around a model that a user writes."""

from collections.abc import Mapping
from copy import deepcopy
from typing import Any, Self

from bayesclf._core import compat
from bayesclf._core.errors import InputError, quote
from bayesclf._core.numerics import Array
from bayesclf._data.coding import Coding
from bayesclf._data.schema import Schema
from bayesclf._data.training import Observed, Training
from bayesclf._estimators.discriminative import Discriminative
from bayesclf._inference.protocol import Model
from bayesclf._models.custom.model import Custom, CustomModel


class CustomClassifier(Discriminative):
    """A classifier from a `CustomModel`, with the predictions, decisions and checks of the others.

    Each fit first checks that the model's scores match its PyMC likelihood.

    Parameters
    ----------
    model : CustomModel
    method : {"map", "laplace", "mcmc"}
        The mode over the model's own variables, corrected Laplace draws, or NUTS.
    missing, draws, chains, random_state, progress
        As for `LogisticRegression`.
    """

    _kind = "custom"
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
    ) -> None:
        self.model = model
        self.missing = missing
        self.method = method
        self.draws = draws
        self.chains = chains
        self.random_state = random_state
        self.progress = progress

    @property
    def _shortcuts(self) -> bool:
        return True

    def _check_prior_and_engine(self) -> None:
        """It has neither setting."""

    def _resolve_prior(self) -> None:
        return None

    def _with_prior_times(self, factor: float, observed: Observed) -> Self:
        raise InputError("A custom model's prior is in its code. Vary it there, and compare.")

    def _check_settings(self) -> None:
        super()._check_settings()
        if not isinstance(self.model, CustomModel):
            raise InputError(
                f"model={quote(self.model)} cannot be used. Give an instance of a subclass of "
                "bayesclf.CustomModel, as in CustomClassifier(Probit())."
            )

    def _learn(self, training: Training, prior: Any) -> Model:
        coding = self._coding(training, training.schema.used)
        if not coding.width:
            raise InputError("No column varies, so the model would have no input. Add one.")
        model = Custom(coding, len(training.classes), deepcopy(self.model), {}, {}, "")
        compat.before_importing_pymc()
        from bayesclf._models.custom.check import examined

        return examined(model, model.prepare_rows(training.rows, training.index))

    def _adopt(self, model: Any, *parts: Any) -> None:
        super()._adopt(model, *parts)
        self.prior_, self._settings["model"] = "custom", model.definition

    def _restore(
        self, schema: Schema, classes: int, state: Mapping[str, Array], prior: Any
    ) -> Model:
        """Without its variables, which are not arrays."""
        return Custom(Coding.restore(schema, state), classes, self.model, {}, {}, "")
