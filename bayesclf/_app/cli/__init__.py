"""The `bayesclf` command."""

import sys
from collections.abc import Sequence

import click

from bayesclf._app.cli.commands import bayesclf
from bayesclf._app.cli.messages import discard, fail


def main(arguments: Sequence[str] | None = None) -> None:
    if sys.stderr is None:
        # Otherwise the next file to be opened would get its descriptor, and libraries' messages.
        discard("stderr")
    try:
        bayesclf.main(arguments, prog_name="bayesclf", standalone_mode=False)
    except click.exceptions.NoArgsIsHelpError as error:
        error.show()
        sys.exit(error.exit_code)
    except click.ClickException as error:
        fail(f"{error.format_message()} See --help.", error.exit_code)
    except MemoryError:
        fail("Out of memory. Use fewer rows, columns or draws.", 1)
    except OSError as error:
        _flush_or_discard_output()
        place = f"{error.filename}: " if error.filename else ""
        fail(f"{place}{error.strerror or error}. Check the paths, and the space on the disk.", 1)
    except click.Abort:
        fail("Interrupted; no file was left half written.", 130)


def _flush_or_discard_output() -> None:
    try:
        if sys.stdout is not None:
            sys.stdout.flush()
    except OSError:
        discard("stdout")
