"""The posterior predictive distribution, for any model."""

import numpy as np
import pandas as pd

from bayesclf._core import blocks
from bayesclf._core.errors import warn
from bayesclf._core.numerics import Array, Matrix, batches, log_normalise, normalise, safe_log
from bayesclf._core.resampling import effective_size
from bayesclf._data.labels import places
from bayesclf._data.lazy import row_numbers
from bayesclf._inference.posterior import Posterior
from bayesclf._inference.protocol import Conjugate, Model
from bayesclf.decision._uncertainty import too_few


def mean_scores(
    model: Model,
    posterior: Posterior,
    x: Matrix,
    index: pd.Index | None = None,
    *,
    offsets: bool = True,
) -> tuple[Array, Array]:
    """The log of the scores averaged over draws, as relative (row, class) and offset (row,).

    For a generative model that is the average of p(x, k), which is normalised only afterwards:
    draws that explain x well must count for more. Averaging p(k | x) would miss that. Given the
    rows' `index`, it warns of those whose average rests on a few draws. Without `offsets`, only
    the differences between a row's classes are right.
    """
    rows = x.shape[0]
    if posterior.conjugate:
        relative = closed_form_scores(model, posterior.conjugate, x)
        return relative, model.log_constant(x) if offsets else np.zeros(rows)
    relative, offset, poor = _by_class(rows, model.classes), np.zeros(rows), np.zeros(rows, bool)
    score, size = model.scorer(posterior.pooled, offsets=offsets), posterior.size

    def at_the_point(at: slice) -> None:
        found = score(x[at])
        relative[at] = found.relative[0]
        if offsets:
            offset[at] = found.offset

    def averaged(at: slice) -> None:
        by_draw, offset[at] = score(x[at])
        top = np.nan_to_num(by_draw.max(axis=0), neginf=0.0)
        scaled = np.exp(by_draw - top)
        relative[at] = safe_log(scaled.mean(axis=0)) + top
        if index is not None and model.generative:
            peaks = np.where(np.isneginf(relative[at]), -np.inf, top)
            scaled *= np.exp(peaks - peaks.max(axis=1, keepdims=True))
            poor[at] = too_few(effective_size(scaled.sum(axis=2).T), size)

    if size == 1:
        blocks.run(at_the_point, blocks.blocks(rows, max(row_numbers(x), model.classes), 256))
    else:
        blocks.run(averaged, list(batches(rows, size * model.classes + int(row_numbers(x)))))
    if poor.any():
        warn(
            f"The prediction for {places(index, poor)} rests on only a few draws, since no other "
            'explains such features, and may be far off. method="exact", where a model has it, '
            "needs no draws."
        )
    return relative, offset


def closed_form_scores(
    model: Model, conjugate: Conjugate, x: Matrix, removed: Array | None = None
) -> Array:
    """`Conjugate.log_predictive`, a batch at a time."""
    scores = _by_class(x.shape[0], model.classes)

    def score(at: slice) -> None:
        block, out = x[at], scores[at]
        for batch in batches(len(out), model.numbers_per_row(block)):
            part = None if removed is None else removed[at][batch]
            out[batch] = conjugate.log_predictive(block[batch], part)

    # A sparse block must hold enough rows to be worth the work that is done for every column.
    least = int(x.shape[1] / max(1.0, row_numbers(x))) * 4
    blocks.run(score, blocks.blocks(len(scores), row_numbers(x), least))
    return scores


def class_probabilities(scores: Array, shares: Array, index: pd.Index, *, log: bool) -> Array:
    """Normalise log scores (row, class); a row that every class rules out gets `shares`."""
    found, impossible = np.empty(scores.shape), np.empty(len(scores), dtype=bool)

    def some_rows(at: slice) -> None:
        block = np.asfortranarray(scores[at])
        impossible[at] = ruled_out = block.max(axis=1) == -np.inf
        if ruled_out.any():
            block = np.where(ruled_out[:, None], np.log(shares), block)
        found[at] = log_normalise(block) if log else normalise(block)

    blocks.run(some_rows, blocks.blocks(len(scores), 2 * scores.shape[1]))
    if impossible.any():
        warn(
            f"Every class gives probability zero to {places(index, impossible)}, so the class "
            "prior is used there. Fit with a prior or with smoothing to score such rows."
        )
    return found


def _by_class(rows: int, classes: int) -> Array:
    """Room for (row, class), laid out so that NumPy is quick to sum over few classes."""
    return np.empty((classes, rows)).T
