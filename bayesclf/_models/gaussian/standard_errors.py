"""Standard errors of the maximum-likelihood estimates of QDA and LDA.

The observed information does not link the class prior, the means and the covariances. For a class
of n rows, a covariance S from N rows, and its inverse P:

    Cov(mean)          = S / n
    Cov(S[ij], S[kl])  = (S[ik] S[jl] + S[il] S[jk]) / N        and the same for P

LDA's coefficients are functions of those, and have their errors by the delta method.
"""

from collections.abc import Mapping

import numpy as np

from bayesclf._core.numerics import Array, ratio
from bayesclf._data.design.invertible import InvertibleDesign
from bayesclf._data.rows import Rows
from bayesclf._inference.protocol import Parameters
from bayesclf._models.shared.conjugate_prior import ConjugatePrior
from bayesclf._models.shared.missing_cells import missing_counts
from bayesclf._models.shared.standard_errors import class_prior_errors, class_sizes, column_lengths


def information(rows: Rows, design: InvertibleDesign) -> dict[str, Array]:
    """The weight of each class, and `counts`, that of its rows which have features."""
    counts = rows.moments().counts.max(axis=1) if design.width else rows.class_sizes
    if rows.has_missing and (missing_counts(rows.cells) % design.width).any():
        # Rows that lack some of their cells link every mean to every covariance.
        counts = np.full(len(counts), np.nan)
    return {"class_sizes": class_sizes(rows), "counts": counts}


def standard_errors(
    design: InvertibleDesign, mode: Parameters, stored: Mapping[str, Array], *, shared: bool
) -> dict[str, Array]:
    errors, counts = {"class_prior": class_prior_errors(stored["class_sizes"])}, stored["counts"]
    factor = np.linalg.cholesky(mode["precision"])
    root = design.deviations(np.linalg.inv(factor))  # (group, d, feature)
    sd = column_lengths(root)
    errors["mean"] = sd / np.sqrt(counts)[:, None]
    unit, pooled = ratio(root, sd[:, None]), counts.sum() if shared else counts[:, None, None]
    covariance = np.sqrt((1 + (unit.mT @ unit) ** 2) / pooled) * sd[:, None] * sd[..., None]
    if not shared:
        return errors | {"covariance": covariance}
    linear = _linear_errors(design, mode["mu"], factor[0], stored["class_sizes"], counts)
    return errors | {"covariance": covariance[0]} | linear


def slopes_root(mode: Parameters, c: Array, sizes: Array, prior: ConjugatePrior) -> Array:
    """A root of the covariance of LDA's standardised slopes, summed over classes with weights c.

    At a posterior's mode, the prior's pseudo-rows count with the real ones.
    """
    factor = np.linalg.cholesky(mode["precision"][0])
    # A proper prior on each mean adds one to the power of |P|, and the Wishart takes one off.
    total = sizes.sum() + (prior.n0 + len(sizes) - 1 if prior.given else 0)
    gap = c @ mode["mu"] @ factor
    spread = np.sqrt(c**2 @ (1 / (sizes + prior.kappa)) + gap @ gap / total)
    return np.vstack([spread * factor.T, factor @ gap / np.sqrt(total)])


def _linear_errors(
    design: InvertibleDesign, mu: Array, factor: Array, sizes: Array, counts: Array
) -> dict[str, Array]:
    """Of sums over the classes, with weights c that add up to 0, of

        slopes    = P mean[k]
        intercept = log class_prior[k] - mean[k]' P mean[k] / 2

    It works in coordinates in which P is the identity.
    """
    classes, total = len(mu), counts.sum()
    c = np.array([[-1.0, 1.0]]) if classes == 2 else np.eye(classes) - 1 / classes
    to_coef = design.coefficients(factor.T)  # (d, feature)
    # The user's means are means + centre. They stay apart, since a far centre would swamp them.
    means, centre = mu @ factor, to_coef @ design.centre
    gap = c @ means
    gap_squares = np.square(gap).sum(axis=1)

    spread = np.sqrt(c**2 @ (1 / counts) + gap_squares / total)
    coef = np.hypot(np.outer(spread, column_lengths(to_coef)), gap @ to_coef / np.sqrt(total))

    from_means = np.square(means + centre).sum(axis=1) / counts
    # The trace of the square of sum_k c[k] (means[k] + centre) (means[k] + centre)'
    trace = (c @ (means @ means.T) ** 2 * c).sum(axis=1)
    trace += 4 * (c * (gap @ means.T)) @ (means @ centre)
    trace += 2 * (gap @ centre) ** 2 + 2 * gap_squares * (centre @ centre)
    intercept = np.sqrt(c**2 @ (1 / sizes + from_means) + trace / (2 * total))
    if classes == 2:
        return {"coef": coef[0], "intercept": intercept[0]}
    return {"coef": coef, "intercept": intercept}
