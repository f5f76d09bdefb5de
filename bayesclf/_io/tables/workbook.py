"""From a workbook to the grid of its data sheet."""

import posixpath
import re
import zipfile
from typing import IO, Any
from xml.etree import ElementTree

from python_calamine import CalamineWorkbook, CellError, MergedCellsNotSupported, SheetVisibleEnum

from bayesclf._core.errors import InputError, did_you_mean, listing, named, quote, warn
from bayesclf._data.labels import label_to_str
from bayesclf._io.tables.grid import NUMBER_TAG, Grid, blocks_of
from bayesclf._io.tables.numbers import read_numbers

_NOTES = (
    r"(?i)notes?|read.?me|info(rmation)?|about|cover|contents|code.?book|(data.)?dictionary|legend"
    r"|metadata|variables|overview|summary|description|documentation|instructions|intro(duction)?"
)
# In the XML of an xlsx sheet
_CELL = r'<(?:\w+:)?c [^>]*?\br="([A-Z]+)(\d+)"'
_FILLED = _CELL + r"[^>]*(?<!/)><(?!/)"
_FORMULA = r"<(?:\w+:)?f\b[^>]*(?:/>|>[^<]*</[\w:]+>)"
_NO_VALUE = r"(?!<(?:\w+:)?v>[^<])"
_EMPTY_TEXT = rf'[^>]* t="str"[^>]*>{_FORMULA}<(?:\w+:)?v'
_UNCOMPUTED = _CELL + rf"(?!{_EMPTY_TEXT})[^>]*>{_FORMULA}{_NO_VALUE}"
_MOST_CELLS_UNCHECKED = 1_000_000

_Corner = tuple[int, int]  # a row and a column, from 0


def read_workbook(stream: IO[bytes], name: str | None, passed_over: str | None) -> Grid:
    book = CalamineWorkbook.from_filelike(stream)
    if name is None:
        name = _data_sheet(book, stream, passed_over)
    elif name not in (names := book.sheet_names):
        hint = did_you_mean(name, names)
        raise InputError(f"It has no sheet {quote(name)}, only {listing(names)}.{hint}")
    source = _checked_source(stream, name)
    try:
        sheet = book.get_sheet_by_name(name, load_merged_cells=True)
        merged = sheet.merged_cell_ranges
    except MergedCellsNotSupported:  # in ods
        sheet = book.get_sheet_by_name(name, load_merged_cells=False)
        merged = None
    values = sheet.to_python(skip_empty_area=False, preserve_errors=True)
    rows = [[*map(_as_text, row)] for row in values]
    notes = []
    if cells := _error_cells(values):
        notes.append(f"Errors in {named('cell', cells)} are read as words, unless --missing.")
    # The library gives an empty cell for a formula without its value.
    if cells := [*map("".join, re.findall(_UNCOMPUTED, source))]:
        warn(
            f"The formulas in {named('cell', cells)} have no stored value, and are read as "
            "missing. Open the workbook in a spreadsheet program, and save it."
        )
    if merged is None:
        if _has_gaps(rows):
            notes.append("Its empty cells may be merged with others. To fill them, save as xlsx.")
    elif starts := _fill_merged(rows, merged):
        lines = named("line", starts)
        notes.append(f"Merged cells start on {lines}. Each value fills the first of its columns.")
    return Grid(blocks_of(enumerate(rows, 1)), None, notes)


def _error_cells(values: list[list[Any]]) -> list[str]:
    """The addresses of the errors, other than #N/A, which means missing."""
    return [
        f"{_column_letters(column)}{line}"
        for line, row in enumerate(values, 1)
        for column, value in enumerate(row, 1)
        if isinstance(value, CellError) and value.value != "#N/A"
    ]


def _fill_merged(rows: list[list[str]], ranges: list[tuple[_Corner, _Corner]]) -> list[int]:
    """Copy each range's value down its first column, unless it is a title; give the first lines."""
    starts = set()
    for (top, left), (bottom, _) in ranges:
        if top < len(rows) and any(rows[top][left : left + 1]) and sum(map(bool, rows[top])) > 1:
            starts.add(top + 1)
            for row in rows[top : bottom + 1]:
                row[left] = rows[top][left]
    return sorted(starts)


def _has_gaps(rows: list[list[str]]) -> bool:
    """Whether some row has fewer cells than the fullest, and is more than a title."""
    counts = {sum(map(bool, row)) for row in rows}
    return any(max(counts) / 2 <= count < max(counts) for count in counts)


def _data_sheet(book: CalamineWorkbook, stream: IO[bytes], passed_over: str | None) -> str:
    """The first visible sheet that is as like a table as any."""
    names = [each.name for each in book.sheets_metadata if each.visible == SheetVisibleEnum.Visible]
    names = [name for name in names if name != passed_over]
    likeness, heights = {}, {}
    for name in names if len(names) > 1 else ():
        _checked_source(stream, name)
        sheet = book.get_sheet_by_name(name, load_merged_cells=False)
        if rows := sheet.to_python(nrows=50):
            columns = [
                [_as_text(c) for c in column if c != ""] for column in zip(*rows, strict=True)
            ]
            has_data = any(_is_data(column[1:]) for column in columns)
            likeness[name] = (
                min(len(rows), sheet.width, 2),
                not re.fullmatch(_NOTES, name),
                has_data,
            )
            heights[name] = sheet.height
    best = max(likeness, key=likeness.__getitem__, default=[*names, *book.sheet_names][0])
    if heights and heights[best] < min(30, max(heights.values()) / 10):
        raise InputError(f"Any of the sheets {listing(heights)} may be the table. Use --sheet.")
    if len(heights) > 1:
        warn(f"Of the sheets {listing(heights)}, {quote(best)} is read. Choose with --sheet.")
    return best


def _is_data(cells: list[str]) -> bool:
    """Notes hold few numbers, and do not repeat themselves."""
    distinct_words = len({*cells}) - read_numbers([*{*cells}]).is_number.sum()
    return len(cells) > 1 and distinct_words <= len(cells) / 3


def _checked_source(stream: IO[bytes], name: str) -> str:
    """The XML of an xlsx sheet, refused if a stray cell would make the library fill a vast area."""
    if (
        not zipfile.is_zipfile(stream)
        or "xl/workbook.xml" not in zipfile.ZipFile(stream).namelist()
    ):
        return ""
    parts = zipfile.ZipFile(stream)
    sheets = ElementTree.fromstring(parts.read("xl/workbook.xml")).findall(".//{*}sheet")
    (sheet,) = (each for each in sheets if each.get("name") == name)
    link = next(value for key, value in sheet.items() if key.endswith("}id"))
    links = ElementTree.fromstring(parts.read("xl/_rels/workbook.xml.rels"))
    target = next(each.attrib["Target"] for each in links if each.get("Id") == link)
    source = parts.read(posixpath.join("/xl", target)[1:]).decode(errors="replace")
    if cells := re.findall(_FILLED, source):
        widest = max({letters for letters, _ in cells}, key=_column_number)
        if _column_number(widest) * int(cells[-1][1]) > _MOST_CELLS_UNCHECKED + 20 * len(cells):
            raise InputError(
                f"Sheet {quote(name)} is nearly empty, yet has cells as far as column {widest} "
                f"and {''.join(cells[-1])}. Clear any stray cell, or choose another --sheet."
            )
    return source


def _column_number(letters: str) -> int:
    return sum(26**at * (ord(letter) - ord("A") + 1) for at, letter in enumerate(letters[::-1]))


def _column_letters(number: int) -> str:
    letters = ""
    while number:
        number, last = divmod(number - 1, 26)
        letters = chr(ord("A") + last) + letters
    return letters


def _as_text(value: Any) -> str:
    return NUMBER_TAG + label_to_str(value) if type(value) in (int, float) else str(value)
