"""Draws of new rows' class probabilities, from any model's posterior."""

from functools import cache
from typing import Any

import numpy as np

from bayesclf._core import limits
from bayesclf._core.errors import quietly
from bayesclf._core.numerics import Array, Matrix, log_normalise, log_sum_exp
from bayesclf._core.resampling import resample_counts
from bayesclf._data.design.sparse_features import SparseFeatures, rows_to_score
from bayesclf._data.lazy import column_ranges, row_numbers, split_missing
from bayesclf._data.probabilities import prevalence_shift
from bayesclf._data.source import Source
from bayesclf._inference.capabilities import DrawsGivenRow, UpdatesByRow, is_generative
from bayesclf._inference.fit import AnyFit, Fit
from bayesclf._inference.posterior import ExactPosterior, Posterior
from bayesclf._inference.predictive.linear_draws import LinearDraws
from bayesclf._inference.predictive.probabilities import (
    checked_table,
    closed_form_scores,
    one_vs_rest_scores,
)
from bayesclf._inference.predictive.unknown_cells import UnknownCells
from bayesclf._inference.protocol import Model, Parameters
from bayesclf.decision._uncertainty import (
    DrawSource,
    Intervals,
    RowDraws,
    Shortcut,
    is_long_work,
    with_mean,
)

_REDRAW_BELOW = 0.1  # effective draws for each draw
_FARTHEST_UPDATE = 1e100  # its square must stay finite
_HARMLESS_SCORE = 100  # its exponential is far from overflow and from underflow


def draw_source(fit: AnyFit, source: Source, prevalence: Any) -> DrawSource:
    log_shift = None
    if prevalence is not None:
        log_shift = prevalence_shift(prevalence, fit.classes, fit.class_proportions)
    with quietly():  # the mean probabilities have given any warning
        table = fit.members[0].table(source)
    shown = fit.members[0].settings.shows_progress
    if len(fit.members) == 1:
        return _of_one_model(fit.members[0], table, log_shift)._replace(shows_progress=shown)
    members = [_of_one_model(member, table, None) for member in fit.members]

    def draws(rows: slice) -> RowDraws:
        # Weighting each draw by the sum of its raw scores makes the mean `predict_proba`.
        parts = [member.draws(rows) for member in members]
        raw = one_vs_rest_scores([part.log_p for part in parts])
        ess = np.min([part.ess for part in parts], axis=0)
        return RowDraws.from_scores(raw if log_shift is None else raw + log_shift, ess)

    numbers = members[0].numbers_per_row + 3 * len(members)
    return DrawSource(members[0].shape, numbers, draws, shows_progress=shown)


def intervals_in_one_pass(fit: Fit, source: Source, prob: float) -> Intervals | None:
    """For long work in which the plain mean of the draws is `predict_proba`, and need not wait."""
    if is_generative(fit.model) or not is_long_work(fit.posterior.size, len(source.index)):
        return None
    with quietly():
        if column_ranges(fit.table(source)).has_missing[fit.design.needed].any():
            return None
    draws = _of_one_model(fit, checked_table(fit, source), None)
    draws = draws._replace(shows_progress=fit.settings.shows_progress)
    return draws.intervals(source.index, len(fit.classes), prob)


def _of_one_model(fit: Fit, table: Matrix, log_shift: Array | None) -> DrawSource:
    model, posterior, x = fit.model, fit.posterior, fit.design.matrix(table)
    exact = posterior if isinstance(posterior, ExactPosterior) else None
    if exact and isinstance(model, DrawsGivenRow):
        return _given_each_row(model, exact, x, log_shift)
    draws = _with_known_prior(posterior.pooled, posterior, log_shift)
    scorer = cache(lambda: model.scorer(draws, with_common=False))
    ess, unknown = posterior.size * posterior.efficiency, UnknownCells.of(fit, table)
    is_weighted = is_generative(model) or log_shift is not None or posterior.size == 1
    linear = (
        None if is_weighted or isinstance(x, SparseFeatures) else LinearDraws.of(model, posterior)
    )
    least_ess = _REDRAW_BELOW * exact.size if exact else 0.0
    if linear is None:
        scorer()  # before threads would each make their own

    def shifted(scores: Array) -> Array:
        return scores if log_shift is None else scores + log_shift

    def some_rows(rows: slice) -> RowDraws:
        block = rows_to_score(x, rows)
        scores = scorer()(block).relative
        if is_weighted:
            found = RowDraws.from_scores(shifted(scores), ess)
        else:
            found = RowDraws(scores, np.full(block.shape[0], ess))
        if exact:
            for row in np.flatnonzero(found.ess < least_ess):
                if (fresh := _redraw(model, exact, block[row : row + 1], log_shift)) is not None:
                    found.log_p[:, row], found.ess[row] = fresh, exact.size
        if unknown and len(at := np.flatnonzero(unknown.rows[rows])):
            own = shifted(scores[:, at])
            changes = unknown.changes(np.arange(*rows.indices(x.shape[0]))[at], x)
            log_mean = log_normalise(log_sum_exp(own, axis=0))
            found.log_p[:, at] = with_mean(own + changes, log_mean)
        return found

    def joint(rows: slice) -> Array | None:
        if unknown and unknown.rows[rows].any():
            return None
        if linear:
            return linear.odds(x[rows])
        return _exponentials(shifted(scorer()(rows_to_score(x, rows)).relative))

    numbers = 2 * model.classes + int(row_numbers(x)) // posterior.size
    shortcut = Shortcut(joint, ess, is_weighted, least_ess)
    return DrawSource(posterior.shape, numbers, some_rows, shortcut)


def _exponentials(scores: Array) -> Array | None:
    """Of log scores, in their place, as (class, row, draw) and up to a factor for each row."""
    joint = np.require(scores.T, float, ["C_CONTIGUOUS", "WRITEABLE"])
    top = joint.max(axis=2).max(axis=0)
    if not np.isfinite(top).all():
        return None
    if np.abs(top).max() > _HARMLESS_SCORE:
        joint -= top[:, None]
    return np.exp(joint, out=joint)


def _given_each_row(
    model: Any, posterior: ExactPosterior, x: Matrix, log_shift: Array | None
) -> DrawSource:
    conjugate = posterior.conjugate
    score = model.given_row(conjugate, posterior.size, posterior.seed)
    proportions = None if log_shift is None else conjugate.class_proportions * np.exp(log_shift)

    def scores(rows: slice) -> Array:
        block = x[rows]
        joint = closed_form_scores(model, conjugate, block)
        p = np.exp(log_normalise(joint if log_shift is None else joint + log_shift))
        return score(block, p, proportions)

    def some_rows(rows: slice) -> RowDraws:
        log_p = log_normalise(scores(rows))
        return RowDraws(log_p, np.full(log_p.shape[1], posterior.size))

    def joint(rows: slice) -> Array:
        by_class = scores(rows).T
        by_class -= by_class.max(axis=0)
        return np.exp(by_class, out=by_class)

    limits.DRAWN_NUMBERS.check(posterior.size * model.classes * (10 + x.shape[1]), "One row")
    return DrawSource(
        posterior.shape, score.numbers_per_row, some_rows, Shortcut(joint, posterior.size)
    )


def _redraw(
    model: Model, posterior: ExactPosterior, x: Matrix, log_shift: Array | None
) -> Array | None:
    """Log probabilities (draw, class) of one row, from the posterior given its features.

    That is a mixture over k, with weights p(k | x), of the posteriors that the row (x, k) updates.
    """
    if not isinstance(model, UpdatesByRow) or abs(split_missing(x)[0]).max() > _FARTHEST_UPDATE:
        return None
    rng, shift = np.random.default_rng([posterior.seed, 0]), 0.0 if log_shift is None else log_shift
    p = np.exp(log_normalise(posterior.conjugate.log_predictive(x)[0] + shift))
    parts = []
    for k, count in enumerate(resample_counts(p, posterior.size)):
        if not count:
            continue
        updated = model.with_row(posterior.conjugate, x, k)
        draws = _with_known_prior(updated.draw(rng, count), posterior, log_shift)
        parts.append(model.scorer(draws)(x).relative[:, 0] + shift)
    return log_normalise(rng.permutation(np.concatenate(parts)))


def _with_known_prior(
    draws: Parameters, posterior: Posterior, log_shift: Array | None
) -> Parameters:
    """A given prevalence is certain, so the doubt in the fitted class prior must not remain."""
    if log_shift is None or "class_prior" not in draws:
        return draws
    certain = np.broadcast_to(posterior.class_proportions, draws["class_prior"].shape)
    return {**draws, "class_prior": certain}
