"""What a recalibration adds to a model file. docs/reference/file-format.md defines it."""

import numpy as np

from bayesclf._core.errors import InputError
from bayesclf._core.numerics import Array
from bayesclf._io.model_file import Archive

_PREFIX = "recalibration_"


def to_archive(arrays: dict[str, Array]) -> Archive:
    return Archive({"recalibrated": True}, {_PREFIX + name: own for name, own in arrays.items()})


def from_archive(file: Archive, classes: int, draws: int) -> dict[str, Array]:
    """For a classifier with so many classes and draws."""
    shapes = {"parameters": (classes,), "covariance": (classes, classes), "shares": (classes,)}
    if draws > 1:
        shapes["draws"] = (draws, classes)
    arrays = {name: file.arrays.get(_PREFIX + name, np.empty(0)) for name in shapes}
    for name, values in arrays.items():
        if values.shape != shapes[name] or not np.isfinite(values).all():
            raise InputError(f"{_PREFIX}{name} is missing, of the wrong shape or not finite")
    shares = arrays["shares"]
    if (shares <= 0).any() or abs(shares.sum() - 1) > 1e-9:
        raise InputError(f"{_PREFIX}shares are not positive shares that sum to 1")
    if (np.diag(arrays["covariance"]) < 0).any():
        raise InputError(f"{_PREFIX}covariance has a negative variance")
    return arrays
