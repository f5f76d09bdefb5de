"""The best rule that somebody could follow with no model: one question about one column."""

from collections.abc import Iterator
from typing import Any, NamedTuple, Self

import numpy as np
from sklearn.base import BaseEstimator

from bayesclf._app.pages.formatting import series
from bayesclf._app.report.boosting import commonest_levels, encoded
from bayesclf._app.report.units import named
from bayesclf._core.errors import InputError
from bayesclf._core.numerics import Array, ratio
from bayesclf._data.schema import Schema
from bayesclf._data.targets import read_truth

_CUTS = 64  # that are tried in a column of numbers
_MOST_LEVELS = 12  # beyond which a rule is no longer simple; rarer ones go with the empty cells
_TIE_BREAK = 1e-7


class Bins(NamedTuple):
    """A column's cells, sorted into bins. The last bin is for empty cells and rare levels."""

    column: int
    values: Array  # a level for each bin, or the largest number of each
    are_levels: bool

    @classmethod
    def of(cls, schema: Schema, column: int, cells: Array) -> Self:
        if column in schema.levels:
            return cls(column, commonest_levels(cells, _MOST_LEVELS), True)
        known = cells[~np.isnan(cells)]
        values = np.unique(known)
        if len(values) > _CUTS:
            edges = np.unique(np.quantile(known, np.linspace(0, 1, _CUTS), method="lower"))
            # Round numbers make a rule that people can follow.
            gap = np.diff(edges).min(initial=np.ptp(values))
            edges = np.unique(edges.round(1 - int(np.floor(np.log10(gap)))))
            values = edges[np.unique(np.searchsorted(edges[:-1], known))]  # none without rows
        return cls(column, values, False)

    def place(self, cells: Array) -> Array:
        is_known = np.isin(cells, self.values) if self.are_levels else ~np.isnan(cells)
        return np.where(is_known, np.searchsorted(self.values[:-1], cells), len(self.values))

    def orders(self, counts: Array) -> Iterator[Array]:
        """Orders of the bins that have rows. A rule cuts one of them in two."""
        filled = np.flatnonzero(counts.sum(axis=1))
        if self.are_levels:
            shares = counts[filled] / counts[filled].sum(axis=1, keepdims=True)
            for k in np.argsort(-counts.sum(axis=0))[:_MOST_LEVELS]:
                yield filled[np.argsort(shares[:, k], kind="stable")]
        else:
            yield filled
            if filled[-1] == len(self.values):
                yield np.roll(filled, 1)


class OneColumnRule(BaseEstimator):
    """The split of one column that costs least on the training rows.

    scikit-learn's trees choose a split by its purity, which takes no account of losses or limits.
    The probabilities are the class proportions on each side, so that this is scored, and decides,
    just as the models do.

    Parameters
    ----------
    losses : (action, class)
    room : (action,)
        The share of the rows that may get each action; infinite if it has no limit.
    """

    def __init__(self, schema: Schema, classes: Array, losses: Array, room: Array) -> None:
        self.schema = schema
        self.classes = classes
        self.losses = losses
        self.room = room

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        cells, truth = encoded(self.schema, X), read_truth(y, X.index, self.classes)
        weights = np.ones(len(truth)) if sample_weight is None else np.asarray(sample_weight)
        self.classes_, least = self.classes, np.inf
        for column in self.schema.used:
            bins = Bins.of(self.schema, column, cells[:, column])
            counts = np.zeros((len(bins.values) + 1, len(self.classes)))
            np.add.at(counts, (bins.place(cells[:, column]), truth), weights / weights.sum())
            for order in bins.orders(counts):
                below = np.cumsum(counts[order], axis=0)[:-1]
                above = np.cumsum(counts[order][::-1], axis=0)[-2::-1]
                sides = np.stack([below, above[: len(below)]], axis=1)
                if len(sides) and (scores := self._scores(sides)).min() < least:
                    cut, least = int(scores.argmin()), scores.min()
                    self._keep(bins, order, cut, sides[cut])
        if np.isinf(least):
            raise InputError("No column varies.")
        return self

    def predict_proba(self, X: Any) -> Array:
        cells = encoded(self.schema, X)[:, self.bins_.column]
        return self.proportions_[self.side_[self.bins_.place(cells)]]

    def condition(self, side: int) -> str:
        """In words, what puts a row on that side."""
        (column, values, are_levels), own = self.bins_, self.side_ == side
        name = named(self.schema.name(column))
        if own[:-1].all() or not own[:-1].any():
            is_rare = are_levels and len(values) < len(self.schema.levels[column])
            state = "empty or a rare level" if is_rare else "empty"
            return f"{name} is {state}" if own[-1] else f"{name} is not {state}"
        if are_levels:
            # A side that has the last bin, or most levels, is named by the levels of the other.
            negated = own[-1] if self.had_empty_ else own[:-1].mean() > 0.5
            levels = [self.schema.levels[column][int(at)] for at in values[own[:-1] != negated]]
            if len(levels) == 1:
                return f"{name} is {'not ' if negated else ''}{named(levels[0])}"
            return f"{name} is {'none' if negated else 'one'} of {series(map(named, levels), 3)}"
        cut = self.schema.value_to_str(column, values[self.side_[:-1] == 0].max(), digits=10)
        words = f"{name} is {'above' if side else 'at most'} {cut}"
        return f"{words} or empty" if own[-1] and self.had_empty_ else words

    def _keep(self, bins: Bins, order: Array, cut: int, sides: Array) -> None:
        sizes, last = sides.sum(axis=1), len(bins.values)
        self.bins_, self.had_empty_ = bins, last in order
        self.proportions_ = sides / sizes[:, None]
        self.side_ = np.full(last + 1, sizes.argmax())  # for a bin that had no rows
        self.side_[order] = np.arange(len(order)) > cut

    def _scores(self, sides: Array) -> Array:
        """For the shares of the rows (cut, side, class). Of equal costs, the purest is best."""
        sizes = sides.sum(axis=2)
        proportions = ratio(sides, sizes[..., None])
        impurity = 1 - (sides * proportions).sum(axis=(1, 2))
        costs = _least_costs(proportions @ self.losses.T, sizes, self.room)
        return costs + _TIE_BREAK * np.ptp(self.losses) * impurity


def _least_costs(risks: Array, sizes: Array, room: Array) -> Array:
    """From the risks (cut, side, action). A limited action goes first where it saves most."""
    if (is_free := np.isinf(room)).all():
        return (sizes * risks.min(axis=2)).sum(axis=1)
    otherwise = risks[..., is_free].min(axis=2) if is_free.any() else risks.max(axis=2)
    order = np.argsort((risks - otherwise[..., None]).reshape(len(risks), -1), axis=1)
    cuts, costs = np.arange(len(risks)), np.zeros(len(risks))
    waiting, left = sizes.copy(), np.tile(room, (len(risks), 1))
    for side, action in zip(*np.divmod(order.T, len(room)), strict=True):
        taken = np.minimum(waiting[cuts, side], left[cuts, action])
        costs += taken * risks[cuts, side, action]
        waiting[cuts, side] -= taken
        left[cuts, action] -= taken
    return costs
