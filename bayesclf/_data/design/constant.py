"""A column that never varied in training. The user sees its feature, with a coefficient of 0."""

import numpy as np

from bayesclf._core.numerics import Tensor
from bayesclf._data.design.term import Encoder, FixedEffect
from bayesclf._data.lazy import Ranges


class Constant(FixedEffect):
    kind, width, scale = "constant", 0, np.zeros(1)

    @property
    def features(self) -> list[str]:
        schema, column = self.schema, self.columns[0]
        return schema.level_names(column)[1:] if column in schema.levels else [schema.name(column)]

    def encoder(self, ranges: Ranges) -> Encoder:
        return lambda block: block[:, :0]

    def coefficients(self, slopes: Tensor) -> Tensor:
        return slopes @ np.zeros((0, len(self.centre)))
