"""The `bayesclf` command."""

import sys
from collections.abc import Sequence

import click

from bayesclf._app.cli.commands import bayesclf
from bayesclf._app.cli.messages import fail


def main(arguments: Sequence[str] | None = None) -> None:
    try:
        bayesclf.main(arguments, prog_name="bayesclf", standalone_mode=False)
    except click.exceptions.NoArgsIsHelpError as error:
        error.show()
        sys.exit(error.exit_code)
    except click.ClickException as error:
        fail(f"{error.format_message()} See --help.", error.exit_code)
    except MemoryError:
        fail("Out of memory. Use fewer rows, columns or draws.", 1)
    except click.Abort:
        fail("Interrupted; no file was written.", 130)
