"""Metrics of class probabilities against the true classes."""

from typing import NamedTuple

import numpy as np
from scipy.optimize import isotonic_regression
from sklearn.isotonic import IsotonicRegression
from sklearn.metrics import brier_score_loss

from bayesclf._core.numerics import Array, last_argmin

_SIMULATIONS = 999


class Calibration(NamedTuple):
    """How often an event happened at each stated probability, by isotonic regression."""

    stated: Array  # in order, to three decimals
    rows: Array  # how many were given each
    observed: Array
    band: Array  # (2, stated): where `observed` would lie if the probabilities were true
    gap: float  # the mean distance between `stated` and `observed`
    usual_gap: float  # its mean if the probabilities were true
    p_value: float  # the chance, then, of a gap as large


def calibration(p: Array, happened: Array, prob: float, weights: Array) -> Calibration:
    group = np.unique(p.round(3), return_inverse=True)[1]
    rows = np.bincount(group, weights)
    stated = np.minimum(np.bincount(group, weights * p) / rows, 1.0)
    trials = rows.round().clip(1, 1e15).astype(int)
    if_true = np.random.default_rng(0).binomial(trials, stated, (_SIMULATIONS, len(rows))) / trials
    shares = np.vstack([np.bincount(group, weights * happened) / rows, if_true])
    curves = np.array([isotonic_regression(own, weights=rows).x for own in shares])
    gaps = np.abs(curves - stated) @ rows / rows.sum()
    band = np.quantile(curves[1:], [(1 - prob) / 2, (1 + prob) / 2], axis=0)
    as_large = np.mean(gaps >= gaps[0] - 1e-12)
    return Calibration(stated, rows, curves[0], band, gaps[0], gaps[1:].mean(), float(as_large))


def stated_event(p: Array, truth: Array, position: int | None) -> tuple[Array, Array]:
    """One class's probabilities and whether it came true; by default, the most probable class's."""
    chosen = last_argmin(1 - p, 1 - p) if position is None else np.full(len(p), position)
    return p[np.arange(len(p)), chosen], chosen == truth


def compute_metrics(log_p: Array, truth: Array, weights: Array) -> dict[str, float]:
    """The columns of `compare`, from log probabilities (row, class) and true class codes."""
    p, error = np.exp(log_p), -np.expm1(log_p)
    labels = np.arange(p.shape[1])
    return {
        # Not scikit-learn's log_loss, which clips and so hides confident mistakes.
        "log_loss": -np.average(log_p[np.arange(len(truth)), truth], weights=weights),
        "brier": brier_score_loss(truth, np.minimum(p, 1), sample_weight=weights, labels=labels),
        "calibration_error": np.mean([_gap(p[:, k], truth == k, weights) for k in labels]).item(),
        "accuracy": np.average(last_argmin(error, error) == truth, weights=weights),
    }


def _gap(p: Array, happened: Array, weights: Array) -> float:
    """The mean distance of probabilities from their isotonic recalibration, which needs no bins."""
    p = p.round(12)  # scikit-learn gives NaN for values closer than its resolution
    frequency = IsotonicRegression().fit_transform(p, happened.astype(float), sample_weight=weights)
    return float(np.average(np.abs(p - frequency), weights=weights))
