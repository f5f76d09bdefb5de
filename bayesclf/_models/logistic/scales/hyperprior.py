"""The scales that are to be learnt, and their prior.

Each scale is about the sd of some part of the log-odds. That of groups, or of many levels under the
weak prior, is half-normal. Any other is drawn towards those of its kind, so that a table whose
curves are mostly straight straightens the doubtful ones too:

    log scale[t] ~ Normal(centre[kind of t], 0.55)
    centre[kind] ~ Normal(overall, 0.6)
    overall      ~ Normal(log typical, 2)

Terms that a user names are expected to matter. A table that is taken as it is may be pure noise,
so its typical scale is tiny. That costs about the same few nats however many terms there are, so
any real signal overcomes it, and then lifts the other terms too.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from bayesclf._core.numerics import Array, ratio
from bayesclf._data.design.term import GROUP_SCALE
from bayesclf._models.logistic.layout import Layout
from bayesclf._models.shared.newton import solve_scaled

_SPREAD_IN_KIND, _SPREAD_OF_KINDS, _SPREAD_OF_TABLES = 0.55, 0.6, 2.0
EXPECTANT, SCEPTICAL = 0.15, 0.0005  # typical scales
_FIRST_GUESS = 0.25
# Where the classes are separated, scales would grow without end. This half-normal tail stops them.
_CEILING = 30.0


class Scale(NamedTuple):
    entries: Array  # of theta, whose prior sd it sets
    kind: str
    half_normal: float = 0.0  # the scale of its own prior, or 0 if it shares that of its kind
    unit: float = 1.0  # the sd of an entry when the scale is 1


class Step(NamedTuple):
    change: Array  # in the logarithm of each scale
    gain: float  # twice the nats that it promises, over the root of the number of scales


@dataclass(frozen=True)
class Scales:
    layout: Layout
    each: tuple[Scale, ...]
    typical: float

    @classmethod
    def of(cls, layout: Layout, of_weights: Sequence[Scale], typical: float) -> Self:
        """Those given, and then those of each random effect whose sd is unknown."""
        each = list(of_weights)
        for number, term in enumerate(layout.terms):
            if not np.isnan(term.sd):
                continue
            entries, kinds = np.flatnonzero(layout.owner == number), np.array(term.scale_kinds)
            for kind in dict.fromkeys(term.scale_kinds):
                half_normal = term.prior_scale if kind == GROUP_SCALE else 0.0
                each.append(Scale(entries[kinds == kind], kind, half_normal))
        return cls(layout, tuple(each), typical)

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

    def step(self, log_scales: Array, slopes: Array, curvatures: Array) -> Step:
        """Newton's, from the log evidence's derivatives in each logarithm."""
        half_normal = np.array([scale.half_normal for scale in self.each])
        squares = (np.exp(log_scales) / np.where(half_normal > 0, half_normal, _CEILING)) ** 2
        slopes = slopes + (half_normal > 0) - squares
        slopes -= self._shared_precision @ (log_scales - np.log(self.typical))
        change = solve_scaled(self._shared_precision + np.diag(curvatures + 2 * squares), slopes)
        return Step(change.clip(-1, 1), float(slopes @ change / np.sqrt(len(change))))

    @cached_property
    def _shared_precision(self) -> Array:
        """That of the logarithms, with the centres integrated out; 0 for the half-normal ones."""
        shared = np.flatnonzero([not scale.half_normal for scale in self.each])
        kinds = np.array([self.each[number].kind for number in shared])
        covariance = _SPREAD_IN_KIND**2 * np.eye(len(kinds)) + _SPREAD_OF_TABLES**2
        covariance += _SPREAD_OF_KINDS**2 * (kinds[:, None] == kinds)
        precision = np.zeros((len(self.each), len(self.each)))
        precision[np.ix_(shared, shared)] = np.linalg.inv(covariance)
        return precision
