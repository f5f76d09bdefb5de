"""How much each pair of variables would add to the evidence, without fitting it.

A pair's functions Z have a score g, the slope of the log-likelihood in their weights, and an
information H. Under weights ~ Normal(0, s), the log evidence would rise by about

    (g' (H + 1 / s^2)^-1 g - log det(1 + s^2 H)) / 2

which is taken at the best s. All pairs are first ranked with the diagonal of H. The best few then
get all of H, less what the terms that are in already can stand in for.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from bayesclf._core.numerics import Array
from bayesclf._data.rows import Rows
from bayesclf._models.logistic.layout import Layout
from bayesclf._models.logistic.likelihood import blocks_of
from bayesclf._models.logistic.scales.evidence import Evidence

_VARIANCES = np.geomspace(0.03, 3, 12) ** 2
_PRECISION = np.float32  # which is twice as quick, and enough to rank by


@dataclass(frozen=True)
class Screen:
    layout: Layout
    rows: Rows
    evidence: Evidence
    margins: list[Array]  # the functions (row, function) of each variable

    def rough_gains(self) -> Array:
        """(variable, variable), with no regard for the terms that are in already."""
        slopes, curvatures = self._derivatives
        # Along these axes, the contrasts are nearly independent.
        axes = np.linalg.eigh(curvatures.mean(axis=2))[1]
        values = np.hstack(self.margins)
        squares, gains = values**2, np.zeros((len(_VARIANCES), values.shape[1], values.shape[1]))
        for axis in axes.T:
            scores = (values.T * (axis @ slopes)) @ values
            information = (squares.T * np.einsum("a,b,abr->r", axis, axis, curvatures)) @ squares
            for total, variance in zip(gains, _VARIANCES, strict=True):
                total += _gain(scores, information, variance)
        starts = np.cumsum([0, *(margin.shape[1] for margin in self.margins[:-1])])
        return np.add.reduceat(np.add.reduceat(gains, starts, 1), starts, 2).max(axis=0)

    def gain(self, first: int, second: int) -> float:
        (slopes, curvatures), layout = self._derivatives, self.layout
        z = (self.margins[first][:, :, None] * self.margins[second][:, None]).reshape(
            len(slopes.T), -1
        )
        shares = self.rows.weights / self.rows.weights.sum()
        z -= shares @ z
        if (variance := shares @ np.square(z).sum(axis=1)) < 1e-12:
            return 0.0
        z /= np.sqrt(variance)

        contrasts, size = len(slopes), len(slopes) * z.shape[1]
        information = np.empty((contrasts, z.shape[1], size))
        shared = np.zeros((*layout.shape, size))
        (dense, groups), single = self._design_matrix, z.astype(_PRECISION)
        for a, bends in enumerate(curvatures.astype(_PRECISION)):
            weighted = (bends.T[:, :, None] * single[:, None]).reshape(-1, size)
            information[a] = single.T @ weighted
            shared[a, layout.dense], shared[a, layout.sparse] = dense @ weighted, groups @ weighted
        explained = self.evidence.curvature.whiten(shared.reshape(-1, size))
        values, axes = np.linalg.eigh(information.reshape(size, size) - explained.T @ explained)
        scores = (slopes @ z).ravel() @ axes
        return float(_gain(scores, np.maximum(values, 0), _VARIANCES[:, None]).sum(axis=1).max())

    @cached_property
    def _design_matrix(self) -> tuple[Array, sparse.sparray]:
        """Its dense and its sparse part, each as (entry, row)."""
        each = [make() for make in blocks_of(self.layout, self.rows)]
        dense = np.concatenate([block.dense for block in each], dtype=_PRECISION)
        return dense.T, sparse.vstack([block.groups for block in each]).T

    @cached_property
    def _derivatives(self) -> tuple[Array, Array]:
        """Those of the log-likelihood in each row's predictors: (contrast, ..., row)."""
        theta = self.evidence.vector.reshape(self.layout.shape)
        each = [
            make().derivatives(self.layout, theta) for make in blocks_of(self.layout, self.rows)
        ]
        slopes = np.concatenate([own.slopes for own in each], axis=-1)
        return slopes, np.concatenate([own.curvatures for own in each], axis=-1)


def _gain(scores: Array, information: Array, variance: Array | float) -> Array:
    return (
        scores**2 * variance / (1 + information * variance) - np.log1p(information * variance)
    ) / 2
