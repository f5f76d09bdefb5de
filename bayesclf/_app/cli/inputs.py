"""The flags that need parsing, and notes on the data."""

from collections.abc import Sequence
from typing import Any

import pandas as pd

from bayesclf._app.cli.messages import tell
from bayesclf._core.errors import InputError
from bayesclf._data.labels import locate
from bayesclf._io.tables.columns import Typing
from bayesclf._io.tables.grid import Format
from bayesclf._io.tables.labelled import Reader, imputation_note


def with_reader(given: dict[str, Any]) -> dict[str, Any]:
    """A command's arguments, with any flags of `read_table` made into `reader`."""
    if "decimal" not in (flags := dict(given)):
        return flags
    places = ("separator", "encoding", "sheet", "header_line", "keep_blank_rows")
    form = Format(**{name: flags.pop(name) for name in places}, header=not flags.pop("no_header"))
    columns = {name: flags.pop(name, ()) for name in ("missing", "text", "numeric")}
    typing = Typing(flags.pop("decimal"), **columns)
    reader = Reader(lambda path, note: tell("note", f"{path}: {note}"), form, typing)
    return flags | {"reader": reader}


def note_imputation(missing_cells: pd.Series) -> None:
    if note := imputation_note(missing_cells):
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


def complete_shares(shares: dict[Any, float] | None, classes: Any) -> dict[Any, float] | None:
    """Give what is left to the one class that was not named."""
    if shares is None:
        return None
    found = locate(shares, classes)
    rest = [label for position, label in enumerate(classes) if position not in found]
    if len(rest) == 1 and min(found) >= 0 and sum(shares.values()) <= 1:
        return {**shares, rest[0]: 1 - sum(shares.values())}
    return shares
