"""Losses, shares of the rows and names, as the person who decides would say them."""

from dataclasses import dataclass
from typing import Any, Self

from bayesclf._app.pages.formatting import number, percent, quoted
from bayesclf._app.report.inputs import ReportInputs
from bayesclf.plots._canvas import short

PER = 1_000  # rows
_NO_BREAK = "\u00a0"


@dataclass(frozen=True)
class Units:
    currency: str
    are_mistakes: bool  # as losses are if none were given, whatever the currency

    @classmethod
    def of(cls, inputs: ReportInputs) -> Self:
        if inputs.loss is None:
            return cls("", are_mistakes=True)
        return cls((inputs.request.currency or "").strip(), are_mistakes=False)

    def amount(self, value: float) -> str:
        """As in "$1,200", "1,200 EUR" or a bare number."""
        size = abs(value)
        if size >= 100 or size == 0 or (self.are_mistakes and size >= 10):
            digits = f"{size:,.0f}"
        elif self.currency and size >= 0.1:
            digits = f"{size:.2f}"
        else:
            digits = number(size, 2 if self.are_mistakes else 3)
        sign = "\u2212" if value < 0 else ""
        if self.currency[-1:].isalpha():
            return f"{sign}{digits}{_NO_BREAK}{self.currency}"
        return f"{sign}{self.currency}{digits}"

    def per_thousand(self, for_a_row: float) -> str:
        """With the word "mistakes", if that is what they are."""
        amount = self.amount(PER * for_a_row)
        return f"{amount} mistakes" if self.are_mistakes else amount


def named(label: Any) -> str:
    """In quotes, and short enough that the first page stays one sheet."""
    return quoted(short(label, 32))


def in_a_thousand(share: float) -> str:
    """A whole number, unless that would round to none or all."""
    rows = PER * share
    return f"{rows:,.1f}" if 0 < min(rows, PER - rows) < 10 and rows % 1 else f"{rows:,.0f}"


def chance(p: float) -> str:
    """As in "12%" or "16.7%", and with two digits if it is small."""
    if 0 < p < 0.01:
        return f"{number(100 * p, 2).rstrip('0').rstrip('.')}%"
    return percent(p).replace(".0%", "%")
