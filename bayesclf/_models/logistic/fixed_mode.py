"""The mode of a logistic model whose terms are all fixed, and the posterior around it."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.special import xlogy

from bayesclf._core import limits
from bayesclf._core.errors import ConvergenceError
from bayesclf._core.numerics import Array
from bayesclf._data.design.design import Design
from bayesclf._data.design.sparse_features import SparseFeatures
from bayesclf._data.rows import Rows
from bayesclf._data.streaming.summarised_rows import SummarisedRows
from bayesclf._inference.capabilities import LaplaceTarget
from bayesclf._inference.protocol import Parameters
from bayesclf._models.logistic import separation
from bayesclf._models.logistic.curvature import Curvature
from bayesclf._models.logistic.density import LogPosterior, class_basis, derivatives, over_rows
from bayesclf._models.logistic.lasso import Lasso
from bayesclf._models.logistic.pilot_mode import pilot_mode
from bayesclf._models.logistic.priors import jeffreys
from bayesclf._models.logistic.priors.laplace import LaplacePrior, no_laplace_approximation
from bayesclf._models.logistic.priors.normal import CoefficientPrior, split
from bayesclf._models.logistic.priors.student_t import StudentTPrior
from bayesclf._models.logistic.sampled_newton import find_mode, find_mode_and_root
from bayesclf._models.logistic.sparse_mode import (
    SparseCurvature,
    SparseLogPosterior,
    find_sparse_mode,
)
from bayesclf._models.shared.newton import Derivatives, inverse_root, maximise

# Where Newton's method takes more steps than this, the classes are all but separated.
STEPS_IF_FLAT = 30
# A Hessian of all the rows costs less than the fit up to so many parameters. A larger one is formed
# for standard errors only in a tenth of a second or so, judged by rows times parameters squared.
_CHEAP_PARAMETERS, _QUICK_WORK, _MOST_PARAMETERS = 120, 2 * 10**9, 1_000
# With many rows in partitions, a step of so many standard errors is the last. It leaves about its
# square, and one more pass would change nothing else.
_LAST_STEP = 1e-3
MOST_CONDITION = 1e12  # which leaves a standard error three or four digits
_UNCENTRED_CONDITION = 1e8  # past which the Hessian is formed again, with more care
MOST_KEPT_WEIGHTS = 500  # whose covariance adds 2 MB to a fit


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
            separation.check_proven_overlap(self._near_flat_mode(), self.rows, self.design)
        elif self.prior.given is None and not separation.overlap_is_plain(self.density):
            separation.check_overlap(self.rows, self.design)

    def mode(self) -> Parameters:
        is_kept = self.prior.contrasts * self.design.width <= MOST_KEPT_WEIGHTS
        return split(self.theta(with_root=is_kept or self.prior.given is None))

    def theta(self, *, with_root: bool = False) -> Array:
        """The mode, as one array. If `covariance_root` is to follow, the two can share work."""
        if isinstance(self.prior, LaplacePrior):
            return Lasso(self.rows, self.prior).mode(self._first_guess)
        penalty = self.prior.penalty
        if penalty is None or not self.rows.in_memory:
            return self._maximise()[0].reshape(self.prior.contrasts, -1)
        if isinstance(self.rows.cells, SparseFeatures) and self.prior.given is not None:
            return find_sparse_mode(SparseLogPosterior(self.rows, penalty), self._first_guess)
        if not with_root:
            return find_mode(self.density, start=self.near)
        theta, root = find_mode_and_root(
            self.density, MOST_CONDITION, affords_hessian=self._affords_hessian
        )
        self.rows.cache["covariance root", theta.tobytes()] = root
        return theta

    def covariance_root(self, theta: Array) -> Array | None:
        """The `inverse_root` of the Hessian at the mode, if that is affordable."""
        if self.prior.penalty is None or not self.rows.in_memory:
            _, last = self.rows.cache.get(self._key) or (theta, self._derivatives(theta))
            return inverse_root(last.curvature, MOST_CONDITION)
        root = self.rows.cache.get(("covariance root", theta.tobytes()))
        if root is not None or not self._affords_hessian:
            return root
        if self._has_sparse_levels:
            density = SparseLogPosterior(self.rows, self.prior.penalty)
            root = inverse_root(SparseCurvature(density, theta).matrix(), _UNCENTRED_CONDITION)
        if root is None:
            root = Curvature(self.density, theta, None).inverse_root(MOST_CONDITION)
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
            return self._derivatives(vector.reshape(start.shape))

        if (key := self._key) not in rows.cache:
            effort: tuple[float, int] = (1e-20, 2_000) if self._firth else (1e-15, steps)
            rows.cache[key] = self._from_pilot(at) or maximise(at, start.ravel(), *effort)
        return rows.cache[key]

    def _from_pilot(self, at: Callable[[Array], Derivatives]) -> tuple[Array, Derivatives] | None:
        """The same from the mode of a sample. Another prior may have several modes."""
        rows, penalty = self.rows, self.prior.penalty
        if not (isinstance(rows, SummarisedRows) and rows.pilot):
            return None
        if penalty is None or self._firth or self.near is not None:
            return None
        count = rows.class_rows.sum()
        is_whole = len(rows.pilot.y) == count
        if (start := pilot_mode(rows.pilot, penalty, is_whole=is_whole)) is None:
            return None
        # The sample knows nothing of a far row that it lacks, and may then do worse than no slopes.
        with np.errstate(over="ignore", invalid="ignore"):
            here = at(start.ravel())
        if not here.value > 1.01 * xlogy(rows.class_sizes, rows.class_proportions).sum():
            return None
        aim = 1e-15 if is_whole else max(1e-15, _LAST_STEP**2 / count)
        try:
            return maximise(at, start.ravel(), aim, STEPS_IF_FLAT, here=here)
        except ConvergenceError:
            return None

    def _near_flat_mode(self) -> Iterator[Derivatives]:
        """The likelihood before Newton's last step, and then after it, unless there is no mode."""
        try:
            mode, last = self._maximise(STEPS_IF_FLAT)
        except ConvergenceError:
            return
        yield last
        with np.errstate(over="ignore", invalid="ignore"):
            closer = self._derivatives(mode.reshape(self.prior.contrasts, -1))
        if np.isfinite(closer.value):
            yield closer

    def _derivatives(self, theta: Array) -> Derivatives:
        if self._firth:
            return jeffreys.penalised(self.rows, theta)
        return derivatives(self.rows, theta).plus(self.prior.derivatives(theta))

    @property
    def _key(self) -> tuple[str, str, bytes]:
        """Under which the rows' cache has what `_maximise` found."""
        return "mode", repr(self.prior.given), np.asarray(self.prior.penalty, float).tobytes()

    @property
    def _affords_hessian(self) -> bool:
        size = self.prior.contrasts * (1 + self.design.width)
        quick = size <= _MOST_PARAMETERS and len(self.rows.y) * size**2 <= _QUICK_WORK
        # With sparse features or many classes it adds much to a fit, which only the MLE bears.
        is_dear = isinstance(self.rows.cells, SparseFeatures) or self.prior.contrasts > 2
        return quick or (size <= _CHEAP_PARAMETERS and (self.prior.given is None or not is_dear))

    @property
    def _has_sparse_levels(self) -> bool:
        """Their entries are 0 or 1. Those of a sparse table could be too large to centre later."""
        cells = self.rows.cells
        return isinstance(cells, SparseFeatures) and not sparse.issparse(cells.table)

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
