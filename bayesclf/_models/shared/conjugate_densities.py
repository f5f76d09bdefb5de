"""The densities of conjugate posteriors and their gradients, for NUTS.

Each is over the unconstrained variables of the PyMC model, so includes their transform's Jacobian.
"""

import numpy as np
from scipy import special

from bayesclf._core.numerics import Array
from bayesclf._inference.fast_density import FastDensity
from bayesclf._inference.protocol import Parameters
from bayesclf._models.shared.conjugate_normal import NormalGamma, NormalWishart


def dirichlet(name: str, alpha: Array) -> FastDensity:
    """Along the last axis, over the centred logarithms of all the shares but the last."""
    totals = alpha.sum(axis=-1, keepdims=True)
    free_shape = (*alpha.shape[:-1], alpha.shape[-1] - 1)

    def log_shares(vectors: Array) -> Array:
        free = vectors.reshape(vectors.shape[:-1] + free_shape)
        logs = np.concatenate([free, -free.sum(axis=-1, keepdims=True)], axis=-1)
        return logs - np.logaddexp.reduce(logs, axis=-1, keepdims=True)

    def evaluate(vector: Array) -> tuple[float, Array]:
        logs = log_shares(vector)
        slopes = alpha - totals * np.exp(logs)
        return float(np.vdot(alpha, logs)), (slopes[..., :-1] - slopes[..., -1:]).ravel()

    centred = np.log(alpha) - np.log(alpha).mean(axis=-1, keepdims=True)
    return FastDensity(centred[..., :-1].ravel(), evaluate, lambda v: {name: np.exp(log_shares(v))})


def beta(name: str, ones: Array, zeros: Array) -> FastDensity:
    """Over the log-odds."""
    shape, successes, trials = ones.shape, ones.ravel(), (ones + zeros).ravel()

    def evaluate(log_odds: Array) -> tuple[float, Array]:
        logp = successes @ log_odds - trials @ np.logaddexp(0.0, log_odds)
        return logp, successes - trials * special.expit(log_odds)

    def parameters(vectors: Array) -> Parameters:
        return {name: special.expit(vectors).reshape(vectors.shape[:-1] + shape)}

    return FastDensity(np.log(ones / zeros).ravel(), evaluate, parameters)


def gamma(name: str, events: Array, exposure: Array) -> FastDensity:
    """Over the log rates."""
    shape, events, exposure = events.shape, events.ravel(), exposure.ravel()

    def evaluate(log_rates: Array) -> tuple[float, Array]:
        expected = exposure * np.exp(log_rates)
        return events @ log_rates - expected.sum(), events - expected

    def parameters(vectors: Array) -> Parameters:
        return {name: np.exp(vectors).reshape(vectors.shape[:-1] + shape)}

    return FastDensity(np.log(events / exposure), evaluate, parameters)


def normal_gamma(posterior: NormalGamma) -> FastDensity:
    """Over log tau, and then mu."""
    centre, kappa = posterior.centre.ravel(), posterior.kappa.ravel()
    powers, scatter = (posterior.freedom.ravel() + 1) / 2, posterior.scatter.ravel()
    size = len(centre)

    def evaluate(vector: Array) -> tuple[float, Array]:
        log_tau, gap = vector[:size], centre - vector[size:]
        tau, pull = np.exp(log_tau), kappa * gap
        squares = tau * (scatter + pull * gap) / 2
        return powers @ log_tau - squares.sum(), np.concatenate([powers - squares, tau * pull])

    def parameters(vectors: Array) -> Parameters:
        shape = vectors.shape[:-1] + posterior.centre.shape
        log_tau, mu = vectors[..., :size].reshape(shape), vectors[..., size:].reshape(shape)
        return {"mu": mu, "tau": np.exp(log_tau)}

    return FastDensity(np.append(np.zeros(size), centre), evaluate, parameters)


def normal_wishart(posterior: NormalWishart, guide: Array) -> FastDensity:
    """Over the free entries of triangles T, and then mu G, where precision = G T T' G'.

    G is the `guide` of the transforms in `matrix_distributions`.
    """
    (groups, d, _), classes = posterior.scatter.shape, len(posterior.centre)
    members = classes // groups  # the classes that share each precision
    centre = (posterior.centre @ guide).reshape(groups, members, d)
    kappa, scatter = (
        posterior.kappa.reshape(groups, members, 1),
        guide.T @ posterior.scatter @ guide,
    )
    # Of T's diagonal: from the Wishart, from each mean's normal, and from the Jacobian.
    powers = (posterior.freedom[:, None] + members - np.arange(d)).ravel()

    # Each triangle has the logarithms of its diagonal, and then sqrt(d) times what lies below.
    rows, columns = np.hstack([np.diag_indices(d), np.tril_indices(d, -1)])
    cells = (np.arange(groups)[:, None] * d * d + rows * d + columns).ravel()
    diagonal, size = np.flatnonzero(np.tile(rows == columns, groups)), len(cells)
    unit = 1 / np.sqrt(d)

    def evaluate(vector: Array) -> tuple[float, Array]:
        logs, entries = vector[diagonal], vector[:size] * unit
        entries[diagonal] = scales = np.exp(logs)
        triangles = np.zeros(scatter.shape)
        triangles.put(cells, entries)
        gaps = centre - vector[size:].reshape(centre.shape)
        pulls = kappa * (gaps @ triangles)
        spread = scatter @ triangles + gaps.mT @ pulls
        by_entry = spread.take(cells)
        gradient = np.concatenate([by_entry * -unit, (pulls @ triangles.mT).ravel()])
        gradient[diagonal] = powers - by_entry[diagonal] * scales
        return powers @ logs - entries @ by_entry / 2, gradient

    def parameters(vectors: Array) -> Parameters:
        leading, triangles = vectors.shape[:-1], np.zeros((*vectors.shape[:-1], scatter.size))
        triangles[..., cells] = vectors[..., :size] * unit
        triangles[..., cells[diagonal]] = np.exp(vectors[..., diagonal])
        triangles = triangles.reshape(leading + scatter.shape)
        precision = np.empty(triangles.shape)
        for draw in np.ndindex(leading[:1]):  # a chain at a time, which takes less memory
            factors = guide @ triangles[draw]
            precision[draw] = factors @ factors.mT
        mu = vectors[..., size:].reshape(*leading, classes, d) @ np.linalg.inv(guide)
        return {"mu": mu, "precision": precision}

    return FastDensity(np.append(np.zeros(size), centre), evaluate, parameters)
