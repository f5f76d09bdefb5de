"""Work on rows that Dask holds in parts, on whichever scheduler is active.

Each task reads one part and returns only small results. Tasks keep no state and are combined in a
fixed order, so a worker may fail, and neither that nor the number of workers changes the result.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial, reduce
from importlib import import_module
from typing import Any, NamedTuple
from uuid import uuid4

import numpy as np
import pandas as pd

from bayesclf._core.errors import BayesclfError, InputError, collected_warnings, warn
from bayesclf._core.numerics import Array
from bayesclf._data.source import is_dask
from bayesclf._data.streaming import row_order
from bayesclf._data.targets import is_empty
from bayesclf._io.tables.agreement import Choice, check_agreement

_FAN_IN = 8
_BESIDE = ("y", "sample_weight")


class Partition(NamedTuple):
    """X, y and the weights may be Dask's delayed values; or X reads them all, and choices."""

    name: str
    X: Any
    y: Any = None
    sample_weight: Any = None


class _Visit(NamedTuple):
    result: Any  # None if there were no rows
    messages: list[str]  # the warnings, which would be lost on a worker
    pairing: Array  # of y and of the weights, from `row_order.pairing`
    choices: dict[Choice, str]  # made in reading files, each with the first part that made it


@dataclass(frozen=True)
class Partitions:
    parts: Sequence[Partition]

    @classmethod
    def of(cls, X: Any, y: Any, sample_weight: Any) -> "Partitions":
        X = _by_rows(X)
        columns = [_delayed(X)]
        for name, values in zip(_BESIDE, (y, sample_weight), strict=True):
            columns.append(_beside(X, values, name))
            row_order.check_beside(X, columns[0], name, values, columns[-1])
        parts = enumerate(zip(*columns, strict=True))
        return cls([Partition(f"Partition {number}", *part) for number, part in parts])

    def fold(self, work: Callable[[Any, Any, Any], Any], combine: Callable[[Any, Any], Any]) -> Any:
        """The results of `work` on X, y and the weights of each part that has rows, combined."""
        require("dask")
        from dask.delayed import Delayed
        from dask.highlevelgraph import HighLevelGraph
        from dask.task_spec import DataNode, Task, TaskRef

        # Nesting `delayed` calls would copy the whole graph for each part.
        name, sources = f"bayesclf-{uuid4().hex}", {}
        graph: dict[Any, Any] = {name: DataNode(name, work)}  # which is then sent only once

        def add(function: Callable[..., Any], *arguments: Any) -> Any:
            key = (name, len(graph))
            graph[key] = Task(key, function, *arguments)
            return TaskRef(key)

        def refer(value: Any) -> Any:
            if not isinstance(value, Delayed):
                return DataNode(None, value)
            sources[value.__dask_layers__()] = value
            return TaskRef(value.key)

        nodes = [add(_visit, TaskRef(name), *map(refer, part)) for part in self.parts]
        while len(nodes) > 1:
            starts = range(0, len(nodes), _FAN_IN)
            nodes = [add(_combined, combine, *nodes[start : start + _FAN_IN]) for start in starts]
        layers = HighLevelGraph.from_collections(name, graph, [*sources.values()])
        whole = Delayed(nodes[0].key, layers, layer=name)
        result, messages, pairing, _ = whole.compute(optimize_graph=False)
        for name, total in zip(_BESIDE, pairing, strict=True):
            row_order.check_pairing(name, total)
        for message in messages:
            warn(message)
        if result is None:
            raise InputError("X has no rows of positive weight. Supply rows from two classes.")
        return result


def require(module: str) -> Any:
    try:
        return import_module(module)
    except ImportError as error:
        raise InputError(
            f"Data in parts needs Dask, but {module} cannot be imported. Install the extra: "
            'pip install "bayesclf[dask]".'
        ) from error


def by_partition(method: Callable[[Any], Any], X: Any) -> Any:
    """`method` of each part, put off: a Dask array of its arrays, or a Dask frame of its frames."""
    X = _by_rows(X)
    is_frame = hasattr(X, "columns")
    # A part without rows shows the result's form, and any fault in the columns, at once.
    example = method(X._meta if is_frame else np.empty((0, X.shape[1]), X.dtype))
    if isinstance(example, pd.DataFrame):
        if is_frame:
            return X.map_partitions(method, meta=example, enforce_metadata=False)
        frame = require("dask.dataframe").from_dask_array(X)
        return frame.map_partitions(partial(_unnamed, method), meta=example, enforce_metadata=False)
    if is_frame:
        meta = _framed(method, X._meta)
        frame = X.map_partitions(partial(_framed, method), meta=meta, enforce_metadata=False)
        array = frame.to_dask_array()
        return row_order.check_result(array[:, 0] if example.ndim == 1 else array)
    shape = {"drop_axis": 1} if example.ndim == 1 else {"chunks": (X.chunks[0], example.shape[1])}
    return row_order.check_result(X.map_blocks(method, meta=example, **shape))


def _framed(method: Callable[[Any], Any], frame: pd.DataFrame) -> pd.DataFrame:
    values = method(frame)
    return pd.DataFrame(values, frame.index, dtype=object if values.dtype.kind in "OU" else None)


def _unnamed(method: Callable[[Any], pd.DataFrame], frame: pd.DataFrame) -> pd.DataFrame:
    return method(frame.to_numpy()).set_axis(frame.index)


def _by_rows(X: Any) -> Any:
    if X.ndim != 2:
        raise InputError(f"X must be a table of rows and features, but has {X.ndim} dimension(s).")
    return X if hasattr(X, "columns") or X.numblocks[1] == 1 else X.rechunk({1: -1})


def _delayed(values: Any) -> list[Any]:
    # Optimised apart, X and y would be read twice, and perhaps be cut at different rows.
    parts = values.to_delayed(optimize_graph=False)
    return parts if isinstance(parts, list) else parts.ravel().tolist()


def _beside(X: Any, values: Any, name: str) -> list[Any]:
    """Values for each row, in the same parts as X."""
    if values is None or np.isscalar(values):
        return [values] * X.npartitions
    chunks = [getattr(each, "chunks", [[np.nan]])[0] for each in (X, values)]
    unknown = np.isnan(np.concatenate(chunks)).all()
    if is_dask(values) and values.npartitions == X.npartitions and unknown:
        return _delayed(values)
    if hasattr(X, "columns") and is_dask(values) and not hasattr(values, "chunks"):
        raise InputError(
            f"{name} has {values.npartitions} partitions, and X {X.npartitions}. Take both from "
            f"one Dask DataFrame."
        )
    lengths = _lengths(X)
    if isinstance(values, pd.Series | pd.DataFrame) and len(values) == sum(lengths):
        # With its index, which can show that the rows are in another order
        return [
            values.iloc[end - size : end]
            for size, end in zip(lengths, np.cumsum(lengths), strict=True)
        ]
    if not is_dask(values):
        values = np.asarray(values, dtype=object if isinstance(values, list | tuple) else None)
        values = require("dask.array").from_array(values, chunks=-1, name=False)
    elif hasattr(values, "to_dask_array"):
        values = values.to_dask_array(lengths=True)
    elif np.isnan(values.shape[0]):
        values = values.copy().compute_chunk_sizes()
    if values.shape[:1] != (sum(lengths),):
        raise InputError(
            f"{name} has shape {values.shape}, but X has {sum(lengths):,} rows. "
            "Give one value for each row."
        )
    return _delayed(values.rechunk((lengths, *values.shape[1:])))


def _lengths(X: Any) -> tuple[int, ...]:
    if hasattr(X, "chunks"):
        return (X.copy().compute_chunk_sizes() if np.isnan(X.shape[0]) else X).chunks[0]
    dask = require("dask")
    return dask.compute(*map(dask.delayed(len), _delayed(X)))


def _visit(work: Callable[..., Any], name: str, X: Any, y: Any, weights: Any) -> _Visit:
    with collected_warnings() as messages:
        X, y, weights, choices = X() if callable(X) else (X, y, weights, ())
        try:
            result = None if is_empty(X, y, weights) else work(X, y, weights)
        except BayesclfError as error:
            raise type(error)(f"{name}: {error}") from error
    pairing = np.array([row_order.pairing(X, values) for values in (y, weights)])
    return _Visit(result, messages, pairing, dict.fromkeys(choices, name))


def _combined(combine: Callable[[Any, Any], Any], *visits: _Visit) -> _Visit:
    choices: dict[Choice, str] = {}
    for visit in visits:
        for choice, name in visit.choices.items():
            choices.setdefault(choice, name)
    check_agreement(choices)
    results = [visit.result for visit in visits if visit.result is not None]
    messages = [*dict.fromkeys(message for visit in visits for message in visit.messages)]
    pairing = np.sum([visit.pairing for visit in visits], axis=0)
    return _Visit(reduce(combine, results) if results else None, messages, pairing, choices)
