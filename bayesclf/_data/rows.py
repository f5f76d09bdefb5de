"""Training rows, and their totals by class."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from bayesclf._numerics import Array, Matrix, ratio


@dataclass(frozen=True)
class Rows:
    """Features (row, feature), each row's class as a position, and its positive weight."""

    x: Matrix
    y: Array
    weights: Array
    classes: tuple[str, ...]

    @cached_property
    def _membership(self) -> Matrix:
        rows = len(self.y)
        shape = (len(self.classes), rows)
        return sparse.csc_array((self.weights, self.y, np.arange(rows + 1)), shape=shape)

    @property
    def class_sizes(self) -> Array:
        return np.bincount(self.y, self.weights, minlength=len(self.classes))

    @property
    def class_shares(self) -> Array:
        return self.class_sizes / self.weights.sum()

    def subset(self, keep: Array) -> "Rows":
        if keep.all():
            return self
        return Rows(self.x[keep], self.y[keep], self.weights[keep], self.classes)

    def fingerprint(self) -> Array:
        """Numbers (class, 3), its size first, that tell these rows from others in any order."""
        mixed = split_missing(self.x)[0] @ np.cos(1 + np.arange(self.x.shape[1]))
        # Sums that are not linear in the cells also notice which cells share a row.
        curved = np.column_stack([np.arcsinh(mixed), np.arcsinh(mixed) ** 2])
        return np.column_stack([self.class_sizes, self.totals(curved)])

    def totals(self, values: Matrix) -> Array:
        """Weighted sums (class, column) of values (row, column)."""
        sums = self._membership @ values
        return sums.toarray() if sparse.issparse(sums) else sums

    def counts_and_sums(self, values: Matrix) -> tuple[Array, Array]:
        """The weight and the weighted sum (class, column) of the cells that are not missing."""
        filled, missing = split_missing(values)
        sizes = np.repeat(self.class_sizes[:, None], values.shape[1], axis=1)
        if missing is None:
            return sizes, self.totals(filled)
        counts = sizes - self.totals(missing)
        # Subtraction leaves rounding dust where every cell is missing.
        return np.where(counts > 1e-12 * sizes, counts, 0.0), self.totals(filled)

    def moments(self, values: Array) -> tuple[Array, Array, Array]:
        """Counts, means and sums of squared deviations (class, column), skipping missing cells."""
        counts, sums = self.counts_and_sums(values)
        means = ratio(sums, counts)
        residual = values - means[self.y]
        residual[np.isnan(residual)] = 0.0
        # A second pass removes the rounding error of the first, so that constants stay constant.
        error = ratio(self.totals(residual), counts)
        squares = self.totals(np.square(residual, out=residual)) - counts * error**2
        return counts, means + error, np.maximum(squares, 0.0)


def take_columns(table: Matrix, columns: Array) -> Matrix:
    """Some columns, in rising order, of a table; all of them cost no copy."""
    return table if len(columns) == table.shape[1] else table[:, columns]


def split_missing(values: Matrix) -> tuple[Matrix, Matrix | None]:
    """Values with 0 for NaN, and a 0/1 matrix of where NaN was, or None if there was none."""
    missing = np.isnan(values.data if sparse.issparse(values) else values)
    if not missing.any():
        return values, None
    if not sparse.issparse(values):
        return np.where(missing, 0.0, values), missing.astype(float)
    filled, marks = values.copy(), values.copy()
    filled.data[missing], marks.data = 0.0, missing.astype(float)
    return filled, marks


def column_ranges(table: Matrix) -> tuple[Array, Array]:
    """The least and greatest value of each column; NaN for a column with no value."""
    if sparse.issparse(table):
        return table.nanmin(axis=0).toarray().ravel(), table.nanmax(axis=0).toarray().ravel()
    return np.fmin.reduce(table, axis=0), np.fmax.reduce(table, axis=0)


def varies(low: Array, high: Array) -> Array:
    """Whether ranges are wider than rounding error, as 0.3 against 0.1 + 0.2 is not."""
    return high / 2 - low / 2 > 2 * np.spacing(np.maximum(np.abs(low), np.abs(high)))
