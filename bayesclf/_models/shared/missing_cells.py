"""Conditioning a multivariate normal on the cells that were observed.

With precision P, missing cells m have covariance P_mm^-1 given the rest. Rows with the same
number of missing cells are solved together, so the cost does not depend on how many patterns
there are.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from bayesclf._core import blocks
from bayesclf._core.numerics import Array, Matrix, batches


class MissingCells(NamedTuple):
    """Some rows with m missing cells each. Leading axes are those of the precision matrices."""

    rows: Array  # (row,)
    cells: Array  # (row, m)
    covariance: Array  # (..., row, m, m)
    log_determinant: Array  # (..., row), of that covariance


def missing_counts(table: Matrix) -> Array:
    """How many cells each row lacks."""
    counts = np.empty(table.shape[0], dtype=np.int32)

    def count(at: slice) -> None:
        counts[at] = np.isnan(table[at]).sum(axis=1)

    blocks.run(count, blocks.blocks(*table.shape))
    return counts


def missing_patterns(missing: Array, precision: Array) -> Iterator[MissingCells]:
    counts = missing.sum(axis=1)
    for count in np.unique(counts[counts > 0]):
        alike = np.flatnonzero(counts == count)
        for batch in batches(len(alike), count * count):
            rows = alike[batch]
            cells = np.nonzero(missing[rows])[1].reshape(len(rows), count)
            # As strings of bytes, patterns sort many times faster than as rows of numbers.
            packed = np.ascontiguousarray(np.packbits(missing[rows], axis=1))
            keys = packed.view(f"S{packed.shape[1]}").ravel()
            _, first, which = np.unique(keys, return_index=True, return_inverse=True)
            patterns = cells[first]
            block = precision[..., patterns[:, :, None], patterns[:, None, :]]
            covariance, log_determinant = np.linalg.inv(block), -np.linalg.slogdet(block)[1]
            if len(patterns) == 1:
                shape = (*precision.shape[:-2], len(rows), count, count)
                covariance = np.broadcast_to(covariance, shape)
            else:
                covariance = covariance[..., which, :, :]
            yield MissingCells(rows, cells, covariance, log_determinant[..., which])


def fill_missing(residual: Array, precision: Array, pattern: MissingCells) -> None:
    """Write their conditional means into the missing cells of residuals (..., row, d), now 0."""
    pull = residual[..., pattern.rows, :] @ precision
    pull = pull[..., np.arange(len(pattern.rows))[:, None], pattern.cells]
    means = -np.einsum("...ij,...j->...i", pattern.covariance, pull)
    residual[..., pattern.rows[:, None], pattern.cells] = means
