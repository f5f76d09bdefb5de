"""What each odds ratio compares: a number a step apart, or a level with its reference level.

A column in an interaction has an odds ratio for each value of the other column. So the other is
held at its mean or its reference level, and the row's name says so. The interaction's own rows are
ratios of odds ratios.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from itertools import product
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from bayesclf._core.errors import InputError, did_you_mean, listing, quote
from bayesclf._core.numerics import Array
from bayesclf._data.design.category import Category
from bayesclf._data.design.design import Design
from bayesclf._data.design.factors import Dummies, Factor, IsMissing, Number
from bayesclf._data.design.group_effects import PooledLevels
from bayesclf._data.design.numbers import Numbers
from bayesclf._data.design.product import Product, kronecker
from bayesclf._data.design.term import Offset, Term
from bayesclf._data.labels import locate
from bayesclf._data.training import column_position

_CURVE = "a curve, or on a column that another term reads in another way"
_CONSTANT = "constant in training, or determined by other terms"
_TANGLED = "part of an interaction that lacks a lower-order term or a combination of levels"


class _Effect(NamedTuple):
    """One numeric column, or any other term."""

    term: Term
    at: slice  # of its standardised features
    factors: dict[str, int]  # the column behind each factor, by its label

    @property
    def label(self) -> str:
        return ":".join(self.factors) if isinstance(self.term, Numbers) else self.term.label

    @property
    def columns(self) -> set[int]:
        """Those whose values it reads."""
        is_indicator = isinstance(self.term, Product) and isinstance(
            self.term.factors[0], IsMissing
        )
        return set() if is_indicator else {*self.factors.values()}


class LogRatios(NamedTuple):
    names: list[str]
    values: Array  # (sample, name)
    gaps: dict[str, list[str]]  # for each cause, the terms that have none


class Comparisons:
    def __init__(self, design: Design, reference: Any, per: Any) -> None:
        self.schema, self.effects = design.schema, [*_effects(design)]
        self.readers: dict[int, list[_Effect]] = defaultdict(list)
        for effect in self.effects:
            for column in effect.columns:
                self.readers[column].append(effect)
        self.references = dict(map(self._reference, _items("reference", reference, '"white"')))
        self.steps = dict(map(self._step, _items("per", per, "10")))

    def log_ratios(self, slopes: Array) -> LogRatios:
        """They are linear in slopes (sample, standardised feature)."""
        names, values, gaps = [], [np.empty((len(slopes), 0))], defaultdict(list)
        for effect in self.effects:
            if isinstance(effect.term, Offset):
                continue
            if cause := self._obstacle(effect):
                gaps[cause].append(effect.label)
                names.append(effect.label)
                values.append(np.full((len(slopes), 1), np.nan))
                continue
            wider = self._interactions(effect)
            names += [name + self._held(effect, wider) for name in self._names(effect)]
            values.append(np.sum([self._part(own, effect, slopes) for own in (effect, *wider)], 0))
        return LogRatios(names, np.hstack(values), gaps)

    def _interactions(self, effect: _Effect) -> list[_Effect]:
        """Those that have all its factors, and more."""
        near = self.readers[min(effect.columns)] if effect.columns else []
        return [other for other in near if other.factors.keys() > effect.factors.keys()]

    def _obstacle(self, effect: _Effect) -> str:
        """Why it has no odds ratio, if it has none."""
        if not effect.term.width:
            return _CONSTANT
        if not _is_straight(effect.term):
            return _CURVE
        for label, column in effect.factors.items():
            for other in self.readers[column] if effect.columns else ():
                if label not in other.factors or not _is_straight(other.term):
                    return _CURVE  # as in x + log(x)
                if len(other.factors) > 1 and not self._is_complete(other):
                    return _TANGLED
        return ""

    def _is_complete(self, effect: _Effect) -> bool:
        """Whether an interaction has every feature, and each of its margins is a term."""
        assert isinstance(effect.term, Product)
        present = [own.factors.keys() for c in effect.columns for own in self.readers[c]]
        has_margins = all(effect.factors.keys() - {label} in present for label in effect.factors)
        return has_margins and effect.term.width == len(effect.term.centre)

    def _names(self, effect: _Effect) -> list[str]:
        by_factor = []
        for label, column in effect.factors.items():
            if effect.columns and column in self.schema.levels:
                names = self.schema.level_names(column)
                by_factor.append([names[level] for level in self._other_levels(column)])
            else:
                by_factor.append([label])
        # The first factor varies fastest, as in `kronecker`.
        return [":".join(reversed(names)) for names in product(*reversed(by_factor))]

    def _held(self, effect: _Effect, wider: list[_Effect]) -> str:
        held = {}
        for factor in (own for other in wider for own in _factors(other.term)):
            column = factor.variable.column
            if isinstance(factor, Dummies):
                text = self.schema.level_names(column)[self.references.get(column, 0)]
            else:
                text = f"{factor.label}={factor.mean[0]:.4g}"
            if factor.label not in effect.factors:
                held[factor.label] = text
        return " at " + ", ".join(held.values()) if held else ""

    def _part(self, own: _Effect, effect: _Effect, slopes: Array) -> Array:
        """What its own term, or a wider one, adds (sample, name) to an effect's log ratios."""
        term, slopes = own.term, slopes[:, own.at]
        if isinstance(term, Numbers):
            return term.coefficients(slopes) * self.steps.get(own.label, 1.0)
        if isinstance(term, Category):
            by_level, column = np.pad(term.coefficients(slopes), [(0, 0), (1, 0)]), term.columns[0]
            first = by_level[:, [self.references.get(column, 0)]]
            return by_level[:, self._other_levels(column)] - first
        assert isinstance(term, Product)
        labels = [factor.label for factor in term.factors]
        by_factor = [
            self._change(f) if f.label in effect.factors else self._base(f) for f in term.factors
        ]
        values = slopes / term.scale @ kronecker(by_factor)[:, term.kept].T
        # The wider term may list the same factors in another order.
        order = [labels.index(label) for label in effect.factors]
        order += [at for at in range(len(labels)) if at not in order]
        values = values.reshape(len(slopes), *map(len, by_factor), order="F")
        return values.transpose(0, *np.add(order, 1)).reshape(len(slopes), -1, order="F")

    def _change(self, factor: Factor) -> Array:
        """In its standardised features (comparison, feature), between the things compared."""
        if not isinstance(factor, Dummies):
            return self.steps.get(factor.label, 1.0) * factor.mixing
        levels = factor.at(self._other_levels(factor.variable.column))
        return (levels - factor.origin) @ factor.mixing - self._base(factor)

    def _base(self, factor: Factor) -> Array:
        """Its standardised features (1, feature) at its mean or its reference level."""
        features = factor.mean[None]
        if isinstance(factor, Dummies):
            features = factor.at(np.array([self.references.get(factor.variable.column, 0)]))
        return (features - factor.origin) @ factor.mixing

    def _other_levels(self, column: int) -> Array:
        levels = np.arange(len(self.schema.levels[column]))
        return np.delete(levels, self.references.get(column, 0))

    def _reference(self, item: tuple[Any, Any]) -> tuple[int, int]:
        name, level = item
        column = column_position("reference", name, self.schema.names, self.schema.width)
        if not self.readers.get(column):
            raise InputError(f"reference names {quote(name)}, which has no odds ratio. Drop it.")
        if column not in self.schema.levels:
            raise InputError(
                f"reference names {quote(name)}, which is a number, so has no levels. Give it a "
                "step with per, or fit it as a category."
            )
        levels = self.schema.levels[column]
        if (position := locate([level], levels)[0]) < 0:
            raise InputError(
                f"Column {quote(name)} had no level {quote(level)} in training. Use one of "
                f"{listing(levels)}.{did_you_mean(level, levels)}"
            )
        return column, position

    def _step(self, item: tuple[Any, Any]) -> tuple[str, float]:
        name, step = item
        numbers = {
            label
            for effect in self.effects
            if effect.columns and not isinstance(effect.term, Offset)
            for label, column in effect.factors.items()
            if column not in self.schema.levels
        }
        if not isinstance(name, str):
            name = self.schema.name(
                column_position("per", name, self.schema.names, self.schema.width)
            )
        if name not in numbers:
            choice = f"Use one of {listing(sorted(numbers))}." if numbers else "There is none."
            raise InputError(
                f"per names {quote(name)}, which is not a numeric term. {choice}"
                + did_you_mean(name, numbers)
            )
        if (
            isinstance(step, bool)
            or not isinstance(step, Real)
            or not 0 < abs(float(step)) < np.inf
        ):
            raise InputError(
                f"per gives {quote(name)} the step {quote(step)}. Give a finite number besides 0."
            )
        return name, float(step)


def _items(argument: str, given: Any, example: str) -> list[tuple[Any, Any]]:
    if not (given is None or isinstance(given, Mapping)):
        raise InputError(
            f"{argument}={quote(given)} cannot be used. Give a mapping from columns, as in "
            f'{{"name": {example}}}.'
        )
    return [*(given or {}).items()]


def _effects(design: Design) -> Iterator[_Effect]:
    """In the order of the features, and then the curves and offsets. Groups have no odds ratio."""
    places, found = {id(term): at for term, at in design.slices()}, []
    for term in design.fixed:
        at, name = places.get(id(term), slice(0)), design.schema.name
        if isinstance(term, Numbers):
            for j, column in enumerate(term.columns.tolist()):
                own = slice(at.start + j, at.start + j + 1)
                found.append(_Effect(term.only(np.array([j])), own, {name(column): column}))
        else:
            found.append(_Effect(term, at, _labelled_columns(term)))
    of_columns = sum(len(term.columns) for term in design.column_terms)
    yield from sorted(found[:of_columns], key=lambda effect: effect.term.columns[0])
    yield from found[of_columns:]
    for other in design.terms:
        if isinstance(other, Offset | PooledLevels) or getattr(other, "dense", False):
            yield _Effect(other, slice(0), _labelled_columns(other))


def _labelled_columns(term: Term) -> dict[str, int]:
    if isinstance(term, Product):
        return {factor.label: factor.variable.column for factor in term.factors}
    return {term.schema.name(column): column for column in term.columns.tolist()}


def _factors(term: Term) -> tuple[Factor, ...]:
    return term.factors if isinstance(term, Product) else ()


def _is_straight(term: Term) -> bool:
    """Whether it is linear in each of its factors, or their dummies."""
    if isinstance(term, Product):
        return all(isinstance(factor, Number | Dummies | IsMissing) for factor in term.factors)
    return isinstance(term, Numbers | Category)
