"""Jeffreys' prior for logistic and softmax regression, whose mode is Firth's estimate.

    p(theta) is proportional to |I(theta)|^(1/2)

The Fisher information I is the likelihood's curvature, which does not involve the labels.
"""

from functools import partial

import numpy as np

from bayesclf._core.numerics import Array, Tensor, batches, symmetric_inverse
from bayesclf._data.rows import Rows
from bayesclf._models.logistic.density import LogPosterior, class_basis, derivatives, over_rows
from bayesclf._models.logistic.priors.normal import CoefficientPrior
from bayesclf._models.shared.newton import Derivatives


class JeffreysPrior(CoefficientPrior):
    @property
    def penalty(self) -> None:
        return None

    def variables(self, rows: Rows) -> dict[str, Tensor]:
        import pymc as pm
        import pytensor.tensor as pt

        variables, basis = super().variables(rows), class_basis(self.contrasts + 1)
        phi, theta = np.insert(rows.x, 0, 1.0, axis=1), variables["bias"][:, None]
        if self.design.width:
            theta = pt.concatenate([theta, variables["weights"]], axis=1)
        p = pt.special.softmax(phi @ theta.T @ basis, axis=1)
        mean = p @ basis.T
        # Each row's covariance of the contrasts, (contrast, contrast, row)
        spread = (basis[:, None] * basis) @ p.T - mean.T[:, None] * mean.T
        blocks = (spread[:, :, None] * (phi.T * rows.weights)) @ phi
        size = self.contrasts * phi.shape[1]
        factor = pt.linalg.cholesky(blocks.transpose(0, 2, 1, 3).reshape((size, size)))
        pm.Potential("jeffreys_prior", pt.log((factor * np.eye(size)).sum(axis=1)).sum())
        return variables

    def describe(self) -> list[str]:
        return ["Jeffreys: the root of the Fisher information's determinant"]


def penalised(rows: Rows, theta: Array) -> Derivatives:
    """The log posterior, with the likelihood's curvature standing in for its own."""
    value, gradient, information = derivatives(rows, theta)
    try:
        inverse = symmetric_inverse(information)
    except np.linalg.LinAlgError:
        return Derivatives(-np.inf, gradient, information)
    (pull,) = over_rows(rows, partial(_gradient, theta, inverse))
    return Derivatives(value + np.linalg.slogdet(information)[1] / 2, gradient + pull, information)


def _gradient(theta: Array, inverse: Array, density: LogPosterior) -> tuple[Array]:
    """That of half the log determinant: half the trace of I^-1 times the derivative of I."""
    rows, basis, total = density.given.rows, density.basis, np.zeros(theta.shape)
    for at in batches(len(rows.y), inverse.size // theta.shape[1] + basis.shape[1] ** 2):
        phi, p = density.phi(rows.cells[at]), density.probabilities(theta, rows.cells[at])
        half = (inverse.reshape(-1, len(phi)) @ phi).reshape(*theta.shape, len(theta), -1)
        # The covariance (row, class, class) of each row's estimated scores
        leverage = basis.T @ np.einsum("ajbr,jr->rab", half, phi) @ basis
        by_p = np.einsum("rkk->kr", leverage) - 2 * np.einsum("rkl,lr->kr", leverage, p)
        by_score = p * (by_p - (p * by_p).sum(axis=0))
        total += basis @ (by_score * rows.weights[at]) @ phi.T
    return (total.ravel() / 2,)
