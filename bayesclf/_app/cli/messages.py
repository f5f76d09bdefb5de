"""What the commands say on standard error."""

import os
import sys
from typing import NoReturn

import click

from bayesclf._core import progress


def tell(kind: str, message: str) -> None:
    """A message that cannot be shown must not cost the user the result."""
    line = f"{kind}: {' '.join(message.split())}"
    try:
        progress.clear()
        # A file name from another system may hold lone surrogates.
        click.echo(line.encode(errors="backslashreplace").decode(), err=True)
    except OSError:
        discard("stderr")


def fail(message: str, status: int) -> NoReturn:
    tell("error", message)
    sys.exit(status)


def discard(stream: str) -> None:
    """Give up on "stdout" or "stderr", which Python would otherwise fail to flush as it exits."""
    setattr(sys, stream, open(os.devnull, "w", errors="replace"))  # noqa: SIM115
