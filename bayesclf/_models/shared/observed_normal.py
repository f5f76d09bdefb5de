"""x | y for normal and Student-t classes, for any rows. Imported only when a model is built.

`matrix_distributions.normal_rows` is the same density, arranged for speed on rows that are fixed.
"""

from collections.abc import Mapping

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pytensor.raise_op import CheckAndRaise

from bayesclf._core.numerics import LOG_2PI, Tensor
from bayesclf._models.shared import building
from bayesclf._models.shared.matrix_distributions import log_determinant, row_density

_require_complete = CheckAndRaise(
    ValueError,
    "These rows have missing cells, but the model was built on rows with none, so cannot observe "
    "them. Call pymc_model on these rows instead.",
)


def observe(y: Tensor, parameters: list[Tensor], data: Mapping[str, Tensor]) -> Tensor:
    """Observe x given y, and give log p(x | k) as (row, class).

    The parameters are mu (class, d), the precisions (class or 1, d, d), and for Student-t the df.
    """
    matrices, d, _ = parameters[1].type.shape

    has_missing = data["x_missing"].get_value(borrow=True).any()

    def log_density(x: Tensor, y: Tensor, missing: Tensor, *parameters: Tensor) -> Tensor:
        classes = parameters[0].shape[0]
        membership = pt.eq(y, pt.arange(classes)[:, None]).astype(x.dtype)  # (class, row)
        if has_missing:
            return (membership * _by_class(d, x, missing, *parameters)).sum(axis=0)
        # The integral is slow to compile, which no sampler should pay for without need.
        x = _require_complete(x, pt.eq(missing.sum(), 0))
        return _of_complete_rows(d, matrices == 1, x, membership, *parameters)

    def simulate(
        y: Tensor, missing: Tensor, mu: Tensor, precision: Tensor, df: Tensor = None
    ) -> Tensor:
        rows = y.shape[0]
        by_matrix = pm.Normal.dist(shape=(rows, d)) @ pt.linalg.inv(pt.linalg.cholesky(precision))
        noise = by_matrix[y % matrices, pt.arange(rows)]
        if df is not None:
            noise *= pt.sqrt(df / pm.ChiSquared.dist(df, shape=(rows, 1)))
        return mu[y] + noise

    family = "MvNormalByPrecision" if len(parameters) == 2 else "MvStudentTByPrecision"
    building.observe_features(
        "x",
        y,
        parameters,
        data,
        family=family,
        log_density=log_density,
        simulate=simulate,
        dim="input",
    )
    return _by_class(d, data["x_data"], data["x_missing"], *parameters).T


def _of_complete_rows(
    d: int,
    shared: bool,
    x: Tensor,
    membership: Tensor,
    mu: Tensor,
    precision: Tensor,
    df: Tensor = None,
) -> Tensor:
    """log p(x | y) for each row."""
    residual, heights = x - membership.T @ mu, log_determinant(precision, d) - d * LOG_2PI
    if shared:
        pull, height = residual @ precision[0], heights[0]
    else:
        pull = ((residual @ precision) * membership[..., None]).sum(axis=0)
        height = heights @ membership
    return row_density((residual * pull).sum(axis=1), height, np.float64(d), df)


def _by_class(
    d: int, x: Tensor, missing: Tensor, mu: Tensor, precision: Tensor, df: Tensor = None
) -> Tensor:
    """log p(x | k) as (class, row), with missing cells integrated out.

    For a residual r that is zero on the missing cells m, integrating takes (P r)_m' P_mm^-1 (P r)_m
    from the squared distance r' P r, and log |P_mm| from log |P|.
    """
    residual, seen = (x - mu[:, None]) * (1 - missing), d - missing.sum(axis=1)
    pull = residual @ precision
    distance = (residual * pull).sum(axis=2)
    height = log_determinant(precision, d)[:, None] - seen * LOG_2PI

    # The first row always counts, since not every back end can factor an empty stack of matrices.
    (rows,) = pt.nonzero((seen < d) | pt.eq(pt.arange(x.shape[0]), 0))
    m = missing[rows]
    # P_mm, padded with an identity to the size of P
    block = precision[:, None] * (m[:, :, None] * m[:, None]) + (1 - m)[:, :, None] * np.eye(d)
    factor = pt.linalg.cholesky(block)
    whitened = pt.linalg.solve_triangular(factor, pull[:, rows] * m, lower=True, b_ndim=1)
    distance = pt.inc_subtensor(distance[:, rows], -pt.square(whitened).sum(axis=2))
    height = pt.inc_subtensor(height[:, rows], -log_determinant(block, d))
    return row_density(distance, height, seen, df)
