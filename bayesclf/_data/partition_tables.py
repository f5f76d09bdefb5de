"""Reading the training rows again, when they lie in partitions and only their sums were kept."""

from collections.abc import Callable
from functools import partial
from typing import Any, TypeVar

import pandas as pd

from bayesclf._core.numerics import Array
from bayesclf._data.rows import Rows
from bayesclf._data.schema import Schema
from bayesclf._data.training import Observed, TrainingData

Result = TypeVar("Result")

_UNSEEN = "appeared on reading the rows again. The data must not change during a fit"


def over_tables(
    training: TrainingData,
    work: Callable[[Rows], Result],
    combine: Callable[[Result, Result], Result],
) -> Result:
    """What `work` gives on the rows of each partition, combined. Rows in memory are just one."""
    if training.rows.in_memory:
        return work(training.rows)
    assert training.fold
    read = partition_reader(training.schema, training.rows)
    return training.fold(lambda *partition: work(read(*partition)[0]), combine)


def partition_reader(schema: Schema, rows: Any) -> Callable[..., tuple[Rows, pd.Index]]:
    """From X, y and the weights of a partition of `SummarisedRows` to its table and index."""
    return partial(_read, schema, rows.statistics.classes, rows.y, rows.classes)


def _read(
    schema: Schema, labels: Array, recoded: Array, classes: tuple[str, ...], *partition: Any
) -> tuple[Rows, pd.Index]:
    observed = Observed.read(partition[0], partition[1], partition[2], labels)
    table = schema.view(observed.source, "the fit", _UNSEEN)[0]
    return Rows(table, recoded[observed.y], observed.weights, classes), observed.source.index
