"""Checking the labels and the sample weights."""

import warnings
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.exceptions import DataConversionWarning

from bayesclf._core import limits
from bayesclf._core.errors import InputError, TooFewRowsError, listing, quote, warn
from bayesclf._core.numerics import Array
from bayesclf._data.labels import FEW_DISTINCT, locate, name_rows, warn_of_look_alikes
from bayesclf._data.source import is_dask

_MOST_WEIGHT = 1e100
_FIRST_ROWS = 1_000  # which mostly have every class


def read_labels(y: Any, index: pd.Index) -> Array:
    """One label for each row, as an array of text, whole numbers or booleans."""
    if y is None:
        raise InputError("This requires y to be passed, but the target y is None.")
    labels = one_per_row(y, index, "y")
    if labels.dtype.kind in "biu":
        return labels
    # Types that pandas cannot index by
    if labels.dtype.kind == "T" or labels.dtype == np.float16:
        labels = labels.astype(object)
    absent = pd.isna(labels)
    if labels.dtype.kind in "OU" and not absent.any():
        absent = _are_blank(labels)
    if absent.any():
        raise InputError(
            f"The label is missing (empty or NaN) in {name_rows(index, absent)}. "
            "Fill it in, or remove such rows."
        )
    kind = pd.api.types.infer_dtype(labels)
    if kind in ("string", "empty"):
        return labels
    if kind == "decimal":
        whole = all(label.is_finite() and label == int(label) for label in labels)
        labels = np.array([*map(int if whole else float, labels)])
    elif kind not in ("boolean", "integer", "floating", "mixed-integer-float"):
        raise InputError(
            f"Unknown label type: {kind}. Labels must be all text, all whole numbers or all "
            "booleans; convert them, for instance with astype(str)."
        )
    if labels.dtype.kind == "O":
        labels = np.array(labels.tolist())
    if labels.dtype.kind == "f":
        fractional = ~np.isfinite(labels) | (labels != np.floor(labels))
        if fractional.any():
            raise InputError(
                "Unknown label type: continuous. Labels are fractional or infinite, such as "
                f"{quote(labels[fractional][0])}, in {name_rows(index, fractional)}. Check that "
                "this is the right column, or bin it into classes."
            )
    return labels


def _are_blank(labels: Array) -> Array:
    try:
        codes, distinct = pd.factorize(labels, size_hint=FEW_DISTINCT)
    except TypeError:  # collections, which are refused for their type
        return np.zeros(len(labels), dtype=bool)
    return np.array([isinstance(x, str) and not x.strip() for x in distinct], dtype=bool)[codes]


def learn_classes(labels: Array) -> tuple[Array, Array]:
    classes, codes = sorted_classes(labels)
    check_classes(classes)
    return classes, codes


def sorted_classes(labels: Array) -> tuple[Array, Array]:
    """The sorted classes, and each row's position among them."""
    if labels.dtype.kind in "biu" and 0 <= labels.min() <= (most := labels.max()) < FEW_DISTINCT:
        # Counting is quicker than hashing, and labels 0, 1, ... are their own positions.
        codes = np.ascontiguousarray(labels, dtype=np.intp)
        occurs = np.bincount(codes[:_FIRST_ROWS], minlength=int(most) + 1) > 0
        if not occurs.all():
            occurs = np.bincount(codes) > 0
        codes = codes if occurs.all() else (occurs.cumsum() - 1).take(codes)
        return occurs.nonzero()[0].astype(labels.dtype), codes
    codes, distinct = pd.factorize(labels, sort=True, size_hint=FEW_DISTINCT)
    return np.asarray(distinct, dtype=labels.dtype), codes


def check_classes(classes: Array) -> None:
    if len(classes) < 2:
        raise TooFewRowsError(
            f"The labels hold only one class, {quote(classes[0])}. "
            "Supply rows, with positive weight, from two classes or more."
        )
    limits.CLASSES.check(len(classes), "The target")
    warn_of_look_alikes(classes, "The target")


def read_targets(X: Any, y: Any, sample_weight: Any, index: pd.Index) -> tuple[Array, Array]:
    """The label and the weight of each row of X."""
    y, sample_weight = (each.compute() if is_dask(each) else each for each in (y, sample_weight))
    weights, labels = read_weights(sample_weight, index), read_labels(y, index)
    warn_if_reordered(X, y, "y")
    warn_if_reordered(X, sample_weight, "sample_weight")
    return labels, weights


def is_empty(X: Any, y: Any, sample_weight: Any) -> bool:
    """Whether one part of the training data has nothing to add."""
    if (
        sample_weight is not None
        and np.size(sample_weight)
        and np.all(np.asarray(sample_weight) == 0)
    ):
        return True
    return getattr(X, "shape", (None,))[:1] == (0,) and np.size(y) == 0


def read_truth(y: Any, index: pd.Index, classes: Any) -> Array:
    """Each row's position among classes that are known already."""
    codes, distinct = pd.factorize(read_labels(y, index))
    truth = np.array(locate(distinct, classes), dtype=int)[codes]
    if (unknown := truth < 0).any():
        raise InputError(
            f"The class {quote(distinct[codes[unknown][0]])} ({name_rows(index, unknown)}) is none "
            f"of the training classes, {listing(classes)}. Correct it, or train on it too."
        )
    return truth


def read_weights(sample_weight: Any, index: pd.Index) -> Array:
    if len(index) == 0:
        raise InputError("X has no rows (0 samples). Supply rows from two classes or more.")
    if sample_weight is None:
        return np.ones(len(index))
    if np.isscalar(sample_weight):
        sample_weight = np.full(len(index), sample_weight)
    given = one_per_row(sample_weight, index, "sample_weight")
    weights = np.asarray(pd.to_numeric(given, errors="coerce"), dtype=float)
    bad = ~(np.isfinite(weights) & (weights >= 0))
    if bad.any():
        raise InputError(
            f"sample_weight is negative, missing or not a finite number in "
            f"{name_rows(index, bad)}. A weight says how many times a row counts: use 0 or more."
        )
    if (huge := weights > _MOST_WEIGHT).any():
        raise InputError(
            f"sample_weight is above {_MOST_WEIGHT:g} in {name_rows(index, huge)}, where sums "
            "would overflow. A weight says how many times a row counts: scale them down."
        )
    if not weights.any():
        raise InputError("Every sample weight is zero. Give some rows a positive weight.")
    return weights


def one_per_row(values: Any, index: pd.Index, name: str) -> Array:
    if sparse.issparse(values):
        raise InputError(f"{name} is a sparse matrix. Give one value for each row.")
    if isinstance(values, np.ma.MaskedArray):
        values = values.tolist()
    array = np.asarray(values, dtype=object if isinstance(values, list | tuple) else None)
    if array.ndim == 2 and array.shape[1] == 1:
        array = array[:, 0]
        warnings.warn(
            f"A column-vector {name} was passed when a 1d array was expected. It was flattened.",
            DataConversionWarning,
            stacklevel=2,
        )
    if array.shape != (len(index),):
        raise InputError(
            f"{name} has shape {array.shape}, but X has {len(index):,} rows. "
            "Give one value for each row."
        )
    return array


def warn_if_reordered(X: Any, values: Any, name: str) -> None:
    if not (isinstance(X, pd.DataFrame | pd.Series) and isinstance(values, pd.Series)):
        return
    first, second = X.index, values.index
    if (
        not first.equals(second)
        and first.is_unique
        and second.is_unique
        and first.isin(second).all()
    ):
        warn(
            f"X and {name} have the same index in a different order, and are paired by position. "
            f"To pair them by index, pass {name}.loc[X.index]."
        )
