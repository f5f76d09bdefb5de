"""The least that a classifier must do: predict better than the class proportions alone."""

from typing import Any

import numpy as np
from scipy.special import entr

from bayesclf._core.numerics import Array
from bayesclf._estimators.access import unwrapped
from bayesclf._estimators.naive_bayes import NaiveBayes
from bayesclf._evaluation.wrappers import last_step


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
    remedy = _remedy(classifier)
    if np.isinf(log_loss) and not isinstance(unwrapped(last_step(classifier)), NaiveBayes):
        remedy = (
            "It gives some row's true class a probability of 0. Use a prior, or keep its "
            "probabilities away from 0 and 1, as scikit-learn's CalibratedClassifierCV does."
        )
    return (
        f"{subject} predicts worse than the class proportions alone: its log loss is "
        f"{log_loss:.4g}, against {baseline:.4g}. {remedy}"
    )


def _remedy(classifier: Any) -> str:
    model = unwrapped(last_step(classifier))
    if not isinstance(model, NaiveBayes):
        return (
            "If it ranks the rows well, recalibrate it on rows that it has not seen. Otherwise use "
            "a stronger prior, or columns that say more."
        )
    tuning = "" if model.prior == "auto" else 'give it prior="auto", '
    return (
        "Naive Bayes is too sure where columns are related or far from normal. Use "
        f"LogisticRegression or AdditiveClassifier, {tuning}or recalibrate it on other rows."
    )
