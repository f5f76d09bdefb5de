"""The design of naive Bayes, whose discrete columns need no coding, and may be sparse."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from bayesclf._core.numerics import Array, Matrix
from bayesclf._data.design.design import CheckingEncoder
from bayesclf._data.design.invertible import InvertibleDesign
from bayesclf._data.design.term import Encoder
from bayesclf._data.lazy import Ranges, column_ranges, mapped, take_columns
from bayesclf._data.schema import Schema
from bayesclf._data.source import refuse_sparse


@dataclass(frozen=True)
class InPlaceDesign(InvertibleDesign):
    """The matrix is the table itself, with the columns that have terms standardised in place."""

    discrete: Mapping[str, Array] = field(kw_only=True)  # the columns of each discrete family

    _unseen_policy = (
        "are treated as missing. A column with just two numbers in training counts as categories, "
        "unless families makes it 'gaussian'"
    )

    def matrix(self, table: Matrix, index: Any = None) -> Matrix:
        self._check_discrete(table, index)
        if not self.width:
            return table
        if self.width == table.shape[1]:
            return super().matrix(table)
        refuse_sparse(table)
        return mapped(table, self._standardiser(column_ranges(table)), table.shape[1])

    def checking_encoder(self, ranges: Ranges) -> CheckingEncoder:
        standardise = self._standardiser(ranges)

        def matrix(table: Array, index: Any) -> Array:
            self._check_discrete(table, index)
            return standardise(table)

        return matrix

    def _check_discrete(self, table: Matrix, index: Any) -> None:
        refuse_other_than_binary(self.schema, table, index, self.discrete["bernoulli"])
        refuse_negative_counts(self.schema, table, index, self.counts)

    def _standardiser(self, ranges: Ranges) -> Encoder:
        encode = self.encoder(ranges)

        def standardise(block: Array) -> Array:
            x = block.copy()
            x[:, self.varying] = encode(block)
            return x

        return encode if self.width == self.schema.width else standardise

    @cached_property
    def counts(self) -> Array:
        return np.sort(np.concatenate([self.discrete["multinomial"], self.discrete["poisson"]]))

    @property
    def modelled(self) -> Array:
        return np.sort(np.concatenate([self.varying, *self.discrete.values()]))

    @property
    def count_vector(self) -> Array:
        return self.discrete["multinomial"]

    def decode(self, x: Array) -> Array:
        table = x.copy()
        table[..., self.varying] = super().decode(x[..., self.varying])[..., self.varying]
        return table

    def standardised(self, x: Matrix) -> Matrix:
        return take_columns(x, self.varying) if self.width else np.empty((x.shape[0], 0))


def refuse_negative_counts(schema: Schema, table: Matrix, index: Any, columns: Array) -> None:
    fault = "holds a negative count. Negative values in data need the Gaussian family."
    schema.refuse_cells(table, lambda values: values < 0, index, fault, columns)


def refuse_other_than_binary(schema: Schema, table: Matrix, index: Any, columns: Array) -> None:
    fault = "is Bernoulli, but holds values besides 0 and 1. Pass X > 0, or use another family."
    schema.refuse_cells(table, lambda v: (v != 0) & (v != 1) & ~np.isnan(v), index, fault, columns)
