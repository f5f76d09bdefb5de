"""The random effects of a logistic model, such as a curve's weights or groups' intercepts.

For each effect j of a term, and each contrast c:

    sd           ~ HalfNormal(prior_scale)     unless it is fixed
    effect[j, c] ~ Normal(0, sd)

A group that training never saw has an effect from that same population, which is integrated out.

NUTS does best on a large group's effect itself, and on a small one's ratio to sd. So the free
variable is effect / sd^(1 - centring), where each effect's centring lies between 0 and 1.
"""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import cache, partial
from typing import Any

import numpy as np
from numpy.random import Generator
from scipy import special

from bayesclf._core import blocks
from bayesclf._core.numerics import Array, Tensor, batches, log_normalise, log_sum_exp
from bayesclf._data.design.design import Design
from bayesclf._data.design.term import RandomEffect
from bayesclf._data.rows import Rows
from bayesclf._inference.protocol import Estimates, Labelled, Parameters
from bayesclf._models.logistic.links.link import Link

_NODES_IN_ONE, _NODES_IN_MORE = 150, 4_096  # dimensions
# How much more than the population an effect's rows must say. The rough sd may be too high.
_EVIDENCE_TO_CENTRE = 8


def variables(term: RandomEffect, centring: Array, link: Link) -> dict[str, Tensor]:
    """The term's parameters, in the open PyMC model."""
    import pymc as pm

    name, dims = term.parameter, (term.dim, "contrast")
    options = {"shape": shapes(term, link)[name], "dims": dims}
    if term.fixed:
        return {name: pm.Normal(name, 0.0, np.float64(term.sd), **options)}
    sd = pm.HalfNormal(term.sd_parameter, np.float64(term.prior_scale))
    free = pm.Normal(f"partial_{name}", 0.0, sd**centring, **options)
    effects = pm.Deterministic(name, free * sd ** (1 - centring), dims=dims)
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
    sizes = iter(rows.sum_over_partitions(partial(_sizes, design)))
    for term in design.random_effects:
        evidence = np.zeros(term.width) if term.dense else next(sizes) * variance * term.sd**2
        found.append(evidence / (_EVIDENCE_TO_CENTRE + evidence))
    return np.concatenate(found)


def _sizes(design: Design, rows: Rows) -> tuple[Array, ...]:
    """For each effect of each term that is not dense, the weighted sum of its squared values."""

    def in_block(at: slice) -> tuple[Array, ...]:
        each = design.z_matrices(rows.cells[at])
        return tuple(rows.weights[at] @ z.as_sparse(len(term.labels)).power(2) for term, z in each)

    return blocks.fold(in_block, blocks.blocks(*rows.cells.shape), blocks.add)


def by_term(design: Design, centring: Array | None) -> Iterator[tuple[RandomEffect, Array]]:
    """Each term with its own centring (effect, 1), which is 0 if none is known."""
    start = 0
    for term in design.random_effects:
        end = start + len(term.labels)
        yield term, np.zeros((end - start, 1)) if centring is None else centring[start:end, None]
        start = end


def data(term: RandomEffect, encoded: Array) -> Labelled:
    """From its own columns of the matrix."""
    if term.dense:
        return {f"{term.stem}_basis": (("row", term.dim), encoded)}
    z, dims = term.z_matrix(encoded), ("row", f"{term.stem}_entry")
    return {
        f"{term.stem}_index": (dims, z.positions),
        f"{term.stem}_value": (dims, z.values),
        f"{term.stem}_new": (("row",), z.on_new_effect),
    }


def part_of_predictor(
    term: RandomEffect, variables: Mapping[str, Tensor], data: Mapping[str, Tensor]
) -> Tensor:
    """Z u, as (row, contrast)."""
    if term.dense:
        return data[f"{term.stem}_basis"] @ variables[term.parameter]
    effects = variables[term.parameter][data[f"{term.stem}_index"]]
    return (effects * data[f"{term.stem}_value"][..., None]).sum(axis=1)


def logits_over_new_groups(
    design: Design,
    link: Link,
    linear: Tensor,
    variables: Mapping[str, Tensor],
    data: Mapping[str, Tensor],
) -> Tensor:
    """The PyMC model's logits (row, class), with the effects of unseen groups integrated out."""
    import pytensor.tensor as pt

    logits = link.logits(linear, variables, pt)
    if not (terms := [term for term in design.random_effects if not term.dense]):
        return logits
    on_new = [data[f"{term.stem}_new"] for term in terms]
    (rows,) = pt.nonzero(sum(abs(values) for values in on_new))
    variance = 0.0
    for term, values in zip(terms, on_new, strict=True):
        variance += (variables.get(term.sd_parameter, np.float64(term.sd)) * values[rows]) ** 2
    nodes, log_weights = _quadrature(link.contrasts)
    at_nodes = link.logits(
        linear[rows] + pt.sqrt(variance)[:, None] * nodes[:, None], variables, pt
    )
    by_node = pt.special.log_softmax(at_nodes, axis=2) + log_weights[:, None, None]
    return pt.set_subtensor(logits[rows], pt.logsumexp(by_node, axis=0))


def log_probabilities(
    design: Design, link: Link, draws: Parameters, linear: Array, x: Array
) -> Array:
    """(draw, row, class), from the dense terms' part of the predictor at rows of the matrix."""
    linear, new_sd = linear + design.offset(x, link.contrasts), np.zeros(linear.shape[:2])
    for term, z in design.z_matrices(x):
        linear += z.times(draws[term.parameter])
        sd = np.reshape(draws.get(term.sd_parameter, term.sd), (-1, 1))
        new_sd = np.hypot(new_sd, sd * z.on_new_effect)
    log_p = log_normalise(link.logits(linear, draws, np))
    if (new := new_sd.any(axis=0)).any():
        log_p[:, new] = _over_population(link, draws, linear[:, new], new_sd[:, new, None])
    return log_p


def shapes(term: RandomEffect, link: Link) -> dict[str, tuple[int, ...]]:
    effects = {term.parameter: (len(term.labels), link.contrasts)}
    return effects | ({} if term.fixed else {term.sd_parameter: ()})


def summarised_terms(design: Design) -> list[RandomEffect]:
    """Those that have an entry in `term_sd`."""
    return [term for term in design.random_effects if term.is_summarised]


def estimates(design: Design, link: Link, parameters: Mapping[str, Any], xp: Any) -> Estimates:
    found: Estimates = {}
    if terms := summarised_terms(design):
        variances = [term.variance(parameters[term.parameter]) for term in terms]
        found["term_sd"] = (("term",), xp.sqrt(xp.stack(variances, axis=-1)))
    for term in design.random_effects:
        if readable := term.in_user_units(parameters[term.parameter]):
            classes, effects = link.by_class(readable[1])
            found[f"{term.stem}_effect"] = ((*readable[0], *classes), effects)
        if not term.fixed:
            found[term.sd_parameter] = ((), parameters[term.sd_parameter])
    return found


def draw_prior(term: RandomEffect, link: Link, rng: Generator, size: int) -> Parameters:
    sd = np.full(size, term.sd) if term.fixed else abs(rng.normal(0, term.prior_scale, size))
    noise = rng.standard_normal((size, *shapes(term, link)[term.parameter]))
    return {term.parameter: sd[:, None, None] * noise, term.sd_parameter: sd}


def with_prior_times(term: RandomEffect, factor: float) -> RandomEffect:
    if term.fixed:
        return replace(term, sd=term.sd / factor**0.5)
    return replace(term, prior_scale=term.prior_scale / factor**0.5)


def _over_population(link: Link, draws: Parameters, linear: Array, sd: Array) -> Array:
    """Log probabilities (draw, row, class) of rows whose effect ~ Normal(0, sd (draw, row, 1))."""
    if len(sd) > 1:
        # Each draw has its own new group, so that intervals show how much groups differ.
        effects = sd * _even_normals(len(sd), link.contrasts)[:, None]
        return log_normalise(link.logits(linear + effects, draws, np))
    (nodes, log_weights), log_p = _quadrature(link.contrasts), []
    for at in batches(linear.shape[1], len(nodes) * (link.contrasts + link.size + 1)):
        logits = link.logits(linear[:, at] + sd[:, at] * nodes[:, None], draws, np)
        log_p.append(log_sum_exp(log_normalise(logits) + log_weights[:, None, None], axis=0))
    return np.concatenate(log_p)[None]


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
