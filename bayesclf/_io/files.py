"""Reading and writing files, with errors that name them."""

import os
import secrets
import shutil
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, TypeAlias

from bayesclf._core.errors import InputError, did_you_mean

PathLike: TypeAlias = str | os.PathLike[str]

_BYTES_IN_MEMORY = 20_000_000


def as_path(path: PathLike) -> Path:
    if not isinstance(path, str | os.PathLike):
        raise InputError(f"Expected the path of a file, not a {type(path).__name__}.")
    return Path(path).expanduser()


def read_bytes(path: PathLike) -> bytes:
    with opened(path) as stream:
        return stream.read()


@contextmanager
def opened(path: PathLike) -> Iterator[IO[bytes]]:
    """A stream that can be read more than once, even if the file is a pipe."""
    file = as_path(path)
    try:
        with file.open("rb") as stream:
            if stream.seekable():
                yield stream
                return
            with tempfile.SpooledTemporaryFile(_BYTES_IN_MEMORY) as copy:
                shutil.copyfileobj(stream, copy)
                copy.seek(0)
                yield copy
    except OSError as error:
        siblings = (other.name for other in file.parent.glob("*") if other != file)
        raise InputError(
            f"Cannot read {path}: {error.strerror}. Check the path."
            + did_you_mean(file.name, siblings)
        ) from error


def check_writable(path: PathLike) -> None:
    """Refuse a destination before, not after, a long computation."""
    file = as_path(path)
    if file.is_dir():
        raise InputError(f"Cannot write {path}: it is a folder. Give a file name.")
    if not file.parent.is_dir():
        raise InputError(f"Cannot write {path}: there is no folder {file.parent}. Create it first.")
    if not os.access(file if file.exists() else file.parent, os.W_OK):
        raise InputError(f"Cannot write {path}: permission denied. Choose another place.")


def check_output(out: PathLike, inputs: Iterable[object], flag: str = "--out") -> None:
    """Also refuse to write over any of the `inputs` that is a file."""
    check_writable(out)
    for path in inputs:
        if isinstance(path, str | os.PathLike) and _same_file(as_path(path), as_path(out)):
            raise InputError(f"{flag} {out} would overwrite an input. Choose another name.")


def _same_file(first: Path, second: Path) -> bool:
    return first.exists() and second.is_file() and first.samefile(second)


def write_atomically(path: PathLike, content: bytes | Iterable[bytes]) -> None:
    """Leave either the whole new file or the untouched old one."""
    check_writable(path)
    file, pieces = as_path(path), [content] if isinstance(content, bytes) else content
    try:
        if file.exists() and not file.is_file():
            # A pipe or a device must be written to, never replaced.
            with file.open("wb") as stream:
                stream.writelines(pieces)
        else:
            _replace(file.resolve(), pieces)
    except OSError as error:
        raise InputError(
            f"Cannot write {path}: {error.strerror}. Free some space or choose another place."
        ) from error


def _replace(file: Path, pieces: Iterable[bytes]) -> None:
    draft = file.with_name(f".{secrets.token_hex(8)}.part")
    try:
        with draft.open("xb") as stream:
            if file.exists():
                shutil.copymode(file, draft)
            stream.writelines(pieces)
            stream.flush()
            os.fsync(stream.fileno())
        draft.replace(file)
    finally:
        draft.unlink(missing_ok=True)
