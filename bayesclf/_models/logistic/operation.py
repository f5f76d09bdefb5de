"""The compiled likelihood of a logistic model, as a PyTensor operation. Imported only for NUTS."""

from typing import Any

import numpy as np
import pytensor.tensor as pt
from pytensor.graph import Apply, Op

from bayesclf._core.numerics import Array, Tensor
from bayesclf._models.logistic.compiled_likelihood import CompiledLikelihood
from bayesclf._models.logistic.density import LogPosterior


class LogLikelihood(Op):
    """From the bias and the weights to the log-likelihood and its gradient in each."""

    def __init__(self, density: LogPosterior) -> None:
        self.likelihood = CompiledLikelihood(density)

    def make_node(self, bias: Tensor, weights: Tensor) -> Apply:
        return Apply(self, [bias, weights], [pt.dscalar(), bias.type(), weights.type()])

    def perform(self, node: Apply, inputs: list[Array], outputs: list[list[Any]]) -> None:
        bias, weights = inputs
        value, gradient = self.likelihood(np.concatenate([bias[:, None], weights], axis=1))
        outputs[0][0] = np.asarray(value)
        outputs[1][0], outputs[2][0] = gradient[:, 0], gradient[:, 1:]

    def pullback(self, _: Any, outputs: list[Tensor], slopes: list[Tensor]) -> list[Tensor]:
        return [slopes[0] * gradient for gradient in outputs[1:]]

    L_op = pullback  # its name in PyTensor 2
