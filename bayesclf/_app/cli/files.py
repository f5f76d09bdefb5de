"""Training data in many files, each of which a worker reads for itself."""

import glob
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import replace
from fnmatch import fnmatch
from functools import partial
from itertools import dropwhile
from pathlib import Path
from typing import Any

from bayesclf._app.cli.messages import tell
from bayesclf._core.errors import InputError, listing, named, quietly, quote, warn
from bayesclf._io.partitions import Partition, Partitions, require
from bayesclf._io.tables.agreement import Choice, choices
from bayesclf._io.tables.labelled import Reader, feature_names
from bayesclf._io.tables.typed import parquet_runs

_SUFFIXES = (".csv", ".tsv", ".parquet", ".parq", ".pq")
_COMPRESSED = (".gz", ".bz2", ".xz", ".zst", ".lz4", ".zip")
_SECONDS_TO_CONNECT = 15


def is_one_file(given: Sequence[str]) -> bool:
    path = Path(given[0])
    return len(given) == 1 and not path.is_dir() and (path.exists() or not glob.has_magic(given[0]))


def find(given: Sequence[str]) -> list[str]:
    """The files in these folders and patterns, each once, by paths that any worker can follow."""
    found: dict[Path, Path] = {}
    for each in given:
        if not (files := _files_at(each)):
            raise InputError(f"There is no CSV, TSV or Parquet file at {each}. Check the path.")
        found |= {file.resolve(): file.absolute() for file in files}
    return [*map(str, found.values())]


def partitions(
    paths: Sequence[str],
    reader: Reader,
    target: str,
    drop: Sequence[str],
    weight: str | None,
    *,
    imputing: bool,
) -> Partitions:
    require("dask")
    reader = replace(reader, on_note=_note, typing=replace(reader.typing, one_of_many=True))
    parts = reader.read(paths[0], in_parts=True, required=[target, *drop], wanted=lambda _: False)
    with quietly(), closing(parts):
        columns = [*next(parts).frame.columns]
    features = feature_names(paths[0], columns, [target, *drop])
    typing = {"required": [target, *features], "wanted": reader.to_type(target, drop)}

    def read(path: str, row_groups: range | None) -> tuple[Any, Any, Any, list[Choice]]:
        (table,) = reader.read(path, False, row_groups, **typing)
        frame = table.frame
        if extra := [name for name in frame.columns if name not in columns]:
            raise InputError(
                f"{path} has {named('column', extra)}, which {paths[0]} lacks. Give every file "
                "the same columns."
            )
        for name in features if imputing else ():
            if reader.typing.wanted(name) and frame[name].hasnans:
                warn(f"Logistic regression imputes the missing cells of {quote(name)} as average.")
        typed = [*filter(reader.typing.wanted, features), target, *filter(None, [weight])]
        made = choices(frame[typed], table.conventions)
        return frame[features], frame[target], frame[weight] if weight else None, made

    runs = [(path, run) for path in paths for run in parquet_runs(path)]
    return Partitions([Partition(path, partial(read, path, run)) for path, run in runs])


@contextmanager
def connected(address: str | None) -> Iterator[None]:
    """To the scheduler at an address, if one is given."""
    if address is None:
        yield
        return
    distributed = require("distributed")
    try:
        client = distributed.Client(address, timeout=_SECONDS_TO_CONNECT)
    except (OSError, ValueError) as error:
        raise InputError(
            f"There is no Dask scheduler at {address} ({error}). Start one with `dask scheduler`, "
            "or leave out --scheduler to use this machine."
        ) from error
    with client:
        if not client.nthreads():
            tell("note", f"The scheduler at {address} has no workers yet. Waiting for one.")
        try:
            yield
        except distributed.KilledWorker as error:
            raise InputError(
                "Workers keep dying on one part, most likely for lack of memory. Split the largest "
                "files or row groups, or give each worker more."
            ) from error


def _files_at(given: str) -> list[Path]:
    """Those of one file, folder or pattern."""
    path = Path(given)
    if path.exists() and not path.is_dir():
        return [path]
    pattern = () if path.exists() else tuple(dropwhile(lambda p: not glob.has_magic(p), path.parts))
    root = Path(*path.parts[: len(path.parts) - len(pattern)])
    matches = [*map(Path, glob.glob(given, recursive=True))] if pattern else [path]

    def is_data(file: Path) -> bool:
        # Such names are other programs' bookkeeping, unless the pattern asks for them.
        return file.is_file() and all(
            any(own[0] == part[0] and fnmatch(part, own) for own in pattern)
            for part in file.relative_to(root).parts
            if part[0] in "._"
        )

    matched = [*filter(is_data, matches)]
    inside = {file for match in matches for file in match.rglob("*") if is_data(file)} - {*matched}
    if others := sorted(file.name for file in inside if not _is_table(file)):
        warn(f"{path}: only {listing(_SUFFIXES)} files are read, so not {listing(others)}.")
    files = sorted(matched + [file for file in inside if _is_table(file)])
    folders = {part for file in files for part in file.relative_to(root).parts[:-1]}
    if keys := sorted({folder.partition("=")[0] for folder in folders if "=" in folder}):
        warn(f"{path}: folder names are not read as {named('column', keys)}. Put it in the files.")
    return files


def _is_table(file: Path) -> bool:
    if file.suffix.lower() in _COMPRESSED:
        file = file.with_suffix("")
    return file.suffix.lower() in _SUFFIXES


def _note(path: Any, note: str) -> None:
    warn(f"{path}: {note}")
