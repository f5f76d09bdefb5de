"""PyMC distributions in terms of precision matrices. Imported only when a model is built.

PyMC's own do not serve: its Wishart differs between versions, its MvNormal mistakes a stack of
precision matrices for one, and neither integrates out missing cells.
"""

from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pymc.distributions.transforms import Transform
from scipy.special import multigammaln

from bayesclf._core.numerics import LOG_2PI, Array, Tensor, symmetric_inverse
from bayesclf._inference.protocol import CHOLESKY_FACTOR

# Up to this size, multiplying every row by every matrix is quicker than sorting rows into groups.
_SMALL_PRODUCT = 1_000_000


class LogCholesky(Transform):
    """Maps precision matrices (group, d, d) to the free entries of their Cholesky factors.

    The factors are taken relative to `guide`, that of a rough guess. This changes no density, but
    spares samplers and optimisers the correlations between features.
    """

    name = "logcholesky"  # PyMC finds a transform's variable by counting underscores
    ndim_supp = 2

    def __init__(self, guide: Array) -> None:
        self.guide = guide
        self.d = d = len(guide)
        self.rows, self.columns = np.tril_indices(d, -1)
        self.layout = np.diag(np.arange(d))
        self.layout[self.rows, self.columns] = d + np.arange(len(self.rows))
        # Dividing by sqrt(d) keeps the matrices well conditioned at a sampler's random start.
        self.below = np.tril(np.ones((d, d)), -1) / np.sqrt(d)

    def forward(self, value: Tensor, *inputs: Any) -> Tensor:
        factor = np.linalg.inv(self.guide) @ pt.linalg.cholesky(value)
        below = factor[..., self.rows, self.columns] * np.sqrt(self.d)
        return pt.concatenate([pt.log(_diagonal(factor, self.d)), below], axis=-1)

    def backward(self, value: Tensor, *inputs: Any) -> Tensor:
        diagonal = pt.exp(value[..., : self.d, None]) * np.eye(self.d)
        factor = self.guide @ (diagonal + value[..., self.layout] * self.below)
        factor.name = CHOLESKY_FACTOR
        return factor @ factor.mT

    def log_jac_det(self, value: Tensor, *inputs: Any) -> Tensor:
        d = self.d
        constant = d * np.log(2) - len(self.rows) * np.log(d) / 2
        constant += (d + 1) * np.log(np.diag(self.guide)).sum()
        return (value[..., :d] * (d + 1.0 - np.arange(d))).sum(axis=-1) + constant


class Whitening(Transform):
    """Maps means (class, d) to coordinates in which the rough precision is the identity."""

    name = "whitened"
    ndim_supp = 1

    def __init__(self, guide: Array) -> None:
        self.guide = guide

    def forward(self, value: Tensor, *inputs: Any) -> Tensor:
        return value @ self.guide

    def backward(self, value: Tensor, *inputs: Any) -> Tensor:
        return value @ np.linalg.inv(self.guide)

    def log_jac_det(self, value: Tensor, *inputs: Any) -> Tensor:
        return pt.zeros_like(value[..., 0]) - np.log(np.diag(self.guide)).sum()


def wishart(
    name: str, covariance: Array, rows: float | None, guide: Array, **options: Any
) -> Tensor:
    """Precisions (group, d, d) ~ Wishart(d + rows, (rows covariance)^-1); flat without `rows`."""
    groups, d, _ = covariance.shape
    guess = np.tile(guide @ guide.T, (groups, 1, 1))
    common = {
        "support_point": lambda *_: pt.as_tensor(guess),
        "default_transform": LogCholesky(guide),
        "signature": "(d,d)->(d,d)",
        "class_name": "Flat" if rows is None else "Wishart",
        "shape": (groups, d, d),
        **options,
    }
    if rows is None:
        return pm.CustomDist(
            name, guess, logp=lambda value, _: 0 * value.sum(axis=(-1, -2)), **common
        )
    freedom = d + rows
    constant = freedom * d / 2 * np.log(rows / 2) - multigammaln(freedom / 2, d)
    constant += freedom / 2 * np.linalg.slogdet(covariance)[1]

    def logp(value: Tensor, _: Tensor) -> Tensor:
        trace = (value * covariance).sum(axis=(-1, -2))
        return (rows - 1) / 2 * log_determinant(value, d) - rows / 2 * trace + constant

    def bartlett(_: Tensor, size: Any) -> Tensor:
        squares = pm.ChiSquared.dist(freedom - np.arange(d), shape=(groups, d))
        below = pm.Normal.dist(shape=(groups, d, d)) * np.tril(np.ones((d, d)), -1)
        triangle = pt.sqrt(squares)[..., None] * np.eye(d) + below
        factor = np.linalg.cholesky(symmetric_inverse(covariance)) @ triangle
        return factor @ factor.mT / rows

    return pm.CustomDist(name, guess, dist=bartlett, logp=logp, **common)


def normal_rows(
    name: str,
    mean: Tensor,
    precision: Tensor,
    *,
    groups: int,
    group: Array,
    missing: Array,
    strength: float = 1.0,
    df: Tensor = None,
    **options: Any,
) -> Tensor:
    """Row i ~ Normal(mean[i], (strength precision[group[i]])^-1), missing cells integrated out.

    With `df`, the rows are Student-t with that location and scale.
    """
    d = missing.shape[1]
    members = [np.flatnonzero(group == g) for g in range(groups)]
    order = np.argsort(np.concatenate(members))
    membership = np.eye(len(members))[:, group]

    def by_group(values: Tensor, matrices: Tensor) -> Tensor:
        """Multiply each row by its group's matrix."""
        if len(members) == 1:
            return values @ matrices[0]
        if len(members) * len(group) * d * d <= _SMALL_PRODUCT:
            return ((values @ matrices) * membership[..., None]).sum(axis=0)
        return pt.concatenate([values[rows] @ matrices[g] for g, rows in enumerate(members)])[order]

    def logp(value: Tensor, mean: Tensor, precision: Tensor, df: Tensor = None) -> Tensor:
        residual = (value - mean) * ~missing if missing.any() else value - mean
        pull, seen = by_group(residual, precision), (~missing).sum(axis=1)
        distance = strength * (residual * pull).sum(axis=1)
        height = membership.T @ log_determinant(precision, d) + seen * (np.log(strength) - LOG_2PI)
        for rows in _rows_by_missing_count(missing):
            scaled = np.sqrt(strength) * pull[rows]
            nearer, lower = _integrate_out(precision, scaled, group[rows], missing[rows])
            distance = pt.inc_subtensor(distance[rows], -nearer)
            height = pt.inc_subtensor(height[rows], -lower)
        return row_density(distance, height, seen, df)

    def simulate(mean: Tensor, precision: Tensor, *df_and_size: Any) -> Tensor:
        root = pt.linalg.inv(pt.linalg.cholesky(strength * precision))
        noise = by_group(pm.Normal.dist(shape=missing.shape), root)
        for df in df_and_size[:-1]:
            noise *= pt.sqrt(df / pm.ChiSquared.dist(df, shape=(len(missing), 1)))
        return mean + noise

    student = [] if df is None else [df]
    return pm.CustomDist(
        name,
        mean,
        precision,
        *student,
        dist=simulate,
        logp=logp,
        support_point=lambda _, size, mean, *rest: mean,
        signature="(d),(g,d,d),()->(d)" if student else "(d),(g,d,d)->(d)",
        class_name="MvStudentTByPrecision" if student else "MvNormalByPrecision",
        shape=missing.shape,
        **options,
    )


def row_density(distance: Tensor, height: Tensor, seen: Tensor, df: Tensor) -> Tensor:
    """The log density from the squared distance, log |P / 2 pi| and the number of cells."""
    if df is None:
        return (height - distance) / 2
    tails = pt.gammaln((df + seen) / 2) - pt.gammaln(df / 2) - seen / 2 * pt.log(df / 2)
    return height / 2 + tails - (df + seen) / 2 * pt.log1p(distance / df)


def _rows_by_missing_count(missing: Array) -> list[Array]:
    """Incomplete rows in at most two sets, so that a few very empty ones do not slow the rest."""
    counts = missing.sum(axis=1)
    sets = [np.flatnonzero((counts > 0) & (counts <= 3)), np.flatnonzero(counts > 3)]
    return [rows for rows in sets if len(rows)]


def _integrate_out(precision: Tensor, pull: Tensor, group: Array, missing: Array) -> Tensor:
    """What integrating over missing cells m takes from the squared distance and from log |P|.

    For a residual r that is zero on m, that is (P r)_m' P_mm^-1 (P r)_m and log |P_mm|. Patterns
    are padded with an identity to one size, so that the graph does not grow with their number.
    """
    size = missing.sum(axis=1).max()
    cells = np.argsort(~missing, axis=1, kind="stable")[:, :size]
    real = np.take_along_axis(missing, cells, axis=1)
    d = missing.shape[1]
    entries = (group[:, None, None] * d + cells[:, :, None]) * d + cells[:, None, :]
    block = precision.ravel()[entries.ravel()].reshape(entries.shape)
    block = block * (real[:, :, None] & real[:, None, :]) + ~real[:, :, None] * np.eye(size)
    factor = pt.linalg.cholesky(block)
    pulled = pull[np.arange(len(cells))[:, None], cells] * real
    whitened = pt.linalg.solve_triangular(factor, pulled, lower=True, b_ndim=1)
    return pt.square(whitened).sum(axis=1), 2 * pt.log(_diagonal(factor, size)).sum(axis=1)


def _diagonal(matrices: Tensor, d: int) -> Tensor:
    return (matrices * np.eye(d)).sum(axis=-1)


def log_determinant(matrices: Tensor, d: int) -> Tensor:
    return 2 * pt.log(_diagonal(pt.linalg.cholesky(matrices), d)).sum(axis=-1)
