"""The mode of Student-t classes, by EM.

A Student-t row is a normal one with a precision of its own. Given the rest, that precision weighs
the row by (df + cells) / (df + squared distance), and the weighted normal mode follows.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import optimize
from scipy.special import digamma, gammaln

from bayesclf._core.errors import ConvergenceError
from bayesclf._core.numerics import Array, symmetric_inverse
from bayesclf._data.rows import Rows
from bayesclf._models.shared.missing_cells import fill_missing, missing_patterns

LEAST_DF, DF_SHAPE, DF_RATE = 1.0, 2.0, 0.1
_FIRST_DF = 4.0
# For the change in a round, in the metric of the current scales
_AIM, _ACCEPT = 1e-10, 1e-7
_MOST_ROUNDS = 5_000
# The range of log(df - LEAST_DF). Huge weights can push the mode beyond it, where the density is
# Cauchy or normal to eight digits.
_LOG_EXCESS = (-40.0, 18.0)
_LARGE_DF = 100.0


class Estimate(NamedTuple):
    mu: Array  # (class, d)
    scales: Array  # (group, d, d)
    df: float


def log_student(log_distance: Array, cells: Array, df: Array) -> Array:
    """The log density at a squared distance, for a scale matrix of determinant 1."""
    constant = gammaln((df + cells) / 2) - gammaln(df / 2) - cells / 2 * np.log(np.pi * df)
    return constant - (df + cells) / 2 * np.logaddexp(0.0, log_distance - np.log(df))


@dataclass(frozen=True)
class StudentEM:
    """Rows, the prior's pseudo-rows and covariances (group, d, d), and any fixed df."""

    rows: Rows
    covariance_rows: float
    mean_rows: float
    guess: Array
    df: float | None
    zero_columns: int = 0  # that the rows are taken to have too, but which need no arithmetic

    def find_mode(self, check: Callable[[Array], None]) -> Estimate:
        """The mode that lies uphill of the medians. `check` may refuse singular scales."""
        medians = pd.DataFrame(self.rows.x).groupby(self.rows.y).median()
        mu = medians.reindex(range(len(self.rows.classes))).fillna(0.0).to_numpy()
        return self._climb_in_span(mu) if self._is_wide else self._climb(mu, check)

    @cached_property
    def _complete(self) -> Array:
        """Which columns have no missing cell."""
        return ~np.isnan(self.rows.x).any(axis=0)

    @property
    def _is_wide(self) -> bool:
        """Whether the rows and medians span few of the directions, which the prior treats alike."""
        if self._complete.sum() <= len(self.rows.y) + len(self.rows.classes):
            return False
        return self.covariance_rows > 0 and bool((self.guess == np.eye(len(self._complete))).all())

    def _climb_in_span(self, mu: Array) -> Estimate:
        """The same rounds, with the complete columns turned onto the axes that the rows span.

        Along any other axis every residual is 0, and the scale is the prior's share of it.
        """
        x, complete = self.rows.x, self._complete
        span = np.linalg.qr(np.vstack([x, mu])[:, complete].T)[0]
        incomplete = np.flatnonzero(~complete)
        axes = np.zeros((len(complete), len(incomplete) + span.shape[1]))
        axes[incomplete, np.arange(len(incomplete))] = 1.0
        axes[complete, len(incomplete) :] = span
        d, kept = axes.shape
        narrow = replace(
            self,
            rows=replace(self.rows, cells=np.hstack([x[:, incomplete], x[:, complete] @ span])),
            guess=self.guess[:, :kept, :kept],
            zero_columns=d - kept,
        )
        # Under a proper prior no scale is singular.
        found = narrow._climb(mu @ axes, lambda _: None)
        elsewhere = (self.covariance_rows / self._divisors)[:, None, None]
        scales = axes @ (found.scales - elsewhere * narrow.guess) @ axes.T + elsewhere * self.guess
        return Estimate(found.mu @ axes.T, scales, found.df)

    def _climb(self, mu: Array, check: Callable[[Array], None]) -> Estimate:
        estimate = Estimate(mu, np.array(self.guess), self.df or _FIRST_DF)
        for _ in range(_MOST_ROUNDS):
            root = np.linalg.cholesky(symmetric_inverse(estimate.scales))
            before, estimate = estimate, self._round(estimate)
            check(estimate.scales)
            moved = (estimate.mu - before.mu)[:, None] @ root
            stretched = root.mT @ (estimate.scales - before.scales) @ root
            # The larger df is, the less the density depends on it, and the less the rows fix it.
            of_df = abs(estimate.df / before.df - 1) * min(1.0, _LARGE_DF / estimate.df)
            change = max(abs(moved).max(), abs(stretched).max(), of_df)
            if change <= _AIM:
                break
        if not change <= _ACCEPT:
            raise ConvergenceError(
                f"EM stopped short of the mode (change {change:.1e}). Drop columns that are "
                "mostly one value or mostly empty, or use a stronger prior."
            )
        return estimate

    def row_precisions(self, estimate: Estimate) -> Array:
        """The factor by which each row's weight is multiplied."""
        _, distance, cells, _ = self._expectations(estimate)
        return (estimate.df + cells) / (estimate.df + distance)

    @cached_property
    def _members(self) -> list[Array]:
        """The rows of each scale matrix."""
        groups = len(self.guess)
        return [np.flatnonzero(self.rows.y % groups == group) for group in range(groups)]

    @cached_property
    def _divisors(self) -> Array:
        """Of each scatter. The rows, the Wishart and each mean give a power of |precision|."""
        means = len(self.rows.classes) // len(self.guess)
        from_prior = self.covariance_rows and self.covariance_rows - 1 + means
        return np.array([self.rows.weights[at].sum() + from_prior for at in self._members])

    def _expectations(self, estimate: Estimate) -> tuple[Array, Array, Array, Array]:
        """Filled residuals, squared distances, cells seen, and the missing cells' scatter."""
        x, y, weights = self.rows.x, self.rows.y, self.rows.weights
        missing, precisions = np.isnan(x), symmetric_inverse(estimate.scales)
        residual, cells = np.where(missing, 0.0, x - estimate.mu[y]), (~missing).sum(axis=1)
        distance, missing_scatter = np.empty(len(y)), np.zeros(precisions.shape)
        for at, precision, unknown in zip(self._members, precisions, missing_scatter, strict=True):
            own = residual[at]
            for pattern in missing_patterns(missing[at], precision):
                fill_missing(own, precision, pattern)
                shares = weights[at[pattern.rows], None, None] * pattern.covariance
                np.add.at(unknown, (pattern.cells[:, :, None], pattern.cells[:, None]), shares)
            residual[at], distance[at] = own, ((own @ precision) * own).sum(axis=1)
        return residual, distance, cells + self.zero_columns, missing_scatter

    def _round(self, estimate: Estimate) -> Estimate:
        y, weights = self.rows.y, self.rows.weights
        classes, groups = len(estimate.mu), len(self.guess)
        residual, distance, cells, missing_scatter = self._expectations(estimate)
        df = self.df or self._best_df(distance, cells)
        scaled_weights = weights * (df + cells) / (df + distance)
        by_class = scaled_weights * (y == np.arange(classes)[:, None])
        shift = by_class @ residual - self.mean_rows * estimate.mu
        shift /= by_class.sum(axis=1, keepdims=True) + self.mean_rows
        mu, residual = estimate.mu + shift, residual - shift[y]
        scales = missing_scatter + self.covariance_rows * self.guess
        for group, at in enumerate(self._members):
            centres = mu[group::groups]
            scales[group] += (residual[at].T * scaled_weights[at]) @ residual[at]
            scales[group] += self.mean_rows * centres.T @ centres
        return Estimate(mu, scales / self._divisors[:, None, None], df)

    def _best_df(self, distance: Array, cells: Array) -> float:
        sizes = np.bincount(cells, self.rows.weights)
        widths = np.arange(len(sizes))

        def slope(log_excess: float) -> float:
            df = LEAST_DF + np.exp(log_excess)
            # Arranged so that rounding in a heavy row at the centre cannot drown the other rows.
            relative = distance / df
            of_rows = relative * (df + cells) / (df + distance) - np.log1p(relative)
            of_sizes = _digamma_rise(df / 2, widths / 2) - widths / df
            of_sizes[widths == 2] = 0.0  # exactly
            of_prior = (DF_SHAPE - 1) * np.exp(-log_excess) - DF_RATE
            return (self.rows.weights @ of_rows + sizes @ of_sizes) / 2 + of_prior

        least, most = _LOG_EXCESS
        if slope(least) <= 0:
            return LEAST_DF + np.exp(least)
        if slope(most) >= 0:
            return LEAST_DF + np.exp(most)
        return LEAST_DF + np.exp(optimize.brentq(slope, least, most, xtol=1e-12))


def _digamma_rise(x: float, step: Array) -> Array:
    """digamma(x + step) - digamma(x). For large x it is the series, since the two would cancel."""
    if x < 1_000:
        return digamma(x + step) - digamma(x)
    return np.log1p(step / x) + step / (2 * x * (x + step)) + (x**-2 - (x + step) ** -2) / 12
