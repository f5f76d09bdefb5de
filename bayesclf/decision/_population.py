"""Whether labelled rows can come from the population whose prevalence the user gives."""

from typing import Any

import numpy as np
import pandas as pd
from scipy.special import rel_entr

from bayesclf._core.errors import quote, warn
from bayesclf._core.numerics import Array
from bayesclf._data.probabilities import read_prevalence
from bayesclf._data.targets import read_truth, read_weights

# By Chernoff's bound, chance gives a class's count this much divergence under once in 10,000 times.
_LEAST_DIVERGENCE = 10.0
_LEAST_RATIO = 1.5  # since a stated prevalence is only ever rough


def warn_of_other_prevalence(
    prevalence: Any, y: Any, sample_weight: Any, index: pd.Index, classes: Array
) -> None:
    """A prevalence changes the decisions, but their cost is still a mean over the given rows."""
    if prevalence is None:
        return
    stated = read_prevalence(prevalence, classes.tolist())
    weights = read_weights(sample_weight, index)
    weights = weights / weights.sum()
    found = np.bincount(read_truth(y, index, classes), weights, len(classes)).clip(max=1.0)
    effective_rows = 1 / np.square(weights).sum()
    divergence = effective_rows * (rel_entr(found, stated) + rel_entr(1 - found, 1 - stated))
    is_far = (found > _LEAST_RATIO * stated) | (stated > _LEAST_RATIO * found)
    if len(wrong := np.flatnonzero(is_far & (divergence > _LEAST_DIVERGENCE))):
        k = wrong[stated[wrong].argmin()]
        warn(
            f"Class {quote(classes[k])} is {found[k]:.1%} of these rows, but prevalence says "
            f"{stated[k]:.1%}. The costs are means over these rows, so do not hold for that "
            "population. Give each row a sample_weight of its class's prevalence over its "
            "proportion here."
        )
