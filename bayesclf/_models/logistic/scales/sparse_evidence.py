"""The evidence for a few scales, in softmax regression that may be too large for a whole Hessian.

With the weights integrated out by Laplace's method, the evidence depends on the rows only through
the likelihood's gradient and curvature at the mode. So two steps take turns: find the mode under
the present scales, and then, with no more passes over the rows, the best scales for that gradient
and curvature. It ends at the fixed point of MacKay's updates. The mode sought is that of the
scales' logarithms under their half-normal prior, which is never at zero.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import optimize

from bayesclf._core.numerics import Array
from bayesclf._data.design.design import Design
from bayesclf._data.design.sparse_features import SparseFeatures
from bayesclf._data.rows import Rows
from bayesclf._models.logistic.density import derivatives
from bayesclf._models.logistic.fixed_mode import FixedEffectsSolver
from bayesclf._models.logistic.priors.learnt_scales import LearntScalesPrior
from bayesclf._models.logistic.sparse_mode import SparseCurvature, SparseLogPosterior
from bayesclf.priors import Normal

_SEARCHED = (1e-8, 30.0)  # values of a term's total scale, as multiples of its prior's
# The curvature stays as it is once the mode moves less than this, which is about the change in a
# row's log-odds. Predictions hardly feel the rest, so the last of many rounds will also do.
_CLOSE, _MOST_ROUNDS = 0.02, 25


class _Outcome(NamedTuple):
    """What other scales would give."""

    log_evidence: float  # up to a constant
    slopes: Array  # (p,): of that, in the logarithm of each parameter's scale
    squared_step: float  # from the present mode to theirs


class _Quadratic(NamedTuple):
    """The log-likelihood near the mode, as independent blocks of p parameters each."""

    theta: Array  # (block, p)
    gradient: Array  # (block, p)
    curvature: Array  # (block, p, p)
    features: Array  # (p,): a position in (1, x) whose prior each parameter has
    # The L levels of a category have L - 1 free effects, so each counts for a little less than one.
    freedom: float = 1.0

    def under(self, precisions: Array) -> _Outcome:
        root = np.sqrt(precisions[self.features])
        # In units of the prior's scales, the posterior's precision is the identity plus this.
        values, axes = np.linalg.eigh(self.curvature / np.outer(root, root))
        values, theta = np.maximum(values, 0.0), self.theta * root
        pull = np.einsum("bpa,bp->ba", axes, self.gradient / root - theta)
        step = np.einsum("bpa,ba->bp", axes, pull / (1 + values))
        height = (pull**2 / (1 + values)).sum() - (theta**2).sum()
        determined = np.einsum("bpa,ba->p", axes**2, values / (1 + values))
        return _Outcome(
            log_evidence=(height - self.freedom * np.log1p(values).sum()) / 2,
            slopes=((theta + step) ** 2).sum(axis=0) - self.freedom * determined,
            squared_step=((step / root) ** 2).sum(),
        )


def learn_scales(design: Design, rows: Rows, given: Normal, terms: Sequence[slice]) -> Array:
    """`LearntScalesPrior.learnt`, for the terms that have these places among the features."""
    owner, widths = np.full(1 + design.width, -1), np.empty(len(terms))
    for number, at in enumerate(terms):
        owner[1:][at], widths[number] = number, at.stop - at.start

    def prior(log_totals: Array) -> LearntScalesPrior:
        learnt = np.append(np.exp(log_totals) / np.sqrt(widths), 0.0)[owner[1:]]
        return LearntScalesPrior(given, design, len(rows.classes) - 1, learnt)

    def loss(log_totals: Array, quadratics: list[_Quadratic]) -> tuple[float, Array]:
        """Minus the log posterior of the scales' logarithms, and its gradient."""
        squares = (np.exp(log_totals) / given.scale) ** 2
        value, gradient = (log_totals - squares / 2).sum(), 1 - squares
        precisions = prior(log_totals).precisions
        for quadratic in quadratics:
            evidence, slopes, _ = quadratic.under(precisions)
            value += evidence
            gradient += np.bincount(1 + owner[quadratic.features], slopes, 1 + len(terms))[1:]
        return -value, -gradient

    bounds = [np.log(given.scale * np.array(_SEARCHED))] * len(terms)
    options = {"ftol": 1e-14, "gtol": 1e-7}
    log_totals, theta = np.full(len(terms), np.log(given.scale / 4)), None
    for _ in range(_MOST_ROUNDS):
        theta = FixedEffectsSolver(design, rows, prior(log_totals), theta).theta()
        quadratics = _quadratics(rows, theta, owner >= 0)
        log_totals = optimize.minimize(
            loss, log_totals, (quadratics,), "L-BFGS-B", jac=True, bounds=bounds, options=options
        ).x
        precisions = prior(log_totals).precisions
        if sum(quadratic.under(precisions).squared_step for quadratic in quadratics) < _CLOSE**2:
            break
    return prior(log_totals).learnt


def _quadratics(rows: Rows, theta: Array, is_learnt: Array) -> list[_Quadratic]:
    """The whole Hessian; or of sparse features, whose Hessian is too large, each entry's own."""
    if not isinstance(rows.cells, SparseFeatures):
        _, gradient, curvature = derivatives(rows, theta)
        return [_one_block(theta, gradient, curvature, np.arange(theta.shape[1]))]
    layout, found = rows.cells.layout, []
    with_dense = is_learnt[layout.dense_at].any()

    def sums(own: Rows) -> tuple[Array, ...]:
        density = SparseLogPosterior(own, np.zeros(theta.shape[1]))
        curvature = SparseCurvature(density, theta)
        of_dense = curvature.of_dense() if with_dense else np.zeros(0)
        return -density.at(theta).gradient, curvature.of_entries(), of_dense

    gradient, of_entries, of_dense = rows.sum_over_partitions(sums)
    if with_dense:
        at = layout.dense_at
        found.append(_one_block(theta[:, at], gradient[:, at], of_dense, at))
    for term, entries in zip(layout.terms, layout.slices, strict=True):
        at = 1 + term.at
        if not is_learnt[at].any():
            continue
        # Along the axes of each entry's curvature, every parameter is a block of its own.
        values, axes = np.linalg.eigh(of_entries[entries])
        effects, pulls = (
            np.einsum("eca,ce->ea", axes, term.to_entries(vector[:, at])).reshape(-1, 1)
            for vector in (theta, gradient)
        )
        freedom = len(at) / len(values)
        found.append(_Quadratic(effects, pulls, values.reshape(-1, 1, 1), at[:1], freedom))
    return found


def _one_block(theta: Array, gradient: Array, curvature: Array, features: Array) -> _Quadratic:
    each_contrast = np.tile(features, len(theta))
    return _Quadratic(theta.reshape(1, -1), gradient.reshape(1, -1), curvature[None], each_contrast)
