"""How each factor of a product is coded, which depends on the margins that the model has.

In a:b, the margin of b is a. A category has contrasts if its margin is in the model, and otherwise
a dummy for each level, as in R. A number is centred only where that leaves the model as it is.
"""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from itertools import combinations

import numpy as np

from bayesclf._data.design.factors import Dummies, Factor
from bayesclf._data.formula.factors import with_every_level
from bayesclf._data.formula.parts import Column, Interaction


def coded_factors(
    terms: Sequence[Interaction], factors: Mapping[Column, Factor], *, has_intercept: bool = True
) -> dict[Interaction, list[Factor]]:
    """For each term, from the lowest order to the highest. `factors` are centred."""
    # A term spans those with the same numbers and some of its categories.
    earlier: dict[frozenset[Column], list[frozenset[Column]]] = defaultdict(list)
    if has_intercept:
        earlier[frozenset()].append(frozenset())

    def is_spanned(numbers: frozenset[Column], categories: frozenset[Column]) -> bool:
        return any(categories <= others for others in earlier[numbers])

    coded = {}
    for term in sorted(terms, key=lambda term: len(term.columns)):
        categories = frozenset(c for c in term.columns if isinstance(factors[c], Dummies))
        numbers = term.unordered - categories
        centred = {c for c in numbers if is_spanned(numbers - {c}, categories)}
        if not all(is_spanned(numbers - some, categories) for some in subsets(centred)):
            centred = set()
        centred |= {c for c in categories if is_spanned(numbers, categories - {c})}
        coded[term] = [factors[c] if c in centred else _whole(factors[c]) for c in term.columns]
        earlier[numbers].append(categories)
    return coded


def subsets(items: Collection) -> list[frozenset]:
    """All but the empty one."""
    sizes = range(1, len(items) + 1)
    return [frozenset(some) for size in sizes for some in combinations(items, size)]


def uncentred(factor: Factor) -> Factor:
    return replace(factor, origin=np.zeros(len(factor.origin)))


def _whole(factor: Factor) -> Factor:
    return with_every_level(factor) if isinstance(factor, Dummies) else uncentred(factor)
