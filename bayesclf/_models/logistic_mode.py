"""The mode of logistic and softmax regression, by Newton's method."""

import numpy as np
from scipy import linalg
from scipy.sparse.linalg import LinearOperator, cg

from bayesclf._data.rows import Rows
from bayesclf._errors import ConvergenceError
from bayesclf._models.logistic_density import hessian
from bayesclf._numerics import Array, log_normalise

# For g' H^-1 g over the loss: the gradient in the Hessian's metric, which is free of units.
_AIM, _ACCEPT = 1e-15, 1e-9
_MOST_STEPS = 300
# Past this, forming the Hessian costs more than multiplying by it.
_DENSE_PARAMETERS = 600


def newton(rows: Rows, basis: Array, penalty: Array) -> Array:
    """Minimise the cross-entropy plus sum(penalty * theta^2) / 2 over theta (contrast, 1 + d)."""
    phi = np.vstack([np.ones(len(rows.y)), rows.x.T])
    truth = (rows.y, np.arange(len(rows.y)))

    def evaluate(theta: Array) -> tuple[float, Array]:
        log_p = log_normalise((basis.T @ (theta @ phi)).T).T
        return np.sum(penalty * theta**2) / 2 - rows.weights @ log_p[truth], log_p

    theta = np.zeros((len(basis), len(phi)))
    theta[:, 0] = 2 * basis @ np.log(rows.class_shares)
    loss, log_p = evaluate(theta)
    for _ in range(_MOST_STEPS):
        p = np.exp(log_p)
        error = p.copy()
        error[truth] -= 1
        gradient = (basis @ error * rows.weights) @ phi.T + penalty * theta
        step = -_solve_hessian(gradient, phi, p, rows.weights, basis, penalty)
        decrement = abs(np.vdot(gradient, step))
        if decrement <= _AIM * loss:
            return theta + step
        for length in 0.5 ** np.arange(60):
            new_loss, new_log_p = evaluate(theta + length * step)
            # A step that serves most rows can fling a few to where the curvature vanishes.
            gentle = (new_log_p[truth] > 2 * log_p[truth] - 4).all()
            if gentle and new_loss < loss - 1e-4 * length * decrement:
                theta, loss, log_p = theta + length * step, new_loss, new_log_p
                break
        else:
            # Rounding error now hides any fall in the loss; the gradient decides.
            if decrement <= _ACCEPT * loss:
                return theta + step
            break
    raise ConvergenceError(
        f"Newton's method stopped short of the mode (gradient {np.abs(gradient).max():.1e}). "
        "Look for extreme values and nearly duplicate columns, or use a stronger prior."
    )


def _solve_hessian(
    gradient: Array, phi: Array, p: Array, weights: Array, basis: Array, penalty: Array
) -> Array:
    # Centre on the rows that are still in doubt: beside a huge outlier they sit in one spot, and
    # the bias could not be told from a slope.
    doubt = weights * (p * (1 - p)).sum(axis=0) + 1e-300
    centre = np.append(0.0, phi[1:] @ doubt / doubt.sum())
    centred = phi - centre[:, None]
    bias = np.append(1.0, -centre[1:])  # the old bias, as a function of the centred parameters
    target = gradient - np.outer(gradient[:, 0], centre)
    slopes = np.append(0.0, penalty[1:])

    if gradient.size <= _DENSE_PARAMETERS:
        prior = np.diag(slopes) + penalty[0] * np.outer(bias, bias)
        solution = _solve_dense(hessian(centred, p, weights, basis, prior), target.ravel())
    else:

        def times(vector: Array) -> Array:
            theta = vector.reshape(gradient.shape)
            change = basis.T @ (theta @ centred)
            change = p * (change - (p * change).sum(axis=0))
            prior = slopes * theta + penalty[0] * np.outer(theta @ bias, bias)
            return ((basis @ change * weights) @ centred.T + prior).ravel()

        operator = LinearOperator((gradient.size, gradient.size), matvec=times, dtype=float)
        solution, _ = cg(operator, target.ravel(), rtol=1e-4, maxiter=5_000)
    solution = solution.reshape(gradient.shape)
    solution[:, 0] = solution @ bias
    return solution


def _solve_dense(matrix: Array, target: Array) -> Array:
    unit = 1 / np.sqrt(np.maximum(np.diag(matrix), 1e-300))
    scaled = matrix * unit * unit[:, None]
    try:
        return unit * linalg.cho_solve(linalg.cho_factor(scaled), unit * target)
    except linalg.LinAlgError:
        return unit * np.linalg.solve(scaled + 1e-12 * np.eye(len(unit)), unit * target)
