"""Standard errors of the maximum-likelihood estimates of naive Bayes.

Each estimate is a mean, a variance, a proportion or a rate of the cells that one class has in one
column, and has that statistic's own error. So missing cells only lower the counts.
"""

from collections.abc import Mapping, Sequence

import numpy as np

from bayesclf._core.numerics import Array
from bayesclf._data.design.in_place import InPlaceDesign
from bayesclf._data.rows import Rows
from bayesclf._inference.protocol import Parameters
from bayesclf._models.naive_bayes.families import Family, Poisson
from bayesclf._models.shared.standard_errors import (
    class_prior_errors,
    class_sizes,
    proportion_errors,
)


def information(rows: Rows, gaussian: Rows, families: Sequence[Family]) -> dict[str, Array]:
    """The weight of each class, of its Gaussian cells, and of each discrete entry's chances."""
    chances = {family.dim: family.sufficient_statistics(rows)[1] for family in families}
    return {"class_sizes": class_sizes(rows), "counts": gaussian.moments().counts, **chances}


def standard_errors(
    design: InPlaceDesign, families: Sequence[Family], mode: Parameters, stored: Mapping[str, Array]
) -> dict[str, Array]:
    errors = {"class_prior": class_prior_errors(stored["class_sizes"])}
    if design.width:
        sd = np.array([*design.scales.values()]) / np.sqrt(mode["tau"])
        errors["mean"] = sd / np.sqrt(stored["counts"])
        errors["variance"] = sd**2 * np.sqrt(2 / stored["counts"])
    for family in families:
        estimate, chances = mode[family.parameter], stored[family.dim]
        if family.smoothing:
            continue  # its estimates are not those of maximum likelihood
        if isinstance(family, Poisson):
            errors[family.parameter] = np.sqrt(np.where(estimate > 0, estimate, np.nan) / chances)
        else:
            errors[family.parameter] = proportion_errors(estimate, chances)
    return errors
