"""The scales that are to be learnt, and their prior.

Each scale is about the sd of some part of the log-odds. That of groups, or of many levels under the
weak prior, is half-normal. Any other is drawn towards those of its kind, so that a table whose
curves are mostly straight straightens the doubtful ones too:

    log scale[t] ~ Normal(centre[kind of t], 1)
    centre[kind] ~ Normal(log 0.15, 1.5)
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from bayesclf._core.numerics import Array, ratio
from bayesclf._data.design.term import GROUP_SCALE
from bayesclf._models.logistic.layout import Layout

_SPREAD_IN_KIND, _SPREAD_OF_KINDS, _TYPICAL = 1.0, 1.5, 0.15
_FIRST_GUESS = 0.25


class Scale(NamedTuple):
    entries: Array  # of theta, whose prior sd it sets
    kind: str
    half_normal: float = 0.0  # the scale of its own prior, or 0 if it shares that of its kind
    unit: float = 1.0  # the sd of an entry when the scale is 1


@dataclass(frozen=True)
class Scales:
    layout: Layout
    each: tuple[Scale, ...]

    @classmethod
    def of(cls, layout: Layout, of_weights: Sequence[Scale] = ()) -> Self:
        """Those given, and then those of each random effect whose sd is unknown."""
        each = list(of_weights)
        for number, term in enumerate(layout.terms):
            if not np.isnan(term.sd):
                continue
            entries, kinds = np.flatnonzero(layout.owner == number), np.array(term.scale_kinds)
            for kind in dict.fromkeys(term.scale_kinds):
                half_normal = term.prior_scale if kind == GROUP_SCALE else 0.0
                each.append(Scale(entries[kinds == kind], kind, half_normal))
        return cls(layout, tuple(each))

    def start(self, known: Sequence[float] | Array = ()) -> Array:
        """Logarithms from which to search, given those of the first few."""
        return np.append(known, np.full(len(self.each) - len(known), np.log(_FIRST_GUESS)))

    def sds(self, log_scales: Array) -> Array:
        """That of each entry of theta, or 0 where none is learnt."""
        sds = np.zeros(self.layout.shape[1])
        for scale, log_scale in zip(self.each, log_scales, strict=True):
            sds[scale.entries] = scale.unit * np.exp(log_scale)
        return sds

    def precisions(self, log_scales: Array) -> Array:
        """The same for each position in a vector."""
        sds = np.tile(self.sds(log_scales), self.layout.shape[0])
        return ratio(np.ones(len(sds)), sds**2)

    def totals(self, values: Array) -> Array:
        """The sum of a vector over the parameters of each scale."""
        by_entry = values.reshape(self.layout.shape).sum(axis=0)
        return np.array([by_entry[scale.entries].sum() for scale in self.each])

    def prior_derivatives(self, log_scales: Array) -> tuple[Array, Array]:
        """The slope and the curvature in each logarithm, with each kind's centre at its mode."""
        half_normal = np.array([scale.half_normal for scale in self.each])
        is_shared = half_normal == 0
        kinds = np.unique([scale.kind for scale in self.each], return_inverse=True)[1]
        pull, prior_pull = is_shared / _SPREAD_IN_KIND**2, 1 / _SPREAD_OF_KINDS**2
        centres = np.bincount(kinds, pull * log_scales) + prior_pull * np.log(_TYPICAL)
        centres /= np.bincount(kinds, pull) + prior_pull
        squares = ratio(np.exp(log_scales), half_normal) ** 2
        slopes = np.where(is_shared, pull * (centres[kinds] - log_scales), 1 - squares)
        return slopes, np.where(is_shared, pull, 2 * squares)
