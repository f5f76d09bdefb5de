"""Weights of a linear classifier: their geometry, and the loss that they incur."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from bayesclf import theory
from bayesclf._core.errors import InputError, check_option, named
from bayesclf._core.numerics import Array
from bayesclf._data.level_labels import readable_levels
from bayesclf._estimators.access import find_fit
from bayesclf._inference.fit import AnyFit
from bayesclf.plots._canvas import BLUE, GREY, RED, Canvas, colour, short, tint
from bayesclf.plots._terms import further_terms, has_formula, order_of
from bayesclf.theory._inputs import LabelledRows, finite, read_linear, read_numbers
from bayesclf.theory._losses import KINDS, read_one_feature

_POINTS, _LEVELS, _MARKED_STEPS = 121, 14, 40


def margin_losses(*, ax: Axes | None = None) -> Axes:
    """Plot the zero-one, log and squared loss of a single row against its margin.

    The margin is the log-odds of the true class. Of the three losses, only the log loss is convex
    in it.

    Parameters
    ----------
    ax : matplotlib Axes, optional
        Where to draw. By default a new figure is made.

    Returns
    -------
    Axes
        The axes that hold the plot.

    Examples
    --------
    >>> import bayesclf as bc
    >>> ax = bc.plots.margin_losses()
    >>> [text.get_text() for text in ax.get_legend().get_texts()]
    ['zero-one', 'log, in bits', 'squared']
    """
    margin, canvas = np.linspace(-5, 5, 1001), Canvas(ax)
    canvas.line(margin, theory.margin_loss(margin, "zero-one"), "zero-one", color="black", lw=1)
    canvas.line(margin, theory.margin_loss(margin) / np.log(2), "log, in bits", color=BLUE)
    canvas.line(margin, theory.margin_loss(margin, "squared"), "squared", color=RED, ls="--")
    canvas.ax.set(xlim=(-5, 5), ylim=(-0.1, 3))
    return canvas.finish("margin: the log-odds of the true class", "loss")


def loss_surface(
    x: Any,
    y: Any,
    descent: theory.Descent | None = None,
    *,
    kind: str = "log",
    bias: Any = None,
    slope: Any = None,
    ax: Axes | None = None,
) -> Axes:
    """Plot the mean loss over bias and slope, and the path of gradient descent across it.

    It is for logistic regression on one feature and two classes.

    Parameters
    ----------
    x : array-like of shape (n_rows,)
        The feature.
    y : sequence of shape (n_rows,)
        The true class of each row.
    descent : Descent, optional
        The result of `bayesclf.theory.gradient_descent` on the same rows.
    kind : {"log", "zero-one", "squared"}, default="log"
        Which loss. See `bayesclf.theory.total_loss`.
    bias, slope : (low, high), optional
        The ranges of the axes. By default they hold the origin, the estimate and the path.
    ax : matplotlib Axes, optional
        Where to draw. By default a new figure is made.

    Returns
    -------
    Axes
        The axes that hold the plot.

    Examples
    --------
    >>> import bayesclf as bc
    >>> X, y = [[-2], [-1], [0], [1], [2]], [0, 1, 0, 1, 1]
    >>> descent = bc.theory.gradient_descent(X, y, steps=10)
    >>> ax = bc.plots.loss_surface(X, y, descent)
    >>> [text.get_text() for text in ax.get_legend().get_texts()]
    ['10 steps', 'start', 'MLE']
    """
    from bayesclf._estimators.logistic import LogisticRegression

    check_option("kind", kind, KINDS)
    data = read_one_feature(x, y)
    if descent is not None and not (
        isinstance(descent, theory.Descent) and descent.path.shape[1:] == (2,)
    ):
        raise InputError("descent must come from gradient_descent on one feature and two classes.")
    feature = data.phi[:, 1:]
    exists = theory.separability(feature, data.y).kind == "none"
    fitted = LogisticRegression(method="mle" if exists else "map").fit(feature, data.y)
    best = read_linear(fitted).values
    path = np.zeros((1, 2)) if descent is None else descent.path
    sights = np.vstack([np.zeros(2), best, path])
    least = [1.0, 1 / (feature.std() or 1.0)]
    biases, slopes = (
        _span(given, sights[:, at], least[at]) for at, given in enumerate((bias, slope))
    )
    surface = theory.loss_surface(feature, data.y, biases, slopes, kind).to_numpy().T

    canvas = Canvas(ax, height=4.0)
    # Levels at quantiles resolve the valley, which even spacing would lose in the steep walls.
    levels = np.unique(np.quantile(surface, np.linspace(0, 1, _LEVELS) ** 1.6))
    levels = levels if len(levels) > 1 else levels + np.array([0, 1e-3])
    shades = [tint(BLUE, strength) for strength in np.linspace(0.02, 0.75, len(levels) - 1)]
    filled = canvas.ax.contourf(biases, slopes, surface, levels, colors=shades)
    canvas.ax.contour(biases, slopes, surface, levels[1:-1], colors="white", linewidths=0.4)
    bar = canvas.ax.inset_axes((1.03, 0, 0.04, 1))
    canvas.ax.figure.colorbar(filled, bar, format="%.2g", label=f"mean {kind} loss")
    if descent is not None:
        canvas.line(path[:, 0], path[:, 1], f"{len(path) - 1:,} steps", color=RED, linewidth=1.2)
        canvas.ax.plot(*path[:_MARKED_STEPS].T, ".", color=RED, markersize=3)
        canvas.line(
            path[0, 0], path[0, 1], "start", color=RED, marker="o", markerfacecolor="white", ls=""
        )
    if exists:
        canvas.line(best[0], best[1], "MLE", color="black", marker="*", markersize=10, linestyle="")
    canvas.ax.set(xlim=biases[[0, -1]], ylim=slopes[[0, -1]])
    return canvas.finish("bias", f"slope on {short(data.features[0], 40)}")


def weight_geometry(weights: Any, X: Any = None, y: Any = None, *, ax: Axes | None = None) -> Axes:
    """Plot a linear boundary in two features, its normal and its distance from the origin.

    The boundary is the line `w0 + w @ x = 0`, and its normal is w. Both axes have the same scale,
    so that right angles look right.

    Parameters
    ----------
    weights : array-like of shape (3,)
        The weights (w0, w1, w2), or a fitted `LDA` or `LogisticRegression`.
    X : array-like of shape (n_rows, 2), optional
        Rows to show.
    y : sequence of shape (n_rows,), optional
        Their classes.
    ax : matplotlib Axes, optional
        Where to draw. By default a new figure is made.

    Returns
    -------
    Axes
        The axes that hold the plot.

    Examples
    --------
    >>> import bayesclf as bc
    >>> ax = bc.plots.weight_geometry([-10, 3, 4])
    >>> [text.get_text() for text in ax.get_legend().get_texts()]
    ['class 1', 'distance 2', 'w']
    """
    if fit := find_fit(weights):
        _check_straight(fit)
    values, names, _ = read_linear(weights)
    if fit and has_formula(fit):
        names = fit.design.features  # which need not be the columns, or in their order
    plane = theory.hyperplane(values)
    rows = np.empty((0, 2))
    if X is not None:
        frame = read_numbers(X, names)
        rows, names = frame.to_numpy(), list(frame.columns)
    if len(plane.normal) != 2 or rows.shape[1] != 2:
        raise InputError("This picture is of two features. Give three weights, the bias first.")
    data = None if y is None else LabelledRows.read(rows, y)
    length = float(np.hypot(*values[1:]))
    reach = np.abs(np.vstack([rows, plane.nearest])).max() or length
    # The arrow is w itself, unless that would dwarf the picture or vanish in it.
    true_length = 0.15 * reach <= length <= (0.7 if len(rows) else 5) * reach
    tip = plane.nearest + plane.normal * (length if true_length else 0.4 * reach)
    sights = np.vstack([np.zeros(2), plane.nearest, tip, rows])
    middle = (sights.max(axis=0) + sights.min(axis=0)) / 2
    half = 0.65 * np.ptp(sights, axis=0).max()

    canvas = Canvas(ax, height=4.6)
    along = 50 * half * np.array([-plane.normal[1], plane.normal[0]])
    ahead = 50 * half * plane.normal
    ends = plane.nearest + np.array([along, -along])
    for k, side in enumerate((-ahead, ahead)):
        (half_plane,) = canvas.ax.fill(
            *np.vstack([ends, ends[::-1] + side]).T, color=tint(colour(k), 0.14), zorder=0
        )
    canvas.key(half_plane, "class 1" if data is None else f"side of {short(data.classes[-1], 16)}")
    canvas.ax.plot(*ends.T, color="black", linewidth=1.3)
    for guide in (canvas.ax.axhline, canvas.ax.axvline):
        guide(0, color=GREY, linewidth=0.6)
    to_line = np.array([[0, 0], plane.nearest]).T
    canvas.line(
        to_line[0],
        to_line[1],
        f"distance {plane.distance:.3g}",
        color="black",
        linestyle=":",
        marker="o",
        ms=3,
    )
    arrow = {"arrowstyle": "-|>", "color": RED, "linewidth": 1.8, "shrinkA": 0, "shrinkB": 0}
    canvas.ax.annotate("", tuple(tip), tuple(plane.nearest), arrowprops=arrow, zorder=5)
    canvas.key_line("w" if true_length else "direction of w", color=RED, linewidth=1.8)
    if len(rows):
        canvas.points(
            rows[:, 0],
            rows[:, 1],
            None if data is None else data.y,
            [] if data is None else list(data.classes),
        )
    canvas.ax.set(xlim=middle[0] + [-half, half], ylim=middle[1] + [-half, half], aspect="equal")
    for axis in (canvas.ax.xaxis, canvas.ax.yaxis):
        axis.set_major_locator(MaxNLocator(6, steps=[1, 2, 5, 10]))
    readable = readable_levels(fit.design.schema) if fit else str
    first, second = (short(readable(label), 60) for label in names or ("x1", "x2"))
    return canvas.finish(
        first, second, "weights (" + ", ".join(f"{w:.3g}" for w in values + 0.0) + ")"
    )


def _check_straight(fit: AnyFit) -> None:
    if order_of(fit):
        raise InputError(
            "An ordinal model has a boundary for each cutpoint, not one line. Use plots.regions."
        )
    if terms := further_terms(fit):
        raise InputError(
            f"One straight line cannot show the {named('term', terms)} of this model. Use "
            "plots.regions or plots.effects."
        )


def _span(given: Any, sights: Array, least: float) -> Array:
    if given is None:
        margin = max(0.25 * np.ptp(sights), least)
        return np.linspace(sights.min() - margin, sights.max() + margin, _POINTS)
    ends = finite(given, "The ends of the range")
    if ends.shape != (2,) or ends[0] >= ends[1]:
        raise InputError("A range of the bias or the slope must be (low, high). Give two numbers.")
    return np.linspace(ends[0], ends[1], _POINTS)
