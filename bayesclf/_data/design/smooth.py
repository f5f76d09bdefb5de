"""A penalised curve, category or surface: basis functions whose weights have a learnt scale.

Its functions are those of one margin, or the products of those of two. Each has a mean of 0 in
training, and their variances add up to 1. So the sd of the weights is about that of the term's part
of the log-odds, and a term that the rows do not support shrinks to nothing.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from bayesclf._core.numerics import Array, Tensor, ratio
from bayesclf._data.design.margin import Margin
from bayesclf._data.design.term import Encoder, RandomEffect, ZMatrix
from bayesclf._data.lazy import Ranges
from bayesclf._data.sample import Sample


@dataclass(frozen=True)
class Smooth(RandomEffect):
    title: str
    name: str  # which starts those of its variables
    margins: tuple[Margin, ...]
    kinds: str  # of the scale of each function, with spaces between
    centre: Array  # (function,)
    multipliers: Array  # (function,)
    covariance: Array  # (function, function): in training, before the multipliers

    kind, dense, is_summarised = "smooth", True, True

    @classmethod
    def of(
        cls, title: str, margins: Sequence[Margin], kinds: Sequence[str], sample: Sample
    ) -> Self:
        """With an sd that is still to be learnt. The functions of each kind have variance 1."""
        values = _products([margin.values(sample.table) for margin in margins])
        centre = sample.shares @ values
        values = (values - centre) * np.sqrt(sample.shares)[:, None]
        covariance, part = values.T @ values, np.unique(kinds, return_inverse=True)[1]
        variances = np.bincount(part, covariance.diagonal())[part]
        # What is constant has only rounding for a variance.
        multipliers = ratio(np.ones(len(part)), np.sqrt(np.where(variances > 1e-20, variances, 0)))
        columns = np.unique([margin.variable.column for margin in margins])
        unlearnt = sample.schema, columns, 1.0, np.nan, True
        return cls(
            *unlearnt, title, "", tuple(margins), " ".join(kinds), centre, multipliers, covariance
        )

    @property
    def width(self) -> int:
        return len(self.centre)

    @property
    def label(self) -> str:
        return self.title

    @property
    def stem(self) -> str:
        return self.name

    @property
    def dim(self) -> str:
        return f"{self.name}_function"

    @property
    def labels(self) -> list[str]:
        return [f"{kind} {number + 1}" for number, kind in enumerate(self.scale_kinds)]

    @property
    def needed(self) -> Array:
        return self.columns

    @property
    def scale_kinds(self) -> list[str]:
        return self.kinds.split()

    def encoder(self, ranges: Ranges) -> Encoder:
        if len(self.margins) == 1 and not self.margins[0].variable.has_levels:
            # Scaling its table spares scaling every row.
            (margin,) = self.margins
            return replace(margin, table=self._basis([margin.table.copy()])).values
        return lambda block: self._basis([margin.values(block) for margin in self.margins])

    def at(self, *values: Array) -> Array:
        """Its functions (point, function), at values (point,) of each margin's variable."""
        return self._basis([m.at(own) for m, own in zip(self.margins, values, strict=True)])

    def z_matrix(self, encoded: Array) -> ZMatrix:
        positions = np.broadcast_to(np.arange(self.width), encoded.shape)
        return ZMatrix(positions, encoded, np.zeros(len(encoded)))

    def with_scales(self, scales: Array) -> Self:
        multipliers = self.multipliers * scales
        if (sd := float(np.sqrt(multipliers**2 @ self.covariance.diagonal()))) == 0:
            return replace(self, sd=1.0)
        return replace(self, sd=sd, multipliers=multipliers / sd)

    def in_user_units(self, effects: Tensor) -> None:
        return None

    def variance(self, effects: Tensor) -> Tensor:
        weights = effects * self.multipliers[:, None]
        return abs((weights * (self.covariance @ weights)).sum(axis=-2).mean(axis=-1))

    def describe(self) -> list[str]:
        prior = f"Normal(0, {self.sd:.3g})"
        return [f"log-odds due to {self.label} ~ {prior}, a scale learnt from the rows"]

    def _basis(self, by_margin: list[Array]) -> Array:
        values = _products(by_margin)
        values -= self.centre
        values *= self.multipliers
        return values


def _products(by_margin: list[Array]) -> Array:
    if len(by_margin) == 1:
        return by_margin[0]
    first, second = by_margin
    return (first[:, :, None] * second[:, None]).reshape(
        len(first), first.shape[1] * second.shape[1]
    )
