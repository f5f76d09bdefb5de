"""Telling a file's format from its first bytes, and unpacking it if it is compressed."""

import bz2
import gzip
import lzma
import re
import tarfile
import zipfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import PurePosixPath
from tempfile import TemporaryFile
from typing import IO, Any

import pyarrow as pa

from bayesclf._core import limits
from bayesclf._core.errors import InputError, listing

# Some of these are letters with which a column's name could start, so they ask for more.
_SIGNATURES = {
    "gzip": rb"\x1f\x8b",
    "bzip2": rb"BZh\d(1AY&SY|\x17)",
    "xz": rb"\xfd7zXZ",
    "zstd": rb"\x28\xb5\x2f\xfd",
    "lz4": rb"\x04\x22\x4d\x18",
    "zip": rb"PK(\x03\x04|\x05\x06)",
    "tar": rb".{257}ustar(\x00|  \x00)",
    "workbook": rb"\xd0\xcf\x11\xe0",
    "Parquet": rb"PAR1.*\x00",
    "Feather": rb"(ARROW1|FEA1)\x00",
    "Arrow stream": rb"\xff\xff\xff\xff",
    "ORC": rb"ORC.*\x00",
    "Stata": rb"<stata_dta>|[\x66-\x73][\x01\x02]\x01",
    "SAS": rb"\x00{12}\xc2\xea\x81\x60",
    "SAS transport": rb"HEADER RECORD\*{7}LIB",
    "JSON Lines": rb'\{\s*"([^\n]*\}\s*\n\{|[^\[{]*\Z)',
    "JSON": rb'\s*(\[\s*[\[{]|\{\s*")',
    "SPSS": rb"\$FL[23]@|.{0,300}SPSS PORT FILE",
    "ARFF": rb"(?i:(\s|%[^\n]*\n)*@relation\s)",
    "HTML or XML": rb"(?i:\s*<(\?xml|!doctype|html|table))",
    "R data": rb"RD[ABX][23]\n|X\n\x00\x00\x00",
    "HDF5 or NetCDF": rb"\x89HDF|CDF[\x01\x02]",
    "MATLAB": rb"MATLAB \d\.\d MAT-file",
    "NumPy": rb"\x93NUMPY",
    "pickle": rb"\x80[\x02-\x05]",
    "SQLite": rb"SQLite format 3\x00",
    "PDF": rb"%PDF-",
    "7-Zip": rb"7z\xbc\xaf",
    "RAR": rb"Rar!\x1a",
}
_PACKED = ("gzip", "bzip2", "xz", "zstd", "lz4", "zip", "tar")
_WORKBOOK_PARTS = {"[Content_Types].xml", "mimetype"}  # of xlsx and xlsb; of ods
_MOST_LAYERS = 3
_SAMPLE_BYTES, _COPY_BYTES = 100_000, 1_000_000


def format_of(stream: IO[bytes]) -> str:
    """The name of a format in `_SIGNATURES`, or "text"."""
    stream.seek(0)
    start = stream.read(_SAMPLE_BYTES).removeprefix(b"\xef\xbb\xbf")
    stream.seek(0)
    names = (name for name, mark in _SIGNATURES.items() if re.match(mark, start, re.DOTALL))
    return next(names, "text")


@contextmanager
def unpacked(stream: IO[bytes]) -> Iterator[tuple[IO[bytes], str]]:
    """The file itself, or a temporary copy of the one packed in it; and the format of that."""
    with ExitStack() as stack:
        for _ in range(_MOST_LAYERS):
            if (kind := format_of(stream)) not in _PACKED:
                break
            with opening_as("zip or workbook" if kind == "zip" else kind):
                if kind == "zip" and _is_workbook(stream):
                    kind = "workbook"
                    break
                packed, stream = _content(stream, kind), stack.enter_context(TemporaryFile())
                while piece := packed.read(_COPY_BYTES):
                    stream.write(piece)
                    limits.UNPACKED.check(stream.tell(), "It")
        stream.seek(0)
        yield stream, kind


@contextmanager
def opening_as(kind: str) -> Iterator[None]:
    """Turn whatever a library raises on a damaged file into a refusal."""
    try:
        yield
    except (InputError, MemoryError, KeyboardInterrupt, SystemExit, GeneratorExit):
        raise
    except BaseException as error:  # a panic in a Rust library is no Exception
        cause = str(error).partition("\n")[0]
        remedy = "Save it without a password" if "password" in cause else "Export it again"
        if isinstance(error, UnicodeError):
            remedy = "Name its --encoding"
        raise InputError(f"It cannot be opened as {kind} ({cause}). {remedy}.") from error


def _is_workbook(stream: IO[bytes]) -> bool:
    parts = zipfile.ZipFile(stream).infolist()
    limits.UNPACKED.check(sum(part.file_size for part in parts), "It")
    return any(part.filename in _WORKBOOK_PARTS for part in parts)


def _content(stream: IO[bytes], kind: str) -> Any:
    stream.seek(0)
    if kind == "zip":
        archive = zipfile.ZipFile(stream)
        return archive.open(
            _only([part.filename for part in archive.infolist() if not part.is_dir()])
        )
    if kind == "tar":
        tape = tarfile.TarFile(fileobj=stream)
        return tape.extractfile(_only([part.name for part in tape if part.isfile()]))
    if kind in ("zstd", "lz4"):
        return pa.CompressedInputStream(stream, kind)
    return {"gzip": gzip, "bzip2": bz2, "xz": lzma}[kind].open(stream)


def _only(names: list[str]) -> str:
    """The one file in an archive, apart from what macOS adds and a note to the reader."""
    files = [name for name in names if not PurePosixPath(name).name.startswith(".")]
    files = [name for name in files if not re.search(r"(?i)read.?me|licen[cs]e", name)] or files
    if len(files) != 1:
        raise InputError(
            f"It is an archive of {len(files):,} files, not of one table ({listing(files)}). "
            "Unpack it, and give the table."
        )
    return files[0]
