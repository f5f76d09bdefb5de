"""Reading dates that are stored as text.

A value is cut into its day and its time. Each has few distinct values, even in a long column. The
day goes to pandas with the format of its form, so that nothing is guessed cell by cell.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from bayesclf._core.numerics import Array
from bayesclf._data.dates import forms

_DATE = re.compile(f"{forms.WEEKDAY}(?:({forms.DAY})({forms.TIME})|({forms.PERIOD}))")
_YEAR_AFTER_TIME = re.compile(r"(.* \d\d?) (\d\d:\d\d:\d\d.*) (\d{4})")  # as Unix writes it
_FIELD = re.compile(r"\d+|jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec")
_TIME = re.compile(
    r"\D+(?P<hour>[01]?\d|2[0-3])"
    r"(?:[:.h]?(?P<minute>[0-5]\d)(?:[:.]?(?P<second>[0-5]\d(?:[.,]\d+)?))?)?"
    r" ?(?:(?P<half>[ap])\.?m\.?)? ?(?P<utc>z|utc|gmt)?"
    r" ?(?:(?P<sign>[+-])(?P<hours>[01]?\d):?(?P<minutes>[0-5]\d)?)?"
)
_LEAST_DAYS_OF_MONTH = 20


class Written(NamedTuple):
    """In lower case. `time` is empty, or starts with whatever set it apart from the day."""

    day: str
    time: str


class Time(NamedTuple):
    microseconds: int  # since midnight
    offset: int | None  # in minutes east of Greenwich


def split(value: str) -> Written | None:
    """None unless it has the form of a date with a year."""
    value = value.strip().lower()
    if ":" in value and (late := _YEAR_AFTER_TIME.fullmatch(value)):
        value = late.expand(r"\1 \3 \2")
    if not (match := _DATE.fullmatch(value)):
        return None
    day, time, period = match.groups(default="")
    if time.startswith(":") and " " in day:
        return None  # in "Jan 5 10:30:00", the 10 is no year
    return Written(day or period, time)


def read_time(time: str) -> Time | None:
    """None if it is no time of day, or names a zone in letters, which may mean several."""
    if not time:
        return Time(0, None)
    if not (match := _TIME.fullmatch(time)):
        return None
    hour = int(match["hour"])
    if match["half"] and hour <= 12:
        hour = hour % 12 + (12 if match["half"] == "p" else 0)
    seconds = 3600 * hour + 60 * int(match["minute"] or 0)
    seconds_of_minute = float((match["second"] or "0").replace(",", "."))
    offset = 0 if match["utc"] else None
    if match["sign"]:
        offset = 60 * int(match["hours"]) + int(match["minutes"] or 0)
        offset = -offset if match["sign"] == "-" else offset
    return Time(round(1e6 * (seconds + seconds_of_minute)), offset)


def read_days(days: Sequence[str], day_first: Mapping[str, bool]) -> Array:
    """As datetime64, with NaT for one that does not exist. A period is its first day.

    `day_first` has an entry for each separator. Any that it lacks is taken to have the day first.
    """
    by_format: dict[str, dict[int, str]] = defaultdict(dict)
    for position, day in enumerate(days):
        own = _format(day)
        if "?" in own:
            own = own.replace("?", "%d %m" if day_first.get(separator(day), True) else "%m %d")
        by_format[own][position] = " ".join(_fields(day))
    found = np.empty(len(days), "datetime64[us]")
    for own, texts in by_format.items():
        parsed = pd.to_datetime([*texts.values()], format=own, errors="coerce")
        found[[*texts]] = parsed.as_unit("us").to_numpy()
    return found


def proven_orders(days: Iterable[str]) -> dict[str, bool]:
    """For each separator, whether the day comes first, as most numbers above 12 show."""
    votes = Counter[tuple[str, bool]]()
    for day in days:
        if has_open_order(day):
            first, second, _ = map(int, _fields(day))
            if max(first, second) > 12:
                votes[separator(day), first > 12] += 1
    return {mark: votes[mark, True] >= votes[mark, False] for mark, _ in sorted(votes)}


def has_open_order(day: str) -> bool:
    return "?" in _format(day)


def reads_two_ways(day: str) -> bool:
    return has_open_order(day) and len({*map(int, _fields(day)[:2])}) == 2


def has_short_year(day: str) -> bool:
    return "%y" in _format(day)


def seem_year_first(days: Collection[str]) -> bool:
    """Whether, in dates such as 14-01-25, the last number behaves as the day of a month does."""
    fields = [_fields(day) for day in days if _format(day) in ("? %y", "%d %m %y", "%d %b %y")]
    first, last = ({int(own[at]) for own in fields} for at in (0, 2))
    return len(last) >= max(_LEAST_DAYS_OF_MONTH, len(first) + 1) and last <= {*range(1, 32)}


def separator(day: str) -> str:
    return next(letter for letter in day if letter in "-/.")


def _format(day: str) -> str:
    return next(own for form, own in forms.FORMATS.items() if form.fullmatch(day))


def _fields(day: str) -> list[str]:
    """With a quarter as its first month, and a week as its Monday."""
    day = re.sub(r"q([1-4])", lambda quarter: f" {3 * int(quarter[1]) - 2} ", day)
    return _FIELD.findall(f"{day} 1" if "w" in day else day)
