"""Simulating rows and classes from a model."""

import numpy as np
from numpy.random import Generator

from bayesclf._core import limits
from bayesclf._core.errors import InputError, check_count
from bayesclf._core.numerics import Array, draw_category
from bayesclf._inference.fit import Fit
from bayesclf._inference.posterior import parameter_count

# Each row would ideally have a draw of its own, but a draw can hold several large matrices.
_MOST_DRAWS, _MOST_NUMBERS = 4_000, 5_000_000


def new_rows(
    fit: Fit, prior: Array, rows: int, total: int | None, rng: Generator
) -> tuple[Array, Array]:
    """Rows of the matrix and their classes (row,), from the posterior predictive."""
    if total is not None:
        check_count("total", total, least=0)
    elif len(fit.design.count_vector):
        raise InputError(
            "The multinomial family shares out a count but does not model its size. Give total=..."
        )
    limits.ROW_DRAWS.check(rows * fit.design.schema.width, "The simulation")
    draws = max(1, min(rows, _MOST_DRAWS, _MOST_NUMBERS // parameter_count(fit.model)))
    draws = 1 if fit.posterior.method == "point" else draws
    each = -(-rows // draws)
    y = draw_category(np.broadcast_to(prior, (draws, each, len(prior))), rng)
    x = fit.model.simulate(fit.posterior.some(draws, rng), y, np.full(each, total or 0), rng)
    return x.transpose(1, 0, 2).reshape(draws * each, x.shape[2])[:rows], y.T.ravel()[:rows]
