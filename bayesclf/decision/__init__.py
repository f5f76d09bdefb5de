"""Bayes decisions from class probabilities, whichever model gave them.

Every function takes probabilities in any of these forms:

- a DataFrame (row, class), or a Series or dict for one row, labelled by class;
- an xarray DataArray with a dim "class", and perhaps "chain" and "draw";
- an array (class,), (row, class) or (..., row, class), with the labels in `classes`.

Draws are averaged; `decide` can also say how much they disagree.

**Ties** go to the last of the tied actions. Under the zero-one rule that is the last class, so a
binary classifier says class 1 at a probability of exactly one half. Risks that agree to twelve
digits are tied, so that rounding error does not decide.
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
