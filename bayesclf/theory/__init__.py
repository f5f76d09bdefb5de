"""The textbook's formulas, for known densities and for weights of your own choosing.

These functions are for teaching and for checking results, and none of them makes a classifier.
Weights act on phi(x) = (1, x), so the bias comes first. A vector of weights gives the log-odds of
the second of two classes, and a matrix gives one score for each class, in sorted order. A fitted
`LDA` or `LogisticRegression` may stand for its weights.
"""

from bayesclf.decision import bayes_risk, bayes_rule
from bayesclf.theory._boundary import Boundary
from bayesclf.theory._counts import parameter_counts
from bayesclf.theory._descent import Descent, gradient_descent
from bayesclf.theory._gaussians import gaussian_bayes_error, gaussian_boundary
from bayesclf.theory._geometry import Hyperplane, hyperplane, signed_distance
from bayesclf.theory._losses import cross_entropy, loss_surface, margin_loss, total_loss
from bayesclf.theory._separability import Separability, separability

__all__ = [
    "Boundary",
    "Descent",
    "Hyperplane",
    "Separability",
    "bayes_risk",
    "bayes_rule",
    "cross_entropy",
    "gaussian_bayes_error",
    "gaussian_boundary",
    "gradient_descent",
    "hyperplane",
    "loss_surface",
    "margin_loss",
    "parameter_counts",
    "separability",
    "signed_distance",
    "total_loss",
]
