"""The effect of each term of a regression model, on one scale."""

import textwrap
from dataclasses import dataclass, replace
from math import ceil
from typing import Any, Self

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from bayesclf._core.errors import (
    InputError,
    check_count,
    check_share,
    did_you_mean,
    listing,
    quietly,
    quote,
)
from bayesclf._core.numerics import Array, Matrix
from bayesclf._data.design.term import Offset
from bayesclf._data.labels import label_to_str
from bayesclf._data.source import as_source
from bayesclf._data.targets import read_targets, read_truth
from bayesclf._estimators.access import fit_of
from bayesclf._evaluation.validation.scored import class_position
from bayesclf._inference.fit import AnyFit, thinned
from bayesclf._models.logistic.effects.effect import Effect, effects_of
from bayesclf._models.logistic.model import Logistic
from bayesclf.plots._axis import Scale
from bayesclf.plots._canvas import WIDTH, line_style, literal, marker, name, short
from bayesclf.plots._inputs import own_classifier
from bayesclf.plots._panel_drawing import Look, draw
from bayesclf.plots._panels import Panel, panel_count, panels_of
from bayesclf.plots._section import last_step
from bayesclf.plots._terms import order_of, score_name
from bayesclf.priors import Laplace

_MOST_DRAWS, _MOST_ROWS = 2_000, 50_000
_PANEL_WIDTH, _PANEL_HEIGHT, _LETTERS_PER_INCH = 3.1, 2.45, 15
_SHADED = ("map", "grid")
# How far the shared axis goes beyond what most rows need, in that range's own lengths; and at
# least, in log-odds
_ROOM_FOR_TAILS, _LEAST_ROOM = 0.35, 1.5
_LEAST_REACH = 0.5  # of the shades, in log-odds, so that a slight pair looks pale


def effects(
    classifier: Any,
    X: Any = None,
    y: Any = None,
    *,
    terms: Any = None,
    most: int = 12,
    positive: Any = None,
    prob: float = 0.9,
    ax: Any = None,
) -> Figure:
    """Plot what each curve, category, group and pair of columns adds to the log-odds.

    Each term gets a panel. The largest terms come first, and all share one vertical scale. A fit
    with a posterior gets credible bands and intervals.

    Parameters
    ----------
    classifier : fitted classifier
        An additive, logistic, ordinal or multilevel model, or a `OneVsRest` of those.
    X : table of shape (n_rows, n_columns), optional
        Rows to mark along each curve. A pair of columns is then shown only where it has rows.
    y : sequence of shape (n_rows,), optional
        Their classes. With two classes, the rows of the one whose log-odds are shown are marked
        along the top.
    terms : str or list, optional
        The terms to show, in order: columns, pairs as `"age:sex"` or `("age", "sex")`, or terms as
        `summary` names them.
    most : int, default=12
        The most panels to show, unless `terms` names them. With more than two classes, a pair has a
        panel for each class.
    positive : class, optional
        The class whose log-odds are shown. By default it is the second of two classes, or else
        every class.
    prob : float, default=0.9
        The posterior probability that the bands and intervals hold.
    ax : matplotlib Axes or array of Axes, optional
        Where to draw, with one Axes for each panel. By default a new figure is made.

    Returns
    -------
    Figure
        The matplotlib figure that holds the panels.

    Examples
    --------
    >>> from sklearn.datasets import load_breast_cancer
    >>> import bayesclf as bc
    >>> X, y = load_breast_cancer(return_X_y=True, as_frame=True)
    >>> X = X[["mean radius", "mean texture"]]
    >>> y = y.map({0: "malignant", 1: "benign"})
    >>> clf = bc.AdditiveClassifier(interactions=0).fit(X, y)
    >>> figure = bc.plots.effects(clf, X, y)
    >>> [ax.get_title() for ax in figure.axes]
    ['mean radius', 'mean texture']
    """
    sheet = Sheet.of(classifier, X, y, terms=terms, most=most, positive=positive, prob=prob)
    return sheet.figure() if ax is None else sheet.draw_on(ax)


@dataclass(frozen=True)
class Sheet:
    """The panels of a figure, before they are drawn."""

    panels: list[Panel]
    look: Look
    notes: list[str]

    @classmethod
    def of(
        cls,
        classifier: Any,
        X: Any = None,
        y: Any = None,
        *,
        terms: Any = None,
        most: int = 12,
        positive: Any = None,
        prob: float = 0.9,
    ) -> Self:
        check_share("prob", prob)
        check_count("most", most)
        own = own_classifier(classifier, "effects")
        fit = fit_of(own)
        if not isinstance(fit.members[0].model, Logistic):
            raise InputError(
                f"{fit.members[0].estimator} has no terms whose effects could be drawn. Give an "
                "AdditiveClassifier, LogisticRegression, OrdinalRegression or "
                "MultilevelLogisticRegression, or use plots.posteriors."
            )
        fit = thinned(fit, _MOST_DRAWS)
        table, truth = _rows(classifier, fit, X, y)
        position, is_ordinal = _favoured(fit, positive), order_of(fit) is not None
        colours, meaning = {0: 0}, score_name(fit, position)
        if len(fit.classes) > 2 and not is_ordinal:
            shown = range(len(fit.classes)) if position is None else [position]
            colours = {k: k for k in shown}
        found = [own for own in effects_of(fit, table) if panel_count(own, [*colours])]
        if not found:
            raise InputError("No column has a term in this model, so there is no effect to draw.")
        if terms is None:
            counts = np.cumsum([panel_count(effect, [*colours]) for effect in found])
            chosen = found[: max(1, int((counts <= most).sum()))]
        else:
            chosen = _named(terms, found)
        panels = [panel for effect in chosen for panel in panels_of(effect, [*colours], prob)]
        if len(fit.classes) == 2 and position == 0 and not is_ordinal:
            panels = [panel.negated() for panel in panels]

        has_sides = truth is not None and len(fit.classes) == 2 and position is not None
        favoured = np.asarray(truth == position) if has_sides else None
        classes = [*map(label_to_str, fit.classes)]
        look = Look(colours, classes, meaning, _limits(panels), _reach(panels), favoured)
        notes = _notes(fit, panels, look, prob)
        if table is not None and any(panel.kind == "curve" for panel in panels):
            top = f", with those of {short(classes[position or 0], 18)} on top" if has_sides else ""
            notes.append(f"Ticks mark rows{top}.")
        if terms is None and len(chosen) < len(found):
            notes.append(f"The {len(chosen)} largest of {len(found):,} terms.")
        return cls(panels, look, notes)

    def one_by_one(self) -> list[Self]:
        """A sheet for each panel, on the same scales and without the notes."""
        return [replace(self, panels=[panel], notes=[]) for panel in self.panels]

    def figure(self) -> Figure:
        count = len(self.panels)
        columns = 2 if count == 4 else min(count, 3 if count <= 12 else 4)
        rows = ceil(count / columns)
        width, height = _PANEL_WIDTH * columns + 0.3, _PANEL_HEIGHT * rows + 0.2
        if count == 1:
            width, height = (WIDTH, 3.4) if self.notes else (3.7, 2.8)
        notes = textwrap.wrap(" ".join(self.notes), int(_LETTERS_PER_INCH * width))
        labels = self._legend()[1]
        across = int(_LETTERS_PER_INCH * width) // (9 + max(map(len, labels), default=0)) or 1
        height += 0.16 * len(notes) + 0.22 * ceil(len(labels) / across)
        figure = plt.figure(figsize=(width, height), layout="constrained")
        axes = [figure.add_subplot(rows, columns, at + 1) for at in range(count)]
        self._draw(axes, columns)
        if labels:
            self._add_legend(figure, loc="outside upper center", ncols=across)
        if notes:
            figure.supxlabel(literal("\n".join(notes)), fontsize=8.5, color="0.35")
        return figure

    def draw_on(self, given: Any) -> Figure:
        axes = [*np.ravel(np.array(given, dtype=object))]
        if len(axes) != len(self.panels) or not all(isinstance(ax, Axes) for ax in axes):
            raise InputError(
                f"ax must be one matplotlib Axes for each panel, of which there are "
                f"{len(self.panels)}. Give that many, choose with terms=, or leave out ax."
            )
        self._draw(axes, 1)
        if self._legend()[1]:
            lines = zip(axes, self.panels, strict=True)
            self._add_legend(next(ax for ax, panel in lines if panel.score is None), loc="best")
        last, figure = axes[-1], axes[-1].figure.figure
        letters = _LETTERS_PER_INCH * last.get_position().width * figure.get_figwidth()
        notes = literal(textwrap.fill(" ".join(self.notes), max(24, int(letters))))
        place = {"xycoords": last.xaxis.label, "textcoords": "offset points"}
        last.annotate(notes, (0.5, 0), (0, -4), ha="center", va="top", size=8, c="0.35", **place)
        return figure

    def _draw(self, axes: list[Axes], columns: int) -> None:
        labelled = set()
        for at, (ax, panel) in enumerate(zip(axes, self.panels, strict=True)):
            draw(ax, panel, self.look)
            # Beside a heat map, whose vertical axis is a column, the meaning needs saying again.
            if panel.kind in _SHADED:
                labelled.discard(at // columns)
            elif at // columns not in labelled:
                ax.set_ylabel(literal(textwrap.fill(self.look.meaning, 28)), fontsize=9)
                labelled.add(at // columns)

    def _legend(self) -> tuple[list[Line2D], list[str]]:
        shown = [*self.look.colours]
        if len(shown) == 1 or all(panel.score is not None for panel in self.panels):
            return [], []
        handles = [Line2D([], [], marker=marker(k), ms=4, **line_style(k)) for k in shown]
        return handles, [name(self.look.classes[k], 18) for k in shown]

    def _add_legend(self, owner: Any, **place: Any) -> None:
        handles, labels = self._legend()
        legend = owner.legend(handles, ["-"] * len(labels), fontsize=9, frameon=False, **place)
        for text, label in zip(legend.get_texts(), labels, strict=True):
            text.set_text(label)


def _rows(classifier: Any, fit: AnyFit, X: Any, y: Any) -> tuple[Matrix | None, Array | None]:
    """The table of some evenly spaced rows, and the positions of their classes."""
    if X is None:
        if y is not None:
            raise InputError("y marks the classes of the rows of X. Give X too, or leave out y.")
        return None, None
    source = as_source(last_step(classifier, X)[1])
    with quietly():
        table = fit.design.schema.view(source, fit.estimator, "")[0]
    rows = np.arange(0, table.shape[0], 1 + table.shape[0] // _MOST_ROWS)
    if y is None:
        return table[rows], None
    index = as_source(X).index
    return table[rows], read_truth(read_targets(X, y, None, index)[0], index, fit.classes)[rows]


def _favoured(fit: AnyFit, positive: Any) -> int | None:
    """The one class whose log-odds are shown, if there is one."""
    if order := order_of(fit):
        if positive is not None:
            raise InputError(
                "An ordinal model has one predictor, which favours the higher classes. Leave out "
                "positive."
            )
        return int(order.ranks.argmax())
    if positive is not None:
        return class_position(positive, fit.classes)
    return 1 if len(fit.classes) == 2 else None


def _named(terms: Any, found: list[Effect]) -> list[Effect]:
    by_name: dict[str, list[Effect]] = {}
    for effect in found:
        by_name[effect.name] = [effect]
    exact = {*by_name}
    for effect in found:
        for other in {*effect.other_names} - exact:
            by_name.setdefault(other, []).append(effect)
    wanted = [terms] if isinstance(terms, str) or not np.iterable(terms) else [*terms]
    chosen = []
    for term in wanted or [""]:
        words = ":".join(map(str, term)) if isinstance(term, tuple | list) else str(term)
        if words not in by_name:
            raise InputError(
                f"There is no term {quote(words)}. Give some of "
                f"{listing((effect.name for effect in found), 12)}." + did_you_mean(words, by_name)
            )
        chosen += by_name[words]
    return [*dict.fromkeys(chosen)]


def _limits(panels: list[Panel]) -> tuple[float, float]:
    """A range for all the panels, which the far tail of one curve cannot stretch without end."""
    needed, wanted = [np.zeros(1)], [np.zeros(1)]
    for panel in panels:
        if panel.kind in _SHADED:
            continue
        needed += _where_rows_are(panel)
        estimates = (*panel.estimate, *(panel.missing or ()))
        wanted += [values.ravel() for values in estimates if values is not None]
    core, whole = np.concatenate(needed), np.concatenate(wanted)
    room = max(_ROOM_FOR_TAILS * (np.nanmax(core) - np.nanmin(core)), _LEAST_ROOM)
    low = max(np.nanmin(whole), np.nanmin(core) - room)
    high = min(np.nanmax(whole), np.nanmax(core) + room)
    margin = max(0.07 * (high - low), 0.05)
    return float(low - margin), float(high + margin)


def _where_rows_are(panel: Panel) -> list[Array]:
    """Every point, and a curve with its band but for its tails."""
    found = [] if panel.missing is None else [panel.missing.mean.ravel()]
    if not isinstance(axis := panel.axes[0], Scale):
        return [*found, panel.estimate.mean.ravel()]
    first, last = np.searchsorted(panel.places[0], axis.domain.quantiles[[1, -2]])
    # Of a column that is nearly always 0, the tail is all that there is to see.
    within = slice(None) if first == last else slice(max(0, first - 1), last + 1)
    return found + [values[within].ravel() for values in panel.estimate if values is not None]


def _reach(panels: list[Panel]) -> float:
    shaded = [panel.estimate.mean for panel in panels if panel.kind in _SHADED]
    return max([_LEAST_REACH, *(float(np.nanmax(abs(mean))) for mean in shaded)])


def _notes(fit: AnyFit, panels: list[Panel], look: Look, prob: float) -> list[str]:
    shaded = [panel for panel in panels if panel.kind in _SHADED]
    if fit.posterior.method != "point":
        notes = [f"Posterior means with {100 * prob:g}% intervals."]
        if shaded:
            notes.append("Dotted: the interval includes 0.")
    else:
        method = "mcmc" if isinstance(fit.members[0].model.prior, Laplace) else "laplace"
        notes = [f'Point estimates; method="{method}" gives bands.']
    if any(np.isnan(panel.estimate.mean).any() for panel in shaded):
        notes.append("Grey: no rows.")
    low, high = look.limits
    lines = [panel.estimate.mean for panel in panels if panel.kind not in _SHADED]
    if any(((mean < low) | (mean > high)).any() for mean in lines):
        notes.append("A curve may leave its panel where rows are few.")
    if any(fit.design.slices(Offset)):
        notes.append("The offset is not shown.")
    return notes
