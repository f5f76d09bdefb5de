"""An effect: all that one or two inputs add to the log-odds, with its uncertainty.

Parts that read the same inputs are added up, so x + log(x) + s(x) is one effect. It is centred on
the training rows, as each part is.

A plain product such as a:b means little alone, since what it holds depends on where a and b are 0.
So the effect of a:b includes those of a and of b; that of a includes the product, with b *held* at
a typical value; and both are measured from the point at which every input is typical.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations
from typing import NamedTuple

import numpy as np

from bayesclf._core.numerics import Array, Matrix, batches
from bayesclf._data.design.group_effects import GroupEffects
from bayesclf._data.design.numbers import Numbers
from bayesclf._data.design.product import Product
from bayesclf._inference.fit import AnyFit
from bayesclf._models.logistic.effects.domains import Domain, domain_of, name_of
from bayesclf._models.logistic.effects.parts import GROUPS, Input, Part, Points, parts_of


class Estimate(NamedTuple):
    """Each is (place, ..., score), with an axis for each input. A point fit has no interval."""

    mean: Array
    lower: Array | None = None
    upper: Array | None = None

    def map(self, change: Callable[[Array], Array]) -> "Estimate":
        if self.lower is None or self.upper is None:
            return Estimate(change(self.mean))
        return Estimate(change(self.mean), change(self.lower), change(self.upper))

    def negated(self) -> "Estimate":
        return Estimate(self.mean, self.upper, self.lower).map(np.negative)


class _Source:
    """The parts of each member of a fit, by the inputs that they read."""

    def __init__(self, fit: AnyFit, table: Matrix | None) -> None:
        self.schema, self.table, self.draws = fit.design.schema, table, fit.posterior.size
        link = fit.members[0].model.link
        # From contrasts to the scores that the user sees: one, or one for each class
        self.to_scores = link.by_class(np.eye(link.contrasts))[1].reshape(link.contrasts, -1)
        self.members = len(fit.members)
        self.readers: dict[Input, list[tuple[int, Part]]] = {}
        self.parts: list[Part] = []
        for number, member in enumerate(fit.members):
            for part in parts_of(member.design, member.posterior.pooled):
                self.parts.append(part)
                for source in part.inputs:
                    self.readers.setdefault(source, []).append((number, part))
        self._domains: dict[Input, Domain] = {}

    def domain(self, source: Input) -> Domain:
        if source not in self._domains:
            parts = [part for _, part in self.readers[source]]
            self._domains[source] = domain_of(source, parts, self.table)
        return self._domains[source]


@dataclass(frozen=True, eq=False)
class Effect:
    """Its *scores* are the one linear predictor, or else one for each class."""

    inputs: tuple[Input, ...]
    _source: _Source

    @property
    def name(self) -> str:
        names = [name_of(source, self._source.schema) for source in self.inputs]
        if self.inputs[0].kind != GROUPS or self.terms == names:
            return ":".join(names)
        return f"({names[1] if len(names) > 1 else 1} | {names[0]})"

    @property
    def terms(self) -> list[str]:
        """The labels that summaries give to the terms of just these inputs."""
        labels = []
        for _, part in self._parts:
            if isinstance(part.term, GroupEffects) or {*part.inputs} == {*self.inputs}:
                labels.append(part.term.label)
        return [*dict.fromkeys(labels)]

    @property
    def other_names(self) -> list[str]:
        """What else a user may call it: by its terms, or by its columns in either order."""
        names = [name_of(source, self._source.schema) for source in self.inputs]
        return [*self.terms, ":".join(names), ":".join(names[::-1])]

    @property
    def domains(self) -> list[Domain]:
        return [*map(self._source.domain, self.inputs)]

    @property
    def held(self) -> list[Domain]:
        """Those of the other inputs that matter to it, each of which is at its typical value."""
        return [*map(self._source.domain, self._held)]

    def bears_on(self, score: int) -> bool:
        """False for a class of one-vs-rest whose own classifier lacks these terms."""
        return self._source.members == 1 or any(number == score for number, _ in self._parts)

    @property
    def is_joint(self) -> bool:
        """Whether it is of a pair, and includes what each of the two does alone."""
        return any(len(part.inputs) < len(self.inputs) for _, part in self._parts)

    @property
    def is_straight(self) -> bool:
        """Whether it is just a coefficient times a number."""
        return all(isinstance(part.term, Numbers) for _, part in self._parts)

    @property
    def empty_cells(self) -> Array:
        """The places (cell, input) of pairs of levels that a flat prior leaves unknown."""
        columns, found = [source.columns[0] for source in self.inputs], []
        for term in (part.term for _, part in self._parts if isinstance(part.term, Product)):
            if len(term.empty_cells) and sorted(term.categories) == sorted(columns):
                found += term.empty_cells[:, [*map(term.categories.index, columns)]].tolist()
        return np.array(found, dtype=float).reshape(-1, len(columns))

    @cached_property
    def size(self) -> float:
        """Its standard deviation over the training rows, or over values that stand for them."""
        numbers, sds = [number for number, _ in self._parts], [part.sd for _, part in self._parts]
        known = [sd for sd in sds if sd is not None]
        if len(known) == len(sds) == len({*numbers}) and not self._held:
            return float(np.sqrt(np.square(known).sum() / self._source.members))
        places, by_input = zip(*(domain.sample for domain in self.domains), strict=True)
        shares = np.prod(_combinations(by_input), axis=0)
        values = self._contrasts(self._at_mean, _combinations(places), 1)[:, 0]
        deviations = values - (shares @ values)[:, None]
        return float(np.sqrt((shares @ deviations**2).mean()))

    def estimate(self, places: Sequence[Array], prob: float | None = None) -> Estimate:
        """At each combination of these places in its domains, where NaN is a missing cell.

        With `prob`, a posterior gives the equal-tailed interval of that mass at each.
        """
        flat, shape = _combinations(places), (*map(len, places), -1)
        mean = self._scores(self._at_mean, flat, 1)[0]
        if prob is None or (draws := self._source.draws) == 1:
            return Estimate(mean.reshape(shape))
        tails, ends = [(1 - prob) / 2, (1 + prob) / 2], []
        for at in batches(len(mean), draws * mean.shape[1]):
            scores = self._scores(self._parts, [own[at] for own in flat], draws)
            ends.append(np.quantile(scores, tails, axis=0))
        lower, upper = np.concatenate(ends, axis=1)
        return Estimate(mean.reshape(shape), lower.reshape(shape), upper.reshape(shape))

    def _scores(self, parts: list[tuple[int, Part]], places: list[Array], draws: int) -> Array:
        """(draw, point, score)."""
        return np.concatenate(self._contrasts(parts, places, draws) @ self._source.to_scores, -1)

    def _contrasts(self, parts: list[tuple[int, Part]], places: list[Array], draws: int) -> Array:
        """(member, draw, point, contrast). A member that lacks the term has no effect."""
        source, points = self._source, self._points(places)
        found = np.zeros((source.members, draws, len(places[0]), len(source.to_scores)))
        for number, part in parts:
            found[number] += part.values(points)
        if any(part.is_interaction for _, part in parts):
            typical = self._points([np.array([domain.typical]) for domain in self.domains])
            for number, part in parts:
                found[number] -= part.values(typical)
        return found

    def _points(self, places: list[Array]) -> Points:
        places = [*places, *(np.full(len(places[0]), domain.typical) for domain in self.held)]
        each = zip((*self.inputs, *self._held), places, strict=True)
        return {source: self._source.domain(source).cells(own) for source, own in each}

    @cached_property
    def _held(self) -> list[Input]:
        read = dict.fromkeys(source for _, part in self._parts for source in part.inputs)
        return [source for source in read if source not in self.inputs]

    @cached_property
    def _at_mean(self) -> list[tuple[int, Part]]:
        return [(number, part.at_mean()) for number, part in self._parts]

    @cached_property
    def _parts(self) -> list[tuple[int, Part]]:
        """Each with the number of its member."""
        own, readers = {*self.inputs}, self._source.readers
        unique = {id(part): (n, part) for source in self.inputs for n, part in readers[source]}
        near = [*unique.values()]
        if self.inputs[0].kind == GROUPS:
            return [(n, part) for n, part in near if self.inputs in _effects_in(part)]
        if any(part.is_interaction and own <= {*part.inputs} for _, part in near):
            return [(n, part) for n, part in near if part.is_interaction or own >= {*part.inputs}]
        return [(n, part) for n, part in near if own == {*part.inputs}]


def effects_of(fit: AnyFit, table: Matrix | None = None) -> list[Effect]:
    """Those of a logistic fit, the largest first. A table of rows says where the inputs lie."""
    source = _Source(fit, table)
    distinct: dict[frozenset[Input], tuple[Input, ...]] = {}
    for part in source.parts:
        for inputs in _effects_in(part):
            distinct.setdefault(frozenset(inputs), inputs)
    return sorted((Effect(own, source) for own in distinct.values()), key=lambda e: -e.size)


def _effects_in(part: Part) -> Iterator[tuple[Input, ...]]:
    """The inputs of each effect that a part gives rise to."""
    first, *others = part.inputs
    if isinstance(part.term, GroupEffects):
        if part.term.has_intercept or not others:
            yield (first,)
        yield from ((first, other) for other in others)
    elif others:
        yield from combinations(part.inputs, 2)
    else:
        yield part.inputs


def _combinations(by_input: Sequence[Array]) -> list[Array]:
    return [grid.ravel() for grid in np.meshgrid(*by_input, indexing="ij")]
