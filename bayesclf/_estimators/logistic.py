"""Logistic and softmax regression."""

from collections.abc import Mapping
from typing import Any

from bayesclf._core.errors import InputError
from bayesclf._core.numerics import Array
from bayesclf._data.coding import Coding
from bayesclf._data.schema import Schema
from bayesclf._data.training import Training
from bayesclf._estimators.discriminative import Discriminative
from bayesclf._estimators.geometry import Linear
from bayesclf._inference.protocol import Model
from bayesclf._models.logistic.model import Logistic
from bayesclf.priors import Horseshoe, Jeffreys, Normal, StudentT


class LogisticRegression(Discriminative, Linear):
    """Logistic regression for two classes, softmax regression for more.

    `params_` holds `coef` and `intercept`. For two classes they give the log-odds of the second.

    Parameters
    ----------
    missing : {"error", "impute"}
        Refuse missing cells, or fill in the training mean (for text, the shares of its levels).
    {settings}
    """

    _kind = "logistic"
    _prior_types = (Normal, StudentT, Horseshoe, Jeffreys)
    _methods = ("mle", "map", "laplace", "mcmc")
    _methods_in_parts = ("mle", "map", "laplace")

    def _check_settings(self) -> None:
        super()._check_settings()
        if isinstance(self.prior, Horseshoe) and self.method != "mcmc":
            raise InputError(
                "The horseshoe's density is infinite at zero, so it has no useful mode and no "
                'Laplace approximation. Use method="mcmc".'
            )

    def _check_parts(self, how: str) -> None:
        super()._check_parts(how)
        if isinstance(self.prior, Jeffreys) and self.method == "laplace":
            raise InputError(
                f"Under Jeffreys' prior, each draw needs a Hessian of all the rows, too much for "
                f'{how}. Use method="map"; with so many rows, "weak" gives nearly the same draws.'
            )

    def _learn(self, training: Training, prior: Any) -> Model:
        coding = self._coding(training, training.schema.used)
        return Logistic(coding, len(training.classes), prior).settled(training.rows)

    def _restore(
        self, schema: Schema, classes: int, state: Mapping[str, Array], prior: Any
    ) -> Model:
        return Logistic(Coding.restore(schema, state), classes, prior)
