"""`read_table`: a user's file as a DataFrame."""

from collections import Counter, deque
from collections.abc import Generator, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from itertools import islice
from math import inf
from typing import IO, Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from bayesclf._core import progress
from bayesclf._core.errors import InputError, check_option, did_you_mean, listing, named, quote
from bayesclf._core.unicode import refusing_surrogates
from bayesclf._data.labels import is_default, label_to_str
from bayesclf._io.files import PathLike, as_path, opened
from bayesclf._io.tables.columns import Conventions, MarkInDoubt, Typing, type_columns
from bayesclf._io.tables.delimited import read_text
from bayesclf._io.tables.grid import Format, Grid, untagged
from bayesclf._io.tables.layout import Layout, lay_out
from bayesclf._io.tables.plain import convert_plain, joined
from bayesclf._io.tables.typed import typed_parts
from bayesclf._io.tables.workbook import read_workbook
from bayesclf._io.unpacking import opening_as, unpacked

_JOINED_CELLS = 2_000_000


class Table(NamedTuple):
    frame: pd.DataFrame  # indexed by line, where the file has lines
    notes: list[str]
    row_labels: Any
    conventions: Conventions


@refusing_surrogates()
def read_table(
    path: PathLike,
    *,
    separator: str | None = None,
    decimal: str | None = None,
    encoding: str | None = None,
    sheet: str | None = None,
    header: bool = True,
    header_line: int | None = None,
    missing: str | Iterable[str] = (),
    text: str | Iterable[str] = (),
    numeric: str | Iterable[str] = (),
    keep_blank_rows: bool = False,
) -> pd.DataFrame:
    r"""Read a table from a text file, a workbook, Parquet or a similar format.

    The format, encoding, separator, decimal mark and header are detected, so the options are needed
    only where the file leaves them in doubt. Each option is also a flag of the command line, and
    error messages name it in that form: `--header-line` is `header_line`. See
    docs/reference/reading-files.md.

    Parameters
    ----------
    path : str or path
        The file. Its format is told from its content, not from its name.
    separator : str, optional
        The character between the columns, such as ";".
    decimal : {".", ","}, optional
        The decimal mark.
    encoding : str, optional
        The text encoding, such as "cp1250".
    sheet : str, optional
        The name of the sheet to read from a workbook.
    header : bool, default=True
        Whether a line names the columns. If False (`--no-header`), they are named x0, x1 and so on.
    header_line : int, optional
        The line that names the columns, counted from 1.
    missing : str or list of str, optional
        Further spellings of a missing value, such as "-999".
    text : str or list of str, optional
        Columns to keep as they were typed, so that they are categories.
    numeric : str or list of str, optional
        Columns to read as numbers.
    keep_blank_rows : bool, default=False
        Whether to keep lines of nothing but separators, as rows in which every cell is missing.

    Returns
    -------
    DataFrame
        The table. A first column without a name becomes the index. If anything had to be assumed,
        `attrs["notes"]` says what.

    Examples
    --------
    Semicolons, decimal commas and a question mark for a missing cell need no options:

    >>> import bayesclf as bc
    >>> with open("patients.csv", "w") as file:
    ...     print("weight;smoker\n71,5;no\n?;yes\n80,25;no", file=file)
    >>> bc.read_table("patients.csv")
       weight smoker
    0   71.50     no
    1     NaN    yes
    2   80.25     no
    """
    typing = Typing(decimal, _words(missing), _words(text), _words(numeric))
    form = Format(separator, encoding, sheet, header_line, keep_blank_rows, header)
    (table,) = read_parts(path, form, typing)
    frame = table.frame.reset_index(drop=True)
    if table.row_labels is not None:
        frame.index = table.row_labels
    if table.notes:
        frame.attrs["notes"] = table.notes
    return frame


def read_parts(
    path: PathLike, form: Format, typing: Typing, cells: float = inf, groups: range | None = None
) -> Generator[Table, None, None]:
    """A table whole, or in parts of about so many `cells`, for which `typing` must give each type.

    Of a Parquet file, only some row `groups` may be read, whole.
    """
    if typing.decimal is not None:
        check_option("decimal", typing.decimal, (".", ","))

    def tables(conventions: Conventions) -> Iterator[Table]:
        if kind not in ("text", "workbook"):
            for first, frame in typed_parts(stream, kind, form.encoding, cells, groups):
                advance(len(frame))
                yield _from_typed(frame, first, typing, conventions)
            return
        grid = read_grid(stream, kind, form)
        # Text takes more memory than numbers, so even a whole table is converted in parts.
        if cells == inf:
            if whole := joined(layouts(grid, _JOINED_CELLS), typing):
                yield _from_layout(whole, grid.separator, typing, conventions)
                return
            grid = read_grid(stream, kind, form)
        for part in layouts(grid, cells):
            converted = convert_plain(part, typing, conventions)
            yield _from_layout(converted, grid.separator, typing, conventions)

    def layouts(grid: Grid, size: float) -> Iterator[Layout]:
        unnamed = "column 1" if "column 1" in typing.named else ""
        for columns, lines, notes in lay_out(grid, form, size):
            advance(len(lines))
            names, respelt = _spell_as(typing, [name or unnamed for name in columns])
            yield Layout(dict(zip(names, columns.values(), strict=True)), lines, notes + respelt)

    with (
        opened(path) as file,
        in_file(path),
        unpacked(file) as (stream, kind),
        progress.bar(as_path(path).name, "rows") as advance,
    ):
        given = 0
        try:
            for table in tables(Conventions("complete" if cells == inf else "partial")):
                yield table
                given += 1
        except MarkInDoubt:
            deque(tables(conventions := Conventions("sought")), maxlen=0)
            yield from islice(tables(replace(conventions, evidence="complete")), given, None)


def read_grid(stream: IO[bytes], kind: str, form: Format) -> Grid:
    if kind == "text":
        return read_text(stream, form.separator, form.encoding)
    if kind != "workbook":
        raise InputError(f"It is a {kind} file, which cannot be used here. Save it as CSV or xlsx.")
    with opening_as("a workbook"):
        return read_workbook(stream, form.sheet, form.loss_sheet)


@contextmanager
def in_file(path: PathLike) -> Iterator[None]:
    """Put the name of a file before any refusal of its content."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{path}: {error}") from error


def _spell_as(typing: Typing, present: list[str]) -> tuple[list[str], list[str]]:
    """The names of the columns, with the required ones found in any case; and notes of that."""
    if twice := [name for name, count in Counter(present).items() if count > 1]:
        raise InputError(f"The header has the column {quote(twice[0])} twice. Rename one.")
    required, renamed = typing.named, {}
    for name in (name for name in required if name not in present):
        spare = [other for other in present if other not in required and other not in renamed]
        alike = [other for other in spare if other.casefold() == name.casefold()]
        if len(alike) != 1:
            hint = did_you_mean(name, spare)
            if not hint and len([*filter(None, present)]) == 1:
                hint = " If that is several names in one, give the --separator."
            absent = quote(name) + (", which the loss names" if name in typing.loss_columns else "")
            raise InputError(
                f"It has no column {absent}, only {listing(filter(None, present), 12)}.{hint}"
            )
        renamed[alike[0]] = name
    notes = [f"Took {named('column', renamed)} for {listing(renamed.values())}."] if renamed else []
    return [renamed.get(name, name) for name in present], notes


def _words(given: Any) -> tuple[str, ...]:
    return tuple(map(label_to_str, [given] if np.isscalar(given) else given or ()))


def _from_layout(
    layout: Layout, separator: str | None, typing: Typing, conventions: Conventions
) -> Table:
    (columns, lines, notes), labels = layout, None
    if "" in columns and len(columns[""].unique()) < len(lines):
        columns = {name or "column 1": column for name, column in columns.items()}
    elif "" in columns:
        labels = untagged(columns.pop("")).to_pylist()
        notes = [*notes, "The first column has no name, and is taken as row labels."]
    typed = type_columns(columns, lines, separator, typing, conventions)
    frame = pd.DataFrame(typed, copy=False).set_axis(pd.Index(lines, name="line"))
    return Table(frame, notes, labels, conventions)


def _from_typed(frame: pd.DataFrame, first: int, typing: Typing, conventions: Conventions) -> Table:
    asked = [name for name in frame.index.names if name in typing.named and name not in frame]
    frame = frame.reset_index(asked) if asked else frame
    labels = None if is_default(frame.index) else frame.index
    frame.columns, notes = _spell_as(typing, list(map(str, frame.columns)))
    frame.index = pd.RangeIndex(first, first + len(frame))
    for name, column in frame.items():
        if pd.api.types.infer_dtype(column) == "integer" and column.dtype.kind == "O":
            column = pd.Series(pd.array(column.tolist()), frame.index)
        if typing.missing:
            texts = pa.array(map(label_to_str, column), pa.string())
            column = column.mask(typing.declares_missing(texts))
        if name in typing.text:
            column = column.astype(object).map(label_to_str, na_action="ignore").astype("category")
        elif name in typing.numeric and column.dtype.kind == "O":
            texts = ["" if pd.isna(x) else str(x).strip() for x in column]
            cells = {name: pa.chunked_array([texts], pa.string())}
            # Such columns may differ in origin, so each has its own decimal mark.
            alone = replace(conventions, proven=set())
            column = type_columns(cells, frame.index.to_numpy(), None, typing, alone)[name]
        frame[name] = column
    return Table(frame, notes, labels, conventions)
