"""The section on the data."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from bayesclf._app.pages.blocks import Group, Text, table
from bayesclf._app.pages.formatting import count, number, percent, quoted, rows_of, series
from bayesclf._app.report.findings import Findings
from bayesclf._app.report.inputs import ReportInputs
from bayesclf._data.labels import label_to_str
from bayesclf.plots._canvas import short

_OPEN_ROWS, _MOST_ROWS = 20, 500


def describe(findings: Findings) -> Iterator[Any]:
    inputs = findings.inputs
    X, schema = inputs.train.X, inputs.training.schema
    sizes = np.bincount(inputs.training.rows.y)
    kinds = {"numeric": len(schema.numeric) - len(schema.dates), "date": len(schema.dates)}
    kinds["categorical"] = len(schema.used) - len(schema.numeric)
    kinds["ignored"] = schema.width - len(schema.used)
    columns = series(f"{size:,} {kind}" for kind, size in kinds.items() if size)
    noun = "columns" if schema.width > 1 else "column"
    yield Text(
        f"The models were fitted to {count(len(X), 'row')} of {columns} {noun}. "
        f"{_missing_cells(X)} {_balance(inputs.classes, sizes)}"
    )
    classes = pd.DataFrame({"rows": sizes, "share": sizes / len(X)}, inputs.classes)
    if inputs.train.weights is not None:
        yield Text(_weights(inputs))
        classes["share"] = inputs.training.rows.class_proportions
    if findings.splits:
        yield Text(_splits(findings))
    if inputs.test:
        tested = np.bincount(inputs.truth, minlength=len(sizes))
        shares = np.bincount(inputs.truth, inputs.weights, len(sizes))
        classes = classes.assign(**{"test rows": tested, "test share": shares / shares.sum()})
        rows = count(tested.sum(), "test row")
        source = f" from {inputs.test.path.name}" if inputs.test.path else ""
        yield Text(f"They were scored on {rows}{source}. {_missing_cells(inputs.test.X)}")
    yield from (Text(note, "caution") for note in findings.data_notes)
    styles = {"share": percent, "test share": percent}
    bars = [] if inputs.test else list(classes["share"] / classes["share"].max())
    yield _folded(
        table(classes, str(inputs.train.y.name), styles, bars=bars), len(sizes), "classes"
    )
    described = pd.DataFrame(
        [_describe(inputs, at) for at in range(min(schema.width, _MOST_ROWS))],
        X.columns[:_MOST_ROWS],
    )
    yield _folded(table(described, "column"), schema.width, "columns")


def _weights(inputs: ReportInputs) -> str:
    train = inputs.train
    source = (
        "its weight"
        if train.weights is None or train.weights.name is None
        else quoted(train.weights.name)
    )
    words = (
        f"Each row counts as many times as {source} says, which makes "
        f"{rows_of(train.row_weights.sum())} in all. Shares, scores and costs are weighted."
    )
    if unused := len(inputs.given_train.X) - len(train.X):
        words += f" {count(unused, 'row')} of weight zero took no part."
    if inputs.test and inputs.test.weights is None:
        words += " The test rows have no weights, so each counts once."
    return words


def _splits(findings: Findings) -> str:
    assert findings.splits
    inputs, groups = findings.inputs, findings.inputs.train.groups
    words = f"Every model was fitted anew for each split ({findings.splits.scheme})."
    if groups is not None:
        source = "" if groups.name is None else f" of {quoted(groups.name)}, which is no feature"
        words += f" The rows fall into {count(groups.nunique(), 'group')}{source}."
    if inputs.unscored:
        words += f" No split tests {count(inputs.unscored, 'row')}, so no score includes them."
    return words


def _folded(block: Any, size: int, noun: str) -> Any:
    if size <= _OPEN_ROWS:
        return block
    first = f"first {len(block.rows):,} of the " if len(block.rows) < size else ""
    return Group([block], f"The {first}{size:,} {noun}", "details")


def _missing_cells(X: pd.DataFrame) -> str:
    missing = X.isna()
    if not (cells := missing.to_numpy().sum()):
        return "No cell is missing."
    return (
        f"{count(cells, 'cell is', 'cells are')} missing, in "
        f"{count(missing.any(axis=1).sum(), 'row')}; {quoted(missing.sum().idxmax())} lacks most."
    )


def _balance(classes: Any, sizes: Any) -> str:
    if sizes.min() == sizes.max():
        return f"Each class has {count(sizes[0], 'row')}."
    return (
        f"The commonest class, {quoted(classes[sizes.argmax()])}, has "
        f"{number(sizes.max() / sizes.min(), 2)} times the rows of the rarest, "
        f"{quoted(classes[sizes.argmin()])}."
    )


def _describe(inputs: ReportInputs, column: int) -> dict[str, Any]:
    schema = inputs.training.schema
    levels, in_words = schema.levels.get(column), partial(schema.value_to_str, column, digits=5)
    cells = inputs.training.rows.x[:, column]
    known = cells[~np.isnan(cells)]
    if levels == ():
        values = "ignored"
    elif levels:
        commonest = np.argsort(-np.bincount(known.astype(int)), kind="stable")
        values = series((short(label_to_str(levels[at]), 20) for at in commonest), 3)
    elif len(known) and known.min() < known.max():
        low, middle, high = map(in_words, np.quantile(known, [0, 0.5, 1]))
        values = f"{low} to {high}, median {middle}"
    else:
        values = f"always {in_words(known[0])}" if len(known) else "none"
    return {"missing": int(inputs.train.X.iloc[:, column].isna().sum()), "values": values}
