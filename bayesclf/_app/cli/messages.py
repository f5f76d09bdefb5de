"""What the commands say on standard error."""

import sys
from typing import NoReturn

import click


def tell(kind: str, message: str) -> None:
    click.echo(f"{kind}: {' '.join(message.split())}", err=True)


def fail(message: str, status: int) -> NoReturn:
    tell("error", message)
    sys.exit(status)
