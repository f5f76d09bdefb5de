"""What the default prior does about text of many levels, which a fixed weak scale would overfit."""

from dataclasses import replace

import numpy as np

from bayesclf._core.errors import warn
from bayesclf._core.numerics import Array
from bayesclf._data.design.numbers import Numbers
from bayesclf._data.design.scaling import imputing_design
from bayesclf._data.design.sparse_design import SparseDesign
from bayesclf._data.training import TrainingData
from bayesclf._inference.fitting import rows_under
from bayesclf._models.logistic.evidence import learn_scales
from bayesclf.priors import Normal

# Dummies do harm when there are this many, each with fewer than this many rows.
_MANY_DUMMIES, _FEW_ROWS = 20, 10


def pooling_scales(training: TrainingData, design: SparseDesign) -> Array | None:
    """`LearntScalesPrior.learnt`, if the design has categories of many levels."""
    if not design.many_levels:
        return None
    # Groups must take part, or a category would be credited with their effects. As categories with
    # a learnt scale they are the same model, and its mode is far quicker to find.
    columns = [column for term in design.random_effects for column in term.columns]
    grouping = np.intersect1d(columns, [*design.schema.levels]).astype(int)
    groups = imputing_design(training, grouping, "impute").terms
    both = replace(design, terms=(*design.fixed, *groups))
    terms = [at for _, at in design.many_levels]
    terms += [at for _, at in both.slices() if at.start >= design.width]
    return learn_scales(both, rows_under(both, training), Normal(), terms)[: design.width]


def warn_of_rare_dummies(training: TrainingData, design: SparseDesign) -> None:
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
