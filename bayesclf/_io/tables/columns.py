"""Deciding what each column of cells holds: numbers, booleans or text."""

from collections import Counter
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Literal

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from bayesclf._core.errors import InputError, named, quote, warn
from bayesclf._core.numerics import Array
from bayesclf._data.text_patterns import CODE, FEW_VALUES, LETTERED_CODE, words_are_strays
from bayesclf._io.tables.grid import untagged
from bayesclf._io.tables.numbers import PlainNumbers, Readings, matches, read_numbers

# No category is called these.
_ALWAYS_MISSING = {"", "?", "#n/a", "#na", "#nv", "#null!", "n/a", "n.a.", "nan", "<na>", "\\n"}
# Missing among numbers, but among words perhaps a region, a treatment or a test result.
_OFTEN_MISSING = {"na", "none", "null", "nil", "missing", "-", "--", "---", ".", "\u2013", "\u2014"}
_MEASUREMENT = r"[<>~]? ?[+-]?[0-9][0-9.,]* ?\pL{1,6}"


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
    required: Collection[str] = ()
    loss_columns: Collection[str] = ()  # which hold numbers, whether or not they are features
    # The other columns are left as text, and cannot cause a refusal.
    wanted: Callable[[str], bool] = lambda _: True

    def declares_missing(self, cells: pa.Array) -> Array:
        """Which cells are empty or among `missing`, where -999 also stands for -999.0."""
        found = _among(untagged(cells), ["", *self.missing])
        if self.missing_numbers:
            values = read_numbers(cells).likely_values(self.decimal)
            found |= np.isin(values, self.missing_numbers) & ~matches(cells, CODE.pattern)
        return found

    @property
    def named(self) -> list[str]:
        """The columns that the table must have."""
        return [*dict.fromkeys([*self.required, *self.text, *self.numeric])]

    def with_loss_columns(self) -> "Typing":
        """With those among the numeric and wanted columns."""
        if not (names := self.loss_columns):
            return self
        return replace(
            self,
            text=[name for name in self.text if name not in names],
            numeric=[*self.numeric, *names],
            wanted=lambda name: name in names or self.wanted(name),
        )

    def declares_text(self, name: str) -> bool:
        return name in self.text or name in self.levels

    @cached_property
    def missing_numbers(self) -> list[float]:
        values = read_numbers([*self.missing]).likely_values(self.decimal)
        return values[~np.isnan(values)].tolist()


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


def is_missing_word(cells: pa.Array) -> Array:
    return _among(pc.ascii_lower(cells), _ALWAYS_MISSING | _OFTEN_MISSING)


def _among(cells: pa.Array, words: Collection[str]) -> Array:
    return np.array(pc.is_in(cells, pa.array(words, pa.string())))


class Column:
    """The distinct cells of a column, and where they stand."""

    def __init__(self, name: str, cells: pa.ChunkedArray, lines: Array, typing: Typing) -> None:
        self.name, self.lines, self.typing = name, lines, typing
        encoded = cells.dictionary_encode().combine_chunks()
        self.values, self.codes = encoded.dictionary, encoded.indices.to_numpy()
        self.empty = typing.declares_missing(self.values)
        self.marked = is_missing_word(self.values) & ~self.empty
        self.missing_words = set(self.values.filter(self.marked).to_pylist())
        self.filled = ~(self.empty | self.marked)  # were this a column of numbers
        self.has_values = self.filled.any()

    @cached_property
    def readings(self) -> Readings:
        return read_numbers(pc.if_else(self.filled, self.values, ""))

    @cached_property
    def is_numeric(self) -> bool:
        if self.typing.declares_text(self.name) or self._is_boolean:
            return False
        if self.name in self.typing.numeric:
            return True
        if not self.has_values:
            # Nothing but "None" and "NA" is text, and nothing but "NA" is an empty column.
            words_too = any(word.lower() in _OFTEN_MISSING for word in self.missing_words)
            return len(self.missing_words) < 2 and not (words_too and self.typing.one_of_many)
        is_number = self.readings.is_number[self.filled]
        has_fractions = self.marks or self.readings.is_ambiguous.any()
        lettered = self._matching(LETTERED_CODE.pattern) & ~self.readings.is_number
        codes = 0 if has_fractions else int(lettered.sum())
        strays = words_are_strays(is_number, np.bincount(self.codes)[self.filled], codes)
        return bool(is_number.all() or strays) and not self._matching(CODE.pattern).any()

    @cached_property
    def marks(self) -> list[str]:
        """The decimal marks that cells prove, the commonest first."""
        proofs = np.select([self.readings.proves(mark) for mark in ".,"], [".", ","], "")
        return _by_frequency(proofs[proofs != ""])

    def numbers(self, conventions: Conventions, separator: str | None) -> Array:
        decimal = self.typing.decimal or self._decimal_mark(conventions, separator)
        numbers, units = self.readings.values(decimal), self.readings.units
        for commonest in _by_frequency(units[self.readings.is_number]):
            conventions.units.setdefault(self.name, commonest)
        wrong = self.filled & (np.isnan(numbers) | (units != conventions.units.get(self.name, "")))
        if wrong.any():
            raise InputError(
                f"Column {quote(self.name)} holds numbers, but has {self._show(wrong.argmax())}. "
                "Correct it, declare it with --missing, or keep the column as text with --text."
            )
        return _whole_if_possible(numbers)[self.codes]

    def categories(self, missing_elsewhere: set[str], conventions: Conventions) -> Any:
        if self._is_boolean:
            array = pd.arrays.BooleanArray(self._matching("(?i:true)"), ~self.filled)[self.codes]
            return array.to_numpy(dtype=bool) if self.filled.all() else array
        missing = self.empty.copy()
        for at in np.flatnonzero(self.marked).tolist():
            missing[at] = self._means_missing(at, missing_elsewhere, conventions)
        texts = pc.if_else(missing, None, untagged(self.values))
        if self.typing.declares_text(self.name):
            return pd.Categorical(np.array(texts))[self.codes]
        self._check_for_numbers()
        return pd.Series(np.array(texts)).take(self.codes).reset_index(drop=True)

    @cached_property
    def _is_boolean(self) -> bool:
        if self.typing.declares_text(self.name) or not self.has_values:
            return False
        return self._all_match("(?i:true|false)")

    def _matching(self, pattern: str) -> Array:
        return matches(self.values, pattern) & self.filled

    def _all_match(self, pattern: str) -> bool:
        return np.array_equal(self._matching(pattern), self.filled)

    def _show(self, at: Any) -> str:
        cell = untagged(self.values[at]).as_py()
        return f"{quote(cell)} on {named('line', self.lines[self.codes == at])}"

    def _decimal_mark(self, conventions: Conventions, separator: str | None) -> str:
        if self.marks:
            return conventions.marks.setdefault(self.name, self.marks[0])
        if self.name in conventions.marks or conventions.evidence == "sought":
            return conventions.marks.get(self.name, ".")
        if not (doubtful := self.readings.is_ambiguous).any():
            return conventions.file_mark or "."
        if conventions.evidence == "partial":
            raise MarkInDoubt
        if separator != ";" and conventions.file_mark != ",":
            doubtful &= self._matching(".*,.*")
        if doubtful.any() and (conventions.file_mark is None or self.typing.one_of_many):
            at, (point, comma, _) = doubtful.argmax(), self.readings
            raise InputError(
                f"Column {quote(self.name)} has {self._show(at)}, which could be "
                f"{point[at]:g} or {comma[at]:g}. Give the decimal mark with --decimal."
            )
        return conventions.file_mark or conventions.assumed.setdefault(self.name, ".")

    def _means_missing(self, at: int, elsewhere: set[str], conventions: Conventions) -> bool:
        word = self.values[at].as_py()
        if self.name in self.typing.text:
            return False
        if self.name in self.typing.levels:
            return word not in self.typing.levels[self.name]
        if word.lower() in _ALWAYS_MISSING:
            return True
        among_codes = word == "NA" and self._all_match("[A-Z]{2,5}")
        missing = word in elsewhere and not among_codes and not self.empty.any()
        conventions.words[self.name, word] = missing
        if missing:
            remedy = "is read as missing, as among the numbers. To keep it as text, use --text"
        else:
            remedy = f"is kept as text. If it means missing, use --missing {word}"
        warn(f"In column {quote(self.name)}, {self._show(at)} {remedy}.")
        return missing

    def _check_for_numbers(self) -> None:
        """Measurements must not become categories unnoticed."""
        if self.filled.sum() <= FEW_VALUES:
            return
        subject = f"Column {quote(self.name)} is read as text because of"
        if self.readings.is_number[self.filled].all():
            code = self._matching(CODE.pattern).argmax()
            warn(f"{subject} {self._show(code)}. If it holds amounts, use --numeric.")
        elif self._all_match(_MEASUREMENT):
            warn(f"{subject} {self._show(self.filled.argmax())}. Remove any units.")


def _by_frequency(values: Array) -> list[str]:
    return [value for value, _ in Counter(values.tolist()).most_common()]


def _whole_if_possible(numbers: Array) -> Array:
    for some in (numbers[:100], numbers):  # the first few usually settle it
        if not (np.array_equal(some, np.trunc(some)) and (np.abs(some) < 2**53).all()):
            return numbers
    return numbers.astype(np.int64)


def type_columns(
    cells: Mapping[str, pa.ChunkedArray | PlainNumbers],
    lines: Array,
    separator: str | None,
    typing: Typing,
    conventions: Conventions,
) -> dict[str, Any]:
    typed, columns, missing = dict.fromkeys(cells), [], set()
    for name, own in cells.items():
        if isinstance(own, PlainNumbers):
            typed[name], conventions.units[name] = _whole_if_possible(own.values), ""
            missing |= own.words
            if own.mark:
                conventions.marks[name] = own.mark
                conventions.proven.add(own.mark)
        elif typing.wanted(name):
            columns.append(column := Column(name, own, lines, typing))
            if column.is_numeric and column.has_values:
                missing |= column.missing_words
                conventions.proven.update(column.marks)
        else:
            typed[name] = untagged(own).to_pandas()
    for column in columns:
        if column.is_numeric:
            typed[column.name] = column.numbers(conventions, separator)
        else:
            typed[column.name] = column.categories(missing, conventions)
    return typed
