"""Partially pooled intercepts and slopes, for the groups that one or more columns name.

A group's coefficients are `mixing` times its effects, which are independent and share one sd. So
`mixing` holds the coefficients' correlations and the ratios of their sds, and sd is the spread of
the groups' log-odds at a typical row.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import combinations
from typing import Self

import numpy as np
from scipy import linalg

from bayesclf._core import blocks
from bayesclf._core.numerics import Array, Tensor
from bayesclf._data.design.term import Encoder, FixedEffect, RandomEffect, ZMatrix
from bayesclf._data.labels import label_to_str
from bayesclf._data.lazy import Ranges, column_ranges
from bayesclf._data.partition_tables import over_tables
from bayesclf._data.rows import Rows
from bayesclf._data.sample import Sample
from bayesclf._data.schema import is_unseen
from bayesclf._data.training import TrainingData

_MISSING = -1


@dataclass(frozen=True)
class GroupEffects(RandomEffect):
    title: str
    name: str  # which starts those of its variables
    grouping: Array  # the columns that name a group
    groups: Array  # (group, grouping): the positions of its levels, in rising order; -1 if missing
    has_intercept: bool
    slopes: tuple[FixedEffect, ...]  # without an intercept, their centres must be 0
    mixing: Array  # (coefficient, coefficient)
    products: Array  # (coefficient, coefficient): the mean in training of those of its features

    kind, is_summarised = "group_effects", True

    @classmethod
    def of(
        cls,
        title: str,
        training: TrainingData,
        sample: Sample,
        grouping: Sequence[int],
        slopes: Sequence[FixedEffect] = (),
        *,
        has_intercept: bool = True,
        fixed: bool = True,
    ) -> Self:
        """With an sd that is still to be learnt. Rows that name no group make up one more."""
        named, slopes = np.array(grouping), tuple(term for term in slopes if term.width)
        groups = over_tables(training, partial(_groups_among, named), _joined_groups)
        columns = np.unique([*grouping, *(column for term in slopes for column in term.columns)])
        features = _features(has_intercept, slopes, column_ranges(sample.table))(sample.table)
        products = features.T * sample.shares @ features
        mixing = np.eye(len(products)) / np.sqrt(products.trace())
        unlearnt = training.schema, columns, 1.0, np.nan, fixed
        return cls(*unlearnt, title, "", named, groups, has_intercept, slopes, mixing, products)

    @property
    def group_size(self) -> int:
        return len(self.mixing)

    @property
    def width(self) -> int:
        return 1 + self.group_size

    @property
    def label(self) -> str:
        return self.title

    @property
    def stem(self) -> str:
        return self.name

    @property
    def dim(self) -> str:
        return f"{self.name}_level" if self.group_size == 1 else f"{self.name}_component"

    @cached_property
    def group_labels(self) -> list[str]:
        names = [
            [*map(label_to_str, self.schema.levels[column]), "(missing)"]
            for column in self.grouping
        ]
        return [":".join(map(list.__getitem__, names, group)) for group in self.groups.tolist()]

    @property
    def coefficient_labels(self) -> list[str]:
        features = [name for term in self.slopes for name in term.features]
        return ["intercept", *features] if self.has_intercept else features

    @cached_property
    def labels(self) -> list[str]:
        if self.group_size == 1:
            return self.group_labels
        numbers = range(1, self.group_size + 1)
        return [f"{group}[{number}]" for group in self.group_labels for number in numbers]

    @property
    def coords(self) -> dict[str, list[str]]:
        coords = {self.dim: self.labels, f"{self.name}_level": self.group_labels}
        if self.slopes:
            coords[f"{self.name}_coef"] = self.coefficient_labels
        return coords

    @property
    def needed(self) -> Array:
        return np.array([column for term in self.slopes for column in term.columns], dtype=int)

    def encoder(self, ranges: Ranges) -> Encoder:
        features = _features(self.has_intercept, self.slopes, ranges)
        known = self._keys(self.groups)

        def encode(block: Array) -> Array:
            keys = self._keys(_levels(block, self.grouping))
            found = np.minimum(np.searchsorted(known, keys), len(known) - 1)
            is_known = (known[found] == keys) & ~is_unseen(block[:, self.grouping]).any(axis=1)
            group = np.where(is_known, found, np.nan)
            return np.column_stack([group, features(block) @ self.mixing])

        return encode

    def z_matrix(self, encoded: Array) -> ZMatrix:
        group, values = encoded[:, :1], encoded[:, 1:]
        is_new = np.isnan(group)
        positions = np.nan_to_num(group).astype(int) * self.group_size + np.arange(self.group_size)
        return ZMatrix(positions, values * ~is_new, np.hypot.reduce(abs(values) * is_new, axis=1))

    def with_mixing(self, mixing: Array) -> Self:
        """With these correlations and ratios, and the same sd."""
        return replace(self, mixing=mixing / np.sqrt((mixing.T @ self.products @ mixing).trace()))

    def in_user_units(self, effects: Tensor) -> tuple[tuple[str, ...], Tensor]:
        if not self.slopes:
            return (f"{self.name}_level",), effects
        dims = f"{self.name}_level", f"{self.name}_coef"
        return dims, self._to_coefficients @ self._by_group(effects)

    def variance(self, effects: Tensor) -> Tensor:
        by_group, products = self._by_group(effects), self.mixing.T @ self.products @ self.mixing
        return abs((by_group * (products @ by_group)).sum(axis=-2).mean(axis=(-2, -1)))

    def describe(self) -> list[str]:
        lines = super().describe()
        if not self.slopes:
            return lines
        covariance = self._to_coefficients @ self._to_coefficients.T
        sds, names = np.sqrt(covariance.diagonal()), self.coefficient_labels
        for name, sd in zip(names, sds, strict=True):
            size = f"{sd * self.sd:.4g}" if self.fixed else f"{sd:.4g} {self.sd_parameter}"
            lines.append(f"sd of {self.name}_effect[{name}] = {size}")
        for a, b in combinations(range(len(names)), 2):
            correlation = covariance[a, b] / (sds[a] * sds[b])
            lines.append(f"correlation of {names[a]} and {names[b]} = {correlation:.3f}")
        return lines

    @property
    def description(self) -> str:
        return f"log-odds due to {self.label}"

    @cached_property
    def _to_coefficients(self) -> Array:
        """The matrix from a group's effects to its coefficients in the user's units."""
        slopes = linalg.block_diag(
            *(term.coefficients(np.eye(term.width)).T for term in self.slopes)
        )
        if not self.has_intercept:
            return slopes @ self.mixing
        to_units = linalg.block_diag(1.0, slopes)
        to_units[0, 1:] = -np.concatenate([term.centre for term in self.slopes]) @ slopes
        return to_units @ self.mixing

    def _by_group(self, effects: Tensor) -> Tensor:
        """(..., group, coefficient, k)."""
        return effects[..., np.arange(len(self.labels)).reshape(-1, self.group_size), :]

    def _keys(self, levels: Array) -> Array:
        sizes = [1 + len(self.schema.levels[column]) for column in self.grouping]
        return np.asarray(np.ravel_multi_index(tuple(levels.T - _MISSING), sizes))


class PooledLevels(GroupEffects):
    """A category of too many levels for a dense term. Its scale is learnt as theirs are."""

    kind = "pooled_levels"

    @property
    def scale_kinds(self) -> list[str]:
        return ["category"] * len(self.labels)

    def describe(self) -> list[str]:
        return [f"{self.description} ~ Normal(0, {self.sd:.3g}), a scale learnt from the rows"]


def _features(has_intercept: bool, slopes: Sequence[FixedEffect], ranges: Ranges) -> Encoder:
    encoders = [term.encoder(ranges) for term in slopes]

    def encode(block: Array) -> Array:
        ones = np.ones((len(block), int(has_intercept)))
        return np.nan_to_num(np.hstack([ones, *(encoder(block) for encoder in encoders)]))

    return encode


def _levels(block: Array, grouping: Array) -> Array:
    return np.nan_to_num(block[:, grouping], nan=_MISSING).astype(int)


def _groups_among(grouping: Array, rows: Rows) -> Array:
    def in_block(at: slice) -> Array:
        return np.unique(_levels(rows.cells[at], grouping), axis=0)

    return blocks.fold(in_block, blocks.blocks(*rows.cells.shape), _joined_groups)


def _joined_groups(first: Array, second: Array) -> Array:
    return np.unique(np.vstack([first, second]), axis=0)
