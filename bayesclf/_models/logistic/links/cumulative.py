"""The link for ordered classes: the cumulative logit, or proportional odds.

    gaps[j]             ~ HalfNormal(scale)       j = 1, ..., K - 2
    cuts                = K - 1 rising numbers of mean 0, with those gaps between them
    p(rank of y <= j)   = sigmoid(cuts[j] - linear)

The bias says where the cuts lie, so every prior on the bias and weights serves here too, and two
classes give plain logistic regression. The user sees cutpoints, which are the cuts less the
intercept.

The probability between the cuts b < a is sigmoid(a) - sigmoid(b), which would lose its digits far
from them. It is worked out as sigmoid(a) sigmoid(-b) (1 - exp(b - a)).
"""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from numpy.random import Generator
from scipy.special import expit, log_expit, logit

from bayesclf._core.numerics import Array, Tensor
from bayesclf._inference.protocol import Estimates, Labelled, Parameters
from bayesclf._models.logistic.links.link import RowDerivatives
from bayesclf._models.shared.newton import Derivatives


class Order(NamedTuple):
    ranks: Array  # (class,): each one's place in the order, from 0
    names: tuple[str, ...]  # of the classes, which stay sorted as in any classifier


@dataclass(frozen=True)
class Cumulative:
    ranks: Array
    names: tuple[str, ...]
    scale: float  # infinite under a flat prior

    contrasts = 1

    @property
    def size(self) -> int:
        return len(self.ranks) - 2

    @property
    def shapes(self) -> dict[str, tuple[int, ...]]:
        return {"gaps": (self.size,)} if self.size else {}

    @property
    def coords(self) -> dict[str, list[str]]:
        ordered = [self.names[k] for k in np.argsort(self.ranks)]
        cutpoints = {"cutpoint": [f"{lower}|{upper}" for lower, upper in pairwise(ordered)]}
        return cutpoints | ({"middle_class": ordered[1:-1]} if self.size else {})

    def logits(self, linear: Tensor, parameters: Mapping[str, Tensor], xp: Any) -> Tensor:
        # Column j of these picks, for the class j, the cut above it, the cut below it and its gap.
        picks = np.eye(len(self.ranks))[:, self.ranks]
        above, below, between = picks[:-1], picks[1:], picks[1:-1]
        distances, widths = -linear, 0.0
        if self.size:
            gaps = parameters["gaps"][..., None, :]
            distances = gaps @ self._to_cuts.T - linear
            widths = xp.log(-xp.expm1(-gaps)) @ between
        log_sigmoid = log_expit if xp is np else lambda values: -xp.softplus(-values)
        return log_sigmoid(distances) @ above + log_sigmoid(-distances) @ below + widths

    def log_odds(self, weights: Array, parameters: Parameters) -> tuple[Array, float]:
        """The two sides must be the classes above and below one cut."""
        signs = np.sign(weights[np.argsort(self.ranks)])
        cut = self._to_cuts[np.flatnonzero(np.diff(signs))[0]] @ parameters.get("gaps", np.empty(0))
        return signs[-1:], float(-signs[-1] * cut)

    def derivatives(self, linear: Array, own: Array, y: Array, weights: Array) -> RowDerivatives:
        rank = self.ranks[y]
        # With cuts at minus and plus infinity, every class has one on each side.
        cuts = np.concatenate([[-np.inf], self._to_cuts @ own, [np.inf]])
        to_cuts = np.pad(self._to_cuts, [(1, 1), (0, 0)])
        upper, lower = cuts[rank + 1] - linear[0], cuts[rank] - linear[0]
        to_upper, to_lower = to_cuts[rank + 1].T, to_cuts[rank].T
        rise, fall = weights * expit(-upper), weights * expit(lower)
        upper_bend, lower_bend = rise * expit(upper), fall * expit(-lower)
        sizes = np.bincount(rank, weights, len(self.ranks))[1:-1]
        with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
            log_widths, pull = np.log(-np.expm1(-own)), 1 / np.expm1(own)
        value = weights @ (log_expit(upper) + log_expit(-lower)) + sizes @ log_widths
        gradient = to_upper @ rise - to_lower @ fall + sizes * pull
        curvature = to_upper * upper_bend @ to_upper.T + to_lower * lower_bend @ to_lower.T
        curvature += np.diag(sizes * pull * (1 + pull))
        whole = Derivatives(float(value) if (own > 0).all() else -np.inf, gradient, curvature)
        cross = -to_upper * upper_bend - to_lower * lower_bend
        return RowDerivatives(
            (fall - rise)[None], (upper_bend + lower_bend)[None, None], whole, cross
        )

    def start(self, proportions: Array) -> tuple[Array, Array]:
        shares = np.maximum(proportions[np.argsort(self.ranks)], 1e-9)
        cutpoints = logit(shares.cumsum()[:-1] / shares.sum())
        return -cutpoints.mean(keepdims=True), np.diff(cutpoints)

    def named(self, own: Array) -> dict[str, Array]:
        return {"gaps": own} if self.size else {}

    def log_prior(self, own: Array) -> Array:
        log_density = -np.square(own / self.scale).sum(axis=-1) / 2
        return np.where((own > 0).all(axis=-1), log_density, -np.inf)

    def prior_derivatives(self, own: Array) -> Derivatives:
        precision = self.scale**-2
        return Derivatives(
            float(self.log_prior(own)), -precision * own, precision * np.eye(self.size)
        )

    def variables(self) -> dict[str, Tensor]:
        import pymc as pm

        if not self.size:
            return {}
        axes = {"shape": self.size, "dims": "middle_class"}
        if np.isinf(self.scale):
            return {"gaps": pm.HalfFlat("gaps", **axes)}
        return {"gaps": pm.HalfNormal("gaps", np.float64(self.scale), **axes)}

    def free_variables(self, parameters: Parameters) -> Labelled:
        return {name: (("middle_class",), parameters[name]) for name in self.shapes}

    def draw_prior(self, rng: Generator, size: int) -> Parameters:
        return self.named(self.scale * abs(rng.standard_normal((size, self.size))))

    def describe_prior(self) -> list[str]:
        if not self.size or np.isinf(self.scale):
            return []
        return [f"each gap between cutpoints ~ HalfNormal({self.scale:g})"]

    def estimates(self, model: Any, parameters: Mapping[str, Tensor], xp: Any) -> Estimates:
        weights, bias = parameters["weights"][..., 0, :], parameters["bias"][..., 0]
        coef, intercept = model.design.linear_score(weights, bias, xp)
        cutpoints = -intercept[..., None]
        if self.size:
            cutpoints = cutpoints + parameters["gaps"] @ self._to_cuts.T
        return {"coef": (("feature",), coef), "cutpoints": (("cutpoint",), cutpoints)}

    def by_class(self, effects: Tensor) -> tuple[tuple[str, ...], Tensor]:
        return (), effects[..., 0]

    @cached_property
    def _to_cuts(self) -> Array:
        """The matrix (cut, gap)."""
        sums = np.tri(self.size + 1, self.size, -1)
        return sums - sums.mean(axis=0)
