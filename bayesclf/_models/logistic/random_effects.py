"""The random effects of a logistic model, such as an intercept for each group.

For each effect j of a term, and each contrast c:

    sd           ~ HalfNormal(prior_scale)     unless it is fixed
    effect[j, c] ~ Normal(0, sd)

A group that training never saw has an effect from that same population, which is integrated out.

NUTS does best on a large group's effect itself, and on a small one's ratio to sd. So the free
variable is effect / sd^(1 - centring), where each effect's centring lies between 0 and 1.
"""

from collections.abc import Iterator, Mapping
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
from bayesclf._inference.protocol import Estimates, Labelled, Parameters
from bayesclf._models.logistic.density import class_basis

_NODES_IN_ONE, _NODES_IN_MORE = 150, 4_096  # dimensions
# How much more than the population an effect's rows must say. The rough sd may be too high.
_EVIDENCE_TO_CENTRE = 8


def variables(term: RandomEffect, centring: Array, classes: int) -> dict[str, Tensor]:
    """The term's parameters, in the open PyMC model."""
    import pymc as pm

    name, dims = term.parameter, (term.dim, "contrast")
    options = {"shape": shapes(term, classes)[name], "dims": dims}
    if term.fixed:
        return {name: pm.Normal(name, 0.0, np.float64(term.sd), **options)}
    sd = pm.HalfNormal(term.sd_parameter, np.float64(term.prior_scale))
    partial = pm.Normal(f"partial_{name}", 0.0, sd**centring, **options)
    effects = pm.Deterministic(name, partial * sd ** (1 - centring), dims=dims)
    return {term.sd_parameter: sd, name: effects}


def free_variables(term: RandomEffect, centring: Array, parameters: Parameters) -> Labelled:
    dims, effects = (term.dim, "contrast"), parameters[term.parameter]
    found: Labelled = {term.parameter: (dims, effects)}
    if not term.fixed:
        sd = parameters[term.sd_parameter]
        found[term.sd_parameter] = ((), sd)
        found[f"partial_{term.parameter}"] = (dims, effects / sd[..., None, None] ** (1 - centring))
    return found


def centring(design: Design, rows: Rows) -> Array | None:
    """That of every effect, term after term, or None if no sd is free."""
    if all(term.fixed for term in design.random_effects):
        return None
    shares = rows.class_proportions
    variance, found = (1 - shares @ shares) / (2 * len(shares) - 2), []
    for term, z in design.z_matrices(rows.x):
        sizes = rows.weights @ z.as_sparse(len(term.labels)).power(2)
        evidence = sizes * variance * term.sd**2
        found.append(evidence / (_EVIDENCE_TO_CENTRE + evidence))
    return np.concatenate(found)


def by_term(design: Design, centring: Array | None) -> Iterator[tuple[RandomEffect, Array]]:
    """Each term with its own centring (effect, 1), which is 0 if none is known."""
    start = 0
    for term in design.random_effects:
        end = start + len(term.labels)
        yield term, np.zeros((end - start, 1)) if centring is None else centring[start:end, None]
        start = end


def data(term: RandomEffect, z: ZMatrix) -> Labelled:
    dims = ("row", f"{term.dim}_entry")
    return {
        f"{term.dim}_index": (dims, z.positions),
        f"{term.dim}_value": (dims, z.values),
        f"{term.dim}_new": (("row",), z.on_new_effect),
    }


def part_of_predictor(
    term: RandomEffect, variables: Mapping[str, Tensor], data: Mapping[str, Tensor]
) -> Tensor:
    """Z u, as (row, contrast)."""
    effects = variables[term.parameter][data[f"{term.dim}_index"]]
    return (effects * data[f"{term.dim}_value"][..., None]).sum(axis=1)


def over_new_groups(
    design: Design, linear: Tensor, variables: Mapping[str, Tensor], data: Mapping[str, Tensor]
) -> Tensor:
    """The PyMC model's linear predictor, with the effects of unseen groups integrated out."""
    import pytensor.tensor as pt

    on_new = [data[f"{term.dim}_new"] for term in design.random_effects]
    (rows,) = pt.nonzero(sum(abs(values) for values in on_new))
    variance = 0.0
    for term, values in zip(design.random_effects, on_new, strict=True):
        variance += (variables.get(term.sd_parameter, np.float64(term.sd)) * values[rows]) ** 2
    basis = class_basis(variables["bias"].type.shape[0] + 1)
    nodes, log_weights = _quadrature(len(basis))
    logits = (linear[rows] + pt.sqrt(variance)[:, None] * nodes[:, None]) @ basis
    by_node = pt.special.log_softmax(logits, axis=2) + log_weights[:, None, None]
    return pt.set_subtensor(linear[rows], pt.logsumexp(by_node, axis=0) @ np.linalg.pinv(basis))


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
