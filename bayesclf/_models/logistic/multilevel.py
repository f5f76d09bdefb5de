"""Logistic and softmax regression whose intercept varies by group.

The bias and the weights are those of `logistic`, and for each group g and contrast c:

    group_sd      ~ HalfNormal(group_scale)          unless it is fixed
    effect[g, c]  ~ Normal(0, group_sd)
    y | x, g      ~ Categorical(softmax((bias + effect[g] + weights x) B))

A group that training never saw has an effect from that same population, which is integrated out.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cache
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.random import Generator
from scipy import special

from bayesclf._core import limits
from bayesclf._core.numerics import (
    Array,
    Matrix,
    Tensor,
    batches,
    log_normalise,
    log_sum_exp,
    products_with_draws,
)
from bayesclf._data.coding import Coding
from bayesclf._data.labels import spelling
from bayesclf._data.lazy import Lazy
from bayesclf._data.rows import Rows
from bayesclf._inference.protocol import Estimates, Expansion, Parameters, Scorer, Scores
from bayesclf._models.logistic.model import Logistic
from bayesclf._models.logistic.pooled_mode import Profile

if TYPE_CHECKING:
    import pandas as pd
    import pymc as pm

_NODES_IN_ONE, _NODES_IN_MORE = 150, 4_096  # dimensions
# How much more than the population a group's rows must say. The rough group_sd may be too high.
_EVIDENCE_TO_CENTRE = 8


@dataclass(frozen=True)
class Multilevel(Logistic):
    """Prepared rows are the working features, and then the group's position, or NaN."""

    column: int  # of the groups
    group_scale: float
    group_sd: float  # its value if it is fixed, and otherwise a rough one
    fixed: bool

    def with_likeliest_sd(self, rows: Rows) -> Self:
        return replace(self, group_sd=self._profile(rows).likeliest_sd())

    def build_brief(self, rows: Rows) -> "pm.Model":
        return self.build(rows)

    def _offsets(self, variables: dict[str, Tensor], rows: Rows) -> Tensor:
        import pymc as pm

        group, shape = rows.x[:, -1].astype(int), self.shapes["effect"]
        if self.fixed:
            variables["effect"] = pm.Normal("effect", 0.0, np.float64(self.group_sd), shape=shape)
            return variables["effect"][group]
        sd = variables["group_sd"] = pm.HalfNormal("group_sd", np.float64(self.group_scale))
        # NUTS does best on a large group's effect itself, and on a small one's ratio to group_sd.
        doubt = (1 - rows.class_shares @ rows.class_shares) / (2 * self.classes - 2)
        evidence = np.bincount(group, rows.weights, shape[0])[:, None] * doubt * self.group_sd**2
        power = evidence / (_EVIDENCE_TO_CENTRE + evidence)
        partial = pm.Normal("partial_effect", 0.0, sd**power, shape=shape)
        variables["effect"] = pm.Deterministic("effect", partial * sd ** (1 - power))
        return variables["effect"][group]

    def scorer(self, draws: Parameters, *, offsets: bool = True) -> Scorer:
        common, effects = (
            products_with_draws(*self.linear_terms(draws, np)),
            draws["effect"] @ self._basis,
        )
        sd = np.broadcast_to(draws.get("group_sd", self.group_sd), len(effects))

        def score(x: Array) -> Scores:
            logits, new = common(x[:, :-1]), np.isnan(x[:, -1])
            log_p = log_normalise(logits + effects[:, np.nan_to_num(x[:, -1]).astype(int)])
            if new.any():
                log_p[:, new] = self._over_population(logits[:, new], sd)
            return Scores(log_p, np.zeros(len(x)))

        return score

    def _over_population(self, logits: Array, sd: Array) -> Array:
        """Log probabilities (draw, row, class) for a new group."""
        if len(sd) > 1:
            # Each draw has its own new group, so that intervals show how much groups differ.
            effects = sd[:, None] * _even_normals(len(sd), self.classes - 1) @ self._basis
            return log_normalise(logits + effects[:, None])
        nodes, log_weights = _quadrature(self.classes - 1)
        effects, log_p = sd * nodes @ self._basis, np.empty_like(logits)
        for at in batches(logits.shape[1], effects.size):
            by_node = log_normalise(logits[:, at] + effects[:, None])
            log_p[0, at] = log_sum_exp(by_node + log_weights[:, None, None], axis=0)
        return log_p

    @property
    def shapes(self) -> dict[str, tuple[int, ...]]:
        effect = {"effect": (len(self.schema.levels[self.column]), self.classes - 1)}
        return super().shapes | effect | ({} if self.fixed else {"group_sd": ()})

    @property
    def coords(self) -> dict[str, list[str]]:
        return super().coords | {"group": [*map(spelling, self.schema.levels[self.column])]}

    @property
    def hierarchical(self) -> bool:
        return not self.fixed

    def prepare(self, table: Matrix, index: "pd.Index") -> Matrix:
        working = super().prepare(table, index)

        def read(at: Any) -> Array:
            return np.column_stack([working[at], table[at][:, self.column]])

        shape = (table.shape[0], self.coding.width + 1)
        return Lazy(shape, read) if isinstance(table, Lazy) else read(slice(None))

    def prepare_rows(self, rows: Rows, index: "pd.Index") -> Rows:
        return replace(rows, cells=self.prepare(rows.cells, index))

    def estimates(self, parameters: Mapping[str, Tensor], xp: Any) -> Estimates:
        effect, estimates = parameters["effect"], super().estimates(parameters, xp)
        if self.classes == 2:
            estimates["group_effect"] = (("group",), effect[..., 0])
        else:
            estimates["group_effect"] = (("group", "class"), effect @ self._basis)
        return estimates | ({} if self.fixed else {"group_sd": ((), parameters["group_sd"])})

    def mode(self, rows: Rows) -> Parameters:
        profile = self._profile(rows)
        return profile.parameters(profile.mode(self.group_sd)[0])

    def expand(self, rows: Rows) -> Expansion:
        profile = self._profile(rows)
        return profile.given_sd(self.group_sd) if self.fixed else profile.with_free_sd()

    def draw_prior(self, rows: Rows, rng: Generator, size: int) -> Parameters:
        sd = (
            np.full(size, self.group_sd)
            if self.fixed
            else abs(rng.normal(0, self.group_scale, size))
        )
        effect = sd[:, None, None] * rng.standard_normal((size, *self.shapes["effect"]))
        draws = {**(super().draw_prior(rows, rng, size) or {}), "effect": effect, "group_sd": sd}
        return {name: draws[name] for name in self.shapes}

    def with_prior_times(self, factor: float) -> Self:
        name = "group_sd" if self.fixed else "group_scale"
        narrower = {name: getattr(self, name) / factor**0.5}
        return replace(self, prior=self._coefficients.times(factor), **narrower)

    def describe_prior(self) -> list[str]:
        sd = f"= {self.group_sd:.4g}" if self.fixed else f"~ HalfNormal({self.group_scale:g})"
        effect = f"log-odds of each {self.schema.name(self.column)} ~ Normal(0, group_sd)"
        return [*super().describe_prior(), effect, f"group_sd {sd}"]

    def state(self) -> dict[str, Array]:
        grouping = np.array([self.column, self.group_scale, self.group_sd, self.fixed], dtype=float)
        return super().state() | {"grouping": grouping}

    @classmethod
    def restore(cls, coding: Coding, classes: int, state: Mapping[str, Array], prior: Any) -> Self:
        column, scale, sd, fixed = state["grouping"].tolist()
        return cls(coding, classes, prior, int(column), scale, sd, bool(fixed))

    def _profile(self, rows: Rows) -> Profile:
        groups, contrasts = self.shapes["effect"]
        limits.GROUPED.check(contrasts * (1 + self.coding.width + groups), "The model")
        return Profile(rows, groups, self._coefficients, self.group_scale)


def _even_normals(size: int, dimensions: int) -> Array:
    """Standard normal vectors that are spread more evenly than chance would, in a fixed order."""
    from scipy.stats import qmc

    halton = qmc.Halton(dimensions, seed=0).random(size)
    return special.ndtri((halton.argsort(axis=0).argsort(axis=0) + 0.5) / size)


@cache
def _quadrature(dimensions: int) -> tuple[Array, Array]:
    """Nodes (node, dimension) and log weights for the mean under a standard normal."""
    if dimensions > 1:
        nodes = _even_normals(_NODES_IN_MORE, dimensions)
        return nodes, np.full(len(nodes), -np.log(len(nodes)))
    nodes, weights = special.roots_hermitenorm(_NODES_IN_ONE)
    return nodes[:, None], np.log(weights / weights.sum())
