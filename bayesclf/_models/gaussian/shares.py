"""LDA's log-odds, column by column.

With precision P, the log score of class k is linear in x, with the slopes P mu[k]. A row that lacks
some cells has the linear scores of the normal density of its other cells.
"""

from typing import Any

import numpy as np

from bayesclf._core.numerics import Array, symmetric_inverse
from bayesclf._data.lazy import column_ranges
from bayesclf._inference.explanation.protocol import (
    Contrast,
    Shares,
    Splitter,
    column_names,
    mean_parameters,
)
from bayesclf._inference.posterior import Posterior
from bayesclf._inference.protocol import Parameters
from bayesclf._models.shared.conjugate_normal import NormalWishart
from bayesclf._models.shared.missing_cells import fill_missing, missing_patterns


def splitter(model: Any, point: Parameters, contrast: Contrast, *, is_whole: bool) -> Splitter:
    design, schema = model.design, model.design.schema
    mu, precision = point["mu"][contrast.classes], point["precision"]
    log_prior = np.log(point["class_prior"][contrast.classes])
    # The features are centred on the training rows, unless the prior gives its own means.
    average = np.zeros(design.width)
    if model.prior is not None and model.prior.mean:
        average = point["class_prior"] @ point["mu"]
    means = mu - average
    sources = [source[0] for term, _ in design.slices() for source in term.sources]
    places = np.searchsorted(schema.used, sources).astype(int)

    def split(cells: Array, log_odds: Array) -> Shares:
        x = design.encoder(column_ranges(cells))(cells) - average
        missing = np.isnan(x)
        own_means = np.where(missing, 0.0, means[:, None]) if missing.any() else means[:, None]
        # With the conditional means filled in, the slopes of the missing cells come to 0.
        for pattern in missing_patterns(missing, precision):
            fill_missing(own_means, precision, pattern)
        slopes = own_means @ precision  # (class, row or 1, feature)
        intercepts = log_prior - (slopes * own_means).sum(axis=-1).T / 2
        by_feature = np.where(missing, 0.0, x) * contrast.of_scores(slopes.transpose(1, 2, 0))
        shares = np.zeros((len(schema.used), len(cells)))
        np.add.at(shares, places, by_feature.T)
        return Shares(shares.T, contrast.of_scores(intercepts))

    return Splitter(column_names(schema, schema.used), split, is_whole)


def posterior_mean(posterior: Posterior, exact: NormalWishart | None) -> Parameters:
    """That of an exact posterior needs no draws."""
    if exact is None:
        return mean_parameters(posterior)
    precision = exact.freedom[:, None, None] * symmetric_inverse(exact.scatter)
    return {"class_prior": posterior.class_proportions, "mu": exact.centre, "precision": precision}
