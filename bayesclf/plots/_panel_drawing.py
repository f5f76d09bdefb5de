"""How each kind of panel of `effects` is drawn."""

import textwrap
from dataclasses import dataclass
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap, Normalize
from matplotlib.patches import Rectangle
from matplotlib.ticker import MaxNLocator

from bayesclf._core.numerics import Array
from bayesclf._models.logistic.effects.domains import Levels
from bayesclf._models.logistic.effects.effect import Estimate
from bayesclf.plots._axis import Scale
from bayesclf.plots._canvas import BLUE, GREY, RED, colour, line_style, literal, marker, name, short
from bayesclf.plots._panels import Panel

_SHADES = LinearSegmentedColormap.from_list("effects", [BLUE, "#f7f7f7", RED])
_NO_ROWS = "0.8"
_MOST_RUG_ROWS, _MOST_BANDS, _MOST_DOTS, _MOST_WRITTEN = 400, 7, 12, 36
_LETTERS = 36  # that fit across a panel
_MISSING_AT = 1.25  # in lengths of the curve beside it


@dataclass(frozen=True)
class Look:
    """What the panels of a figure have in common."""

    colours: dict[int, int]  # the number of each score's colour, for those that are shown
    classes: list[str]  # the name of each score, if there are several
    meaning: str  # of the vertical axis, or of the shades
    limits: tuple[float, float]  # of that axis
    reach: float  # of the shades, on each side of 0
    favoured: Array | None = None  # for each row, whether it is of the class that is favoured


def draw(ax: Axes, panel: Panel, look: Look) -> None:
    if panel.kind in ("map", "grid"):
        _shaded(ax, panel, look)
    else:
        ax.set_ylim(look.limits)
        ax.yaxis.set_major_locator(MaxNLocator(7, steps=[1, 2, 5, 10]))
        ax.axhline(0, color=GREY, linewidth=0.7, zorder=1)
        ax.spines[["top", "right"]].set_visible(False)
        {"curve": _curve, "points": _points, "lines": _lines}[panel.kind](ax, panel, look)
    title = short(panel.name, 32)
    if panel.score is not None and len(look.colours) > 1:
        title = f"{short(panel.name, 24)}, for {short(look.classes[panel.score], 12)}"
    notes = [line for note in panel.notes for line in textwrap.wrap(note, _LETTERS + 8)]
    ax.set_title(literal(title), fontsize=10, pad=6 + 10 * len(notes))
    if notes:
        place: dict[str, Any] = {"xycoords": "axes fraction", "textcoords": "offset points"}
        style: dict[str, Any] = {"ha": "center", "va": "bottom", "size": 8, "color": "0.35"}
        ax.annotate(literal("\n".join(notes)), (0.5, 1), (0, 3), **place, **style)
    ax.tick_params(labelsize=8.5)


def _curve(ax: Axes, panel: Panel, look: Look) -> None:
    (scale,), (x,) = panel.axes, panel.places
    assert isinstance(scale, Scale)
    ticks, labels, words = scale.apply(ax, "x")
    knots, (mean, lower, upper) = scale.domain.knots, panel.estimate
    # Dots show that the column has only a few values, or that many rows share one.
    values, counts = np.unique(scale.domain.quantiles, return_counts=True)
    dotted = knots if len(knots) <= _MOST_DOTS else values[counts > counts.sum() / 5]
    dots: dict[str, Any] = {}
    if (is_dotted := np.isin(x, dotted)).any():
        dots = {"marker": "o", "markersize": 3, "markevery": is_dotted.tolist()}
    for at, k in enumerate(look.colours.values()):
        ax.plot(x, mean[:, at], linewidth=1.6, **line_style(k), **dots)
        if lower is not None and upper is not None and len(look.colours) <= _MOST_BANDS:
            _band(ax, x, lower[:, at], upper[:, at], k, len(look.colours))
    end = 1.02
    if panel.missing:
        _intervals(
            ax, scale.inverse(_MISSING_AT + 0.12 * _offsets(look))[None], panel.missing, look
        )
        ax.axvline(float(scale.inverse(1.1)), color="0.8", linewidth=0.7)
        # A long label at the very end would run into the word.
        ends = scale.forward(ticks) + 0.022 * np.array([*map(len, labels)])
        kept = np.flatnonzero(ends < 1.07)
        ticks = np.append(ticks[kept], scale.inverse(_MISSING_AT))
        labels, end = [*(labels[at] for at in kept), "missing"], _MISSING_AT + 0.14
    ax.set_xticks(ticks, labels)
    ax.set_xlim(*scale.inverse([-0.02, end]))
    ax.set_xlabel(words, fontsize=8, color="0.35", labelpad=2)
    _rug(ax, scale, look)


def _points(ax: Axes, panel: Panel, look: Look) -> None:
    (levels,), (places,) = panel.axes, panel.places
    assert isinstance(levels, Levels)
    labels = [levels.labels[int(place)] for place in places]
    offsets = 0.6 * _offsets(look)
    _intervals(ax, np.arange(len(labels))[:, None] + offsets, panel.estimate, look)
    if len(look.colours) > 1:
        for at in range(1, len(labels), 2):
            ax.axvspan(at - 0.5, at + 0.5, color="0.95", linewidth=0, zorder=0)
    if len(labels) < len(levels.labels) and len(look.colours) == 1:
        ax.axvline((len(labels) - 1) / 2, color="0.7", linewidth=0.7, linestyle=":")
    if panel.missing:
        ax.axvline(len(labels) - 0.5, color="0.8", linewidth=0.7)
        _intervals(ax, len(labels) + offsets[None], panel.missing, look)
        labels.append("missing")
    _name_levels(ax, labels, _LETTERS)
    ax.set_xlim(-0.6, len(labels) - 0.4)


def _lines(ax: Axes, panel: Panel, look: Look) -> None:
    (scale, levels), (x, places) = panel.axes, panel.places
    assert isinstance(scale, Scale)
    assert isinstance(levels, Levels)
    _label_axis(ax, scale, "x")
    ax.set_xlim(*scale.inverse([-0.02, 1.02]))
    mean, lower, upper = (None if own is None else own[..., 0] for own in panel.estimate)
    assert mean is not None
    named, title = panel.named, short(levels.name, 20)
    assert named is not None
    if len(named) < (~np.isnan(mean).all(axis=0)).sum():
        ax.plot(x, mean, color="0.6", linewidth=0.5, alpha=0.6)
        title = f"{short(levels.name, 14)}: most extreme of {len(levels.labels):,}"
    lines = []
    for k, at in enumerate(named):
        lines += ax.plot(x, mean[:, at], linewidth=1.5, **line_style(k))
        if lower is not None and upper is not None:
            _band(ax, x, lower[:, at], upper[:, at], k, len(named))
    style: dict[str, Any] = {"handlelength": 1.1, "columnspacing": 0.8, "handletextpad": 0.4}
    style |= {"fontsize": 7.5, "title_fontsize": 7.5, "labelspacing": 0.2, "borderpad": 0.2}
    style |= {"edgecolor": "none", "framealpha": 0.6, "ncols": 1 + (len(lines) > 2)}
    legend = ax.legend(lines, ["-"] * len(lines), title=literal(title), loc="best", **style)
    legend.set_in_layout(False)
    # Set afterwards, since matplotlib drops labels that start with an underscore.
    for text, at in zip(legend.get_texts(), named, strict=True):
        text.set_text(name(levels.labels[int(places[at])], 14))


def _shaded(ax: Axes, panel: Panel, look: Look) -> None:
    mean, lower, upper = (None if own is None else own[..., 0].T for own in panel.estimate)
    assert mean is not None
    edges = []
    for which, axis, places in zip("xy", panel.axes, panel.places, strict=True):
        if isinstance(axis, Scale):
            _label_axis(ax, axis, which)
            shares = (np.arange(len(places) + 1) - 0.5) / (len(places) - 1)
            edges.append(axis.inverse(shares.clip(0, 1)))
            continue
        labels = [axis.labels[int(place)] for place in places]
        if which == "x":
            _name_levels(ax, labels, _LETTERS - 12)
        else:
            ax.set_yticks(range(len(labels)), [name(label, 12) for label in labels])
        getattr(ax, f"set_{which}label")(name(axis.name), fontsize=9)
        edges.append(np.arange(len(places) + 1) - 0.5)
    shades: dict[str, Any] = {"cmap": _SHADES, "norm": Normalize(-look.reach, look.reach)}
    mesh = ax.pcolormesh(*edges, np.ma.masked_invalid(mean), rasterized=True, **shades)
    ax.set(facecolor=_NO_ROWS, xlim=edges[0][[0, -1]], ylim=edges[1][[0, -1]])
    unsure = np.zeros(mean.shape, dtype=bool)
    if lower is not None and upper is not None:
        # Where an effect is measured from, it is 0 for certain.
        unsure = (lower <= 0) & (upper >= 0) & (upper - lower > 1e-9)
    if panel.kind == "grid":
        _mark_cells(ax, mean, unsure, mesh.to_rgba(mean))
    elif unsure.any():
        rows, columns = np.nonzero(unsure & (np.indices(unsure.shape) % 2 == 1).all(axis=0))
        x, y = panel.places[0][columns], panel.places[1][rows]
        ax.plot(x, y, ".", color="0.3", markersize=1.6, markeredgewidth=0)
    bar = ax.figure.colorbar(
        mesh, ax.inset_axes((1.03, 0, 0.045, 1)), ticks=MaxNLocator(5, steps=[1, 2, 5, 10])
    )
    bar.ax.tick_params(labelsize=8, length=2, pad=1.5)
    bar.set_label(literal(look.meaning), fontsize=8, labelpad=1)
    bar.outline.set_visible(False)


def _mark_cells(ax: Axes, mean: Array, unsure: Array, shades: Array) -> None:
    ax.invert_yaxis()
    ax.tick_params(length=0)
    is_small = mean.size <= _MOST_WRITTEN and mean.shape[1] <= 6
    for row, column in np.argwhere(~np.isnan(mean)):
        if is_small:
            words = f"{round(mean[row, column], 1) + 0.0:.1f}".replace("-", "\u2212")
            box = {"facecolor": shades[row, column], "edgecolor": "none", "pad": 1}
            ink = "white" if shades[row, column, :3].mean() < 0.5 else "black"
            ax.text(column, row, words, ha="center", va="center", size=8, color=ink, bbox=box)
        if unsure[row, column]:
            style: dict[str, Any] = {"fill": False, "edgecolor": "#00000045", "linewidth": 0}
            ax.add_patch(Rectangle((column - 0.5, row - 0.5), 1, 1, hatch="..", **style))


def _band(ax: Axes, x: Array, lower: Array, upper: Array, k: int, bands: int) -> None:
    ax.fill_between(x, lower, upper, color=colour(k), alpha=0.22 if bands == 1 else 0.13, lw=0)


def _offsets(look: Look) -> Array:
    """Within a width of 1, so that the scores' points stand side by side."""
    count = len(look.colours)
    return (np.arange(count) - (count - 1) / 2) / count


def _intervals(ax: Axes, x: Array, estimate: Estimate, look: Look) -> None:
    """At x (point, score)."""
    mean, lower, upper = estimate
    size = 4.5 if x.size <= 20 else 3
    for at, k in enumerate(look.colours.values()):
        ax.plot(x[:, at], mean[:, at], linestyle="", color=colour(k), marker=marker(k), ms=size)
        if lower is not None and upper is not None:
            ax.vlines(x[:, at], lower[:, at], upper[:, at], color=colour(k), linewidth=size / 3)


def _name_levels(ax: Axes, labels: list[str], letters: int) -> None:
    labels = [short(label, 16) for label in labels]
    style: dict[str, Any] = {}
    if (1.15 * max(map(len, labels)) + 1) * len(labels) > letters:
        style = {"rotation": 45 if len(labels) <= 8 else 90, "rotation_mode": "anchor"}
        style |= {"ha": "right", "va": "center"}
    ax.set_xticks(range(len(labels)), [*map(literal, labels)], **style)


def _label_axis(ax: Axes, scale: Scale, which: str) -> None:
    ticks, labels, words = scale.apply(ax, which)
    getattr(ax, f"set_{which}ticks")(ticks, labels)
    label = f"{name(scale.domain.name, 18)} ({words})" if words else name(scale.domain.name)
    getattr(ax, f"set_{which}label")(label, fontsize=9, labelpad=2)


def _rug(ax: Axes, scale: Scale, look: Look) -> None:
    """Rows of the favoured class go along the top."""
    domain = scale.domain
    if domain.rows is None:
        return
    on_top = np.zeros(len(domain.rows), dtype=bool) if look.favoured is None else look.favoured
    inside = (domain.rows >= domain.low) & (domain.rows <= domain.high)
    step = 1 + inside.sum() // _MOST_RUG_ROWS
    style: dict[str, Any] = {"color": "0.2", "alpha": 0.35, "linewidth": 0.6}
    for own, ends in ((~on_top, (0, 0.03)), (on_top, (0.97, 1))):
        if len(rows := np.sort(domain.rows[inside & own])):
            # From the largest down, and the least too, so that the rug spans the rows.
            shown = np.append(rows[::-step], rows[0])
            ax.vlines(shown, *ends, transform=ax.get_xaxis_transform(), **style)
