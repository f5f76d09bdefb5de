"""Text of many levels, where pooling cannot help: in normal classes, and under large weights."""

import numpy as np
from scipy.special import xlogy

from bayesclf._core.errors import quote, warn
from bayesclf._core.numerics import Array, ratio
from bayesclf._data.design.category import FEW_LEVELS
from bayesclf._data.training import TrainingData, warn_if_featureless

# What the noise in one column's estimates may add to the log loss of a row
_HARMLESS = 0.01
# Rare levels cost more than the theory says, by about this multiple of its cost squared.
_EXCESS = 10
_INFLATED = 2  # times the noise that so many rows would really have


def without_many_levels(training: TrainingData, estimator: str, *, linear: bool) -> TrainingData:
    """Leave out, with a warning, each such column that would do harm.

    Only a `linear` model, LDA, can gain from one. Where classes have their own variances or rows
    their own weights, a level that is rare in a class outweighs all else, however many the rows.
    """
    schema, harmful = training.schema, []
    for column, levels in schema.levels.items():
        if len(levels) <= FEW_LEVELS:
            continue
        if linear:
            (counts,) = training.rows.level_totals(np.array([column]), np.array([len(levels)]))
            if _repays_its_noise(counts):
                continue
        warn(
            f"Column {quote(schema.name(column))} is left out, since {estimator} would overfit its "
            f"{len(levels):,} levels. Merge them into {FEW_LEVELS} or fewer, or use logistic "
            "regression or naive Bayes, which pool them. Any prior but the default keeps it."
        )
        harmful.append(column)
    if harmful:
        training = training.ignoring(harmful)
        warn_if_featureless(training)
    return training


def warn_of_weighted_levels(training: TrainingData) -> None:
    """A weight passes for that many rows, which makes a level's noise look like an effect."""
    weights, classes = training.rows.weights, len(training.classes)
    columns = [
        column
        for column, levels in training.schema.levels.items()
        if len(levels) > FEW_LEVELS and len(levels) * (classes - 1) / 2 > _HARMLESS * len(weights)
    ]
    if columns and are_inflated(weights):
        warn(
            f"Weights count as repeated rows, so unless these are true counts the many levels of "
            f"{training.schema.mention(columns)} will be overfitted. Divide the weights by the "
            "largest; or to favour a class, fit without them and decide with a loss or prevalence."
        )


def are_inflated(weights: Array) -> bool:
    """Whether they claim far more rows than their effective sample size."""
    return bool(weights @ weights >= _INFLATED * weights.sum())


def _repays_its_noise(counts: Array) -> bool:
    """From the weight (class, level) of its rows."""
    total, parameters = counts.sum(), (counts.shape[0] - 1) * (counts.shape[1] - 1)
    # By Akaike's argument, noise flatters the training rows by as much as it costs new ones.
    cost = parameters / 2 / total
    if cost <= _HARMLESS:
        return True
    expected = np.outer(counts.sum(axis=1) / total, counts.sum(axis=0))
    apparent_gain = xlogy(counts, ratio(counts, expected)).sum() / total
    return bool(apparent_gain > 2 * cost + _EXCESS * cost**2)
