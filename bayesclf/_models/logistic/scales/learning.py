"""Filling in every scale that a logistic model leaves to the rows.

All of them are first learnt together by `evidence`. That ignores how the curvature moves with the
mode, which makes the sd of many small groups too low. So each such sd is then set again, from the
whole of Laplace's approximation.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from bayesclf._core.numerics import Array
from bayesclf._data.design.design import Design
from bayesclf._data.design.group_effects import GroupEffects
from bayesclf._data.design.term import GROUP_SCALE
from bayesclf._data.training import TrainingData
from bayesclf._inference.fitting import rows_under
from bayesclf._models.logistic.mixed_mode import MixedEffectsSolver
from bayesclf._models.logistic.scales.correlations import next_covariance
from bayesclf._models.logistic.scales.evidence import Evidence, maximise_evidence
from bayesclf._models.logistic.scales.hyperprior import Scales

_MOST_ROUNDS = 50
_SAME_COVARIANCE = 0.01


class Start(NamedTuple):
    """Where an earlier search ended, in the same design."""

    vector: Array
    log_scales: Array


class Learnt(NamedTuple):
    design: Design  # with every sd
    weight_sds: Array  # (d,), or 0 where none was learnt
    vector: Array  # near the mode


def learn(
    solver: MixedEffectsSolver, training: TrainingData, scales: Scales, start: Start | None
) -> Learnt:
    """`solver` has the rows under the design whose scales are unknown."""
    layout = solver.layout
    start = start or Start(layout.start(solver.rows.class_proportions), scales.start())
    for _ in range(_MOST_ROUNDS):
        near = solver.without_priors_of(scales.sds(start.log_scales) > 0)
        evidence = maximise_evidence(near, scales, *start, solver.rows.weights.sum())
        sds = scales.sds(evidence.log_scales)
        vector, design = evidence.vector, solver.design
        if not (turned := _with_next_covariances(solver, sds, evidence)):
            break
        design, vector = turned
        solver = replace(solver, design=design, rows=rows_under(design, training))
        start = Start(vector, evidence.log_scales)

    theta, terms = vector.reshape(layout.shape).copy(), []
    for number, term in enumerate(design.random_effects):
        if np.isnan(term.sd):
            entries = layout.owner == number
            term = term.with_scales(sds[entries])
            theta[:, entries] *= term.sd / sds[entries]
        terms.append(term)
    each = iter(terms)
    design = design.map_random_effects(lambda _: next(each))
    return Learnt(design, sds[layout.fixed[1:]], theta.ravel())


def unknown_group_sds(design: Design) -> list[int]:
    """The numbers of the random effects whose sd has a prior of its own, and is unknown."""
    return [
        number
        for number, term in enumerate(design.random_effects)
        if np.isnan(term.sd) and term.scale_kinds[0] == GROUP_SCALE
    ]


def _with_next_covariances(
    solver: MixedEffectsSolver, sds: Array, evidence: Evidence
) -> tuple[Design, Array] | None:
    """The design with better correlations and the same mode in it, or None if they have settled."""
    layout, vector, terms, largest = solver.layout, evidence.vector.copy(), [], 0.0
    for number, term in enumerate(layout.terms):
        if isinstance(term, GroupEffects) and term.group_size > 1 and np.isnan(term.sd):
            at = layout.by_group(number).reshape(-1, term.group_size)
            covariance = next_covariance(term, at, sds[layout.owner == number][0], evidence)
            turned = term.with_mixing(term.mixing @ np.linalg.cholesky(covariance))
            change = np.linalg.solve(turned.mixing, term.mixing)
            largest = max(largest, np.abs(change @ change.T - np.eye(len(change))).max())
            vector[at], term = vector[at] @ change.T, turned
        terms.append(term)
    if largest < _SAME_COVARIANCE:
        return None
    each = iter(terms)
    return solver.design.map_random_effects(lambda _: next(each)), vector
