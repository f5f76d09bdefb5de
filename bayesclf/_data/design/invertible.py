"""The design of a model that describes the features too, so must get back from them to a table."""

from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from bayesclf._core.numerics import Array, Matrix, Tensor
from bayesclf._data.design.design import Design
from bayesclf._data.design.numbers import Numbers
from bayesclf._data.lazy import split_missing


class InvertibleDesign(Design):
    """Its terms are numbers, categories and constants."""

    @property
    def modelled(self) -> Array:
        """The columns that have a density. The rest are constant or ignored."""
        return self.varying

    @property
    def count_vector(self) -> Array:
        """The columns that share out a total which is not modelled."""
        return np.empty(0, dtype=int)

    def count_totals(self, table: Matrix) -> Array:
        return split_missing(table[:, self.count_vector])[0].sum(axis=1)

    @property
    def normal_categories(self) -> list[int]:
        """The columns of categories whose dummies are modelled as normal."""
        return [column for column in self.varying if column in self.schema.levels]

    def deviations(self, x: Tensor, xp: Any = np) -> Tensor:
        """The user's features less their centre, at standardised ones (last axis)."""
        return self.by_feature(lambda term, own: term.deviations(own), x, xp)

    def decode(self, x: Array) -> Array:
        """Undo `matrix` along the last axis, taking the nearest level of each category."""
        table = np.full((*x.shape[:-1], self.schema.width), np.nan)
        for term in self.column_terms:
            if not term.width:  # its one number, or the position of its one level
                table[..., term.columns] = term.centre.sum()
        for term, at in self.slices():
            table[..., term.columns] = term.decode(x[..., at])
        return table

    @cached_property
    def log_jacobians(self) -> Array:
        """What each standardised feature adds to a row's log density in the user's units."""
        return np.concatenate([np.empty(0), *(term.log_jacobians for term, _ in self.slices())])

    def log_jacobian(self, x: Matrix) -> Array:
        """Their sum over the features that each row of the matrix has."""
        return ~np.isnan(self.standardised(x)) @ self.log_jacobians

    def standardised(self, x: Matrix) -> Matrix:
        """The standardised features among rows of the matrix."""
        return x

    def with_units(self, centres: Mapping[int, float], scales: Mapping[int, float]) -> Self:
        """With these for some numeric columns. A constant one keeps its own."""

        def changed(term: Any) -> Any:
            if not isinstance(term, Numbers):
                return term
            centre, scale = term.centre.copy(), term.scale.copy()
            for at, column in enumerate(term.columns):
                centre[at] = centres.get(column, centre[at])
                scale[at] = scales.get(column, scale[at])
            return replace(term, centre=centre, scale=scale)

        return replace(self, terms=tuple(map(changed, self.terms)))

    def only(self, columns: Array) -> tuple[Self, Array]:
        """The design of some numeric columns, and where their standardised features stand here."""
        for term, at in self.slices(Numbers):
            kept = np.flatnonzero(np.isin(term.columns, columns))
            return replace(self, terms=(term.only(kept),)), at.start + kept
        return replace(self, terms=()), np.empty(0, dtype=int)
