"""Whether some rows are those that a fit was made from. It needs no posterior."""

from typing import Any

import numpy as np
import pandas as pd

from bayesclf._core.errors import BayesclfError, quietly
from bayesclf._core.numerics import Array
from bayesclf._data.profile import Profile
from bayesclf._data.source import as_source
from bayesclf._inference.fit import AnyFit

# Of a column's size. It allows for rows that have been through float32, or a text file.
_TOLERANCE = 1e-6


def are_training_rows(fit: AnyFit, X: Any, labels: Array, weights: Array) -> bool | None:
    """For rows of positive weight, in any order. None if the fit kept too little to tell.

    It goes by the sizes of the classes and by each column's range and mean.
    """
    schema = fit.design.schema
    if (training := schema.profile) is None or schema.ranges is None:
        return None
    sizes = np.sort(np.bincount(pd.factorize(labels)[0], weights))
    known = np.sort(training.class_sizes[training.class_sizes > 0])
    if sizes.shape != known.shape or not np.allclose(sizes, known, 1e-9, 0):
        return False
    try:
        with quietly():
            source = as_source(X)
            table, unseen = schema.view(source, fit.estimator, "")
    except BayesclfError:
        return False
    if source.is_sparse:
        return None
    columns, low, high = schema.ranges.columns, schema.ranges.low, schema.ranges.high
    pairs = [(table.ranges.low[columns], low), (table.ranges.high[columns], high)]
    if not training.is_sampled:
        profile = Profile.of(table, weights, {}, sizes)
        if not profile.is_sampled:
            pairs.append((profile.means[columns], training.means[columns]))
    allowed = _TOLERANCE * np.maximum(np.abs(low), np.abs(high))
    return not len(unseen) and all((np.abs(a / 2 - b / 2) <= allowed).all() for a, b in pairs)
