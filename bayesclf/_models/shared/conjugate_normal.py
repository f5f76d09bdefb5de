"""Conjugate posteriors of normal classes, and their Student-t predictives.

    precision ~ Wishart(freedom, scatter^-1)
    mu[k]     ~ Normal(centre[k], (kappa[k] precision)^-1)

Rows add their number to freedom and kappa. A new row of class k is Student-t around centre[k],
with f = freedom - d + 1 degrees of freedom and scale matrix scatter (kappa + 1) / (kappa f).
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import gammaln, multigammaln

from bayesclf._core.numerics import LOG_2PI, Array, ratio, safe_log, symmetric_inverse
from bayesclf._inference.protocol import Parameters
from bayesclf._models.shared.missing_cells import fill_missing, missing_patterns

# Taking a row out leaves this share of the scatter's determinant; less is rounding error.
_LEAST_SHRINK = 1e-12


@dataclass(frozen=True)
class NormalWishart:
    """Classes with a full covariance matrix: one for each class, or one for all."""

    centre: Array  # (class, d)
    kappa: Array  # (class,)
    freedom: Array  # (group,)
    scatter: Array  # (group, d, d)
    plug_in: bool = False  # whether to predict by the mode alone

    @classmethod
    def updated(
        cls,
        counts: Array,
        means: Array,
        squares: Array,
        covariance_rows: float,
        mean_rows: float,
        guess: Array,
    ) -> "NormalWishart":
        """From counts (class,), means (class, d) and squares (group, d, d) about those means.

        The prior's covariance is `guess` (group, d, d), or (d, d) for all.
        """
        d, member = means.shape[1], np.eye(len(squares))[np.arange(len(counts)) % len(squares)]
        kappa = counts + mean_rows
        centre = means * ratio(counts, kappa)[:, None]
        drift = mean_rows * (member.T[:, None] * centre.T) @ means
        # A flat prior is a Wishart of d + 1 degrees of freedom, of which each mean takes one.
        before = covariance_rows or 1 - member.sum(axis=0)
        scatter = squares + drift + covariance_rows * guess
        return cls(centre, kappa, d + before + counts @ member, scatter)

    @property
    def mode(self) -> tuple[Array, Array]:
        """The means and covariances at the joint mode of the means and the precisions."""
        (classes, d), groups = self.centre.shape, len(self.scatter)
        # Each mean adds one to the Wishart's power of |precision|.
        return self.centre, self.scatter / (self.freedom - d - 1 + classes / groups)[:, None, None]

    @cached_property
    def _inverse(self) -> Array:
        return symmetric_inverse(self.scatter)

    @cached_property
    def _root(self) -> Array:
        return np.linalg.cholesky(self._inverse)

    @property
    def _log_determinant(self) -> Array:
        return -2 * np.log(np.diagonal(self._root, axis1=1, axis2=2)).sum(axis=1)

    def draw(self, rng: np.random.Generator, size: int) -> Parameters:
        groups, d, _ = self.scatter.shape
        factor = self._root @ bartlett_factors(self.freedom, d, size, rng)
        noise = rng.standard_normal((size, groups, d, len(self.centre) // groups))
        shift = np.linalg.solve(factor.mT, noise).mT.reshape(size, *self.centre.shape)
        mu = self.centre + shift / np.sqrt(self.kappa)[:, None]
        return {"mu": mu, "precision": factor @ factor.mT}

    def whiten(self, x: Array) -> tuple[Array, Array, Array]:
        """Residuals (class, row, d) in the metric of the scatter over each row's own cells.

        They come with that scatter's log determinant (row, class), and in units of each row's
        radius (row,), so that their squares stay finite.
        """
        missing = np.isnan(x)
        radius = np.abs(np.nan_to_num(x)).max(axis=1, initial=1.0)
        residual = np.where(missing, 0.0, x - self.centre[:, None]) / radius[:, None]
        log_determinant = self._log_determinant + np.zeros((len(x), len(self.centre)))
        for pattern in missing_patterns(missing, self._inverse):
            fill_missing(residual, self._inverse, pattern)
            log_determinant[pattern.rows] -= pattern.log_determinant.T
        return residual @ self._root, log_determinant, radius

    def log_predictive(self, x: Array, removed: Array) -> Array:
        whitened, log_determinant, radius = self.whiten(x)
        seen = (~np.isnan(x)).sum(axis=1)
        distance = np.einsum("krd,krd->rk", whitened, whitened)
        kappa, freedom = self.kappa, self.freedom - x.shape[1] + 1

        if (removed := removed * (seen > 0)[:, None]).any():
            own = (np.arange(len(x)), removed.argmax(axis=1))
            shared = len(self.scatter) == 1
            taken = removed.sum(axis=1, keepdims=True) if shared else removed
            with np.errstate(divide="ignore", invalid="ignore"):
                stretch = kappa / (kappa - removed)
                # The scatter loses c u u', where u is the row less its own class's centre.
                c = taken * (stretch[own] * radius**2)[:, None]
                shrink = _positive(1 - c * distance[own][:, None])
                cross = np.einsum("krd,rd->rk", whitened, whitened[own[::-1]])
                distance = (distance + c * cross**2 / shrink) * stretch**2
            log_determinant += np.log(shrink)
            kappa, freedom = kappa - removed, freedom - taken

        log_distance = safe_log(distance) + 2 * np.log(radius)[:, None]
        parts = log_distance, log_determinant, seen[:, None]
        if self.plug_in:
            scores = _log_normal(*parts, freedom - 2 + len(self.centre) / len(self.scatter))
        else:
            scores = _log_student(*parts, freedom, kappa)
        return np.where(seen[:, None] > 0, scores, 0.0)

    def log_normaliser(self) -> float:
        d = self.centre.shape[1]
        wishart = self.freedom / 2 * (d * np.log(2) - self._log_determinant)
        wishart += multigammaln(self.freedom / 2, d)
        return wishart.sum() - d / 2 * (self.freedom.sum() * LOG_2PI + np.log(self.kappa).sum())


@dataclass(frozen=True)
class NormalGamma:
    """The same with d = 1, for each class and column of naive Bayes. Arrays are (class, column)."""

    columns: Array  # of the table
    centre: Array
    kappa: Array
    freedom: Array
    scatter: Array
    plug_in: bool = False

    @classmethod
    def updated(
        cls,
        columns: Array,
        counts: Array,
        means: Array,
        squares: Array,
        covariance_rows: float,
        mean_rows: float,
    ) -> "NormalGamma":
        kappa = counts + mean_rows
        centre = means * ratio(counts, kappa)
        scatter = squares + mean_rows * centre * means + covariance_rows
        return cls(columns, centre, kappa, 1 + covariance_rows + counts, scatter)

    def draw(self, rng: np.random.Generator, size: int) -> Parameters:
        shape = (size, *self.centre.shape)
        tau = rng.chisquare(self.freedom, shape) / self.scatter
        return {"mu": rng.normal(self.centre, (self.kappa * tau) ** -0.5), "tau": tau}

    def log_predictive(self, x: Array, removed: Array) -> Array:
        if not len(self.columns):
            return np.zeros(removed.shape)
        return self.by_cell(x[:, self.columns], removed).sum(axis=2)

    def by_cell(self, x: Array, removed: Array) -> Array:
        """The same as (row, class, column), from its own columns."""
        cells = x[:, None]
        residual = np.nan_to_num(cells - self.centre)
        kappa, freedom, scatter = self.kappa, self.freedom, self.scatter
        if removed.any():
            taken = removed[..., None] * ~np.isnan(cells)
            with np.errstate(divide="ignore", invalid="ignore"):
                stretch = kappa / (kappa - taken)
                scatter = scatter * _positive(1 - taken * stretch * residual**2 / scatter)
                residual, kappa, freedom = residual * stretch, kappa - taken, freedom - taken
        log_distance = 2 * safe_log(np.abs(residual)) - np.log(scatter)
        if self.plug_in:
            scores = _log_normal(log_distance, np.log(scatter), 1, freedom - 1)
        else:
            scores = _log_student(log_distance, np.log(scatter), 1, freedom, kappa)
        return np.where(np.isnan(cells), 0.0, scores)

    def log_normaliser(self) -> float:
        half = self.freedom / 2
        return (gammaln(half) - half * np.log(np.pi * self.scatter) - np.log(self.kappa) / 2).sum()


def bartlett_factors(freedom: Array, d: int, size: int, rng: np.random.Generator) -> Array:
    """Triangles A (draw, group, d, d) with A A' ~ Wishart(freedom, I). SciPy's loops over draws."""
    factors, below = np.zeros((size, len(freedom), d, d)), np.tri(d, k=-1, dtype=bool)
    factors[..., below] = rng.standard_normal((size, len(freedom), below.sum()))
    squares = rng.chisquare(freedom[:, None] - np.arange(d), (size, len(freedom), d))
    factors[..., np.arange(d), np.arange(d)] = np.sqrt(squares)
    return factors


def _positive(shrink: Array) -> Array:
    """NaN where the other rows leave a flat prior's posterior improper."""
    return np.where(shrink > _LEAST_SHRINK, shrink, np.nan)


def _log_normal(log_distance: Array, log_determinant: Array, d: Array | int, rows: Array) -> Array:
    """Like `_log_student`, for the normal density whose covariance is the scatter over `rows`."""
    return (d * (np.log(rows) - LOG_2PI) - log_determinant - rows * np.exp(log_distance)) / 2


def _log_student(
    log_distance: Array, log_determinant: Array, d: Array | int, freedom: Array, kappa: Array
) -> Array:
    """The predictive at a squared distance in the metric of a scatter of this determinant."""
    with np.errstate(divide="ignore", invalid="ignore"):
        log_widening = np.log1p(1 / kappa)
        constant = gammaln((freedom + d) / 2) - gammaln(freedom / 2)
        constant = constant - (d * (np.log(np.pi) + log_widening) + log_determinant) / 2
        return constant - (freedom + d) / 2 * np.logaddexp(0.0, log_distance - log_widening)
