"""Draws of new rows' class probabilities, from any model's posterior."""

from typing import Any

import numpy as np

from bayesclf._core import limits
from bayesclf._core.errors import quietly
from bayesclf._core.numerics import Array, Matrix, log_normalise, log_sum_exp
from bayesclf._core.resampling import resample_counts
from bayesclf._data.design.sparse_features import rows_to_score
from bayesclf._data.lazy import row_numbers, split_missing
from bayesclf._data.probabilities import prevalence_shift
from bayesclf._data.source import Source
from bayesclf._inference.capabilities import DrawsGivenRow, UpdatesByRow, is_generative
from bayesclf._inference.fit import AnyFit, Fit
from bayesclf._inference.posterior import ExactPosterior, Posterior
from bayesclf._inference.predictive.probabilities import closed_form_scores, one_vs_rest_scores
from bayesclf._inference.predictive.unknown_cells import UnknownCells
from bayesclf._inference.protocol import Model, Parameters
from bayesclf.decision._uncertainty import DrawSource, RowDraws, with_mean

_REDRAW_BELOW = 0.1  # effective draws for each draw
_FARTHEST_UPDATE = 1e100  # its square must stay finite


def draw_source(fit: AnyFit, source: Source, prevalence: Any) -> DrawSource:
    log_shift = None
    if prevalence is not None:
        log_shift = prevalence_shift(prevalence, fit.classes, fit.class_proportions)
    with quietly():  # the mean probabilities have given any warning
        table = fit.members[0].table(source)
    if len(fit.members) == 1:
        return _of_one_model(fit.members[0], table, log_shift)
    members = [_of_one_model(member, table, None) for member in fit.members]

    def draws(rows: slice) -> RowDraws:
        # Weighting each draw by the sum of its raw scores makes the mean `predict_proba`.
        parts = [member.draws(rows) for member in members]
        raw = one_vs_rest_scores([part.log_p for part in parts])
        ess = np.min([part.ess for part in parts], axis=0)
        return RowDraws.from_scores(raw if log_shift is None else raw + log_shift, ess)

    return DrawSource(members[0].shape, members[0].numbers_per_row + 3 * len(members), draws)


def _of_one_model(fit: Fit, table: Matrix, log_shift: Array | None) -> DrawSource:
    model, posterior, x = fit.model, fit.posterior, fit.design.matrix(table)
    exact = posterior if isinstance(posterior, ExactPosterior) else None
    if exact and isinstance(model, DrawsGivenRow):
        return _given_each_row(model, exact, x, log_shift)
    draws = _with_known_prior(posterior.pooled, posterior, log_shift)
    score, ess = model.scorer(draws, with_common=False), posterior.size * posterior.efficiency
    x_per_draw = int(row_numbers(x)) // posterior.size

    unknown = UnknownCells.of(fit, table)

    def some_rows(rows: slice) -> RowDraws:
        block = rows_to_score(x, rows)
        scores = score(block).relative
        found = as_filled_in(block, scores)
        if unknown and len(at := np.flatnonzero(unknown.rows[rows])):
            own = scores[:, at] if log_shift is None else scores[:, at] + log_shift
            changes = unknown.changes(np.arange(*rows.indices(x.shape[0]))[at], x)
            log_mean = log_normalise(log_sum_exp(own, axis=0))
            found.log_p[:, at] = with_mean(own + changes, log_mean)
        return found

    def as_filled_in(block: Matrix, scores: Array) -> RowDraws:
        if not is_generative(model) and log_shift is None and posterior.size > 1:
            return RowDraws(scores, np.full(block.shape[0], ess))
        found = RowDraws.from_scores(scores if log_shift is None else scores + log_shift, ess)
        if exact:
            for row in np.flatnonzero(found.ess < _REDRAW_BELOW * exact.size):
                if (fresh := _redraw(model, exact, block[row : row + 1], log_shift)) is not None:
                    found.log_p[:, row], found.ess[row] = fresh, exact.size
        return found

    return DrawSource(posterior.shape, 2 * model.classes + x_per_draw, some_rows)


def _given_each_row(
    model: Any, posterior: ExactPosterior, x: Matrix, log_shift: Array | None
) -> DrawSource:
    conjugate = posterior.conjugate
    score = model.given_row(conjugate, posterior.size, posterior.seed)
    proportions = None if log_shift is None else conjugate.class_proportions * np.exp(log_shift)

    def some_rows(rows: slice) -> RowDraws:
        joint = closed_form_scores(model, conjugate, x[rows])
        p = np.exp(log_normalise(joint if log_shift is None else joint + log_shift))
        log_p = log_normalise(score(x[rows], p, proportions))
        return RowDraws(log_p, np.full(len(p), posterior.size))

    limits.DRAWN_NUMBERS.check(posterior.size * model.classes * (10 + x.shape[1]), "One row")
    return DrawSource(posterior.shape, model.classes * (3 + model.classes), some_rows)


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
