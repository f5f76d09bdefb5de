"""What decisions cost on labelled rows."""

from dataclasses import replace
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import PercentFormatter

from bayesclf import decision
from bayesclf._evaluation.validation.scored import class_position
from bayesclf.decision._costs import cost_table, read_labelled
from bayesclf.decision._loss import loss_on
from bayesclf.plots._canvas import BLUE, GREY, RED, Canvas, short
from bayesclf.plots._inputs import probabilities

_FACTORS = np.geomspace(0.1, 10, 41)
_LEAST_KEPT = 0.05  # beyond which too few rows are left for a mean


def cost_curve(
    source: Any,
    X: Any = None,
    y: Any = None,
    *,
    loss: Any = None,
    positive: Any = None,
    sample_weight: Any = None,
    ax: Axes | None = None,
) -> Axes:
    """What each rule would cost, were the mistakes on one class cheaper or dearer than `loss` says.

    The excess of each action's loss over the least, when `positive` is true, is multiplied by
    1/10 to 10, and the decisions are made again. The band is two standard errors.

    Parameters
    ----------
    source, X, y
        As for `calibration`.
    loss : LossMatrix, optional
    positive : class, optional
        By default the class whose mistakes can cost most; of equals, the rarest.
    sample_weight : sequence of shape (row,), optional
        How many times each row counts.
    """
    proba, labels, classes = probabilities(source, X, y)
    rows = None if y is None else X  # without y, X holds the labels
    problem, truth, weights = read_labelled(
        proba, labels, loss_on(loss, rows), classes, sample_weight
    )
    classes = problem.table.columns
    excess = problem.losses - problem.losses.min(axis=-2, keepdims=True)
    if positive is None:
        counts = np.bincount(truth, weights, len(classes))
        worst = excess.reshape(-1, len(classes)).max(axis=0)
        position = int(np.lexsort((-counts, worst, counts > 0))[-1])
    else:
        position = class_position(positive, classes)
    excess = excess * (np.arange(len(classes)) == position)
    tables = [
        cost_table(replace(problem, losses=problem.losses + (f - 1) * excess), truth, weights)
        for f in _FACTORS
    ]
    least, zero_one, constant = np.array([table["cost"].iloc[:3] for table in tables]).T
    error = 2 * np.array([table["se"].iloc[0] for table in tables])

    canvas = Canvas(ax)
    canvas.line(_FACTORS, least, "minimum risk", color=BLUE, zorder=3)
    canvas.ax.fill_between(_FACTORS, least - error, least + error, color=BLUE, alpha=0.2, lw=0)
    canvas.line(_FACTORS, zero_one, "zero-one rule", color=RED, linestyle="--")
    canvas.line(_FACTORS, constant, "best constant action", color=GREY, linestyle="-.")
    canvas.ax.axvline(1, color="0.8", linewidth=0.8, zorder=0)
    canvas.ax.set_xscale("log")
    canvas.ax.set_xticks([0.1, 0.2, 0.5, 1, 2, 5, 10], ["1/10", "1/5", "1/2", "1", "2", "5", "10"])
    # The zero-one rule's cost grows without bound, and would flatten the rest.
    low, high = min(0.0, least.min()), max(constant.max(), least.max(), zero_one[len(least) // 2])
    canvas.ax.set(xlim=(0.1, 10), ylim=(low, high + 0.1 * (high - low or 1)))
    return canvas.finish(
        f"factor on the cost of missing {short(classes[position], 18)}", "mean loss"
    )


def reject_curve(
    source: Any,
    X: Any = None,
    y: Any = None,
    *,
    loss: Any = None,
    sample_weight: Any = None,
    ax: Axes | None = None,
) -> Axes:
    """`bayesclf.decision.reject_curve`, with a band of two standard errors.

    The arguments are those of `cost_curve`. The curve ends when a twentieth of the rows are left.
    """
    proba, labels, classes = probabilities(source, X, y)
    rows = None if y is None else X  # without y, X holds the labels
    curve = decision.reject_curve(
        proba, labels, loss_on(loss, rows), classes=classes, sample_weight=sample_weight
    )
    curve = curve[curve["rejected"] <= 1 - _LEAST_KEPT]
    share, cost, error = curve["rejected"], curve["cost"], 2 * curve["se"]
    few = {"marker": "o"} if len(curve) <= 12 else {}
    canvas = Canvas(ax)
    canvas.line(share, cost, "realised", color=BLUE, **few)
    canvas.ax.fill_between(share, cost - error, cost + error, color=BLUE, alpha=0.2, linewidth=0)
    canvas.line(share, curve["expected"], "expected by the model", color=RED, linestyle="--", **few)
    canvas.ax.xaxis.set_major_formatter(PercentFormatter(1))
    canvas.ax.set_xlim(0, 1)
    if cost.min() >= 0:
        canvas.ax.set_ylim(bottom=0)
    kept = "error rate" if loss is None else "mean loss"
    return canvas.finish("rows rejected, riskiest first", f"{kept} of the rest")
