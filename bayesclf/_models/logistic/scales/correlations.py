"""Learning the covariance of each group's intercept and slopes, by MacKay's update for a matrix.

In units of the prior, let S be the sum over groups of the effects' outer products, and D that of
the identity less their posterior covariance. The evidence is highest where S = D. Adding the
identity to S keeps correlations off 1 and sds off 0, as Chung et al. (2015) propose.
"""

import numpy as np

from bayesclf._core.numerics import Array
from bayesclf._data.design.group_effects import GroupEffects
from bayesclf._models.logistic.scales.evidence import Evidence


def next_covariance(term: GroupEffects, at: Array, sd: float, evidence: Evidence) -> Array:
    """Of a group's effects over sd, for the term whose effects stand at (set, effect)."""
    effects, identity = evidence.vector[at] / sd, np.eye(term.group_size)
    covariances = evidence.curvature.covariances(at) / sd**2
    # The last part is the pull of the half-normal prior on sd.
    products = term.mixing.T @ term.products @ term.mixing
    determined = (identity - covariances).sum(axis=0) + products * (sd / term.prior_scale) ** 2
    values, axes = np.linalg.eigh(determined)
    inverse_root = axes / np.sqrt(np.maximum(values, 1e-6)) @ axes.T
    values, axes = np.linalg.eigh(inverse_root @ (effects.T @ effects + identity) @ inverse_root)
    # A slope that no row informs would otherwise leap.
    return axes * np.clip(values, 0.1, 10) @ axes.T
