"""The posterior predictive distribution, for any model."""

import numpy as np
import pandas as pd

from bayesclf._data.labels import places
from bayesclf._errors import warn
from bayesclf._numerics import Array, Matrix, batches, log_normalise, log_sum_exp
from bayesclf._posterior import Posterior
from bayesclf._protocol import Conjugate, Model
from bayesclf._resampling import effective_size
from bayesclf._uncertainty import too_few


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
    relative, offset, poor = np.empty((rows, model.classes)), np.empty(rows), np.zeros(rows, bool)
    score = model.scorer(posterior.pooled)
    for batch in batches(rows, posterior.size * model.numbers_per_row(x)):
        by_draw, offset[batch] = score(x[batch])
        if posterior.size == 1:
            relative[batch] = by_draw[0]
            continue
        relative[batch] = log_sum_exp(by_draw, axis=0)
        if index is not None and model.generative:
            densities = np.exp(by_draw - by_draw.max(axis=(0, 2))[:, None]).sum(axis=2)
            poor[batch] = too_few(effective_size(densities.T), posterior.size)
    if poor.any():
        warn(
            f"The prediction for {places(index, poor)} rests on only a few draws, since no other "
            'explains such features, and may be far off. method="exact" needs no draws.'
        )
    return relative, offset - np.log(posterior.size)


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
