"""Solving with the Hessian of logistic and softmax regression."""

from collections.abc import Callable
from functools import cached_property, partial

import numpy as np
from scipy import linalg
from scipy.sparse.linalg import LinearOperator, cg

from bayesclf._core import blocks
from bayesclf._core.numerics import Array
from bayesclf._models.logistic.density import LogPosterior, hessian
from bayesclf._models.shared.newton import inverse_root

# Past this, forming the Hessian costs more than multiplying by it.
_DENSE_PARAMETERS = 600
_LIGHT_PARAMETERS, _FORMABLE_PARAMETERS = 50, 1_500
PRECONDITIONED_FEATURES = 2_000
_FEW_NUMBERS = 200_000
# A preconditioner costs as much as one product with the Hessian for every so many features.
_FEATURES_PER_PRODUCT = 30


class Curvature:
    """The Hessian of the loss at theta.

    It is centred on the rows that are still in doubt: beside a huge outlier they sit in one spot,
    and the bias could not be told from a slope.
    """

    def __init__(self, density: LogPosterior, theta: Array, earlier: "Curvature | None") -> None:
        self.density, self.theta = density, theta
        self._preconditioner: LinearOperator | None = earlier._preconditioner if earlier else None
        rows, (contrasts, width) = len(density.rows.y), theta.shape
        # Probabilities are kept if they are small beside the features.
        affordable = 4 * contrasts < width or rows * contrasts < _FEW_NUMBERS
        self._kept: dict[int, Array] | None = {} if affordable else None

        def variances(block: Array, p: Array, weights: Array) -> tuple[Array, Array]:
            variance = _variance(p, weights)
            return np.dot(variance, block), variance.sum()

        sums, self._total_variance = self._sum(variances, light=True)
        self._centre = sums / self._total_variance
        self._shift = np.append(0.0, (self._centre - density.given.centre) / density.given.scale)
        # The old bias, as a function of the centred parameters
        self._bias = np.append(1.0, -self._shift[1:])
        self._slopes_penalty = np.append(0.0, density.penalty[1:])

    def solve(self, gradient: Array, tolerance: float) -> Array:
        """The Hessian's inverse times a gradient (contrast, 1 + d), to a relative tolerance."""
        if self.is_too_large(gradient.size):
            return self._in_centred(lambda target: self._iterate(target, tolerance), gradient)
        return self._in_centred(self._dense_solver, gradient)

    @staticmethod
    def is_too_large(parameters: int) -> bool:
        """Whether a Hessian of this size is only multiplied by."""
        return parameters > _DENSE_PARAMETERS

    def rough_solver(self) -> Callable[[Array], Array] | None:
        """The same by the preconditioner alone, if there is one. It needs no more passes."""
        if (inverse := self._own_preconditioner) is None:
            return None
        return partial(self._in_centred, inverse.matvec)

    def _in_centred(self, solver: Callable[[Array], Array], gradient: Array) -> Array:
        target = (gradient - np.outer(gradient[:, 0], self._shift)).ravel()
        solution = solver(target).reshape(gradient.shape)
        solution[:, 0] = solution @ self._bias
        return solution

    @property
    def is_formed(self) -> bool:
        """Whether solving has made the whole matrix."""
        return "_matrix" in vars(self)

    def inverse_root(self, most_condition: float) -> Array | None:
        """As that function gives it for this Hessian."""
        if (root := inverse_root(self._matrix, most_condition)) is None:
            return None
        thetas = root.reshape(-1, *self.theta.shape)
        thetas[..., 0] = thetas @ self._bias
        return thetas.reshape(root.shape)

    def _iterate(self, target: Array, tolerance: float) -> Array:
        """By conjugate gradients, with an earlier preconditioner for as long as that is cheaper."""
        times = LinearOperator((target.size,) * 2, self._times, dtype=float)
        start, patience = None, self.theta.shape[1] // _FEATURES_PER_PRODUCT
        if self._preconditioner is not None and patience:
            start, unfinished = cg(
                times, target, rtol=tolerance, maxiter=patience, M=self._preconditioner
            )
            if not unfinished:
                return start
        self._preconditioner = self._own_preconditioner
        # Beside a huge outlier the iteration can crawl, where the whole Hessian has no trouble.
        formable = target.size <= _FORMABLE_PARAMETERS
        most = target.size // 2 if formable else 5_000
        found, unfinished = cg(
            times, target, start, rtol=tolerance, maxiter=most, M=self._preconditioner
        )
        return self._dense_solver(target) if unfinished and formable else found

    def _sum(
        self, terms: Callable[[Array, Array, Array], tuple[Array, ...]], *, light: bool = False
    ) -> tuple[Array, ...]:
        """Of terms of each block's given features, probabilities and weights."""
        density, kept = self.density, self._kept

        def block_terms(at: slice) -> tuple[Array, ...]:
            block = density.given.rows.cells[at]
            if kept is None or (p := kept.get(at.start)) is None:
                p = density.probabilities(self.theta, block)
            if kept is not None:
                kept[at.start] = p
            return terms(block, p, density.rows.weights[at])

        parts = density.blocks_for(copies=1)
        return blocks.fold(block_terms, parts, blocks.add, light=light and density.light)

    @cached_property
    def _matrix(self) -> Array:
        """In the centred parameters."""
        density, (contrasts, width) = self.density, self.theta.shape

        def terms(block: Array, p: Array, weights: Array) -> tuple[Array]:
            return (hessian(density.phi(block, self._centre), p, weights, density.basis),)

        (matrix,) = self._sum(terms, light=density.size < _LIGHT_PARAMETERS)
        prior = np.diag(self._slopes_penalty) + density.penalty[0] * np.outer(
            self._bias, self._bias
        )
        each = np.arange(contrasts)
        matrix.reshape(contrasts, width, contrasts, width)[each, :, each] += prior
        return matrix

    @cached_property
    def _dense_solver(self) -> Callable[[Array], Array]:
        matrix = self._matrix
        unit = 1 / np.sqrt(np.maximum(matrix.diagonal(), 1e-300))
        scaled = matrix * unit * unit[:, None]
        try:
            factor = linalg.cho_factor(scaled)
        except linalg.LinAlgError:
            return lambda b: unit * np.linalg.solve(scaled + 1e-12 * np.eye(len(unit)), unit * b)
        return lambda b: unit * linalg.cho_solve(factor, unit * b)

    def _times(self, vector: Array) -> Array:
        density, theta = self.density, vector.reshape(self.theta.shape)

        def terms(block: Array, p: Array, weights: Array) -> tuple[Array]:
            change = density.basis.T @ density.linear(theta, block, self._centre)
            change -= np.einsum("kr,kr->r", p, change)
            change *= p
            change *= weights
            return (density.summed(density.basis @ change, block, self._centre),)

        prior = self._slopes_penalty * theta
        prior += density.penalty[0] * np.outer(theta @ self._bias, self._bias)
        return (self._sum(terms, light=True)[0] + prior).ravel()

    @cached_property
    def _own_preconditioner(self) -> LinearOperator | None:
        density, width = self.density, self.theta.shape[1]
        if width > min(PRECONDITIONED_FEATURES, len(density.rows.y)):
            return None

        def terms(block: Array, p: Array, weights: Array) -> tuple[Array, ...]:
            return kronecker_sums(density.phi(block, self._centre), p, weights)

        features, classes = self._sum(terms)
        inverse = kronecker_inverse(features, classes, density.basis, density.penalty)
        # Holding on to `self` would make a cycle, and keep the rows until garbage is collected.
        return LinearOperator(
            (self.theta.size, self.theta.size),
            lambda vector: inverse(vector.reshape(-1, width)).ravel(),
            dtype=float,
        )


def kronecker_sums(phi: Array, p: Array, weights: Array) -> tuple[Array, Array]:
    """The products of phi (feature, row) in the rows that are in doubt, and those of classes.

    It writes over `phi`.
    """
    half = np.multiply(phi, np.sqrt(_variance(p, weights)), out=phi)
    return half @ half.T, np.diag(p @ weights) - (p * weights) @ p.T


def kronecker_inverse(
    features: Array, classes: Array, basis: Array, penalty: Array
) -> Callable[[Array], Array]:
    """From those sums, the inverse of the Hessian if all rows doubted the same classes."""
    # The first feature is 1, so its product is the rows' total variance.
    by_feature, feature_axes = np.linalg.eigh(features / features[0, 0])
    by_class, class_axes = np.linalg.eigh(basis @ classes @ basis.T)
    values = np.outer(by_class, by_feature).clip(0) + penalty @ feature_axes**2
    values = np.maximum(values, 1e-12 * values.max())

    def inverse(gradient: Array) -> Array:
        return class_axes @ (class_axes.T @ gradient @ feature_axes / values) @ feature_axes.T

    return inverse


def _variance(p: Array, weights: Array) -> Array:
    return weights * np.einsum("kr,kr->r", p, 1 - p) + 1e-300
