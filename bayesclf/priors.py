"""Priors for the `prior` argument of the classifiers.

Each is stated relative to the spread of the training data, so it means the same in any units.
`prior="weak"` is the class that suits the model, with its defaults, except that a full covariance
of d features has `covariance_rows` = (d + 3) / 2. A fitted classifier's `prior_summary()` spells
out what it used.
"""

from dataclasses import dataclass

from bayesclf._errors import check_number

__all__ = ["Normal", "NormalInverseWishart"]


@dataclass(frozen=True, kw_only=True)
class Normal:
    """Independent normal priors, centred on zero, for logistic and softmax regression.

    Parameters
    ----------
    scale : float
        Prior standard deviation of the change in the log-odds between any two classes when a
        feature rises by one standard deviation.
    intercept_scale : float
        Prior standard deviation of those log-odds at the average row.
    """

    scale: float = 2.5
    intercept_scale: float = 5.0

    def __post_init__(self) -> None:
        check_number("scale", self.scale)
        check_number("intercept_scale", self.intercept_scale)


@dataclass(frozen=True, kw_only=True)
class NormalInverseWishart:
    """The conjugate prior for QDA, LDA and the Gaussian columns of naive Bayes.

    Parameters
    ----------
    covariance_rows : float
        The prior counts as this many rows of uncorrelated features, each with its pooled
        within-class variance. Larger values pull covariances towards that diagonal matrix.
    mean_rows : float
        Each class mean is pulled towards the overall mean by at most this many rows; by fewer
        when the classes lie far apart.
    """

    covariance_rows: float = 2.0
    mean_rows: float = 0.01

    def __post_init__(self) -> None:
        check_number("covariance_rows", self.covariance_rows)
        check_number("mean_rows", self.mean_rows)
