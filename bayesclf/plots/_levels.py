"""Class probabilities at each level of a column of text."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.patches import Patch

from bayesclf.plots._canvas import GREY, Canvas, colour, marker, short, tint
from bayesclf.plots._regions import action_colours
from bayesclf.plots._section import Section, advantages, distinct_actions

_MOST_LEVELS = 14
_SPREAD = 0.4  # of a level's row, over which the classes' marks are set apart


def draw_levels(section: Section, loss: Any, prevalence: Any, prob: float, ax: Axes | None) -> Axes:
    (feature,), classes = section.features, list(section.classifier.classes_)
    losses, actions = distinct_actions(loss, classes)
    counts = section.table[feature].value_counts()
    counts = counts[counts > 0]
    levels = counts.index[:_MOST_LEVELS]
    rows = section.rows_at_levels(levels)
    log_p, bands = section.log_p(rows, prevalence), section.bands(rows, prevalence, prob)
    order = np.argsort(-log_p[:, -1], kind="stable")

    canvas = Canvas(ax, height=1.5 + 0.3 * len(levels))
    for k, label in enumerate(classes):
        places = np.arange(len(levels)) + _SPREAD * ((k + 0.5) / len(classes) - 0.5)
        style = {"color": colour(k), "marker": marker(k), "linestyle": "", "markersize": 5}
        canvas.line(np.exp(log_p[order, k]), places, short(label), **style)
        if bands is not None:
            canvas.ax.hlines(places, *bands[:, order, k], color=colour(k), linewidth=1.5)
    if loss is not None:
        taken = len(actions) - 1 - advantages(log_p[order], losses)[:, ::-1].argmax(axis=1)
        shades = [tint(shade, 0.12) for shade in action_colours(losses)]
        for place, action in enumerate(taken):
            canvas.ax.axhspan(place - 0.5, place + 0.5, color=shades[action], linewidth=0, zorder=0)
        for action in np.unique(taken):
            patch = Patch(facecolor=shades[action], edgecolor=GREY, linewidth=0.5)
            canvas.key(patch, short(actions[action]))
    canvas.rows([short(level, 20) for level in levels[order]])
    canvas.ax.set_xlim(-0.02, 1.02)
    notes = [] if bands is None else [f"{100 * prob:g}% intervals"]
    if len(levels) < len(counts):
        notes.append(f"the {len(levels)} commonest of {len(counts):,} levels")
    note = "; ".join(filter(None, [*notes, section.note]))
    return canvas.finish("probability", short(feature, 34), note)
