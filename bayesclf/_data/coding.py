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

from bayesclf import _limits
from bayesclf._data.rows import Rows, column_ranges, take_columns, varies
from bayesclf._data.schema import Schema
from bayesclf._numerics import Array, Tensor, contrasts, ratio

# Rows further out than this many standard deviations would overflow sums of products.
_FARTHEST = 1e290


@dataclass(frozen=True)
class Coding:
    """The map from a table to working units and back."""

    schema: Schema
    columns: Array  # the columns of the table that are coded
    centre: Array  # (feature,)
    scale: Array  # (coded column,); 0 for a constant one

    @classmethod
    def learn(cls, schema: Schema, rows: Rows, columns: Array) -> "Coding":
        """Centre on the mean and scale by the standard deviation."""
        dummies = sum(len(schema.levels[c]) - 1 for c in schema.levels.keys() & set(columns))
        if dummies:
            _limits.DUMMIES.check(dummies, "The dummy-coded table")
            _limits.CODED_CELLS.check(len(rows.y) * dummies, "The dummy-coded table")
        values = take_columns(rows.x, columns)
        means, scale = _means_and_deviations(values, rows.weights)
        centre = [np.empty(0), *means[:, None]]
        for position, column in enumerate(columns):
            if column in schema.levels:
                seen = ~np.isnan(values[:, position])
                shares = np.bincount(values[seen, position].astype(int), rows.weights[seen])
                shares /= shares.sum()
                centre[position + 1] = shares[1:]
                scale[position] = np.sqrt(shares @ (1 - shares) / max(1, len(shares) - 1))
        return cls(schema, columns, np.concatenate(centre), scale)

    def within_classes(self, rows: Rows) -> "Coding":
        """Rescale by the pooled standard deviation within classes."""
        counts, _, squares = rows.moments(self.encode(rows.x))
        variance = np.bincount(self._sources, squares.sum(axis=0), len(self.columns))
        variance = ratio(variance, np.bincount(self._sources, counts.sum(axis=0), len(variance)))
        # A column that is constant within every class offers no such scale, so assume a small one.
        variance = np.where(variance > 1e-24, variance, 1 / max(2.0, rows.weights.sum()))
        return replace(self, scale=self.scale * np.sqrt(variance))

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
    def constant_features(self) -> list[str]:
        return [self.features[i] for i in np.flatnonzero(np.repeat(self.scale, self._widths) == 0)]

    def mention(self, working_features: Any) -> str:
        """Name the columns from which some working features come."""
        return self.schema.mention(self.columns[self._sources[working_features]])

    def describe_scales(self) -> str:
        shown = [
            f"{self.schema.name(column)} {scale:.4g}"
            for column, scale in zip(self.columns[:40], self.scale, strict=False)
            if scale > 0
        ]
        return ", ".join(shown + ["..."] * (len(self.columns) > 40))

    def encode(self, table: Array) -> Array:
        """Working features (row, working feature); a missing cell stays NaN."""
        numeric = self._numeric
        with np.errstate(over="ignore"):
            working = (
                take_columns(table, self.columns[numeric]) - self.centre[self._starts[numeric]]
            )
            working /= self.scale[numeric]
        parts = [np.clip(working, -_FARTHEST, _FARTHEST, out=working)]
        for position, mixing in self._mixings.items():
            dummies_centre = self.centre[self._starts[position] :][: len(mixing)]
            zeros = np.zeros(len(mixing))
            by_level = np.vstack([zeros, mixing, zeros + np.nan]) - dummies_centre @ mixing
            parts.append(
                by_level[np.nan_to_num(table[:, self.columns[position]], nan=-1).astype(int)]
            )
        return np.hstack(parts) if self._mixings else working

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

    def log_jacobian(self, working: Array) -> Array:
        """What to add to each row's log density to have it in the user's units."""
        per_feature = -np.log(self.scale[self._sources])
        # The map from L - 1 dummies to unscaled contrasts has determinant sqrt(L).
        dummies = self._widths[self._sources[len(self._numeric) :]]
        per_feature[len(self._numeric) :] += np.log(dummies + 1) / (2 * dummies)
        return ~np.isnan(working) @ per_feature

    def slopes(self, working: Tensor, xp: Any = np) -> Tensor:
        """Slopes on working features (last axis) as slopes on the user's features."""
        blocks = [mixing.T for mixing in self._mixings.values()]
        return self._to_features(working, 1 / self.scale[self._numeric], blocks, xp)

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

    @cached_property
    def _widths(self) -> Array:
        levels = self.schema.levels
        return np.array([len(levels[c]) - 1 if c in levels else 1 for c in self.columns], dtype=int)

    @cached_property
    def _starts(self) -> Array:
        return np.cumsum(self._widths) - self._widths

    @cached_property
    def _numeric(self) -> Array:
        return np.flatnonzero((self.scale > 0) & ~np.isin(self.columns, list(self.schema.levels)))

    @cached_property
    def _mixings(self) -> dict[int, Array]:
        """For each coded column of categories, the matrix from its dummies to its contrasts."""
        mixings = {}
        for position in np.setdiff1d(np.flatnonzero(self.scale > 0), self._numeric).tolist():
            basis = contrasts(self._widths[position] + 1).T
            mixings[position] = (basis[1:] - basis[0]) / self.scale[position]
        return mixings

    @cached_property
    def _sources(self) -> Array:
        """The coded column behind each working feature: numeric ones first, then contrasts."""
        order = np.array([*self._numeric, *self._mixings], dtype=int)
        return np.repeat(order, self._widths[order])

    @cached_property
    def _first_working(self) -> Array:
        first = np.zeros(len(self.columns), dtype=int)
        sources, positions = np.unique(self._sources, return_index=True)
        first[sources] = positions
        return first


def _means_and_deviations(values: Array, weights: Array) -> tuple[Array, Array]:
    low, high = column_ranges(values)
    changing = varies(low, high)
    # Measuring from the middle in half-ranges keeps squares of 1e200 or 1e-200 representable.
    middle = np.nan_to_num(low / 2 + high / 2)
    unit = np.where(changing, high / 2 - low / 2, 1.0)
    together = Rows(values, np.zeros(len(weights), dtype=int), weights, ("",))
    scaled = values - middle
    scaled /= np.where(changing, unit, np.inf)
    counts, means, squares = together.moments(scaled)
    return middle + unit * means[0], unit * np.sqrt(ratio(squares[0], counts[0]))
