"""The order in time of the rows' periods."""

from typing import Any

import numpy as np
import pandas as pd

from bayesclf._core.errors import InputError, collected_warnings, listing, quote, warn
from bayesclf._core.numerics import Array
from bayesclf._data.class_order import declared_order
from bayesclf._data.dates import days
from bayesclf._data.labels import name_rows
from bayesclf._data.source import as_source
from bayesclf._data.survey import Survey


def period_ranks(periods: Any) -> Array:
    """Each row's place among the distinct periods, from 0 for the earliest."""
    cells = periods if isinstance(periods, pd.Series) else pd.Series(np.ravel(periods))
    name = str(getattr(periods, "name", None) or "groups")
    if (order := declared_order(periods)) is not None:
        times = pd.Series(pd.Categorical(cells, order).codes, cells.index).where(cells.notna())
    else:
        times = _sortable(cells, name)
    if (unknown := times.isna().to_numpy()).any():
        raise InputError(
            f"Column {quote(name)} has no date in {name_rows(cells.index, unknown)}, so it is not "
            "known which rows came earlier. Fill it in, or remove such rows."
        )
    return pd.factorize(times, sort=True)[0]


def _sortable(cells: pd.Series, name: str) -> pd.Series:
    """Numbers or times. Text is never sorted by the alphabet, which puts April before January."""
    if isinstance(cells.dtype, pd.CategoricalDtype):
        cells = cells.astype(object)
    if (times := days.typed_times(cells)) is not None:
        return times
    source = as_source(cells.to_frame(name))
    if source.holds_numbers[0]:
        return _as_times(source.cells[name], name)
    with collected_warnings() as cautions:
        style = Survey.of(source, ()).findings().dates.get(0)
        found = None if style is None else days.dates_as_days(cells, name, style)
    if found is not None:
        if not np.isnan(found).any():  # which is refused instead
            for caution in cautions:
                warn(caution)
        return pd.Series(found)
    numbers = pd.to_numeric(cells, errors="coerce")
    if numbers.count() == cells.count():
        return _as_times(numbers, name)
    if cells.nunique() == 1:
        return pd.Series(np.zeros(len(cells)))
    raise InputError(
        f"Column {quote(name)} has the values {listing(cells.dropna().unique(), 3)}, whose order "
        "in time is not known. Give numbers, dates with a year such as 2024-01 or 2024-01-31, or "
        "an ordered Categorical."
    )


def _as_times(numbers: pd.Series, name: str) -> pd.Series:
    """Unless they are dates written as numbers that do not rise with time."""
    values = numbers.dropna().unique().astype(float)
    is_whole = (values % 1 == 0).all()
    # As in 03.2024, 032024 and 31032024
    rest, year = np.divmod(values if is_whole else (values * 10_000).round(6), 10_000)
    year_last = (_is_year(year) & (year % 1 == 0) & (rest >= 1) & (rest <= 3_112)).all()
    # As in 2024.1 to 2024.12, where October is January again
    hundredths = set((values % 1 * 100).round(6))
    month_unpadded = _is_year(values).all() and hundredths <= {11, 12, *range(10, 100, 10)}
    is_misread = month_unpadded and min(hundredths, default=0) <= 12 < max(hundredths, default=0)
    if is_misread or (year_last and len(set(rest)) > 1):
        raise InputError(
            f"Column {quote(name)} has the values {listing(np.sort(numbers.dropna().unique()), 3)}"
            ", which look like months or days but do not sort by time as numbers. Write the year "
            "first, as in 2024-01 or 2024-01-31."
        )
    return numbers


def _is_year(values: Array) -> Array:
    return (values >= 1900) & (values < 2100)
