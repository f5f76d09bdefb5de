"""Which weights get a learnt scale: all under "auto", and those of many levels under "weak".

A fixed weak scale would overfit text of many levels.
"""

import numpy as np
import pandas as pd

from bayesclf._core.errors import warn
from bayesclf._data.design.design import Design
from bayesclf._data.design.numbers import Numbers
from bayesclf._data.training import TrainingData
from bayesclf._models.logistic.scales.hyperprior import Scale
from bayesclf._models.shared.many_levels import are_inflated
from bayesclf.priors import Normal

# Dummies do harm when there are this many, each with fewer than this many rows.
_MANY_DUMMIES, _FEW_ROWS = 20, 10
_ROWS_TO_CHECK, _SHARE_OF_REPEATS = 10_000, 0.2


def of_many_levels(design: Design) -> list[Scale]:
    each = (1 + np.arange(at.start, at.stop) for _, at in design.many_levels)
    return [Scale(entries, "category", Normal().scale, len(entries) ** -0.5) for entries in each]


def of_every_term(design: Design, *, numbers_together: bool) -> list[Scale]:
    """A table of very many numbers has too few rows, and too little time, for a scale of each."""
    scales = []
    for term, at in design.slices():
        groups = design.scale_groups[at] * (not numbers_together)
        for group in np.unique(groups):
            entries = 1 + at.start + np.flatnonzero(groups == group)
            kind = "line" if len(entries) == 1 else "category"
            if len(term.sources[0]) > 1:
                kind = "pair"
            scales.append(Scale(entries, kind, unit=len(entries) ** -0.5))
    return scales


def warn_of_inflated_weights(training: TrainingData) -> None:
    """Scales that are learnt from overstated rows let every term fit their noise."""
    rows = training.rows
    if not rows.in_memory or rows.is_sparse or not are_inflated(rows.weights):
        return
    # Where weights are the counts of a table's cells, many cells have rows of several classes.
    if pd.DataFrame(rows.cells[:_ROWS_TO_CHECK]).duplicated().mean() < _SHARE_OF_REPEATS:
        warn(
            "Weights count as repeated rows, so unless these are true counts the model will fit "
            "noise. Divide the weights by the largest; or to favour a class, fit without them and "
            "decide with a loss or prevalence."
        )


def warn_of_rare_dummies(training: TrainingData, design: Design) -> None:
    """Levels that come as numbers cannot be pooled, since nothing says which belong together."""
    rows = training.rows
    for term, _ in design.slices(Numbers):
        low, high = rows.ranges.low[term.columns], rows.ranges.high[term.columns]
        rare = (low == 0) & (high == 1) & (term.centre * rows.weights.sum() < _FEW_ROWS)
        share = term.centre[rare]
        # Of all numbers from 0 to 1, only zeros and ones have this much variance.
        dummies = term.columns[rare][np.isclose(term.scale[rare] ** 2, share * (1 - share), atol=0)]
        if len(dummies) >= _MANY_DUMMIES:
            warn(
                f"The 0/1 {design.schema.mention(dummies)} are each 1 in under {_FEW_ROWS} rows, "
                "which the default prior overfits. If they code the levels of text, pass the text "
                "itself, which is pooled. Otherwise give a tighter prior, such as "
                "bayesclf.priors.Normal(scale=0.1)."
            )
