"""The mode of logistic and softmax regression under the Laplace prior."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.sparse.linalg import LinearOperator

from bayesclf._core import limits
from bayesclf._core.numerics import Array
from bayesclf._data.design.sparse_features import SparseFeatures
from bayesclf._data.rows import Rows
from bayesclf._models.logistic.density import LogPosterior, over_rows
from bayesclf._models.logistic.penalised_quadratic import Hessian
from bayesclf._models.logistic.priors.laplace import LaplacePrior
from bayesclf._models.logistic.proximal_newton import maximise_penalised
from bayesclf._models.logistic.sparse_mode import SparseCurvature, SparseLogPosterior

_WORKING_SET = replace(
    limits.HESSIAN,
    unit="coefficients that may be other than zero",
    remedy="Give the Laplace prior a smaller scale, or use the Normal prior.",
)


@dataclass(frozen=True)
class Lasso:
    """A vector is theta (contrast, 1 + d), flattened. The rows may lie on other machines."""

    rows: Rows
    prior: LaplacePrior

    def mode(self, start: Array) -> Array:
        """As theta, from another."""
        hessian = self._sparse_hessian if self._is_sparse else self._dense_hessian
        found = maximise_penalised(self._at, hessian, self.prior.group_penalty(), start.ravel())
        return found.reshape(start.shape)

    @property
    def _is_sparse(self) -> bool:
        return self.rows.in_memory and isinstance(self.rows.cells, SparseFeatures)

    def _at(self, vector: Array) -> tuple[float, Array]:
        theta, precisions = vector.reshape(self.prior.contrasts, -1), self.prior.smooth_precisions

        def terms(likelihood: LogPosterior | SparseLogPosterior) -> tuple[Array, Array]:
            point = likelihood.at(theta)
            return np.asarray(point.loss), point.gradient

        if self._is_sparse:
            loss, gradient = terms(SparseLogPosterior(self.rows, np.zeros(len(precisions))))
        else:
            loss, gradient = over_rows(self.rows, terms)
        value = self.prior.log_density(theta[None])[0] - loss
        return value, -(gradient + precisions * theta).ravel()

    def _dense_hessian(self, vector: Array, chosen: Array) -> Hessian:
        _WORKING_SET.check(chosen.sum(), "The lasso")
        theta = vector.reshape(self.prior.contrasts, -1)
        features = np.flatnonzero(chosen[1 : theta.shape[1]])
        (matrix,) = over_rows(self.rows, lambda own: (own.curvature_among(theta, features),))
        precisions = np.tile(self.prior.smooth_precisions, len(theta))
        matrix[np.diag_indices_from(matrix)] += precisions[chosen]
        return Hessian(matrix, matrix.diagonal())

    def _sparse_hessian(self, vector: Array, chosen: Array) -> Hessian:
        theta = vector.reshape(self.prior.contrasts, -1)
        density = SparseLogPosterior(self.rows, self.prior.smooth_precisions)
        curvature = SparseCurvature(density, theta)

        def times(step: Array) -> Array:
            whole = np.zeros(theta.size)
            whole[chosen] = step
            return curvature.times(whole.reshape(theta.shape)).ravel()[chosen]

        diagonal = np.tile(curvature.rough_diagonal(), len(theta))[chosen]
        return Hessian(LinearOperator((len(diagonal),) * 2, times, dtype=float), diagonal)
