"""A shortcut for numbers as programs write them, taken only where `Column` would agree."""

import re
from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from bayesclf._core import blocks
from bayesclf._core.numerics import Array
from bayesclf._io.tables.columns import Conventions, Typing, is_missing_word
from bayesclf._io.tables.layout import Layout
from bayesclf._io.tables.numbers import PlainNumbers

_SAMPLE_CELLS = 100
_PROOF = re.compile(r"-?(?![1-9]\d{0,2}[.,]\d{3}(?!\d))\d+([.,])\d+(?:[eE][+-]?\d+)?")
# A point where none is expected must spoil the number.
_TO_POINT = {",": bytes.maketrans(b",.", b".?"), "": bytes.maketrans(b".", b"?")}


def convert_plain(part: Layout, typing: Typing, conventions: Conventions) -> Layout:
    """The part, with the text of each plain column replaced by its numbers."""

    def convert(name: str) -> None:
        if typing.declares_text(name) or conventions.units.get(name):
            return
        plain = read_plain(part.columns[name], typing, conventions.marks.get(name, ""))
        if plain and not np.isnan(plain.values).all():
            part.columns[name] = plain

    blocks.run(convert, [name for name in part.columns if name and typing.wanted(name)])
    return part


def read_plain(column: pa.ChunkedArray, typing: Typing, mark: str = "") -> PlainNumbers | None:
    """Given any decimal mark that earlier rows have proven. This looks at the cells' bytes."""
    cells = column.combine_chunks()
    _, offsets, content = cells.buffers()
    if not len(cells) or not content:
        return PlainNumbers(np.full(len(cells), np.nan), mark, set())
    bounds = np.frombuffer(offsets, np.int32)[cells.offset :][: len(cells) + 1]
    starts, lengths, codes = bounds[:-1], np.diff(bounds), np.frombuffer(content, np.uint8)

    def is_digit(places: Array) -> Array:
        found = codes.take(places, mode="clip")
        return (found >= ord("0")) & (found <= ord("9"))

    zeros = starts[(codes.take(starts, mode="clip") == ord("0")) & (lengths > 1)]
    is_long = lengths.max() > 15 and pc.ascii_is_decimal(cells).filter(lengths > 15).true_count
    if is_long or is_digit(zeros + 1).any():
        return None  # perhaps codes
    filled = is_digit(bounds[1:] - 1) & (lengths > 0)
    words, validity = cells[:0], None
    if not filled.all():
        validity = pa.array(filled).buffers()[1]
        words = cells.filter(~filled).unique()
        words = words.filter(~typing.declares_missing(words))
        if not is_missing_word(words).all():
            return None
    mark = mark or _proven_mark(cells.take(np.flatnonzero(filled)[:_SAMPLE_CELLS]), typing)
    if mark and typing.decimal not in (None, mark):
        return None
    if mark != ".":
        content = pa.py_buffer(content.to_pybytes().translate(_TO_POINT[mark]))
    numbers = pa.StringArray.from_buffers(len(cells), pa.py_buffer(bounds), content, validity)
    try:
        values = np.asarray(numbers.cast(pa.float64()))
    except pa.ArrowInvalid:
        return None
    if any("," in word for word in typing.missing):  # whose value depends on the mark
        return None
    if typing.missing_numbers:
        values = np.where(np.isin(values, typing.missing_numbers), np.nan, values)
    return PlainNumbers(values, mark, {*words.to_pylist()})


def _proven_mark(cells: pa.Array, typing: Typing) -> str:
    for proof in filter(None, map(_PROOF.fullmatch, cells.to_pylist())):
        if float(proof[0].replace(",", ".")) not in typing.missing_numbers:
            return proof[1]
    return ""


def joined(parts: Iterator[Layout], typing: Typing) -> Layout | None:
    """The parts as one table; None if a column that has lost its text turns out to need it."""
    columns, first_lines, notes = convert_plain(next(parts), typing, Conventions())
    plain = {name: own for name, own in columns.items() if isinstance(own, PlainNumbers)}
    # Unlike an array, a bytearray grows without being copied.
    values = {name: bytearray(own.values) for name, own in plain.items()}
    chunks = {name: own.chunks for name, own in columns.items() if name not in plain}
    lines, doubtful = [first_lines], []

    def extend(item: tuple[str, pa.ChunkedArray]) -> None:
        name, cells = item
        if name not in plain:
            chunks[name] += cells.chunks
        elif more := read_plain(cells, typing, plain[name].mark):
            values[name] += more.values.data
            plain[name] = more._replace(words=plain[name].words | more.words)
        else:
            doubtful.append(name)

    for part in parts:
        if part.columns.keys() != columns.keys():
            return None
        blocks.run(extend, [*part.columns.items()])
        if doubtful:
            return None
        lines.append(part.lines)
        notes = part.notes
    for name in columns:
        if name in plain:
            columns[name] = plain[name]._replace(values=np.frombuffer(values[name]))
        else:
            columns[name] = pa.chunked_array(chunks[name], pa.string())
    return Layout(columns, np.concatenate(lines), notes)
