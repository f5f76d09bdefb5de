"""Numbers that have been held as float32 or float16, whose rounding must not pass for a difference.

`bits` is 16, 32 or 64 for each column: the narrowest float type that it is known to have had.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from bayesclf._core.numerics import Array
from bayesclf._data.labels import Label, locate
from bayesclf._data.lazy import Ranges
from bayesclf._data.levels import is_number

# Stacking a float32 column with others widens it, and its type is lost. Between these sizes its
# values still show what it was, since no typed or computed number ends in exactly such bits.
# Larger ones, such as 4000000.5, do.
_TELLING_SIZES = 1e-30, 1024


def float_bits(dtype: Any) -> int:
    if isinstance(dtype, pd.CategoricalDtype):
        dtype = dtype.categories.dtype
    return min(64, 8 * getattr(dtype, "itemsize", 8)) if dtype.kind == "f" else 64


def without_rounding(ranges: Ranges, bits: Array) -> Ranges:
    """With a single value for each column whose range is only a few steps of its float type."""
    low, high, missing = ranges
    half = high / 2 - low / 2
    # Even float16's steps are finer than this, so most tables need no closer look.
    if not ((low < high) & (half <= ranges.size / 256 + 1e-6)).any():
        return ranges
    ends = np.array([low, high])
    single = _may_be_float32(ends, bits).all(axis=0) & (_rounded(ends, bits) == ends).all(axis=0)
    with np.errstate(over="ignore", invalid="ignore"):
        allowed = np.where(single, 4 * np.spacing(ranges.size.astype(np.float32)), 0.0)
        # Its steps are so coarse that a few of them may be all the range of a measurement.
        allowed = np.where(bits == 16, 2 * np.spacing(ranges.size.astype(np.float16)), allowed)
        # Up to a size, the type holds every whole number, so none of those is rounded.
        exact = (ends == np.rint(ends)).all(axis=0) & (
            ranges.size <= np.where(bits == 16, 2**11, 2**24)
        )
        constant = (high - low <= allowed) & ~exact
    return Ranges(low, np.where(constant, low, high), missing)


def alike(first: Array, second: Array, bits: Array | int) -> Array:
    """Whether two numbers are equal, or one is the other as a narrower type holds it."""
    return (first == second) | (_rounded(first, bits) == second) | (_rounded(second, bits) == first)


def distinguishable(first: Array, second: Array, bits: Array) -> Array:
    return _rounded(first, bits) != _rounded(second, bits)


def locate_levels(values: Sequence[Label], levels: Sequence[Label], bits: int) -> Array:
    """As `locate`, but a number also finds the one level that it equals in a narrower type."""
    found = np.array(locate(values, levels), dtype=int)
    unknown = [at for at in np.flatnonzero(found < 0).tolist() if is_number(values[at])]
    numeric = np.flatnonzero([not isinstance(level, str) for level in levels])
    if not unknown or not len(numeric):
        return found
    numbers = np.array([float(values[at]) for at in unknown])
    known = np.array([float(levels[at]) for at in numeric.tolist()])
    keys = pd.Index(_rounded(known, bits))
    unique = ~keys.duplicated(keep=False)
    nearest = keys[unique].get_indexer(_rounded(numbers, bits))
    # Integers past 2^53 differ even where their floats are equal.
    candidates = np.append(known[unique], np.nan)[nearest]
    matched = alike(numbers, candidates, bits) & (numbers != candidates)
    found[np.array(unknown)[matched]] = numeric[unique][nearest[matched]]
    return found


def _may_be_float32(values: Array, bits: Array | int) -> Array:
    size = np.abs(values)
    return (bits == 32) | ((_TELLING_SIZES[0] < size) & (size < _TELLING_SIZES[1]))


def _rounded(values: Array, bits: Array | int) -> Array:
    """As the narrowest type that they may have had would hold them."""
    with np.errstate(over="ignore"):
        single = np.where(_may_be_float32(values, bits), values.astype(np.float32), values)
        return np.where(bits == 16, values.astype(np.float16), single)
