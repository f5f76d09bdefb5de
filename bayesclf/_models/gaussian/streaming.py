"""What QDA and LDA keep of a partition of the rows."""

import numpy as np

from bayesclf._core import limits
from bayesclf._data.source import refuse_sparse
from bayesclf._data.streaming.sufficient_statistics import SufficientStatistics
from bayesclf._data.training import TrainingData
from bayesclf._models.shared.covariances import products


def summarise(partition: TrainingData, *, shared: bool) -> SufficientStatistics:
    refuse_sparse(partition.rows.cells)
    refuse_missing(partition)
    features = int(partition.schema.feature_counts[partition.schema.used].sum())
    limits.COVARIANCE_FEATURES.check(features, "A full covariance of this table")
    limits.PARAMETERS.check(features**2 * (1 if shared else len(partition.classes)), "The model")
    return SufficientStatistics.of(partition, products(shared))


def statistics(training: TrainingData, *, shared: bool) -> SufficientStatistics | None:
    """Of all the rows of a fit in memory, unless some are incomplete."""
    if (training.rows.ranges.has_missing & training.rows.ranges.varies).any():
        return None
    return SufficientStatistics.of(training, products(shared))


def refuse_missing(training: TrainingData) -> None:
    fault = (
        "has a missing value, and a full covariance can learn from rows in parts only if they are "
        "complete. Drop or fill in such rows, use naive Bayes, or fit in memory."
    )
    incomplete = np.flatnonzero(training.rows.ranges.has_missing & training.rows.ranges.varies)
    training.schema.refuse_cells(training.rows.cells, np.isnan, training.index, fault, incomplete)
