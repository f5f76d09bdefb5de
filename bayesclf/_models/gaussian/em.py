"""The mode of classes that share one covariance matrix and have missing cells, by EM."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from bayesclf._core import blocks
from bayesclf._core.errors import ConvergenceError
from bayesclf._core.numerics import Array, ratio, symmetric_inverse
from bayesclf._data.rows import Rows
from bayesclf._models.shared.missing_cells import fill_missing, missing_patterns

# For the gradient per row, in the metric of the current covariance, which makes it unit-free.
_AIM, _ACCEPT = 1e-10, 1e-6
_MOST_ROUNDS = 1_000


class Estimate(NamedTuple):
    mean: Array  # (class, d)
    covariance: Array  # (d, d)


class _Expectation(NamedTuple):
    """Sums over the residuals, which have conditional means in their missing cells."""

    totals: Array  # (class, d)
    scatter: Array  # (d, d), with the prior's
    missing_scatter: Array  # (class, d, d), the summed conditional covariances of those cells
    precision: Array
    log_posterior: float  # up to a constant


@dataclass(frozen=True)
class EM:
    """Rows of one or more classes, and the prior's pseudo-rows, which are 0 for a flat prior."""

    rows: Rows
    covariance_rows: float
    mean_rows: float
    guess: Array  # (d, d), the prior's covariance

    @property
    def _divisor(self) -> float:
        # The powers of |precision|: N from the rows, rows - 1 from the Wishart, 1 from each mean.
        from_prior = self.covariance_rows - 1 + len(self.rows.classes)
        return self.rows.weights.sum() + (from_prior if self.covariance_rows else 0)

    def _prior_scatter(self, mean: Array) -> Array:
        return self.covariance_rows * self.guess + self.mean_rows * mean.T @ mean

    def _expect(self, estimate: Estimate) -> _Expectation:
        precision, (classes, d) = symmetric_inverse(estimate.covariance), estimate.mean.shape

        def sums(at: slice) -> tuple[Array, ...]:
            x, y, weights = self.rows.cells[at], self.rows.y[at], self.rows.weights[at]
            missing = np.isnan(x)
            residual = np.where(missing, 0.0, x - estimate.mean[y])
            missing_scatter, log_determinant = np.zeros((classes, d, d)), np.zeros(())
            for pattern in missing_patterns(missing, precision):
                fill_missing(residual, precision, pattern)
                matrix_rows = y[pattern.rows, None] * d + pattern.cells
                entries = matrix_rows[:, :, None] * d + pattern.cells[:, None]
                shares = weights[pattern.rows, None, None] * pattern.covariance
                np.add.at(missing_scatter.reshape(-1), entries.ravel(), shares.ravel())
                log_determinant += weights[pattern.rows] @ pattern.log_determinant
            totals = (weights * (y == np.arange(classes)[:, None])) @ residual
            residual *= np.sqrt(weights)[:, None]
            return totals, residual.T @ residual, missing_scatter, log_determinant

        parts = blocks.blocks(len(self.rows.y), d, least=classes * d)
        totals, scatter, missing_scatter, twice = blocks.fold(sums, parts, blocks.add)
        scatter = scatter + self._prior_scatter(estimate.mean)
        twice += self._divisor * np.linalg.slogdet(precision)[1] - np.vdot(precision, scatter)
        return _Expectation(totals, scatter, missing_scatter, precision, float(twice) / 2)

    def _step(self, estimate: Estimate) -> tuple[Estimate, float, float]:
        """One round of ECME, with the log posterior and the gradient's size at its start.

        The means are maximised exactly, since plain EM barely moves one that is seldom observed.
        """
        here = self._expect(estimate)
        sizes = self.rows.class_sizes + self.mean_rows
        pull = here.totals - self.mean_rows * estimate.mean
        lost = here.missing_scatter @ here.precision
        curvature = sizes[:, None, None] * np.eye(len(here.precision)) - lost
        mean = estimate.mean + np.linalg.solve(curvature, pull[..., None])[..., 0]
        moved = self._expect(Estimate(mean, estimate.covariance))
        covariance = (moved.scatter + moved.missing_scatter.sum(axis=0)) / self._divisor
        # By Fisher's identity, these two differences are the gradient of the marginal posterior.
        root = np.linalg.cholesky(here.precision)
        by_mean = np.abs(pull / sizes[:, None] @ root).max()
        by_covariance = np.abs(root.T @ (covariance - estimate.covariance) @ root).max()
        return Estimate(mean, covariance), here.log_posterior, max(by_mean, by_covariance)

    def find_mode(self, check: Callable[[Array], None]) -> Estimate:
        """The mode. `check` sees each covariance on the way, and may refuse a singular one."""
        moments = self.rows.moments()
        mean = moments.means * ratio(moments.counts, moments.counts + self.mean_rows)
        estimate, previous = Estimate(mean, np.eye(mean.shape[1])), np.inf
        for _ in range(_MOST_ROUNDS):
            check(estimate.covariance)
            first, _, gradient = self._step(estimate)
            check(first.covariance)
            # Rounding error can hold the gradient above the aim when features are nearly collinear.
            if gradient <= _AIM or previous <= gradient <= 100 * _AIM:
                return first
            second, height, _ = self._step(first)
            estimate, previous = self._leap(estimate, first, second, height), gradient
        if gradient <= _ACCEPT:
            return estimate
        raise ConvergenceError(
            f"EM stopped short of the mode (gradient {gradient:.1e}), since too many cells are "
            "missing. Drop the emptiest columns, or use a stronger prior."
        )

    def _leap(self, start: Estimate, first: Estimate, second: Estimate, height: float) -> Estimate:
        """Extrapolate two steps (SQUAREM), as far as that keeps the posterior rising."""
        step = first.covariance - start.covariance
        bend = second.covariance - first.covariance - step
        length = min(1e6, float(np.linalg.norm(step) / max(np.linalg.norm(bend), 1e-300)))
        while length > 1:
            guess = Estimate(second.mean, start.covariance + 2 * length * step + length**2 * bend)
            length /= 4
            try:
                landed, new_height, _ = self._step(guess)
            except np.linalg.LinAlgError:
                continue
            if new_height >= height - 1e-13 * abs(height):
                return landed
        return second
