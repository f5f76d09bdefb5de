"""Loss files: a header of classes, and a row for each action."""

from math import inf
from typing import Any

import numpy as np
import pandas as pd
import pyarrow.compute as pc

from bayesclf._core.errors import InputError, check_option, quote
from bayesclf._core.numerics import Array
from bayesclf._io.files import PathLike, opened
from bayesclf._io.tables import loss_cells
from bayesclf._io.tables.columns import Conventions, Typing, is_missing_word, type_columns
from bayesclf._io.tables.grid import Format, untagged
from bayesclf._io.tables.layout import lay_out
from bayesclf._io.tables.numbers import read_numbers
from bayesclf._io.tables.reader import in_file, read_grid
from bayesclf._io.unpacking import unpacked


def read_losses(path: PathLike, sheet: str | None, decimal: str | None) -> pd.DataFrame:
    """A cell that names a column comes as a `Multiple`."""
    if decimal is not None:
        check_option("decimal", decimal, (".", ","))
    with opened(path) as file, in_file(path), unpacked(file) as (stream, kind):
        if sheet is not None and kind != "workbook":
            raise InputError(
                f"It is not a workbook, so has no sheet {quote(sheet)}. Give the workbook or the "
                "file that holds the losses."
            )
        grid = read_grid(stream, kind, form := Format(sheet=sheet, numbers_as_names=True))
        ((losses, lines, _),) = lay_out(grid, form, inf)
        first, *classes = losses
        actions = untagged(losses.pop(first)).to_pylist()
        if len(classes) < 2 or not actions or not all(actions):
            raise InputError(
                "A loss file needs the name of an action at the start of each row, and a column "
                "for each class: a header such as 'action,No,Yes', then rows such as 'treat,1,0'."
            )
        typed = _typed(losses, lines, grid.separator, decimal)
    return pd.DataFrame(typed, index=pd.Index(actions, name=first))


def _typed(
    losses: dict[str, Any], lines: Array, separator: str | None, decimal: str | None
) -> dict[str, Array]:
    written, plain = {}, {}
    for label, column in losses.items():
        cells = column.combine_chunks()
        is_plain = read_numbers(cells).is_number | is_missing_word(cells)
        for row in np.flatnonzero(~is_plain):
            written[label, row] = loss_cells.parse(cells[row].as_py(), f"on line {lines[row]}")
        plain[label] = pc.if_else(is_plain, column, "")
    # A number of either kind of cell may show the decimal mark of all the others.
    inner = read_numbers([n for cell in written.values() for n in (cell.factor, cell.constant)])
    conventions = Conventions(proven={m for m in ".," if m == decimal or inner.proves(m).any()})
    typed = type_columns(plain, lines, separator, Typing(numeric=[*losses]), conventions)
    for (label, row), cell in written.items():
        usual = None if separator == ";" or cell.has_comma or conventions.proven else "."
        typed[label] = typed[label].astype(object)
        typed[label][row] = cell.read(conventions.file_mark or usual)
    return typed
