"""Log scores of normal classes.

Multiplied out, a score is a polynomial in the row, and all classes and draws take one matrix
product. That serves complete rows near the data. The others are scored from their residuals.
"""

from collections.abc import Callable
from functools import cache

import numpy as np

from bayesclf._core.numerics import LOG_2PI, Array, batches, products_with_draws
from bayesclf._inference.protocol import Scorer, Scores
from bayesclf._models.shared.far_rows import careful_scores
from bayesclf._models.shared.missing_cells import fill_missing, missing_patterns

# Terms of this size cancel to within about 1e-10.
_LARGEST_TERM = 1e6
_FEW_PRODUCTS = 1_000  # which are not worth a loop


def full_scorer(class_prior: Array, mu: Array, precision: Array, with_common: bool) -> Scorer:
    """For class_prior (draw, class), mu (draw, class, d) and precision (draw, group, d, d)."""
    draws, groups, d, _ = precision.shape
    root = np.linalg.cholesky(precision)
    base = np.log(class_prior) + np.log(np.diagonal(root, axis1=-2, axis2=-1)).sum(axis=-1)
    slopes = (mu[..., None, :] @ precision)[..., 0, :]
    linear = products_with_draws(slopes, base - ((slopes * mu).sum(axis=-1) + d * LOG_2PI) / 2)
    quadratic = cache(lambda: _quadratic_forms(precision))

    def polynomial(x: Array) -> Array:
        scores = linear(x)
        if with_common or draws * groups > 1:
            scores += quadratic()(x)
        return scores

    def careful(x: Array) -> Scores:
        missing = np.isnan(x)
        patterns = list(missing_patterns(missing, precision))
        terms = base[..., None] - (~missing).sum(axis=1) * LOG_2PI / 2
        for some in patterns:
            terms[..., some.rows] += some.log_determinant / 2

        def whiten(residual: Array, rows: Array | slice) -> Array:
            if patterns:
                residual = residual * ~missing[rows] * np.ones((draws, groups, 1, 1))
                every_row = isinstance(rows, slice)
                own = patterns if every_row else missing_patterns(missing[rows], precision)
                for some in own:
                    fill_missing(residual, precision, some)
            return residual @ root

        return careful_scores(np.where(missing, 0.0, x), mu, whiten, terms)

    accurate = polynomial_is_accurate(mu, np.diagonal(precision, axis1=-2, axis2=-1))

    def score(x: Array) -> Scores:
        relative, odd = _try(polynomial if accurate else None, x, mu.shape[:2])
        common = np.zeros(len(x))
        if not len(odd):
            return Scores(relative, common)
        most_missing = int(np.isnan(x[odd]).sum(axis=1).max(initial=0))
        for batch in batches(len(odd), mu.size + draws * groups * most_missing**2):
            relative[:, odd[batch]], common[odd[batch]] = careful(x[odd[batch]])
        return Scores(relative, common)

    return score


def diagonal_scorer(
    class_prior: Array, mu: Array, tau: Array
) -> Callable[[Array, Array | None], Scores]:
    """For means and precisions (draw, class, d); it adds any other terms (draw, class, row)."""
    root, log_prior = np.sqrt(tau), np.log(class_prior)
    log_scale = np.log(root) - LOG_2PI / 2
    constant = log_prior + (log_scale - tau * mu**2 / 2).sum(axis=-1)
    of_powers = products_with_draws(np.concatenate([tau * mu, -tau / 2], axis=-1), constant)
    accurate = polynomial_is_accurate(mu, tau)

    def polynomial(x: Array) -> Array:
        powers = np.empty((2, x.shape[1], len(x)))
        powers[0] = x.T
        np.square(powers[0], out=powers[1])
        return of_powers(powers.reshape(2 * x.shape[1], len(x)).T)

    def careful(x: Array, terms: Array) -> Scores:
        seen = ~np.isnan(x)

        def whiten(residual: Array, rows: Array | slice) -> Array:
            whitened = residual * root[:, :, None]
            return whitened if seen.all() else whitened * seen[rows]

        return careful_scores(np.where(seen, x, 0.0), mu, whiten, terms + log_scale @ seen.T)

    def score(x: Array, terms: Array | None) -> Scores:
        relative, odd = _try(polynomial if accurate else None, x, mu.shape[:2])
        common = np.zeros(len(x))
        if terms is not None:
            relative += terms.mT
        for batch in batches(len(odd), mu.size):
            rows = odd[batch]
            others = log_prior[..., None] + (0.0 if terms is None else terms[..., rows])
            relative[:, rows], common[rows] = careful(x[rows], others)
        return Scores(relative, common)

    return score


def polynomial_is_accurate(mu: Array, diagonal: Array) -> bool:
    """Whether the polynomial's terms are small enough near the means to lose no digits there."""
    size = diagonal[..., None, :] @ (1 + mu**2)[..., None]
    return bool(size.max(initial=0.0) < _LARGEST_TERM)


def _try(
    polynomial: Callable[[Array], Array] | None, x: Array, shape: tuple[int, ...]
) -> tuple[Array, Array]:
    """Scores (draw, row, class), and the rows for which they must be replaced."""
    if polynomial is None:
        return np.zeros((shape[0], len(x), shape[1])), np.arange(len(x))
    with np.errstate(over="ignore", invalid="ignore"):
        scores = polynomial(x)
    # A missing cell gives NaN, which fails these tests too.
    if scores.min(initial=0.0) > -_LARGEST_TERM and scores.max(initial=0.0) < _LARGEST_TERM:
        return scores, np.empty(0, dtype=int)
    odd = np.flatnonzero(~(np.abs(scores).max(axis=(0, 2)) < _LARGEST_TERM))
    scores[:, odd] = 0.0
    return scores, odd


def _quadratic_forms(precision: Array) -> Callable[[Array], Array]:
    """Gives -x' P x / 2 as (draw, row, group)."""
    draws, groups, d, _ = precision.shape
    if draws * groups > 4 * d:
        # With many matrices, it pays to multiply each pair of features once.
        first, second = np.triu_indices(d)
        halves = np.where(first == second, -0.5, -1.0)
        of_pairs = products_with_draws(precision[..., first, second] * halves)
        return lambda x: of_pairs(x[:, first] * x[:, second])

    halved = np.ascontiguousarray(-precision.transpose(1, 0, 2, 3) / 2)

    def one_by_one(x: Array) -> Array:
        if draws * groups * x.size <= _FEW_PRODUCTS:
            return np.vecdot(x @ halved, x).transpose(1, 2, 0)
        forms = np.empty((groups, draws, len(x)))
        for at in np.ndindex(groups, draws):
            np.einsum("ij,ij->i", x @ halved[at], x, out=forms[at])
        return forms.transpose(1, 2, 0)

    return one_by_one
