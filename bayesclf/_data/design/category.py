"""A column of L levels. The user sees a 0/1 dummy for each level but the first.

Inside, it is L - 1 orthonormal contrasts with one common scale. They span the same space as the
dummies, but a round prior on them favours no level. The methods mean what they do in `Numbers`.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from bayesclf._core.numerics import Array, Tensor, contrasts, contrasts_over_first
from bayesclf._data.design.term import Encoder, FixedEffect
from bayesclf._data.lazy import Ranges
from bayesclf._data.schema import Schema

# With more levels than this, a column's own noise outweighs the weak priors.
FEW_LEVELS = 10


@dataclass(frozen=True)
class Category(FixedEffect):
    scale: Array  # (1,)

    kind = "category"

    @classmethod
    def standardised(cls, schema: Schema, column: int, totals: Array) -> Self:
        """With contrasts whose mean is 0 and mean variance 1, given the weight of each level."""
        shares = totals / totals.sum()
        # The sum over pairs of levels, since 1 - shares would round away a slight rest.
        variance = 2 * shares[1:] @ shares[:-1].cumsum() / (len(shares) - 1)
        return cls(schema, np.array([column]), shares[1:], np.sqrt([variance]))

    @property
    def width(self) -> int:
        return len(self.centre)

    @property
    def features(self) -> list[str]:
        return self.schema.level_names(self.columns[0])[1:]

    def encoder(self, ranges: Ranges) -> Encoder:
        zeros, column = np.zeros(self.width), self.columns[0]
        # A row for each level, and a last one for a missing cell
        by_level = np.vstack([zeros, self._mixing, zeros + np.nan]) - self.centre @ self._mixing
        return lambda block: by_level.take(np.fmax(block[:, column], -1).astype(int), axis=0)

    def coefficients(self, slopes: Tensor) -> Tensor:
        return contrasts_over_first(slopes, self.width) / self.scale

    def deviations(self, x: Tensor) -> Tensor:
        return x @ np.linalg.inv(self._mixing)

    def decode(self, x: Array) -> Array:
        """The nearest level."""
        dummies = self.centre + self.deviations(x)
        first = 1 - dummies.sum(axis=-1, keepdims=True)
        return np.concatenate([first, dummies], axis=-1).argmax(axis=-1, keepdims=True)

    @property
    def log_jacobians(self) -> Array:
        # The map from L - 1 dummies to unscaled contrasts has determinant sqrt(L).
        return np.repeat(np.log(self.width + 1) / (2 * self.width) - np.log(self.scale), self.width)

    def rescaled(self, shift: Array, factor: Array) -> Self:
        centre = self.centre + self.deviations(shift)
        return replace(self, centre=centre, scale=self.scale * factor[0])

    def relative_to(self, other: Self) -> tuple[Array, Array]:
        return self.centre @ other._mixing, np.repeat(self.scale / other.scale, self.width)

    @cached_property
    def _mixing(self) -> Array:
        """The matrix from the dummies to the contrasts."""
        basis = contrasts(self.width + 1).T
        return (basis[1:] - basis[0]) / self.scale
