"""`read_table`: a user's file as a DataFrame."""

from collections import deque
from collections.abc import Callable, Collection, Generator, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from itertools import islice
from math import inf
from typing import IO, Any

import numpy as np
import pandas as pd

from bayesclf._core.errors import InputError, check_option, did_you_mean, listing, named, quote
from bayesclf._data.labels import is_default, label_to_str
from bayesclf._io.files import PathLike, opened
from bayesclf._io.tables import grid
from bayesclf._io.tables.columns import Conventions, MarkInDoubt, Typing, type_columns
from bayesclf._io.tables.layout import Layout, lay_out

_PARQUET_BUFFER = 100_000  # bytes for each column
_TASK_CELLS = 5_000_000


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
    conventions: Conventions = field(default_factory=Conventions)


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
    (table,) = read_parts(path, form, typing)
    frame = table.frame.reset_index(drop=True)
    if table.row_labels is not None:
        frame.index = table.row_labels
    if table.notes:
        frame.attrs["notes"] = table.notes
    return frame


def read_parts(
    path: PathLike,
    form: Format,
    typing: Typing,
    required: Collection[str] = (),
    wanted: Callable[[str], bool] = lambda _: True,
    part_cells: float = inf,
    row_groups: range | None = None,
) -> Generator[Table, None, None]:
    """Read a table that must have the `required` columns and those that `typing` names.

    Columns that are not `wanted` are left as text, and cannot cause a refusal. The table comes
    whole, or in parts of about `part_cells` cells, for which `typing` must name each column's type.
    Of a Parquet file, only some `row_groups` may be read, whole.
    """
    separator = {"tab": "\t", "\\t": "\t"}.get(form.separator or "", form.separator)
    if separator is not None and (len(separator) != 1 or separator in '"\r\n'):
        raise InputError(f"The separator {quote(separator)} cannot be used. Give one character.")
    if typing.decimal is not None:
        check_option("decimal", typing.decimal, (".", ","))
    required = list(dict.fromkeys([*required, *typing.text, *typing.numeric]))

    def tables(stream: IO[bytes], conventions: Conventions) -> Iterator[Table]:
        if grid.is_parquet(stream):
            for first, frame in _parquet_parts(stream, part_cells, row_groups):
                yield _from_parquet(frame, first, typing, required, conventions)
            return
        cells = grid.from_stream(stream, separator, form.encoding, form.sheet)
        for part in lay_out(
            cells, form.header_line, keep_blank_rows=form.keep_blank_rows, part_cells=part_cells
        ):
            yield _from_layout(cells.separator, typing, required, wanted, conventions, part)

    with opened(path) as stream, in_file(path):
        given = 0
        try:
            for table in tables(
                stream, Conventions("complete" if part_cells == inf else "partial")
            ):
                yield table
                given += 1
        except MarkInDoubt:
            deque(tables(stream, conventions := Conventions("sought")), maxlen=0)
            yield from islice(
                tables(stream, replace(conventions, evidence="complete")), given, None
            )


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
    return tuple(map(label_to_str, [given] if np.isscalar(given) else given or ()))


def _from_layout(
    separator: str | None,
    typing: Typing,
    required: Collection[str],
    wanted: Callable[[str], bool],
    conventions: Conventions,
    layout: Layout,
) -> Table:
    columns, notes, labels = dict(layout.columns), layout.notes, None
    if "" in columns and ("column 1" in required or len(set(columns[""])) < len(layout.lines)):
        columns = {name or "column 1": column for name, column in columns.items()}
    elif "" in columns:
        labels = [label_to_str(cell) for cell in columns.pop("")]
        notes = [*notes, "The first column has no name, and is taken as row labels."]
    names, respelt = _spell_as(required, list(columns))
    columns, notes = dict(zip(names, columns.values(), strict=True)), notes + respelt
    chosen = {name: column for name, column in columns.items() if wanted(name)}
    typed = type_columns(chosen, layout.lines, separator, typing, conventions)
    frame = pd.DataFrame(columns | typed, pd.Index(layout.lines, name="line"))
    return Table(frame, notes, labels, conventions)


def parquet_runs(path: PathLike) -> list[range | None]:
    """Runs of row groups that each suit one task, or just None for a file that is read whole."""
    from pyarrow import ArrowException, parquet

    with opened(path) as stream:
        try:
            metadata = parquet.read_metadata(stream) if grid.is_parquet(stream) else None
        except (ArrowException, OSError):  # reading it will name the fault
            metadata = None
    if metadata is None or metadata.num_row_groups < 2:
        return [None]
    groups, cells = metadata.num_row_groups, metadata.num_rows * metadata.num_columns
    step = max(1, _TASK_CELLS * groups // max(1, cells))
    return [range(start, min(start + step, groups)) for start in range(0, groups, step)]


def _parquet_parts(
    stream: IO[bytes], part_cells: float, row_groups: range | None
) -> Iterator[tuple[int, pd.DataFrame]]:
    """Frames, each with the number of its first row."""
    from pyarrow import parquet

    try:
        file = parquet.ParquetFile(stream, buffer_size=_PARQUET_BUFFER, pre_buffer=False)
        rows, first = max(1, part_cells / max(1, file.metadata.num_columns)), 1
        whole = file.metadata.num_rows <= rows
        counter = _range_index(file)
        if row_groups:
            first += sum(file.metadata.row_group(at).num_rows for at in range(row_groups.start))
            parts = [file.read_row_groups(row_groups)]
        else:
            parts = [file.read()] if whole else file.iter_batches(int(rows))
        for part in parts:
            # Integers with missing cells would become floats, and long ids would lose digits.
            frame = part.to_pandas(integer_object_nulls=True)
            if counter is not None:
                frame.index = counter[first - 1 :][: len(frame)]
            yield first, frame
            first += len(part)
    except Exception as error:
        cause = str(error).partition("\n")[0]
        raise InputError(f"It cannot be opened as Parquet ({cause}). Export it again.") from error


def _range_index(file: Any) -> pd.RangeIndex | None:
    """Evenly spaced row labels, which pandas stores as a description that parts do not carry."""
    match (file.schema_arrow.pandas_metadata or {}).get("index_columns"):
        case [{"kind": "range", "start": start, "stop": stop, "step": step, "name": name}]:
            index = pd.RangeIndex(start, stop, step, name=name)
            return index if len(index) == file.metadata.num_rows else None
    return None


def _from_parquet(
    frame: pd.DataFrame,
    first: int,
    typing: Typing,
    required: Collection[str],
    conventions: Conventions,
) -> Table:
    asked = [name for name in frame.index.names if name in required and name not in frame]
    frame = frame.reset_index(asked) if asked else frame
    labels = None if is_default(frame.index) else frame.index
    frame.columns, notes = _spell_as(required, list(map(str, frame.columns)))
    frame.index = pd.RangeIndex(first, first + len(frame))
    for name, column in frame.items():
        if pd.api.types.infer_dtype(column) == "integer" and column.dtype.kind == "O":
            column = pd.Series(pd.array(column.tolist()), frame.index)
        if typing.missing:
            column = column.mask([typing.declares_missing(label_to_str(cell)) for cell in column])
        if name in typing.text:
            column = column.astype(object).map(label_to_str, na_action="ignore").astype("category")
        elif name in typing.numeric and column.dtype.kind == "O":
            cells: list[grid.Cell] = ["" if pd.isna(x) else str(x).strip() for x in column]
            # Such columns may differ in origin, so each has its own decimal mark.
            alone = replace(conventions, proven=set())
            column = type_columns({name: cells}, list(frame.index), None, typing, alone)[name]
        frame[name] = column
    return Table(frame, notes, labels, conventions)
