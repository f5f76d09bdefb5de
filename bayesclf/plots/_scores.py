"""How good probabilities are: calibration, and one model against another."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from bayesclf._core.errors import InputError, check_share
from bayesclf._evaluation import metrics
from bayesclf.decision._costs import read_labelled
from bayesclf.plots._canvas import BLUE, GREY, RED, Canvas, short
from bayesclf.plots._inputs import event_position, probabilities

_HISTOGRAM = 0.12  # its height, below the curve


def calibration(
    source: Any,
    X: Any = None,
    y: Any = None,
    *,
    positive: Any = None,
    prob: float = 0.9,
    ax: Axes | None = None,
) -> Axes:
    """How often an event happens against its stated probability, by isotonic regression.

    The band shows where the curve would lie, with probability `prob` at each point, if the
    probabilities were true. The bars below show how many rows were given each probability.

    Parameters
    ----------
    source, X, y
        A fitted classifier, rows that it has not seen, and their labels. Or probabilities, such
        as those from `bayesclf.out_of_sample`, and then the labels.
    positive : class, optional
        The event is this class: by default the second of two. With more classes, the default
        event is that the most probable one is right.
    """
    check_share("prob", prob)
    proba, labels, classes = probabilities(source, X, y)
    problem, truth, _ = read_labelled(proba, labels, None, classes, None)
    classes = problem.table.columns
    position = event_position(positive, classes)
    found = metrics.calibration(
        *metrics.stated_event(problem.table.to_numpy(), truth, position), prob
    )

    canvas = Canvas(ax, height=4.0)
    # One probability for all the rows would give a line of no length.
    few = {"marker": "o"} if len(found.stated) <= 12 else {}
    canvas.line(found.stated, found.observed, "observed", color=RED, zorder=3, **few)
    band = canvas.ax.fill_between(found.stated, *found.band, color=BLUE, alpha=0.2, linewidth=0)
    canvas.key(band, f"{100 * prob:g}% band if calibrated")
    canvas.ax.plot([0, 1], [0, 1], color=GREY, linewidth=0.8)
    counts, edges = np.histogram(found.stated, 25, (0, 1), weights=found.rows)
    floor, heights = -_HISTOGRAM - 0.03, _HISTOGRAM * counts / counts.max()
    canvas.key(canvas.ax.bar(edges[:-1], heights, 0.036, floor, align="edge", color="0.7"), "rows")
    canvas.ax.set(xlim=(-0.02, 1.02), ylim=(floor, 1.02), yticks=np.linspace(0, 1, 6))
    if position is None:
        return canvas.finish("probability of the predicted class", "share predicted rightly")
    event = short(classes[position], 18)
    return canvas.finish(f"probability of {event}", f"share that are {event}")


def comparison(table: pd.DataFrame, *, ax: Axes | None = None) -> Axes:
    """The table from `bayesclf.compare`: each model's gap to the best, with two standard errors."""
    if not (isinstance(table, pd.DataFrame) and {"elpd_diff", "diff_se"} <= {*table}):
        raise InputError("This plot shows the table from bayesclf.compare. Give that.")
    gap, error, rows = table["elpd_diff"], 2 * table["diff_se"], np.arange(len(table))
    finite = np.isfinite(gap).to_numpy()
    canvas = Canvas(ax, height=1.3 + 0.36 * len(table))
    canvas.ax.axvline(0, color=GREY, linewidth=0.8)
    canvas.ax.errorbar(
        gap[finite], rows[finite], xerr=error[finite], fmt="o", color=BLUE, capsize=3
    )
    for row in rows[~finite]:
        place = canvas.ax.get_yaxis_transform()
        canvas.ax.text(0.02, row, "← ruled out a true class", transform=place, va="center", size=9)
    canvas.rows([short(model) for model in table.index])
    note = "bars: two standard errors of the gap"
    return canvas.finish("log score against the best (nats)", note=note)
