"""From coded factors to standardised products, without those that the rows cannot estimate."""

import operator
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from math import prod

import numpy as np

from bayesclf._core import blocks, limits
from bayesclf._core.errors import quote
from bayesclf._core.numerics import Array
from bayesclf._data.design.factors import Dummies, Factor, IsMissing
from bayesclf._data.design.product import Product, products_encoder, row_products
from bayesclf._data.design.term import Encoder, FixedEffect
from bayesclf._data.formula.sums import independent, moments_of
from bayesclf._data.moments import Moments
from bayesclf._data.partition_tables import over_tables
from bayesclf._data.rows import Rows
from bayesclf._data.training import TrainingData

# A product of standardised factors is constant if it varies by less than this share of its size.
_ROUNDING = 1e-13


def standardised_products(
    training: TrainingData,
    by_term: Sequence[Sequence[Factor]],
    *,
    is_flat: bool = False,
    is_centred: bool = True,
) -> list[Product]:
    """A term's features share one scale, so that a round prior favours no level or basis.

    Under a flat prior, which favours nothing, each standardised feature stands for one of the
    user's instead. So those that `without_aliased` leaves out have coefficients of 0.
    """
    if is_flat:
        by_term = [[*map(_as_plain_dummies, factors)] for factors in by_term]
    for factors in by_term:
        label = ":".join(factor.label for factor in factors)
        limits.DUMMIES.check(prod(len(own.mean) for own in factors), f"The term {quote(label)}")
    inside = [products_encoder(factors, training.rows.ranges) for factors in by_term]
    outside = [partial(_user_features, factors) for factors in by_term]
    found = moments_of(training, [*inside, *outside])
    terms = []
    for factors, own, user in zip(by_term, found, found[len(inside) :], strict=False):
        centre = user.means * _sizes(factors) if is_centred else np.zeros(len(user.means))
        terms.append(_product(factors, own, centre, is_flat, is_centred))
    return terms


def without_aliased(training: TrainingData, terms: Sequence[FixedEffect]) -> list[FixedEffect]:
    """Without the features of interactions and indicators that earlier features determine.

    Those have no maximum-likelihood estimate, through no fault of the formula: a combination of
    levels has no rows, or two columns are always missing together.
    """
    if not any(map(_may_lose_features, terms)):
        return [*terms]
    limits.HESSIAN.check(sum(term.width for term in terms), "The model")
    encoders = [term.encoder(training.rows.ranges) for term in terms]
    (moments,) = moments_of(training, [partial(_side_by_side, encoders)], products=True)
    assert moments.scatter is not None
    ends = np.cumsum([term.width for term in terms])[:-1]
    reduced = []
    for term, kept in zip(terms, np.split(independent(moments.scatter), ends), strict=True):
        if isinstance(term, Product) and _may_lose_features(term):
            term = replace(
                term,
                kept=term.kept[kept],
                shift=term.shift[kept],
                scale=term.scale[kept],
                lower_coefficients=term.lower_coefficients[kept],
            )
            if len(term.categories) > 1 and term.width < len(term.centre):
                term = replace(term, empty_cells=_empty_cells(training, term.categories))
        reduced.append(term)
    return reduced


def _product(
    factors: Sequence[Factor], moments: Moments, centre: Array, is_flat: bool, is_centred: bool
) -> Product:
    shift, variance = moments.means, moments.squares / moments.counts
    if not is_centred:
        shift, variance = np.zeros(len(shift)), variance + shift**2
    variance = np.where(variance > _ROUNDING**2 * (1 + shift**2), variance, 0.0)
    if not is_flat and len(variance):
        variance = np.full(len(variance), variance.mean())
    kept = np.flatnonzero(variance)
    columns = np.unique([factor.variable.column for factor in factors])
    return Product(
        factors[0].schema,
        columns,
        centre,
        tuple(factors),
        kept,
        shift[kept],
        np.sqrt(variance[kept]),
        lower_features=np.empty(0, dtype=int),
        lower_coefficients=np.empty((len(kept), 0)),
        empty_cells=np.empty((0, 0), dtype=int),
    )


def _as_plain_dummies(factor: Factor) -> Factor:
    if not isinstance(factor, Dummies):
        return factor
    return replace(factor, origin=np.zeros(len(factor.mean)), mixing=np.eye(len(factor.mean)))


def _size(factor: Factor) -> float:
    """Roughly that of its features, by which they are divided so that squares stay finite."""
    if isinstance(factor, Dummies):
        return 1.0
    return abs(factor.mean).max() + 1 / abs(factor.mixing).max()


def _sizes(factors: Sequence[Factor]) -> float:
    return prod(map(_size, factors))


def _user_features(factors: Sequence[Factor], block: Array) -> Array:
    return row_products([factor.imputed(block) / _size(factor) for factor in factors])


def _side_by_side(encoders: Sequence[Encoder], block: Array) -> Array:
    return np.nan_to_num(np.hstack([encode(block) for encode in encoders]))


def _may_lose_features(term: FixedEffect) -> bool:
    if not isinstance(term, Product):
        return False
    return len(term.factors) > 1 or isinstance(term.factors[0], IsMissing)


def _empty_cells(training: TrainingData, columns: list[int]) -> Array:
    """The combinations (cell, column) of levels that no row has."""
    sizes = [len(training.schema.levels[column]) for column in columns]
    filled = over_tables(training, partial(_filled_cells, columns, sizes), operator.or_)
    return np.argwhere(~filled)


def _filled_cells(columns: list[int], sizes: list[int], rows: Rows) -> Array:
    filled = np.zeros(sizes, dtype=bool)
    for at in blocks.blocks(*rows.cells.shape):
        levels = rows.cells[at][:, columns]
        filled[tuple(levels[~np.isnan(levels).any(axis=1)].astype(int).T)] = True
    return filled
