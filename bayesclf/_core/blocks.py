"""Working through many rows in cache-sized blocks, on as many threads as BLAS would use.

Blocks depend only on the shape of the data, and their results are combined in order, so the
number of threads changes no result.
"""

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent import futures
from contextlib import contextmanager, suppress
from contextvars import copy_context
from functools import cache, reduce
from threading import Lock
from typing import Any, TypeVar

import numpy as np
from threadpoolctl import ThreadpoolController

from bayesclf._core import progress
from bayesclf._core.numerics import Array

Item = TypeVar("Item")
Result = TypeVar("Result")

# Larger blocks spend less time waiting for Python's lock, but must stay a small share of a table.
_LEAST_NUMBERS, _MOST_NUMBERS, _BLOCKS = 64_000, 320_000, 32
_LEAST_ROWS, _MOST_ROWS = 32, 20_000
# Each thread holds Python's lock between NumPy's calls, so many would mostly queue for it.
_MOST_THREADS = 4
_ROWS_PER_RUN = 64
_blas_is_borrowed = Lock()


def block_rows(rows: int, numbers_per_row: float) -> int:
    numbers = min(max(rows * numbers_per_row / _BLOCKS, _LEAST_NUMBERS), _MOST_NUMBERS)
    step = int(min(max(numbers // max(1, numbers_per_row), _LEAST_ROWS), _MOST_ROWS))
    return step - step % _ROWS_PER_RUN or step


def blocks(rows: int, numbers_per_row: float, least: int = 1) -> list[slice]:
    """Cut rows into runs that stay in the processor's cache. There is always at least one."""
    step = max(least, block_rows(rows, numbers_per_row))
    return [slice(start, start + step) for start in range(0, max(1, rows), step)]


def fold(
    work: Callable[[Item], Result],
    items: Sequence[Item],
    combine: Callable[[Result, Result], Result],
    *,
    light: bool = False,
) -> Result:
    """The results of `work` on each item, combined from left to right.

    `light` work is done before threads could start.
    """
    if len(items) == 1:
        return work(items[0])
    with borrowed_threads(len(items)) as threads:
        alone = light or threads == 1
        return reduce(combine, map(work, items) if alone else _in_order(work, items, threads))


def run(work: Callable[[Item], None], items: Sequence[Item]) -> None:
    """Do work that writes its own results, each item to a different place."""
    if items:
        fold(work, items, lambda *_: None)


def run_with_bar(
    work: Callable[[slice], None], batches: Sequence[slice], description: str, *, wanted: bool
) -> None:
    """`run`, for work that may be long."""
    with progress.bar(description, "batches", len(batches), wanted=wanted) as advance:

        def counted(rows: slice) -> None:
            work(rows)
            advance(1)

        run(counted, batches)


def add(first: tuple[Any, ...], second: tuple[Any, ...]) -> tuple[Any, ...]:
    return tuple(a + b for a, b in zip(first, second, strict=True))


def as_runs(block: Array) -> Array:
    """A view with many rows side by side if it can be had, since NumPy is slow on short rows."""
    narrow = 0 < block.shape[1] < _ROWS_PER_RUN and len(block) > 4 * _ROWS_PER_RUN
    if narrow and block.flags.c_contiguous and len(block) % _ROWS_PER_RUN == 0:
        return block.reshape(-1, _ROWS_PER_RUN * block.shape[1])
    return block


def by_column(operation: np.ufunc, block: Array, values: Array, *, in_place: bool = False) -> Array:
    """`operation(block, values)` for one value to each column."""
    runs = as_runs(block)
    tiled = values if runs is block else np.tile(values, _ROWS_PER_RUN)
    return operation(runs, tiled, out=runs if in_place else None).reshape(block.shape)


def _in_order(
    work: Callable[[Item], Result], items: Sequence[Item], threads: int
) -> Iterator[Result]:
    waiting, pending = deque(items), deque[futures.Future[Result]]()
    # Once the main thread has ended, Python starts no work in pools, and the rest is done here.
    with suppress(RuntimeError), futures.ThreadPoolExecutor(threads) as pool:
        while waiting:
            # The context carries NumPy's error settings.
            pending.append(pool.submit(copy_context().run, work, waiting[0]))
            waiting.popleft()
            if len(pending) > 2 * threads:
                if pending[0].exception():
                    break  # to raise it below, where it cannot be suppressed
                yield pending.popleft().result()
    yield from (future.result() for future in pending)
    yield from map(work, waiting)


@cache
def _blas() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="blas")


@contextmanager
def borrowed_threads(items: int) -> Iterator[int]:
    """Take over BLAS's threads, which respects OMP_NUM_THREADS and joblib's limits alike."""
    if items == 1 or not _blas_is_borrowed.acquire(blocking=False):
        yield 1
        return
    try:
        allowed = min((library["num_threads"] or 1 for library in _blas().info()), default=1)
        with _blas().limit(limits=1):
            yield min(allowed, items, _MOST_THREADS)
    finally:
        _blas_is_borrowed.release()
