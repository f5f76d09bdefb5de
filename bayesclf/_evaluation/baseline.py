"""The least that a classifier must do: predict better than the class proportions alone."""

from typing import Any

import numpy as np
from scipy.special import entr

from bayesclf._core.numerics import Array
from bayesclf._estimators.access import unwrapped
from bayesclf._estimators.naive_bayes import NaiveBayes


def log_loss_of_proportions(truth: Array, weights: Array) -> float:
    """That of giving every row the class proportions of these rows."""
    return float(entr(np.bincount(truth, weights) / weights.sum()).sum())


def worse_than_proportions(
    subject: str, classifier: Any, log_loss: float, truth: Array, weights: Array
) -> str | None:
    """What to warn of, if anything. With one class there are no proportions to beat."""
    baseline = log_loss_of_proportions(truth, weights)
    if baseline == 0 or log_loss <= baseline * (1 + 1e-9):
        return None
    if isinstance(unwrapped(classifier), NaiveBayes):
        remedy = (
            "Naive Bayes counts the evidence of related columns again and again, so is too sure. "
            "Use LogisticRegression or AdditiveClassifier, or recalibrate it on other rows."
        )
    else:
        remedy = (
            "If it ranks the rows well, recalibrate it on rows that it has not seen. Otherwise use "
            "a stronger prior, or columns that say more."
        )
    return (
        f"{subject} predicts worse than the class proportions alone: its log loss is "
        f"{log_loss:.4g}, against {baseline:.4g}. {remedy}"
    )
