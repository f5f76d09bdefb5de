"""The model file as a container: JSON metadata and named arrays in one netCDF file.

docs/reference/file-format.md defines the format. Nothing here runs or imports anything named in a
file.
"""

import hashlib
import io
import json
import re
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from bayesclf._core.errors import InputError
from bayesclf._core.numerics import Array
from bayesclf._core.unicode import invalid_text
from bayesclf._io.files import PathLike, read_bytes, write_atomically

if TYPE_CHECKING:
    import xarray as xr

FORMAT_VERSION = 5
_HDF5_SIGNATURE = b"\x89HDF\r\n\x1a\n"
_ARRAYS_GROUP = "bayesclf"
_SEAL = b"bayesclf-sha256:"
_SEAL_SIZE = len(_SEAL) + 64
# JSON keeps a lone surrogate, but would read these two back as one other character.
_SURROGATE_PAIR = re.compile("[\ud800-\udbff][\udc00-\udfff]")


class Archive(NamedTuple):
    metadata: dict[str, Any]
    arrays: dict[str, Array]


def write(path: PathLike, archive: Archive, groups: Mapping[str, "xr.Dataset"]) -> None:
    """Write the archive, and beside it the groups that ArviZ reads."""
    import xarray as xr

    if pair := _SURROGATE_PAIR.search(json.dumps(archive.metadata, ensure_ascii=False)):
        raise invalid_text(pair.string, pair.start())
    metadata = json.dumps(archive.metadata, allow_nan=False)
    arrays = {
        name: ([f"{name}_dim_{axis}" for axis in range(values.ndim)], values)
        for name, values in archive.arrays.items()
    }
    root = xr.Dataset(attrs={"bayesclf": metadata})
    tree = xr.DataTree.from_dict({"/": root, **groups, _ARRAYS_GROUP: xr.Dataset(arrays)})
    buffer = io.BytesIO()
    tree.to_netcdf(buffer, engine="h5netcdf")
    content = buffer.getvalue()
    write_atomically(path, content + _seal(content))


def read(path: PathLike) -> tuple[Archive, bool]:
    """The archive, and whether a checksum vouches for it."""
    import h5py

    content = read_bytes(path)
    if not content.startswith(_HDF5_SIGNATURE):
        raise _foreign(path, "it is empty" if not content else "it is not a netCDF-4 file")
    # Checked before HDF5 sees the bytes: it can hang or crash on a damaged file.
    body, seal = content[:-_SEAL_SIZE], content[-_SEAL_SIZE:]
    # With the hyphen, since HDF5's own data may end near the name of the attribute.
    sealed = b"bayesclf-" in seal
    if sealed and seal != _seal(body):
        # A newer format may be sealed in another way, and then that is the cause to name.
        for version in re.findall(rb'"format_version": (\d{1,9})', content):
            check_version(path, int(version))
        raise damaged(path, "its checksum does not match")
    try:
        with h5py.File(io.BytesIO(content)) as file:
            if "bayesclf" not in file.attrs:
                raise _foreign(path, "it is netCDF, but has no bayesclf metadata")
            metadata = json.loads(file.attrs["bayesclf"])
            check_version(path, metadata["format_version"])
            # netCDF has no booleans, so xarray stores them as bytes with a note of the dtype.
            arrays = {
                name: np.array(stored, dtype=bool if "dtype" in stored.attrs else None)
                for name, stored in file[_ARRAYS_GROUP].items()
                if not stored.is_scale
            }
    except InputError:
        raise
    except Exception as error:
        raise damaged(path, f"{type(error).__name__}: {error}") from error
    return Archive(metadata, arrays), sealed


def damaged(path: PathLike, cause: str) -> InputError:
    return InputError(
        f"{path} is truncated or damaged ({' '.join(cause.split())}). "
        "Copy it again, or fit and save the model again."
    )


def _seal(content: bytes) -> bytes:
    return _SEAL + hashlib.sha256(content).hexdigest().encode()


def _foreign(path: PathLike, cause: str) -> InputError:
    return InputError(
        f"{path} is not a bayesclf model: {cause}. Give a file written by save or `bayesclf fit`."
    )


def check_version(path: PathLike, version: Any) -> None:
    if type(version) is not int or version < 1:
        raise damaged(path, f"its format version is {version!r}")
    if version > FORMAT_VERSION:
        raise InputError(
            f"{path} has format version {version}, from a newer bayesclf; this one reads up to "
            f"version {FORMAT_VERSION}. Upgrade bayesclf."
        )
