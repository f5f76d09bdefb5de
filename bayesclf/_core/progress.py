"""A progress bar for long work, on a terminal or in a notebook.

It appears only once the work has taken a while, and leaves nothing behind. Work within other work
shows no bar of its own, but keeps the outer one's clock going.
"""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from threading import Lock, current_thread, main_thread
from time import monotonic
from typing import Any

DELAY = 2.0  # seconds


@dataclass
class _Bar:
    description: str
    unit: str
    total: int | None
    is_shown: bool
    done: int = 0
    started: float = field(default_factory=monotonic)
    lock: Lock = field(default_factory=Lock)  # blocks of rows report from several threads
    drawn: Any = None

    def advance(self, amount: int) -> None:
        if not self.is_shown:
            return
        with self.lock:
            self.done += amount
            if self.drawn is not None:
                self.drawn.update(amount)
            elif monotonic() - self.started >= DELAY:
                from tqdm import tqdm  # which quick work need not wait for

                options = {"unit": f" {self.unit}", "initial": self.done, "miniters": 0}
                self.drawn = tqdm(None, self.description, self.total, leave=False, **options)


_outermost: list[_Bar] = []


@contextmanager
def bar(
    description: str, unit: str, total: int | None = None, *, wanted: bool = True
) -> Iterator[Callable[[int], None]]:
    """Gives a function to call with each amount done. Unless `wanted`, none shows within."""
    if _outermost or current_thread() is not main_thread() or not _is_watched():
        yield lambda _: _keep_going()
        return
    _outermost.append(own := _Bar(description, unit, total, wanted))
    try:
        yield own.advance
    finally:
        _outermost.clear()
        if own.drawn is not None:
            own.drawn.close()


def step() -> None:
    """One more step of an optimiser, of which nobody knows how many there will be."""
    for own in _outermost:
        own.advance(1 if own.unit == "steps" else 0)


def clear() -> None:
    """Make way for a line of text."""
    for own in _outermost:
        if own.drawn is not None:
            own.drawn.clear()


def _keep_going() -> None:
    for own in _outermost:
        own.advance(0)


def _is_watched() -> bool:
    if (stream := sys.stderr) is None or getattr(stream, "closed", False):
        return False
    in_notebook = type(stream).__module__.startswith("ipykernel")
    return in_notebook or (hasattr(stream, "isatty") and stream.isatty())
