"""The mode of a sample of rows in partitions, which spares Newton's method most of its passes."""

import numpy as np

from bayesclf._core.errors import ConvergenceError
from bayesclf._core.numerics import Array, ratio
from bayesclf._data.rows import Rows
from bayesclf._models.logistic.density import LogPosterior, class_basis
from bayesclf._models.logistic.sampled_newton import find_mode

# A sample may be separated where the rows are not. A start that is sure of the wrong class costs
# many passes, so each coefficient gets a prior on what it adds to any row's log-odds, of this sd.
_WIDEST_EFFECT = 10.0
_ROWS_PER_PARAMETER, _STEPS = 10, 50


def pilot_mode(pilot: Rows, penalty: Array, *, is_whole: bool) -> Array | None:
    """A theta (contrast, 1 + d), unless the sample is too small or too hard to give one."""
    density = LogPosterior(pilot, class_basis(len(pilot.classes)), penalty)
    if not is_whole and len(pilot.y) < _ROWS_PER_PARAMETER * density.size:
        return None
    if not (is_whole and penalty[1:].all()):
        row_weight = ratio(pilot.class_sizes, pilot.class_rows).min()
        least = row_weight * np.append(0.0, density.extent[1:] / _WIDEST_EFFECT) ** 2
        density = LogPosterior(pilot, density.basis, np.maximum(penalty, least))
    try:
        return find_mode(density, _STEPS)
    except (ConvergenceError, np.linalg.LinAlgError):
        return None
