"""The code with which the generated notebook gets its tables and its losses."""

import io
import json
from dataclasses import asdict
from itertools import count
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from bayesclf._app.report.findings import Findings
from bayesclf._app.report.request import FOLDS
from bayesclf._app.report.tables import Labelled
from bayesclf._core.errors import BayesclfError, quietly
from bayesclf._data.class_order import declared_order
from bayesclf._data.labels import plain
from bayesclf._io.files import write_atomically
from bayesclf._io.tables.labelled import Reader
from bayesclf._io.tables.reader import read_table
from bayesclf.decision._loss import losses_for


def loading_code(findings: Findings, reader: Reader, notebook: Path) -> str:
    """Defines X, y and loss, with test rows X_test and y_test, and whatever else was given."""
    inputs = findings.inputs
    options = asdict(reader.form) | {
        name: getattr(reader.typing, name) for name in ("decimal", "missing", "text", "numeric")
    }
    others = ("header", "loss_sheet")
    options = {name: value for name, value in options.items() if value and name not in others}
    if not reader.form.header:
        options["header"] = False
    lines = [f"features = {literal(list(inputs.train.X.columns))}"]
    for suffix, part in {"": inputs.train, "_test": inputs.test}.items():
        if part is None:
            continue
        columns = _other_columns(part)
        if part.path and _reads_alike(part, columns, options):
            given = "".join(f", {name}={literal(value)}" for name, value in options.items())
            read = f"bc.read_table({literal(_address(part.path, notebook))}{given})"
        else:
            copy = _keep(findings, notebook, f"data{suffix}.parquet", _parquet(part, columns))
            read = f"pd.read_parquet({literal(copy)})"
        lines.append(f"table = {read}")
        lines.append(f"X{suffix}, y{suffix} = table[features], table[{literal(columns['y'].name)}]")
        for role in ("weights", "groups"):
            if role in columns:
                lines.append(f"{role}{suffix} = table[{literal(columns[role].name)}]")
        if order := declared_order(part.y):
            ordered = f"pd.CategoricalDtype({literal(order)}, ordered=True)"
            lines.append(f"y{suffix} = y{suffix}.astype({ordered})")
    if findings.splits:
        lines.append(_splitter_code(findings, notebook))
    if inputs.limits:
        capacity = {inputs.actions[at]: limit for at, limit in inputs.limits.items()}
        lines.append(f"capacity = {literal(capacity)}  # for the rows that are scored")
    return "\n".join([*lines, _loss_code(findings, notebook)])


def literal(value: Any) -> str:
    """Python source for a value. Whatever a user's text holds, it stays inside a string."""
    if isinstance(value, list | tuple | np.ndarray):
        return f"[{', '.join(map(literal, value))}]"
    if isinstance(value, dict):
        return "{" + ", ".join(f"{literal(k)}: {literal(v)}" for k, v in value.items()) + "}"
    return "None" if value is None else repr(plain(value))


def _loss_code(findings: Findings, notebook: Path) -> str:
    if findings.inputs.loss is None:
        return "loss = None  # each mistake costs 1; give a bc.LossMatrix to change that"
    problem, inputs = findings.best.problem, findings.inputs
    if problem.losses.ndim == 2:
        values = literal(problem.losses)
    else:
        content, given = io.BytesIO(), inputs.candidates
        losses = losses_for(inputs.candidates_loss, inputs.classes.tolist(), given.X.index)[0]
        np.save(content, losses[given.row_weights > 0])
        values = f"np.load({literal(_keep(findings, notebook, 'losses.npy', content.getvalue()))})"
    labels = f"actions={literal(problem.actions)},\n    classes={literal(findings.inputs.classes)}"
    return f"loss = bc.LossMatrix(\n    {values},\n    {labels},\n)\nloss"


def _splitter_code(findings: Findings, notebook: Path) -> str:
    assert findings.splits
    inputs, splitter = findings.inputs, findings.inputs.request.named_splitter
    # Rows of weight zero are not in the notebook's table, but had a say in the splits.
    if splitter and inputs.train is inputs.given_train:
        return f"cv, folds = {literal(splitter.kind)}, {splitter.folds}"
    pairs = [[train.tolist(), test.tolist()] for train, test in findings.splits.pairs]
    name = _keep(findings, notebook, "splits.json", json.dumps(pairs).encode())
    return (
        "# The report's own splits. Any splitter of scikit-learn's can take their place.\n"
        f"cv, folds = pd.read_json({literal(name)}).to_numpy().tolist(), {FOLDS}"
    )


def _other_columns(part: Labelled) -> dict[str, pd.Series]:
    """By variable, the labels and any weights and groups, each under a name of its own."""
    columns, taken = {}, {*part.X}
    for role, column in {"y": part.y, "weights": part.weights, "groups": part.groups}.items():
        if column is not None:
            name = role if column.name is None else str(column.name)
            while name in taken:
                name += "_"
            columns[role] = column.rename(name)
            taken.add(name)
    return columns


def _reads_alike(part: Labelled, others: dict[str, pd.Series], options: dict[str, Any]) -> bool:
    """Whether `read_table` alone gives these rows, without what the command knew of the columns."""
    assert part.path
    if not part.path.is_file():
        return False
    try:
        with quietly():
            frame = read_table(part.path, **options)
    except BayesclfError:
        return False
    if "weights" in others and others["weights"].name in frame:  # which may be whole numbers there
        name = others["weights"].name
        frame[name] = pd.to_numeric(frame[name], errors="coerce").astype(float)
    columns = [*part.X.items(), *((own.name, own) for own in others.values())]
    return all(name in frame and _cells(frame[name]).equals(_cells(own)) for name, own in columns)


def _cells(column: pd.Series) -> pd.Series:
    return column.reset_index(drop=True).astype(object).map(repr, na_action="ignore")


def _parquet(part: Labelled, others: dict[str, pd.Series]) -> bytes:
    frame = part.X.copy()
    for role, own in others.items():
        frame[own.name] = own.to_numpy() if role == "y" else own.array
    for name, column in frame.items():
        # Parquet has one type for a column, and keeps only text as categories.
        if isinstance(column.dtype, pd.CategoricalDtype):
            frame[name] = column.cat.rename_categories(lambda level: str(plain(level)))
        elif column.dtype.kind == "O" and "mixed" in pd.api.types.infer_dtype(column):
            frame[name] = column.map(str, na_action="ignore")
    frame.attrs = {}
    return frame.set_axis(_storable(frame.index)).to_parquet()


def _storable(index: pd.Index) -> pd.Index:
    flat = index.to_flat_index()
    return flat.map(str) if flat.dtype.kind == "O" else flat


def _keep(findings: Findings, notebook: Path, ending: str, content: bytes) -> str:
    """Write a file beside the notebook, but never over one that holds something else."""
    for number in count(1):
        stem = notebook.stem if number == 1 else f"{notebook.stem}_{number}"
        path = notebook.with_name(f"{stem}_{ending}")
        if not path.exists() or (path.is_file() and path.read_bytes() == content):
            break
    write_atomically(path, content)
    findings.log.tell("note", f"The notebook reads its data from {path}.")
    return path.name


def _address(path: Path, notebook: Path) -> str:
    """Relative if the file is in or below the notebook's folder, so that both can move together."""
    file, folder = path.expanduser().resolve(), notebook.resolve().parent
    return (file.relative_to(folder) if file.is_relative_to(folder) else file).as_posix()
