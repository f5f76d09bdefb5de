"""The factors of a formula's products, with their knots, means and scales from the rows."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

import numpy as np
from scipy import linalg

from bayesclf._core.errors import InputError
from bayesclf._core.numerics import Array, contrasts
from bayesclf._data.design.factors import Dummies, Factor, Number, Polynomial, Spline
from bayesclf._data.design.numbers import Numbers
from bayesclf._data.design.scaling import imputing_design
from bayesclf._data.design.variable import Variable
from bayesclf._data.formula.parts import Column
from bayesclf._data.formula.sums import independent, moments_of
from bayesclf._data.moments import Moments
from bayesclf._data.sample import Sample
from bayesclf._data.schema import Schema
from bayesclf._data.training import TrainingData

# Of a polynomial in a number from -1 to 1. Less than this is rounding.
_LEAST_NORM = 1e-9


def variable_of(column: Column, schema: Schema) -> Variable:
    return Variable(schema, np.array([column.position]), " ".join(column.functions))


def standardised_factors(
    columns: Sequence[Column], training: TrainingData, sample: Callable[[], Sample]
) -> dict[Column, Factor]:
    """Each centred, and with uncorrelated features of variance 1, or with a category's contrasts.

    A constant has no spread, so is scaled by its size.
    """
    factors = _of_bare_columns([column for column in columns if column.is_bare], training)
    numeric = {c: _numeric(c, training, sample) for c in columns if c not in factors}
    # Squares of the user's own numbers could overflow.
    units = [_unit(factor, training) for factor in numeric.values()]
    each = [partial(_in_units, *pair) for pair in zip(numeric.values(), units, strict=True)]
    found = moments_of(training, each, products=True)
    for (column, factor), unit, moments in zip(numeric.items(), units, found, strict=True):
        mean, mixing = moments.means * unit, np.eye(1)
        if training.rows.ranges.varies[column.position]:
            mixing = _whitening(moments, column)
        factors[column] = _centred(factor, mean, mixing / unit)
    return factors


def with_every_level(factor: Dummies) -> Dummies:
    """A dummy for each level, for a product whose margin the model lacks."""
    mean = np.append(1 - factor.mean.sum(), factor.mean)
    return replace(factor, first=0, mean=mean, origin=0 * mean, mixing=np.eye(len(mean)))


def _of_bare_columns(columns: Sequence[Column], training: TrainingData) -> dict[Column, Factor]:
    """Categories, and numbers that vary. One quick pass serves however many there are."""
    schema, factors = training.schema, dict[Column, Factor]()
    by_position = {column.position: column for column in columns}
    positions = np.array(sorted(by_position), dtype=int)
    for term in imputing_design(training, positions, "impute").fixed:
        if isinstance(term, Numbers):
            for position, mean, sd in zip(term.columns, term.centre, term.scale, strict=True):
                column = by_position[position]
                number = Number.of(variable_of(column, schema))
                factors[column] = _centred(number, np.array([mean]), np.eye(1) / sd)
        elif term.columns[0] in schema.levels:
            column, basis = by_position[term.columns[0]], contrasts(len(term.centre) + 1).T
            dummies = Dummies.of(variable_of(column, schema), 1)
            factors[column] = _centred(dummies, term.centre, basis[1:] - basis[0])
    return factors


def _centred(factor: Factor, mean: Array, mixing: Array) -> Factor:
    return replace(factor, mean=mean, origin=mean, mixing=mixing)


def _numeric(column: Column, training: TrainingData, sample: Callable[[], Sample]) -> Factor:
    variable = variable_of(column, training.schema)
    if not column.basis:
        return Number.of(variable)
    if column.knots:
        return Spline.of(variable, np.array(column.knots), 0)
    values, weights = _distinct_values(variable, sample())
    if not len(values):
        raise _too_few_values(column)
    low, high = _ends(variable, training)
    if column.basis == "poly":
        return _polynomial(column, variable, values, weights, low, high)
    inner = _quantiles(values, weights, np.linspace(0, 1, column.size + 1)[1:-1])
    # Quantiles coincide where many rows share a value.
    return Spline.of(variable, np.unique([low, *inner.clip(low, high), high]), column.size)


def _polynomial(
    column: Column, variable: Variable, values: Array, weights: Array, low: float, high: float
) -> Polynomial:
    """By Stieltjes' procedure."""
    middle, radius = low / 2 + high / 2, high / 2 - low / 2
    z, shares = (values - middle) / radius, weights / weights.sum()
    shifts, norms = np.empty((2, column.size))
    last, below = np.ones(len(z)), np.zeros(len(z))
    for k in range(column.size):
        shifts[k] = shares @ (z * last**2)
        following = (z - shifts[k]) * last - below
        norms[k] = np.sqrt(shares @ following**2)
        if len(values) <= column.size or norms[k] < _LEAST_NORM:
            raise _too_few_values(column)
        last, below = following / norms[k], norms[k] * last
    return Polynomial.of(variable, middle, radius, shifts, norms, weights.sum())


def _distinct_values(variable: Variable, sample: Sample) -> tuple[Array, Array]:
    """In rising order, with the training weight that each stands for."""
    values, weights = variable.values(sample.table), sample.rows.weights
    known = ~np.isnan(values)
    distinct, which = np.unique(values[known], return_inverse=True)
    return distinct, np.bincount(which, (weights / sample.rates[sample.rows.y])[known])


def _quantiles(values: Array, weights: Array, probabilities: Array) -> Array:
    """R's default ones, were each value repeated as often as its weight says."""
    # Weights that are too small to be counts, such as shares, are taken as relative.
    ends = (weights / min(1.0, weights.mean())).cumsum().round(6)
    positions = ((ends[-1] - 1) * probabilities).round(6)
    whole = np.floor(positions)
    below, above = (
        values.take(np.searchsorted(ends, at, "right"), mode="clip") for at in (whole, whole + 1)
    )
    return below + (positions - whole) * (above - below)


def _ends(variable: Variable, training: TrainingData) -> Array:
    return variable.values(np.array(training.rows.ranges[:2]))


def _unit(factor: Factor, training: TrainingData) -> float:
    size = float(abs(_ends(factor.variable, training)).max())
    return size if isinstance(factor, Number) and size > 0 else 1.0


def _in_units(factor: Factor, unit: float, block: Array) -> Array:
    return factor.at(factor.variable.values(block)) / unit


def _whitening(moments: Moments, column: Column) -> Array:
    assert moments.scatter is not None
    covariance = moments.scatter / moments.counts[0]
    if not independent(covariance).all():
        raise _too_few_values(column)
    lower = np.linalg.cholesky(covariance)
    return linalg.solve_triangular(lower, np.eye(len(lower)), lower=True).T


def _too_few_values(column: Column) -> InputError:
    remedy = "Lower the degree" if column.basis == "poly" else "Use fewer knots, among its values"
    return column.place.error(
        f"This term has more features than its column's distinct values can tell apart. {remedy}."
    )
