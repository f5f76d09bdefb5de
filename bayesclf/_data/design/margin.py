"""Basis functions of one variable, as a table of their values. A `Smooth` is made of these."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bayesclf._core.numerics import Array
from bayesclf._data.design.term import Encoder, Term
from bayesclf._data.design.variable import Variable
from bayesclf._data.lazy import Ranges
from bayesclf._data.schema import is_unseen


@dataclass(frozen=True)
class Margin(Term):
    """The functions are straight between knots, and level beyond the first and the last."""

    variables: tuple[Variable]
    knots: Array  # rising; for a category, the positions of its levels
    table: Array  # (knot + 1, function), whose last row is for a missing cell

    kind = "margin"

    @property
    def variable(self) -> Variable:
        return self.variables[0]

    @property
    def width(self) -> int:
        return self.table.shape[1]

    @property
    def label(self) -> str:
        return self.variable.label

    def encoder(self, ranges: Ranges) -> Encoder:
        return self.values

    def values(self, block: Array) -> Array:
        """(row, function), from some rows of the table."""
        return self.at(self.variable.values(block))

    def at(self, values: Array) -> Array:
        """(value, function), at some values of the variable."""
        places = np.interp(values, self.knots, np.arange(len(self.knots)))
        places[np.isnan(values)] = len(self.knots)
        left = places.astype(int)
        found = self._rises.take(left, axis=0)
        found *= (places - left)[:, None]
        found += self.table.take(left, axis=0)
        if self.variable.has_levels:
            found[is_unseen(values)] = 0.0  # the mean over the levels
        return found

    @cached_property
    def _rises(self) -> Array:
        """From each row of the table to the next."""
        return np.diff(self.table, axis=0, append=0.0)
