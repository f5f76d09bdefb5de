"""The look that all the plots share."""

import textwrap
from collections.abc import Sequence
from math import ceil
from typing import Any

import matplotlib as mpl
import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import to_hex, to_rgb
from matplotlib.lines import Line2D
from matplotlib.transforms import ScaledTranslation, Transform

from bayesclf._core.errors import InputError
from bayesclf._core.numerics import Array
from bayesclf._data.labels import label_to_str

# Okabe and Ito's colours. Their number is prime to those of the markers and of the dashes, so
# classes that share a colour differ in both.
COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000")
BLUE, RED, GREY = COLOURS[0], COLOURS[1], "#767676"
_MARKERS = ("o", "^", "s", "D", "v", "P", "X", "*")
_DASHES = ("-", "--", ":", "-.")
WIDTH = 5.2  # inches, at which the text can still be read on a phone
_MOST_POINTS, _MOST_IN_LEGEND = 3_000, 30
_LETTERS_PER_INCH = 13


def colour(k: int) -> str:
    return COLOURS[k % len(COLOURS)]


def marker(k: int) -> str:
    return _MARKERS[k % len(_MARKERS)]


def line_style(k: int) -> dict[str, Any]:
    return {"color": colour(k), "linestyle": _DASHES[k // len(COLOURS) % len(_DASHES)]}


def tint(shade: str, strength: float = 0.2) -> str:
    red, green, blue = (1 - strength * (1 - part) for part in to_rgb(shade))
    return to_hex((red, green, blue))


def short(value: Any, most: int = 26) -> str:
    """A name on one line. A long one keeps both ends, where names tend to differ."""
    words = "".join(letter if letter.isprintable() else " " for letter in label_to_str(value))
    return words if len(words) <= most else f"{words[: most // 2]}…{words[1 - most // 2 :]}"


def literal(words: str) -> str:
    """Keep matplotlib from reading dollar signs as mathematics."""
    return words.replace("$", r"\$") if mpl.rcParams["text.parse_math"] else words


def name(value: Any, most: int = 26) -> str:
    return literal(short(value, most))


class Canvas:
    """The axes of one plot, and the entries of its legend."""

    def __init__(self, ax: Axes | None, height: float = 3.6) -> None:
        if not isinstance(ax, Axes | None):
            raise InputError(f"ax is a {type(ax).__name__}. Give one matplotlib Axes, or None.")
        self._own = ax is None
        self.ax = ax or plt.subplots(figsize=(WIDTH, height), layout="constrained")[1]
        self._entries: list[tuple[Any, str]] = []
        self._notes: list[str] = []

    def key(self, handle: Any, label: str) -> None:
        self._entries.append((handle, label))

    def line(self, x: Any, y: Any, label: str, **style: Any) -> None:
        self.key(self.ax.plot(x, y, **style)[0], label)

    def key_line(self, label: str, **style: Any) -> None:
        self.key(Line2D([], [], **style), label)

    def points(self, x: Array, y: Array, truth: Array | None, classes: Sequence[Any]) -> None:
        """Rows as dots, by class if that is known. Of very many, a sample."""
        size = float(np.clip(6_000 / max(1, len(x)), 8, 22))
        style: dict[str, Any] = {"s": size, "edgecolors": "white", "linewidths": 0.3, "zorder": 3}
        groups = np.zeros(len(x), dtype=int) if truth is None else truth
        # One rate for every class, or the dots would misplace the boundary.
        step = ceil(len(x) / _MOST_POINTS)
        if step > 1:
            self._notes.append(f"one row in {step:,}")
        for k in np.unique(groups):
            rows = np.flatnonzero(groups == k)[::step]
            shade = GREY if truth is None else colour(k)
            self.ax.scatter(x[rows], y[rows], color=shade, marker=marker(k), **style)
            if truth is not None:
                self.key_line(short(classes[k]), color=shade, marker=marker(k), linestyle="", ms=5)

    def rows(self, labels: Sequence[str]) -> None:
        """Name the positions 0, 1, ... from the top down."""
        self.ax.set_yticks(range(len(labels)), [literal(label) for label in labels], fontsize=9)
        self.ax.set_ylim(len(labels) - 0.5, -0.5)
        self.ax.tick_params(axis="y", length=0)

    def finish(self, xlabel: str = "", ylabel: str = "", note: str = "") -> Axes:
        ax, figure = self.ax, self._figure
        letters = max(24, int(_LETTERS_PER_INCH * ax.get_position().width * figure.get_figwidth()))
        note = "; ".join(filter(None, [*self._notes, note]))
        xlines, notes = textwrap.wrap(xlabel, int(0.8 * letters)), textwrap.wrap(note, letters)
        ax.set_xlabel(literal("\n".join(xlines)))
        ax.set_ylabel(literal(textwrap.fill(ylabel, 34)))
        ax.spines[["top", "right"]].set_visible(False)
        # Only a layout engine makes room below the axes.
        roomy = figure.get_layout_engine() is not None
        drop, lines = 0.32 + 0.17 * len(xlines), len(notes)
        if notes:
            place = self._below(drop) if roomy else ax.transAxes
            style: dict[str, Any] = {"ha": "right", "va": "top" if roomy else "bottom", "size": 8.5}
            ax.text(
                1,
                0 if roomy else 1,
                literal("\n".join(notes)),
                transform=place,
                color="0.35",
                **style,
            )
        if self._entries:
            below = self._below(drop + 0.16 * len(notes)) if roomy else None
            lines += self._legend(below, letters)
        if self._own:
            figure.set_figheight(figure.get_figheight() + 0.19 * lines)
        return ax

    @property
    def _figure(self) -> Any:
        return self.ax.figure.figure

    def _below(self, inches: float) -> Transform:
        return self.ax.transAxes + ScaledTranslation(0, -inches, self._figure.dpi_scale_trans)

    def _legend(self, below: Transform | None, letters: int) -> int:
        """Add the legend, and count its lines."""
        entries = self._entries
        if len(entries) > _MOST_IN_LEGEND:
            more = Line2D([], [], linestyle=""), f"and {len(entries) - _MOST_IN_LEGEND + 1} more"
            entries = [*entries[: _MOST_IN_LEGEND - 1], more]
        handles, labels = zip(*entries, strict=True)
        style: dict[str, Any] = {"fontsize": 9, "handlelength": 1.6, "handletextpad": 0.5}
        if below is None:
            style |= {"loc": "best", "ncols": ceil(len(labels) / 10), "edgecolor": "none"}
        else:
            style |= {"loc": "upper right", "bbox_to_anchor": (1, 0), "bbox_transform": below}
            style |= {"frameon": False, "borderaxespad": 0, "borderpad": 0.1, "columnspacing": 1.2}
            style["ncols"] = _columns([len(label) + 6 for label in labels], letters)
        legend = self.ax.legend(handles, ["-"] * len(labels), **style)
        # Set afterwards, since matplotlib drops labels that start with an underscore.
        for text, label in zip(legend.get_texts(), labels, strict=True):
            text.set_text(literal(label))
        return ceil(len(labels) / style["ncols"])


def _columns(widths: list[int], room: int) -> int:
    """The most columns in which a legend's entries fit."""
    for columns in range(len(widths), 1, -1):
        if sum(part.max() for part in np.array_split(np.array(widths), columns)) <= room + 4:
            return columns
    return 1
