"""What a fit remembers of how a column gave its dates, so that later ones mean the same."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import timedelta, timezone, tzinfo
from typing import Any, Self
from zoneinfo import ZoneInfo


@dataclass(frozen=True)
class DateStyle:
    zone: str | None = None  # whose clock the days follow: a name, or an offset such as "+01:00"
    day_first: Mapping[str, bool] = field(default_factory=dict)  # by separator, if text showed it
    missing_words: tuple[str, ...] = ()  # of which the fit has warned

    @property
    def clock(self) -> tzinfo | None:
        if self.zone is None:
            return None
        if offset := re.fullmatch(r"([+-])(\d\d):(\d\d)", self.zone):
            size = timedelta(hours=int(offset[2]), minutes=int(offset[3]))
            return timezone(-size if offset[1] == "-" else size)
        return ZoneInfo(self.zone)

    def state(self) -> dict[str, Any]:
        return {
            "zone": self.zone,
            "day_first": dict(self.day_first),
            "missing_words": list(self.missing_words),
        }

    @classmethod
    def restore(cls, state: Mapping[str, Any]) -> Self:
        style = cls(state["zone"], dict(state["day_first"]), tuple(state["missing_words"]))
        if not all(isinstance(first, bool) for first in style.day_first.values()):
            raise ValueError("the order of day and month is neither true nor false")
        if style.zone is not None and not style.clock:
            raise ValueError("the time zone is unknown")
        return style


def offset_zone(minutes: int) -> str:
    return f"{'-' if minutes < 0 else '+'}{abs(minutes) // 60:02}:{abs(minutes) % 60:02}"
