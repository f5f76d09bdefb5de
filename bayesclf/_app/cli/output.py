"""Results on standard output: every byte arrives, or the command fails."""

import select
import sys
from collections.abc import Iterable

from bayesclf._core import progress
from bayesclf._core.errors import BayesclfError, InputError
from bayesclf._io.files import cannot_write


def check_open() -> None:
    if sys.stdout is None or sys.stdout.closed:
        raise InputError("Cannot write standard output: it is closed. Open it, or use --out.")


def draw_without_windows() -> None:
    import matplotlib

    matplotlib.use("agg")


def show(text: str) -> None:
    """Write text for a person to read, in the terminal's own encoding."""
    check_open()
    write([f"{text}\n".encode(sys.stdout.encoding or "utf-8", errors="backslashreplace")])


def write(pieces: Iterable[bytes]) -> None:
    """Write each piece as soon as it is made."""
    check_open()
    begun = False
    try:
        for piece in pieces:
            begun = True
            _write_whole(piece)
    except BayesclfError as error:
        if begun:
            raise InputError(f"{error} The output is incomplete.") from error
        raise


def _write_whole(piece: bytes) -> None:
    if not hasattr(sys.stdout, "buffer"):  # a calling program has redirected it to text
        sys.stdout.write(piece.decode())
        return
    # Past the buffer, so that a failure leaves nothing for Python to try again as it exits.
    stream, rest = getattr(sys.stdout.buffer, "raw", sys.stdout.buffer), memoryview(piece)
    try:
        progress.clear()
        sys.stdout.flush()
        while rest:
            count = stream.write(rest)
            if count is None:  # a non-blocking pipe is full
                select.select([], [stream], [])
            else:
                rest = rest[count:]
    except BrokenPipeError:
        raise  # The reader has all that it wants, as with `| head`, and click exits quietly.
    except OSError as error:
        raise cannot_write("standard output", error) from error
