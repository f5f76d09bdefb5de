"""Numbers as people write them, with a decimal point or a decimal comma."""

import re
from typing import NamedTuple

from bayesclf._io.tables.grid import Cell

_GROUP_SPACES = " '\u00a0\u2009\u202f\u2019"
_UNIT = "[$\u20ac\u00a3\u00a5%]"
_WITH_UNIT = re.compile(rf"([+-]?)(?:({_UNIT})\s*(.+)|(.+?)\s*({_UNIT}))")
_INFINITY = re.compile(r"[+-]?inf(inity)?", re.IGNORECASE)


def _pattern(decimal: str, group: str) -> re.Pattern[str]:
    grouped = rf"[1-9]\d{{0,2}}(?:[{group}{_GROUP_SPACES}]\d{{3}})+"
    digits = rf"(?:(?:\d+|{grouped})(?:[{decimal}]\d*)?|[{decimal}]\d+)"
    return re.compile(rf"[+-]?{digits}(?:[eE][+-]?\d+)?", re.ASCII)


# The typographic minus, and the full-width digits and signs of East Asian keyboards
_TO_ASCII = {0x2212: "-"} | {code: chr(code - 0xFEE0) for code in range(0xFF0B, 0xFF1A)}
_POINT, _COMMA = _pattern(".", ","), _pattern(",", ".")
_FROM_POINT = str.maketrans("", "", "," + _GROUP_SPACES)
_FROM_COMMA = str.maketrans(",", ".", "." + _GROUP_SPACES)

# For cells on lines of their own. A plain number is no code, so has no leading zero or 16 digits.
_PLAIN = r"-?(?:0|[1-9]\d{0,14})(?:\.\d+)?(?:[eE][+-]?\d+)?"
NOT_PLAIN = re.compile(rf"^(?!{_PLAIN}$).*", re.ASCII | re.MULTILINE)
PROVES_POINT = re.compile(
    rf"^(?!-?[1-9]\d{{0,2}}\.\d{{3}}(?!\d))(?=.*\.){_PLAIN}$", re.ASCII | re.MULTILINE
)


class Reading(NamedTuple):
    """A cell's value with a decimal point and with a decimal comma; None where it is no number."""

    point: float | None
    comma: float | None
    unit: str = ""

    @property
    def is_number(self) -> bool:
        return self.point is not None or self.comma is not None

    @property
    def proves(self) -> str | None:
        """The decimal mark, if only one fits."""
        if (self.point is None) == (self.comma is None):
            return None
        return "." if self.comma is None else ","

    @property
    def is_ambiguous(self) -> bool:
        return self.proves is None and self.point != self.comma

    def value(self, decimal: str) -> float | None:
        number = self.point if decimal == "." else self.comma
        return number / 100 if number is not None and self.unit == "%" else number


def read_number(cell: Cell) -> Reading:
    if isinstance(cell, float):
        return Reading(cell, cell)
    text, unit = cell if cell.isascii() else cell.translate(_TO_ASCII), ""
    if text.startswith("(") and text.endswith(")"):  # an accountant's minus
        text = f"-{text[1:-1]}"
    if not text[-1:].isdigit() or not text[:1].isdigit():
        if _INFINITY.fullmatch(text):
            return Reading(float(text), float(text))
        if match := _WITH_UNIT.fullmatch(text):
            text, unit = match[1] + (match[3] or match[4]), match[2] or match[5]
    return Reading(
        float(text.translate(_FROM_POINT)) if _POINT.fullmatch(text) else None,
        float(text.translate(_FROM_COMMA)) if _COMMA.fullmatch(text) else None,
        unit,
    )
