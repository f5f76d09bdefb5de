"""A decision problem: probabilities, losses and the actions that follow."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from bayesclf._core.numerics import TIE, Array, last_argmin
from bayesclf._data.labels import label_to_str
from bayesclf._data.probabilities import read_probabilities
from bayesclf.decision._loss import LossMatrix, losses_for
from bayesclf.decision._uncertainty import DrawSource, bounds


@dataclass(frozen=True)
class Problem:
    table: pd.DataFrame  # probabilities (row, class)
    losses: Array  # (action, class) or (row, action, class)
    actions: list[Any]
    zero_one: bool  # whether no loss was given

    @classmethod
    def read(cls, proba: Any, loss: Any, classes: Any, assumed: Any = None) -> "Problem":
        """Unlabelled columns are `classes`, else those of the loss, else `assumed`."""
        matrix = loss if loss is None or isinstance(loss, LossMatrix) else LossMatrix(loss)
        named = None if matrix is None else matrix.classes
        table = read_probabilities(proba, classes, named or assumed)
        return cls(table, *losses_for(matrix, table.columns.tolist(), table.index), loss is None)

    @cached_property
    def risks(self) -> Array:
        """The expected loss (row, action)."""
        return expected(self.table.to_numpy(), self.losses)

    @cached_property
    def best(self) -> Array:
        return last_argmin(self.risks, expected(self.table.to_numpy(), np.abs(self.losses)))

    @property
    def least_risk(self) -> Array:
        return self.risks[np.arange(len(self.best)), self.best]

    def losses_at(self, truth: Array) -> Array:
        """What each action costs (row, action) if each row is of the class at this position."""
        if self.losses.ndim == 2:
            return self.losses.T[truth]
        return self.losses[np.arange(len(truth)), :, truth]

    def incurred(self, truth: Array) -> Array:
        """What the best action then costs on each row."""
        return self.losses_at(truth)[np.arange(len(truth)), self.best]

    def decisions(self) -> pd.DataFrame:
        values = np.column_stack([self.least_risk, self.table, *self._shown(self.risks)])
        frame = pd.DataFrame(values, self.table.index, self._columns)
        frame.insert(0, "action", pd.Index(self.actions).take(self.best))
        return frame

    def decisions_with_uncertainty(self, source: DrawSource, prob: float) -> pd.DataFrame:
        """`decisions`, and what the draws behind the probabilities say of them."""
        size = len(self.table)
        stability, regret = np.empty((2, size))
        ends = np.empty((2, size, len(self._columns)))
        source = source._replace(numbers_per_row=source.numbers_per_row + len(self._columns))
        best = self.best

        def weigh(rows: slice, p: Array) -> None:
            losses = self.losses if self.losses.ndim == 2 else self.losses[rows]
            risks = expected(p, losses)
            taken = np.take_along_axis(risks, best[None, rows, None], axis=2)
            excess = taken[..., 0] - risks.min(axis=2)
            stability[rows] = (excess <= TIE * np.abs(taken[..., 0])).mean(axis=0)
            regret[rows] = excess.mean(axis=0)
            ends[:, rows] = bounds(np.concatenate([taken, p, *self._shown(risks)], axis=2), prob)

        source.each_batch(self.table.index, weigh)
        clairvoyant = (self.table.to_numpy() * self.losses.min(axis=-2)).sum(axis=1)
        of_class = np.maximum(self.least_risk - clairvoyant, 0.0)
        # Knowing the class is worth at least as much, whatever the Monte Carlo error.
        regret = np.minimum(regret, of_class)
        uncertainty = {"stability": stability, "evpi_parameters": regret, "evpi_class": of_class}
        for at, name in enumerate(self._columns):
            uncertainty |= {f"lower_{name}": ends[0, :, at], f"upper_{name}": ends[1, :, at]}
        return pd.concat([self.decisions(), pd.DataFrame(uncertainty, self.table.index)], axis=1)

    @cached_property
    def _columns(self) -> list[str]:
        risks = [] if self.zero_one else [f"risk_{label_to_str(name)}" for name in self.actions]
        return ["risk", *(f"p_{label_to_str(name)}" for name in self.table.columns), *risks]

    def _shown(self, risks: Array) -> list[Array]:
        return [] if self.zero_one else [risks]


def expected(p: Array, losses: Array) -> Array:
    """Risks (..., row, action) from probabilities (..., row, class)."""
    return p @ losses.T if losses.ndim == 2 else np.einsum("...rk,rak->...ra", p, losses)
