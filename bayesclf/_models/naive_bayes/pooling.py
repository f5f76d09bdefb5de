"""The default smoothing of a column of many levels, which adding one to each count would overfit.

Each level gets made-up rows, in which the classes have their overall proportions. That draws
p(class | level) towards those proportions. There are a + b n of them for a level of n rows: `a`
tames the rare levels, and `b` can silence the whole column without changing how common each is.
"""

from itertools import product

import numpy as np

from bayesclf._core.numerics import Array
from bayesclf._data.design.category import FEW_LEVELS
from bayesclf._data.rows import Rows
from bayesclf._models.naive_bayes.families import Categorical

# The values of a for each class, and of b, with the most smoothing first
_FOR_EACH_LEVEL = (8.0, 4.0, 2.0, 1.0, 0.5, 0.25)
_FOR_EACH_ROW = (1_000.0, 30.0, 10.0, 3.0, 1.0, 0.3, 0.1, 0.0)
# By which, in nats, less smoothing must beat more. It keeps rounding from choosing.
_LEAST_GAIN = 1e-6


def level_smoothing(family: Categorical, rows: Rows) -> Array | None:
    """What the mode adds to each count (class, level), if any column has many levels."""
    if (family.sizes <= FEW_LEVELS).all():
        return None
    added = []
    for counts in rows.level_totals(family.columns, family.sizes):
        if counts.shape[1] > FEW_LEVELS:
            added.append(_made_up_counts(counts))
        else:
            added.append(np.full(counts.shape, family.smoothing))
    return np.hstack(added)


def _made_up_counts(counts: Array) -> Array:
    """Those under which each row's level best predicts its class, with the row itself left out."""
    # One more row of each class, since a class may have none with a level.
    sizes = 1 + counts.sum(axis=1, keepdims=True)
    proportions, left_out = sizes / sizes.sum(), np.minimum(counts, 1.0)
    of_own_class, of_level = counts - left_out, counts.sum(axis=0) - left_out

    def score(a: float, b: float) -> float:
        made_up = a + b * of_level
        p = (of_own_class + made_up * proportions) / (of_level + made_up)
        return (counts * np.log(p)).sum()

    tried = [(a * len(counts), b) for b, a in product(_FOR_EACH_ROW, _FOR_EACH_LEVEL)]
    scores = np.array([score(a, b) for a, b in tried])
    a, b = tried[int(np.argmax(scores >= scores.max() - _LEAST_GAIN))]
    return proportions * (a + b * counts.sum(axis=0))
