"""A logistic model's log-odds, term by term, against an average training row.

That row has the mean of every feature: of each number, dummy and basis function. The shares are
linear in the parameters, so those at the posterior mean are the posterior means of the shares.
"""

from collections.abc import Callable, Iterator
from itertools import product
from typing import Any, NamedTuple

import numpy as np

from bayesclf._core.numerics import Array
from bayesclf._data.design.category import Category
from bayesclf._data.design.design import Design
from bayesclf._data.design.numbers import Numbers
from bayesclf._data.design.product import Product, factors_encoder, row_products
from bayesclf._data.design.term import Offset, RandomEffect, Term
from bayesclf._data.lazy import Ranges, column_ranges, split_missing
from bayesclf._inference.explanation.protocol import (
    Contrast,
    Shares,
    Splitter,
    TermName,
    column_names,
    mean_parameters,
)
from bayesclf._inference.posterior import Posterior
from bayesclf._models.logistic.effects.parts import of_levels


class _Addend(NamedTuple):
    """What one term of the design adds to some columns of the result."""

    names: list[TermName]
    values: Callable[[Array, Ranges], Array]  # (row, name), from some rows of the table
    at_average: float = 0.0  # which is left out of those


def splitter(model: Any, posterior: Posterior, contrast: Contrast) -> Splitter:
    design, point = model.design, mean_parameters(posterior)
    direction, constant = model.link.log_odds(contrast.weights, point)
    addends = [*_fixed(design, direction @ point["weights"])]
    addends += [_random(term, point[term.parameter] @ direction) for term in design.random_effects]
    addends += [_offset(term, direction) for term, _ in design.slices(Offset)]
    baseline = direction @ point["bias"] + constant + sum(own.at_average for own in addends)
    names = _names(design)
    position = {name: at for at, name in enumerate(names)}
    places = [[position[name] for name in addend.names] for addend in addends]
    groupings = [term for term in design.random_effects if not term.dense]

    def split(cells: Array, log_odds: Array) -> Shares:
        ranges, shares = column_ranges(cells), np.zeros((len(cells), len(names)))
        for addend, at in zip(addends, places, strict=True):
            shares[:, at] += addend.values(cells, ranges)
        if groupings and posterior.size == 1:
            # Averaging over the population of groups draws a new group's log-odds towards 0.
            variances = np.column_stack([_new_variance(own, cells, ranges) for own in groupings])
            new = np.flatnonzero(variances.any(axis=1))
            change = (log_odds - baseline - shares.sum(axis=1))[new] / variances[new].sum(axis=1)
            for term, own in zip(groupings, variances.T, strict=True):
                shares[new, position[_name(term)]] += change * own[new]
        return Shares(shares, baseline)

    return Splitter(names, split, is_whole=posterior.size == 1)


def _names(design: Design) -> list[TermName]:
    """In the order of the formula; or without one, of the columns."""
    schema, names = design.schema, []
    for term in design.terms:
        names += column_names(schema, term.columns) if isinstance(term, Numbers) else [_name(term)]
    columns = column_names(schema, schema.used)
    read = {column for name in names for column in name.columns}
    # A constant column may have no term.
    names += [name for name in columns if name.columns[0] not in read]
    if {*columns} <= {*names}:
        names = columns + names
    return [*dict.fromkeys(names)]


def _name(term: Term) -> TermName:
    return TermName(term.label, tuple(term.columns.tolist()))


def _fixed(design: Design, slopes: Array) -> Iterator[_Addend]:
    for term, at in design.slices():
        if isinstance(term, Numbers):
            yield _numbers(term, slopes[at])
        elif isinstance(term, Category):
            yield _category(term, slopes[at])
        elif isinstance(term, Product) and len(term.factors) > 1:
            yield from _interaction(term, slopes[at], _margins(design))
        else:
            yield _linear(term, slopes[at])


def _numbers(term: Numbers, slopes: Array) -> _Addend:
    def values(cells: Array, ranges: Ranges) -> Array:
        return split_missing(term.encoder(ranges)(cells))[0] * slopes

    return _Addend(column_names(term.schema, term.columns), values)


def _category(term: Category, slopes: Array) -> _Addend:
    def values(cells: Array, ranges: Ranges) -> Array:
        return of_levels(term, slopes[None, :, None], cells[:, term.columns[0]])[0]

    return _Addend([_name(term)], values)


def _linear(term: Term, slopes: Array, at_average: float = 0.0) -> _Addend:
    def values(cells: Array, ranges: Ranges) -> Array:
        return split_missing(term.encoder(ranges)(cells))[0] @ slopes[:, None] - at_average

    return _Addend([_name(term)], values, at_average)


def _offset(term: Term, direction: Array) -> _Addend:
    empty = np.full((1, term.schema.width), np.nan)  # which is filled in with the mean
    average = split_missing(term.encoder(column_ranges(empty))(empty))[0][0]
    return _linear(term, direction, float(average @ direction))


def _random(term: RandomEffect, effects: Array) -> _Addend:
    if term.dense:
        return _linear(term, effects)

    def values(cells: Array, ranges: Ranges) -> Array:
        return term.z_matrix(term.encoder(ranges)(cells)).times(effects[:, None])

    return _Addend([_name(term)], values)


def _new_variance(term: RandomEffect, cells: Array, ranges: Ranges) -> Array:
    return np.square(term.sd * term.z_matrix(term.encoder(ranges)(cells)).on_new_effect)


def _margins(design: Design) -> dict[frozenset[str], TermName]:
    """The fixed terms, by the labels of their factors."""
    margins = {}
    for term in design.fixed:
        if isinstance(term, Product):
            margins[frozenset(factor.label for factor in term.factors)] = _name(term)
        else:
            for name in column_names(term.schema, term.columns):
                margins[frozenset([name.name])] = name
    return margins


def _interaction(
    term: Product, slopes: Array, margins: dict[frozenset[str], TermName]
) -> Iterator[_Addend]:
    """Each factor is its mean plus a deviation. Multiplied out, each piece goes to its own term.

    Under a flat prior the dummies are not centred, so a:b holds part of the average effect of a.
    Left there, the shares would depend on which level is the first.
    """
    weights = np.zeros(int(np.prod([factor.width for factor in term.factors])))
    weights[term.kept] = slopes / term.scale
    means = [((factor.mean - factor.origin) @ factor.mixing)[None] for factor in term.factors]

    def piece(deviates: tuple[bool, ...]) -> _Addend:
        def values(cells: Array, ranges: Ranges) -> Array:
            parts = factors_encoder(term.factors, ranges)(cells)
            for own, mean, varies in zip(parts, means, deviates, strict=True):
                own[:] = own - mean if varies else mean
            return row_products(parts) @ weights[:, None]

        labels = (own.label for own, varies in zip(term.factors, deviates, strict=True) if varies)
        return _Addend([margins.get(frozenset(labels), _name(term))], values)

    # A factor that is centred already has no piece in which it stands at its mean.
    choices = [(True, False) if mean.any() else (True,) for mean in means]
    whole, *others = (piece(deviates) for deviates in product(*choices) if any(deviates))
    at_average = row_products(means)[0] @ weights - term.shift @ weights[term.kept]
    yield whole._replace(at_average=float(at_average))
    yield from others
