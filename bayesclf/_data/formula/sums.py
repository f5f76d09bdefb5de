"""Exact moments of features over all the training rows, wherever those lie."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from bayesclf._core import blocks
from bayesclf._core.numerics import Array
from bayesclf._data.design.term import Encoder
from bayesclf._data.moments import Moments
from bayesclf._data.partition_tables import over_tables
from bayesclf._data.rows import Rows
from bayesclf._data.training import TrainingData

# A feature depends on others if they leave less than this share of its variance unexplained.
_LEAST_UNEXPLAINED = 1e-11


def moments_of(
    training: TrainingData, encoders: Sequence[Encoder], *, products: bool = False
) -> list[Moments]:
    """Of each encoder's features, in the rows in which they are not missing. It takes one pass."""
    if not encoders:
        return []
    return over_tables(training, partial(_in_rows, encoders, products), _merged)


def independent(products: Array) -> Array:
    """From the sums of products of some features: which are no combination of those before."""
    lower, kept = np.zeros(products.shape), np.zeros(len(products), dtype=bool)
    # Cholesky's factorisation, which passes over a pivot of zero
    for at in range(len(products)):
        rest = products[at:, at] - lower[at:, :at] @ lower[at, :at]
        if rest[0] > _LEAST_UNEXPLAINED * products[at, at]:
            kept[at], lower[at:, at] = True, rest / np.sqrt(rest[0])
    return kept


def _in_rows(encoders: Sequence[Encoder], products: bool, rows: Rows) -> list[Moments]:
    def in_block(at: slice) -> list[Moments]:
        block, found = rows.cells[at], []
        for encode in encoders:
            features = encode(block)
            known = ~np.isnan(features).any(axis=1)
            found.append(Moments.of(features[known], rows.weights[at][known], products=products))
        return found

    widest = max(encode(rows.cells[:1]).shape[1] for encode in encoders)
    parts = blocks.blocks(len(rows.y), rows.cells.shape[1] + widest, least=widest)
    return blocks.fold(in_block, parts, _merged)


def _merged(first: list[Moments], second: list[Moments]) -> list[Moments]:
    return [*map(Moments.merged, first, second)]
