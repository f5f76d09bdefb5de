"""prior="auto": the conjugate prior under which each row's class is best predicted without it.

Leave-one-out is in closed form. A prior that takes correlations or variances from the data would
still remember the row, so it takes them from the other folds alone.
"""

from collections.abc import Callable, Sequence
from functools import cache
from typing import Any

import numpy as np

from bayesclf._core.errors import warn
from bayesclf._core.numerics import Array, log_normalise
from bayesclf._data.lazy import split_missing
from bayesclf._data.rows import Rows
from bayesclf._inference.predictive.probabilities import left_out_scores

_FOLDS, _MOST_ROWS, _LEAST_ROWS = 5, 3_000, 5
# By which, in nats, a later candidate must beat an earlier one. It keeps rounding from choosing.
_LEAST_GAIN = 1e-6


def choose(
    model: Any,
    candidates: Sequence[Any],
    rows: Rows,
    at_mode: bool,
    with_guess: Callable[[Any, Rows], Any] | None = None,
) -> Any:
    """The best of `model` and the candidates, as the mode or in full, for complete rows.

    `with_guess` gives a candidate what its prior takes from some rows.
    """
    if len(rows.y) < _LEAST_ROWS:
        warn('There are too few complete rows for prior="auto" to choose by, so it is "weak".')
        return model
    scored = _spread_evenly(rows)
    folds = [scored[first::_FOLDS] for first in range(_FOLDS)]

    @cache
    def rests() -> list[Rows]:
        return [rows.subset(~np.isin(np.arange(len(rows.y)), fold)) for fold in folds]

    def score(candidate: Any) -> float:
        if not (with_guess and candidate.conjugate_prior.follows_data):
            return _left_out_score(candidate, rows, scored, at_mode)
        return sum(
            _left_out_score(with_guess(candidate, rest), rows, fold, at_mode)
            for fold, rest in zip(folds, rests(), strict=True)
        )

    best, top = model, score(model)
    for candidate in candidates:
        if (found := score(candidate)) > top + _LEAST_GAIN:
            best, top = candidate, found
    return best


def _spread_evenly(rows: Rows) -> Array:
    """The rows to score, in a sequence that depends on neither their order nor their units."""
    step = -(-len(rows.y) // _MOST_ROWS)
    sizes = [
        (split_missing(rows.cells[start : start + _MOST_ROWS])[0] ** 2).sum(axis=1)
        for start in range(0, len(rows.y), _MOST_ROWS)
    ]
    return np.argsort(np.concatenate(sizes).round(9), kind="stable")[step // 2 :: step]


def _left_out_score(model: Any, rows: Rows, at: Array, at_mode: bool) -> float:
    conjugate, some = model.plug_in(rows) if at_mode else model.conjugate(rows), rows.subset(at)
    with np.errstate(all="ignore"):  # a candidate that breaks down scores NaN, and loses
        log_p = log_normalise(left_out_scores(model, conjugate, some))
    return float(np.nan_to_num(some.weights @ log_p[np.arange(len(at)), some.y], nan=-np.inf))
