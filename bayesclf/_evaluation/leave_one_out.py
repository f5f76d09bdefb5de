"""Leave-one-out class probabilities, p(k | x_i, the other rows), for a posterior.

Leaving row i out divides the posterior by that row's likelihood: p(y_i | x_i) for a discriminative
model, but p(x_i, y_i) for a generative one. The reweighted scores are then normalised over the
classes, which puts both kinds of model on the scale of log p(y | x).

A row that counts w times is left out once, or wholly if w < 1. The prior keeps the scale that it
took from all the rows.
"""

from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from bayesclf._core import progress
from bayesclf._core.compat import pareto_smooth
from bayesclf._core.errors import BayesclfError
from bayesclf._core.numerics import Array, batches, log_normalise, log_sum_exp
from bayesclf._core.resampling import MOST_PARETO_K
from bayesclf._data.rows import Rows
from bayesclf._data.training import Observed
from bayesclf._inference.capabilities import Conjugate, is_generative, numbers_per_row
from bayesclf._inference.diagnostics import diagnose_resampling
from bayesclf._inference.fit import AnyFit, Fit
from bayesclf._inference.fitting import refit, training_rows
from bayesclf._inference.posterior import Posterior
from bayesclf._inference.predictive import probabilities
from bayesclf.priors import Horseshoe

_TRACE = 1e-9


class LeftOut(NamedTuple):
    log_p: Array  # (row, class); NaN where the other rows leave no proper posterior
    pareto_k: Array  # (row,); NaN where no importance sampling was tried
    together: Array  # (row,): how many rows its refit left out; 0 if it had none


def leave_one_out(fit: AnyFit, observed: Observed, max_refits: int) -> LeftOut:
    """For the training rows; any others are refused."""
    parts = [_of_one_model(member, task, max_refits) for member, task in fit.tasks(observed)]
    if len(parts) == 1:
        return parts[0]
    log_p, pareto_k, together = map(np.array, zip(*parts, strict=True))
    return LeftOut(log_normalise(log_p[..., 1].T), pareto_k.max(axis=0), together.max(axis=0))


def _of_one_model(fit: Fit, observed: Observed, max_refits: int) -> LeftOut:
    """In closed form, or by Pareto-smoothed importance sampling and refits where that fails."""
    model, posterior, rows = fit.model, fit.posterior, training_rows(fit, observed)
    together = np.zeros(len(rows.y), dtype=int)
    if posterior.conjugate:
        scores = probabilities.left_out_scores(model, posterior.conjugate, rows)
        return LeftOut(log_normalise(scores), np.full(len(rows.y), np.nan), together)
    scores, pareto_k = _reweigh(fit, rows)
    if posterior.method == "imported":  # a refit might have another prior than these draws had
        return LeftOut(log_normalise(scores), pareto_k, together)
    if max_refits and isinstance(model, Conjugate) and (conjugate := model.conjugate(rows)):
        # The draws are of this same posterior, so every row can be refitted at no cost.
        scores = probabilities.left_out_scores(fit.model, conjugate, rows)
        return LeftOut(log_normalise(scores), pareto_k, together + 1)
    bad = np.flatnonzero(unreliable(pareto_k, posterior.size))
    # Dealing the rows out class by class keeps each group's classes mixed.
    bad = bad[np.argsort(rows.y[bad], kind="stable")]
    refits, wanted = min(len(bad), max_refits), fit.settings.shows_progress
    with progress.bar("Leaving rows out", "refits", refits, wanted=wanted) as advance:
        for first in range(refits):
            group = bad[first::max_refits]
            weights = rows.weights.copy()
            weights[group] -= probabilities.left_out_weights(rows.weights)[group]
            # A class must not vanish with its last row.
            weights[(np.bincount(rows.y, weights) == 0)[rows.y]] = _TRACE
            rest = replace(rows, weights=weights).subset(weights > 0)
            x, index = rows.x[group], observed.source.index[group]
            scores[group] = probabilities.mean_scores(model, _refit_for_loo(fit, rest), x, index)[0]
            together[group] = len(group)
            advance(1)
    return LeftOut(log_normalise(scores), pareto_k, together)


def _refit_for_loo(fit: Fit, rest: Rows) -> Posterior:
    near_normal = not (is_generative(fit.model) or isinstance(fit.model.prior, Horseshoe))
    if fit.posterior.method == "mcmc" and near_normal:
        # Where Laplace's method passes its checks, it reaches the same posterior far sooner.
        with suppress(BayesclfError):
            quick = refit(fit, rest, "laplace").posterior
            if diagnose_resampling(quick.statistics).ok:
                return quick
    return refit(fit, rest).posterior


def _reweigh(fit: Fit, rows: Rows) -> tuple[Array, Array]:
    """Log scores (row, class) under each row's importance weights, and their Pareto k (row,)."""
    model, posterior = fit.model, fit.posterior
    scores, pareto_k = np.empty((len(rows.y), model.classes)), np.empty(len(rows.y))
    score, powers = model.scorer(posterior.pooled), probabilities.left_out_weights(rows.weights)
    for batch in batches(len(rows.y), posterior.size * numbers_per_row(model, rows.x)):
        by_draw = score(rows.x[batch]).relative
        own = by_draw[:, np.arange(by_draw.shape[1]), rows.y[batch]]
        log_weights, pareto_k[batch] = pareto_smooth((-powers[batch] * own).T)
        scores[batch] = log_sum_exp(by_draw + log_weights.T[..., None], axis=0)
    return scores, pareto_k


def unreliable(pareto_k: Array, draws: int) -> Array:
    """Fewer draws can bear only a lighter tail."""
    return pareto_k > min(MOST_PARETO_K, 1 - 1 / np.log10(max(draws, 2)))
