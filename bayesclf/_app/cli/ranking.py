"""Fitting and ranking the classifiers for `bayesclf compare`."""

from collections.abc import Sequence
from typing import Any

import pandas as pd

from bayesclf._app.cli.messages import tell
from bayesclf._core.errors import BayesclfError, InputError, listing, warn
from bayesclf._evaluation import zoo
from bayesclf._evaluation.compare import tabulate
from bayesclf._evaluation.inputs import Data, assign_folds
from bayesclf._evaluation.validation import validate

_FORMATS = {"elpd": ".1f", "se": ".1f", "elpd_diff": ".1f", "diff_se": ".1f", "weight": ".2f"}


def rank(
    names: Sequence[str],
    X: pd.DataFrame,
    y: pd.Series,
    loss: Any,
    folds: int,
    max_refits: int,
    **settings: Any,
) -> pd.DataFrame:
    """The table of `compare`. A model that fails is left out; only if all fail is it an error."""
    data = Data.read(X, y, None)
    assignment = assign_folds(data, folds, settings["random_state"])
    fitted, found, failures = {}, {}, {}
    for name in dict.fromkeys(names):
        tell("fitting", name)
        try:
            fitted[name], note = zoo.fit_by_name(name, X, y, **settings)
            if note:
                tell("note", f"{name} {note}")
            found[name] = validate(fitted[name], data, assignment, max_refits)
        except BayesclfError as error:
            failures[name] = str(error)
    if not found:
        raise InputError(next(iter(failures.values())))
    for name, failure in failures.items():
        warn(f"{name} is left out. {failure}")
    table = tabulate(fitted, found, data, loss)
    methods = {name: zoo.method_of(fit) for name, fit in fitted.items()}
    table.insert(0, "method", pd.Series(methods))
    return table


def describe(table: pd.DataFrame) -> str:
    """The table in two halves that each fit a terminal, and what it says."""
    shown = table.rename_axis(index=None).astype(object)
    for column in table.select_dtypes(float):
        style = _FORMATS.get(column, ".3f")
        shown[column] = [format(v, style) if pd.notna(v) else "-" for v in table[column]]
    ranking = ["method", *_FORMATS, "validation"]
    verdict = f"{table.index[0]} predicts best"
    if tied := zoo.tied_with_best(table):
        verdict += f", but these rows cannot tell it from {listing(tied)}"
    parts = [shown[ranking].to_string(), shown.drop(columns=ranking).to_string(), f"{verdict}."]
    return "\n\n".join(parts)
