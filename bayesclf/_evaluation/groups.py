"""Rows that belong together, such as those of one hospital, and so are not independent."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from bayesclf._core.errors import InputError, quote
from bayesclf._core.numerics import Array, mean_and_error
from bayesclf._data.labels import name_rows, warn_of_look_alikes
from bayesclf._data.source import foreign_source
from bayesclf._data.targets import one_per_row, warn_if_reordered
from bayesclf._data.training import column_position
from bayesclf._evaluation.inputs import Data


class Groups(NamedTuple):
    """Of all the rows, whatever their weight."""

    given: Any  # in the user's container, for the splitter
    codes: Array
    labels: Array


def read_groups(groups: Any, data: Data) -> Groups:
    """From each row's group, or the name of a column of X."""
    index = data.counted.index
    if np.isscalar(groups):
        source = foreign_source(data.given_X)
        if source.is_sparse:
            raise InputError(
                f"groups={quote(groups)} names a column, but X is sparse. Give each row's group."
            )
        groups = source.cells.iloc[:, column_position("groups", groups, source.names, source.width)]
    warn_if_reordered(data.given_X, groups, "groups")
    try:
        codes, labels = pd.factorize(one_per_row(groups, index, "groups"))
    except TypeError as error:
        raise InputError("groups holds collections. Give one name or number a row.") from error
    blank = [at for at, label in enumerate(labels) if isinstance(label, str) and not label.strip()]
    if (missing := np.isin(codes, [-1, *blank])).any():
        raise InputError(
            f"The group or period is missing in {name_rows(index, missing)}. Fill it in, or remove "
            "such rows."
        )
    warn_of_look_alikes(labels, "groups")
    return Groups(groups, codes, labels)


def clustered_mean_and_error(
    values: Array, weights: Array, groups: Array | None
) -> tuple[float, float]:
    """As `mean_and_error`, but the error allows for rows of one group being alike.

    From few groups that error is itself noisy, so it is never taken as less than the plain one.
    """
    mean, error = mean_and_error(values, weights)
    if groups is None or not np.isfinite(mean):
        return mean, error
    totals = np.bincount(pd.factorize(groups)[0], weights / weights.sum() * (values - mean))
    if len(totals) < 2:
        return mean, error
    variance = len(totals) / (len(totals) - 1) * np.square(totals).sum()
    return mean, float(np.fmax(error, np.sqrt(variance)))
