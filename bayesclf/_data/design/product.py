"""A fixed term of a formula: the products of the features of one or more factors.

The user sees plain products, such as x z. Inside, they are products of standardised factors, such
as (x - mean) (z - mean), so that a prior on them depends on no unit, origin or order of levels.
Multiplied out, those hold lower-order features too, to whose coefficients this term then adds.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, reduce
from itertools import product

import numpy as np

from bayesclf._core.numerics import Array, Tensor
from bayesclf._data.design.factors import Dummies, Factor
from bayesclf._data.design.numbers import FARTHEST
from bayesclf._data.design.term import Encoder, FixedEffect
from bayesclf._data.lazy import Ranges


@dataclass(frozen=True)
class Product(FixedEffect):
    """Its standardised features are (products[kept] - shift) / scale."""

    factors: tuple[Factor, ...]
    kept: Array  # (width,): positions among the products of the standardised factors
    shift: Array  # (width,)
    scale: Array  # (width,)
    lower_features: Array  # the positions, among the design's features, of those that it adds to
    lower_coefficients: Array  # (width, lower feature): what a slope of 1 adds
    empty_cells: Array  # (cell, category): combinations of levels that the fit cannot estimate

    kind = "product"

    @property
    def width(self) -> int:
        return len(self.kept)

    @property
    def label(self) -> str:
        return ":".join(factor.label for factor in self.factors)

    @property
    def features(self) -> list[str]:
        return feature_names(self.factors)

    @property
    def sources(self) -> list[tuple[int, ...]]:
        return [tuple(self.columns.tolist())] * self.width

    @property
    def categories(self) -> list[int]:
        return category_columns(self.factors)

    def encoder(self, ranges: Ranges) -> Encoder:
        products = products_encoder(self.factors, ranges)
        return lambda block: (products(block)[:, self.kept] - self.shift) / self.scale

    def coefficients(self, slopes: Tensor) -> Tensor:
        return slopes @ self._to_coefficients

    @cached_property
    def _to_coefficients(self) -> Array:
        return (kronecker([factor.mixing for factor in self.factors])[:, self.kept] / self.scale).T


def products_encoder(factors: Sequence[Factor], ranges: Ranges) -> Encoder:
    """All the products of the standardised factors."""
    each = factors_encoder(factors, ranges)
    return lambda block: row_products(each(block))


def factors_encoder(factors: Sequence[Factor], ranges: Ranges) -> Callable[[Array], list[Array]]:
    """Each standardised factor, kept small enough that their products cannot overflow."""
    encoders = [factor.encoder(ranges) for factor in factors]
    farthest = FARTHEST ** (1 / len(factors))

    def encode(block: Array) -> list[Array]:
        with np.errstate(over="ignore"):
            return [np.clip(own(block), -farthest, farthest) for own in encoders]

    return encode


def category_columns(factors: Sequence[Factor]) -> list[int]:
    return [factor.variable.column for factor in factors if isinstance(factor, Dummies)]


# In these three, the first factor varies fastest, as in R.


def feature_names(factors: Sequence[Factor]) -> list[str]:
    backwards = product(*(factor.features for factor in reversed(factors)))
    return [":".join(reversed(names)) for names in backwards]


def row_products(by_factor: Sequence[Array]) -> Array:
    def times(first: Array, second: Array) -> Array:
        shape = len(first), first.shape[1] * second.shape[1]
        return (second[:, :, None] * first[:, None]).reshape(shape)

    return reduce(times, by_factor)


def kronecker(by_factor: Sequence[Array]) -> Array:
    return reduce(np.kron, reversed(by_factor))
