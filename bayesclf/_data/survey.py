"""A first look at the columns, for a classifier that takes any table as it is.

It finds dates, durations, numbers stored as text, and columns with too many values to be levels.
The surveys of partitions merge, so that Dask's rows are read just as they would be in memory.
"""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field
from itertools import islice
from typing import Self

import numpy as np
import pandas as pd

from bayesclf._core import limits
from bayesclf._core.errors import InputError, quote, warn
from bayesclf._data import text_patterns
from bayesclf._data.dates import days, forms, text
from bayesclf._data.dates.style import DateStyle, offset_zone
from bayesclf._data.levels import are_measurements, is_number, refuse_numbers_as_text
from bayesclf._data.source import Source

_MOST_VALUES = limits.LEVELS.most + 1
_COMPACT_DATES = 16000101, 99991231  # as a CSV reader gives 20140105


@dataclass(frozen=True)
class Findings:
    """By the positions of the columns."""

    dates: Mapping[int, DateStyle] = field(default_factory=dict)
    durations: Collection[int] = ()
    numbers: Collection[int] = ()  # that are stored as text
    crowded: Collection[int] = ()  # with more values than a column may have levels

    @property
    def numeric(self) -> set[int]:
        return {*self.dates, *self.durations, *self.numbers}


@dataclass(frozen=True)
class _Column:
    """What some rows show of a column. Of its distinct values, only so many are kept."""

    # Of "dates", "durations", "numbers", "compact dates", "category" and "text"
    types: frozenset[str] = frozenset()
    dates: frozenset[str] = frozenset()
    numbers: frozenset[str] = frozenset()
    words: frozenset[str] = frozenset()
    written_days: frozenset[str] = frozenset()  # all of them
    zones: frozenset[str] = frozenset()
    offsets: frozenset[int] = frozenset()

    def merged(self, other: Self) -> Self:
        both = {name: own | getattr(other, name) for name, own in vars(self).items()}
        both |= {name: _some(both[name]) for name in ("dates", "numbers", "words")}
        return type(self)(**both)

    @property
    def values(self) -> list[str]:
        return sorted(self.dates | self.numbers | self.words)

    @property
    def holds_dates(self) -> bool:
        if "dates" in self.types:
            return True
        is_undeclared = self.types <= {"text", "compact dates"}
        return is_undeclared and forms.are_enough(len(self.dates), len(self.values))


@dataclass(frozen=True)
class Survey:
    names: Mapping[int, str]
    columns: Mapping[int, _Column]

    @classmethod
    def of(cls, source: Source, skipped: Collection[int]) -> Self:
        wanted = [] if source.is_sparse else sorted({*range(source.width)} - {*skipped})
        names = {at: source.names[at] if source.names else f"x{at}" for at in wanted}
        return cls(names, {at: _survey(source.cells.iloc[:, at], names[at]) for at in wanted})

    def merged(self, other: Self) -> Self:
        columns = {at: own.merged(other.columns[at]) for at, own in self.columns.items()}
        return type(self)(self.names, columns)

    def findings(self) -> Findings:
        dates, durations, numbers, crowded = {}, [], [], []
        for at, column in self.columns.items():
            name, values = self.names[at], column.values
            if column.holds_dates:
                dates[at] = _date_style(column, name)
            elif "durations" in column.types:
                durations.append(at)
            elif "text" in column.types and _are_plain_numbers(values):
                numbers.append(at)
            elif len(values) >= _MOST_VALUES and "numbers" not in column.types:
                _leave_out(column, name)
                crowded.append(at)
        return Findings(dates, durations, numbers, crowded)


def _some(values: Iterable[str]) -> frozenset[str]:
    return frozenset(islice(values, _MOST_VALUES))


def _survey(cells: pd.Series, name: str) -> _Column:
    if cells.dtype.kind in "biuf":
        return _survey_numbers(cells, name)
    if isinstance(cells.dtype, pd.CategoricalDtype):
        return _Column(frozenset({"category"}), words=_some(map(repr, cells.dropna().unique())))
    if (times := days.typed_times(cells)) is None:
        return _survey_text(days.distinct_texts(cells, name)[1], "text")
    if times.dtype.kind == "m":
        return _Column(frozenset({"durations"}))
    if times.dt.tz is None:
        return _Column(frozenset({"dates"}))
    import pyarrow as pa

    # Arrow has one name for a zone, whichever library it comes from.
    return _Column(frozenset({"dates"}), zones=frozenset({pa.array(times.iloc[:1]).type.tz}))


def _survey_numbers(cells: pd.Series, name: str) -> _Column:
    """They are dates only if every one is a day of the calendar, such as 20140105."""
    low, high = _COMPACT_DATES
    # The first rows clear nearly every column.
    for some in (cells.iloc[:100], cells):
        values = some.to_numpy(dtype=float, na_value=np.nan)
        if ((values < low) | (values > high) | (np.floor(values) < values)).any():
            return _Column(frozenset({"numbers"}))
    column = _survey_text(days.distinct_texts(cells, name)[1], "compact dates")
    if column.numbers or np.isnat(text.read_days([*column.written_days], {})).any():
        return _Column(frozenset({"numbers"}))
    return column


def _survey_text(values: list[str], kind: str) -> _Column:
    dates, others, written_days, times = [], list[str](), set(), set()
    for value in values:
        # With so many other values, it is no column of dates.
        if len(others) < _MOST_VALUES and (written := text.split(value)):
            dates.append(value)
            written_days.add(written.day)
            times.add(written.time)
        else:
            others.append(value)
    read = filter(None, map(text.read_time, times))
    return _Column(
        types=frozenset({kind}),
        dates=_some(dates),
        numbers=_some(value for value in others if is_number(value)),
        words=_some(value for value in others if not is_number(value)),
        written_days=frozenset(written_days),
        offsets=frozenset(time.offset for time in read if time.offset is not None),
    )


def _are_plain_numbers(values: list[str]) -> bool:
    has_codes = any(text_patterns.CODE.fullmatch(value) for value in values)
    return not has_codes and are_measurements(values)


def _leave_out(column: _Column, name: str) -> None:
    if "category" not in column.types:
        values = column.values
        refuse_numbers_as_text(values, np.ones(len(values)), name, lambda _: "some rows")
    warn(
        f"Column {quote(name)} has more than {limits.LEVELS.most:,} different values, as an "
        "identifier does, and is ignored. Drop it, or to use it merge its rare levels."
    )


def _date_style(column: _Column, name: str) -> DateStyle:
    _check_short_years(sorted(filter(text.has_short_year, column.written_days)), name)
    if words := sorted(filter(days.is_word, column.words)):
        days.warn_of_words(words, name)
    zone = None
    if column.zones:
        zone = min(column.zones)
    elif column.offsets:
        # Offsets name no zone. Where summer time makes two, this is the standard time.
        zone = offset_zone(min(column.offsets))
    return DateStyle(zone, text.proven_orders(column.written_days), tuple(words))


def _check_short_years(written: list[str], name: str) -> None:
    if text.seem_year_first(written):
        raise InputError(
            f"Column {quote(name)} has dates such as {quote(written[0])}, in which the year may "
            "come first or last. Write the years in full, or convert the column with "
            "pandas.to_datetime(..., format=...)."
        )
    found = text.read_days(written, text.proven_orders(written))
    if (future := found.astype("datetime64[Y]") > np.datetime64("today", "Y")).any():
        at = future.argmax()
        warn(
            f"Column {quote(name)} has years of two digits, so {quote(written[at])} is read as "
            f"{found[at].astype('datetime64[D]')}. If that is wrong, write the years in full."
        )
