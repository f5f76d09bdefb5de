"""The normal approximation at the mode of a logistic model, for standard errors and odds ratios.

The inverse of the Hessian is the covariance of theta. The user's coefficients are linear in theta,
so converting the rows of a root of that covariance gives a root of theirs.
"""

from math import prod
from typing import Any

import numpy as np

from bayesclf._core.numerics import Array
from bayesclf._data.rows import Rows
from bayesclf._inference.explanation.protocol import Contrast, Slopes
from bayesclf._inference.posterior import Posterior
from bayesclf._inference.protocol import Parameters
from bayesclf._models.logistic.fixed_mode import (
    MOST_CONDITION,
    MOST_KEPT_WEIGHTS,
    FixedEffectsSolver,
)
from bayesclf._models.logistic.priors.laplace import LaplacePrior
from bayesclf._models.logistic.priors.normal import split
from bayesclf._models.shared.standard_errors import column_lengths


def shapes(model: Any) -> dict[str, tuple[int, ...]]:
    zeros = {name: np.zeros(shape) for name, shape in model.shapes.items()}
    return {name: own.shape for name, (_, own) in model.link.estimates(model, zeros, np).items()}


def information(model: Any, rows: Rows, mode: Parameters) -> dict[str, Array]:
    """The errors themselves, which take less room than the Hessian."""
    if (roots := _covariance_root(model, rows, mode)) is None:
        return {}
    estimates = model.link.estimates(model, roots, np)
    return {
        name: column_lengths(values.reshape(len(values), values[0].size)).reshape(values.shape[1:])
        for name, (_, values) in estimates.items()
    }


def weights_root(model: Any, rows: Rows, mode: Parameters) -> Array | None:
    """A root (weight, contrast, feature) of the covariance of the weights alone."""
    shape = model.shapes["weights"]
    if not 0 < prod(shape) <= MOST_KEPT_WEIGHTS or _is_lasso(model):
        return None
    if (roots := _covariance_root(model, rows, mode)) is None:
        return None
    # The triangle of a QR decomposition has the same products of columns, in fewer rows.
    return np.linalg.qr(roots["weights"].reshape(-1, prod(shape)), mode="r").reshape(-1, *shape)


def slopes(model: Any, posterior: Posterior, contrast: Contrast) -> Slopes:
    draws = posterior.pooled
    direction = model.link.log_odds(contrast.weights, {k: own[0] for k, own in draws.items()})[0]
    found = Slopes(direction @ draws["weights"])
    if posterior.method != "point":
        return found
    if posterior.covariance_root is not None:
        return found._replace(root=direction @ posterior.covariance_root)
    if _is_lasso(model):
        why = 'the lasso\'s mode has no normal approximation. Use method="mcmc"'
    elif prod(model.shapes["weights"]) > MOST_KEPT_WEIGHTS:
        why = (
            f"a point estimate keeps the covariance of at most {MOST_KEPT_WEIGHTS} coefficients. "
            'Use method="laplace"'
        )
    else:
        why = (
            "this fit kept no covariance. It comes from an older file, or its columns nearly "
            "repeat each other, or a Hessian of so many rows and columns would have slowed it. "
            'Fit it again, if need be with method="laplace"'
        )
    return found._replace(no_root_because=why)


def _is_lasso(model: Any) -> bool:
    return isinstance(model.coefficient_prior, LaplacePrior)


def _covariance_root(model: Any, rows: Rows, mode: Parameters) -> Parameters | None:
    """Its rows, as if they were draws. Any random effects are integrated out, given their sds."""
    # A maximum-likelihood estimate asks twice.
    if (key := ("parameters' root", mode["weights"].tobytes())) not in rows.cache:
        rows.cache[key] = (_of_fixed_terms if model.is_plain else _of_any_terms)(model, rows, mode)
    return rows.cache[key]


def _of_fixed_terms(model: Any, rows: Rows, mode: Parameters) -> Parameters | None:
    theta = np.column_stack([mode["bias"], mode["weights"]])
    root = FixedEffectsSolver(model.design, rows, model.coefficient_prior).covariance_root(theta)
    return None if root is None else split(root.reshape(-1, *theta.shape))


def _of_any_terms(model: Any, rows: Rows, mode: Parameters) -> Parameters | None:
    solver = model.solver(rows)
    curvature = solver.curvature(
        solver.layout.vector(mode), [own.sd for own in solver.layout.terms]
    )
    root = curvature.inner_covariance_root(MOST_CONDITION)
    return None if root is None else solver.layout.parameters(root)
