"""Multiplying out centred products, to find what they add to the coefficients of other terms.

(x - a) (z - b) = x z - b x - a z + a b, so a slope of 1 on it adds -b to the coefficient of x.
Where the model codes a margin with other dummies than the product does, one set is written in terms
of the other. Both are sums of *monomials*: products of features, with no first level among them.
"""

from collections.abc import Sequence
from dataclasses import replace
from itertools import product
from math import prod
from typing import TypeAlias

import numpy as np

from bayesclf._core.numerics import Array
from bayesclf._data.design.factors import Dummies, Factor
from bayesclf._data.design.product import Product, kronecker
from bayesclf._data.formula.coding import subsets
from bayesclf._data.formula.sums import independent

# The sign of each monomial, which is a set of features' names
Expansion: TypeAlias = dict[frozenset[str], int]


class Margins:
    """The features of the terms so far, by the numeric factors that they have."""

    def __init__(self, features: Sequence[str]) -> None:
        self._positions = {name: position for position, name in enumerate(features)}
        # The intercept has no position, since a design finds it from the centres.
        self._features: dict[frozenset[str], list[tuple[int, Expansion]]] = {
            frozenset(): [(-1, {frozenset(): 1})]
        }

    def add(self, factors: Sequence[Factor], names: Sequence[str], kept: Array) -> None:
        """Features that the fit leaves out go last, so are added to only if they must be."""
        own = [*zip(map(self._positions.__getitem__, names), _expansions(factors), strict=True)]
        known = self._features.setdefault(_numbers(factors), [])
        known[:0] = [own[at] for at in kept]
        known += [own[at] for at in np.setdiff1d(np.arange(len(own)), kept)]

    def with_lower_order(self, term: Product) -> Product:
        factors, added = term.factors, np.zeros((term.width, len(self._positions) + 1))
        centred = [at for at, factor in enumerate(factors) if factor.origin.any()]
        for constant in subsets(centred):
            if rest := [factor for at, factor in enumerate(factors) if at not in constant]:
                pieces = [
                    -factor.origin[None] @ factor.mixing if at in constant else factor.mixing
                    for at, factor in enumerate(factors)
                ]
                positions, weights = self._as_known_features(rest)
                added[:, positions] += (weights @ kronecker(pieces)[:, term.kept] / term.scale).T
        lower = np.flatnonzero(added[:, :-1].any(axis=0))
        return replace(term, lower_features=lower, lower_coefficients=added[:, lower])

    def _as_known_features(self, factors: Sequence[Factor]) -> tuple[Array, Array]:
        """Some of those, and weights (known, product) on them that make these factors' products."""
        positions, known = zip(*self._features[_numbers(factors)], strict=True)
        expansions = [*known, *_expansions(factors)]
        monomials = {key: at for at, key in enumerate({k: 0 for own in expansions for k in own})}
        signs = np.zeros((len(monomials), len(expansions)))
        for column, own in enumerate(expansions):
            signs[[monomials[key] for key in own], column] = [*own.values()]
        have, wanted = signs[:, : len(known)], signs[:, len(known) :]
        chosen = independent(have.T @ have)
        have = have[:, chosen]
        # Rounding makes a zero exact, which matters where units differ greatly.
        weights = np.linalg.solve(have.T @ have, have.T @ wanted).round(8)
        return np.array(positions)[chosen], weights


def _numbers(factors: Sequence[Factor]) -> frozenset[str]:
    return frozenset(factor.label for factor in factors if not isinstance(factor, Dummies))


def _expansions(factors: Sequence[Factor]) -> list[Expansion]:
    """Of each product of their features, in the order of a `Product`'s."""
    expansions = []
    for features in product(*map(_of_each_feature, reversed(factors))):
        expansion = {}
        for chosen in product(*(feature.items() for feature in features)):
            names, signs = zip(*chosen, strict=True)
            expansion[frozenset().union(*names)] = prod(signs)
        expansions.append(expansion)
    return expansions


def _of_each_feature(factor: Factor) -> list[Expansion]:
    each = [{frozenset([name]): 1} for name in factor.features]
    if isinstance(factor, Dummies) and factor.first == 0:
        each[0] = {frozenset(): 1} | {frozenset([name]): -1 for name in factor.features[1:]}
    return each
