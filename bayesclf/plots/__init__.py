"""Plots of classifiers, their decisions and the theory behind them.

Most functions draw on the matplotlib axes `ax`, or on a new figure, and return those axes.
`diagnostics` and `effects` have many panels, and return the figure. To keep a plot, call
`ax.figure.savefig("plot.png")`.

The plots use the names and units of your data, and colours that are safe for colour-blind readers.
They change none of matplotlib's settings.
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
