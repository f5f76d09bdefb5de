"""Working units: the centred, scaled features on which models are fitted.

Users see one *feature* for each numeric column and a 0/1 dummy for each level but the first.
Inside, a column with L levels becomes L - 1 orthonormal contrasts with one common scale. They
span the same space as the dummies, but a round prior on them favours no level. Constant columns
have no working feature.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from bayesclf._core import limits
from bayesclf._core.blocks import by_column
from bayesclf._core.numerics import Array, Matrix, Tensor, contrasts, ratio
from bayesclf._data.lazy import Lazy, Ranges, mapped, take_columns
from bayesclf._data.rows import Products, Rows, Unscaled
from bayesclf._data.schema import Schema

# Rows further out than this many standard deviations would overflow sums of products.
_FARTHEST = 1e290
# Numbers within this power of two of 1 can be squared and summed as they are.
_ORDINARY_EXPONENT = 200


@dataclass(frozen=True)
class Coding:
    """The map from a table to working units and back."""

    schema: Schema
    columns: Array  # the columns of the table that are coded
    centre: Array  # (feature,)
    scale: Array  # (coded column,); 0 for a constant one

    @classmethod
    def learn(
        cls, schema: Schema, rows: Rows, columns: Array, products: Products = "squares"
    ) -> "Coding":
        """Centre on the mean and scale by the standard deviation.

        The one pass over the rows also sums the `products` that a model will ask for.
        """
        plain, features = unscaled_rows(schema, rows, columns)
        mean, variance = features.moments(products).overall()
        ranges = rows.ranges
        # A constant column is centred on its value.
        middle = np.nan_to_num(ranges.low / 2 + ranges.high / 2)[columns] * (plain.scale == 0)
        centre = np.repeat(middle, plain._widths) + plain.offsets(mean)
        variance = ratio(plain._by_column(variance), plain._by_column(np.ones(plain.width)))
        return cls(schema, columns, centre, plain.scale * np.sqrt(variance))

    def within_classes(self, rows: Rows) -> "Coding":
        """Rescale by the pooled standard deviation within classes."""
        features, centre, scale = self.unscaled(rows)
        moments = features.moments().standardised(centre, scale)
        squares, counts = (
            self._by_column(v.sum(axis=0)) for v in (moments.squares, moments.counts)
        )
        variance = ratio(squares, counts)
        # A column that is constant within every class offers no such scale, so assume a small one.
        variance = np.where(variance > 1e-24, variance, 1 / max(2.0, rows.weights.sum()))
        return replace(self, scale=self.scale * np.sqrt(variance))

    def unscaled(self, rows: Rows) -> Unscaled:
        """How the working features of training rows follow from ones that need no arithmetic."""
        plain, features = unscaled_rows(self.schema, rows, self.columns)
        numeric = self._numeric
        centre = [self.centre[self._starts[numeric]] / plain.scale[numeric]]
        centre += [self._dummies_centre(at) @ mixing for at, mixing in plain._mixings.items()]
        scale = self.scale[self._sources] / plain.scale[self._sources]
        return Unscaled(features, np.concatenate(centre), scale)

    def with_units(self, centres: Mapping[int, float], scales: Mapping[int, float]) -> "Coding":
        """With these for some numeric columns of the table. A constant one keeps its own."""
        centre, scale = self.centre.copy(), self.scale.copy()
        for position in self._numeric:
            column, start = self.columns[position], self._starts[position]
            centre[start] = centres.get(column, centre[start])
            scale[position] = scales.get(column, scale[position])
        return replace(self, centre=centre, scale=scale)

    def only(self, columns: Array) -> tuple["Coding", Array]:
        """The coding of some numeric columns that vary, and where their working features stand."""
        kept = np.isin(self.columns, columns)
        parts = self.columns[kept], self.centre[self._starts[kept]], self.scale[kept]
        return Coding(self.schema, *parts), np.flatnonzero(kept[self._sources])

    def state(self) -> dict[str, Array]:
        return {"coded_columns": self.columns, "centre": self.centre, "scale": self.scale}

    @classmethod
    def restore(cls, schema: Schema, state: Mapping[str, Array]) -> "Coding":
        return cls(schema, state["coded_columns"], state["centre"], state["scale"])

    @property
    def varying(self) -> Array:
        """The coded columns that are not constant."""
        return self.columns[self.scale > 0]

    @property
    def width(self) -> int:
        """The number of working features."""
        return len(self._sources)

    @cached_property
    def features(self) -> list[str]:
        schema = self.schema
        return [
            name
            for column in self.columns
            for name in (
                schema.level_names(column)[1:] if column in schema.levels else [schema.name(column)]
            )
        ]

    @property
    def working_features(self) -> list[str]:
        """A name for each: its column's, with a number if it is a contrast of levels."""
        numbers = np.arange(self.width) - self._first_working[self._sources] + 1
        return [
            self.schema.name(column) + f"[{number}]" * (column in self.schema.levels)
            for column, number in zip(self.columns[self._sources], numbers, strict=True)
        ]

    @property
    def constant_features(self) -> list[str]:
        return [self.features[i] for i in np.flatnonzero(np.repeat(self.scale, self._widths) == 0)]

    def mention(self, working_features: Any) -> str:
        """Name the columns from which some working features come."""
        return self.schema.mention(self.columns[self._sources[working_features]])

    @cached_property
    def membership(self) -> Array:
        """A 0/1 matrix (working feature, column that varies) of where each feature comes from."""
        firsts = np.flatnonzero(np.diff(self._sources, prepend=-1))
        return (self._sources[:, None] == self._sources[firsts]).astype(float)

    def reach(self, ranges: Ranges) -> float:
        """A bound on the length of (1, working features) for rows within these ranges."""
        ends = np.abs(self.encode(np.array([ranges.low, ranges.high]))).max(axis=0)
        numeric = np.square(ends[: len(self._numeric)]).sum()
        # Two levels lie sqrt(2) / scale apart, and the centre lies among them.
        return float(np.sqrt(1 + numeric + (2 / self.scale[[*self._mixings]] ** 2).sum()))

    def describe_scales(self) -> str:
        shown = [
            f"{self.schema.name(column)} {scale:.4g}"
            for column, scale in zip(self.columns[:40], self.scale, strict=False)
            if scale > 0
        ]
        return ", ".join(shown + ["..."] * (len(self.columns) > 40))

    def encode(self, table: Matrix) -> Matrix:
        """Working features (row, working feature); a missing cell stays NaN."""
        columns, scale = self.columns[self._numeric], self.scale[self._numeric]
        centre = self.centre[self._starts[self._numeric]]
        lazy = isinstance(table, Lazy)
        if lazy and self._changes_nothing(table.shape[1]):
            return table
        with np.errstate(over="ignore"):
            near = (
                lazy and not ((table.ranges.size[columns] + abs(centre)) / scale > _FARTHEST).any()
            )
        by_level = {}
        for position, mixing in self._mixings.items():
            zeros, shift = np.zeros(len(mixing)), self._dummies_centre(position) @ mixing
            by_level[self.columns[position]] = np.vstack([zeros, mixing, zeros + np.nan]) - shift

        def encode_block(block: Array) -> Array:
            with np.errstate(over="ignore"):
                working = by_column(np.subtract, take_columns(block, columns), centre)
                by_column(np.divide, working, scale, in_place=True)
            parts = [working if near else np.clip(working, -_FARTHEST, _FARTHEST, out=working)]
            for column, features in by_level.items():
                parts.append(features.take(np.fmax(block[:, column], -1).astype(int), axis=0))
            return np.hstack(parts) if by_level else working

        return mapped(table, encode_block, self.width)

    def decode(self, working: Array) -> Array:
        """Tables (..., column) at working features, with the nearest level of each category.

        Columns that are not coded are missing.
        """
        features = self.centre + self.offsets(working)
        table = np.full((*working.shape[:-1], self.schema.width), np.nan)
        for column, start, width in zip(self.columns, self._starts, self._widths, strict=True):
            cells = features[..., start : start + width]
            if column in self.schema.levels:
                first = 1 - cells.sum(axis=-1, keepdims=True)
                table[..., column] = np.concatenate([first, cells], axis=-1).argmax(axis=-1)
            else:
                table[..., column] = cells[..., 0]
        return table

    @property
    def log_jacobians(self) -> Array:
        """What each working feature that a row has adds to its log density in the user's units."""
        per_feature = -np.log(self.scale[self._sources])
        # The map from L - 1 dummies to unscaled contrasts has determinant sqrt(L).
        dummies = self._widths[self._sources[len(self._numeric) :]]
        per_feature[len(self._numeric) :] += np.log(dummies + 1) / (2 * dummies)
        return per_feature

    def slopes(self, working: Tensor, xp: Any = np) -> Tensor:
        """Slopes on working features (last axis) as slopes on the user's features."""
        blocks = [mixing.T for mixing in self._mixings.values()]
        return self._to_features(working, 1 / self.scale[self._numeric], blocks, xp)

    def coefficients(self, slopes: Tensor, levels: Tensor, xp: Any) -> tuple[Tensor, Tensor]:
        """A linear score on working features, as the user's coefficients and intercept."""
        coef = self.slopes(slopes, xp)
        return coef, levels - (coef * self.centre).sum(axis=-1)

    def offsets(self, working: Tensor, xp: Any = np) -> Tensor:
        """Distances from the centre in working units (last axis) in the user's units."""
        blocks = [np.linalg.inv(mixing) for mixing in self._mixings.values()]
        return self._to_features(working, self.scale[self._numeric], blocks, xp)

    def _to_features(self, working: Tensor, factors: Array, blocks: list[Array], xp: Any) -> Tensor:
        start = len(factors)
        parts = [working[..., :start] * factors] if start else []
        for block in blocks:
            parts.append(working[..., start : start + len(block)] @ block)
            start += len(block)
        # Constant features all read the zero that is appended here.
        parts.append(xp.zeros_like(working.sum(axis=-1, keepdims=True)))
        order = np.full(len(self.centre), self.width)
        within_column = np.arange(self.width) - self._first_working[self._sources]
        order[self._starts[self._sources] + within_column] = np.arange(self.width)
        return xp.concatenate(parts, axis=-1)[..., order]

    def _by_column(self, values: Array) -> Array:
        """Sums of values (working feature,) over each coded column."""
        return np.bincount(self._sources, values, len(self.columns)).astype(float)

    def _dummies_centre(self, position: int) -> Array:
        return self.centre[self._starts[position] :][: self._widths[position]]

    def _changes_nothing(self, width: int) -> bool:
        return len(self._numeric) == width and (self.scale == 1).all() and not self.centre.any()

    @cached_property
    def _widths(self) -> Array:
        return widths(self.schema, self.columns)

    @cached_property
    def _starts(self) -> Array:
        return np.cumsum(self._widths) - self._widths

    @cached_property
    def _numeric(self) -> Array:
        return np.flatnonzero((self.scale > 0) & ~self.schema.has_levels[self.columns])

    @cached_property
    def _mixings(self) -> dict[int, Array]:
        """For each coded column of categories, the matrix from its dummies to its contrasts."""
        mixings = {}
        for position in np.flatnonzero(self.scale * self.schema.has_levels[self.columns]).tolist():
            basis = contrasts(self._widths[position] + 1).T
            mixings[position] = (basis[1:] - basis[0]) / self.scale[position]
        return mixings

    @cached_property
    def _sources(self) -> Array:
        """The coded column behind each working feature: numeric ones first, then contrasts."""
        order = np.append(self._numeric, np.array([*self._mixings], dtype=int))
        return np.repeat(order, self._widths[order])

    @cached_property
    def _first_working(self) -> Array:
        first = np.zeros(len(self.columns), dtype=int)
        sources, positions = np.unique(self._sources, return_index=True)
        first[sources] = positions
        return first


def widths(schema: Schema, columns: Array) -> Array:
    """How many of the user's features each column has."""
    counts = np.ones(schema.width, dtype=int)
    counts[list(schema.levels)] = [len(levels) - 1 for levels in schema.levels.values()]
    return counts[columns]


def unit_sizes(ranges: Ranges) -> Array:
    """Dividing by a power of two is exact, and keeps squares of 1e200 or 1e-200 representable."""
    exponent = np.frexp(ranges.size)[1] - 1
    return np.ldexp(1.0, np.where(abs(exponent) > _ORDINARY_EXPONENT, exponent, 0))


def unscaled_rows(schema: Schema, rows: Rows, columns: Array) -> tuple[Coding, Rows]:
    """The coding that leaves ordinary numbers as they are, and the training rows under it."""
    if (key := columns.tobytes()) not in rows.known:
        features_of = widths(schema, columns)
        if dummies := features_of[schema.has_levels[columns]].sum():
            limits.DUMMIES.check(dummies, "The dummy-coded table")
            limits.CODED_CELLS.check(len(rows.y) * dummies, "The dummy-coded table")
        ranges = rows.ranges
        unit = unit_sizes(ranges)[columns]
        plain = Coding(schema, columns, np.zeros(features_of.sum()), unit * ranges.varies[columns])
        features = rows.coded(plain)
        features.has_gaps = bool(ranges.gaps[columns][plain.scale > 0].any())
        rows.known[key] = plain, features
    return rows.known[key]
