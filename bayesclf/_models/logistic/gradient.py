"""The log posterior of softmax regression under normal priors and its gradient, for NUTS."""

from collections.abc import Callable
from functools import reduce
from math import exp
from typing import TypeAlias

import numpy as np

from bayesclf._core.blocks import add
from bayesclf._core.numerics import Array
from bayesclf._data.rows import Rows
from bayesclf._inference.fast_density import FastDensity
from bayesclf._inference.protocol import Parameters
from bayesclf._models.logistic.density import LogPosterior, class_basis, row_terms
from bayesclf._models.logistic.free_sd import FreeSdCoordinates
from bayesclf._models.logistic.layout import Layout
from bayesclf._models.logistic.likelihood import Block, blocks_of

# From theta (contrast, entry) to the log-likelihood and its gradient, in the same shape
Likelihood: TypeAlias = Callable[[Array], tuple[float, Array]]

# Numba takes a few seconds on a new machine, which it repays from about this many products in each
# evaluation. A row's exponential and logarithm count as so many.
_WORK_TO_COMPILE, _WORK_OF_A_SCORE = 200_000, 20
_DENSE_CELLS = 40_000  # up to which dense dummies are quicker than sparse ones


def with_fixed_sds(layout: Layout, rows: Rows, penalty: Array) -> FastDensity:
    """Over the layout's vector. `penalty` has the precisions of the bias and the weights."""
    posterior = _given_sds(layout, rows, penalty, [term.sd for term in layout.terms])
    return FastDensity(np.zeros(layout.size), posterior, layout.parameters)


def with_free_sd(
    layout: Layout, rows: Rows, penalty: Array, number: int, coordinates: FreeSdCoordinates
) -> FastDensity:
    """The same over `coordinates`, where the sd of the term of this number is half-normal."""
    free, is_own = layout.terms[number], np.tile(layout.owner == number, layout.shape[0]) * 1.0
    power = 1 - is_own.sum()  # of the sd: from its logarithm's Jacobian, and each effect's normal
    sds = [np.inf if term is free else term.sd for term in layout.terms]
    without_effects_prior = _given_sds(layout, rows, penalty, sds)

    def density(theta: Array, log_sd: float) -> tuple[float, Array, float]:
        logp, by_theta = without_effects_prior(theta)
        pull = theta * is_own * exp(-2 * log_sd)
        squares, of_sd = pull @ theta, exp(2 * log_sd) / free.prior_scale**2
        logp += power * log_sd - (squares + of_sd) / 2
        return logp, by_theta - pull, power + squares - of_sd

    def parameters(vectors: Array) -> Parameters:
        theta, sd, _ = coordinates.place(vectors)
        return layout.parameters(theta) | {free.sd_parameter: sd}

    start = np.append(coordinates.centre, np.zeros(layout.size))
    return FastDensity(start, coordinates.transformed(density), parameters)


def _given_sds(
    layout: Layout, rows: Rows, penalty: Array, sds: list[float]
) -> Callable[[Array], tuple[float, Array]]:
    by_entry = np.array([*sds, np.inf])[layout.owner] ** -2.0
    by_entry[layout.fixed] = penalty
    shape, precisions = layout.shape, np.tile(by_entry, layout.shape[0])
    work = len(rows.y) * shape[0] * (shape[1] + _WORK_OF_A_SCORE)
    if layout.design.all_dense and work >= _WORK_TO_COMPILE:
        likelihood = _compiled(rows)
    else:
        likelihood = _in_numpy(layout, rows)

    def evaluate(vector: Array) -> tuple[float, Array]:
        value, gradient = likelihood(vector.reshape(shape))
        pull = precisions * vector
        return value - pull @ vector / 2, gradient.ravel() - pull

    return evaluate


def _compiled(rows: Rows) -> Likelihood:
    from bayesclf._models.logistic.compiled_likelihood import CompiledLikelihood

    flat = np.zeros(1 + rows.cells.shape[1])
    return CompiledLikelihood(LogPosterior(rows, class_basis(len(rows.classes)), flat))


def _in_numpy(layout: Layout, rows: Rows) -> Likelihood:
    first, *others = (_of_block(layout, made()) for made in blocks_of(layout, rows))

    def likelihood(theta: Array) -> tuple[float, Array]:
        return reduce(add, (other(theta) for other in others), first(theta))

    return likelihood if others else first


def _of_block(layout: Layout, block: Block) -> Likelihood:
    basis, offset = class_basis(layout.shape[0] + 1), np.ascontiguousarray(block.offset.T)
    groups, by_effect, at = block.groups, block.groups.T, layout.sparse
    is_sparse = len(at) > 0 and len(block.y) * layout.shape[1] > _DENSE_CELLS
    phi = block.dense.T
    if len(at) and not is_sparse:
        phi = np.empty((layout.shape[1], len(block.y)))
        phi[layout.dense], phi[at] = block.dense.T, by_effect.toarray()

    def of_dense(theta: Array, known: Array = offset) -> tuple[float, Array, Array]:
        own, errors = row_terms(theta @ phi + known, block.y, basis)
        slopes = errors * -block.weights
        return float(block.weights @ own), slopes @ phi.T, slopes

    def with_groups(theta: Array) -> tuple[float, Array]:
        gradient, known = np.empty(theta.shape), offset + (groups @ theta.take(at, axis=1).T).T
        value, gradient[:, layout.dense], slopes = of_dense(theta.take(layout.dense, axis=1), known)
        gradient[:, at] = (by_effect @ slopes.T).T
        return value, gradient

    return with_groups if is_sparse else lambda theta: of_dense(theta)[:2]
