"""The cells of a text file or a sheet, before anything is known of what they mean."""

import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby, zip_longest
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

Record: TypeAlias = tuple[int, list[str]]  # its line in the file, and its cells

# Only a workbook knows that a cell is a number, whatever the decimal mark. It puts this in front.
NUMBER_TAG = "\x01"
_PADDING = " \t\r\n\u00a0\u200b\u202f\ufeff"


@dataclass(frozen=True)
class Format:
    """What the user says about where the table is; None leaves it to be detected."""

    separator: str | None = None
    encoding: str | None = None
    sheet: str | None = None
    header_line: int | None = None
    keep_blank_rows: bool = False
    header: bool = True
    numbers_as_names: bool = False  # whether a header may look like data
    loss_sheet: str | None = None  # which is passed over in the search for the table


class Grid(NamedTuple):
    blocks: Iterator[pa.Table]  # runs of rows, from `block_of`
    separator: str | None
    notes: list[str]


def block_of(columns: Sequence[pa.Array], lines: Any, widths: Any) -> pa.Table:
    """A table of each row's line and number of cells, and then of the cells, as text."""
    cells = {str(position): _tidied(column) for position, column in enumerate(columns)}
    return pa.table({"line": lines, "width": widths, **cells})


def blocks_of(records: Iterable[Record]) -> Iterator[pa.Table]:
    # Short rows are padded, so a very long one gets a block of its own.
    for _, run in groupby(records, key=lambda record: len(record[1]) // 256):
        lines, rows = zip(*run, strict=True)
        columns = [pa.array(cells, pa.string()) for cells in zip_longest(*rows, fillvalue="")]
        yield block_of(columns, lines, [len(row) for row in rows])


def records_of(block: pa.Table) -> Iterator[Record]:
    for batch in block.to_batches(max_chunksize=64):
        for line, width, *cells in zip(*batch.to_pydict().values(), strict=True):
            yield line, cells[:width]


def rows_per_part(cells: float, columns: int) -> float:
    return max(1, cells / max(columns, 20))  # the answers to a narrow table may be wide


def untagged(cells: Any) -> Any:
    return pc.ascii_ltrim(cells, NUMBER_TAG)


def _tidied(cells: pa.Array) -> pa.Array:
    """Without padding, and with each accented letter as one character, though typed as two."""
    least = np.frombuffer(cells.buffers()[2], np.int8).min(initial=127)  # negative unless ASCII
    if least >= 0:
        return pc.ascii_trim(cells, " \t\r\n") if least <= ord(" ") else cells
    encoded = cells.dictionary_encode()
    texts = (text.strip(_PADDING) for text in encoded.dictionary.to_pylist())
    return pa.array([unicodedata.normalize("NFC", text) for text in texts]).take(encoded.indices)
