"""The penalty of the group lasso: the sum over groups of a rate times the group's length."""

from dataclasses import dataclass

import numpy as np

from bayesclf._core.numerics import Array, ratio


@dataclass(frozen=True)
class GroupPenalty:
    groups: Array  # (entry,): the number of each entry's group
    rates: Array  # (group,); 0 for a group that has no penalty

    def only(self, entries: Array) -> "GroupPenalty":
        """On the entries of a mask, which picks whole groups."""
        kept, groups = np.unique(self.groups[entries], return_inverse=True)
        return GroupPenalty(groups, self.rates[kept])

    def sums(self, values: Array) -> Array:
        return np.bincount(self.groups, values, len(self.rates))

    def lengths(self, vector: Array) -> Array:
        return np.sqrt(self.sums(vector**2))

    def change(self, vector: Array, step: Array) -> float:
        """What a step adds to the penalty, in a form that keeps its digits for a short step."""
        both = self.lengths(vector + step) + self.lengths(vector)
        return float(self.rates @ ratio(self.sums(step * (2 * vector + step)), both))

    def shrunk(self, vector: Array, times: Array | float) -> Array:
        """With each group shortened by so many times its rate, but not past zero."""
        lengths = self.lengths(vector)
        return vector * ratio(np.maximum(lengths - times * self.rates, 0.0), lengths)[self.groups]

    def steepest(self, vector: Array, gradient: Array) -> Array:
        """The steepest way up a function of this gradient less the penalty. It is 0 at the mode."""
        lengths = self.lengths(vector)
        away_from_zero = gradient - vector * ratio(self.rates, lengths)[self.groups]
        return np.where(lengths[self.groups] > 0, away_from_zero, self.shrunk(gradient, 1.0))
