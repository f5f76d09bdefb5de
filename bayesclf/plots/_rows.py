"""Single rows: how sure their predictions are, and how unusual their features."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator, NullFormatter, StrMethodFormatter

from bayesclf._core.errors import InputError, check_share, quietly
from bayesclf._core.numerics import Array, last_argmin
from bayesclf._data.schema import Schema
from bayesclf._data.source import as_source
from bayesclf._data.targets import read_targets, read_truth
from bayesclf._estimators.access import find_fit, uncalibrated
from bayesclf._estimators.generative import GenerativeMixin
from bayesclf._estimators.predictor import Predictor
from bayesclf._evaluation.validation.scored import check_fitted, event_position
from bayesclf.plots._canvas import BLUE, GREY, RED, Canvas, colour, marker, name, short
from bayesclf.plots._section import last_step

_MOST_NAMED, _MOST_NAMED_NOVEL = 30, 5


def intervals(
    classifier: Any,
    X: Any,
    y: Any = None,
    *,
    positive: Any = None,
    prob: float = 0.9,
    prevalence: Any = None,
    ax: Axes | None = None,
) -> Axes:
    """Plot each row's probability with its credible interval, in order of probability.

    The intervals are those of `predict_interval`. If there are at most 30 rows, they are named by
    their index. A row with a missing cell, or with a level that training never saw, has a hollow
    mark.

    Parameters
    ----------
    classifier : fitted classifier
        One of bayesclf's, or a pipeline that ends in one.
    X : table of shape (n_rows, n_columns)
        The rows to show.
    y : sequence of shape (n_rows,), optional
        Their true classes, which colour the marks.
    positive : class, optional
        The class whose probability is shown. By default it is the second of two classes, or with
        more, each row's most probable class.
    prob : float, default=0.9
        The posterior probability that each interval holds.
    prevalence : mapping, optional
        The class proportions `{class: proportion}` in the population that these rows come from, if
        they differ from those in training. One class may be left out, and gets the rest.
    ax : matplotlib Axes, optional
        Where to draw. By default a new figure is made.

    Returns
    -------
    Axes
        The axes that hold the plot.

    Examples
    --------
    >>> from sklearn.datasets import load_breast_cancer
    >>> import bayesclf as bc
    >>> X, y = load_breast_cancer(return_X_y=True, as_frame=True)
    >>> X = X[["mean radius", "mean texture"]]
    >>> y = y.map({0: "malignant", 1: "benign"})
    >>> clf = bc.LogisticRegression(method="laplace", random_state=0).fit(X, y)
    >>> ax = bc.plots.intervals(clf, X[15:25], y[15:25])
    >>> [text.get_text() for text in ax.get_legend().get_texts()]
    ['truly benign', 'truly malignant']
    """
    check_fitted(classifier)
    last, rows = last_step(classifier, X)
    if not isinstance(last, Predictor):
        raise InputError(f"A {type(last).__name__} has no intervals. Use a bayesclf classifier.")
    classes = last.classes_
    position = event_position(positive, classes)
    found = last.predict_interval(rows, prob, prevalence)
    index = X.index if isinstance(X, pd.DataFrame) else found.indexes["row"]
    error = 1 - found["mean"].to_numpy()
    chosen = last_argmin(error, error) if position is None else np.full(len(index), position)
    mean, lower, upper = (
        found[part].to_numpy()[np.arange(len(index)), chosen] for part in ("mean", "lower", "upper")
    )
    groups, names = np.zeros(len(index), dtype=int), None
    if y is not None:
        groups = read_truth(read_targets(X, y, None, index)[0], index, classes)
        names = [f"truly {short(label)}" for label in classes]
        if position is None:
            groups, names = (groups != chosen).astype(int), ["right", "wrong"]
        elif len(classes) > 2:
            groups, names = (groups == chosen).astype(int), ["another class", names[position]]

    order = np.argsort(mean, kind="stable")
    rank, few = np.argsort(order), len(order) <= _MOST_NAMED
    fit, hollow = find_fit(uncalibrated(last)), np.zeros(len(index), dtype=bool)
    if fit is not None:
        hollow = unknown_cells(fit.design.schema, rows).any(axis=1)
    canvas = Canvas(ax, height=1.3 + 0.22 * len(order) if few else 4.0)
    for k in np.unique(groups):
        own = groups == k
        style: dict[str, Any] = {"color": colour(k), "marker": marker(k), "linestyle": ""}
        bars: dict[str, Any] = (
            {"linewidth": 1.5} if few else {"linewidth": 0.6, "alpha": 0.5, "rasterized": True}
        )
        canvas.ax.hlines(rank[own], lower[own], upper[own], color=colour(k), **bars)
        for marked, face in ((own & ~hollow, colour(k)), (own & hollow, "white")):
            if marked.any():
                canvas.ax.plot(mean[marked], rank[marked], ms=5 if few else 2, mfc=face, **style)
        if names:
            canvas.key_line(names[k], markersize=5, **style)
    if hollow.any():
        canvas.key_line("lacks a cell", color=GREY, marker="o", mfc="white", ms=5, linestyle="")
    if few:
        labels = [_row_name(index, row) for row in order]
        if position is None:
            labels = [
                f"{label}: {short(classes[k], 14)}"
                for label, k in zip(labels, chosen[order], strict=True)
            ]
        canvas.rows(labels)
    canvas.ax.set_xlim(-0.02, 1.02)
    event = "the predicted class" if position is None else short(classes[position], 18)
    return canvas.finish(
        f"probability of {event}", "" if few else "rows, in order", f"{100 * prob:g}% intervals"
    )


def novelty(
    source: Any,
    X: Any = None,
    *,
    false_alarm: float = 0.05,
    reference: Any = None,
    ax: Axes | None = None,
) -> Axes:
    """Plot each row's novelty p-value against its rank, beside what ordinary rows give.

    Rows below the line at `false_alarm` are flagged, and the most novel are named. Points well
    under the diagonal mean that these rows are stranger than the model expects.

    Parameters
    ----------
    source : fitted generative classifier, or DataFrame
        A classifier such as `QDA`, or the table from its `novelty` method.
    X : table of shape (n_rows, n_columns), optional
        The rows to check, if `source` is a classifier.
    false_alarm : float, default=0.05
        The proportion of ordinary rows that may be flagged.
    reference : table, optional
        Ordinary rows that the model was not fitted to. By default they are simulated.
    ax : matplotlib Axes, optional
        Where to draw. By default a new figure is made.

    Returns
    -------
    Axes
        The axes that hold the plot.

    Examples
    --------
    A model that knows two species of iris flags the third:

    >>> from sklearn.datasets import load_iris
    >>> import bayesclf as bc
    >>> X, y = load_iris(return_X_y=True, as_frame=True)
    >>> clf = bc.QDA().fit(X[50:], y[50:])
    >>> ax = bc.plots.novelty(clf, X[:50])
    >>> ax.texts[-1].get_text()
    '50 of 50 rows flagged at 5%'
    """
    check_share("false_alarm", false_alarm)
    if isinstance(source, GenerativeMixin) and X is not None:
        source = source.novelty(X, false_alarm, reference)
    if not (isinstance(source, pd.DataFrame) and {"p_value", "log_density"} <= {*source}):
        raise InputError("Give a fitted generative classifier and X, or the table from novelty.")
    table = source.dropna(subset="p_value").sort_values(["p_value", "log_density"])
    if table.empty:
        raise InputError("No row has a p-value to show. Give more rows, or more reference rows.")
    p, rank = table["p_value"].to_numpy(), np.arange(1, len(table) + 1)
    flagged = p <= false_alarm
    canvas = Canvas(ax)
    for own, label, shade, shape in (
        (~flagged, "ordinary", BLUE, "o"),
        (flagged, "flagged", RED, "^"),
    ):
        canvas.line(
            rank[own], p[own], label, color=shade, marker=shape, ms=4, ls="", rasterized=True
        )
    canvas.line(rank, rank / (len(rank) + 1), "expected", color=GREY, linewidth=1)
    canvas.ax.axhline(false_alarm, color="black", linewidth=0.8, linestyle=":")
    # The corner below the diagonal is empty, unless nearly every row is novel.
    if named := min(_MOST_NAMED_NOVEL, int(flagged.sum())):
        names = "\n".join(f"{row + 1}. {name(_row_name(table.index, row))}" for row in range(named))
        box = {"facecolor": "white", "edgecolor": "none", "alpha": 0.8}
        corner: dict[str, Any] = {
            "transform": canvas.ax.transAxes,
            "ha": "right",
            "va": "bottom",
            "ma": "left",
        }
        canvas.ax.text(0.98, 0.04, names, fontsize=8.5, bbox=box, **corner)
    canvas.ax.set(xscale="log", yscale="log")
    if len(rank) < 10:
        canvas.ax.xaxis.set_major_locator(MaxNLocator(integer=True))
    for axis in (canvas.ax.xaxis, canvas.ax.yaxis):
        axis.set_major_formatter(StrMethodFormatter("{x:g}"))
        axis.set_minor_formatter(NullFormatter())
    note = f"{flagged.sum():,} of {len(p):,} rows flagged at {100 * false_alarm:g}%"
    return canvas.finish("rank, from the most novel", "share of ordinary rows as unlikely", note)


def unknown_cells(schema: Schema, X: Any) -> Array:
    """Which cells (row, column) that a model reads are empty, or hold a level new to it."""
    source = as_source(X)
    if source.is_sparse:
        return np.zeros((len(source.index), 0), dtype=bool)
    with quietly():
        cells = schema.encode(source, "the classifier", "")[0]
    return np.isnan(cells) & np.isin(np.arange(schema.width), schema.used)


def _row_name(index: pd.Index, row: int) -> str:
    label = short(index[row], 16)
    return f"{short(index.name or 'row', 12)} {label}" if index.dtype.kind in "iu" else label
