"""Priors for the `prior` argument of the classifiers.

Unless it is given numbers in the user's units, each is stated relative to the spread of the
training data, so it means the same in any units. `prior="weak"` is `Normal()` or
`NormalInverseWishart()`, except that a full covariance of d features has `covariance_rows` =
(d + 3) / 2. A fitted classifier's `prior_summary()` spells out what it used.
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
