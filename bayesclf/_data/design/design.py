"""A design: the terms that turn a table into the matrix on which a model is fitted.

The user sees *features*: one for each numeric column, and dummies for categories. Models see
*standardised features*, which are centred and scaled. Nothing but a term scales or codes.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import compress, takewhile
from typing import Any, Self, TypeAlias

import numpy as np
import pandas as pd

from bayesclf._core.errors import InputError, named
from bayesclf._core.numerics import Array, Matrix, Tensor
from bayesclf._data.design.category import FEW_LEVELS, Category
from bayesclf._data.design.cell_checks import refuse_undefined, variables_in, warn_of_empty_cells
from bayesclf._data.design.constant import Constant
from bayesclf._data.design.numbers import Numbers
from bayesclf._data.design.product import Product
from bayesclf._data.design.term import Encoder, FixedEffect, Offset, RandomEffect, Term, ZMatrix
from bayesclf._data.lazy import (
    LazyMatrix,
    Ranges,
    column_ranges,
    mapped,
    split_missing,
    take_columns,
)
from bayesclf._data.schema import Schema
from bayesclf._data.source import Source, refuse_sparse

CANNOT_INTEGRATE_OUT = (
    'has a missing value (NaN), which this model cannot use. Pass missing="impute" to fill in the '
    "training mean, or drop such rows, or use AdditiveClassifier, QDA, LDA or NaiveBayes."
)
NEEDS_DENSE = (
    "Formulas, curves, groups and indicators of missing cells take no sparse input, but need a "
    "dense table. Pass X.toarray()."
)
_OF_COLUMNS = (Numbers, Category, Constant)
_MOST_SCALES_SHOWN = 40

# From a small dense table, and the index that names its rows in messages, to the design matrix
CheckingEncoder: TypeAlias = Callable[[Array, pd.Index], Array]


@dataclass(frozen=True)
class Design:
    """The matrix has the columns of the fixed terms, and then those of the others."""

    schema: Schema
    terms: tuple[Term, ...]
    impute: bool = False  # whether a missing feature becomes 0, its training mean, or stays NaN

    def table(self, source: Source, estimator: str, *, refuse_missing: bool = False) -> Matrix:
        """New rows, held to the training columns. `estimator` is for messages."""
        if source.is_sparse and len(self.column_terms) < len(self.terms):
            raise InputError(NEEDS_DENSE)
        table, unseen = self.schema.view(source, estimator, self._unseen_policy)
        if refuse_missing and source.is_sparse:
            self.schema.refuse_cells(
                table, np.isnan, source.index, CANNOT_INTEGRATE_OUT, self.needed
            )
        elif refuse_missing and table.ranges.has_missing[self.needed].any():
            empty = np.vstack([np.isnan(table[at]) for at in table.blocks])
            empty[tuple(unseen.T)] = False
            self.schema.refuse_cells(
                empty, np.asarray, source.index, CANNOT_INTEGRATE_OUT, self.needed
            )
        if not source.is_sparse:
            refuse_undefined(variables_in(self.terms), table, source.index)
            warn_of_empty_cells(self.terms, table, source.index)
        return table

    def matrix(self, table: Matrix, index: pd.Index | None = None) -> Matrix:
        """The design matrix of a table: lazy, if that is. `index` names rows that are refused."""
        refuse_sparse(table)
        ranges = column_ranges(table)
        if isinstance(table, LazyMatrix) and self._changes_nothing:
            return table
        return mapped(table, self.encoder(ranges), sum(term.width for term in self.terms))

    def encoder(self, ranges: Ranges) -> Encoder:
        """From some rows of a dense table with these ranges to those rows of the matrix."""
        encoders = [term.encoder(ranges) for term in self._in_matrix]
        to_impute = len([*self.slices()]) if self.impute and ranges.has_missing.any() else 0

        def encode(block: Array) -> Array:
            parts = [encoder(block) for encoder in encoders] or [np.empty((len(block), 0))]
            parts[:to_impute] = [split_missing(part)[0] for part in parts[:to_impute]]
            return np.hstack(parts) if len(parts) > 1 else parts[0]

        return encode

    def checking_encoder(self, ranges: Ranges) -> CheckingEncoder | None:
        """For complete rows with these ranges: what is left of `table`'s checks, and `matrix`."""
        variables, encode = list(variables_in(self.terms)), self.encoder(ranges)

        def matrix(table: Array, index: pd.Index) -> Array:
            refuse_undefined(variables, table, index)
            warn_of_empty_cells(self.terms, table, index)
            return encode(table)

        return matrix

    def z_matrices(self, x: Array) -> list[tuple[RandomEffect, ZMatrix]]:
        """Of each random effect that is not dense, for rows of the matrix."""
        sparse = ((term, at) for term, at in self.slices(RandomEffect) if not term.dense)
        return [(term, term.z_matrix(x[:, at])) for term, at in sparse]

    def dense_part(self, x: Array) -> Array:
        """The standardised features, and then the columns of the dense random effects."""
        dense = [
            np.arange(at.start, at.stop) for term, at in self.slices(RandomEffect) if term.dense
        ]
        return take_columns(x, np.concatenate([np.arange(self.width), *dense]))

    def offset(self, x: Array, contrasts: int) -> Array:
        """The known part (row, contrast) of the log-odds."""
        return sum((x[:, at] for _, at in self.slices(Offset)), np.zeros((len(x), contrasts)))

    def map_random_effects(self, change: Callable[[RandomEffect], Term]) -> Self:
        terms = (change(term) if isinstance(term, RandomEffect) else term for term in self.terms)
        return replace(self, terms=tuple(terms))

    def slices(self, base: Any = FixedEffect) -> Iterator[tuple[Any, slice]]:
        """The terms of this class that have columns in the matrix, and where those are."""
        start = 0
        for term in self._in_matrix:
            if isinstance(term, base):
                yield term, slice(start, start + term.width)
            start += term.width

    @cached_property
    def fixed(self) -> list[FixedEffect]:
        return [term for term in self.terms if isinstance(term, FixedEffect)]

    @cached_property
    def random_effects(self) -> list[RandomEffect]:
        return [term for term in self.terms if isinstance(term, RandomEffect)]

    @property
    def many_levels(self) -> list[tuple[Category, slice]]:
        return [(term, at) for term, at in self.slices(Category) if term.width + 1 > FEW_LEVELS]

    @property
    def all_fixed(self) -> bool:
        return len(self.fixed) == len(self.terms)

    @property
    def all_dense(self) -> bool:
        """Whether the log-odds are just the columns of the matrix times as many parameters."""
        return len(self.fixed) + sum(term.dense for term in self.random_effects) == len(self.terms)

    @cached_property
    def column_terms(self) -> list[Any]:
        """The first terms, if they are as `terms_of_columns` makes them, which has shortcuts."""
        first: list[Any] = [*takewhile(lambda term: type(term) in _OF_COLUMNS, self.terms)]
        after_numbers = first[1:] if first and isinstance(first[0], Numbers) else first
        columns = [term.columns[0] for term in after_numbers if isinstance(term, Category)]
        more_numbers = any(isinstance(term, Numbers) for term in after_numbers)
        return [] if more_numbers or columns != sorted(columns) else first

    @cached_property
    def width(self) -> int:
        """The number of standardised features."""
        return sum(term.width for term in self.fixed)

    @cached_property
    def varying(self) -> Array:
        """The columns behind the standardised features."""
        return np.unique(_joined([term.columns for term, _ in self.slices()])).astype(int)

    @cached_property
    def needed(self) -> Array:
        """The columns in which a missing cell must be imputed or refused."""
        others = [term.needed for term in self.random_effects]
        others += [term.columns for term, _ in self.slices(Offset)]
        return np.unique(_joined([self.varying, *others])).astype(int)

    @cached_property
    def features(self) -> list[str]:
        names = [name for term in self._by_feature for name in term.features]
        return [names[at] for at in self._feature_order]

    @property
    def constant_features(self) -> list[str]:
        """Those whose coefficients are always 0: they never vary, or the others determine them."""
        names = [name for term in self.fixed if not term.width for name in term.features]
        added_to = set()
        for term, _ in self.slices(Product):
            is_zero = ~term.coefficients(np.eye(term.width)).any(axis=0)
            names += [*compress(term.features, is_zero)]
            added_to |= {self.features[at] for at in term.lower_features}
        return [name for name in names if name not in added_to]

    @cached_property
    def centre(self) -> Array:
        """The user's features where the standardised ones are 0."""
        return _joined([term.centre for term in self._by_feature])[self._feature_order]

    @property
    def standardised_names(self) -> list[str]:
        """A feature's own name, or for contrasts and their like the term's with a number."""
        names = []
        for term, _ in self.slices():
            if isinstance(term, Category) or (isinstance(term, Product) and len(term.centre) > 1):
                names += [f"{term.label}[{number + 1}]" for number in range(term.width)]
            else:
                names += term.features
        return names

    @cached_property
    def scale_groups(self) -> Array:
        """For each standardised feature, a number that is common to those of one prior scale."""
        numbers: dict[tuple[int, tuple[int, ...]], int] = {}
        keys = [(at.start, source) for term, at in self.slices() for source in term.sources]
        return np.array([numbers.setdefault(key, len(numbers)) for key in keys], dtype=int)

    @property
    def scale_group_names(self) -> list[str]:
        """The column or term behind each of those groups."""
        firsts = np.unique(self.scale_groups, return_index=True)[1]
        return [self._owners[at] for at in firsts]

    @cached_property
    def membership(self) -> Array:
        """The same as a 0/1 matrix (standardised feature, group)."""
        return (self.scale_groups[:, None] == np.unique(self.scale_groups)).astype(float)

    def mention(self, standardised_features: Any) -> str:
        """Name the columns behind the standardised features that a mask or some positions pick."""
        sources = [source for term, _ in self.slices() for source in term.sources]
        chosen = np.arange(self.width)[standardised_features]
        if any(at.start <= own < at.stop for _, at in self.slices(Product) for own in chosen):
            return named("term", dict.fromkeys(self._owners[at] for at in chosen))
        return self.schema.mention([column for at in chosen for column in sources[at]])

    @cached_property
    def scales(self) -> dict[int, float]:
        """The scale of each column in `column_terms`, in order; 0 for a constant one."""
        pairs = (zip(term.columns.tolist(), term.scale, strict=True) for term in self.column_terms)
        return dict(sorted(pair for own in pairs for pair in own))

    def describe_scales(self) -> str:
        first = [*self.scales.items()][: _MOST_SCALES_SHOWN + 1]
        shown = [f"{self.schema.name(column)} {scale:.4g}" for column, scale in first if scale > 0]
        for term in self.fixed[len(self.column_terms) :]:
            shown += _described_scales(term)
        if max(len(first), len(shown)) > _MOST_SCALES_SHOWN:
            shown[_MOST_SCALES_SHOWN:] = ["..."]
        return ", ".join(shown)

    def coefficients(self, slopes: Tensor, xp: Any = np) -> Tensor:
        """Slopes on the standardised features (last axis) as slopes on the user's features."""
        coef = self.by_feature(lambda term, own: term.coefficients(own), slopes, xp)
        return coef if self._to_lower_order is None else coef + slopes @ self._to_lower_order

    def linear_score(self, slopes: Tensor, intercept: Tensor, xp: Any) -> tuple[Tensor, Tensor]:
        """A linear score on standardised features, as the user's coefficients and intercept."""
        coef = self.coefficients(slopes, xp)
        return coef, intercept - (coef * self.centre).sum(axis=-1)

    def by_feature(self, change: Callable[..., Tensor], values: Tensor, xp: Any) -> Tensor:
        """Each term's `change` of its part of the last axis, in the order of `features`."""
        parts = [change(term, values[..., at]) for term, at in self.slices()]
        # Constant features come last, and all read the zero that is appended here.
        parts.append(xp.zeros_like(values.sum(axis=-1, keepdims=True)))
        varying = sum(len(term.centre) for term, _ in self.slices())
        return xp.concatenate(parts, axis=-1)[..., np.minimum(self._feature_order, varying)]

    @cached_property
    def _to_lower_order(self) -> Array | None:
        """What the slopes of products add to the coefficients of their margins, if anything."""
        products = [(term, at) for term, at in self.slices(Product) if len(term.lower_features)]
        if not products:
            return None
        added = np.zeros((self.width, len(self.features)))
        for term, at in products:
            added[at, term.lower_features] = term.lower_coefficients
        return added

    @cached_property
    def _owners(self) -> list[str]:
        """For each standardised feature, the name of its numeric column, or else of its term."""
        names: list[str] = []
        for term, _ in self.slices():
            names += term.features if isinstance(term, Numbers) else [term.label] * term.width
        return names

    @property
    def _unseen_policy(self) -> str:
        if self.random_effects:
            return "are scored over the population of groups, or as a column's average level"
        if self.impute:
            return "are scored as the average of the training levels"
        return "are treated as missing"

    @property
    def _changes_nothing(self) -> bool:
        match self.terms:
            case [Numbers(columns=columns, centre=centre, scale=scale)]:
                as_given = len(columns) == self.schema.width and (scale == 1).all()
                return as_given and not centre.any() and not self.impute
        return False

    @cached_property
    def _in_matrix(self) -> list[Term]:
        others = [term for term in self.terms if not isinstance(term, FixedEffect)]
        return [term for term in (*self.fixed, *others) if term.width]

    @cached_property
    def _by_feature(self) -> list[FixedEffect]:
        return sorted(self.fixed, key=lambda term: term.width == 0)

    @cached_property
    def _feature_order(self) -> Array:
        """The user sees those of `column_terms` by column, and then any others term by term."""
        keys = []
        for at, term in sorted(enumerate(self.fixed), key=lambda pair: pair[1].width == 0):
            if at < len(self.column_terms):
                keys += [(0, source[0]) for source in term.sources]
            else:
                keys += [(1, at)] * len(term.centre)
        return np.array(sorted(range(len(keys)), key=keys.__getitem__), dtype=int)


def _described_scales(term: FixedEffect) -> list[str]:
    if isinstance(term, Numbers | Category):
        names = map(term.schema.name, term.columns)
        return [f"{name} {scale:.4g}" for name, scale in zip(names, term.scale, strict=True)]
    if not term.width:
        return []
    if len(term.centre) > 1:
        return [f"{term.label} (its features are standardised together)"]
    return [f"{term.label} {1 / abs(term.coefficients(np.ones(1))[0]):.4g}"]


def _joined(arrays: list[Array]) -> Array:
    return np.concatenate(arrays) if arrays else np.empty(0)
