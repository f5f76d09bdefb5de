"""Standard errors of the maximum-likelihood estimates of logistic and softmax regression.

The inverse of the Hessian is the covariance of theta. The user's coefficients are linear in theta,
so converting the rows of a root of that covariance gives a root of theirs.
"""

from typing import Any

import numpy as np

from bayesclf._core.numerics import Array
from bayesclf._data.rows import Rows
from bayesclf._inference.protocol import Parameters
from bayesclf._models.logistic.fixed_mode import MOST_CONDITION, FixedEffectsSolver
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


def _covariance_root(model: Any, rows: Rows, mode: Parameters) -> Parameters | None:
    """Its rows, as if they were draws. Any random effects are integrated out, given their sds."""
    if model.is_plain:
        theta = np.column_stack([mode["bias"], mode["weights"]])
        solver = FixedEffectsSolver(model.design, rows, model.coefficient_prior)
        root = solver.covariance_root(theta)
        return None if root is None else split(root.reshape(-1, *theta.shape))
    mixed = model.solver(rows)
    sds = [term.sd for term in mixed.layout.terms]
    root = mixed.near(mixed.layout.vector(mode), sds).curvature.inner_covariance_root(
        MOST_CONDITION
    )
    return None if root is None else mixed.layout.parameters(root)
