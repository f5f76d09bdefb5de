"""The `bayesclf` command."""

import sys
import warnings
from collections.abc import Sequence
from typing import Any, NoReturn

import click

from bayesclf._cli.commands import bayesclf
from bayesclf._cli.inputs import tell
from bayesclf._errors import BayesclfError, BayesclfWarning


def main(arguments: Sequence[str] | None = None) -> None:
    """Run a command. Refusals and warnings go to standard error, one line each."""
    shown = set()

    def show_warning(message: Any, *_: Any, **__: Any) -> None:
        if str(message) not in shown:
            shown.add(str(message))
            tell("warning", str(message))

    with warnings.catch_warnings():
        warnings.simplefilter("always", BayesclfWarning)
        warnings.showwarning = show_warning
        try:
            bayesclf.main(arguments, prog_name="bayesclf", standalone_mode=False)
        except click.exceptions.NoArgsIsHelpError as error:
            error.show()
            sys.exit(error.exit_code)
        except click.ClickException as error:
            _fail(f"{error.format_message()} See --help.", error.exit_code)
        except BayesclfError as error:
            _fail(str(error), 1)
        except MemoryError:
            _fail("Out of memory. Use fewer rows, columns or draws.", 1)
        except click.Abort:
            _fail("Interrupted; nothing was written.", 130)


def _fail(message: str, status: int) -> NoReturn:
    tell("error", message)
    sys.exit(status)
