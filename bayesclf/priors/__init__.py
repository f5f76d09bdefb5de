"""Priors for the `prior` argument of the classifiers.

Each prior is stated relative to the spread of the training data, so it means the same whatever the
units of the columns. The exceptions are the arguments that take numbers in your own units, such as
`Normal(coef=...)`.

The default, `prior="weak"`, is `Normal()` for a regression and `NormalInverseWishart()` for a
generative model, except that a full covariance of d features gets `covariance_rows = (d + 3) / 2`,
and that text columns of more than ten levels are pooled or left out. A fitted classifier's
`prior_summary()` spells out what it used. Priors are immutable.
"""

from bayesclf.priors._kinds import (
    Dirichlet,
    Horseshoe,
    Jeffreys,
    Laplace,
    Normal,
    NormalInverseWishart,
    StudentT,
    from_dict,
)

__all__ = [
    "Dirichlet",
    "Horseshoe",
    "Jeffreys",
    "Laplace",
    "Normal",
    "NormalInverseWishart",
    "StudentT",
    "from_dict",
]
