"""Bayes decisions from class probabilities, whichever model gave them.

The functions take probabilities in any of these forms:

- A DataFrame with a column for each class, or a Series or dict for a single row.
- An xarray DataArray with the dimension "class", and perhaps "chain" and "draw".
- An array of shape (n_classes,), (n_rows, n_classes) or (..., n_rows, n_classes), whose columns are
  named by the argument `classes`.

Posterior draws are averaged, and `decide` can also say how much they disagree.

A tie goes to the last of the tied actions. Under the zero-one loss that is the last class, so a
binary classifier says class 1 at a probability of exactly one half. Risks that agree to twelve
digits count as tied, so that rounding error does not decide.
"""

from bayesclf.decision._costs import realised_cost, reject_curve
from bayesclf.decision._densities import bayes_risk
from bayesclf.decision._loss import LossMatrix
from bayesclf.decision._rules import (
    bayes_rule,
    change_prevalence,
    conditional_risk,
    decide,
    discriminants,
)

__all__ = [
    "LossMatrix",
    "bayes_risk",
    "bayes_rule",
    "change_prevalence",
    "conditional_risk",
    "decide",
    "discriminants",
    "realised_cost",
    "reject_curve",
]
