"""Reading and writing files, with errors that name them."""

import errno
import os
import secrets
import shutil
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from pathlib import Path
from typing import IO, NamedTuple, TypeAlias

from bayesclf._core.errors import InputError, did_you_mean, quote
from bayesclf._io.signals import cleanup_before_termination, uninterrupted

PathLike: TypeAlias = str | os.PathLike[str]

_BYTES_IN_MEMORY = 20_000_000
_DESCRIPTORS = ("/dev/stdout", "/dev/stderr", "/dev/fd/", "/proc/self/fd/")
_REMEDIES: dict[int | None, str] = {
    errno.ENOSPC: "Free some space or choose another place.",
    errno.EDQUOT: "Free some space or choose another place.",
    errno.EFBIG: "Raise the limit on the size of a file, or choose another place.",
    errno.ENAMETOOLONG: "Give a shorter name.",
}


class _Written(NamedTuple):
    file: Path
    backup: Path  # which does not exist if the file is new


_undo_log: ContextVar[list[_Written] | None] = ContextVar("undo_log", default=None)


def as_path(path: PathLike) -> Path:
    if not isinstance(path, str | os.PathLike):
        raise InputError(f"Expected the path of a file, not a {type(path).__name__}.")
    try:
        usable = b"\0" not in os.fsencode(path)
    except UnicodeEncodeError:
        usable = False
    if not usable:
        raise InputError(f"{quote(str(path))} has a character that no path can hold. Remove it.")
    # Path.expanduser fails on a name such as "~draft.csv", which is no user's home.
    return Path(os.path.expanduser(path))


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
        siblings: list[str] = []
        with suppress(OSError):
            siblings = [other.name for other in file.parent.iterdir() if other != file]
        raise InputError(
            f"Cannot read {path}: {error.strerror or error}. Check the path."
            + did_you_mean(file.name, siblings)
        ) from error


def check_writable(path: PathLike) -> None:
    """Refuse a destination before, not after, a long computation."""
    file = as_path(path)
    try:
        # Unlike `exists`, this says if the name is too long or its links form a loop.
        with suppress(FileNotFoundError, NotADirectoryError):
            file.stat()
    except OSError as error:
        raise cannot_write(path, error) from error
    if file.is_dir():
        raise InputError(f"Cannot write {path}: it is a folder. Give a file name.")
    needed = [file] if file.exists() else []
    if not _is_stream(file):
        folder = file.resolve().parent if file.is_symlink() else file.parent
        if not folder.is_dir():
            raise InputError(f"Cannot write {path}: there is no folder {folder}. Create it first.")
        needed.append(folder)  # for the draft
    if not all(os.access(each, os.W_OK) for each in needed):
        raise InputError(f"Cannot write {path}: permission denied. Choose another place.")


def check_output(out: PathLike, inputs: Iterable[object], flag: str = "--out") -> None:
    """Also refuse to write over any of the `inputs` that is a file."""
    check_writable(out)
    for path in inputs:
        if isinstance(path, str | os.PathLike) and _same_file(as_path(path), as_path(out)):
            raise InputError(f"{flag} {out} would overwrite an input. Choose another name.")


def cannot_write(destination: PathLike, error: OSError) -> InputError:
    remedy = _REMEDIES.get(error.errno, "Choose another place.")
    return InputError(f"Cannot write {destination}: {error.strerror or error}. {remedy}")


def write_atomically(path: PathLike, content: bytes | Iterable[bytes]) -> None:
    """Leave either the whole new file or the untouched old one."""
    check_writable(path)
    file, pieces = as_path(path), [content] if isinstance(content, bytes) else content
    try:
        if _is_stream(file):
            with file.open("ab") as stream:
                stream.writelines(pieces)
        else:
            with cleanup_before_termination():
                _replace(file.resolve(), pieces)
    except OSError as error:
        raise cannot_write(path, error) from error


@contextmanager
def all_or_none() -> Iterator[None]:
    """Undo each `write_atomically` in the block, unless the block runs to its end."""
    written: list[_Written] = []
    finished = False
    with cleanup_before_termination():
        token = _undo_log.set(written)
        try:
            yield
            finished = True
        finally:
            with uninterrupted():
                _undo_log.reset(token)
                for file, backup in reversed(written):
                    if finished:
                        backup.unlink(missing_ok=True)
                    elif backup.exists():
                        backup.replace(file)
                    else:
                        file.unlink(missing_ok=True)


def _same_file(first: Path, second: Path) -> bool:
    return os.path.exists(first) and second.is_file() and first.samefile(second)


def _is_stream(file: Path) -> bool:
    """Whether it must be written to and never replaced: a pipe, a device or an open descriptor."""
    if not file.exists():
        return False
    return not file.is_file() or file.absolute().as_posix().startswith(_DESCRIPTORS)


def _replace(file: Path, pieces: Iterable[bytes]) -> None:
    draft = file.with_name(f".{secrets.token_hex(8)}.part")
    try:
        with draft.open("xb") as stream:
            if file.exists():
                shutil.copymode(file, draft)
            stream.writelines(pieces)
            stream.flush()
            os.fsync(stream.fileno())
        with uninterrupted():
            if (written := _undo_log.get()) is not None:
                backup = draft.with_suffix(".old")
                with suppress(FileNotFoundError):
                    file.replace(backup)
                written.append(_Written(file, backup))
            draft.replace(file)
    finally:
        draft.unlink(missing_ok=True)
