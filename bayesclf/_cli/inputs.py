"""What the commands say, and the flags that need parsing."""

from collections.abc import Sequence

import click
import pandas as pd

from bayesclf._errors import InputError
from bayesclf._tables.labelled import imputation_note


def tell(kind: str, message: str) -> None:
    click.echo(f"{kind}: {' '.join(message.split())}", err=True)


def note_imputation(features: pd.DataFrame) -> None:
    if note := imputation_note(features):
        tell("note", note)


def parse_prevalence(pairs: Sequence[str]) -> dict[str, float] | None:
    shares: dict[str, float] = {}
    for pair in pairs:
        label, _, share = pair.rpartition("=")
        try:
            value = float(share)
        except ValueError:
            label = ""
        if not label or label in shares:
            raise InputError(
                f"--prevalence {pair} cannot be used. Write CLASS=SHARE, as in Yes=0.05, once for "
                "each class."
            )
        shares[label] = value
    return shares or None
