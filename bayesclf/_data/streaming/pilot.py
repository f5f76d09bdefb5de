"""A sample that the first pass over the partitions takes, to give Newton's method its start.

No result depends on which rows it has, unlike a `Sample`. It holds them as they were given, since
the levels are not known until that pass has ended. Rare classes keep all their rows.
"""

from dataclasses import dataclass
from math import ceil
from typing import Any, Self

import numpy as np
import pandas as pd

from bayesclf._core.numerics import Array, ratio
from bayesclf._data.lazy import LazyMatrix, materialise
from bayesclf._data.partition_tables import partition_reader
from bayesclf._data.rows import Rows
from bayesclf._data.sample import most_in_a_class
from bayesclf._data.training import TrainingData, counted_rows

_MOST_ROWS, _MOST_CELLS = 50_000, 1_000_000
_SPARE = 2  # times its even share that a partition gives, since others may be small


@dataclass(frozen=True)
class Pilot:
    pieces: list[pd.DataFrame]  # of X, from each partition that still has rows here
    labels: Array
    weights: Array
    keys: Array  # at random; each class keeps the rows with its least

    @classmethod
    def of(cls, X: Any, y: Any, sample_weight: Any, *, partitions: int) -> Self:
        """From one of so many partitions. Many such samples wait in memory to be merged."""
        source, labels, weights = counted_rows(X, y, sample_weight)
        keys = np.random.default_rng(len(labels)).random(len(labels))
        return cls([source.cells], labels, weights, keys)._thinned(min(1.0, _SPARE / partitions))

    def merged(self, other: Self) -> Self:
        return type(self)(
            self.pieces + other.pieces,
            np.append(self.labels, other.labels),
            np.append(self.weights, other.weights),
            np.append(self.keys, other.keys),
        )._thinned()

    def rows(self, training: TrainingData) -> Rows:
        """As a table, weighted so that each class has the size that it has in all the rows."""
        read = partition_reader(training.schema, training.rows)
        parts = [read(piece, self.labels[at], self.weights[at])[0] for piece, at in self._places]
        table = np.concatenate([materialise(part.cells) for part in parts])
        y, sizes = np.concatenate([part.y for part in parts]), training.rows.class_sizes
        factors = ratio(sizes, np.bincount(y, self.weights, len(sizes)))
        return Rows(LazyMatrix.of(table), y, self.weights * factors[y], training.rows.classes)

    @property
    def _places(self) -> list[tuple[pd.DataFrame, slice]]:
        ends = np.cumsum([len(piece) for piece in self.pieces])
        pairs = zip(self.pieces, ends, strict=True)
        return [(piece, slice(end - len(piece), end)) for piece, end in pairs]

    def _thinned(self, share: float = 1.0) -> Self:
        """To this share of the size that the whole sample may have."""
        size = ceil(share * min(_MOST_ROWS, _MOST_CELLS // self.pieces[0].shape[1]))
        if len(self.keys) <= size:
            return self
        codes = pd.factorize(self.labels)[0]
        counts, kept = np.bincount(codes), np.ones(len(codes), dtype=bool)
        most = max(1, int(most_in_a_class(counts, size)))
        for k in np.flatnonzero(counts > most):
            own = np.flatnonzero(codes == k)
            kept[own[self.keys[own].argpartition(most)[most:]]] = False
        pieces = [piece.iloc[kept[at]] for piece, at in self._places if kept[at].any()]
        return type(self)(pieces, self.labels[kept], self.weights[kept], self.keys[kept])
