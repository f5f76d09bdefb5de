"""From the bytes of a text file or a workbook to a grid of cells."""

import csv
import datetime
import io
import re
import unicodedata
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from typing import Any, TypeAlias

from bayesclf._errors import InputError, did_you_mean, listing, quote, warn

Cell: TypeAlias = str | float  # only a workbook knows that a cell is a number
Record: TypeAlias = tuple[int, list[Cell]]  # its line in the file, and its cells

# A tie goes to the earlier, since commas also occur inside numbers and prose.
_SEPARATORS = ("\t", ";", "|", ",")
_SAMPLE_RECORDS = 200
_WORKBOOK_SIGNATURES = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_PADDING = " \t\r\n\u00a0\u200b\u202f\ufeff"


@dataclass(frozen=True)
class Grid:
    records: list[Record]
    separator: str | None


def is_parquet(content: bytes) -> bool:
    return content.startswith(b"PAR1") and (content.endswith(b"PAR1") or b"\0" in content)


def from_bytes(
    content: bytes,
    separator: str | None = None,
    encoding: str | None = None,
    sheet: str | None = None,
) -> Grid:
    if is_parquet(content):
        raise InputError("It is a Parquet file, which cannot be used here. Save it as CSV or xlsx.")
    if content.startswith(_WORKBOOK_SIGNATURES):
        return _from_workbook(content, sheet)
    return _from_text(content, separator, encoding)


def _from_text(content: bytes, separator: str | None, encoding: str | None) -> Grid:
    text = _decode(content, encoding)
    if hint := re.match(r'"?sep=([^\r\n"])"?(?=[\r\n])', text):  # Excel's own convention
        separator, text = separator or hint[1], text[hint.end() :]
    separator = separator or _find_separator(text)
    # Stray spaces after a closing quote would fail the strict parse, which catches lost quotes.
    try:
        return Grid(list(_parse(text, separator, strict=True)), separator)
    except InputError:
        text = re.sub(rf'" +(?={re.escape(separator)}|[\r\n]|$)', '"', text)
        return Grid(list(_parse(text, separator, strict=True)), separator)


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
            return Grid([], None)
        sheet = max(filled, key=lambda name: min(sheets[name].height, sheets[name].width, 2))
        if len(filled) > 1:
            warn(f"Of the sheets {listing(filled)}, {quote(sheet)} is read. Choose with --sheet.")
    if sheet not in sheets:
        raise InputError(
            f"It has no sheet {quote(sheet)}, only {listing(sheets)}." + did_you_mean(sheet, sheets)
        )
    rows = sheets[sheet].to_python(skip_empty_area=False)
    return Grid([(line, list(map(_from_sheet, row))) for line, row in enumerate(rows, 1)], None)


def _from_sheet(value: Any) -> Cell:
    if isinstance(value, bool | datetime.date | datetime.time | datetime.timedelta):
        return str(value)
    return _composed(value).strip(_PADDING) if isinstance(value, str) else float(value)


def _composed(text: str) -> str:
    """An accented letter can be typed as one character or two; make it one."""
    return unicodedata.normalize("NFC", text)


def _decode(content: bytes, encoding: str | None) -> str:
    from bs4.dammit import UnicodeDammit

    if encoding is None:
        wide = ["utf-16-be" if content[:1] == b"\0" else "utf-16-le"] * (b"\0" in content[:4])
        guess = UnicodeDammit(content, user_encodings=[*wide, "utf-8", "windows-1252", "latin-1"])
        text = guess.unicode_markup if content else ""
    else:
        try:
            text = content.decode(encoding)
        except (LookupError, UnicodeError) as error:
            raise InputError(
                f"It cannot be read as {encoding} ({error}). Check --encoding."
            ) from error
    text = (text or "").lstrip("\ufeff").rstrip("\x1a\0")
    if re.search(r"[\0-\x08]", text):
        raise InputError(
            "It is not text in a known encoding, nor xlsx or Parquet. Unpack it if it is "
            "compressed, or name its --encoding."
        )
    return _composed(text)


def _parse(text: str, separator: str, *, strict: bool) -> Iterator[Record]:
    stream = io.StringIO(text, newline="")
    reader = csv.reader(stream, delimiter=separator, skipinitialspace=True, strict=strict)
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
        records = islice(_parse(text[:2_000_000], separator, strict=False), _SAMPLE_RECORDS)
        rows = [cells for _, cells in records if any(cells)]
        split = [cells for cells in rows if len(cells) > 1]
        if not split or (len(rows[-1]) == 1 and len(split) < len(rows) / 2):
            return 0
        joined = (separator.join(map(str, cells)) for cells in split)
        if len(rows[0]) == 1 and all(re.fullmatch(r"[+-]?[\d.]+,\d+", row) for row in joined):
            return 0  # one column with decimal commas
        return max(Counter(map(len, split)).values())

    return max(_SEPARATORS, key=regular_rows)
