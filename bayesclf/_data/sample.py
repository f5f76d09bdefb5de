"""Some training rows in memory, from which a design takes its knots and chooses its terms.

Whether a row is taken depends on its contents, so neither on the order of the rows nor on how they
are cut into partitions. Rare classes keep all their rows.
"""

from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np
import pandas as pd

from bayesclf._core import blocks
from bayesclf._core.numerics import Array
from bayesclf._data.lazy import materialise
from bayesclf._data.partition_tables import over_tables
from bayesclf._data.rows import Rows
from bayesclf._data.schema import Schema
from bayesclf._data.training import TrainingData

SAMPLE_ROWS = 50_000


@dataclass(frozen=True)
class Sample:
    schema: Schema
    rows: Rows  # of the table, with the weights that they were given
    rates: Array  # (class,): the chance that a row was taken
    varies: Array  # (column,): whether it does so among all the rows

    @property
    def table(self) -> Array:
        return self.rows.cells

    @property
    def is_whole(self) -> bool:
        return bool((self.rates == 1).all())

    @cached_property
    def shares(self) -> Array:
        """The share of all the training weight that each row stands for."""
        weights = self.rows.weights / self.rates[self.rows.y]
        return weights / weights.sum()


def sample_of(training: TrainingData, size: int = SAMPLE_ROWS) -> Sample:
    """All the rows, or about `size` of them."""
    counts = training.rows.class_rows
    rates = np.minimum(1.0, most_in_a_class(counts, size) / np.maximum(counts, 1))
    parts = over_tables(training, partial(_taken, rates), list.__add__)
    table, y, weights = (np.concatenate(own) for own in zip(*parts, strict=True))
    rows = Rows(table, y, weights, training.rows.classes)
    return Sample(training.schema, rows, rates, training.rows.ranges.varies)


def most_in_a_class(counts: Array, size: int) -> float:
    """The cap on each class that leaves `size` rows in all."""
    rising = np.sort(counts)
    caps = (size - (rising.cumsum() - rising)) / np.arange(len(counts), 0, -1)
    return float(caps[caps < rising][0]) if (caps < rising).any() else np.inf


def _taken(rates: Array, rows: Rows) -> list[tuple[Array, Array, Array]]:
    if (rates < 1).any():
        rows = rows.subset(_is_taken(rows, rates[rows.y]))
    return [(materialise(rows.cells), rows.y, rows.weights)]


def _is_taken(rows: Rows, rates: Array) -> Array:
    """As if at random, at each row's rate. Copies of a row are taken at even steps."""

    def hashed(at: slice) -> Array:
        # Adding 0 makes -0.0 into 0.0, and NaN has many spellings too.
        cells = np.nan_to_num(rows.cells[at] + 0.0, nan=np.inf)
        frame = pd.DataFrame(np.column_stack([cells, rows.y[at]]))
        return pd.util.hash_pandas_object(frame, index=False).to_numpy()

    contents = pd.Series(np.concatenate([*map(hashed, blocks.blocks(*rows.cells.shape))]))
    copies = contents.groupby(contents)
    # The number of copies keeps partitions from all rounding their shares of them the same way.
    keys = pd.DataFrame({"row": contents, "copies": copies.transform("size")})
    uniforms = pd.util.hash_pandas_object(keys, index=False).to_numpy() / 2.0**64
    return (uniforms + rates * copies.cumcount().to_numpy()) % 1 < rates
