"""`read_table`: a user's file as a DataFrame."""

import io
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from bayesclf._data.labels import is_default, spelling
from bayesclf._errors import InputError, check_option, did_you_mean, listing, named, quote
from bayesclf._files import PathLike, read_bytes
from bayesclf._tables import grid
from bayesclf._tables.columns import Typing, type_columns
from bayesclf._tables.layout import lay_out


@dataclass(frozen=True)
class Format:
    """What the user says about where the table is; None leaves it to be detected."""

    separator: str | None = None
    encoding: str | None = None
    sheet: str | None = None
    header_line: int | None = None
    keep_blank_rows: bool = False


@dataclass(frozen=True)
class Table:
    frame: pd.DataFrame  # indexed by line, where the file has lines
    notes: list[str] = field(default_factory=list)
    row_labels: Any = None


def read_table(
    path: PathLike,
    *,
    separator: str | None = None,
    decimal: str | None = None,
    encoding: str | None = None,
    sheet: str | None = None,
    header_line: int | None = None,
    missing: str | Iterable[str] = (),
    text: str | Iterable[str] = (),
    numeric: str | Iterable[str] = (),
    keep_blank_rows: bool = False,
) -> pd.DataFrame:
    """Read a CSV, TSV, xlsx or Parquet file, however it was saved.

    The options settle what the file leaves open. Each is also a flag of the command line, and
    messages name them in that form: `--header-line` is `header_line`.

    Parameters
    ----------
    path : path
        The kind of file is told from its content, not its name.
    separator, decimal, encoding, sheet : str, optional
        Such as ";", ",", "cp1250" and "Data".
    header_line : int, optional
        The line, counted from 1, that names the columns.
    missing : str or list of str
        More spellings of a missing value, such as "-999".
    text, numeric : str or list of str
        Columns to keep as typed, as categories, and columns to read as numbers.
    keep_blank_rows : bool
        Keep rows of nothing but separators, as rows in which everything is missing.

    Returns
    -------
    DataFrame
        A first column without a name becomes the index. `attrs["notes"]` lists skipped lines.
    """
    typing = Typing(decimal, _words(missing), _words(text), _words(numeric))
    form = Format(separator, encoding, sheet, header_line, keep_blank_rows)
    table = read(path, form, typing)
    frame = table.frame.reset_index(drop=True)
    if table.row_labels is not None:
        frame.index = table.row_labels
    if table.notes:
        frame.attrs["notes"] = table.notes
    return frame


def read(
    path: PathLike,
    form: Format,
    typing: Typing,
    required: Collection[str] = (),
    wanted: Callable[[str], bool] = lambda _: True,
) -> Table:
    """Read a table that must have the `required` columns and those that `typing` names.

    Columns that are not `wanted` are left as text, and cannot cause a refusal.
    """
    separator = {"tab": "\t", "\\t": "\t"}.get(form.separator or "", form.separator)
    if separator is not None and (len(separator) != 1 or separator in '"\r\n'):
        raise InputError(f"The separator {quote(separator)} cannot be used. Give one character.")
    if typing.decimal is not None:
        check_option("decimal", typing.decimal, (".", ","))
    content = read_bytes(path)
    required = list(dict.fromkeys([*required, *typing.text, *typing.numeric]))
    with in_file(path):
        if grid.is_parquet(content):
            return _from_parquet(content, typing, required)
        cells = grid.from_bytes(content, separator, form.encoding, form.sheet)
        return _from_grid(cells, form, typing, required, wanted)


@contextmanager
def in_file(path: PathLike) -> Iterator[None]:
    """Put the name of a file before any refusal of its content."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{path}: {error}") from error


def _spell_as(required: Collection[str], present: list[str]) -> tuple[list[str], list[str]]:
    """The names of the columns, with the required ones found in any case; and notes of that."""
    renamed = {}
    for name in (name for name in required if name not in present):
        spare = [other for other in present if other not in required and other not in renamed]
        alike = [other for other in spare if other.casefold() == name.casefold()]
        if len(alike) != 1:
            hint = did_you_mean(name, spare)
            if not hint and len(present) == 1:
                hint = " If that is several names in one, give the --separator."
            raise InputError(f"It has no column {quote(name)}, only {listing(present, 12)}.{hint}")
        renamed[alike[0]] = name
    notes = [f"Took {named('column', renamed)} for {listing(renamed.values())}."] if renamed else []
    return [renamed.get(name, name) for name in present], notes


def _words(given: Any) -> tuple[str, ...]:
    return tuple(map(spelling, [given] if np.isscalar(given) else given or ()))


def _from_grid(
    cells: grid.Grid,
    form: Format,
    typing: Typing,
    required: Collection[str],
    wanted: Callable[[str], bool],
) -> Table:
    layout = lay_out(cells, form.header_line, keep_blank_rows=form.keep_blank_rows)
    columns, notes, labels = dict(layout.columns), layout.notes, None
    if "" in columns and len(set(columns[""])) < len(layout.lines):
        columns = {name or "column 1": column for name, column in columns.items()}
    elif "" in columns:
        labels = [spelling(cell) for cell in columns.pop("")]
        notes = [*notes, "The first column has no name, and is taken as row labels."]
    names, respelt = _spell_as(required, list(columns))
    columns, notes = dict(zip(names, columns.values(), strict=True)), notes + respelt
    chosen = {name: column for name, column in columns.items() if wanted(name)}
    typed = type_columns(chosen, layout.lines, cells.separator, typing)
    return Table(pd.DataFrame(columns | typed, pd.Index(layout.lines, name="line")), notes, labels)


def _from_parquet(content: bytes, typing: Typing, required: Collection[str]) -> Table:
    from pyarrow import parquet

    try:
        # Integers with gaps would become floats, and long ids would lose digits.
        frame = parquet.read_table(io.BytesIO(content)).to_pandas(integer_object_nulls=True)
    except Exception as error:
        cause = str(error).partition("\n")[0]
        raise InputError(f"It cannot be opened as Parquet ({cause}). Export it again.") from error
    asked = [name for name in frame.index.names if name in required and name not in frame]
    frame = frame.reset_index(asked) if asked else frame
    labels = None if is_default(frame.index) else frame.index
    frame.columns, notes = _spell_as(required, list(map(str, frame.columns)))
    frame.index = pd.RangeIndex(1, len(frame) + 1)
    for name, column in frame.items():
        if pd.api.types.infer_dtype(column) == "integer" and column.dtype.kind == "O":
            column = pd.Series(pd.array(column.tolist()), frame.index)
        if typing.missing:
            column = column.mask([typing.declares_missing(spelling(cell)) for cell in column])
        if name in typing.text:
            column = column.astype(object).map(spelling, na_action="ignore").astype("category")
        elif name in typing.numeric and column.dtype.kind == "O":
            cells: list[grid.Cell] = ["" if pd.isna(x) else str(x).strip() for x in column]
            column = type_columns({name: cells}, list(frame.index), None, typing)[name]
        frame[name] = column
    return Table(frame, notes, labels)
