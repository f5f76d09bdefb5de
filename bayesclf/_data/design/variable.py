"""A column as other terms read it: as it is, or after some functions of one number."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from bayesclf._core.numerics import Array
from bayesclf._data.design.term import Encoder, Term
from bayesclf._data.lazy import Ranges
from bayesclf._data.schema import is_unseen

DAYS_IN_A_YEAR = 365.2425
_FIRST_MONDAY = 4  # in days since the start of 1970, as a table holds dates

FUNCTIONS: dict[str, Callable[[Array], Array]] = {
    "log": np.log,
    "log1p": np.log1p,
    "sqrt": np.sqrt,
    "season": lambda days: days % DAYS_IN_A_YEAR,
    "weekday": lambda days: np.floor(days - _FIRST_MONDAY) % 7,
    "hour": lambda days: days % 1 * 24,
}


@dataclass(frozen=True)
class Variable(Term):
    functions: str = ""  # their names, innermost first, with spaces between

    kind, width = "variable", 1

    @property
    def column(self) -> int:
        return int(self.columns[0])

    @property
    def has_levels(self) -> bool:
        return self.column in self.schema.levels

    @property
    def label(self) -> str:
        label = self.schema.name(self.column)
        for name in self.functions.split():
            label = f"{name}({label})"
        return label

    def values(self, block: Array) -> Array:
        """(row,), from some rows of the table."""
        values = block[:, self.column]
        for name in self.functions.split():
            values = FUNCTIONS[name](values)
        return values

    def is_empty(self, values: Array) -> Array:
        """Which of its values are missing cells. A level that training never saw is not one."""
        return np.isnan(values) & ~is_unseen(values) if self.has_levels else np.isnan(values)

    def encoder(self, ranges: Ranges) -> Encoder:
        return lambda block: self.values(block)[:, None]
