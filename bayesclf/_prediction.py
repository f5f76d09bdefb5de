"""The posterior predictive distribution, for any model."""

import numpy as np
import pandas as pd

from bayesclf import _limits
from bayesclf._data.labels import places
from bayesclf._data.rows import split_missing
from bayesclf._errors import warn
from bayesclf._numerics import Array, Matrix, batches, log_normalise, log_sum_exp
from bayesclf._posterior import ExactPosterior, Posterior
from bayesclf._protocol import Conjugate, Model, Parameters
from bayesclf._resampling import copies, effective_size
from bayesclf._uncertainty import Drawer, RowDraws, too_few

_REDRAW_BELOW = 0.1  # effective draws for each draw
_FARTHEST_UPDATE = 1e100  # its square must stay finite


def mean_scores(
    model: Model, posterior: Posterior, x: Matrix, index: pd.Index | None = None
) -> tuple[Array, Array]:
    """The log of the scores averaged over draws, as relative (row, class) and offset (row,).

    For a generative model that is the average of p(x, k), which is normalised only afterwards:
    draws that explain x well must count for more. Averaging p(k | x) would miss that. Given the
    rows' `index`, it warns of those whose average rests on a few draws.
    """
    if posterior.conjugate:
        return closed_form_scores(model, posterior.conjugate, x), model.log_constant(x)
    rows = x.shape[0]
    relative, offset, ess = np.empty((rows, model.classes)), np.empty(rows), np.ones(rows)
    score = model.scorer(posterior.pooled)
    for batch in batches(rows, posterior.size * model.numbers_per_row(x)):
        by_draw, offset[batch] = score(x[batch])
        if posterior.size == 1:
            relative[batch] = by_draw[0]
            continue
        relative[batch] = log_sum_exp(by_draw, axis=0)
        if model.generative:
            ess[batch] = effective_size(
                np.exp(by_draw - by_draw.max(axis=(0, 2))[:, None]).sum(2).T
            )
    if index is not None and model.generative and (poor := too_few(ess, posterior.size)).any():
        warn(
            f"The prediction for {places(index, poor)} rests on only a few draws, since no other "
            'explains such features, and may be far off. method="exact" needs no draws.'
        )
    return relative, offset - np.log(posterior.size)


def drawer(model: Model, posterior: Posterior, x: Matrix, log_shift: Array | None) -> Drawer:
    """Draws of the rows' probabilities; `log_shift` (class,) changes the prevalence."""
    if isinstance(posterior, ExactPosterior) and (
        exact := _exact_drawer(model, posterior, x, log_shift)
    ):
        return exact
    draws = _with_shares(posterior.pooled, posterior, log_shift)
    score, ess = model.scorer(draws), posterior.size * posterior.efficiency

    def some_rows(rows: slice) -> RowDraws:
        scores = score(x[rows]).relative
        found = RowDraws.from_scores(scores if log_shift is None else scores + log_shift, ess)
        if isinstance(posterior, ExactPosterior):
            for row in np.flatnonzero(found.ess < _REDRAW_BELOW * posterior.size):
                exact = _redraw(model, posterior, x[rows][row : row + 1], log_shift)
                if exact is not None:
                    found.log_p[:, row], found.ess[row] = exact, posterior.size
        return found

    return Drawer(posterior.shape, model.numbers_per_row(x), some_rows)


def _exact_drawer(
    model: Model, posterior: ExactPosterior, x: Matrix, log_shift: Array | None
) -> Drawer | None:
    conjugate = posterior.conjugate
    if (score := model.given_row(conjugate, posterior.size, posterior.seed)) is None:
        return None
    shares = None if log_shift is None else conjugate.class_shares * np.exp(log_shift)

    def some_rows(rows: slice) -> RowDraws:
        joint = closed_form_scores(model, conjugate, x[rows])
        p = np.exp(log_normalise(joint if log_shift is None else joint + log_shift))
        return RowDraws(log_normalise(score(x[rows], p, shares)), np.full(len(p), posterior.size))

    _limits.DRAWN_NUMBERS.check(posterior.size * model.classes * (10 + x.shape[1]), "One row")
    return Drawer(posterior.shape, model.classes * (3 + model.classes), some_rows)


def _redraw(
    model: Model, posterior: ExactPosterior, x: Matrix, log_shift: Array | None
) -> Array | None:
    """Log probabilities (draw, class) of one row, from the posterior given its features.

    That is a mixture over k, with weights p(k | x), of the posteriors that the row (x, k) updates.
    """
    if abs(split_missing(x)[0]).max() > _FARTHEST_UPDATE:
        return None
    rng, shift = np.random.default_rng([posterior.seed, 0]), 0.0 if log_shift is None else log_shift
    p = np.exp(log_normalise(posterior.conjugate.log_predictive(x)[0] + shift))
    parts = []
    for k, count in enumerate(copies(p, posterior.size)):
        if not count:
            continue
        if (updated := model.with_row(posterior.conjugate, x, k)) is None:
            return None
        draws = _with_shares(updated.draw(rng, count), posterior, log_shift)
        parts.append(model.scorer(draws)(x).relative[:, 0] + shift)
    return log_normalise(rng.permutation(np.concatenate(parts)))


def _with_shares(draws: Parameters, posterior: Posterior, log_shift: Array | None) -> Parameters:
    """A given prevalence is certain, so the doubt in the fitted class prior must not remain."""
    if log_shift is None or "class_prior" not in draws:
        return draws
    certain = np.broadcast_to(posterior.class_shares, draws["class_prior"].shape)
    return {**draws, "class_prior": certain}


def closed_form_scores(
    model: Model, conjugate: Conjugate, x: Matrix, removed: Array | None = None
) -> Array:
    """`Conjugate.log_predictive`, a batch at a time."""
    scores = np.empty((x.shape[0], model.classes))
    for batch in batches(len(scores), model.numbers_per_row(x)):
        part = None if removed is None else removed[batch]
        scores[batch] = conjugate.log_predictive(x[batch], part)
    return scores


def class_log_probabilities(scores: Array, shares: Array, index: pd.Index) -> Array:
    """Normalise log scores (row, class); a row that every class rules out gets `shares`."""
    impossible = np.isneginf(scores).all(axis=1)
    if impossible.any():
        warn(
            f"Every class gives probability zero to {places(index, impossible)}, so the class "
            "prior is used there. Fit with a prior or with smoothing to score such rows."
        )
        scores = np.where(impossible[:, None], np.log(shares), scores)
    return log_normalise(scores)
