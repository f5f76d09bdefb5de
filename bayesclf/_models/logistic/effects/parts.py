"""A fit's linear predictor as a sum of parts, each of which reads a few inputs.

The parts, the bias and any offset add up to the predictor of a row whose groups were all seen.
"""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import NamedTuple, Self, TypeAlias

import numpy as np

from bayesclf._core.numerics import Array
from bayesclf._data.design.category import Category
from bayesclf._data.design.design import Design
from bayesclf._data.design.group_effects import GroupEffects
from bayesclf._data.design.numbers import Numbers
from bayesclf._data.design.product import Product
from bayesclf._data.design.smooth import Smooth
from bayesclf._data.design.term import FixedEffect, RandomEffect
from bayesclf._data.design.variable import Variable
from bayesclf._data.lazy import Ranges, column_ranges, split_missing
from bayesclf._data.schema import Schema
from bayesclf._inference.protocol import Parameters

CYCLES = ("season", "weekday", "hour")
GROUPS = "groups"


class Input(NamedTuple):
    """A column; or by its `kind`, a cycle of a column of dates, or the groups of some columns."""

    columns: tuple[int, ...]
    kind: str = ""

    @classmethod
    def of(cls, variable: Variable) -> "Input":
        """x and log(x) are one input. A date and its season are two, which can vary apart."""
        return cls((variable.column,), variable.functions if variable.functions in CYCLES else "")


# The values (point, column) of each input. Those of a cycle are places within it.
Points: TypeAlias = Mapping[Input, Array]


@dataclass(frozen=True)
class Part:
    term: FixedEffect | RandomEffect
    inputs: tuple[Input, ...]
    weights: Array  # (draw, feature or effect, contrast)
    features: Array | None = None  # which of a fixed term's it has

    def values(self, points: Points) -> Array:
        """(draw, point, contrast)."""
        term = self.term
        table, ranges = self._table(points)
        if isinstance(term, Smooth):
            places = [_variable_at(margin.variable, points, table) for margin in term.margins]
            return term.at(*places) @ self.weights
        if isinstance(term, Category):
            return of_levels(term, self.weights, table[:, term.columns[0]])
        encoded = term.encoder(ranges)(table)
        if isinstance(term, RandomEffect):
            return term.z_matrix(encoded).times(self.weights)
        return split_missing(encoded[:, self.features])[0] @ self.weights

    @property
    def is_interaction(self) -> bool:
        """Whether it is a plain product, which holds some of each input's own effect too."""
        return isinstance(self.term, FixedEffect) and len(self.inputs) > 1

    @property
    def sd(self) -> float | None:
        """Its standard deviation over the training rows, if the term knows enough to tell."""
        if isinstance(self.term, FixedEffect):
            if self.weights.shape[1] > 1:
                return None
            return float(np.sqrt(np.square(self.weights).mean(axis=(1, 2))).mean())
        if not self.term.is_summarised:
            return None
        return float(np.sqrt(self.term.variance(self.weights)).mean())

    def at_mean(self) -> Self:
        """With one draw. Its values are the posterior mean, since it is linear in its weights."""
        return replace(self, weights=self.weights.mean(axis=0, keepdims=True))

    def _table(self, points: Points) -> tuple[Array, Ranges]:
        size, width = len(points[self.inputs[0]]), self.term.schema.width
        # In this order, the columns of a wide table that are never touched take no memory.
        table = np.zeros((size, width), order="F")
        table[:, self.term.columns] = np.nan  # so that a constant factor is its training mean
        for source in self.inputs:
            if source.kind not in CYCLES:
                table[:, source.columns] = points[source]
        ranges = Ranges(np.zeros(width), np.zeros(width), np.zeros(width, dtype=bool))
        for whole, own in zip(ranges, column_ranges(table[:, self.term.columns]), strict=True):
            whole[self.term.columns] = own
        return table, ranges


def parts_of(design: Design, draws: Parameters) -> Iterator[Part]:
    """From parameters (draw, ...). A fixed term has a part for each set of columns behind it."""
    for term, at in design.slices():
        weights = draws["weights"][..., at].mT
        by_source: dict[tuple[int, ...], list[int]] = {}
        for feature, source in enumerate(term.sources):
            by_source.setdefault(source, []).append(feature)
        for source, features in by_source.items():
            inputs, own = _plain_inputs(source), np.array(features)
            if isinstance(term, Numbers):
                yield Part(term.only(own), inputs, weights[:, own], np.array([0]))
            elif isinstance(term, Product):
                as_written = tuple(factor.variable.column for factor in term.factors)
                inputs = _plain_inputs(_varying(as_written, design.schema) or as_written)
                yield Part(term, inputs, weights[:, own], own)
            else:
                yield Part(term, inputs, weights[:, own], own)
    for effect in design.random_effects:
        yield Part(effect, _inputs_of(effect), draws[effect.parameter])


def _inputs_of(term: RandomEffect) -> tuple[Input, ...]:
    if isinstance(term, Smooth):
        return tuple(dict.fromkeys(Input.of(margin.variable) for margin in term.margins))
    if isinstance(term, GroupEffects):
        groups = Input(tuple(term.grouping.tolist()), GROUPS)
        return (groups, *_plain_inputs(_varying(term.needed.tolist(), term.schema)))
    return _plain_inputs(tuple(term.columns.tolist()))


def _varying(columns: Iterable[int], schema: Schema) -> tuple[int, ...]:
    ranges = schema.ranges
    return tuple(column for column in columns if ranges is None or column in ranges.columns)


def _plain_inputs(columns: tuple[int, ...]) -> tuple[Input, ...]:
    return tuple(Input((column,)) for column in dict.fromkeys(columns))


def _variable_at(variable: Variable, points: Points, table: Array) -> Array:
    source = Input.of(variable)
    return points[source][:, 0] if source.kind else variable.values(table)


def of_levels(term: Category, weights: Array, levels: Array) -> Array:
    """As through its encoder, but without a square matrix, which many levels could not afford."""
    coefficients = term.coefficients(weights.mT)
    by_level = np.pad(coefficients, [(0, 0), (0, 0), (1, 1)])
    by_level[..., :-1] -= (coefficients @ term.centre)[..., None]
    return by_level[..., np.nan_to_num(levels, nan=-1).astype(int)].mT
