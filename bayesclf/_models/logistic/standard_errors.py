"""Standard errors of the maximum-likelihood estimates of logistic and softmax regression.

The inverse of the Hessian is the covariance of theta. The user's coefficients are linear in theta,
so converting the rows of a root of that covariance gives a root of theirs.
"""

from typing import Any

import numpy as np

from bayesclf._core.numerics import Array
from bayesclf._data.rows import Rows
from bayesclf._inference.protocol import Parameters
from bayesclf._models.logistic.fixed_mode import FixedEffectsSolver
from bayesclf._models.logistic.priors.normal import split
from bayesclf._models.shared.standard_errors import column_lengths


def shapes(model: Any) -> dict[str, tuple[int, ...]]:
    classes = () if model.classes == 2 else (model.classes,)
    return {"coef": (*classes, len(model.design.features)), "intercept": classes}


def information(model: Any, rows: Rows, mode: Parameters) -> dict[str, Array]:
    """The errors themselves, which take less room than the Hessian."""
    if not model.design.all_fixed:
        return {}
    theta = np.column_stack([mode["bias"], mode["weights"]])
    root = FixedEffectsSolver(model.design, rows, model.coefficient_prior).covariance_root(theta)
    if root is None:
        return {}
    estimates = model.estimates(split(root.reshape(-1, *theta.shape)), np)
    return {
        name: column_lengths(estimates[name][1].reshape(len(root), -1)).reshape(shape)
        for name, shape in shapes(model).items()
    }
