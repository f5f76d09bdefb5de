"""A partially pooled intercept for each level of a column."""

import numpy as np

from bayesclf._core.numerics import Array
from bayesclf._data.design.term import Encoder, RandomEffect, ZMatrix
from bayesclf._data.labels import label_to_str
from bayesclf._data.lazy import Ranges


class GroupIntercept(RandomEffect):
    kind, width, dim, parameter = "group_intercept", 1, "group", "effect"
    group_size = 1

    @property
    def labels(self) -> list[str]:
        return [label_to_str(level) for level in self.schema.levels[self.columns[0]]]

    @property
    def description(self) -> str:
        return f"log-odds of each {self.schema.name(self.columns[0])}"

    def encoder(self, ranges: Ranges) -> Encoder:
        return lambda block: block[:, self.columns]

    def z_matrix(self, encoded: Array) -> ZMatrix:
        unknown = np.isnan(encoded).astype(float)
        return ZMatrix(np.nan_to_num(encoded).astype(int), 1 - unknown, unknown[:, 0])
