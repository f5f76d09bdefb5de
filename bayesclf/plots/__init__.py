"""Pictures of classifiers, their decisions and the theory behind them.

Each function draws on the matplotlib axes `ax`, or on a new figure, and returns them; but
`diagnostics` and `effects`, which have many panels, return the figure. Names and units are the
user's, colours are safe for the colour-blind, and no setting of matplotlib is changed.
"""

from bayesclf.plots._arviz import diagnostics
from bayesclf.plots._costs import cost_curve, reject_curve
from bayesclf.plots._curves import calibration, decision_curve, gains, roc
from bayesclf.plots._densities import densities, densities_and_posteriors, posteriors
from bayesclf.plots._effects import effects
from bayesclf.plots._forest import forest
from bayesclf.plots._prior import prior_predictive
from bayesclf.plots._regions import regions
from bayesclf.plots._rows import intervals, novelty
from bayesclf.plots._scores import comparison
from bayesclf.plots._weights import loss_surface, margin_losses, weight_geometry

__all__ = [
    "calibration",
    "comparison",
    "cost_curve",
    "decision_curve",
    "densities",
    "densities_and_posteriors",
    "diagnostics",
    "effects",
    "forest",
    "gains",
    "intervals",
    "loss_surface",
    "margin_losses",
    "novelty",
    "posteriors",
    "prior_predictive",
    "regions",
    "reject_curve",
    "roc",
    "weight_geometry",
]
