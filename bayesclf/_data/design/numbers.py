"""Numeric columns, each centred and scaled."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from bayesclf._core.blocks import by_column
from bayesclf._core.numerics import Array, Tensor
from bayesclf._data.design.term import Encoder, FixedEffect
from bayesclf._data.lazy import Ranges, take_columns

# Rows further out than this many standard deviations would overflow sums of products.
FARTHEST = 1e290


@dataclass(frozen=True)
class Numbers(FixedEffect):
    """One term holds many columns, in rising order, so that a wide table costs no loop."""

    scale: Array  # (column,)

    kind = "numbers"

    @property
    def width(self) -> int:
        return len(self.columns)

    @property
    def label(self) -> str:
        return " + ".join(self.features)

    @property
    def features(self) -> list[str]:
        return [self.schema.name(column) for column in self.columns]

    @property
    def sources(self) -> list[tuple[int, ...]]:
        return [(column,) for column in self.columns.tolist()]

    def encoder(self, ranges: Ranges) -> Encoder:
        with np.errstate(over="ignore"):
            far = ((ranges.size[self.columns] + abs(self.centre)) / self.scale > FARTHEST).any()

        def encode(block: Array) -> Array:
            with np.errstate(over="ignore"):
                x = by_column(np.subtract, take_columns(block, self.columns), self.centre)
                by_column(np.divide, x, self.scale, in_place=True)
            return np.clip(x, -FARTHEST, FARTHEST, out=x) if far else x

        return encode

    def coefficients(self, slopes: Tensor) -> Tensor:
        return slopes * (1 / self.scale)

    def deviations(self, x: Tensor) -> Tensor:
        """The user's features less their centre, at standardised ones (..., width)."""
        return x * self.scale

    def decode(self, x: Array) -> Array:
        return self.centre + self.deviations(x)

    @property
    def log_jacobians(self) -> Array:
        return -np.log(self.scale)

    def only(self, kept: Array) -> Self:
        """The term of the columns that a mask or some positions pick."""
        return type(self)(self.schema, self.columns[kept], self.centre[kept], self.scale[kept])

    def rescaled(self, shift: Array, factor: Array) -> Self:
        """The term whose features are (these - shift) / factor."""
        return replace(self, centre=self.centre + self.deviations(shift), scale=self.scale * factor)

    def relative_to(self, other: Self) -> tuple[Array, Array]:
        """The shift and factor that rescale another term, which is centred on 0, to this one."""
        return self.centre / other.scale, self.scale / other.scale


class ListedNumbers(Numbers):
    """Those of a formula, whose features keep their place among its terms."""

    kind = "listed_numbers"

    def followed_by(self, other: Numbers) -> Self:
        return replace(
            self,
            columns=np.append(self.columns, other.columns),
            centre=np.append(self.centre, other.centre),
            scale=np.append(self.scale, other.scale),
        )
