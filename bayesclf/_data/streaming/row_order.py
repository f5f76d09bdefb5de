"""Signs that Dask has put the rows of X in another order than their labels or weights."""

from typing import Any

import numpy as np
import pandas as pd

from bayesclf._core.errors import InputError, warn
from bayesclf._core.numerics import Array
from bayesclf._data.source import is_dask

_SHUFFLED = "a merge, sort or shuffle, after which Dask orders the rows anew at each computation"


def check_beside(X: Any, parts: list[Any], name: str, values: Any, their_parts: list[Any]) -> None:
    """Of X and the values for its rows, each also as the parts that tasks will be given."""
    if values is None or np.isscalar(values):
        return
    if _disk_shuffles(parts) != _disk_shuffles(their_parts):
        raise InputError(
            f"X and {name} may not pair up, since they do not share {_SHUFFLED}. Call persist() "
            "on the whole frame before taking both from it, or give both as its plain columns."
        )
    if not (is_dask(values) or isinstance(values, pd.Series | pd.DataFrame)) and _was_sorted(X):
        warn(
            f"Dask's from_pandas has sorted the rows of X by their index, and {name} has no index "
            f"to show that it is in that order. Put {name} in the frame first, or pass sort=False."
        )


def check_result(array: Any) -> Any:
    """A Dask array of predictions, which has no index to say whose they are."""
    if _disk_shuffles([array]):
        warn(
            f"X comes from {_SHUFFLED}, so these predictions may not line up with its rows. Call "
            "persist() on it first, or assign a column of decide(X) to it."
        )
    return array


def pairing(X: Any, values: Any) -> Array:
    """Whether two indexes differ, and a hash that sums to 0 over parts if only their order does."""
    indexed = isinstance(X, pd.DataFrame) and isinstance(values, pd.Series | pd.DataFrame)
    if not indexed or X.index.equals(values.index):
        return np.zeros(2, dtype=np.uint64)
    own, other = (pd.util.hash_array(np.asarray(each.index.map(str))) for each in (X, values))
    return np.array([1, np.append(own, -other).sum()], dtype=np.uint64)


def check_pairing(name: str, total: Array) -> None:
    """From the sum of `pairing` over all the parts."""
    differences, imbalance = total
    if differences and not imbalance:
        raise InputError(
            f"X and {name} have the same index in a different order, as when Dask's from_pandas "
            f"has sorted X. Put {name} in the frame first, or pass sort=False."
        )


def _disk_shuffles(parts: list[Any]) -> set[str]:
    """The local scheduler's shuffle leaves rows in the order in which its threads finished."""
    # The parts of one collection share its graph.
    first = parts[0]
    keys = first.__dask_graph__() if hasattr(first, "__dask_graph__") else ()
    names = {key[0] if isinstance(key, tuple) else key for key in keys}
    return {name for name in names if str(name).startswith("diskshuffle")}


def _was_sorted(X: Any) -> bool:
    return hasattr(X, "columns") and any(
        type(step).__name__ == "FromPandas"
        and step.sort
        and not step.operand("frame").index.is_monotonic_increasing
        for step in X.expr.walk()
    )
