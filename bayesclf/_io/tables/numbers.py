"""Numbers as people write them, with a decimal point or a decimal comma."""

from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from bayesclf._core.numerics import Array
from bayesclf._io.tables.grid import NUMBER_TAG, untagged

_GROUP_SPACES = " '\u00a0\u2009\u202f\u2019"
_UNITS = "$\u20ac\u00a3\u00a5%"
_WITH_UNIT = rf"^([+-]?)(?:[{_UNITS}][\s\pZ]*(.+)|(.+?)[\s\pZ]*[{_UNITS}])$"
# The typographic minus, and the full-width digits and signs of East Asian keyboards
_TO_ASCII = {0x2212: "-"} | {code: chr(code - 0xFEE0) for code in range(0xFF0B, 0xFF1A)}


class PlainNumbers(NamedTuple):
    """A column that can be read in only one way, and so need not be kept as text."""

    values: Array
    mark: str  # the decimal mark that they prove, or ""
    words: set[str]  # that stand for missing cells


class Readings(NamedTuple):
    """Each cell's value with a decimal point and with a decimal comma; NaN for no number."""

    point: Array
    comma: Array
    units: Array

    @property
    def is_number(self) -> Array:
        return ~(np.isnan(self.point) & np.isnan(self.comma))

    @property
    def is_ambiguous(self) -> Array:
        return (self.point < self.comma) | (self.point > self.comma)

    def proves(self, mark: str) -> Array:
        """Where only this decimal mark fits."""
        return self.is_number & np.isnan(self.comma if mark == "." else self.point)

    def values(self, mark: str) -> Array:
        return (self.point if mark == "." else self.comma) / np.where(self.units == "%", 100, 1)

    def likely_values(self, mark: str | None = None) -> Array:
        """With the mark that each cell proves, or else with this one."""
        commas = ~self.proves(".") if mark == "," else self.proves(",")
        return np.where(commas, self.values(","), self.values("."))


def matches(cells: pa.Array, pattern: str) -> Array:
    return np.array(pc.match_substring_regex(cells, f"^(?:{pattern})$"))


def read_numbers(cells: Any) -> Readings:
    if not isinstance(cells, pa.Array):
        cells = pa.array(cells, pa.string())
    if not pc.all(pc.string_is_ascii(cells), min_count=0).as_py():
        cells = pa.array([cell.translate(_TO_ASCII) for cell in cells.to_pylist()])
    cells = pc.replace_substring_regex(cells, r"^\((.*)\)$", r"-\1")  # an accountant's minus
    units = np.full(len(cells), "", dtype="U1")
    if matches(cells, _WITH_UNIT).any():
        for unit in _UNITS:
            units[np.array(pc.match_substring(cells, unit))] = unit
        cells = pc.replace_substring_regex(cells, _WITH_UNIT, r"\1\2\3")
    return Readings(_read(cells, ".", ","), _read(cells, ",", "."), units)


def _read(cells: pa.Array, mark: str, group: str) -> Array:
    groups = f"[{group}{_GROUP_SPACES}]"
    digits = rf"(?:\d+|[1-9]\d{{0,2}}(?:{groups}\d{{3}})+)(?:[{mark}]\d*)?|[{mark}]\d+"
    fits = matches(cells, rf"[+-]?(?:(?:{digits})(?:[eE][+-]?\d+)?|(?i:inf|infinity))")
    plain = pc.replace_substring_regex(cells.filter(fits), rf"^\+|{groups}", "")
    values = np.full(len(cells), np.nan)
    values[fits] = pc.replace_substring(plain, ",", ".").cast(pa.float64())
    tagged = np.array(pc.starts_with(cells, NUMBER_TAG))
    values[tagged] = untagged(cells.filter(tagged)).cast(pa.float64())
    return values
