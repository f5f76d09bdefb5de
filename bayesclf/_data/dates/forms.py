"""Recognising dates that are stored as text.

A parser would not do: pandas and dateutil also take "10-19", "May" and "1.2" for dates.
"""

import re
from collections.abc import Collection, Iterable

_PARTS = {
    "year": r"(?:1[6-9]|2[01]|99)\d\d",  # 9999 often stands for "no end"
    "month": r"(?:0?[1-9]|1[0-2])",
    "day": r"(?:0?[1-9]|[12]\d|3[01])(?:st|nd|rd|th)?",
    "mm": r"(?:0[1-9]|1[0-2])",
    "dd": r"(?:0[1-9]|[12]\d|3[01])",
    "yy": r"'?\d\d",
    "name": (
        r"(?:jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?"
        r"|sep(?:t|tember)?|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?)"
    ),
    "gap": r"[-/., ]{0,3}",
    "mark": r"(?:[-/]|\. ?)",
}
# Each form has the format of its numbers and names, once `text.py` has set them apart by spaces.
# In a format, "?" stands for the day and the month, in an order that the form leaves open.
_DAYS = {
    r"{year}{mark}{month}{mark}{day}\.?": "%Y %m %d",  # 2014-01-05
    r"{year}{mm}{dd}": "%Y%m%d",  # 20140105
    r"(?:{day}{mark}{month}|{month}{mark}{day}){mark}{year}": "? %Y",  # 5.1.2014
    r"(?:{day}[-/]{month}|{month}[-/]{day})[-/]{yy}": "? %y",  # 6/16/14
    r"{dd}\.{mm}\.{yy}": "%d %m %y",  # 05.01.14, but not the version 5.1.14
    r"{day}(?: of)?{gap}{name}{gap}{year}": "%d %b %Y",  # 01-Jan-2014
    r"{day}(?: of)?{gap}{name}{gap}{yy}": "%d %b %y",
    r"{name}{gap}{day}[-/., ]+{year}": "%b %d %Y",  # Jan 01, 2014
    r"{name}{gap}{day}[-/., ]+{yy}": "%b %d %y",
    r"{year}{gap}{name}{gap}{day}": "%Y %b %d",  # 2014-Jan-05
    r"{year}年{month}月{day}日": "%Y %m %d",
}
_PERIODS = {
    r"{year}[-/m]{month}|{year}年{month}月|{year}{gap}q[1-4]": "%Y %m",  # 2014-01, 2014-Q1
    r"{month}[-/]{year}|q[1-4]{gap}{year}": "%m %Y",
    r"{year}{gap}w[0-5]\d": "%G %V %u",  # 2014-W05
    r"{name}{gap}{year}": "%b %Y",
    r"{name}(?:[-/]|{gap}(?='))?{yy}": "%b %y",  # Jan-14, as spreadsheets write a month
    r"{year}{gap}{name}": "%Y %b",
}
_WITHOUT_YEAR = (r"{name}{gap}(?:{day}|{yy})", r"{day}{gap}{name}")  # Jan 14, 5 Jan


def _any_of(forms: Iterable[str]) -> str:
    return "|".join(form.format(**_PARTS) for form in forms)


# Python writes any date so, and databases use such years as 0001 and 2999 for "none".
_READ_DAYS = {r"\d\d\d\d-{mm}-{dd}": "%Y %m %d"} | _DAYS

FORMATS = {re.compile(_any_of([form])): own for form, own in (_READ_DAYS | _PERIODS).items()}
DAY, PERIOD = _any_of(_READ_DAYS), _any_of(_PERIODS)
WEEKDAY = r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*[., ]+)?"
TIME = r"(?:(?:t|[:_]|,? +(?:at )?)\d\d?(?:[:.h]?\d\d| ?[ap]m).*)?"
_ANY_FORM = _any_of([*_DAYS, *_PERIODS, *_WITHOUT_YEAR])
_DATE = re.compile(f"{WEEKDAY}(?:{_ANY_FORM}){TIME}", re.IGNORECASE)

# The rest may be words such as "unknown" or "pending".
_LEAST_SHARE = 0.75


def are_dates(values: Collection[object]) -> bool:
    """Whether the distinct values of a column are dates, with or without a time of day."""
    dates = sum(bool(_DATE.fullmatch(str(value).strip())) for value in values)
    return are_enough(dates, len(values))


def are_enough(dates: int, values: int) -> bool:
    """Whether so many dates among a column's distinct values make it a column of dates."""
    return dates > 1 and dates >= _LEAST_SHARE * values
