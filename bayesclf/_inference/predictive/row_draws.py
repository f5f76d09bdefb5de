"""Draws of new rows' class probabilities, from any model's posterior."""

import numpy as np

from bayesclf._core import limits
from bayesclf._core.numerics import Array, Matrix, log_normalise
from bayesclf._core.resampling import copies
from bayesclf._data.lazy import row_numbers, split_missing
from bayesclf._inference.posterior import ExactPosterior, Posterior
from bayesclf._inference.predictive.probabilities import closed_form_scores
from bayesclf._inference.protocol import Model, Parameters
from bayesclf.decision._uncertainty import Drawer, RowDraws

_REDRAW_BELOW = 0.1  # effective draws for each draw
_FARTHEST_UPDATE = 1e100  # its square must stay finite


def drawer(model: Model, posterior: Posterior, x: Matrix, log_shift: Array | None) -> Drawer:
    """Draws of the rows' probabilities; `log_shift` (class,) changes the prevalence."""
    exact = posterior if isinstance(posterior, ExactPosterior) else None
    if exact and (direct := _exact_drawer(model, exact, x, log_shift)):
        return direct
    draws = _with_shares(posterior.pooled, posterior, log_shift)
    score, ess = model.scorer(draws, offsets=False), posterior.size * posterior.efficiency
    x_per_draw = int(row_numbers(x)) // posterior.size

    def some_rows(rows: slice) -> RowDraws:
        block = x[rows]
        scores = score(block).relative
        if not model.generative and log_shift is None and posterior.size > 1:
            return RowDraws(scores, np.full(block.shape[0], ess))
        found = RowDraws.from_scores(scores if log_shift is None else scores + log_shift, ess)
        if exact:
            for row in np.flatnonzero(found.ess < _REDRAW_BELOW * exact.size):
                if (fresh := _redraw(model, exact, block[row : row + 1], log_shift)) is not None:
                    found.log_p[:, row], found.ess[row] = fresh, exact.size
        return found

    return Drawer(posterior.shape, 2 * model.classes + x_per_draw, some_rows)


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

    limits.DRAWN_NUMBERS.check(posterior.size * model.classes * (10 + x.shape[1]), "One row")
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
