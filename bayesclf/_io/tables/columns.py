"""Deciding what each column of cells holds: numbers, booleans or text."""

import re
from collections import Counter
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal

import numpy as np
import pandas as pd

from bayesclf._core.errors import InputError, named, quote, warn
from bayesclf._core.numerics import Array
from bayesclf._data import text_patterns
from bayesclf._data.labels import label_to_str
from bayesclf._io.tables.grid import Cell
from bayesclf._io.tables.numbers import NOT_PLAIN, PROVES_POINT, Reading, read_number

# No category is called these.
_ALWAYS_MISSING = {"", "?", "#n/a", "#na", "#nv", "#null!", "n/a", "n.a.", "nan", "<na>", "\\n"}
# Missing among numbers, but among words perhaps a region, a treatment or a test result.
_OFTEN_MISSING = {"na", "none", "null", "nil", "missing", "-", "--", "---", ".", "\u2013", "\u2014"}
_BOOLEANS = {"true": True, "false": False}
_MEASUREMENT = re.compile(r"[<>~]? ?[+-]?[0-9][0-9.,]* ?[^\W\d_]{1,6}")


@dataclass(frozen=True)
class Typing:
    """What the user, or a fitted model, says about the columns."""

    decimal: str | None = None
    missing: Collection[str] = ()
    text: Collection[str] = ()
    numeric: Collection[str] = ()
    # Text columns of a fitted model. Among them, a word for "missing" is so unless it is a level.
    levels: Mapping[str, Collection[Any]] = field(default_factory=dict)
    # Whether other files hold more of these rows, and may show what this one leaves in doubt
    one_of_many: bool = False

    def declares_missing(self, cell: Cell) -> bool:
        """Whether a cell is empty or one of `missing`, where -999 also stands for -999.0."""
        if cell == "" or not self.missing:
            return cell == ""
        if label_to_str(cell) in self.missing:
            return True
        is_code = text_patterns.CODE.fullmatch(str(cell))
        return not is_code and self._value(cell) in self.missing_numbers

    @cached_property
    def missing_numbers(self) -> set[float]:
        return {value for word in self.missing if (value := self._value(word)) is not None}

    def _value(self, cell: Cell) -> float | None:
        reading = read_number(cell)
        return reading.value(reading.proves or self.decimal or ".")


@dataclass
class Conventions:
    """How the lines read so far write their numbers, which later lines must keep to."""

    # Whether the cells that prove a decimal mark are all in, are being sought, or may yet come
    evidence: Literal["complete", "sought", "partial"] = "complete"
    marks: dict[str, str] = field(default_factory=dict)  # proven, by column
    units: dict[str, str] = field(default_factory=dict)
    proven: set[str] = field(default_factory=set)  # the decimal marks that any cell has shown
    assumed: dict[str, str] = field(default_factory=dict)  # by column, marks that nothing showed
    words: dict[tuple[str, str], bool] = field(default_factory=dict)  # whether taken for missing

    @property
    def file_mark(self) -> str | None:
        return min(self.proven) if len(self.proven) == 1 else None


class MarkInDoubt(Exception):
    """A cell's value depends on its decimal mark, which later lines may still show."""


def is_missing_word(cell: Cell) -> bool:
    return isinstance(cell, str) and cell.lower() in _ALWAYS_MISSING | _OFTEN_MISSING


class Column:
    """The distinct cells of a column, and where they stand."""

    def __init__(self, name: str, cells: list[Cell], lines: list[int], typing: Typing) -> None:
        self.name, self.lines, self.typing = name, lines, typing
        positions: dict[Cell, int] = {}
        self.codes = np.array([positions.setdefault(c, len(positions)) for c in cells], dtype=int)
        self.values = list(positions)
        self.empty = np.array([typing.declares_missing(value) for value in self.values], dtype=bool)
        self.marked = np.array([is_missing_word(value) for value in self.values], dtype=bool)
        self.marked &= ~self.empty

    @cached_property
    def readings(self) -> dict[int, Reading]:
        """Of the values that are not missing, were this a column of numbers."""
        filled = np.flatnonzero(~(self.empty | self.marked)).tolist()
        return {at: read_number(self.values[at]) for at in filled}

    @cached_property
    def is_boolean(self) -> bool:
        if self._is_declared_text or not self.readings:
            return False
        return all(str(self.values[at]).lower() in _BOOLEANS for at in self.readings)

    @cached_property
    def is_numeric(self) -> bool:
        if self._is_declared_text or self.is_boolean:
            return False
        if self.name in self.typing.numeric:
            return True
        is_number = np.array([reading.is_number for reading in self.readings.values()], dtype=bool)
        counts = np.bincount(self.codes, minlength=len(self.values))[list(self.readings)]
        if not (is_number.all() or text_patterns.words_are_strays(is_number, counts)):
            return False
        if not self.readings:
            # Nothing but "None" and "NA" is text, and nothing but "NA" is an empty column.
            words_too = any(str(word).lower() in _OFTEN_MISSING for word in self.missing_words)
            return self.marked.sum() < 2 and not (words_too and self.typing.one_of_many)
        return self._code is None

    @property
    def decimal_marks(self) -> Counter[str]:
        return Counter(mark for reading in self.readings.values() if (mark := reading.proves))

    @property
    def missing_words(self) -> set[Cell]:
        return {self.values[at] for at in np.flatnonzero(self.marked)}

    @property
    def has_numbers(self) -> bool:
        return bool(self.readings)

    def numbers(self, conventions: Conventions, separator: str | None) -> Any:
        decimal = self.typing.decimal or self._decimal_mark(conventions, separator)
        units = Counter(reading.unit for reading in self.readings.values() if reading.is_number)
        unit = conventions.units.setdefault(self.name, units.most_common(1)[0][0]) if units else ""
        numbers = np.full(len(self.values), np.nan)
        for at, reading in self.readings.items():
            number = reading.value(decimal)
            if number is None or reading.unit != unit:
                raise InputError(
                    f"Column {quote(self.name)} holds numbers, but has {self._show(at)}. Correct "
                    f"it, declare it with --missing, or keep the column as text with --text."
                )
            numbers[at] = number
        return _whole_if_possible(numbers)[self.codes]

    def booleans(self) -> Any:
        values = [_BOOLEANS.get(str(value).lower()) for value in self.values]
        array = pd.array(values, dtype="boolean")[self.codes]
        return array if None in values else array.to_numpy(dtype=bool)

    def text(self, missing_elsewhere: set[Cell], conventions: Conventions) -> Any:
        texts: list[str | None] = [label_to_str(value) for value in self.values]
        for at in np.flatnonzero(self.empty | self.marked).tolist():
            if self.empty[at] or self._means_missing(at, missing_elsewhere, conventions):
                texts[at] = None
        cells = np.array(texts, dtype=object)[self.codes]
        if self._is_declared_text:
            return pd.Categorical(cells)
        self._check_for_numbers()
        return cells

    @property
    def _is_declared_text(self) -> bool:
        return self.name in self.typing.text or self.name in self.typing.levels

    @cached_property
    def _code(self) -> int | None:
        """A value that would be harmed as a number, such as 007."""
        texts = ((at, self.values[at]) for at in self.readings)
        return next(
            (at for at, v in texts if isinstance(v, str) and text_patterns.CODE.fullmatch(v)), None
        )

    def _show(self, at: int) -> str:
        lines = [self.lines[row] for row in np.flatnonzero(self.codes == at)]
        return f"{quote(self.values[at])} on {named('line', lines)}"

    def _decimal_mark(self, conventions: Conventions, separator: str | None) -> str:
        if marks := self.decimal_marks:
            return conventions.marks.setdefault(self.name, marks.most_common(1)[0][0])
        if self.name in conventions.marks or conventions.evidence == "sought":
            return conventions.marks.get(self.name, ".")
        for at, reading in self.readings.items():
            if not reading.is_ambiguous:
                continue
            if conventions.evidence == "partial":
                raise MarkInDoubt
            commas = separator == ";" or "," in str(self.values[at]) or conventions.file_mark == ","
            if commas and (conventions.file_mark is None or self.typing.one_of_many):
                raise InputError(
                    f"Column {quote(self.name)} has {self._show(at)}, which could be "
                    f"{reading.point:g} or {reading.comma:g}. Give the decimal mark with --decimal."
                )
            if conventions.file_mark is None:
                conventions.assumed[self.name] = "."
        return conventions.file_mark or "."

    def _means_missing(
        self, at: int, missing_elsewhere: set[Cell], conventions: Conventions
    ) -> bool:
        word = str(self.values[at])
        if self.name in self.typing.text:
            return False
        if self.name in self.typing.levels:
            return word not in self.typing.levels[self.name]
        if word.lower() in _ALWAYS_MISSING:
            return True
        others = [str(self.values[other]) for other in self.readings]
        among_codes = word == "NA" and all(re.fullmatch("[A-Z]{2,5}", other) for other in others)
        missing = word in missing_elsewhere and not among_codes and not self.empty.any()
        conventions.words[self.name, word] = missing
        if missing:
            remedy = "is read as missing, as among the numbers. To keep it as text, use --text"
        else:
            remedy = f"is kept as text. If it means missing, use --missing {word}"
        warn(f"In column {quote(self.name)}, {self._show(at)} {remedy}.")
        return missing

    def _check_for_numbers(self) -> None:
        """Measurements must not become categories unnoticed."""
        if len(self.readings) <= text_patterns.FEW_VALUES:
            return
        subject = f"Column {quote(self.name)} is read as text because of"
        if self._code is not None and all(r.is_number for r in self.readings.values()):
            warn(f"{subject} {self._show(self._code)}. If it holds amounts, use --numeric.")
        elif all(_MEASUREMENT.fullmatch(str(self.values[at])) for at in self.readings):
            warn(f"{subject} {self._show(next(iter(self.readings)))}. Remove any units.")


@dataclass(frozen=True)
class PlainColumn:
    """Numbers as programs write them, which can be read all at once and in only one way."""

    name: str
    values: Array
    decimal_marks: Counter[str]
    missing_words: set[Cell]

    is_numeric = has_numbers = True

    @classmethod
    def read(
        cls, name: str, cells: list[Any], typing: Typing, conventions: Conventions
    ) -> "PlainColumn | None":
        """None unless `Column` would surely find the same."""
        commas = "," in (typing.decimal, conventions.marks.get(name)) or conventions.units.get(name)
        if commas or name in typing.text or name in typing.levels or set(map(type, cells)) != {str}:
            return None
        lines = "\n".join(cells)
        others = set(NOT_PLAIN.findall(lines))
        words: set[Cell] = {word for word in others if not typing.declares_missing(word)}
        if lines.count("\n") >= len(cells) or not all(map(is_missing_word, words)):
            return None
        proves_point = bool(PROVES_POINT.search(lines))
        if "." in lines and not proves_point:
            return None
        values = np.array(["nan" if c in others else c for c in cells] if others else cells, float)
        if np.isnan(values).all() or np.isin(values, [*typing.missing_numbers]).any():
            return None
        return cls(name, values, Counter(["."] if proves_point else []), words)

    def numbers(self, conventions: Conventions, separator: str | None) -> Any:
        conventions.units[self.name] = ""
        conventions.marks.update([(self.name, mark) for mark in self.decimal_marks])
        return _whole_if_possible(self.values)


def _whole_if_possible(numbers: Array) -> Array:
    whole = (np.abs(numbers) < 2**53).all() and (numbers == np.round(numbers)).all()
    return numbers.astype(np.int64) if whole else numbers


def type_columns(
    cells: Mapping[str, list[Cell]],
    lines: list[int],
    separator: str | None,
    typing: Typing,
    conventions: Conventions,
) -> dict[str, Any]:
    columns = [
        PlainColumn.read(name, column, typing, conventions) or Column(name, column, lines, typing)
        for name, column in cells.items()
    ]
    numeric = [column for column in columns if column.is_numeric]
    conventions.proven |= {mark for column in numeric for mark in column.decimal_marks}
    missing = {word for column in numeric if column.has_numbers for word in column.missing_words}

    def typed(column: Column | PlainColumn) -> Any:
        if isinstance(column, PlainColumn) or column.is_numeric:
            return column.numbers(conventions, separator)
        return column.booleans() if column.is_boolean else column.text(missing, conventions)

    return {column.name: typed(column) for column in columns}
