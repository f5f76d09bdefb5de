"""From a column of dates or durations to numbers of days, and back.

A date is the days since the start of 1970 on the clock of its `DateStyle`, with the time of day as
a fraction. A missing one is NaN.
"""

from collections.abc import Callable, Sequence
from datetime import date, timedelta
from typing import Any, NoReturn

import numpy as np
import pandas as pd

from bayesclf._core.errors import InputError, listing, quote, warn
from bayesclf._core.numerics import Array
from bayesclf._data.dates import text
from bayesclf._data.dates.style import DateStyle
from bayesclf._data.labels import Label, factorise, label_to_str, name_rows

AS_CATEGORIES = 'give the column the type "category" (--text on the command line)'
_DAY = 86_400_000_000  # microseconds
# A fraction in these steps adds to any day without rounding, so a time of day is always the same.
_STEPS_IN_A_DAY = 2.0**31

Refuse = Callable[[Any, str], NoReturn]


def typed_times(cells: pd.Series) -> pd.Series | None:
    """The column as datetime64 or timedelta64, if it has any type for dates or durations."""
    if cells.dtype == object:
        if pd.api.types.infer_dtype(cells) == "string":
            return None
        cells = cells.infer_objects()
    if isinstance(dtype := cells.dtype, pd.PeriodDtype):
        return cells.dt.start_time
    if dtype.kind not in "mM":
        return None
    if not isinstance(dtype, pd.ArrowDtype):
        return cells
    import pyarrow as pa

    return pa.array(cells).to_pandas(date_as_object=False).set_axis(cells.index)


def distinct_texts(cells: pd.Series, name: str) -> tuple[Array, list[str]]:
    """As `factorise`, with Python's dates and NumPy's in the form of ISO 8601."""
    if cells.dtype == object and pd.api.types.infer_dtype(cells) != "string":
        cells = pd.Series([*map(_as_text, cells)], dtype=object)
    codes, values = factorise(cells, name)
    return codes, [own if isinstance(own, str) else label_to_str(own) for own in values]


def dates_as_days(cells: pd.Series, name: str, style: DateStyle) -> Array:
    if isinstance(cells.dtype, pd.CategoricalDtype) and cells.dtype.categories.dtype != "str":
        cells = cells.astype(object)
    if (times := typed_times(cells)) is None:
        codes, values = distinct_texts(cells, name)
        refuse = _refusal(cells.index, codes, values, name)
        return np.append(_read_texts(values, name, style, refuse), np.nan)[codes]
    if times.isna().all():
        return np.full(len(times), np.nan)
    if times.dtype.kind == "m":
        raise InputError(f"Column {quote(name)} held dates in training, but now holds durations.")
    if (times.dt.tz is None) != (style.zone is None):
        raise InputError(f"Column {quote(name)} {_zone_fault(style)}")
    if style.zone:
        times = times.dt.tz_convert(style.clock).dt.tz_localize(None)
    return _days(times.to_numpy().astype("datetime64[us]"))


def durations_as_days(cells: pd.Series, name: str) -> Array:
    times = typed_times(cells)
    if times is not None and times.dtype.kind == "m":
        return _days(times.to_numpy().astype("timedelta64[us]"))
    if times is not None and times.notna().any():
        raise InputError(f"Column {quote(name)} held durations in training, but now holds dates.")
    codes, values = distinct_texts(cells.astype(object), name)
    parsed = pd.to_timedelta(np.array(values, dtype=object), errors="coerce")
    # pandas would take a bare number for nanoseconds.
    is_bare = pd.notna(pd.to_numeric(np.array(values, dtype=object), errors="coerce"))
    if (wrong := parsed.isna() | is_bare).any():
        _refusal(cells.index, codes, values, name)(
            wrong.argmax(), 'but held durations in training. Give the unit, as in "3 days".'
        )
    return np.append(_days(parsed.to_numpy().astype("timedelta64[us]")), np.nan)[codes]


def as_durations(days: Array) -> pd.Series:
    """To the millisecond."""
    return pd.Series(np.round(days * (_DAY // 1000)).astype("timedelta64[ms]"))


def as_dates(days: Array, style: DateStyle) -> pd.Series:
    dates = pd.Series(np.datetime64(0, "ms") + as_durations(days).to_numpy())
    if style.zone is None:
        return dates
    # An hour that the clock shows twice gives the same days either way.
    summer = np.ones(len(dates), dtype=bool)
    return dates.dt.tz_localize(style.clock, ambiguous=summer, nonexistent="shift_forward")


def date_to_str(days: float) -> str:
    moment = np.datetime64(round(days * 86_400), "s")
    return str(moment).removesuffix("T00:00:00").replace("T", " ")


def is_word(value: str) -> bool:
    """Whether a value among dates is such as "unknown", rather than a date that went wrong."""
    return not any(letter.isdigit() for letter in value)


def warn_of_words(words: Sequence[Label], name: str) -> None:
    warn(
        f"Column {quote(name)} holds dates, but also {listing(words)}, taken for missing. If that "
        "is meant, leave such cells empty (or use --missing on the command line)."
    )


def _as_text(cell: Any) -> Any:
    if isinstance(cell, pd.Period):
        cell = cell.start_time
    if isinstance(cell, date | timedelta | np.datetime64 | np.timedelta64):
        return None if pd.isna(cell) else str(cell)
    return cell


def _days(times: Array) -> Array:
    """Of datetime64 or timedelta64 in microseconds."""
    whole, rest = np.divmod(times.view(np.int64), _DAY)
    fraction = np.ceil(rest / _DAY * _STEPS_IN_A_DAY) / _STEPS_IN_A_DAY
    # Rounding up keeps 08:00 within its hour, but must not reach the next day.
    fraction = np.minimum(fraction, 1 - 1 / _STEPS_IN_A_DAY)
    return np.where(np.isnat(times), np.nan, whole + fraction)


def _refusal(index: pd.Index, codes: Array, values: list[str], name: str) -> Refuse:
    def refuse(position: Any, fault: str) -> NoReturn:
        where = name_rows(index, codes == position)
        raise InputError(f"Column {quote(name)} has {quote(values[position])} in {where}, {fault}")

    return refuse


def _zone_fault(style: DateStyle) -> str:
    if style.zone is None:
        return (
            "has a time zone, but had none in training. Convert it to the clock of the training "
            "rows and drop the zone, with dt.tz_convert(...).dt.tz_localize(None)."
        )
    return (
        f"has no time zone, unlike training rows, which are in {style.zone}. Give it one, with "
        'dt.tz_localize(...), or in text with an offset such as "+01:00".'
    )


def _read_texts(values: list[str], name: str, style: DateStyle, refuse: Refuse) -> Array:
    written, words = {}, []
    for position, value in enumerate(values):
        if own := text.split(value):
            written[position] = own
        elif is_word(value):
            words.append(value)
        else:
            refuse(
                position,
                "but is a column of dates. Write it as in 2014-01-31, or mark it as missing; or "
                f"in training {AS_CATEGORIES}.",
            )
    if new_words := [word for word in words if word not in style.missing_words]:
        warn_of_words(new_words, name)
    positions, found = [*written], np.full(len(values), np.nan)

    def refuse_written(at: Any, fault: str) -> NoReturn:
        refuse(positions[at], fault)

    if written:
        days, times = (np.array(own, dtype=object) for own in zip(*written.values(), strict=True))
        midnights = _read_days(days, style, refuse_written)
        found[positions] = _days(_with_times(midnights, times, style, refuse_written))
    return found


def _read_days(days: Array, style: DateStyle, refuse: Refuse) -> Array:
    codes, distinct = pd.factorize(days)
    day_first = text.proven_orders(distinct) | dict(style.day_first)
    found = text.read_days([*distinct], day_first)
    for code, day in enumerate(distinct):
        fault = ""
        if text.reads_two_ways(day) and text.separator(day) not in day_first:
            fault = (
                "in which either the day or the month may come first, and no other date shows "
                "which. Write the dates as in 2014-01-31, or convert them with "
                "pandas.to_datetime(..., dayfirst=...)."
            )
        elif np.isnat(found[code]) and text.has_open_order(day):
            first = "day" if day_first[text.separator(day)] else "month"
            fault = (
                f"which is no date if the {first} comes first, as in its other or earlier dates. "
                "Correct it, or write all the dates as in 2014-01-31."
            )
        elif np.isnat(found[code]):
            fault = "which is no day of the calendar. Correct it, or mark it as missing."
        if fault:
            refuse(np.argmax(codes == code), fault)
    return found[codes]


def _with_times(midnights: Array, times: Array, style: DateStyle, refuse: Refuse) -> Array:
    codes, distinct = pd.factorize(times)
    shifts = np.empty(len(distinct), "timedelta64[us]")
    for code, written in enumerate(distinct):
        if (time := text.read_time(written)) is None:
            fault = "whose time cannot be read. Write it as in 17:30:00, or 17:30:00+01:00."
            refuse(np.argmax(codes == code), fault)
        if (time.offset is None) != (style.zone is None):
            refuse(np.argmax(codes == code), f"which {_zone_fault(style)}")
        shifts[code] = time.microseconds - 60_000_000 * (time.offset or 0)
    moments = midnights + shifts[codes]
    if style.zone is None:
        return moments
    local = pd.DatetimeIndex(moments, tz="UTC").tz_convert(style.clock).tz_localize(None)
    return local.to_numpy()
