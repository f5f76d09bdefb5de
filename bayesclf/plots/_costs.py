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
    """Plot what each decision rule would cost if one class's mistakes cost more or less.

    Use it to see how much the result depends on a loss matrix that you are unsure of. When
    `positive` is the true class, each action loses some amount more than the best action. That
    excess is multiplied by factors from 1/10 to 10, and the decisions are made again. The band is
    two standard errors.

    Parameters
    ----------
    source : fitted classifier, or probabilities
        A classifier from any library, followed by `X` and `y`. Or class probabilities, such as
        those from `bayesclf.out_of_sample`, followed by the labels alone.
    X : table of shape (n_rows, n_columns), optional
        Rows that the classifier has not seen.
    y : sequence of shape (n_rows,), optional
        The true class of each row.
    loss : LossMatrix, optional
        The loss of each action (row) for each true class (column). The default is the zero-one
        loss, under which every mistake costs 1.
    positive : class, optional
        The class whose mistakes are varied. By default it is the one whose mistakes can cost most,
        and among equals the rarest.
    sample_weight : sequence of shape (n_rows,), optional
        How many times each row counts. By default each counts once.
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
    >>> clf = bc.LogisticRegression().fit(X[::2], y[::2])
    >>> actions, classes = ["clear", "treat"], ["benign", "malignant"]
    >>> loss = bc.LossMatrix([[0, 5], [1, 0]], actions, classes)
    >>> ax = bc.plots.cost_curve(clf, X[1::2], y[1::2], loss=loss)
    >>> [text.get_text() for text in ax.get_legend().get_texts()]
    ['minimum risk', 'zero-one rule', 'best constant action']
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
    """Plot how the cost falls as the riskiest rows are left undecided.

    It draws the table of `bayesclf.decision.reject_curve`, with a band of two standard errors. The
    curve ends when 5% of the rows are left.

    Parameters
    ----------
    source : fitted classifier, or probabilities
        A classifier from any library, followed by `X` and `y`. Or class probabilities, such as
        those from `bayesclf.out_of_sample`, followed by the labels alone.
    X : table of shape (n_rows, n_columns), optional
        Rows that the classifier has not seen.
    y : sequence of shape (n_rows,), optional
        The true class of each row.
    loss : LossMatrix, optional
        The loss of each action (row) for each true class (column). The default is the zero-one
        loss, under which every mistake costs 1.
    sample_weight : sequence of shape (n_rows,), optional
        How many times each row counts. By default each counts once.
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
    >>> clf = bc.LogisticRegression().fit(X[::2], y[::2])
    >>> ax = bc.plots.reject_curve(clf, X[1::2], y[1::2])
    >>> ax.get_xlabel(), ax.get_ylabel()
    ('rows rejected, riskiest first', 'error rate of the rest')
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
