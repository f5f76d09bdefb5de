"""A decision problem: probabilities, losses and the actions that follow."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from bayesclf._core.numerics import TIE, Array, last_argmin
from bayesclf._data.labels import label_array, label_to_str
from bayesclf._data.probabilities import read_probabilities
from bayesclf.decision._capacity import Allocation, Limits, Options, allocate, read_capacity
from bayesclf.decision._loss import LossMatrix, losses_for
from bayesclf.decision._uncertainty import DrawSource, bounds

try:
    from pandas.api.internals import create_dataframe_from_blocks
except ImportError:  # before pandas 3
    create_dataframe_from_blocks = None


@dataclass(frozen=True)
class Problem:
    table: pd.DataFrame  # probabilities (row, class)
    losses: Array  # (action, class) or (row, action, class)
    actions: list[Any]
    zero_one: bool  # whether no loss was given
    limits: Limits = field(default_factory=dict)
    share: Allocation | None = None  # of these rows, if the limits are on a larger table

    @classmethod
    def read(
        cls, proba: Any, loss: Any, classes: Any, assumed: Any = None, *, capacity: Any = None
    ) -> "Problem":
        """Unlabelled columns are `classes`, else those of the loss, else `assumed`."""
        matrix = loss if loss is None or isinstance(loss, LossMatrix) else LossMatrix(loss)
        named = None if matrix is None else matrix.classes
        table = read_probabilities(proba, classes, named or assumed)
        losses, actions = losses_for(matrix, table.columns.tolist(), table.index)
        return cls(table, losses, actions, loss is None, read_capacity(capacity, actions))

    @cached_property
    def risks(self) -> Array:
        """The expected loss (row, action)."""
        return expected(self.table.to_numpy(), self.losses)

    @cached_property
    def best(self) -> Array:
        """Each row's action, as a position: those of least total risk within the limits."""
        if self.limits:
            return self._allocation.actions.astype(np.intp)
        return last_argmin(self.risks, self._magnitudes)

    @property
    def shadow_prices(self) -> dict[Any, float]:
        """By limited action, the fall in the total risk were its limit higher by one."""
        return {self.actions[at]: self._allocation.shadow_prices[at] for at in self.limits}

    def options(self) -> Options:
        return Options.of(self.risks, self._magnitudes, self.limits)

    def with_fair_ties(self) -> "Problem":
        """Tied rows are served in order, which in a score would favour a file sorted by class."""
        if not self.limits:
            return self
        order = np.random.default_rng(0).permutation(len(self.table))
        shuffled = allocate(Options(*(part[order] for part in self.options())), self.limits)
        return replace(self, share=shuffled._replace(actions=shuffled.actions[np.argsort(order)]))

    def rows(self, chosen: Array) -> "Problem":
        """For a mask. They keep their actions, and any limit that binds is what they got of it."""
        losses = self.losses[chosen] if self.losses.ndim == 3 else self.losses
        part = replace(self, table=self.table.iloc[chosen], losses=losses)
        if not self.limits:
            return part
        taken = np.bincount(self.best, minlength=len(self.actions))
        own = np.bincount(self.best[chosen], minlength=len(self.actions))
        limits = {at: int(own[at]) if taken[at] == n else n for at, n in self.limits.items()}
        return replace(
            part, limits=limits, share=self._allocation._replace(actions=self.best[chosen])
        )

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
        frame = _decision_frame(self.actions, self.best, values, self.table.index, self._columns)
        return self._with_prices(frame)

    def decisions_with_uncertainty(self, source: DrawSource, prob: float) -> pd.DataFrame:
        """`decisions`, and what the draws behind the probabilities say of them.

        A limited action is charged its shadow price, which is what other rows give up for it.
        """
        size = len(self.table)
        stability, regret = np.empty((2, size))
        ends = np.empty((2, size, len(self._columns)))
        source = source._replace(numbers_per_row=source.numbers_per_row + len(self._columns))
        best, charges = self.best, self._charges
        largest_charge = charges[np.isfinite(charges)].max(initial=0.0)

        def weigh(rows: slice, p: Array) -> None:
            losses = self.losses if self.losses.ndim == 2 else self.losses[rows]
            risks = expected(p, losses)
            taken = np.take_along_axis(risks, best[None, rows, None], axis=2)
            excess = taken[..., 0] + charges[best[rows]]
            excess -= (risks + charges if self.limits else risks).min(axis=2)
            tie = TIE * (np.abs(taken[..., 0]) + largest_charge)
            stability[rows] = (excess <= tie).mean(axis=0)
            regret[rows] = excess.mean(axis=0)
            ends[:, rows] = bounds(np.concatenate([taken, p, *self._shown(risks)], axis=2), prob)

        source.each_batch(self.table.index, weigh)
        least_losses = (self.losses + charges[:, None]).min(axis=-2)
        clairvoyant = (self.table.to_numpy() * least_losses).sum(axis=1)
        of_class = np.maximum(self.least_risk + charges[best] - clairvoyant, 0.0)
        # Knowing the class is worth at least as much, whatever the Monte Carlo error.
        regret = np.minimum(regret, of_class)
        uncertainty = {"stability": stability, "evpi_parameters": regret, "evpi_class": of_class}
        for at, name in enumerate(self._columns):
            uncertainty |= {f"lower_{name}": ends[0, :, at], f"upper_{name}": ends[1, :, at]}
        halves = [self.decisions(), pd.DataFrame(uncertainty, self.table.index)]
        return self._with_prices(pd.concat(halves, axis=1))

    @property
    def _magnitudes(self) -> Array:
        return expected(self.table.to_numpy(), np.abs(self.losses))

    @cached_property
    def _allocation(self) -> Allocation:
        return self.share or allocate(self.options(), self.limits)

    @property
    def _charges(self) -> Array:
        """For each action. One that no row may get is not to be had at any price."""
        charges = np.zeros(len(self.actions))
        for at, limit in self.limits.items():
            charges[at] = self._allocation.shadow_prices[at] if limit else np.inf
        return charges if np.isfinite(charges).any() else np.zeros_like(charges)

    def _with_prices(self, frame: pd.DataFrame) -> pd.DataFrame:
        if self.limits:
            frame.attrs["shadow_prices"] = self.shadow_prices
        return frame

    @cached_property
    def _columns(self) -> list[str]:
        return _column_names(self.table.columns.tolist(), [] if self.zero_one else self.actions)

    def _shown(self, risks: Array) -> list[Array]:
        return [] if self.zero_one else [risks]


def plain_decisions(p: Array, index: pd.Index, classes: list[Any], loss: Any) -> pd.DataFrame:
    """`Problem.decisions` without limits, for probabilities (row, class) that need no checks."""
    losses, actions = losses_for(loss, classes, index)
    risks = expected(p, losses)
    best = last_argmin(risks, expected(p, np.abs(losses)))
    values = [risks[np.arange(len(p)), best, None], p, *([] if loss is None else [risks])]
    names = _column_names(classes, [] if loss is None else actions)
    return _decision_frame(actions, best, np.concatenate(values, axis=1), index, names)


def _column_names(classes: list[Any], actions: list[Any]) -> list[str]:
    risks = (f"risk_{label_to_str(name)}" for name in actions)
    return ["risk", *(f"p_{label_to_str(name)}" for name in classes), *risks]


def _decision_frame(
    actions: list[Any], best: Array, values: Array, index: pd.Index, names: list[str]
) -> pd.DataFrame:
    """The column "action", and then the values, which it keeps."""
    if create_dataframe_from_blocks is None:
        frame = pd.DataFrame(values, index, names)
        frame.insert(0, "action", pd.Index(actions).take(best))
        return frame
    # That way takes several times as long as all the rest of one row's decision.
    chosen = label_array(actions).take(best)
    first = chosen[None] if isinstance(chosen, np.ndarray) else chosen
    parts = [(first, np.arange(1)), (values.T, np.arange(1, 1 + len(names)))]
    columns = pd.Index(label_array(["action", *names]), copy=False)
    return create_dataframe_from_blocks(parts, index.view(), columns)


def expected(p: Array, losses: Array) -> Array:
    """Risks (..., row, action) from probabilities (..., row, class)."""
    return p @ losses.T if losses.ndim == 2 else np.einsum("...rk,rak->...ra", p, losses)
