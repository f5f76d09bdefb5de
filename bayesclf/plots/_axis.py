"""An axis along an input's values, in the user's units."""

from dataclasses import dataclass
from itertools import product
from typing import Any, Self

import matplotlib.dates as mdates
import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from bayesclf._core.numerics import Array
from bayesclf._models.logistic.effects.domains import Domain, Interval, Levels
from bayesclf.plots._canvas import short

# Shares of an axis that the middle 80% of the rows fill: too little; and enough on a log scale,
# on one that is bent about an end, and on one that is bent about the median
_CROWDED, _ROOMY_AS_LOG, _ROOMY, _ROOMY_IN_THE_MIDDLE = 0.25, 0.33, 0.62, 0.4
_SHARPEST_BEND = 300  # the span of those rows, over the least width
_AS_LOGARITHM = 1e-4  # a width so far below the least value that no even stretch is seen
_TICKS, _FEW_KNOTS, _MOST_LETTERS = 5, 8, 30
_MONTH_STARTS = np.cumsum([0, 31, 28, 31, 30, 31, 30, 31, 31, 30, 31, 30])
_MONTHS = ("Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec")
_SUFFIXES = {1e9: "bn", 1e6: "M", 1e3: "k"}


@dataclass(frozen=True)
class Scale:
    """Even within `width` of its origin, and like a logarithm beyond. It runs from 0 to 1."""

    domain: Interval
    origin: float = 0.0
    width: float | None = None  # if it is even throughout

    @classmethod
    def of(cls, domain: Interval) -> Self:
        """The even one, or if that would crowd the rows together, the mildest that does not."""
        even, low, high = cls(domain), domain.low, domain.high
        # A value that many rows share, such as 0, needs no more room than any other.
        values = np.unique(domain.quantiles)
        if len(values) < _TICKS and len(domain.knots):
            values = domain.knots
        middle = np.quantile(values, [0.1, 0.9])

        def room(scale: Scale) -> float:
            return float(np.ptp(scale.forward(middle)))

        if domain.unit not in ("number", "duration") or not 0 < room(even) < _CROWDED:
            return even
        if low > 0 and room(logarithm := cls(domain, 0.0, _AS_LOGARITHM * low)) >= _ROOMY_AS_LOG:
            return logarithm
        widths = np.geomspace(high - low, np.ptp(middle) / _SHARPEST_BEND, 60)
        options = [cls(domain, origin, width) for width in widths for origin in (low, high)]
        enough = _ROOMY
        if max(map(room, options)) < _CROWDED:
            # Bending about the median serves two long tails, but is the hardest to read.
            options = [cls(domain, float(np.median(values)), width) for width in widths]
            enough = _ROOMY_IN_THE_MIDDLE
        enough = min(enough, 0.9 * max(map(room, options)))
        return next(own for own in options if room(own) >= enough)

    def forward(self, values: Any) -> Array:
        start, end = self._bent(self.domain.low), self._bent(self.domain.high)
        return (self._bent(values) - start) / (end - start)

    def inverse(self, shares: Any) -> Array:
        start, end = self._bent(self.domain.low), self._bent(self.domain.high)
        bent = start + (end - start) * np.asarray(shares)
        if self.width is None:
            return bent
        # matplotlib also asks about places far outside the axes.
        return self.origin + self.width * np.sinh(np.clip(bent, -100, 100))

    def grid(self, size: int) -> Array:
        inner = self.inverse(np.linspace(0, 1, size)[1:-1])
        return np.concatenate([[self.domain.low], inner, [self.domain.high]])

    def apply(self, ax: Axes, which: str) -> tuple[Array, list[str], str]:
        """Set the scale of "x" or "y". Give ticks, their labels, and any words that they need."""
        domain = self.domain
        if domain.unit == "date":
            return _date_ticks(domain)
        if domain.unit == "season":
            return _MONTH_STARTS[::2], [*_MONTHS[::2]], ""
        if domain.unit == "hour":
            hours = np.arange(0, 25, 6)
            return hours, [f"{hour}:00" for hour in hours], ""
        if self.width is None:
            ticks = _even_ticks(domain)
            if sum(map(len, _numbers(ticks))) > _MOST_LETTERS:
                ticks = ticks[[0, -1]]
            return ticks, _numbers(ticks), "days" if domain.unit == "duration" else ""
        getattr(ax, f"set_{which}scale")("function", functions=(self.forward, self.inverse))
        ticks, is_log = self._round_ticks(), self.origin == 0 and self.width < domain.low
        words = "log scale" if is_log else "uneven scale"
        return ticks, _numbers(ticks), f"days, {words}" if domain.unit == "duration" else words

    def _bent(self, values: Any) -> Array:
        values = np.asarray(values, dtype=float)
        return values if self.width is None else np.arcsinh((values - self.origin) / self.width)

    def _round_ticks(self) -> Array:
        """The roundest number near each of some evenly spaced places."""
        ticks, reach = [], 0.2 / (_TICKS - 1)
        for place in np.linspace(0, 1, _TICKS):
            low, high = self.inverse(np.clip([place - reach, place + reach], 0, 1))
            low = self.domain.low if place == 0 else low
            high = self.domain.high if place == 1 else high
            ticks.append(_roundest(float(low), float(high)))
        return np.unique(ticks)


def place_in_words(domain: Domain, place: float) -> str:
    if isinstance(domain, Levels):
        return short(domain.labels[int(place)], 14)
    if domain.unit == "date":
        return str(np.datetime64(int(place), "D"))
    return f"{place + 0.0:.12g}"


def _roundest(low: float, high: float) -> float:
    if low <= 0 <= high:
        return 0.0
    largest = int(np.log10(max(abs(low), abs(high)))) + 1
    for exponent, unit in product(range(largest, largest - 17, -1), (5, 2, 1)):
        step = unit * 10.0**exponent
        if (found := np.ceil(low / step) * step) <= high:
            return float(found)
    return low


def _even_ticks(domain: Interval) -> Array:
    is_whole = len(domain.knots) > 0 and not (domain.knots % 1).any()
    if is_whole and len(domain.knots) <= _FEW_KNOTS and (np.diff(domain.knots) == 1).all():
        return domain.knots
    locator = MaxNLocator(_TICKS, steps=[1, 2, 2.5, 5, 10], integer=is_whole, min_n_ticks=3)
    ticks = np.asarray(locator.tick_values(domain.low, domain.high))
    slack = 0.02 * (domain.high - domain.low)
    return ticks[(ticks >= domain.low - slack) & (ticks <= domain.high + slack)]


def _numbers(ticks: Array) -> list[str]:
    """Short labels. Numbers of four digits stay whole, since they may be years."""
    labels, is_large = [], abs(ticks).max() >= 1e4
    for tick in ticks + 0.0:
        size = next((size for size in _SUFFIXES if size <= abs(tick) < 1e12), None)
        if size and is_large and tick == float(f"{tick:.4g}"):
            labels.append(f"{tick / size:.12g}{_SUFFIXES[size]}")
        else:
            labels.append(f"{tick:.12g}")
    return [label.replace("-", "\u2212", label.startswith("-")) for label in labels]


def _date_ticks(domain: Interval) -> tuple[Array, list[str], str]:
    # matplotlib counts days too, but from an epoch that is the user's to set.
    shift = mdates.date2num(np.datetime64("1970-01-01"))
    low, high = domain.low + shift, domain.high + shift
    locator = mdates.AutoDateLocator(tz="UTC", minticks=2, maxticks=6, interval_multiples=True)
    ticks = np.asarray(locator.tick_values(*mdates.num2date([low, high], tz="UTC")))
    ticks = ticks[(ticks >= low) & (ticks <= high)]
    ticks = ticks[:: 1 + len(ticks) // 7] if len(ticks) > 1 else np.array([low, high])
    formatter = mdates.ConciseDateFormatter(locator, tz="UTC")
    return ticks - shift, formatter.format_ticks([*ticks]), formatter.get_offset()
