"""Class densities and class probabilities along one feature."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axes import Axes
from matplotlib.patches import Patch

from bayesclf._core.errors import InputError, check_share, quietly
from bayesclf._core.numerics import Array, log_sum_exp, safe_log
from bayesclf._data.probabilities import prevalence_shift, read_prevalence
from bayesclf._estimators.access import fit_of
from bayesclf._estimators.generative import GenerativeMixin
from bayesclf.plots._canvas import GREY, Canvas, colour, line_style, short, tint
from bayesclf.plots._levels import draw_levels
from bayesclf.plots._regions import action_colours
from bayesclf.plots._section import Section, advantages, distinct_actions
from bayesclf.theory._inputs import finite

_POINTS = 241
_MOST_RUG_CLASSES, _MOST_RUG_ROWS = 5, 1_500


@dataclass(frozen=True)
class _Curves:
    x: Array
    classes: list[Any]
    log_p: Array  # (point, class)
    feature: str
    shares: Array | None = None
    log_density: Array | None = None  # log p(x | k)
    section: Section | None = None


def densities(
    classifier: Any,
    X: Any = None,
    y: Any = None,
    feature: Any = None,
    *,
    prevalence: Any = None,
    joint: bool = False,
    ax: Axes | None = None,
) -> Axes:
    """Plot the density p(x | k) of each class along one feature.

    The other features are integrated out.

    Parameters
    ----------
    classifier : fitted generative classifier, or mapping
        A classifier such as `QDA`, or known densities as `{class: frozen SciPy distribution}`.
    X : table, optional
        Rows, which set the range of the axis. For known densities it may be left out, or be just
        the two ends of the range.
    y : sequence of shape (n_rows,), optional
        The classes of those rows, which are then marked along the axis.
    feature : str or int, optional
        The name or position of the column to draw along. By default it is the numeric column that
        best tells the classes apart.
    prevalence : mapping, optional
        The class proportions, as `{class: proportion}`. By default they are those of the fit, or
        equal for known densities.
    joint : bool, default=False
        Whether to multiply each density by its class proportion, so that the highest curve is the
        most probable class.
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
    >>> ax = bc.plots.densities(bc.QDA().fit(X, y), X, y)
    >>> ax.get_xlabel()
    'petal width (cm)'
    """
    curves = _with_densities(classifier, X, y, feature, prevalence)
    return _draw_densities(curves, joint, ax)


def posteriors(
    classifier: Any,
    X: Any = None,
    y: Any = None,
    feature: Any = None,
    *,
    loss: Any = None,
    prevalence: Any = None,
    at: Any = None,
    prob: float = 0.9,
    ax: Axes | None = None,
) -> Axes:
    """Plot the probability p(k | x) of each class along one feature.

    The plot also marks where the decision changes. A fit with a posterior gets credible bands.

    Parameters
    ----------
    classifier : fitted classifier, or mapping
        Any classifier with `predict_proba`, or known densities as
        `{class: frozen SciPy distribution}`.
    X : table, optional
        Rows, which set the range of the axis. For known densities it may be left out, or be just
        the two ends of the range.
    y : sequence of shape (n_rows,), optional
        The classes of those rows, which are then marked along the axis.
    feature : str or int, optional
        The name or position of the column to draw along. By default it is the one that best tells
        the classes apart. For bayesclf's classifiers it may be a text column.
    loss : LossMatrix, optional
        If given, the background shows which action is taken.
    prevalence : mapping, optional
        The class proportions, as `{class: proportion}`. By default they are those of the fit, or
        equal for known densities.
    at : mapping or row, optional
        Values for the columns that are not drawn. A generative model integrates out any that are
        not given. For other models, numeric columns follow their regression on what is drawn, and
        categories take their commonest level. A note on the plot says which.
    prob : float, default=0.9
        The posterior probability that the bands hold.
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
    >>> actions, classes = ["clear", "treat"], ["benign", "malignant"]
    >>> loss = bc.LossMatrix([[0, 5], [1, 0]], actions, classes)
    >>> clf = bc.LogisticRegression(method="laplace", random_state=0).fit(X, y)
    >>> ax = bc.plots.posteriors(clf, X, y, "mean radius", loss=loss)
    >>> [text.get_text() for text in ax.get_legend().get_texts()]
    ['benign', 'malignant', '90% interval', 'clear', 'treat']
    """
    check_share("prob", prob)
    if isinstance(classifier, Mapping):
        curves = _known(classifier, X, feature, prevalence)
    else:
        section = _section(classifier, X, y, feature, at, or_levels=True)
        if section.has_levels:
            return draw_levels(section, loss, prevalence, prob, ax)
        curves = _along(section, prevalence, with_densities=False)
    return _draw_posteriors(curves, loss, prevalence, prob, ax)


def densities_and_posteriors(
    classifier: Any,
    X: Any = None,
    y: Any = None,
    feature: Any = None,
    *,
    loss: Any = None,
    prevalence: Any = None,
    prob: float = 0.9,
    ax: Any = None,
) -> Any:
    """Plot the class densities beside the class probabilities, to show Bayes' theorem.

    The left panel is that of `densities`, and the right is that of `posteriors`.

    Parameters
    ----------
    classifier : fitted generative classifier, or mapping
        A classifier such as `QDA`, or known densities as `{class: frozen SciPy distribution}`.
    X : table, optional
        Rows, which set the range of the axis. For known densities it may be left out, or be just
        the two ends of the range.
    y : sequence of shape (n_rows,), optional
        The classes of those rows, which are then marked along the axis.
    feature : str or int, optional
        The name or position of the column to draw along. By default it is the numeric column that
        best tells the classes apart.
    loss : LossMatrix, optional
        If given, the background of the right panel shows which action is taken.
    prevalence : mapping, optional
        The class proportions, as `{class: proportion}`. By default they are those of the fit, or
        equal for known densities.
    prob : float, default=0.9
        The posterior probability that any bands hold.
    ax : pair of matplotlib Axes, optional
        Where to draw. By default a new figure is made.

    Returns
    -------
    pair of Axes
        The left and the right panel.

    Examples
    --------
    >>> from scipy.stats import norm
    >>> import bayesclf as bc
    >>> known = {"healthy": norm(100, 15), "ill": norm(140, 25)}
    >>> left, right = bc.plots.densities_and_posteriors(known)
    >>> left.get_ylabel(), right.get_ylabel()
    ('density', 'probability')
    """
    check_share("prob", prob)
    if ax is not None and np.shape(ax) != (2,):
        raise InputError("ax must be two Axes, as from plt.subplots(1, 2). For one, see densities.")
    curves = _with_densities(classifier, X, y, feature, prevalence)
    distinct_actions(loss, curves.classes)  # refuse a wrong loss before there is a figure
    if ax is None:
        ax = plt.subplots(
            1, 2, figsize=(9, 3.8 + 0.07 * len(curves.classes)), layout="constrained"
        )[1]
    _draw_densities(curves, False, ax[0])
    _draw_posteriors(curves, loss, prevalence, prob, ax[1])
    return ax


def _with_densities(classifier: Any, X: Any, y: Any, feature: Any, prevalence: Any) -> _Curves:
    if isinstance(classifier, Mapping):
        return _known(classifier, X, feature, prevalence)
    if not isinstance(classifier, GenerativeMixin):
        raise InputError(
            f"{type(classifier).__name__} has no class densities to draw. Give QDA, LDA, "
            "NaiveBayes or RobustDiscriminant itself, or use plots.posteriors."
        )
    section = _section(classifier, X, y, feature, None, or_levels=False)
    return _along(section, prevalence, with_densities=True)


def _section(classifier: Any, X: Any, y: Any, feature: Any, at: Any, or_levels: bool) -> Section:
    if X is None:
        raise InputError("A classifier's plot takes its range from some rows. Give X.")
    return Section.read(classifier, X, y, feature, 1, at, or_levels=or_levels)


def _along(section: Section, prevalence: Any, with_densities: bool) -> _Curves:
    classifier = section.classifier
    (chosen,), classes = section.features, list(classifier.classes_)
    x = section.span(chosen, _POINTS)
    x = np.unique(x.round()) if section.is_count(chosen) else x
    rows = section.rows(x)
    log_p = section.log_p(rows, prevalence)
    if not with_densities:
        return _Curves(x, classes, log_p, chosen, section=section)
    with quietly():
        joint = classifier.score_samples(rows)[:, None] + classifier.predict_log_proba(rows)
    assumed = fit_of(classifier).class_proportions
    shares = assumed * np.exp(prevalence_shift(prevalence, classifier.classes_, assumed))
    return _Curves(x, classes, log_p, chosen, shares, joint - np.log(assumed), section)


def _known(known: Mapping[Any, Any], span: Any, feature: Any, prevalence: Any) -> _Curves:
    parts, classes = list(known.values()), list(known)
    usable = all(hasattr(part, "ppf") and hasattr(part, "logpdf") for part in parts)
    ends = np.array([part.ppf([0.002, 0.25, 0.75, 0.998]) for part in parts] if usable else np.nan)
    if len(parts) < 2 or not np.isfinite(ends).all():
        raise InputError(
            "Give a continuous distribution of one feature for each of two classes or more, such "
            "as scipy.stats.norm(0, 1)."
        )
    equal = np.full(len(parts), 1 / len(parts))
    shares = read_prevalence(equal if prevalence is None else prevalence, classes)
    if span is None:
        # Heavy tails would squeeze the bulk into a spike.
        reach = 4 * (ends[:, 2:3] - ends[:, 1:2])
        span = np.clip(ends, ends[:, 1:2] - reach, ends[:, 2:3] + reach)
    span = finite(span, "The values of X")
    if span.size < 2 or span.min() == span.max():
        raise InputError("X sets the range of the plot. Give two different numbers or more.")
    x = np.linspace(span.min(), span.max(), 2 * _POINTS)
    log_density = np.column_stack([part.logpdf(x) for part in parts])
    joint = log_density + safe_log(shares)
    with np.errstate(invalid="ignore"):  # where no class has any density, no curve is drawn
        log_p = joint - log_sum_exp(joint, axis=1)[:, None]
    return _Curves(x, classes, log_p, "x" if feature is None else feature, shares, log_density)


def _draw_densities(curves: _Curves, joint: bool, ax: Axes | None) -> Axes:
    assert curves.log_density is not None
    heights = np.exp(curves.log_density) * (curves.shares if joint else 1.0)
    canvas = Canvas(ax)
    for k, label in enumerate(curves.classes):
        canvas.line(curves.x, heights[:, k], short(label), **line_style(k))
        canvas.ax.fill_between(curves.x, heights[:, k], color=colour(k), alpha=0.1, linewidth=0)
    return _finish(canvas, curves, "density times share" if joint else "density", heights.max())


def _draw_posteriors(
    curves: _Curves, loss: Any, prevalence: Any, prob: float, ax: Axes | None
) -> Axes:
    losses, actions = distinct_actions(loss, curves.classes)
    bands, x = _bands(curves, prevalence, prob), curves.x
    canvas = Canvas(ax)
    for k, label in enumerate(curves.classes):
        canvas.line(x, np.exp(curves.log_p[:, k]), short(label), **line_style(k))
        if bands is not None:
            canvas.ax.fill_between(x, *bands[..., k], color=colour(k), alpha=0.2, linewidth=0)
    if bands is not None:
        canvas.key(Patch(color=GREY, alpha=0.3, linewidth=0), f"{100 * prob:g}% interval")
    possible = ~np.isnan(curves.log_p).any(axis=1)
    x, leads = x[possible], advantages(curves.log_p[possible], losses)
    taken = len(actions) - 1 - leads[:, ::-1].argmax(axis=1)
    changes = np.flatnonzero(np.diff(taken))
    before, after = leads[changes, taken[changes]], leads[changes + 1, taken[changes]]
    cuts = x[changes] + np.diff(x)[changes] * before / (before - after)
    for cut in cuts:
        canvas.ax.axvline(cut, color="black", linewidth=0.8, linestyle=":")
    if loss is not None:
        shades, ends = [tint(shade, 0.12) for shade in action_colours(losses)], [x[0], *cuts, x[-1]]
        for start, end, action in zip(ends, ends[1:], taken[[*changes, -1]], strict=False):
            canvas.ax.axvspan(start, end, facecolor=shades[action], linewidth=0, zorder=0)
        for action in np.unique(taken):
            canvas.key(
                Patch(facecolor=shades[action], edgecolor=GREY, lw=0.5), short(actions[action])
            )
    return _finish(canvas, curves, "probability", 1.0)


def _bands(curves: _Curves, prevalence: Any, prob: float) -> Array | None:
    if curves.section is None:
        return None
    return curves.section.bands(curves.section.rows(curves.x), prevalence, prob)


def _finish(canvas: Canvas, curves: _Curves, ylabel: str, top: float) -> Axes:
    section, bottom = curves.section, 0.0
    if section and section.truth is not None and len(curves.classes) <= _MOST_RUG_CLASSES:
        for k in range(len(curves.classes)):
            own = section.values(curves.feature)[section.truth == k]
            own, bottom = own[:: 1 + len(section.truth) // _MOST_RUG_ROWS], bottom - 0.04 * top
            canvas.ax.plot(own, np.full(len(own), bottom), "|", color=colour(k), ms=5, alpha=0.6)
    canvas.ax.set(xlim=curves.x[[0, -1]], ylim=(bottom - 0.03 * top, 1.04 * top))
    return canvas.finish(short(curves.feature, 60), ylabel, section.note if section else "")
