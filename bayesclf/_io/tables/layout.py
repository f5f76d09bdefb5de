"""Finding the table in a grid: its header, its rows, and what lies around them."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain, pairwise, zip_longest
from math import inf

from bayesclf._core.errors import InputError, listing, named, quote
from bayesclf._data.labels import label_to_str
from bayesclf._io.tables.grid import Cell, Grid, Record
from bayesclf._io.tables.numbers import read_number

_TOP_RECORDS = 50
_TOTAL = re.compile(r"((grand )?totals?|sum):?", re.IGNORECASE)


@dataclass(frozen=True)
class Layout:
    """Named columns of cells. A first column without a name has the name ""."""

    columns: dict[str, list[Cell]]
    lines: list[int]
    notes: list[str]


@dataclass
class _Unnamed:
    """A column without a name, which holds data if most rows fill it and else stray cells."""

    line: int
    cell: Cell  # the first that is filled
    filled: int = 0


def lay_out(
    grid: Grid,
    header_line: int | None,
    *,
    keep_blank_rows: bool,
    numbers_as_names: bool = False,
    part_cells: float = inf,
) -> Iterator[Layout]:
    """The table in parts of about `part_cells` cells. The last part has the notes."""
    top, filled = [], []
    for record in grid.records:
        top.append(record)
        if _count_filled(record[1]):
            filled.append(record)
        if len(filled) >= _TOP_RECORDS and record[0] >= (header_line or 0):
            break
    if not filled:
        raise InputError("It is empty. Give a table with a header row.")
    if header_line is None:
        header_line = _find_header(filled, numbers_as_names)
    header = next((cells for line, cells in filled if line == header_line), None)
    if header is None:
        raise InputError(f"No row starts on line {header_line}. Check --header-line.")

    kept: list[Record] = []
    unnamed: dict[int, _Unnamed] = {}
    blank, repeated, earlier_words, earlier_rows = [], [], set(), 0
    for line, cells in chain(top, grid.records):
        if line <= header_line:
            continue
        if cells == header:
            repeated.append(line)
        elif _count_filled(cells):
            kept.append((line, cells))
        elif len(cells) > 1 or len(header) == 1:
            if keep_blank_rows:
                kept.append((line, [""] * len(header)))
            else:
                blank.append(line)
        # Some rows are held back, so that the last part is enough to judge a row of totals by.
        if len(kept) >= _TOP_RECORDS + max(_TOP_RECORDS, part_cells / len(header)):
            part, kept = kept[:-_TOP_RECORDS], kept[-_TOP_RECORDS:]
            earlier_words |= _words_for_totals(part)
            earlier_rows += len(part)
            yield Layout(_columns(header, part, unnamed), [line for line, _ in part], [])
    totals = [kept.pop()[0]] if _ends_in_totals(kept, earlier_words) else []
    skipped = {
        "a row of totals": totals,
        "above the header (--header-line moves it)": [n for n, _ in filled if n < header_line],
        "blank (--keep-blank-rows keeps them)": blank,
        "the header again": repeated,
    }
    notes = [f"Skipped {named('line', lines)}: {why}." for why, lines in skipped.items() if lines]
    columns = _columns(header, kept, unnamed)
    for position, own in sorted(unnamed.items()):
        if own.filled <= (earlier_rows + len(kept)) / 2:
            raise InputError(
                f"Line {own.line} has {quote(own.cell)} in column {position + 1}, which "
                "has no name. Name the column, or clear the cell."
            )
    yield Layout(columns, [line for line, _ in kept], notes)


def _words_for_totals(records: list[Record]) -> set[Cell]:
    cells = chain.from_iterable(cells for _, cells in records)
    words = {cell for cell in cells if isinstance(cell, str) and cell >= "A"}
    return {word for word in words if _TOTAL.fullmatch(word)}


def _ends_in_totals(records: list[Record], earlier_words: set[Cell]) -> bool:
    if len(records) < 3:
        return False
    label = next((cell for cell in records[-1][1] if cell != ""), "")
    if not _TOTAL.fullmatch(str(label)):
        return False
    return label not in earlier_words | _words_for_totals(records[:-1])


def _count_filled(cells: list[Cell]) -> int:
    return len(cells) - cells.count("")


def _reach(cells: list[Cell]) -> int:
    """The number of cells up to the last filled one."""
    return max(position for position, cell in enumerate(cells) if cell != "") + 1


def _has_number(cells: list[Cell]) -> bool:
    return any(read_number(cell).is_number for cell in cells)


def _find_header(records: list[Record], numbers_as_names: bool) -> int:
    """The line of the first row that is as full as any, unless that is plainly data."""
    # Cells beyond the usual last one belong to ragged rows, which must not pass for the header.
    reaches = [_reach(cells) for _, cells in records if len(cells) > 1]
    lower_half = Counter(reaches[len(reaches) // 2 :] or [1])
    width = max(2, lower_half.most_common(1)[0][0])
    counts = [_count_filled(cells[:width]) for _, cells in records]
    at = counts.index(max(counts))
    if at and counts[at - 1] >= counts[at] / 2:
        # The row above is the header if it lacks only a name or so, as over row labels.
        above, here = records[at - 1][1], records[at][1]
        first = next(position for position, cell in enumerate(here) if cell != "")
        over_row_labels = counts[at - 1] == counts[at] - 1 and above[first : first + 1] == [""]
        is_data = _looks_like_data(here, [cells for _, cells in records[at + 1 :]])
        if over_row_labels or (counts[at - 1] > 1 and (is_data or _has_number(here))):
            at -= 1
    line, header = records[at]
    if not numbers_as_names and _looks_like_data(header, [cells for _, cells in records[at + 1 :]]):
        raise InputError(
            f"Line {line} looks like data, not column names: {listing(header, 4)}. Add a header "
            "row, or give its line with --header-line."
        )
    return line


def _looks_like_data(header: list[Cell], below: list[list[Cell]]) -> bool:
    words = {j: cell for j, cell in enumerate(header) if cell != "" and not _has_number([cell])}
    numbers = [read_number(cell) for cell in header if _has_number([cell])]
    rows = [row for row in below if row != header]
    recurring = sum(any(row[j : j + 1] == [cell] for row in rows) for j, cell in words.items())
    if not numbers:
        return recurring > max(1, len(words) / 2)
    # Names can be numbers too, such as years, positions or wavelengths, but then they are in order.
    values = [reading.value(reading.proves or ".") or 0.0 for reading in numbers]
    steps = {round(after - before, 9) for before, after in pairwise(values)}
    in_order = len(steps) == 1 or (len(values) > 7 and (min(steps) > 0 or max(steps) < 0))
    if recurring and recurring == len(words):
        return True
    over_numbers = any(_has_number(row[j : j + 1]) for row in rows[:5] for j in words)
    return not over_numbers and not (in_order and 0 not in steps) and len(numbers) > len(words)


def _columns(
    header: list[Cell], records: list[Record], unnamed: dict[int, _Unnamed]
) -> dict[str, list[Cell]]:
    """Cells by column. It adds to the counts in `unnamed`."""
    names = [" ".join(label_to_str(cell).splitlines()) for cell in header]
    width = _reach(header)
    usual = Counter(len(cells) for _, cells in records).most_common(1)
    for line, cells in records:
        # Where rows end in a separator, one that lost a cell still has the header's width.
        short = len(cells) < width or (len(cells) == width < usual[0][0] and cells[-1] == "")
        if short or _count_filled(cells[len(names) :]):
            raise InputError(
                f"Line {line} has {len(cells)} cells, but the header names {width} columns. "
                "Correct or remove the line, quote text that holds the separator, or set "
                "--separator or --header-line."
            )
    columns: dict[str, list[Cell]] = {}
    by_column = zip_longest(names, *(cells for _, cells in records), fillvalue="")
    for position, (name, (_, *cells)) in enumerate(zip(names, by_column, strict=False)):
        if not name:
            if filled := _count_filled(cells):
                at = next(row for row, cell in enumerate(cells) if cell != "")
                unnamed.setdefault(position, _Unnamed(records[at][0], cells[at])).filled += filled
            if position not in unnamed:
                continue
            name = f"column {position + 1}" if columns else ""
        if name in columns:
            raise InputError(f"The header has the column {quote(name)} twice. Rename one.")
        columns[name] = cells
    return columns
