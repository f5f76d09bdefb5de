"""Exact draws of a new row's class scores under QDA or LDA, given that row's features.

Weighting the posterior's draws by p(x | draw) leaves few of them when there are many features or
the row is unusual. But the posterior given x is a mixture: with probability p(k | x, data), it is
the conjugate update by the row (x, k). So each draw picks a class and samples from that update.

No precision matrix need be drawn. In coordinates that whiten the scatter, the precision is A A'
for a Bartlett factor A, and a residual w from a class's centre has the squared distance

    (|A' w| - z / sqrt(kappa))^2 + chi2(d - 1) / kappa,     z ~ Normal(0, 1).

The lengths |A' w| need only as many rows of A as there are classes that share it.
"""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from bayesclf._core.numerics import Array, safe_log
from bayesclf._models.shared.conjugate_normal import NormalWishart, bartlett_factors

# Beyond this many times the data's size, the draws have reached their limit to seven digits.
_FAR = 1e7


class _Noise(NamedTuple):
    """For rows with some number of cells. Every row uses the same, so none affects another."""

    along: Array  # (draw, 1, class): z
    across: Array  # (draw, 1, class): chi2(d - 1)
    bartlett: Array  # LDA: (draw, rank, rank). QDA: its diagonal's first square and log product


@dataclass(frozen=True)
class GivenRow:
    normal: NormalWishart
    alpha: Array  # of the posterior of the class shares
    size: int
    seed: int
    _noises: dict[int, _Noise] = field(default_factory=dict)

    def __call__(self, x: Array, p: Array, shares: Array | None) -> Array:
        """Log scores (draw, row, class), from the predictive p (row, class) and known shares."""
        rng, classes = np.random.default_rng([self.seed, 0]), p.shape[1]
        strata = (rng.permutation(self.size) + 0.5) / self.size
        member = (strata[:, None, None] > np.cumsum(p[:, :-1], axis=1)).sum(axis=2)
        joins = member[..., None] == np.arange(classes)
        if shares is None:
            shares = rng.standard_gamma(self.alpha, (self.size, 1, classes))
            shares = shares + joins * rng.exponential(size=(self.size, 1, 1))
        scores = safe_log(shares) + np.zeros(joins.shape)

        whitened, log_determinant, radius = self.normal.whiten(x)
        limit = _FAR * (1 + np.abs(self.normal.centre).max(initial=0.0))
        if (radius > limit).any():
            nearer = x * np.minimum(1.0, limit / radius)[:, None]
            whitened, log_determinant, radius = self.normal.whiten(nearer)
        whitened = (whitened * radius[:, None]).transpose(1, 0, 2)  # (row, class, d)
        seen = (~np.isnan(x)).sum(axis=1)
        for cells in np.unique(seen[seen > 0]).tolist():
            rows, noise = seen == cells, self._noise(cells)
            if self._shared:
                length = self._together(whitened[rows], member[:, rows], noise)
                height = np.zeros(())
            else:
                parts = (whitened[rows], log_determinant[rows], joins[:, rows])
                length, height = self._apart(*parts, noise)
            kappa = self.normal.kappa + joins[:, rows]
            distance = (length - noise.along / np.sqrt(kappa)) ** 2 + noise.across / kappa
            scores[:, rows] += (height - distance) / 2
        return scores

    @property
    def _shared(self) -> bool:
        return len(self.normal.scatter) == 1

    @property
    def _pull(self) -> Array:
        """Joining a class adds this times w w' to its scatter, and leaves this times w."""
        return self.normal.kappa / (self.normal.kappa + 1)

    def _apart(
        self, whitened: Array, log_determinant: Array, joins: Array, noise: _Noise
    ) -> tuple[Array, Array]:
        """The lengths |A' w| and log |precision| (draw, row, class) of QDA."""
        square = np.square(whitened).sum(axis=2)
        growth = 1 + self._pull * square
        first, log_product = np.where(joins, noise.bartlett[1], noise.bartlett[0])
        length = np.sqrt(first * np.where(joins, square * self._pull**2 / growth, square))
        return length, log_product - log_determinant - joins * np.log(growth)

    def _together(self, whitened: Array, member: Array, noise: _Noise) -> Array:
        """The lengths |A' w| (draw, row, class) of LDA."""
        rows, classes, _ = whitened.shape
        coordinates = np.empty((rows, classes, classes, noise.bartlett.shape[-1]))
        for k, pull in enumerate(self._pull):
            own, residuals = whitened[:, k, None], whitened.copy()
            residuals[:, k] *= pull
            root = np.sqrt(1 + pull * own @ own.mT)
            residuals -= pull / (root * (1 + root)) * (residuals @ own.mT) * own
            triangle = np.linalg.qr(residuals.mT, mode="r")
            # Signs are QR's own choice, and must not hang on the order or units of the columns.
            signs = np.where(np.diagonal(triangle, axis1=1, axis2=2) < 0, -1.0, 1.0)
            coordinates[:, k] = triangle.mT * signs[:, None]
        chosen = coordinates[np.arange(rows), member].reshape(self.size, rows * classes, -1)
        return np.linalg.norm(chosen @ noise.bartlett, axis=2).reshape(self.size, rows, classes)

    def _noise(self, cells: int) -> _Noise:
        if cells not in self._noises:
            rng = np.random.default_rng([self.seed, cells])
            (classes, d), size = self.normal.centre.shape, self.size
            freedom = self.normal.freedom - (d - cells)  # of the marginal over these cells
            if self._shared:
                bartlett = bartlett_factors(freedom + 1, min(classes, d), size, rng)[:, 0]
            else:
                # A class that the row joins has one more degree of freedom: the same run, shifted.
                squares = rng.chisquare(
                    freedom + 1 - np.arange(cells + 1)[:, None], (size, cells + 1, classes)
                )
                runs = (squares[:, 1:], squares[:, :-1])
                pairs = [(run[:, 0], np.log(run).sum(axis=1)) for run in runs]
                bartlett = np.array(pairs)[:, :, :, None]
            along = rng.standard_normal((size, 1, classes))
            across = 2 * rng.standard_gamma((cells - 1) / 2, along.shape)
            self._noises[cells] = _Noise(along, across, bartlett)
        return self._noises[cells]
