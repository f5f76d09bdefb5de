"""The random effects of a logistic model, such as an intercept for each group.

For each effect j of a term, and each contrast c:

    sd           ~ HalfNormal(prior_scale)     unless it is fixed
    effect[j, c] ~ Normal(0, sd)

A group that training never saw has an effect from that same population, which is integrated out.
"""

from collections.abc import Mapping
from dataclasses import replace
from functools import cache
from typing import Any

import numpy as np
from numpy.random import Generator
from scipy import special

from bayesclf._core.numerics import Array, Tensor, batches, log_normalise, log_sum_exp
from bayesclf._data.design.design import Design
from bayesclf._data.design.term import RandomEffect, ZMatrix
from bayesclf._data.rows import Rows
from bayesclf._inference.protocol import Estimates, Parameters
from bayesclf._models.logistic.density import class_basis

_NODES_IN_ONE, _NODES_IN_MORE = 150, 4_096  # dimensions
# How much more than the population an effect's rows must say. The rough sd may be too high.
_EVIDENCE_TO_CENTRE = 8


def variables(term: RandomEffect, z: ZMatrix, rows: Rows) -> dict[str, Tensor]:
    """The term's parameters, in the open PyMC model."""
    import pymc as pm

    name, classes = term.parameter, len(rows.classes)
    shape = shapes(term, classes)[name]
    if term.fixed:
        return {name: pm.Normal(name, 0.0, np.float64(term.sd), shape=shape)}
    sd = pm.HalfNormal(term.sd_parameter, np.float64(term.prior_scale))
    # NUTS does best on a large group's effect itself, and on a small one's ratio to sd.
    variance = (1 - rows.class_proportions @ rows.class_proportions) / (2 * classes - 2)
    sizes = rows.weights @ z.as_sparse(shape[0]).power(2)
    evidence = sizes[:, None] * variance * term.sd**2
    power = evidence / (_EVIDENCE_TO_CENTRE + evidence)
    partial = pm.Normal(f"partial_{name}", 0.0, sd**power, shape=shape)
    return {term.sd_parameter: sd, name: pm.Deterministic(name, partial * sd ** (1 - power))}


def log_probabilities(design: Design, draws: Parameters, logits: Array, x: Array) -> Array:
    """(draw, row, class), from the logits that the fixed terms give these rows of the matrix."""
    basis, new_sd = class_basis(logits.shape[2]), np.zeros(logits.shape[:2])
    logits = logits + design.offset(x, len(basis)) @ basis
    for term, z in design.z_matrices(x):
        logits += z.times(draws[term.parameter]) @ basis
        sd = np.reshape(draws.get(term.sd_parameter, term.sd), (-1, 1))
        new_sd = np.hypot(new_sd, sd * z.on_new_effect)
    log_p = log_normalise(logits)
    if (new := new_sd.any(axis=0)).any():
        log_p[:, new] = _over_population(logits[:, new], new_sd[:, new, None], basis)
    return log_p


def shapes(term: RandomEffect, classes: int) -> dict[str, tuple[int, ...]]:
    effects = {term.parameter: (len(term.labels), classes - 1)}
    return effects | ({} if term.fixed else {term.sd_parameter: ()})


def estimates(term: RandomEffect, parameters: Mapping[str, Any], classes: int) -> Estimates:
    name, effect = f"{term.dim}_effect", parameters[term.parameter]
    found: Estimates = {name: ((term.dim,), effect[..., 0])}
    if classes > 2:
        found[name] = ((term.dim, "class"), effect @ class_basis(classes))
    if not term.fixed:
        found[term.sd_parameter] = ((), parameters[term.sd_parameter])
    return found


def draw_prior(term: RandomEffect, classes: int, rng: Generator, size: int) -> Parameters:
    sd = np.full(size, term.sd) if term.fixed else abs(rng.normal(0, term.prior_scale, size))
    noise = rng.standard_normal((size, *shapes(term, classes)[term.parameter]))
    return {term.parameter: sd[:, None, None] * noise, term.sd_parameter: sd}


def with_prior_times(term: RandomEffect, factor: float) -> RandomEffect:
    if term.fixed:
        return replace(term, sd=term.sd / factor**0.5)
    return replace(term, prior_scale=term.prior_scale / factor**0.5)


def describe_prior(term: RandomEffect) -> list[str]:
    sd = f"= {term.sd:.4g}" if term.fixed else f"~ HalfNormal({term.prior_scale:g})"
    return [f"{term.description} ~ Normal(0, {term.sd_parameter})", f"{term.sd_parameter} {sd}"]


def _over_population(logits: Array, sd: Array, basis: Array) -> Array:
    """Log probabilities (draw, row, class) of rows whose effect ~ Normal(0, sd (draw, row, 1))."""
    if len(sd) > 1:
        # Each draw has its own new group, so that intervals show how much groups differ.
        return log_normalise(logits + sd * (_even_normals(len(sd), len(basis)) @ basis)[:, None])
    nodes, log_weights = _quadrature(len(basis))
    effects, log_p = (nodes @ basis)[:, None], np.empty_like(logits)
    for at in batches(logits.shape[1], effects.size):
        by_node = log_normalise(logits[:, at] + sd[:, at] * effects)
        log_p[0, at] = log_sum_exp(by_node + log_weights[:, None, None], axis=0)
    return log_p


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
