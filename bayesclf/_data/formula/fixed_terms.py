"""The fixed terms of a formula, and the indicators of missing cells."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace

import numpy as np

from bayesclf._core.errors import InputError, quote
from bayesclf._data.design.category import Category
from bayesclf._data.design.factors import Factor, IsMissing
from bayesclf._data.design.numbers import ListedNumbers
from bayesclf._data.design.product import Product, feature_names
from bayesclf._data.design.term import FixedEffect
from bayesclf._data.design.variable import Variable
from bayesclf._data.formula.coding import coded_factors
from bayesclf._data.formula.lower_order import Margins
from bayesclf._data.formula.parts import Column, Interaction
from bayesclf._data.formula.products import standardised_products, without_aliased
from bayesclf._data.training import TrainingData


def fixed_terms(
    training: TrainingData,
    wanted: Sequence[Interaction],
    factors: Mapping[Column, Factor],
    indicated: Collection[int],
    *,
    is_flat: bool,
) -> list[FixedEffect]:
    """In the order of `wanted`, and then an indicator for each of the `indicated` columns."""
    coded = coded_factors(wanted, factors)
    names = [name for term in wanted for name in feature_names(coded[term])]
    built = {term: _of_plain_column(term, own[0], training) for term, own in coded.items()}
    others = [term for term, own in built.items() if own is None]
    products = standardised_products(training, [coded[term] for term in others], is_flat=is_flat)
    by_term = {term: own for term, own in built.items() if own is not None}
    by_term |= zip(others, products, strict=True)
    # From the lowest order to the highest, so that a margin is never what gives way
    terms = with_indicators(training, [by_term[term] for term in coded], indicated, is_flat=is_flat)
    if any(len(term.columns) > 1 for term in wanted):
        margins = Margins(names)
        for at, own in enumerate(coded.values()):
            term, kept = terms[at], np.arange(terms[at].width)
            if isinstance(term, Product):
                terms[at], kept = margins.with_lower_order(term), term.kept
            margins.add(own, term.features, kept)
    by_term = dict(zip(coded, terms, strict=False))
    return _joining_numbers([*(by_term[term] for term in wanted), *terms[len(coded) :]])


def with_indicators(
    training: TrainingData,
    terms: Sequence[FixedEffect],
    columns: Collection[int],
    *,
    is_flat: bool,
) -> list[FixedEffect]:
    """These terms, and a 0/1 term for each of the columns. None of those is aliased if flat."""
    zero, by_term = np.zeros(1), []
    for column in sorted(columns):
        factor = IsMissing.of(Variable(training.schema, np.array([column])))
        by_term.append([replace(factor, mean=zero, origin=zero, mixing=np.eye(1))])
    terms = [*terms, *standardised_products(training, by_term)]
    _check_distinct([name for term in terms for name in term.features])
    return without_aliased(training, terms) if is_flat else terms


def _of_plain_column(
    term: Interaction, factor: Factor, training: TrainingData
) -> FixedEffect | None:
    """The term that the column would have without a formula, which has shortcuts and pooling."""
    column, schema = term.columns[0], training.schema
    if len(term.columns) > 1 or not column.is_bare:
        return None
    if not training.rows.ranges.varies[column.position]:
        return None
    if levels := schema.levels.get(column.position):
        (totals,) = training.rows.level_totals(factor.columns, np.array([len(levels)]))
        return Category.standardised(schema, column.position, totals.sum(axis=0))
    return ListedNumbers(schema, factor.columns, factor.mean, 1 / factor.mixing[0])


def _joining_numbers(terms: Sequence[FixedEffect]) -> list[FixedEffect]:
    """With one term for each run of numeric columns in rising order, as "." gives them."""
    joined: list[FixedEffect] = []
    for term in terms:
        last = joined[-1] if joined else None
        if (
            isinstance(term, ListedNumbers)
            and isinstance(last, ListedNumbers)
            and last.columns[-1] < term.columns[0]
        ):
            joined[-1] = last.followed_by(term)
        else:
            joined.append(term)
    return joined


def _check_distinct(features: Sequence[str]) -> None:
    for name, count in Counter(features).items():
        if count > 1:
            raise InputError(
                f"Two features would both be called {quote(name)}. Leave one out, or if it is a "
                "column of X, rename it."
            )
