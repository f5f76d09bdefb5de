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
    """Each class's density p(x | k) along one feature, with the others integrated out.

    Parameters
    ----------
    classifier : fitted generative classifier, or mapping
        Or known densities, as `{class: frozen SciPy distribution}`, for which `X` may be
        left out, or be just the two ends of the range.
    X, y
        Rows, which set the range, and perhaps their classes, which are marked along the axis.
    feature : name or position, optional
        By default, the numeric column that best tells the classes apart.
    prevalence : mapping, optional
        `{class: share}`: by default the fitted shares, or for known densities equal ones.
    joint : bool
        Multiply by those shares, so that the highest curve is the most probable class.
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
    """Each class's probability p(k | x) along one feature, and where the decision changes.

    A posterior gets bands of mass `prob`. With a `loss`, the background shows the action. Any
    classifier will do, and `at` is as for `regions`; the rest is as for `densities`. For one of
    bayesclf's, the feature may be text, and by default is if that tells the classes apart best.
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
    """`densities` beside `posteriors`, which is Bayes' theorem. `ax` is a pair of axes."""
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
