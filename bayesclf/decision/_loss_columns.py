"""The cells of a loss matrix that name columns, and those columns of a table."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from bayesclf._core.errors import InputError, did_you_mean, listing, quote
from bayesclf._core.numerics import Array
from bayesclf._data.labels import name_rows
from bayesclf._data.source import check_distinct, foreign_source
from bayesclf._io.tables import loss_cells
from bayesclf._io.tables.loss_cells import Multiple

# By (action, class): the factor, and the column that it multiplies
Products = dict[tuple[int, int], tuple[float, str]]


def split_products(values: Any) -> tuple[Any, Products]:
    """The matrix with only the constant of each cell that names a column; and the rest of those."""
    rows = values
    if isinstance(values, pd.DataFrame | np.ndarray):
        array = np.asarray(values)
        rows = array.tolist() if array.ndim == 2 and array.dtype.kind in "OUT" else None
    if not (isinstance(rows, list | tuple) and all(isinstance(r, list | tuple) for r in rows)):
        return values, {}
    constants, products = [list(row) for row in rows], {}
    for action, row in enumerate(rows):
        for position, cell in enumerate(row):
            if isinstance(cell, str) and not _is_number(cell):
                place = f"in row {action + 1}, column {position + 1}"
                written = loss_cells.parse(cell, place)
                cell = written.read(None if written.has_comma else ".")
            if isinstance(cell, Multiple):
                constants[action][position] = cell.constant
                products[action, position] = cell.factor, cell.column
    return (constants if products else values), products


def read_columns(X: Any, wanted: Sequence[str]) -> tuple[dict[str, Array], pd.Index]:
    """Those columns as finite numbers, and the index of the rows."""
    source = foreign_source(X)
    names = source.names or tuple(f"x{position}" for position in range(source.width))
    check_distinct(names, tuple(wanted))
    columns = {}
    for name in wanted:
        if name not in names:
            raise InputError(
                f"The loss names the column {quote(name)}, but the data has only "
                f"{listing(names, 12)}. Add the column, or correct the loss."
                + did_you_mean(name, names)
            )
        if source.is_sparse:
            cells = pd.Series(source.cells[:, [names.index(name)]].toarray()[:, 0])
        else:
            cells = source.cells.iloc[:, names.index(name)]
        columns[name] = _numbers(cells, name)
    return columns, source.index


def _is_number(text: str) -> bool:
    try:
        float(text)
    except ValueError:
        return False
    return True


def _numbers(cells: pd.Series, name: str) -> Array:
    subject = f"The loss needs a number in column {quote(name)}, which"
    if cells.dtype.kind in "mMc":
        raise InputError(f"{subject} is of type {cells.dtype}. Turn it into numbers.")
    if (empty := cells.isna().to_numpy()).any():
        raise InputError(
            f"{subject} is empty (missing) in {name_rows(cells.index, empty)}. Fill it in, or "
            "remove such rows."
        )
    parsed = cells
    if cells.dtype.kind not in "biuf":
        parsed = pd.to_numeric(cells.astype(str), errors="coerce")
    numbers = parsed.to_numpy(dtype=float, na_value=np.nan)
    if (bad := ~np.isfinite(numbers)).any():
        raise InputError(
            f"{subject} has {quote(cells[bad].iloc[0])} ({name_rows(cells.index, bad)}). Correct "
            "it, or name another column."
        )
    return numbers
