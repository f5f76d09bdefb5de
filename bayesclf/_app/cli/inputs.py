"""The flags that need parsing, and notes on the data."""

import re
from collections.abc import Sequence
from typing import Any

import click
import pandas as pd

from bayesclf._app.cli.messages import tell
from bayesclf._core.errors import InputError
from bayesclf._data.labels import locate
from bayesclf._io.tables.columns import Typing
from bayesclf._io.tables.grid import Format
from bayesclf._io.tables.labelled import Reader, imputation_note

# For each argument: its flag, and the models that take it
_TAKEN_BY = {
    "formula": ("--formula", ("logistic", "ordinal", "one-vs-rest")),
    "order": ("--order", ("ordinal",)),
    "missing": ("--missing-indicators", ("logistic", "ordinal", "one-vs-rest", "multilevel")),
}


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


def model_settings(
    model: str, group: str | None, formula: str | None, order: Sequence[str], indicators: bool
) -> dict[str, Any]:
    """The arguments of a classifier, from the flags that only some models take."""
    if (model == "multilevel") != (group is not None):
        raise click.UsageError("--model multilevel and --group go together.")
    if len(order) == 1:
        order = [label.strip() for label in order[0].split(",")]
    given = {
        "group": group,
        "formula": formula,
        "order": list(order) or None,
        "missing": "indicator" if indicators else None,
    }
    for name, (flag, models) in _TAKEN_BY.items():
        if given[name] is not None and model not in models:
            raise click.UsageError(
                f"--model {model} would ignore {flag}, which is for {', '.join(models)}."
            )
    return {name: value for name, value in given.items() if value is not None}


def may_be_in_formula(formula: str, name: str) -> bool:
    """False only for a column that it cannot use. Parsing it must wait for the file's names."""
    alone = rf"(?<![\w.])(?:\.|{re.escape(name)})(?![\w.])"
    return re.search(alone, formula) is not None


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
