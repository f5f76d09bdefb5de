"""One model against another."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from bayesclf._core.errors import InputError
from bayesclf.plots._canvas import BLUE, GREY, Canvas, short


def comparison(table: pd.DataFrame, *, ax: Axes | None = None) -> Axes:
    """Plot how far each model's log score is from the best, with two standard errors.

    Parameters
    ----------
    table : DataFrame
        The result of `bayesclf.compare`.
    ax : matplotlib Axes, optional
        Where to draw. By default a new figure is made.

    Returns
    -------
    Axes
        The axes that hold the plot.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> import bayesclf as bc
    >>> X, y = load_iris(return_X_y=True, as_frame=True)
    >>> models = {"naive": bc.NaiveBayes(), "lda": bc.LDA()}
    >>> ax = bc.plots.comparison(bc.compare(models, X, y))
    >>> [label.get_text() for label in ax.get_yticklabels()]
    ['lda', 'naive']
    """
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
