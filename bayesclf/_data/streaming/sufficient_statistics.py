"""All that a conjugate fit needs to know of some rows, in a form that merges in any order.

Nothing in it depends on a prior, or on centres and scales that more rows would change. A table's
*entries* are one for each numeric column and an indicator for each level of any other.
"""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from bayesclf._core import limits
from bayesclf._core.errors import InputError, listing, quote
from bayesclf._core.numerics import Array, contrasts, ratio
from bayesclf._data.design.scaling import unit_sizes, unscaled_rows
from bayesclf._data.lazy import Ranges
from bayesclf._data.levels import ColumnType, in_order, joint_type
from bayesclf._data.moments import Moments
from bayesclf._data.precision import alike, distinguishable, locate_levels
from bayesclf._data.rows import Products, Rows
from bayesclf._data.schema import Schema
from bayesclf._data.training import TrainingData

_STORED = ("sizes", "many_valued", "log_factorials")
_NO_MOMENTS = Moments(*np.zeros((4, 0)))
_STORED_RANGES = ("low", "high", "gaps")


@dataclass(frozen=True)
class SufficientStatistics:
    schema: Schema  # with levels only for columns that can never turn out to be quantities
    types: Mapping[int, ColumnType]  # of the columns that are not plain numbers
    classes: Array
    sizes: Array  # (2, class): the weight of each class, and its number of rows
    ranges: Ranges
    many_valued: Array  # (column,): whether it has a value strictly inside its range
    moments: Moments  # (class, entry), in units of `unit`
    pooled: bool  # whether one scatter matrix serves all classes
    log_factorials: Array  # as from `Rows.log_factorials`, or NaN where they were not summed
    closed: bool = False  # whether the user has said that these are all the classes

    @classmethod
    def of(cls, training: TrainingData, products: Products, binary: Collection[int] = ()) -> Self:
        """Of rows in which a numeric column that varies has a third value, unless `binary`."""
        schema, types, rows = training.schema, training.types, training.rows
        two_valued = [c for c in schema.levels if types.get(c, "boolean") == "boolean"]
        levels = {c: labels for c, labels in schema.levels.items() if c not in two_valued}
        ranges = rows.ranges
        if two_valued:
            low, high = ranges.low.copy(), ranges.high.copy()
            for column in two_valued:
                low[column], high[column] = schema.levels[column]
            ranges = Ranges(low, high, ranges.has_missing)
        many_valued = rows.ranges.varies & ~schema.has_levels
        many_valued[list(binary)] = False
        statistics = cls(
            replace(schema, levels=levels, profile=None),
            types,
            training.classes,
            sizes=np.array([rows.class_sizes, rows.class_rows]),
            ranges=ranges,
            many_valued=many_valued,
            moments=_NO_MOMENTS,
            pooled=products == "pooled",
            log_factorials=np.full(schema.width + 1, np.nan),
        )
        if products == "squares":
            return replace(statistics, moments=statistics._column_by_column(schema, rows))
        return replace(statistics, moments=statistics._jointly(rows, products))

    def merged(self, other: Self) -> Self:
        """Of the rows of both, which have the same columns."""
        schema = self.schema.with_float_bits(other.schema.float_bits)
        bits = schema.float_bits
        other = other._with_levels_of(schema)
        levels: dict[int, tuple[Any, ...]] = {}
        types: dict[int, ColumnType] = {}
        for column in sorted({*self.types, *other.types}):
            sides = [side for side in (self, other) if side._has_values(column)] or [self]
            kind = joint_type([side.types.get(column) for side in sides], self.schema.name(column))
            types |= {column: kind} if kind is not None else {}
            if kind not in (None, "boolean"):
                found = {label for side in sides for label in side.schema.levels.get(column, ())}
                limits.LEVELS.check(len(found), f"Column {quote(self.schema.name(column))}")
                levels[column] = () if kind == "ignored" else in_order(found, kind)
        schema, classes = replace(schema, levels=levels), _union(self.classes, other.classes)
        ranges = self.ranges.merged(other.ranges)
        ends = np.array([*self.ranges[:2], *other.ranges[:2]])
        # One part may have as float32 the two values that another has as float64.
        at_an_end = alike(ends, ranges.low, bits) | alike(ends, ranges.high, bits)
        at_an_end &= distinguishable(ranges.low, ranges.high, bits)
        inside = ((ends > ranges.low) & (ends < ranges.high) & ~at_an_end).any(axis=0)
        first, second = (side._within(schema, classes, ranges) for side in (self, other))
        return replace(
            first,
            types=types,
            closed=self.closed or other.closed,
            sizes=first.sizes + second.sizes,
            many_valued=self.many_valued | other.many_valued | inside,
            moments=first.moments.merged(second.moments),
            log_factorials=self.log_factorials + other.log_factorials,
        )

    def with_classes(self, classes: Array) -> Self:
        """With room for these too, though no row has them yet."""
        wider = self._within(self.schema, _union(self.classes, classes), self.ranges)
        return replace(wider, closed=True)

    def state(self) -> tuple[dict[str, Any], dict[str, Array]]:
        """Metadata and arrays, with which a saved classifier can go on with `partial_fit`."""
        metadata = {"levels": [*self.schema.levels.items()], "types": [*self.types.items()]}
        arrays = {name: getattr(self, name) for name in _STORED}
        arrays |= dict(zip(_STORED_RANGES, self.ranges, strict=True)) | self.moments._asdict()
        stored = {name: values for name, values in arrays.items() if values is not None}
        return metadata | {"pooled": self.pooled, "closed": self.closed}, stored

    @classmethod
    def restore(
        cls, metadata: Mapping[str, Any], arrays: Mapping[str, Any], schema: Schema, classes: Array
    ) -> Self:
        return cls(
            replace(schema, levels={column: tuple(own) for column, own in metadata["levels"]}),
            {c: kind if isinstance(kind, str) else tuple(kind) for c, kind in metadata["types"]},
            classes,
            ranges=Ranges(*(arrays[name] for name in _STORED_RANGES)),
            moments=Moments(**{name: arrays[name] for name in Moments._fields if name in arrays}),
            pooled=metadata["pooled"],
            closed=metadata["closed"],
            **{name: arrays[name] for name in _STORED},
        )

    def entries(self, column: int) -> slice:
        return slice(self.starts[column], self.starts[column] + self._widths[column])

    @cached_property
    def starts(self) -> Array:
        return np.cumsum(self._widths) - self._widths

    @cached_property
    def unit(self) -> Array:
        return np.where(self.schema.has_levels, 1.0, unit_sizes(self.ranges))

    @cached_property
    def _widths(self) -> Array:
        widths = np.ones(self.schema.width, dtype=int)
        widths[list(self.schema.levels)] = [*map(len, self.schema.levels.values())]
        return widths

    def _with_levels_of(self, schema: Schema) -> Self:
        """With each float among its levels as that schema has it, if in another precision."""
        levels, types = dict(self.schema.levels), dict(self.types)
        for column, own in self.schema.levels.items():
            known = schema.levels.get(column, ())
            if not (known and own and all(isinstance(level, float) for level in (*own, *known))):
                continue
            found = locate_levels(own, known, schema.float_bits[column])
            renamed = tuple(known[at] if at >= 0 else v for v, at in zip(own, found, strict=True))
            if renamed != own and len(set(renamed)) == len(own):
                levels[column], types[column] = renamed, ()
        return replace(self, schema=replace(self.schema, levels=levels), types=types)

    def _has_values(self, column: int) -> bool:
        return self.types.get(column) == "ignored" or not np.isnan(self.ranges.low[column])

    def _constants(self, rows: Rows) -> Array:
        """The first four moments (4, class, entry), were each column at its least value."""
        vectors = np.zeros((4, len(self.classes), self._widths.sum()))
        vectors[0], numeric = rows.class_sizes[:, None], self.schema.numeric
        vectors[1][:, self.starts[numeric]] = np.nan_to_num(self.ranges.low / self.unit)[numeric]
        return vectors

    def _column_by_column(self, schema: Schema, rows: Rows) -> Moments:
        numeric, varies = ~schema.has_levels, rows.ranges.varies
        if rows.is_sparse:
            counts, sums = rows.column_totals(np.arange(schema.width))
            means = np.where(varies, ratio(sums, counts), np.nan_to_num(self.ranges.low))
            error, squares = np.zeros((2, *sums.shape))
            return Moments(np.array(counts), means / self.unit, error, squares)
        if (numeric & varies).all():
            return unscaled_rows(schema, rows, schema.numeric)[1].moments()._replace(scatter=None)
        vectors = self._constants(rows)
        if len(incomplete := np.flatnonzero(numeric & rows.ranges.has_missing & ~varies)):
            vectors[0][:, self.starts[incomplete]] = rows.column_totals(incomplete)[0]
        if len(varying := np.flatnonzero(numeric & varies)):
            _, features = unscaled_rows(schema, rows, varying)
            vectors[:, :, self.starts[varying]] = features.moments()[:4]
        levels = {column: labels for column, labels in schema.levels.items() if labels}
        sizes = np.array([*map(len, levels.values())])
        totals = rows.level_totals(np.array([*levels]), sizes) if levels else []
        for (column, labels), counts in zip(levels.items(), totals, strict=True):
            at = self.entries(column)
            vectors[0][:, at] = total = counts.sum(axis=1, keepdims=True)
            shares = ratio(counts, total)
            if column in self.schema.levels:
                vectors[1][:, at] = shares
            else:
                values = np.array(labels, dtype=float) / self.unit[column]
                vectors[1][:, at] = shares @ values[:, None]
                vectors[3][:, at] = total * shares.prod(axis=1, keepdims=True) * np.ptp(values) ** 2
        return Moments(*vectors)

    def _jointly(self, rows: Rows, products: Products) -> Moments:
        """From the pass that a fit makes anyway, over the features that vary."""
        found = unscaled_rows(self.schema, rows, self.schema.used)[1].moments(products)
        varying, has_levels = np.flatnonzero(rows.ranges.varies), self.schema.has_levels
        numeric = varying[~has_levels[varying]]
        if len(numeric) == self.schema.width:
            return found

        def to_entries(features: Array) -> Array:
            entries, start = np.zeros((*features.shape[:-1], self._widths.sum())), len(numeric)
            entries[..., self.starts[numeric]] = features[..., :start]
            for column in varying[has_levels[varying]]:
                basis = contrasts(self._widths[column])
                own = features[..., start : start + len(basis)]
                entries[..., self.entries(column)] = own @ basis
                start += len(basis)
            return entries

        counts, rough, _, _ = self._constants(rows)
        rough[:, self.starts[numeric]] = 0.0
        # Contrasts are measured from a column's first level.
        rough[:, self.starts[has_levels & (self._widths > 0)]] = 1.0
        moments = found.mapped(to_entries, counts)
        # Those of indicators follow from their means.
        squares = np.zeros(counts.shape)
        squares[:, self.starts[numeric]] = found.squares[:, : len(numeric)]
        return moments._replace(rough=moments.rough + rough, squares=squares)

    def _within(self, schema: Schema, classes: Array, ranges: Ranges) -> Self:
        """The same rows, among more levels and classes and in the units of wider ranges."""
        wider = replace(self, schema=schema, classes=classes, ranges=ranges)
        columns = np.arange(schema.width).repeat(wider._widths)
        if self.moments.scatter is not None:
            limits.COVARIANCE_FEATURES.check(len(columns) - len(schema.levels), "This table")
        # For each new entry, the old one, or else -1 for a zero that is appended
        known = (self._widths > 0) & (self.schema.has_levels == schema.has_levels)
        first = np.where(known, self.starts, -1)[columns]
        source = first.copy()
        for column, labels in schema.levels.items():
            own = {
                v: self.starts[column] + at
                for at, v in enumerate(self.schema.levels.get(column, ()))
            }
            source[wider.entries(column)] = [own.get(label, -1) for label in labels]
        # A column of zeros has a unit of 1, however small the values that come later.
        factor = np.where(self.ranges.size > 0, self.unit / wider.unit, 0.0)
        factor = np.where(schema.has_levels, 1.0, factor)[columns]

        def pick(values: Array, at: Array) -> Array:
            return np.concatenate([values, np.zeros((*values.shape[:-1], 1))], axis=-1)[..., at]

        old = self.moments
        moments = old.mapped(lambda values: pick(values, source) * factor, pick(old.counts, first))
        moments = moments._replace(squares=pick(old.squares, source) * factor**2)
        place = np.searchsorted(classes, self.classes.astype(classes.dtype))

        def spread(values: Any) -> Any:
            among = np.zeros((len(classes), *values.shape[1:]))
            among[place] = values
            return among

        scatter = moments.scatter
        scatter = scatter if scatter is None or self.pooled else spread(scatter)
        moments = Moments(*map(spread, moments[:4]))._replace(scatter=scatter)
        return replace(wider, sizes=spread(self.sizes.T).T, moments=moments)


def _union(first: Array, second: Array) -> Array:
    if (first.dtype.kind in "OU") != (second.dtype.kind in "OU"):
        raise InputError(
            f"The labels are text in some rows and numbers in others: {listing(first)}, and then "
            f"{listing(second)}. Give them one type, for instance with astype(str) or --text."
        )
    classes = np.unique(np.concatenate([first, second]))
    limits.CLASSES.check(len(classes), "The target")
    return classes
