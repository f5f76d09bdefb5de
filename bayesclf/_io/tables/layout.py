"""Finding the table in a grid: its header, its rows, and what lies around them."""

import re
from collections import Counter
from collections.abc import Iterator
from itertools import chain, pairwise
from statistics import mode
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from bayesclf._core.errors import InputError, listing, named, quote
from bayesclf._core.numerics import Array
from bayesclf._io.tables.columns import is_missing_word
from bayesclf._io.tables.grid import NUMBER_TAG, Format, Grid, Record, records_of, rows_per_part
from bayesclf._io.tables.numbers import read_numbers

_TOP_RECORDS = 50
_TAIL_ROWS = 1_000  # by which a row of totals is judged
_TOTAL = re.compile(r"((grand )?totals?|sum):?", re.IGNORECASE)
_TITLE = "above the header (--header-line moves it)"
_BLANK = "blank (--keep-blank-rows keeps them)"


class Layout(NamedTuple):
    """Named columns of cells. A first column without a name has the name ""."""

    columns: dict[str, Any]
    lines: Array
    notes: list[str]


def lay_out(grid: Grid, form: Format, part_cells: float) -> Iterator[Layout]:
    """The table in parts of about `part_cells` cells. The last part notes what was skipped."""
    top, blocks = _top(grid.blocks, form.header_line or 0)
    if not top:
        raise InputError("It is empty. Give a table with a header row.")
    body = _Body(*find_header(top, form, grid.separator), top, form.keep_blank_rows)
    part_rows = rows_per_part(part_cells, len(body.header))
    for block in blocks:
        body.add(block)
        while len(body.held) >= part_rows + _TAIL_ROWS:
            yield body.take(int(part_rows), grid.notes)
    if _ends_in_totals(body.held[-_TAIL_ROWS:]):
        body.skipped["a row of totals"].append(body.held["line"][-1].as_py())
        body.held = body.held[:-1]
    notes = [f"Skipped {named('line', at)}: {why}." for why, at in body.skipped.items() if at]
    last = body.take(len(body.held), grid.notes + notes)
    for position, (line, cell) in sorted(body.strays.items()):
        if body.filled[position] <= body.rows / 2:
            raise InputError(
                f"Line {line} has {quote(cell.lstrip(NUMBER_TAG))} in column {position + 1}, which "
                "has no name. Name the column, or clear the cell."
            )
    yield last


class _Body:
    """The rows below a header."""

    def __init__(self, line: int, header: list[str], top: list[Record], keep_blank: bool) -> None:
        self.header_line, self.header, self.keep_blank = line, header, keep_blank
        self.held = pa.table({})
        self.usual_width = mode([len(cells) for at, cells in top if at > line] or [0])
        self.skipped = {"a row of totals": [], _TITLE: [at for at, _ in top if at < line]}
        self.skipped |= {_BLANK: [], "the header again": []}
        # A column without a name holds data if most rows fill it, and else stray cells.
        self.rows, self.filled = 0, Counter[int]()
        self.strays: dict[int, tuple[int, str]] = {}  # the first in each, and its line

    def add(self, block: pa.Table) -> None:
        """Hold the rows that count, with the header's columns and one that marks ragged rows."""
        block = block[np.searchsorted(block["line"], self.header_line, side="right") :]
        lines, widths, cells = np.array(block["line"]), np.array(block["width"]), block.columns[2:]
        size, reach = len(self.header), _reach(self.header)
        cells += [pa.repeat("", len(block))] * (size - len(cells))
        blank = _rows_like(cells, [""] * len(cells))
        again = _rows_like(cells, self.header) & (widths == size)
        blank_rows = blank & ((widths > 1) | (size == 1))  # unlike empty lines
        ragged = widths < reach
        if reach < self.usual_width:
            # Where rows end in a separator, one that lost a cell still has the header's width.
            ragged |= (widths == reach) & _rows_like(cells[reach - 1 :], [""])
        if len(cells) > size:
            ragged |= ~_rows_like(cells[size:], [""] * len(cells))
        self.skipped["the header again"] += lines[again].tolist()
        if not self.keep_blank:
            self.skipped[_BLANK] += lines[blank_rows].tolist()
        kept = ~(blank | again) | (blank_rows & self.keep_blank)
        names = ["line", "width", *map(str, range(size)), "ragged"]
        rows = pa.table([lines, widths, *cells[:size], ragged & ~blank], names)
        rows = rows if kept.all() else rows.filter(kept)
        self.held = pa.concat_tables([self.held, rows], promote_options="default")

    def take(self, count: int, notes: list[str]) -> Layout:
        rows, self.held = self.held[:count], self.held[count:]
        lines, columns = np.array(rows["line"]), dict[str, Any]()
        if (at := pc.index(rows["ragged"], True).as_py()) >= 0:
            raise InputError(
                f"Line {lines[at]} has {rows['width'][at]} cells, but the header names "
                f"{_reach(self.header)} columns. Correct or remove the line, quote text that "
                "holds the separator, or set --separator or --header-line."
            )
        self.rows += len(rows)
        for position, cell in enumerate(self.header):
            name, cells = " ".join(cell.lstrip(NUMBER_TAG).splitlines()), rows[str(position)]
            if not name:
                if len(filled := np.flatnonzero(pc.not_equal(cells, ""))):
                    self.strays.setdefault(position, (lines[filled[0]], cells[filled[0]].as_py()))
                    self.filled[position] += len(filled)
                if position not in self.strays:
                    continue
                name = f"column {position + 1}" if columns else ""
            if name in columns:
                raise InputError(f"The header has the column {quote(name)} twice. Rename one.")
            columns[name] = cells
        return Layout(columns, lines, notes)


def _top(blocks: Iterator[pa.Table], last_line: int) -> tuple[list[Record], Iterator[pa.Table]]:
    """The first rows that are not blank, and all the blocks again."""
    seen, top = [], []
    for block in blocks:
        seen.append(block)
        for line, cells in records_of(block):
            if any(cells):
                top.append((line, cells))
            if len(top) >= _TOP_RECORDS and line >= last_line:
                return top, chain(seen, blocks)
    return top, iter(seen)


def _rows_like(columns: list[Any], cells: list[str]) -> Array:
    alike = np.ones(len(columns[0]), dtype=bool)
    for column, cell in zip(columns, cells, strict=False):
        if not alike.any():
            break
        alike &= np.array(pc.equal(column, cell))
    return alike


def _ends_in_totals(rows: pa.Table) -> bool:
    """Whether the last row is labelled as a total, and its other cells bear that out."""
    cells = [column[-1].as_py() for column in rows.columns[2:-1]] if len(rows) > 2 else []
    label = next(filter(None, cells), "")
    if not _TOTAL.fullmatch(label):
        return False
    columns = [column.combine_chunks() for column in rows.columns[2:-1]]
    labels = columns.pop(cells.index(label))[:-1]
    if label in labels.to_pylist():
        return False
    blank = is_missing_word(pa.array([column[-1] for column in columns], pa.string()))
    if blank.all() or read_numbers(labels).is_number.mean() > 0.5:
        return True
    has_gaps = bool(blank.any())
    readings = [found for found in map(read_numbers, columns) if found.is_number[-1]]
    sums = [any(_is_total(each.values(mark), has_gaps) for mark in ".,") for each in readings]
    return any(sums) and (has_gaps or sum(sums) >= len(sums) / 2)


def _is_total(column: Array, has_gaps: bool) -> bool:
    """Of its last value. In a row that has gaps, a mean or a count will do too."""
    value, above = column[-1], column[:-1][np.isfinite(column[:-1])]
    if not above.any():
        return False
    if len(column) == _TAIL_ROWS and abs(value) > 3 * np.abs(above).max():
        return True  # of more rows than these
    if value in above and not has_gaps:
        return False  # such as a 1 below 0, 1 and 0
    totals = [above.sum(), above.mean(), len(above)] if has_gaps else [above.sum()]
    return bool(np.isclose(value, totals, rtol=0.005).any())


def _reach(cells: list[str]) -> int:
    """The number of cells up to the last filled one."""
    return max(position for position, cell in enumerate(cells) if cell) + 1


def find_header(top: list[Record], form: Format, separator: str | None) -> tuple[int, list[str]]:
    """Its line and its cells. Without one, the line before the rows and made-up names."""
    rows = [cells for _, cells in top]
    if not isinstance(form.header, bool) or (form.header_line and not form.header):
        raise InputError("Give either --header-line or --no-header (header=False), and no more.")
    if not form.header:
        width = min(mode(map(len, rows[len(rows) // 2 :])), max(map(_reach, rows)))
        first = next(line for line, cells in top if len(cells) > 1 or width == 1)
        starts = (cells.index(next(filter(None, cells))) for cells in rows)
        margin = 0 if separator else min(starts)  # of a sheet
        return first - 1, [""] * margin + [f"x{at}" for at in range(width - margin)]
    lines = [line for line, _ in top]
    if form.header_line and form.header_line not in lines:
        raise InputError(f"No row starts on line {form.header_line}. Check --header-line.")
    at = lines.index(form.header_line) if form.header_line else _header_position(rows)
    header, below = rows[at], rows[at + 1 :]
    if _lacks_corner(header, below, separator):
        header = ["", *header]
    if not (form.header_line or form.numbers_as_names) and _looks_like_data(header, below):
        shown = listing((cell.lstrip(NUMBER_TAG) for cell in header), 4)
        raise InputError(
            f"Line {lines[at]} looks like data, not column names: {shown}. Add a header row, give "
            "its line with --header-line, or use --no-header."
        )
    return lines[at], header


def _header_position(rows: list[list[str]]) -> int:
    """That of the first row that is as full as any, unless that is plainly data."""
    # Cells beyond the usual last one belong to ragged rows, which must not pass for the header.
    reaches = [_reach(cells) for cells in rows if len(cells) > 1]
    width = max(2, mode(reaches[len(reaches) // 2 :] or [1]))
    counts = [sum(map(bool, cells[:width])) for cells in rows]
    at = counts.index(max(counts))
    if not at or counts[at - 1] < counts[at] / 2:
        return at
    # The row above is the header if it lacks only a name or so, as over row labels.
    above, here = rows[at - 1], rows[at]
    first = here.index(next(filter(None, here)))
    over_row_labels = counts[at - 1] == counts[at] - 1 and above[first : first + 1] == [""]
    is_data = read_numbers(here).is_number.any() or _looks_like_data(here, rows[at + 1 :])
    if len(above) == len(here) - 1:  # as from R, and then one value that recurs is enough
        is_data = is_data or any({*here} & {*row} - {""} for row in rows[at + 1 :] if row != here)
    return at - 1 if over_row_labels or (counts[at - 1] > 1 and is_data) else at


def _lacks_corner(header: list[str], below: list[list[str]], separator: str | None) -> bool:
    """Whether each row starts with a label that has no cell in the header, as R writes it."""
    rows = [cells for cells in below if len(cells) == len(header) + 1]
    if len(rows) <= len(below) / 2 or not any(cells[-1] for cells in rows[: len(rows) // 2 + 1]):
        return False
    labels = [cells[0] for cells in rows]
    if len(rows) == 1 or (separator == "," and read_numbers(labels).is_number.any()):
        # Anything else may be a ragged row, or a number that was split at its decimal comma.
        return labels == [str(number + 1) for number in range(len(rows))]
    return len(set(labels)) == len(labels) and not any(re.search(r"\d[.,]\d", x) for x in labels)


def _looks_like_data(header: list[str], below: list[list[str]]) -> bool:
    readings = read_numbers(header)
    is_number, rows = readings.is_number, [row for row in below if row != header]
    words = {j: cell for j, cell in enumerate(header) if cell and not is_number[j]}
    recurring = sum(any(row[j : j + 1] == [cell] for row in rows) for j, cell in words.items())
    if not is_number.any():
        return recurring > max(1, len(words) / 2)
    # Names can be numbers too, such as years, positions or wavelengths, but then they are in order.
    values = readings.likely_values()[is_number].tolist()
    steps = {round(after - before, 9) for before, after in pairwise(values)}
    in_order = len(steps) == 1 or (len(values) > 7 and (min(steps) > 0 or max(steps) < 0))
    if recurring and recurring == len(words):
        return True
    under_words = [row[j] for row in rows[:5] for j in words if j < len(row)]
    over_numbers = read_numbers(under_words).is_number.any()
    return not over_numbers and not (in_order and 0 not in steps) and len(values) > len(words)
