"""The ranking that `bayesclf compare` prints."""

from collections.abc import Sequence
from typing import Any

import pandas as pd

from bayesclf._app.cli.messages import tell
from bayesclf._core.errors import InputError, listing, warn
from bayesclf._evaluation import zoo
from bayesclf._evaluation.study import Study

_FORMATS = {"elpd": ".1f", "se": ".1f", "elpd_diff": ".1f", "diff_se": ".1f", "weight": ".2f"}


def rank(
    study: Study, names: Sequence[str], X: pd.DataFrame, y: pd.Series, **settings: Any
) -> pd.DataFrame:
    """The table of `compare`. A model that fails is left out; only if all fail is it an error."""

    def fit(name: str) -> Any:
        tell("fitting", name)
        classifier, note = zoo.fit_by_name(name, X, y, random_state=study.random_state, **settings)
        if note:
            tell("note", f"{name} {note}")
        return classifier

    study.run(dict.fromkeys(names), fit)
    if not study.found:
        raise InputError(study.failures[names[0]].cause)
    for name, failure in study.failures.items():
        warn(f"{name} is left out. {failure.cause}")
    table = study.table()
    table.insert(0, "method", [zoo.method_of(study.fitted[name]) for name in table.index])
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
