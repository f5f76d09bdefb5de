"""The posterior predictive distribution, for any model."""

import numpy as np
import pandas as pd

from bayesclf._data.labels import places
from bayesclf._errors import warn
from bayesclf._numerics import Array, Matrix, batches, log_normalise, log_sum_exp
from bayesclf._posterior import Posterior
from bayesclf._protocol import Model


def mean_scores(model: Model, posterior: Posterior, x: Matrix, classes: int) -> tuple[Array, Array]:
    """The log of the scores averaged over draws, as relative (row, class) and offset (row,).

    For a generative model that is the average of p(x, k), which is normalised only afterwards:
    draws that explain x well must count for more. Averaging p(k | x) would miss that.
    """
    rows = x.shape[0]
    relative, offset = np.empty((rows, classes)), np.empty(rows)
    score = model.scorer(posterior.pooled)
    for batch in batches(rows, posterior.size * model.numbers_per_row(x)):
        by_draw, offset[batch] = score(x[batch])
        relative[batch] = by_draw[0] if posterior.size == 1 else log_sum_exp(by_draw, axis=0)
    return relative, offset - np.log(posterior.size)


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
