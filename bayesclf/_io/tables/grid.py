"""From the bytes of a text file or a workbook to a grid of cells."""

import csv
import datetime
import io
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import islice
from typing import IO, Any, TypeAlias

from bayesclf._core.errors import InputError, did_you_mean, listing, quote, warn
from bayesclf._io.tables.text import Text, composed

Cell: TypeAlias = str | float  # only a workbook knows that a cell is a number
Record: TypeAlias = tuple[int, list[Cell]]  # its line in the file, and its cells

# A tie goes to the earlier, since commas also occur inside numbers and prose.
_SEPARATORS = ("\t", ";", "|", ",")
_SAMPLE_RECORDS, _SAMPLE_BYTES = 200, 100_000
_WORKBOOK_SIGNATURES = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_PADDING = " \t\r\n\u00a0\u200b\u202f\ufeff"


@dataclass(frozen=True)
class Grid:
    records: Iterator[Record]
    separator: str | None


def is_parquet(stream: IO[bytes]) -> bool:
    stream.seek(0)
    start = stream.read(_SAMPLE_BYTES)
    stream.seek(max(0, stream.seek(0, io.SEEK_END) - 4))
    return start.startswith(b"PAR1") and (stream.read() == b"PAR1" or b"\0" in start)


def from_stream(
    stream: IO[bytes],
    separator: str | None = None,
    encoding: str | None = None,
    sheet: str | None = None,
) -> Grid:
    """The records of a text file are read as they are asked for."""
    if is_parquet(stream):
        raise InputError("It is a Parquet file, which cannot be used here. Save it as CSV or xlsx.")
    stream.seek(0)
    if stream.read(4) in _WORKBOOK_SIGNATURES:
        stream.seek(0)
        return _from_workbook(stream.read(), sheet)
    return _from_text(Text.of(stream, encoding), separator)


def _from_text(text: Text, separator: str | None) -> Grid:
    start = next(text.pieces(), "")
    hint = re.match(r'"?sep=([^\r\n"])"?(?=[\r\n])', start)  # Excel's own convention
    skipped = hint.end() if hint else 0
    separator = separator or (hint[1] if hint else _find_separator(start))

    def records() -> Iterator[Record]:
        # Stray spaces after a closing quote would fail the strict parse, which catches lost quotes.
        done = 0
        try:
            for record in _parse(text.lines(skipped), separator, strict=True):
                yield record
                done += 1
        except InputError:
            stray = re.compile(rf'" +(?={re.escape(separator)}|[\r\n]|$)')
            lines = (stray.sub('"', line) for line in text.lines(skipped))
            yield from islice(_parse(lines, separator, strict=True), done, None)

    return Grid(records(), separator)


def _from_workbook(content: bytes, sheet: str | None) -> Grid:
    from python_calamine import CalamineWorkbook

    try:
        book = CalamineWorkbook.from_filelike(io.BytesIO(content))
        sheets = {name: book.get_sheet_by_name(name) for name in book.sheet_names}
    except (KeyboardInterrupt, SystemExit):
        raise
    except BaseException as error:  # a panic in the Rust reader is no Exception
        raise InputError(
            f"It cannot be opened as a workbook ({error}). Save it again as xlsx or CSV, "
            "without a password."
        ) from error
    if sheet is None:
        filled = [name for name in sheets if sheets[name].height]
        if not filled:
            return Grid(iter(()), None)
        sheet = max(filled, key=lambda name: min(sheets[name].height, sheets[name].width, 2))
        if len(filled) > 1:
            warn(f"Of the sheets {listing(filled)}, {quote(sheet)} is read. Choose with --sheet.")
    if sheet not in sheets:
        raise InputError(
            f"It has no sheet {quote(sheet)}, only {listing(sheets)}." + did_you_mean(sheet, sheets)
        )
    rows = sheets[sheet].to_python(skip_empty_area=False)
    return Grid(((line, list(map(_from_sheet, row))) for line, row in enumerate(rows, 1)), None)


def _from_sheet(value: Any) -> Cell:
    if isinstance(value, bool | datetime.date | datetime.time | datetime.timedelta):
        return str(value)
    return composed(value).strip(_PADDING) if isinstance(value, str) else float(value)


def _parse(lines: Iterable[str], separator: str, *, strict: bool) -> Iterator[Record]:
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict)
    line = 1
    try:
        for cells in reader:
            yield line, [cell.strip(_PADDING) for cell in cells]
            line = reader.line_num + 1
    except csv.Error as error:
        if strict:
            raise InputError(
                f"The row that starts on line {line} cannot be split ({error}). Close its "
                "quotation mark, or double one that is part of the text."
            ) from error


def _find_separator(text: str) -> str:
    """The separator that gives most rows one width."""

    def regular_rows(separator: str) -> int:
        records = islice(
            _parse(io.StringIO(text, newline=""), separator, strict=False), _SAMPLE_RECORDS
        )
        rows = [cells for _, cells in records if any(cells)]
        split = [cells for cells in rows if len(cells) > 1]
        if not split or (len(rows[-1]) == 1 and len(split) < len(rows) / 2):
            return 0
        joined = (separator.join(map(str, cells)) for cells in split)
        if len(rows[0]) == 1 and all(re.fullmatch(r"[+-]?[\d.]+,\d+", row) for row in joined):
            return 0  # one column with decimal commas
        return max(Counter(map(len, split)).values())

    return max(_SEPARATORS, key=regular_rows)
