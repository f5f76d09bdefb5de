"""Cells of a loss that name a column, as in `0.6*amount + 5`. They are parsed, never evaluated."""

import re
import unicodedata
from typing import NamedTuple

from bayesclf._core.errors import InputError, quote
from bayesclf._io.tables.numbers import read_numbers

# Whatever starts like a number; `read_numbers` judges the rest.
_NUMBER = r"[$€£¥]?\s*[.,]?\d(?:[\d.,'\u2019\s]*[\d.,])?(?:[eE][+-]?\d+)?\s*[%$€£¥]?"
_NAME = r"`[^`]+`|[^\W\d](?:[\w. ]*[\w.])?"
_TERMS = [
    re.compile(rf"\s*(?P<signs>(?:[+-]\s*){{0,2}}){term}\s*(?=[+-]|$)")
    for term in (
        rf"(?P<number>{_NUMBER})\s*\*\s*(?P<name>{_NAME})",
        rf"(?P<name>{_NAME})\s*\*\s*(?P<sign>[+-]?)\s*(?P<number>{_NUMBER})",
        rf"(?P<name>{_NAME})",
        rf"(?P<number>{_NUMBER})",
    )
]
# As word processors and other keyboards write them, outside a name in back-quotes
_OPERATORS = str.maketrans("\u2212\u2013\u00d7\u00b7\u00a0", "--** ")
_LONGEST = 500


class Multiple(NamedTuple):
    """The loss `factor * column + constant`."""

    factor: float
    column: str
    constant: float

    def __str__(self) -> str:
        name = self.column if self.column.isidentifier() else f"`{self.column}`"
        product = {1.0: name, -1.0: f"-{name}"}.get(self.factor, f"{self.factor:.15g}*{name}")
        if not self.constant:
            return product
        return f"{product} {'-' if self.constant < 0 else '+'} {abs(self.constant):.15g}"


class Written(NamedTuple):
    """A `Multiple` whose two numbers are still text, since other cells may show their mark."""

    factor: str
    column: str
    constant: str

    def read(self, mark: str | None) -> Multiple:
        """With this decimal mark, where a number does not show its own."""
        numbers = read_numbers([self.factor, self.constant])
        for at in numbers.is_ambiguous.nonzero()[0] if mark is None else ():
            raise InputError(
                f"The number {quote((self.factor, self.constant)[at])} beside "
                f"{quote(self.column)} could be {numbers.point[at]:g} or {numbers.comma[at]:g}. "
                "Write it without a thousands separator, or with a fourth decimal."
            )
        factor, constant = numbers.likely_values(mark).tolist()
        return Multiple(factor, self.column, constant)

    @property
    def has_comma(self) -> bool:
        return "," in self.factor + self.constant


def parse(cell: str, place: str) -> Written:
    """`place` says where the cell is, should it be refused."""
    terms = _terms(cell) if len(cell) <= _LONGEST else []
    products = [(number, name) for number, name in terms if name]
    constants = [number for number, name in terms if not name]
    numbers = read_numbers([number for number, _ in terms])
    if len(products) != 1 or len(constants) > 1 or not numbers.is_number.all():
        raise InputError(
            f"The loss {quote(cell)} {place} cannot be read. Give a number, or a number times one "
            "column plus a number, as in 0.6*amount + 5. Put a name with other signs in "
            "back-quotes, and make anything more a column of the data."
        )
    return Written(*products[0], constants[0] if constants else "0")


def _terms(cell: str) -> list[tuple[str, str]]:
    """The signed number and the column of each term; nothing at all if any cannot be read."""
    # An apostrophe keeps a spreadsheet from running the cell, and an equals sign is a habit.
    pieces = unicodedata.normalize("NFC", cell).strip().lstrip("'=").split("`")
    pieces[::2] = [piece.translate(_OPERATORS) for piece in pieces[::2]]
    text, terms, at = "`".join(pieces), [], 0
    while at < len(text):
        if not (match := next(filter(None, (term.match(text, at) for term in _TERMS)), None)):
            return []
        parts, at = match.groupdict(), match.end()
        sign = "-" if (parts["signs"] + parts.get("sign", "")).count("-") % 2 else ""
        terms.append((sign + parts.get("number", "1").strip(), parts.get("name", "").strip("`")))
    return terms
