"""Units that outliers do not stretch, and the warning for levels that look like outliers."""

from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from bayesclf._core.errors import warn
from bayesclf._core.numerics import Array
from bayesclf._data.design.invertible import InvertibleDesign
from bayesclf._data.rows import Rows

_MAD_TO_SD = 1 / special.ndtri(0.75)
# Fewer rows of a level may all be true outliers by chance.
_LEAST_ROWS_OF_LEVEL, _LEAST_KEPT = 3, 0.2


def in_median_units(design: InvertibleDesign, rows: Rows) -> tuple[InvertibleDesign, float]:
    """Centred on medians and scaled by median deviations within classes; and the prior's spread."""
    centres, scales, spread = {}, {}, 1.0
    for column in np.setdiff1d(design.varying, [*design.schema.levels]):
        seen = ~np.isnan(rows.x[:, column])
        x, y, weights = rows.x[seen, column], rows.y[seen], rows.weights[seen]
        present, middles = np.unique(y), np.zeros(len(rows.classes))
        middles[present] = [_median(x[y == k], weights[y == k]) for k in present]
        deviations = np.abs(x - middles[y])
        centres[column] = _median(x, weights)
        # Where most cells tie, the others say what the scale is.
        if not (typical := _median(deviations, weights)) and deviations.any():
            typical = _median(deviations[deviations > 0], weights[deviations > 0]) / 2
        if typical:
            scales[column] = _MAD_TO_SD * typical
            apart = (middles[present] - centres[column]) / scales[column]
            with np.errstate(over="ignore"):
                spread = max(spread, 1 + np.square(apart).mean())
    return design.with_units(centres, scales), float(spread)


def warn_of_outlying_levels(design: InvertibleDesign, rows: Rows, factors: Array) -> None:
    """Where the `factors` on the rows' weights discount a whole level, or one of two numbers."""
    factors = factors / (np.bincount(rows.y, rows.weights * factors) / rows.class_sizes)[rows.y]
    totals = pd.DataFrame({"weight": rows.weights, "kept": rows.weights * factors})
    outlying = []
    for features in map(np.flatnonzero, design.membership.T):
        cells = rows.x[:, features]
        if len(features) == 1 and pd.Series(cells[:, 0]).nunique() > 2:
            continue
        levels = totals.groupby([rows.y, *cells.T]).sum()
        levels = levels[levels["weight"] >= _LEAST_ROWS_OF_LEVEL]
        if (levels["kept"] < _LEAST_KEPT * levels["weight"]).any():
            outlying.append(features[0])
    if outlying:
        warn(
            f"The fit takes the rows of a whole level of {design.mention(outlying)} for outliers, "
            "so its probabilities may be far too sure. Student-t classes suit measurements, not "
            "categories: leave those out, or compare with LDA or LogisticRegression."
        )


def _median(values: Any, weights: Any) -> float:
    """As if each value were repeated by its weight. It turns with the values' sign."""
    lower, upper = (
        np.quantile(sign * np.asarray(values), 0.5, weights=weights, method="inverted_cdf")
        for sign in (1, -1)
    )
    return float(lower / 2 - upper / 2)
