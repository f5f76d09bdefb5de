"""The mode of a logistic model whose terms are all fixed, and the posterior around it."""

from dataclasses import dataclass

import numpy as np

from bayesclf._core import limits
from bayesclf._core.errors import ConvergenceError
from bayesclf._core.numerics import Array
from bayesclf._data.design.design import Design
from bayesclf._data.design.sparse_features import SparseFeatures
from bayesclf._data.rows import Rows
from bayesclf._inference.capabilities import LaplaceTarget
from bayesclf._inference.protocol import Parameters
from bayesclf._models.logistic import separation
from bayesclf._models.logistic.curvature import Curvature
from bayesclf._models.logistic.density import LogPosterior, class_basis, derivatives, over_rows
from bayesclf._models.logistic.lasso import Lasso
from bayesclf._models.logistic.priors import jeffreys
from bayesclf._models.logistic.priors.laplace import LaplacePrior, no_laplace_approximation
from bayesclf._models.logistic.priors.normal import CoefficientPrior, split
from bayesclf._models.logistic.priors.student_t import StudentTPrior
from bayesclf._models.logistic.sampled_newton import find_mle_and_root, find_mode
from bayesclf._models.logistic.sparse_mode import SparseLogPosterior, find_sparse_mode
from bayesclf._models.shared.newton import Derivatives, inverse_root, maximise

# Where Newton's method takes more steps than this, the classes are all but separated.
STEPS_IF_FLAT = 30
# A Hessian of all the rows costs less than the fit up to so many parameters. A larger one is formed
# for standard errors only in a tenth of a second or so, judged by rows times parameters squared.
_CHEAP_PARAMETERS, _QUICK_WORK, _MOST_PARAMETERS = 120, 2 * 10**9, 1_000
MOST_CONDITION = 1e12  # which leaves a standard error three or four digits


@dataclass(frozen=True)
class FixedEffectsSolver:
    """A vector is theta (contrast, 1 + d), flattened. The rows may lie on other machines."""

    design: Design
    rows: Rows
    prior: CoefficientPrior
    near: Array | None = None  # a theta near the mode, if one is known

    @property
    def density(self) -> LogPosterior:
        """With the prior if that is round and normal, and otherwise the likelihood alone."""
        penalty, flat = self.prior.penalty, np.zeros(1 + self.design.width)
        basis = class_basis(len(self.rows.classes))
        return LogPosterior(self.rows, basis, flat if penalty is None else penalty)

    def check_data(self) -> None:
        if not self.design.width:
            return
        if self._firth:
            separation.check_independent(derivatives(self.rows, self._start).curvature, self.design)
        elif self.prior.given is None and not self.rows.in_memory:
            try:
                found = self._maximise(STEPS_IF_FLAT)[1]
            except ConvergenceError:
                found = None
            separation.check_proven_overlap(found, self.rows, self.design)
        elif self.prior.given is None and not separation.overlap_is_plain(self.density):
            separation.check_overlap(self.rows, self.design)

    def mode(self) -> Parameters:
        return split(self.theta())

    def theta(self) -> Array:
        """The mode, as one array."""
        if isinstance(self.prior, LaplacePrior):
            return Lasso(self.rows, self.prior).mode(self._first_guess)
        penalty = self.prior.penalty
        if penalty is None or not self.rows.in_memory:
            return self._maximise()[0].reshape(self.prior.contrasts, -1)
        if isinstance(self.rows.cells, SparseFeatures) and self.prior.given is not None:
            return find_sparse_mode(SparseLogPosterior(self.rows, penalty), self._first_guess)
        if self.prior.given is None and self._affords_hessian:
            theta, self.rows.cache["covariance root"] = find_mle_and_root(self.density)
            return theta
        return find_mode(self.density, start=self.near)

    def covariance_root(self, theta: Array) -> Array | None:
        """The `inverse_root` of the Hessian at the maximum-likelihood estimate, if affordable."""
        if not self.rows.in_memory:
            return inverse_root(self._maximise()[1].curvature, MOST_CONDITION)
        root = self.rows.cache.get("covariance root")
        if root is None and self._affords_hessian:
            return Curvature(self.density, theta, None).inverse_root(MOST_CONDITION)
        return root

    def laplace_target(self) -> LaplaceTarget | None:
        if isinstance(self.prior, LaplacePrior):
            raise no_laplace_approximation()
        rows, prior, shape = self.rows, self.prior, self._start.shape
        if self._firth:
            return None

        def log_density(vectors: Array) -> Array:
            (likelihood,) = over_rows(rows, lambda density: (density(vectors),))
            return likelihood + prior.log_density(vectors.reshape(-1, *shape))

        def averages(vectors: Array) -> tuple[Array, Array]:
            gradient, curvature = over_rows(rows, lambda density: density.averages(vectors))
            # A normal prior's averages are its values at the mean.
            _, pull, bend = prior.derivatives(vectors.mean(axis=0).reshape(shape))
            return gradient + pull, curvature + bend

        mode = self.theta().ravel()
        usable = None if isinstance(prior, StudentTPrior) else averages
        return LaplaceTarget(mode, averages(mode[None])[1], log_density, self._unpack, usable)

    def _maximise(self, steps: int = 200) -> tuple[Array, Derivatives]:
        """By whole Hessians, which serves any smooth prior, and rows on other machines."""
        rows, start = self.rows, self._start

        def at(vector: Array) -> Derivatives:
            theta = vector.reshape(start.shape)
            if self._firth:
                return jeffreys.penalised(rows, theta)
            return derivatives(rows, theta).plus(self.prior.derivatives(theta))

        key = ("mode", repr(self.prior.given), np.asarray(self.prior.penalty, float).tobytes())
        if key not in rows.cache:
            effort: tuple[float, int] = (1e-20, 2_000) if self._firth else (1e-15, steps)
            rows.cache[key] = maximise(at, start.ravel(), *effort)
        return rows.cache[key]

    @property
    def _affords_hessian(self) -> bool:
        size = self.prior.contrasts * (1 + self.design.width)
        quick = size <= _MOST_PARAMETERS and len(self.rows.y) * size**2 <= _QUICK_WORK
        return size <= _CHEAP_PARAMETERS or quick

    @property
    def _firth(self) -> bool:
        return isinstance(self.prior, jeffreys.JeffreysPrior)

    @property
    def _start(self) -> Array:
        """The theta from which a method that forms whole Hessians sets out, if it may."""
        limits.HESSIAN.check(self.prior.contrasts * (1 + self.design.width), "The model")
        return self._first_guess

    @property
    def _first_guess(self) -> Array:
        if self.near is not None:
            return self.near
        theta = np.zeros((self.prior.contrasts, 1 + self.design.width))
        log_proportions = np.log(np.maximum(self.rows.class_proportions, 1e-12))
        theta[:, 0] = 2 * class_basis(len(log_proportions)) @ log_proportions
        return theta

    def _unpack(self, vectors: Array) -> Parameters:
        return split(vectors.reshape(*vectors.shape[:-1], self.prior.contrasts, -1))
