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
from functools import cached_property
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
    bartlett: Array  # LDA: (draw, rank, rank). QDA: what `_multiplied_out` makes of its diagonal


@dataclass(frozen=True)
class GivenRow:
    normal: NormalWishart
    alpha: Array  # of the posterior of the class shares
    size: int
    seed: int
    _noises: dict[int, _Noise] = field(default_factory=dict)

    @property
    def numbers_per_row(self) -> int:
        classes = len(self.alpha)
        return classes * (3 + classes) if self._shared else 2 * classes

    def __call__(self, x: Array, p: Array, shares: Array | None) -> Array:
        """Log scores (draw, row, class), from the predictive p (row, class) and known shares."""
        strata, log_shares = self._strata_and_log_shares
        if shares is not None:
            log_shares = np.zeros_like(log_shares)
        is_later = strata > np.cumsum(p[:, :-1], axis=1).T[..., None]
        joins = np.ones((p.shape[1], len(x), self.size), dtype=bool)  # (class, row, draw)
        joins[1:] = is_later
        joins[:-1] &= ~is_later

        whitened, log_determinant, radius = self.normal.whiten(x)
        limit = _FAR * (1 + np.abs(self.normal.centre).max(initial=0.0))
        if (radius > limit).any():
            nearer = x * np.minimum(1.0, limit / radius)[:, None]
            whitened, log_determinant, radius = self.normal.whiten(nearer)
        whitened = whitened * radius[:, None]  # (class, row, d)

        def with_cells(cells: int, rows: Array | slice) -> Array:
            own, joined = whitened[:, rows], joins[:, rows]
            if cells and not self._shared:
                return self._apart(own, log_determinant[rows].T, joined, log_shares, cells)
            scores = np.where(joined, log_shares[1, :, None], log_shares[0, :, None])
            return scores - self._together(own, joined, cells) / 2 if cells else scores

        seen = (~np.isnan(x)).sum(axis=1)
        if len(counts := np.unique(seen).tolist()) == 1:
            scores = with_cells(counts[0], slice(None))
        else:
            scores = np.empty(joins.shape)
            for cells in counts:
                scores[:, seen == cells] = with_cells(cells, seen == cells)
        if shares is not None:
            scores += safe_log(shares)[:, None, None]
        return scores.transpose(2, 1, 0)

    @cached_property
    def _strata_and_log_shares(self) -> tuple[Array, Array]:
        """What picks each draw's class, and shares (2, class, draw) without and with the row."""
        rng = np.random.default_rng([self.seed, 0])
        strata = (rng.permutation(self.size) + 0.5) / self.size
        shares = rng.standard_gamma(self.alpha, (self.size, len(self.alpha))).T
        return strata, safe_log(np.array([shares, shares + rng.exponential(size=self.size)]))

    @property
    def _shared(self) -> bool:
        return len(self.normal.scatter) == 1

    @property
    def _pull(self) -> Array:
        """Joining a class adds this times w w' to its scatter, and leaves this times w."""
        return self.normal.kappa / (self.normal.kappa + 1)

    def _apart(
        self, whitened: Array, log_determinant: Array, joins: Array, log_shares: Array, cells: int
    ) -> Array:
        """QDA's scores (class, row, draw).

        Multiplied out, each is a sum of four products of a number for the row and one for the draw.
        """
        square, pull = np.square(whitened).sum(axis=2), self._pull[:, None]
        growth, noise = 1 + pull * square, self._noise(cells)

        def of_rows(square: Array, log_determinant: Array) -> Array:
            return np.stack([np.ones_like(square), log_determinant, np.sqrt(square), square], -1)

        outside = of_rows(square, log_determinant)
        inside = of_rows(square * pull**2 / growth, log_determinant + np.log(growth))
        of_draws = noise.bartlett.copy()
        of_draws[:, :, 0] += log_shares
        scores, joined = outside @ of_draws[0], inside @ of_draws[1]
        # Multiplying by so irregular a mask is quicker than choosing by it.
        scores *= ~joins
        joined *= joins
        scores += joined
        return scores

    def _together(self, whitened: Array, joins: Array, cells: int) -> Array:
        """LDA's squared distances (class, row, draw)."""
        noise, kappa = self._noise(cells), self.normal.kappa + joins.T
        length = self._lengths(whitened.transpose(1, 0, 2), joins.argmax(axis=0).T, noise)
        return ((length - noise.along / np.sqrt(kappa)) ** 2 + noise.across / kappa).T

    def _lengths(self, whitened: Array, member: Array, noise: _Noise) -> Array:
        """The lengths |A' w| (draw, row, class) of LDA, from residuals (row, class, d)."""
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
            along = rng.standard_normal((size, 1, classes))
            across = 2 * rng.standard_gamma((cells - 1) / 2, along.shape)
            if not self._shared:
                runs = enumerate([squares[:, 1:], squares[:, :-1]])
                noise, kappa = (along[:, 0], across[:, 0]), self.normal.kappa
                bartlett = np.array([_multiplied_out(run, *noise, kappa + n) for n, run in runs])
            self._noises[cells] = _Noise(along, across, np.ascontiguousarray(bartlett))
        return self._noises[cells]


def _multiplied_out(squares: Array, along: Array, across: Array, kappa: Array) -> Array:
    """A score's coefficients (class, 4, draw) on 1, log |scatter|, |w| and |w|^2.

    `squares` (draw, d, class) are those of the diagonal of A.
    """
    first = squares[:, 0]
    constant = (np.log(squares).sum(axis=1) - (along**2 + across) / kappa) / 2
    terms = constant, np.full_like(first, -0.5), np.sqrt(first / kappa) * along, -first / 2
    return np.array(terms).transpose(2, 0, 1)
