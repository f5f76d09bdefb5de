"""Recognising dates that are stored as text.

A parser would not do: pandas and dateutil also take "10-19", "May" and "1.2" for dates.
"""

import re
from collections.abc import Collection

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
_FORMS = (
    r"{year}{mark}{month}{mark}{day}\.?",  # 2014-01-05
    r"{year}{mm}{dd}",  # 20140105
    r"(?:{day}{mark}{month}|{month}{mark}{day}){mark}{year}",  # 5.1.2014
    r"(?:{day}[-/]{month}|{month}[-/]{day})[-/]{yy}",  # 6/16/14
    r"{dd}\.{mm}\.{yy}",  # 05.01.14, but not the version 5.1.14
    r"{year}[-/m]{month}|{month}[-/]{year}",  # 2014-01
    r"{year}{gap}(?:q[1-4]|w[0-5]\d)|q[1-4]{gap}{year}",  # 2014-Q1, 2014-W05
    r"(?:{day}(?: of)?{gap})?{name}{gap}(?:{year}|{yy})",  # 01-Jan-2014, Jan-14
    r"{name}{gap}{day}(?:[-/., ]+(?:{year}|{yy}))?",  # Jan 01, 2014
    r"(?:{year}|{day}){gap}{name}(?:{gap}{day})?",  # 2014-Jan-05, 5 Jan
    r"{year}年{month}月(?:{day}日)?",
)
_WEEKDAY = r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*[., ]+)?"
_TIME = r"(?:(?:t|[:_]|,? +(?:at )?)\d\d?(?:[:.h]?\d\d| ?[ap]m).*)?"
_DAY = "|".join(form.format(**_PARTS) for form in _FORMS)
_DATE = re.compile(f"{_WEEKDAY}(?:{_DAY}){_TIME}", re.IGNORECASE)

# The rest may be words such as "unknown" or "pending".
_LEAST_SHARE = 0.75


def are_dates(values: Collection[object]) -> bool:
    """Whether the distinct values of a column are dates, with or without a time of day."""
    dates = sum(bool(_DATE.fullmatch(str(value).strip())) for value in values)
    return dates > 1 and dates >= _LEAST_SHARE * len(values)
