"""The flags that need parsing, and notes on the data."""

import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import combinations
from typing import Any

import click
import pandas as pd

from bayesclf._app.cli.messages import tell
from bayesclf._core.errors import InputError
from bayesclf._io.files import as_path
from bayesclf._io.tables.columns import Typing
from bayesclf._io.tables.grid import Format
from bayesclf._io.tables.labelled import Reader, imputation_note
from bayesclf.decision._loss import LossMatrix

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


def retyped(reader: Reader, **changes: Any) -> Reader:
    return replace(reader, typing=replace(reader.typing, **changes))


def with_weight(reader: Reader, weight: str | None) -> Reader:
    """One that parses the weights, though they are no feature."""
    return retyped(reader, numeric=(*reader.typing.numeric, weight)) if weight else reader


def check_roles(**columns: str | None) -> None:
    """Each argument is named as its flag is."""
    for (flag, name), (other, other_name) in combinations(columns.items(), 2):
        if name is not None and name == other_name:
            raise click.UsageError(f"--{flag} and --{other} are both {name}. Give two columns.")


def read_loss(
    path: str | None, sheet: str | None, data: str, reader: Reader
) -> tuple[LossMatrix | None, Reader]:
    """The losses, and a reader of DATA that parses the columns which they name."""
    if not path and sheet is None:
        return None, reader
    path = path or data
    if as_path(path).resolve() == as_path(data).resolve():
        if sheet is None:
            raise click.UsageError(
                "--loss is DATA itself. Name the losses' sheet with --loss-sheet."
            )
        reader = replace(reader, form=replace(reader.form, loss_sheet=sheet))
    loss = LossMatrix.read(path, sheet, decimal=reader.typing.decimal)
    return loss, retyped(reader, loss_columns=loss.columns)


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
    return _parse_pairs("--prevalence", pairs, float, "CLASS=SHARE, as in Yes=0.05", "class")


def parse_capacity(pairs: Sequence[str]) -> dict[str, float] | None:
    form = "ACTION=ROWS with a whole number, as in call=500"
    return _parse_pairs("--capacity", pairs, int, form, "action")


def _parse_pairs(
    flag: str, pairs: Sequence[str], parse: Callable[[str], float], form: str, noun: str
) -> dict[str, float] | None:
    values: dict[str, float] = {}
    for pair in pairs:
        label, _, text = (part.strip() for part in pair.rpartition("="))
        try:
            value = parse(text)
        except ValueError:
            label = ""
        if not label or label in values:
            raise InputError(f"{flag} {pair} cannot be used. Write {form}, once for each {noun}.")
        values[label] = value
    return values or None
