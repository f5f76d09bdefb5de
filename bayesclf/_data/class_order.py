"""The order of the classes, from a setting or from the type of the labels."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from bayesclf._core.errors import InputError, did_you_mean, listing, named, quote
from bayesclf._core.numerics import Array
from bayesclf._data.labels import SEQUENCES, Label, label_to_str, locate, plain
from bayesclf._data.source import is_dask
from bayesclf._data.training import TrainingData


def class_ranks(training: TrainingData, order: Any) -> Array:
    """Each class's place in the order, from 0. Numbers go by their value, unless one is given."""
    if (ranks := given_ranks(training, order)) is not None:
        return ranks
    if training.classes.dtype.kind in "biuf" or training.is_one_against_rest:
        return np.arange(len(training.classes))
    raise InputError(
        f"The classes {listing(training.classes)} are text, which has no order. List them from "
        "lowest to highest in order=[...] (--order on the command line), or give y as an ordered "
        "Categorical."
    )


def given_ranks(training: TrainingData, order: Any) -> Array | None:
    """The same, or None unless `order` or the type of the labels gives them."""
    if training.is_one_against_rest:
        return None
    declared = _declared_in_training(training)
    if order is None:
        return None if declared is None else _ranks(training.classes, declared)
    labels = _checked(order)
    ranks = _ranks(training.classes, labels)
    if declared is not None and (ranks != _ranks(training.classes, declared)).any():
        raise InputError(
            f"order is {listing(labels)}, but the type of y has the order {listing(declared)}. "
            "Correct one of them, or leave out order."
        )
    return ranks


def declared_order(y: Any) -> tuple[Any, ...] | None:
    """The categories of an ordered Categorical of pandas, Dask or Arrow, or of a polars Enum."""
    if type(y).__module__.partition(".")[0] in ("polars", "pyarrow"):
        return _polars_or_arrow_order(y)
    is_frame = hasattr(y, "dtypes") and y.ndim == 2
    dtypes: list[Any] = [*y.dtypes] if is_frame else [getattr(y, "dtype", None)]
    if len(dtypes) != 1:
        return None
    if isinstance(dtype := dtypes[0], pd.ArrowDtype):
        is_ordered = getattr(dtype.pyarrow_dtype, "ordered", False)
    else:
        is_ordered = isinstance(dtype, pd.CategoricalDtype) and dtype.ordered
    if not is_ordered:
        return None
    if is_dask(y):
        import dask

        # Dask need not know the categories before it has read the partitions.
        return _one_order({*dask.compute(*map(dask.delayed(declared_order), y.to_delayed()))})
    if isinstance(dtype, pd.ArrowDtype):
        import pyarrow as pa

        return _polars_or_arrow_order(pa.array(y.squeeze(axis=1) if is_frame else y))
    return tuple(dtype.categories)


def _polars_or_arrow_order(y: Any) -> tuple[Any, ...] | None:
    if hasattr(y, "columns"):
        return declared_order(y.to_pandas())
    is_enum = type(getattr(y, "dtype", None)).__name__ == "Enum"
    if is_enum or getattr(getattr(y, "type", None), "ordered", False):
        return tuple(y.to_pandas().dtype.categories)
    return None


def _declared_in_training(training: TrainingData) -> tuple[Any, ...] | None:
    if training.given_y is None and training.fold:  # each partition reads its own from a file
        return _one_order(training.fold(lambda _, y, __: {declared_order(y)}, set.union))
    return declared_order(training.given_y)


def _one_order(orders: set[Any]) -> tuple[Any, ...] | None:
    """Of the partitions. One that lacks some categories may agree with the others."""
    longest, *others = sorted(filter(None, orders), key=len, reverse=True) or [None]
    for other in others:
        if [label for label in longest if label in other] != [*other]:
            raise InputError(
                f"The labels have the order {listing(longest)} in one partition, and "
                f"{listing(other)} in another. Give all the same ordered categories."
            )
    return longest


def _checked(order: Any) -> list[Label]:
    if not isinstance(order, SEQUENCES) or getattr(order, "ndim", 1) != 1:
        raise InputError(
            'order must be a list of the classes from lowest to highest, such as ["low", "mid", '
            f'"high"], but is the {type(order).__name__} {quote(order)}.'
        )
    if not all(pd.api.types.is_scalar(label) and pd.notna(label) for label in order):
        raise InputError(f"order has something that is no class: {quote(order)}. Remove it.")
    labels = [plain(label) for label in order]
    spelt = pd.Index([*map(label_to_str, labels)], dtype=object)
    if spelt.has_duplicates:
        repeated = spelt[spelt.duplicated()].unique()
        raise InputError(f"order has {named('class', repeated)} more than once. List each once.")
    return labels


def _ranks(classes: Array, order: Sequence[Any]) -> Array:
    """Labels in `order` that are no classes do no harm, since a fold may lack their rows."""
    found = locate(order, classes)
    if absent := [label for position, label in enumerate(classes) if position not in found]:
        raise _not_in_order(absent, [own for own, at in zip(order, found, strict=True) if at < 0])
    present = [position for position in found if position >= 0]
    if len(present) > len(classes):
        raise InputError(f"order has a class in two spellings: {listing(order)}. List each once.")
    return np.argsort(present)


def _not_in_order(absent: list[Any], unknown: list[Any]) -> InputError:
    message = f"order leaves out {named('class', absent)}"
    if unknown:
        message += f", and has {listing(unknown)}, which y lacks"
    message += ". List every class once, from lowest to highest."
    if isinstance(absent[0], np.integer) and any(isinstance(label, str) for label in unknown):
        message += (
            " Some of scikit-learn's tools, such as cross_val_predict, number the labels by the "
            "alphabet first; give those y as numbers in its own order, and no order."
        )
    return InputError(message + (did_you_mean(unknown[0], absent) if unknown else ""))
