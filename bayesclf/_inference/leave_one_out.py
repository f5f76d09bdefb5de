"""Leave-one-out class probabilities, p(k | x_i, the other rows), for one posterior.

Leaving row i out divides the posterior by that row's likelihood: p(y_i | x_i) for a discriminative
model, but p(x_i, y_i) for a generative one. The reweighted scores are then normalised over the
classes, which puts both kinds of model on the scale of log p(y | x).

A row that counts w times is left out once, or wholly if w < 1. The prior keeps the scale that it
took from all the rows.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from bayesclf._core.compat import pareto_smooth
from bayesclf._core.numerics import Array, batches, log_normalise, log_sum_exp
from bayesclf._core.resampling import MOST_PARETO_K
from bayesclf._data.rows import Rows
from bayesclf._inference.posterior import Posterior
from bayesclf._inference.predictive.probabilities import closed_form_scores, mean_scores
from bayesclf._inference.protocol import Conjugate, Model

_TRACE = 1e-9


class LeftOut(NamedTuple):
    log_p: Array  # (row, class); NaN where the other rows leave no proper posterior
    pareto_k: Array  # (row,); NaN where no importance sampling was tried
    together: Array  # (row,): how many rows its refit left out; 0 if it had none


def leave_one_out(
    model: Model,
    posterior: Posterior,
    rows: Rows,
    index: pd.Index,
    refit: Callable[[Rows], Posterior],
    max_refits: int,
) -> LeftOut:
    """In closed form, or by Pareto-smoothed importance sampling and refits where that fails."""
    size = len(rows.y)
    together = np.zeros(size, dtype=int)
    if posterior.conjugate:
        scores = closed_form(model, posterior.conjugate, rows)
        return LeftOut(log_normalise(scores), np.full(size, np.nan), together)
    scores, pareto_k = _reweigh(model, posterior, rows)
    if max_refits and (conjugate := model.conjugate(rows)):
        # The draws are of this same posterior, so every row can be refitted at no cost.
        return LeftOut(log_normalise(closed_form(model, conjugate, rows)), pareto_k, together + 1)
    bad = np.flatnonzero(unreliable(pareto_k, posterior.size))
    # Dealing the rows out class by class keeps each group's classes mixed.
    bad = bad[np.argsort(rows.y[bad], kind="stable")]
    for first in range(min(len(bad), max_refits)):
        group = bad[first::max_refits]
        weights = rows.weights.copy()
        weights[group] -= amounts(rows.weights)[group]
        # A class must not vanish with its last row.
        weights[(np.bincount(rows.y, weights) == 0)[rows.y]] = _TRACE
        rest = replace(rows, weights=weights).subset(weights > 0)
        scores[group] = mean_scores(model, refit(rest), rows.x[group], index[group])[0]
        together[group] = len(group)
    return LeftOut(log_normalise(scores), pareto_k, together)


def _reweigh(model: Model, posterior: Posterior, rows: Rows) -> tuple[Array, Array]:
    """Log scores (row, class) under each row's importance weights, and their Pareto k (row,)."""
    scores, pareto_k = np.empty((len(rows.y), model.classes)), np.empty(len(rows.y))
    score, powers = model.scorer(posterior.pooled), amounts(rows.weights)
    for batch in batches(len(rows.y), posterior.size * model.numbers_per_row(rows.x)):
        by_draw = score(rows.x[batch]).relative
        own = by_draw[:, np.arange(by_draw.shape[1]), rows.y[batch]]
        log_weights, pareto_k[batch] = pareto_smooth((-powers[batch] * own).T)
        scores[batch] = log_sum_exp(by_draw + log_weights.T[..., None], axis=0)
    return scores, pareto_k


def unreliable(pareto_k: Array, draws: int) -> Array:
    """Fewer draws can bear only a lighter tail."""
    return pareto_k > min(MOST_PARETO_K, 1 - 1 / np.log10(max(draws, 2)))


def amounts(weights: Array) -> Array:
    """How much of each row is left out."""
    return np.minimum(weights, 1.0)


def closed_form(model: Model, conjugate: Conjugate, rows: Rows) -> Array:
    """Log scores (row, class) of training rows, each taken out of the conjugate posterior."""
    removed = np.eye(model.classes)[rows.y] * amounts(rows.weights)[:, None]
    return closed_form_scores(model, conjugate, rows.x, removed)
