"""The section on the data."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from bayesclf._app.report.blocks import Group, Text, table
from bayesclf._app.report.formatting import count, number, percent, quoted, series
from bayesclf._app.report.inputs import Question
from bayesclf._app.report.study import Study
from bayesclf._data.labels import spelling
from bayesclf.plots._canvas import short

_OPEN_ROWS, _MOST_ROWS = 20, 500


def describe(study: Study) -> Iterator[Any]:
    question = study.question
    X, schema = question.train.X, question.training.schema
    sizes = question.training.rows.class_sizes.astype(int)
    kinds = {"numeric": len(schema.numeric), "categorical": len(schema.used) - len(schema.numeric)}
    kinds["ignored"] = schema.width - len(schema.used)
    columns = series(f"{size:,} {kind}" for kind, size in kinds.items() if size)
    yield Text(
        f"The models were fitted to {count(len(X), 'row')} of {columns} "
        f"column{'s' * (schema.width > 1)}. {_gaps(X)} {_balance(question.classes, sizes)}"
    )
    classes = pd.DataFrame({"rows": sizes, "share": sizes / len(X)}, question.classes)
    if question.test:
        tested = np.bincount(question.truth, minlength=len(sizes))
        classes = classes.assign(**{"test rows": tested, "test share": tested / tested.sum()})
        rows = count(tested.sum(), "test row")
        source = f" from {question.test.path.name}" if question.test.path else ""
        yield Text(f"They were scored on {rows}{source}. {_gaps(question.test.X)}")
    yield from (Text(note, "caution") for note in study.data_notes)
    styles = {"share": percent, "test share": percent}
    bars = [] if question.test else list(sizes / sizes.max())
    yield _folded(
        table(classes, str(question.train.y.name), styles, bars=bars), len(sizes), "classes"
    )
    described = pd.DataFrame(
        [_describe(question, at) for at in range(min(schema.width, _MOST_ROWS))],
        X.columns[:_MOST_ROWS],
    )
    yield _folded(table(described, "column"), schema.width, "columns")


def _folded(block: Any, size: int, noun: str) -> Any:
    if size <= _OPEN_ROWS:
        return block
    first = f"first {len(block.rows):,} of the " * (len(block.rows) < size)
    return Group([block], f"The {first}{size:,} {noun}", "details")


def _gaps(X: pd.DataFrame) -> str:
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


def _describe(question: Question, column: int) -> dict[str, Any]:
    levels = question.training.schema.levels.get(column)
    cells = question.training.rows.x[:, column]
    known = cells[~np.isnan(cells)]
    if levels == ():
        values = "ignored"
    elif levels:
        commonest = np.argsort(-np.bincount(known.astype(int)), kind="stable")
        values = series((short(spelling(levels[at]), 20) for at in commonest), 3)
    elif len(known) and known.min() < known.max():
        low, middle, high = (f"{value:.5g}" for value in np.quantile(known, [0, 0.5, 1]))
        values = f"{low} to {high}, median {middle}"
    else:
        values = f"always {known[0]:.5g}" if len(known) else "none"
    return {"missing": int(question.train.X.iloc[:, column].isna().sum()), "values": values}
