"""Finding the centres and scales of a design from training rows, in one pass over them."""

from dataclasses import replace
from typing import TypeVar

import numpy as np
import pandas as pd

from bayesclf._core import limits
from bayesclf._core.numerics import Array, ratio
from bayesclf._data.design.category import Category
from bayesclf._data.design.design import CANNOT_INTEGRATE_OUT, Design
from bayesclf._data.design.in_place import InPlaceDesign
from bayesclf._data.design.invertible import InvertibleDesign
from bayesclf._data.design.numbers import Numbers
from bayesclf._data.design.sparse_features import SparseFeatures
from bayesclf._data.design.state import terms_of_columns
from bayesclf._data.design.term import Term
from bayesclf._data.lazy import Ranges
from bayesclf._data.rows import Products, Rows, Unscaled
from bayesclf._data.schema import Schema
from bayesclf._data.training import TrainingData

AnyDesign = TypeVar("AnyDesign", bound=Design)

# Numbers within this power of two of 1 can be squared and summed as they are.
_ORDINARY_EXPONENT = 200


def imputing_design(training: TrainingData, columns: Array, missing: str) -> Design:
    """For a model that takes the features as given, so cannot integrate out a missing one."""
    schema, rows = training.schema, training.rows
    check_cells(training, columns, missing)
    if rows.is_sparse:
        return Design(schema, terms_of_columns(schema, columns, *_sparse_moments(rows)), True)
    # Counting levels is far quicker than coding them.
    counted = columns[schema.has_levels[columns] & rows.ranges.varies[columns]]
    rest = _standardised(schema, rows, np.setdiff1d(columns, counted), "squares").terms
    totals = rows.level_totals(counted, 1 + schema.feature_counts[counted]) if len(counted) else []
    categories = [
        Category.standardised(schema, column, by_class.sum(axis=0))
        for column, by_class in zip(counted, totals, strict=True)
    ]
    varying = [term for term in rest if term.width] + categories
    return Design(schema, (*varying, *(term for term in rest if not term.width)), impute=True)


def check_cells(training: TrainingData, columns: Array, missing: str) -> None:
    if missing == "error" and training.rows.ranges.has_missing[columns].any():
        table = training.rows.cells
        training.schema.refuse_cells(table, np.isnan, training.index, CANNOT_INTEGRATE_OUT, columns)


def within_class_design(
    schema: Schema, rows: Rows, columns: Array, products: Products
) -> tuple[InvertibleDesign, float]:
    """Scaled by pooled within-class deviations; and the largest overall variance in those units.

    Scaled to the overall variance instead, a prior would swamp classes that are tight and apart.
    """
    if not schema.levels and rows.ranges.varies[columns].all() and len(columns):
        return _within_class_numbers(schema, rows, columns, products)
    return _within_class_terms(schema, rows, columns, products)


def _within_class_terms(
    schema: Schema, rows: Rows, columns: Array, products: Products
) -> tuple[InvertibleDesign, float]:
    overall = _standardised(schema, rows, columns, products)
    features, centre, scale = _unscaled(overall, rows)
    moments = features.moments().standardised(centre, scale)
    variance = _pooled(overall, moments.squares.sum(axis=0), moments.counts.sum(axis=0))
    within = _rescaled(overall, np.zeros(overall.width), np.sqrt(_positive(variance, rows)))
    stretch = ratio(*(np.array([*design.scales.values()]) for design in (overall, within)))
    return within, float(np.square(stretch).max(initial=1.0))


def _within_class_numbers(
    schema: Schema, rows: Rows, columns: Array, products: Products
) -> tuple[InvertibleDesign, float]:
    """The same for numbers that all vary, which need no designs in between."""
    design, features = unscaled_rows(schema, rows, columns)
    moments, numbers = features.moments(products), design.column_terms[0]
    mean, overall = moments.overall
    if not overall.all():  # under extreme weights
        return _within_class_terms(schema, rows, columns, products)
    pooled = ratio(moments.squares.sum(axis=0), moments.counts.sum(axis=0))
    share = _positive(pooled / overall, rows)
    within = numbers.rescaled(mean, np.sqrt(overall) * np.sqrt(share))
    return InvertibleDesign(schema, (within,)), max(1.0, float(1 / share.min()))


def _positive(variance: Array, rows: Rows) -> Array:
    """A column that is constant within every class offers no scale, so assume a small one."""
    return np.where(variance > 1e-24, variance, 1 / max(2.0, rows.class_sizes.sum()))


def design_rows(design: Design, rows: Rows, index: pd.Index) -> Rows:
    """The rows from which a design was learnt, with its matrix in place of their table."""
    if isinstance(design, InPlaceDesign) and not (
        design.width or len(design.discrete["bernoulli"])
    ):
        return rows  # whose counts were checked when their families were chosen
    matrix = design.matrix(rows.cells, index)
    if matrix is rows.cells and not design.width:
        return rows  # with the results of its earlier passes
    coded = rows.with_cells(matrix)
    if isinstance(matrix, SparseFeatures):
        return coded
    if design.width and len(design.column_terms) == len(design.terms):
        coded.unscaled = _unscaled(design, rows)
    if isinstance(design, InPlaceDesign):
        # Columns of levels keep their places, so one count serves both.
        coded.cache["levels"] = rows.cache.setdefault("levels", {})
    return coded


def unscaled_rows(schema: Schema, rows: Rows, columns: Array) -> tuple[InvertibleDesign, Rows]:
    """The design that leaves ordinary numbers as they are, and the training rows under it."""
    if (key := columns.tobytes()) not in rows.cache:
        ranges = rows.ranges
        varies, scale = ranges.varies, unit_sizes(ranges)
        terms: tuple[Term, ...]
        if not schema.levels and varies.all() and len(columns):
            terms = (Numbers(schema, columns, np.zeros(len(columns)), scale[columns]),)
        else:
            counts = schema.feature_counts[columns]
            if dummies := counts[schema.has_levels[columns]].sum():
                limits.DUMMIES.check(dummies, "The dummy-coded table")
                limits.CODED_CELLS.check(len(rows.y) * dummies, "The dummy-coded table")
            # A constant column is centred on its value.
            middle = np.where(varies, 0.0, np.nan_to_num(ranges.low / 2 + ranges.high / 2))
            scales = np.where(varies, scale, 0.0)[columns]
            terms = terms_of_columns(schema, columns, middle[columns].repeat(counts), scales)
        design = InvertibleDesign(schema, terms)
        features = rows.coded(design)
        varying = columns[varies[columns]]
        features.has_missing = bool(ranges.has_missing[varying].any())
        if "scanned" in rows.cache and (scale[varying] == 1).all():
            products, moments = rows.cache["scanned"]
            found = moments.of_columns(varying)
            features.cache[products] = features.cache["squares"] = found
        rows.cache[key] = design, features
    return rows.cache[key]


def unit_sizes(ranges: Ranges) -> Array:
    """Dividing by a power of two is exact, and keeps squares of 1e200 or 1e-200 representable."""
    exponent = np.frexp(ranges.size)[1] - 1
    return np.ldexp(1.0, np.where(abs(exponent) > _ORDINARY_EXPONENT, exponent, 0))


def _standardised(
    schema: Schema, rows: Rows, columns: Array, products: Products
) -> InvertibleDesign:
    """By the mean and standard deviation. The pass also sums the `products` that a model needs."""
    design, features = unscaled_rows(schema, rows, columns)
    mean, variance = features.moments(products).overall
    return _rescaled(design, mean, np.sqrt(_pooled(design, variance, np.ones(design.width))))


def _sparse_moments(rows: Rows) -> tuple[Array, Array]:
    """The mean and standard deviation of each column of a sparse table; 0 if it is constant."""
    table, ranges, unit = rows.cells, rows.ranges, unit_sizes(rows.ranges)
    missing = np.isnan(table.data)
    cells = np.where(missing, 0.0, table.data) / unit[table.indices]
    weights = rows.weights.repeat(np.diff(table.indptr))

    def sums(values: Array | float) -> Array:
        return np.bincount(table.indices, weights * values, table.shape[1])

    # A full column must have no zeros at all, whatever rounding does to the sums of weights.
    has_zeros = np.bincount(table.indices, minlength=table.shape[1]) < table.shape[0]
    zeros = np.where(has_zeros, np.maximum(rows.weights.sum() - sums(1.0), 0.0), 0.0)
    counts = zeros + sums(~missing)
    mean = ratio(sums(cells), counts)
    squares = sums(~missing * (cells - mean[table.indices]) ** 2) + zeros * mean**2
    return mean * unit, np.where(ranges.varies, np.sqrt(ratio(squares, counts)) * unit, 0.0)


def _unscaled(design: Design, rows: Rows) -> Unscaled:
    if len(design.terms) == 1 and type(numbers := design.terms[0]) is Numbers:
        unscaled, features = unscaled_rows(design.schema, rows, numbers.columns)
        return Unscaled(features, *numbers.relative_to(unscaled.column_terms[0]))
    columns = np.array([*design.scales], dtype=int)
    unscaled, features = unscaled_rows(design.schema, rows, columns)
    centre, scale = np.empty((2, design.width))
    for (term, at), (other, _) in zip(design.slices(), unscaled.slices(), strict=True):
        centre[at], scale[at] = term.relative_to(other)
    return Unscaled(features, centre, scale)


def _pooled(design: Design, squares: Array, counts: Array) -> Array:
    """The variance of each standardised feature, which the contrasts of a category share."""
    groups = design.scale_groups
    return ratio(np.bincount(groups, squares), np.bincount(groups, counts))[groups]


def _rescaled(design: AnyDesign, shift: Array, factor: Array) -> AnyDesign:
    varying = [term.rescaled(shift[at], factor[at]) for term, at in design.slices()]
    return replace(design, terms=(*varying, *(term for term in design.terms if not term.width)))
