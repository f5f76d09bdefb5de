"""Formats whose columns have types already, such as Parquet."""

from collections.abc import Callable, Iterator
from typing import IO, Any

import pandas as pd
import pyarrow as pa
from pyarrow import feather, parquet

from bayesclf._core.errors import InputError
from bayesclf._io.files import PathLike, opened
from bayesclf._io.tables.grid import rows_per_part
from bayesclf._io.unpacking import opening_as

_PARQUET_BUFFER = 100_000  # bytes for each column
_TASK_CELLS = 5_000_000
_SAS_ZERO = 16.0**-65  # what pandas makes of 0 in a transport file
_AS_GIVEN = {"dtype": False, "convert_axes": False, "precise_float": True}
_READERS: dict[str, Callable[[IO[bytes], str | None], Any]] = {
    "Feather": lambda file, _: feather.read_table(file),
    "Arrow stream": lambda file, _: pa.ipc.open_stream(file).read_all(),
    "ORC": lambda file, _: pd.read_orc(file),
    "JSON Lines": lambda file, _: pd.read_json(file, lines=True, **_AS_GIVEN),
    "JSON": lambda file, _: pd.read_json(file, **_AS_GIVEN),
    "Stata": lambda file, _: pd.read_stata(file),
    "SAS": lambda file, encoding: pd.read_sas(
        file, format="sas7bdat", encoding=encoding or "infer"
    ),
    "SAS transport": lambda file, encoding: pd.read_sas(
        file, format="xport", encoding=encoding or "utf-8"
    ).replace(_SAS_ZERO, 0.0),
}


def typed_parts(
    stream: IO[bytes], kind: str, encoding: str | None, part_cells: float, row_groups: range | None
) -> Iterator[tuple[int, pd.DataFrame]]:
    """Frames, each with the number of its first row. Only Parquet comes in several."""
    if kind != "Parquet" and kind not in _READERS:
        raise InputError(f"It is in the {kind} format, which is not read. Export CSV or Parquet.")
    with opening_as(kind):
        if kind != "Parquet":
            table = _READERS[kind](stream, encoding)
            yield 1, table if isinstance(table, pd.DataFrame) else _frame(table)
            return
        file = parquet.ParquetFile(stream, buffer_size=_PARQUET_BUFFER, pre_buffer=False)
        rows, first = rows_per_part(part_cells, file.metadata.num_columns), 1
        if row_groups:
            first += sum(file.metadata.row_group(at).num_rows for at in range(row_groups.start))
            parts = [file.read_row_groups(row_groups)]
        else:
            parts = (
                [file.read()] if file.metadata.num_rows <= rows else file.iter_batches(int(rows))
            )
        for part in parts:
            frame = _frame(part)
            # pandas stores evenly spaced row labels as a description that parts do not carry.
            match (file.schema_arrow.pandas_metadata or {}).get("index_columns"):
                case [{"kind": "range", "start": start, "stop": stop, "step": step, "name": name}]:
                    index = pd.RangeIndex(start, stop, step, name=name)
                    if len(index) == file.metadata.num_rows:
                        frame.index = index[first - 1 :][: len(frame)]
            yield first, frame
            first += len(part)


def _frame(table: Any) -> pd.DataFrame:
    # Integers with missing cells would become floats, and long ids would lose digits.
    return table.to_pandas(integer_object_nulls=True)


def parquet_runs(path: PathLike) -> list[range | None]:
    """Runs of row groups that each suit one task, or just None for a file that is read whole."""
    with opened(path) as stream:
        try:
            metadata = parquet.read_metadata(stream)
        except (pa.ArrowException, OSError):  # another format, or reading it will name the fault
            return [None]
    groups, cells = metadata.num_row_groups, metadata.num_rows * metadata.num_columns
    step = max(1, _TASK_CELLS * groups // max(1, cells))
    return [range(start, min(start + step, groups)) for start in range(0, groups, step)] or [None]
