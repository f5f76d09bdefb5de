"""The log-odds of naive Bayes: the prior log-odds, plus each cell's log-likelihood ratio.

That ratio is the cell's *weight of evidence*. It depends on no origin or reference level, and is 0
for a missing cell. The functions here give log p(cell | class) as (row, column, class), up to a
constant for each cell.
"""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
from scipy.special import gammaln, xlogy

from bayesclf._core.numerics import Array, ratio, safe_log
from bayesclf._data.lazy import column_ranges
from bayesclf._inference.explanation.protocol import (
    Contrast,
    Shares,
    Splitter,
    column_names,
    mean_parameters,
)
from bayesclf._inference.posterior import Posterior
from bayesclf._models.naive_bayes import families
from bayesclf._models.naive_bayes.conjugate_counts import Beta, Gamma, negative_binomial
from bayesclf._models.shared.conjugate_normal import NormalGamma

CellScores = Callable[[Array], Array]  # from cells (row, column), in which 0 stands for NaN


def splitter(
    model: Any, posterior: Posterior, factors: Sequence[Any] | None, contrast: Contrast
) -> Splitter:
    """`factors` are those of an exact posterior: the Gaussian columns', and each family's."""
    design, schema = model.design, model.design.schema
    if factors is None:
        point = mean_parameters(posterior)
        of_gaussian = partial(_normal, point["mu"].T, point["tau"].T, contrast)
        discrete = [_at_point(own, point[own.parameter].T) for own in model.families]
    else:
        of_gaussian = partial(_student, factors[0], contrast)
        discrete = [*map(_predictive, model.families, factors[1:])]
    baseline = float(contrast.log_odds(np.log(posterior.class_proportions)[None])[0])

    def split(cells: Array, log_odds: Array) -> Shares:
        shares, filled = np.zeros(cells.shape), np.nan_to_num(cells)
        if design.width:
            x = design.encoder(column_ranges(cells))(cells)
            shares[:, design.varying] = of_gaussian(np.nan_to_num(x))
        for family, score in zip(model.families, discrete, strict=True):
            scores = score(filled[:, family.columns])
            shares[:, family.columns] = contrast.of_scores(scores[..., contrast.classes])
        shares[np.isnan(cells)] = 0.0
        # A row that every class rules out is given the class prior, so its cells play no part.
        shares[np.isfinite(log_odds) & ~np.isfinite(shares).all(axis=1)] = 0.0
        return Shares(shares[:, schema.used], baseline)

    is_whole = factors is not None or posterior.size == 1
    return Splitter(column_names(schema, schema.used), split, is_whole)


def _normal(mu: Array, tau: Array, contrast: Contrast, x: Array) -> Array:
    """The shares themselves, since a far cell's scores would overflow before they cancel."""
    mu, tau = mu[:, contrast.classes], tau[:, contrast.classes]
    radius = np.maximum(abs(x), 1.0)
    squares = contrast.of_scores(tau * np.square((x[..., None] - mu) / radius[..., None]))
    with np.errstate(over="ignore"):
        return (contrast.of_scores(np.log(tau)) - squares * radius * radius) / 2


def _student(factor: NormalGamma, contrast: Contrast, x: Array) -> Array:
    scores = factor.by_cell(x, np.zeros((len(x), len(factor.centre))))
    return contrast.of_scores(scores[:, contrast.classes].mT)


def _at_point(family: families.Family, values: Array) -> CellScores:
    """For parameters (entry, class)."""
    match family:
        case families.Bernoulli():
            return lambda cells: safe_log(np.where(cells[..., None] > 0, values, 1 - values))
        case families.Categorical(sizes=sizes):
            return lambda cells: safe_log(values[cells.astype(int) + np.cumsum(sizes) - sizes])
        case families.Poisson():
            return lambda cells: xlogy(cells[..., None], values) - values
        case _:
            return lambda cells: xlogy(cells[..., None], values)


def _predictive(family: families.Family, factor: Any) -> CellScores:
    if isinstance(factor, Beta):
        return _at_point(family, (factor.ones / (factor.ones + factor.zeros)).T)
    if isinstance(factor, Gamma):
        return lambda cells: negative_binomial(cells[..., None], factor.events.T, factor.exposure.T)
    if isinstance(family, families.Categorical):
        return _at_point(family, factor.mean.T)
    return partial(_dirichlet_multinomial, factor.alpha.T)


def _dirichlet_multinomial(alpha: Array, counts: Array) -> Array:
    """Its normaliser depends on the row's total, to which each count contributes in proportion."""
    total, whole = counts.sum(axis=1, keepdims=True), alpha.sum(axis=0)
    normaliser = gammaln(whole + total) - gammaln(whole)
    own = gammaln(alpha + counts[..., None]) - gammaln(alpha)
    return own - ratio(counts, total)[..., None] * normaliser[:, None]
