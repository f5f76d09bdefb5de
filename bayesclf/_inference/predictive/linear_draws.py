"""Softmax probabilities under many draws, with one exponential for each class but the first.

The plain way takes three for each class, since it keeps logarithms, which never overflow.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from bayesclf._core.numerics import Array
from bayesclf._inference.capabilities import is_generative, linear_form
from bayesclf._inference.posterior import Posterior
from bayesclf._inference.protocol import Model

# Within this, no odds overflow and no probability underflows.
_LARGEST_LOG_ODDS = 300.0


@dataclass(frozen=True)
class LinearDraws:
    coefficients: Array  # (class - 1, 1 + feature, draw): of the log-odds against the first class

    @classmethod
    def of(cls, model: Model, posterior: Posterior) -> Self | None:
        """None unless the draws' log-odds are linear in the design matrix. It takes dense rows."""
        if is_generative(model) or posterior.size == 1:
            return None
        if (form := linear_form(model, posterior.pooled)) is None:
            return None
        slopes, intercepts = form
        coefficients = np.empty((model.classes - 1, 1 + slopes.shape[2], posterior.size))
        coefficients[:, 0] = (intercepts[:, 1:] - intercepts[:, :1]).T
        np.subtract(slopes[:, 1:], slopes[:, :1], out=coefficients[:, 1:].transpose(2, 0, 1))
        return cls(coefficients)

    def odds(self, x: Array) -> Array | None:
        """Of each class against the first (class, row, draw), or None if any are extreme."""
        others, _, draws = self.coefficients.shape
        odds = np.empty((1 + others, len(x), draws))
        odds[0] = 1.0
        return None if self._later_odds(x, odds[1:]) is None else odds

    def mean(self, x: Array) -> Array | None:
        """Of the probabilities (row, class), or None if any odds are extreme."""
        others, _, draws = self.coefficients.shape
        room = np.empty((1 + others, len(x), draws))
        if (odds := self._later_odds(x, room[1:])) is None:
            return None
        first = np.add(odds[0], 1.0, out=room[0])
        for own in odds[1:]:
            first += own
        np.divide(1.0, first, out=first)
        return np.vstack([first.sum(axis=1), np.vecdot(odds, first)]).T / first.shape[1]

    def _later_odds(self, x: Array, out: Array) -> Array | None:
        x = np.column_stack([np.ones(len(x)), x])
        with np.errstate(over="ignore", invalid="ignore"):
            log_odds = np.matmul(x, self.coefficients, out=out)
            is_safe = (np.abs(x) @ self._largest < _LARGEST_LOG_ODDS).all()
        if is_safe or np.maximum(log_odds.max(), -log_odds.min()) < _LARGEST_LOG_ODDS:
            return np.exp(log_odds, out=log_odds)
        return None

    @cached_property
    def _largest(self) -> Array:
        """The size of each feature's coefficients, which mostly shows that no row is extreme."""
        return np.maximum(self.coefficients.max(axis=(0, 2)), -self.coefficients.min(axis=(0, 2)))
