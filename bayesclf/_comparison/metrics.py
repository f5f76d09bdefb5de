"""Scores of class probabilities against the true classes."""

import numpy as np
from sklearn.isotonic import IsotonicRegression
from sklearn.metrics import brier_score_loss

from bayesclf._numerics import Array, last_least


def scores(log_p: Array, truth: Array, weights: Array) -> dict[str, float]:
    p, error = np.exp(log_p), -np.expm1(log_p)
    labels = np.arange(p.shape[1])
    return {
        # Not scikit-learn's log_loss, which clips and so hides confident mistakes.
        "log_loss": -np.average(log_p[np.arange(len(truth)), truth], weights=weights),
        "brier": brier_score_loss(truth, np.minimum(p, 1), sample_weight=weights, labels=labels),
        "calibration_error": np.mean([_gap(p[:, k], truth == k, weights) for k in labels]).item(),
        "accuracy": np.average(last_least(error, error) == truth, weights=weights),
    }


def _gap(p: Array, happened: Array, weights: Array) -> float:
    """The mean distance of probabilities from their isotonic recalibration, which needs no bins."""
    p = p.round(12)  # scikit-learn gives NaN for values closer than its resolution
    frequency = IsotonicRegression().fit_transform(p, happened.astype(float), sample_weight=weights)
    return float(np.average(np.abs(p - frequency), weights=weights))
