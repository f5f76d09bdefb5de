"""The curves of a validation: ROC, calibration, net benefit and gains."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import PercentFormatter
from sklearn.metrics import roc_curve

from bayesclf._core.errors import InputError, check_share
from bayesclf._core.numerics import Array
from bayesclf._evaluation import metrics
from bayesclf._evaluation.validation import ranking
from bayesclf._evaluation.validation.scored import Event, Scored, event_position
from bayesclf.plots._canvas import BLUE, GREY, RED, Canvas, line_style, short

_HISTOGRAM = 0.12  # its height, below the curve
_MOST_POINTS = 2_000
_GUIDE: dict[str, Any] = {"color": GREY, "linewidth": 0.8}


def calibration(
    source: Any,
    X: Any = None,
    y: Any = None,
    *,
    positive: Any = None,
    prob: float = 0.9,
    sample_weight: Any = None,
    ax: Axes | None = None,
) -> Axes:
    """Plot how often an event happens against the probability that it was given.

    The curve is an isotonic regression, so it needs no bins. The band shows where the curve would
    lie if the probabilities were true. The bars below show how many rows were given each
    probability.

    Parameters
    ----------
    source : fitted classifier, or probabilities
        A classifier from any library, followed by `X` and `y`. Or class probabilities, such as
        those from `bayesclf.out_of_sample`, followed by the labels alone.
    X : table of shape (n_rows, n_columns), optional
        Rows that the classifier has not seen.
    y : sequence of shape (n_rows,), optional
        The true class of each row.
    positive : class, optional
        The class that counts as the event. By default it is the second of two classes. With more,
        the default event is that the most probable class is the true one.
    prob : float, default=0.9
        The probability that the band holds at each point.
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
    >>> ax = bc.plots.calibration(clf, X[1::2], y[1::2])
    >>> ax.get_xlabel()
    'probability of malignant'
    """
    check_share("prob", prob)
    scored = _read(source, X, y, positive, sample_weight)
    return draw_calibration(scored, event_position(positive, scored.classes), prob, ax)


def roc(
    source: Any,
    X: Any = None,
    y: Any = None,
    *,
    positive: Any = None,
    sample_weight: Any = None,
    ax: Axes | None = None,
) -> Axes:
    """Plot the ROC curve, and give the area under it.

    The curve shows the sensitivity against the false positive rate, over all thresholds.

    Parameters
    ----------
    source : fitted classifier, or probabilities
        A classifier from any library, followed by `X` and `y`. Or class probabilities, such as
        those from `bayesclf.out_of_sample`, followed by the labels alone.
    X : table of shape (n_rows, n_columns), optional
        Rows that the classifier has not seen.
    y : sequence of shape (n_rows,), optional
        The true class of each row.
    positive : class, optional
        The class that counts as the event. By default it is the second of two classes; with more,
        each class gets a curve against the rest.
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
    >>> ax = bc.plots.roc(clf, X[1::2], y[1::2])
    >>> [text.get_text() for text in ax.get_legend().get_texts()]
    ['malignant, AUC 0.93', 'guessing']
    """
    scored = _read(source, X, y, positive, sample_weight)
    return draw_roc(scored, _positions(scored, positive), ax)


def decision_curve(
    source: Any,
    X: Any = None,
    y: Any = None,
    *,
    positive: Any = None,
    threshold: float | None = None,
    sample_weight: Any = None,
    ax: Axes | None = None,
) -> Axes:
    """Plot the net benefit at each threshold, beside that of acting on all rows or none.

    The net benefit per row is the true positives minus the false positives, with the latter
    weighted by the odds of the threshold.

    Parameters
    ----------
    source : fitted classifier, or probabilities
        A classifier from any library, followed by `X` and `y`. Or class probabilities, such as
        those from `bayesclf.out_of_sample`, followed by the labels alone.
    X : table of shape (n_rows, n_columns), optional
        Rows that the classifier has not seen.
    y : sequence of shape (n_rows,), optional
        The true class of each row.
    positive : class, optional
        The class that counts as the event. By default it is the second of two classes; with more,
        each class gets a curve against the rest.
    threshold : float, optional
        A threshold probability to mark.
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
    >>> ax = bc.plots.decision_curve(clf, X[1::2], y[1::2], threshold=0.2)
    >>> [text.get_text() for text in ax.get_legend().get_texts()]
    ['model', 'act on all', 'act on none', 'threshold 0.2']
    """
    if threshold is not None:
        check_share("threshold", threshold)
    scored = _read(source, X, y, positive, sample_weight)
    return draw_decision_curve(scored, _positions(scored, positive), threshold, ax)


def gains(
    source: Any,
    X: Any = None,
    y: Any = None,
    *,
    positive: Any = None,
    sample_weight: Any = None,
    ax: Axes | None = None,
) -> Axes:
    """Plot the proportion of events caught, as rows are taken from the most probable down.

    Parameters
    ----------
    source : fitted classifier, or probabilities
        A classifier from any library, followed by `X` and `y`. Or class probabilities, such as
        those from `bayesclf.out_of_sample`, followed by the labels alone.
    X : table of shape (n_rows, n_columns), optional
        Rows that the classifier has not seen.
    y : sequence of shape (n_rows,), optional
        The true class of each row.
    positive : class, optional
        The class that counts as the event. By default it is the second of two classes; with more,
        each class gets a curve against the rest.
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
    >>> ax = bc.plots.gains(clf, X[1::2], y[1::2])
    >>> [text.get_text() for text in ax.get_legend().get_texts()]
    ['malignant', 'at random', 'perfect']
    """
    scored = _read(source, X, y, positive, sample_weight)
    return draw_gains(scored, _positions(scored, positive), ax)


def draw_calibration(
    scored: Scored, position: int | None, prob: float, ax: Axes | None = None
) -> Axes:
    p, happened = metrics.stated_event(scored.problem.table.to_numpy(), scored.truth, position)
    found = metrics.calibration(p, happened, prob, scored.weights)
    canvas = Canvas(ax, height=4.0)
    # One probability for all the rows would give a line of no length.
    few = {"marker": "o"} if len(found.stated) <= 12 else {}
    canvas.line(found.stated, found.observed, "observed", color=RED, zorder=3, **few)
    band = canvas.ax.fill_between(found.stated, *found.band, color=BLUE, alpha=0.2, linewidth=0)
    canvas.key(band, f"{100 * prob:g}% band if calibrated")
    canvas.ax.plot([0, 1], [0, 1], **_GUIDE)
    counts, edges = np.histogram(found.stated, 25, (0, 1), weights=found.rows)
    floor, heights = -_HISTOGRAM - 0.03, _HISTOGRAM * counts / counts.max()
    canvas.key(canvas.ax.bar(edges[:-1], heights, 0.036, floor, align="edge", color="0.7"), "rows")
    canvas.ax.set(xlim=(-0.02, 1.02), ylim=(floor, 1.02), yticks=np.linspace(0, 1, 6))
    if position is None:
        return canvas.finish("probability of the predicted class", "share predicted rightly")
    event = short(scored.classes[position], 18)
    return canvas.finish(f"probability of {event}", f"share that are {event}")


def draw_roc(scored: Scored, positions: Sequence[int], ax: Axes | None = None) -> Axes:
    events, canvas = _events(scored, positions), Canvas(ax, height=4.0)
    for at, (label, event) in enumerate(events):
        false, true, _ = roc_curve(event.happened, event.ranks, sample_weight=event.weights)
        area = np.trapezoid(true, false)
        canvas.line(*_thinned(false, true), f"{label}, AUC {area:.2f}", **line_style(at))
    canvas.line([0, 1], [0, 1], "guessing", **_GUIDE)
    canvas.ax.set(xlim=(-0.02, 1.02), ylim=(-0.02, 1.02))
    return canvas.finish("false alarms (1 \u2212 specificity)", "sensitivity")


def draw_gains(scored: Scored, positions: Sequence[int], ax: Axes | None = None) -> Axes:
    events, canvas = _events(scored, positions), Canvas(ax, height=4.0)
    for at, (label, event) in enumerate(events):
        canvas.line(*_thinned(*ranking.gains_curve(event)), label, **line_style(at))
    canvas.line([0, 1], [0, 1], "at random", **_GUIDE)
    if len(events) == 1:
        prevalence = events[0][1].events / scored.weights.sum()
        canvas.line([0, prevalence, 1], [0, 1, 1], "perfect", linestyle=":", **_GUIDE)
    canvas.ax.set(xlim=(-0.02, 1.02), ylim=(-0.02, 1.02))
    for axis in (canvas.ax.xaxis, canvas.ax.yaxis):
        axis.set_major_formatter(PercentFormatter(1))
    return canvas.finish("rows taken, most probable first", "events caught")


def draw_decision_curve(
    scored: Scored, positions: Sequence[int], threshold: float | None, ax: Axes | None = None
) -> Axes:
    events, canvas = _events(scored, positions), Canvas(ax, height=4.0)
    marked = threshold if threshold is not None and 0 < threshold < 1 else 0.0
    top = max(event.events for _, event in events) / scored.weights.sum()
    # For a rare event, the thresholds at which a model is of any use are all small.
    wide = np.linspace(0, 0.99, 1_000)
    best = np.max([ranking.net_benefit(event, wide)["model"] for _, event in events], axis=0)
    reached = max(wide[best > top / 20].max(), marked, top)
    thresholds = np.linspace(0, min(0.99, 1.3 * reached), 200)
    for at, (label, event) in enumerate(events):
        benefit = ranking.net_benefit(event, thresholds)
        alone = len(events) == 1
        canvas.line(thresholds, benefit["model"], "model" if alone else label, **line_style(at))
        shade = RED if alone else line_style(at)["color"]
        canvas.ax.plot(thresholds, benefit["all"], color=shade, linestyle="--", linewidth=1)
    canvas.key_line("act on all", color=RED if alone else GREY, linestyle="--", linewidth=1)
    canvas.line(thresholds[[0, -1]], [0, 0], "act on none", **_GUIDE)
    if marked:
        canvas.key(
            canvas.ax.axvline(marked, color="black", linestyle=":"), f"threshold {marked:.3g}"
        )
    canvas.ax.set(xlim=(0, thresholds[-1]), ylim=(-0.2 * top, 1.05 * top))
    which = f" of {events[0][0]}" if alone else ""
    return canvas.finish(f"threshold probability{which}", "net benefit for each row")


def _read(source: Any, X: Any, y: Any, positive: Any, sample_weight: Any) -> Scored:
    if y is None and not hasattr(source, "predict_proba"):
        X, y = None, X
    scored = Scored.read(source, X, y, positive=positive, sample_weight=sample_weight)
    return scored.rows(scored.weights > 0)


def _positions(scored: Scored, positive: Any) -> Sequence[int]:
    position = event_position(positive, scored.classes)
    return range(len(scored.classes)) if position is None else [position]


def _events(scored: Scored, positions: Sequence[int]) -> list[tuple[str, Event]]:
    """By name, those that happen in some rows but not in all."""
    events = [(short(scored.classes[k], 18), scored.event(k)) for k in positions]
    events = [(label, event) for label, event in events if event.events and event.others]
    if not events:
        raise InputError("This curve needs rows with the event and rows without. Give both.")
    return events


def _thinned(x: Array, y: Array) -> tuple[Array, Array]:
    """Points at even steps along a rising curve, of which more could not be seen."""
    if len(x) <= _MOST_POINTS:
        return x, y
    at = np.unique(np.searchsorted(x + y, np.linspace(0, 2, _MOST_POINTS)).clip(max=len(x) - 1))
    return x[at], y[at]
