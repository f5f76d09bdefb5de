"""Numbers and names as a page's sentences give them."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from bayesclf._data.labels import label_to_str

_DASH = "\u2013"


def number(value: float, digits: int = 3) -> str:
    """So many significant digits, in full where that can be read."""
    if np.isnan(value):
        return _DASH
    if value == 0 or not 1e-4 <= abs(value) < 1e9:
        return f"{value + 0.0:.{digits}g}"
    rounded = float(f"{value:.{digits}g}")
    return f"{value:,.{max(0, digits - 1 - _exponent(rounded))}f}"


def with_error(value: float, error: float) -> str:
    """To the precision that two digits of the error allow."""
    if np.isnan(error) or not np.isfinite(value):
        return number(value)
    digits = 2 + _exponent(value) - _exponent(error) if value and error else 3
    return f"{number(value, min(6, max(1, digits)))}\u00a0±\u00a0{number(error, 2)}"


def _exponent(value: float) -> int:
    return int(np.floor(np.log10(abs(value))))


def percent(share: float) -> str:
    """One decimal, or more where that would round to none or all."""
    edge = min(share, 1 - share)
    decimals = 0 if edge == 0 else max(1, int(np.ceil(-np.log10(200 * edge) + 1e-9)))
    return f"{share:.{decimals}%}"


def some_or_none(share: float) -> str:
    return percent(share) if share else "none"


def count(size: Any, noun: str, plural: str = "") -> str:
    return f"{size:,} {noun if size == 1 else plural or noun + 's'}"


def rows_of(weight: float) -> str:
    """Weights may make a count of rows fractional."""
    return count(int(weight), "row") if weight % 1 == 0 else f"{weight:,.1f} rows"


def quoted(label: Any) -> str:
    return f"“{label_to_str(label)}”"


def series(phrases: Iterable[str], most: int = 5) -> str:
    """As in "a, b and c"."""
    items = list(phrases)
    if len(items) > most + 1:
        items = [*items[:most], f"{len(items) - most:,} more"]
    return " and ".join(filter(None, [", ".join(items[:-1]), *items[-1:]]))
