"""A column that is added to the log-odds as it is."""

from dataclasses import dataclass

from bayesclf._data.design.factors import Factor
from bayesclf._data.design.term import Encoder, Offset
from bayesclf._data.lazy import Ranges


@dataclass(frozen=True)
class ColumnOffset(Offset):
    factors: tuple[Factor]  # a number, whose mean fills in a missing cell

    kind, width = "offset", 1

    @property
    def label(self) -> str:
        return f"offset({self.factors[0].label})"

    def encoder(self, ranges: Ranges) -> Encoder:
        return self.factors[0].imputed
