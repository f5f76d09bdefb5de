"""From the bytes of a text file to a grid. Arrow splits it, a piece at a time."""

import codecs
import csv
import io
import re
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import chain, islice, repeat, takewhile
from statistics import mode
from typing import IO

import chardet
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv as arrow_csv

from bayesclf._core import limits
from bayesclf._core.errors import InputError, quote
from bayesclf._core.numerics import Array
from bayesclf._io.tables.grid import Grid, Record, block_of, blocks_of
from bayesclf._io.tables.numbers import read_numbers

# Left to choose among all code pages, a detector takes one Latin alphabet for another.
_ENCODINGS = ("utf8", "utf-8-sig", "utf16", "utf-16le", "utf-16be", "utf32", "cp1252", "latin1")
# A tie goes to the earlier, since commas also occur inside numbers and prose.
_SEPARATORS = ("\t", ";", "|", ",")
_GAPS = {"  ": "  +", " ": " +"}  # the first leaves single spaces inside cells
_SAMPLE_RECORDS, _SAMPLE_SIZE, _PIECE_SIZE = 200, 100_000, 4_000_000
_MOST_THREADS = 4
_QUOTED = '"[^"]*(?:""[^"]*)*"'


def read_text(stream: IO[bytes], separator: str | None, encoding: str | None) -> Grid:
    notes = []
    if separator in ("tab", "\\t"):
        separator = "\t"
    if separator is not None and (len(separator) != 1 or separator in '"\r\n'):
        raise InputError(f"The separator {quote(separator)} cannot be used. Give one character.")
    if encoding is None:
        encoding = _find_encoding(stream)
        if not encoding.lower().startswith("utf"):
            notes.append(f"It is not Unicode, so is read as {encoding}; --encoding changes that.")
    pieces = _decoded(stream, encoding)
    start = "".join(islice(pieces, 2)).lstrip("\ufeff")
    if hint := re.match(r'"?sep=([^\r\n"])"?(?=[\r\n])', start):  # Excel's own convention
        start, separator = start[hint.end() :], separator or hint[1]
    if separator is None:
        separator = _find_separator(start)
        if separator in _GAPS:
            notes.append("Columns are split at spaces. If that is wrong, give --separator.")
    return Grid(_blocks(chain([start], pieces), separator), separator, notes)


def _find_encoding(stream: IO[bytes]) -> str:
    """Judged by the first lines that are not plain ASCII, however late they come."""
    stream.seek(0)
    while sample := stream.read(_SAMPLE_SIZE) + stream.readline(_SAMPLE_SIZE):
        if not sample.isascii() or b"\0" in sample:
            break
    # UTF-32 must not be cut inside a character, and DOS's end of file would pass for binary.
    sample = (sample + stream.read(-len(sample) % 4)).rstrip(b"\x1a")
    found = chardet.detect(sample, include_encodings=_ENCODINGS, prefer_superset=True)
    return found["encoding"] or "utf-8"


def _decoded(stream: IO[bytes], encoding: str) -> Iterator[str]:
    """Runs of whole lines. The first are short, since a title sends them the slow way."""
    stream.seek(0)
    sizes, held = chain([_SAMPLE_SIZE] * 2, repeat(_PIECE_SIZE)), ""
    try:
        "a".encode(encoding)  # refuses codecs that do not give text
        for text in codecs.iterdecode(takewhile(len, map(stream.read, sizes)), encoding):
            held += text
            # A last carriage return may yet be followed by its line feed.
            if end := (held.rfind("\n") + 1 or held.rfind("\r", 0, -1) + 1):
                yield held[:end]
                held = held[end:]
        yield held.rstrip("\x1a\0")  # with which some programs end a file
    except (LookupError, UnicodeError) as error:
        cause = getattr(error, "reason", error)
        raise InputError(f"It cannot be read as {encoding} ({cause}). Check --encoding.") from error


def _blocks(pieces: Iterator[str], separator: str) -> Iterator[pa.Table]:
    """Threads split the next few pieces while this one is in use."""
    if separator in _GAPS:
        pieces, separator = map(_with_tabs, pieces, repeat(separator)), "\t"
    line, rest, pending, threads = 1, "", [], min(pa.cpu_count(), _MOST_THREADS)
    with ThreadPoolExecutor(threads) as pool:
        for piece in pieces:
            text, rest = _whole_rows(rest + piece, separator)
            codes = np.frombuffer(content := text.encode(), np.uint8)
            if codes.min(initial=ord("\t")) < ord("\t"):
                raise InputError("It is not text in a known encoding. Name its --encoding.")
            breaks = _line_breaks(codes, "\r" in text)
            pending.append(pool.submit(_split, text, content, separator, line, breaks))
            line += breaks
            if len(pending) > threads:
                yield from pending.pop(0).result()
            if len(rest) > limits.ROW_CHARACTERS:
                break
    yield from chain.from_iterable(future.result() for future in pending)
    if rest:
        raise InputError(
            f"The row that starts on line {line} cannot be split. Close its quotation mark, or "
            'double one that is part of the text (in R, write with qmethod="double").'
        )


def _line_breaks(codes: Array, has_returns: bool) -> int:
    breaks = np.count_nonzero(codes == ord("\n"))
    if has_returns:
        followers = codes.take(np.flatnonzero(codes == ord("\r")) + 1, mode="clip")
        breaks += np.count_nonzero(followers != ord("\n"))
    return int(breaks)


def _whole_rows(text: str, separator: str) -> tuple[str, str]:
    """The rows whose quotes are in order, without spaces around those quotes; and the rest."""
    if '"' not in text or _quotes_are_plain(text, separator):
        return text, ""
    mark = re.escape(separator)
    cell = rf'(?:{_QUOTED}| *(?:[^" {mark}\r\n][^{mark}\r\n]*)?)'
    rows = rf"^(?:{cell}(?:{mark}{cell})*(?:[\r\n]|$))*"
    rest = pc.replace_substring_regex(text, rows, "").as_py()
    mended = re.sub(rf'(?<![^{mark}\r\n]) *("(?:[^"]+|"")*+(?:"|\Z)) *', r"\1", rest)
    text = text.removesuffix(rest) + mended
    rest = pc.replace_substring_regex(mended, rows, "").as_py()
    return text.removesuffix(rest), rest


def _quotes_are_plain(text: str, separator: str) -> bool:
    """Whether each opens a cell, closes it or is doubled, which is quick to see."""
    codes = np.frombuffer(f"\n{text}\n".encode(), np.uint8)
    quotes = np.flatnonzero(codes == ord('"'))
    outside = np.concatenate([codes[quotes[::2] - 1], codes[quotes[1::2] + 1]])
    others = outside.tobytes().translate(None, delete=f'{separator}"\r\n'.encode())
    return len(quotes) % 2 == 0 and not others


def _split(text: str, content: bytes, separator: str, line: int, breaks: int) -> Iterable[pa.Table]:
    """By Arrow, if all rows have one width and it is plain on which line each starts."""
    slowly = blocks_of(_records(text, separator, line))
    _, first = next(_records(text[:_SAMPLE_SIZE].lstrip("\r\n"), separator), (line, [""]))
    names = [str(position) for position in range(len(first))]
    try:
        table = arrow_csv.read_csv(
            pa.BufferReader(content),
            arrow_csv.ReadOptions(use_threads=False, block_size=len(content), column_names=names),
            arrow_csv.ParseOptions(delimiter=separator, newlines_in_values=True),
            arrow_csv.ConvertOptions(column_types=dict.fromkeys(names, "string"), check_utf8=False),
        )
    except ValueError:
        return slowly
    starts = np.arange(breaks + (not text.endswith(("\n", "\r"))))
    if len(starts) != len(table) and len(names) > 1:  # empty lines, or cells of several
        lines = content.splitlines()
        quotes = np.array([each.count(b'"') for each in lines])
        inside_quotes = (np.cumsum(quotes) - quotes) % 2 == 1
        starts = np.flatnonzero(np.array([*map(bool, lines)]) & ~inside_quotes)
    if len(starts) != len(table) or not len(table):
        return slowly
    columns = table.combine_chunks().to_batches()[0].columns
    return [block_of(columns, line + starts, np.full(len(table), len(names)))]


def _records(text: str, separator: str, first_line: int = 1) -> Iterator[Record]:
    """The slow way, which takes rows of any width."""
    csv.field_size_limit(max(csv.field_size_limit(), len(text)))
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=separator, skipinitialspace=True)
    line = first_line
    for cells in reader:
        yield line, cells
        line = first_line + reader.line_num


def _with_tabs(text: str, gap: str) -> str:
    text = re.sub(r"(?m)^ +|(?<! ) +(?=\r?$)", "", text)
    return re.sub(f"({_QUOTED})|{_GAPS[gap]}", lambda found: found[1] or "\t", text)


def _sample(text: str, separator: str) -> list[list[str]]:
    records = islice(_records(text, separator), _SAMPLE_RECORDS)
    rows = ([cell.strip() for cell in cells] for _, cells in records)
    return [cells for cells in rows if any(cells)]


def _usual(rows: list[list[str]]) -> list[list[str]]:
    width = mode([len(cells) for cells in rows] or [0])
    return [cells for cells in rows if len(cells) == width]


def _find_separator(text: str) -> str:
    """The separator that gives most rows one width, or failing that, spaces."""
    best = max(_SEPARATORS, key=lambda separator: _regular_rows(text, separator))
    scores = {gap: score for gap in _GAPS if (score := _alignment(text[:_SAMPLE_SIZE], gap))}
    regular = _regular_rows(text, best)
    if regular and best in re.sub(rf"{_QUOTED}|(?<=\d),(?=\d)", "", text):
        # Aligned columns may hold commas, but then more rows are aligned than have one.
        return "  " if "  " in scores and scores["  "][0] > regular else best
    return max(scores, key=scores.__getitem__, default=best)


def _regular_rows(text: str, separator: str) -> int:
    rows = _sample(text, separator)
    split = [cells for cells in rows if len(cells) > 1]
    if not split or (len(rows[-1]) == 1 and len(split) < len(rows) / 2):
        return 0
    joined = (separator.join(cells) for cells in split)
    if len(rows[0]) == 1 and all(re.fullmatch(r"[+-]?[\d.]+,\d+", row) for row in joined):
        return 0  # one column with decimal commas
    return len(_usual(split))


def _alignment(text: str, gap: str) -> tuple[int, int, bool] | None:
    """How like a table a gap makes the text; None if it only parts the words of one column."""
    rows = _sample(_with_tabs(text, gap), "\t")
    usual = _usual(rows[::-1])
    if len(usual) < max(1, 0.8 * len(rows) - 3) or len(usual[0]) < 2:
        return None
    columns = zip(*usual[:-1], strict=True)  # without what may be the header
    numeric = sum(read_numbers(cells).is_number.mean() > 0.5 for cells in columns)
    is_plain = text.count("  ") > len(rows) / 2 or '" "' in text
    is_likely = numeric and len(rows[0]) > 1 and len(usual) >= max(2, 0.9 * len(rows) - 1)
    has_header = len(rows[0]) >= len(usual[0]) - 1
    return (len(usual), int(numeric), has_header) if is_plain or is_likely else None
