"""The code with which the generated notebook gets its tables and its losses."""

import io
from dataclasses import asdict
from itertools import count
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from bayesclf._app.report.findings import Findings
from bayesclf._app.report.inputs import Labelled
from bayesclf._core.errors import BayesclfError, quietly
from bayesclf._data.class_order import declared_order
from bayesclf._data.labels import plain
from bayesclf._io.files import write_atomically
from bayesclf._io.tables.labelled import Reader
from bayesclf._io.tables.reader import read_table


def loading_code(findings: Findings, reader: Reader, notebook: Path) -> str:
    """Defines X, y and loss, and with test rows X_test and y_test."""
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
        target = str(part.y.name)
        if part.path and _reads_alike(part, options):
            given = "".join(f", {name}={literal(value)}" for name, value in options.items())
            read = f"bc.read_table({literal(_address(part.path, notebook))}{given})"
        else:
            if target in part.X:
                target += "_"
            copy = _keep(findings, notebook, f"data{suffix}.parquet", _parquet(part, target))
            read = f"pd.read_parquet({literal(copy)})"
        lines.append(f"table = {read}")
        lines.append(f"X{suffix}, y{suffix} = table[features], table[{literal(target)}]")
        if order := declared_order(part.y):
            ordered = f"pd.CategoricalDtype({literal(order)}, ordered=True)"
            lines.append(f"y{suffix} = y{suffix}.astype({ordered})")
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
    problem = findings.best.problem
    if problem.losses.ndim == 2:
        values = literal(problem.losses)
    else:
        content = io.BytesIO()
        np.save(content, problem.losses)
        values = f"np.load({literal(_keep(findings, notebook, 'losses.npy', content.getvalue()))})"
    labels = f"actions={literal(problem.actions)},\n    classes={literal(findings.inputs.classes)}"
    return f"loss = bc.LossMatrix(\n    {values},\n    {labels},\n)\nloss"


def _reads_alike(part: Labelled, options: dict[str, Any]) -> bool:
    """Whether `read_table` alone gives these rows, without what the command knew of the columns."""
    assert part.path
    if not part.path.is_file():
        return False
    try:
        with quietly():
            frame = read_table(part.path, **options)
    except BayesclfError:
        return False
    columns = [*part.X.items(), (part.y.name, part.y)]
    return all(name in frame and _cells(frame[name]).equals(_cells(own)) for name, own in columns)


def _cells(column: pd.Series) -> pd.Series:
    return column.reset_index(drop=True).astype(object).map(repr, na_action="ignore")


def _parquet(part: Labelled, target: str) -> bytes:
    frame = part.X.assign(**{target: part.y.to_numpy()})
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
