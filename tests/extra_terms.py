"""Kinds of term that the package does not have, each written as its own file would be."""

from dataclasses import dataclass, replace

import numpy as np

import bayesclf as bc
from bayesclf._data.design.scaling import imputing_design
from bayesclf._data.design.term import FixedEffect, Offset, RandomEffect, ZMatrix
from bayesclf._models.logistic.from_data import logistic_model


@dataclass(frozen=True)
class Product(FixedEffect):
    scale: float

    kind, width = "test_product", 1

    @property
    def features(self):
        return [":".join(map(self.schema.name, self.columns))]

    def encoder(self, ranges):
        return lambda block: (block[:, self.columns].prod(1)[:, None] - self.centre) / self.scale

    def coefficients(self, slopes):
        return slopes / np.float64(self.scale)


@dataclass(frozen=True)
class Curve(RandomEffect):
    """A broken line, whose height at each knot is an effect."""

    knots: np.ndarray

    kind, width, dim = "test_curve", 1, "knot"

    @property
    def labels(self):
        return [f"{knot:g}" for knot in self.knots]

    def encoder(self, ranges):
        places = np.arange(len(self.knots))
        return lambda block: np.interp(block[:, self.columns], self.knots, places)

    def z_matrix(self, encoded):
        left = np.minimum(encoded.astype(int), len(self.knots) - 2)
        values = np.hstack([left + 1 - encoded, encoded - left])
        return ZMatrix(np.hstack([left, left + 1]), values, np.zeros(len(encoded)))


class GroupSlope(RandomEffect):
    """Its columns are the group and the number."""

    kind, width, dim = "test_group_slope", 2, "slope"

    @property
    def labels(self):
        return list(self.schema.levels[self.columns[0]])

    def encoder(self, ranges):
        return lambda block: block[:, self.columns]

    def z_matrix(self, encoded):
        group, x = encoded[:, :1], encoded[:, 1:]
        new = np.isnan(group)
        return ZMatrix(np.nan_to_num(group).astype(int), x * ~new, (x * new)[:, 0])


class ColumnOffset(Offset):
    kind, width = "test_offset", 1

    def encoder(self, ranges):
        return lambda block: block[:, self.columns]


class WithTerms(bc.LogisticRegression):
    """`terms` gives more terms from the schema, besides those of the columns in `plain`."""

    def __init__(self, terms=None, plain=(), method="map", prior="weak", random_state=0):
        super().__init__(method=method, prior=prior, random_state=random_state, progress=False)
        self.terms, self.plain = terms, plain

    def _make_model(self, training, prior):
        design = imputing_design(training, np.array(self.plain, dtype=int), self.missing)
        terms = (*design.terms, *self.terms(training.schema))
        return logistic_model(training, replace(design, terms=terms), prior)
