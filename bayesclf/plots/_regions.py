"""Decision regions in the plane of two features."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.patches import Patch
from matplotlib.patheffects import withStroke
from scipy import ndimage

from bayesclf._core.errors import check_count, check_share
from bayesclf._core.numerics import Array
from bayesclf._estimators.access import fit_of, with_fewer_draws
from bayesclf._estimators.generative import GenerativeMixin
from bayesclf.plots._canvas import COLOURS, GREY, Canvas, colour, name, short, tint
from bayesclf.plots._section import Section, advantages, distinct_actions

_FINE, _COARSE = 121, 51  # points along each axis, for the boundary and for its draws
_MOST_DRAWN_CLASSES = 7


def regions(
    classifier: Any,
    X: Any,
    y: Any = None,
    features: Any = None,
    *,
    loss: Any = None,
    prevalence: Any = None,
    at: Any = None,
    draws: int | None = None,
    ellipses: bool | None = None,
    prob: float = 0.9,
    ax: Axes | None = None,
) -> Axes:
    """Plot the decision regions over two features.

    Each region is coloured by the action that is taken there. Thin lines show posterior draws of
    the boundary, and ellipses outline the classes of a generative model.

    Parameters
    ----------
    classifier : fitted classifier
        One of bayesclf's, a pipeline, a `Stack`, or any other with `predict_proba`.
    X : table of shape (n_rows, n_columns)
        The rows to show, which also set the range of the axes.
    y : sequence of shape (n_rows,), optional
        Their classes, which colour the points.
    features : pair of str or int, optional
        The names or positions of the two columns. By default they are the numeric columns that best
        tell the classes apart.
    loss : LossMatrix, optional
        The loss of each action (row) for each true class (column). The default is the zero-one
        loss, under which every mistake costs 1.
    prevalence : mapping, optional
        The class proportions `{class: proportion}`, if they differ from those in training.
    at : mapping or row, optional
        Values for the columns that are not drawn. A generative model integrates out any that are
        not given. For other models, numeric columns follow their regression on what is drawn, and
        categories take their commonest level. A note on the plot says which.
    draws : int, optional
        How many posterior draws of the boundary to show. The default is 30, or none for more than
        seven classes.
    ellipses : bool, optional
        Whether to outline each class's marginal distribution in these two features. By default it
        does so for up to seven classes, unless `at` is given.
    prob : float, default=0.9
        The probability mass inside each ellipse.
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
    >>> ax = bc.plots.regions(bc.QDA().fit(X, y), X, y)
    >>> ax.get_xlabel(), ax.get_ylabel()
    ('petal width (cm)', 'sepal width (cm)')
    """
    check_share("prob", prob)
    section = Section.read(classifier, X, y, features, 2, at)
    classes = classifier.classes_
    few = len(classes) <= _MOST_DRAWN_CLASSES
    if draws is None:
        draws = 30 if few else 0
    ellipses = few and at is None if ellipses is None else ellipses
    check_count("draws", draws, least=0)
    losses, actions = distinct_actions(loss, classes)
    fine, coarse = ([section.span(f, size) for f in section.features] for size in (_FINE, _COARSE))

    def ahead(log_p: Array, size: int) -> Array:
        return advantages(log_p, losses).T.reshape(-1, size, size)

    leads = ahead(section.log_p(section.rows(*fine), prevalence), _FINE)
    by_draw = [
        ahead(log_p, _COARSE)
        for log_p in section.log_p_by_draw(section.rows(*coarse), prevalence, draws)
    ]
    canvas = Canvas(ax, height=4.2)
    first, second = map(section.values, section.features)
    canvas.points(first, second, section.truth, classes)
    for action, lead, shade in zip(actions, leads, action_colours(losses), strict=True):
        if lead.max() <= 0:
            continue
        canvas.ax.contourf(*fine, lead, [0, np.inf], colors=[tint(shade)], zorder=0)
        if len(actions) > len(COLOURS):
            _name_region(canvas.ax, fine, lead > 0, action)
        elif loss is not None or y is None:
            canvas.key(Patch(facecolor=tint(shade), edgecolor=GREY, lw=0.5), short(action))
    for draw in by_draw:
        _outline(canvas.ax, coarse, draw, colors="0.2", linewidths=0.5, alpha=0.25)
    _outline(canvas.ax, fine, leads, colors="black", linewidths=1.2)
    if by_draw:
        canvas.key_line("posterior draws", color="0.55", linewidth=0.6)
    if ellipses and isinstance(classifier, GenerativeMixin):
        _ellipses(canvas, section, prob)
    canvas.ax.set(xlim=fine[0][[0, -1]], ylim=fine[1][[0, -1]])
    labels = [short(feature, 60) for feature in section.features]
    return canvas.finish(labels[0], labels[1], section.note)


def action_colours(losses: Array) -> list[str]:
    """An action that is the best for just one class takes its colour; the rest take new ones."""
    best, classes = losses.argmin(axis=0), losses.shape[1]
    spare = iter([GREY, *map(colour, range(classes, classes + len(losses)))])
    own = (np.flatnonzero(best == action) for action in range(len(losses)))
    return [colour(suited[0]) if len(suited) == 1 else next(spare) for suited in own]


def _outline(ax: Axes, spans: list[Array], leads: Array, **style: Any) -> None:
    taken = [lead for lead in leads if lead.max() > 0]
    # The last region's edge is also that of its neighbours.
    for lead in taken[:-1]:
        if lead.min() < 0:
            ax.contour(*spans, lead, [0], zorder=2, **style)


def _name_region(ax: Axes, spans: list[Array], inside: Array, action: Any) -> None:
    """Where colours repeat, write the name at the point that is deepest in the region."""
    label = name(action, 14)
    # Text is wider than it is tall, so needs more room sideways.
    room = ndimage.distance_transform_edt(np.pad(inside, 1), (1 / 3, 1 / (1.1 * len(label) + 1)))
    row, column = np.unravel_index(room[1:-1, 1:-1].argmax(), inside.shape)
    if room.max() >= 1:
        halo = [withStroke(linewidth=2.5, foreground="white")]
        x, y = float(spans[0][column]), float(spans[1][row])
        ax.text(x, y, label, fontsize=8.5, ha="center", va="center", zorder=5, path_effects=halo)


def _ellipses(canvas: Canvas, section: Section, prob: float) -> None:
    fit, params = fit_of(section.classifier), with_fewer_draws(section.classifier, 1_000).params_
    own = [fit.design.schema.name(section.table.columns.get_loc(f)) for f in section.features]
    # The squared distance that holds the mass `prob` of a normal or a Student-t in the plane
    reach = -2 * np.log1p(-prob)
    if "location" in params:
        df = float(params.get("df", fit.model.df))
        reach = df * np.expm1(reach / df)
        params = params.rename(location="mean", scale_matrix="covariance")
    if "mean" not in params or not {*own} <= {*params["feature"].values}:
        return
    means = params["mean"].sel(feature=own).to_numpy()
    if "covariance" in params:
        covariances = params["covariance"].sel(feature=own, feature_bis=own).to_numpy()
    else:
        covariances = params["variance"].sel(feature=own).to_numpy()[..., None] * np.eye(2)
    if not np.diagonal(covariances, axis1=-2, axis2=-1).all():
        return
    angle = np.linspace(0, 2 * np.pi, 120)
    circle = np.sqrt(reach) * np.array([np.cos(angle), np.sin(angle)])
    outlines = means[..., None] + np.linalg.cholesky(covariances) @ circle
    for k, outline in enumerate(outlines):
        canvas.ax.plot(*outline, color=colour(k), linestyle="--", linewidth=1.1, zorder=4)
    canvas.key_line(f"{100 * prob:g}% of a class", color="0.3", linestyle="--", linewidth=1.1)
