"""Stopping on a signal without leaving anything half done.

Python handles signals only in the main thread, so in any other these managers do nothing.
"""

import signal
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

# Windows has no SIGHUP.
_TERMINATING = [getattr(signal, name) for name in ("SIGTERM", "SIGHUP") if hasattr(signal, name)]


@contextmanager
def cleanup_before_termination() -> Iterator[None]:
    """Let `finally` clauses run before SIGTERM or SIGHUP ends the process.

    A signal that the program ignores or handles itself, as under `nohup`, is left to it.
    """
    received: list[int] = []

    def unwind(number: int, _: Any) -> None:
        received.append(number)
        if len(received) == 1:  # a second signal must not cut the cleanup short
            raise SystemExit(128 + number)

    fatal = [number for number in _TERMINATING if signal.getsignal(number) == signal.SIG_DFL]
    try:
        with _handled(fatal, unwind):
            yield
    finally:
        if received:
            signal.raise_signal(received[0])


@contextmanager
def uninterrupted() -> Iterator[None]:
    """Hold back Ctrl-C, SIGTERM and SIGHUP until a few quick steps are all done."""
    received: list[int] = []
    # A handler that was set outside Python shows as None, and could not be put back.
    held = [n for n in (signal.SIGINT, *_TERMINATING) if signal.getsignal(n) is not None]
    try:
        with _handled(held, lambda number, _: received.append(number)):
            yield
    finally:
        for number in received:
            signal.raise_signal(number)


@contextmanager
def _handled(numbers: Iterable[int], handler: Callable[[int, Any], None]) -> Iterator[None]:
    with ExitStack() as restore:
        if threading.current_thread() is threading.main_thread():
            for number in numbers:
                restore.callback(signal.signal, number, signal.getsignal(number))
                signal.signal(number, handler)
        yield
