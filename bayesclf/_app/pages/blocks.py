"""The pieces of which a section is made. Their text is escaped only when the page is rendered."""

import base64
import io
import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd

from bayesclf._app.pages.formatting import number
from bayesclf._core.errors import BayesclfError, cause, warn
from bayesclf._data.labels import label_to_str

_DPI = 150


@dataclass(frozen=True)
class Text:
    words: str
    kind: str = "plain"  # or "small", "caution", "heading" or "code"


@dataclass(frozen=True)
class Table:
    head: list[str]
    rows: list[list[str]]
    numeric: list[bool]
    across: str = ""  # a heading over all the columns but the first
    bars: Sequence[float] = ()  # shares, drawn after the last column
    kind: str = "table"


@dataclass(frozen=True)
class Picture:
    address: str
    caption: str
    kind: str = "picture"


@dataclass(frozen=True)
class Group:
    blocks: list[Any]
    title: str = ""
    kind: str = "gallery"  # or "panels", which is denser, or "details", which can be folded away
    opened: bool = False


@dataclass(frozen=True)
class Section:
    anchor: str
    title: str
    blocks: list[Any] = field(default_factory=list)


def table(
    frame: pd.DataFrame, corner: str, styles: Mapping[str, Any] | None = None, **options: Any
) -> Table:
    """`styles` gives a format or a function by column, and under "" for all the other floats."""
    styles = styles or {}
    columns = [[label_to_str(label) for label in frame.index]]
    for name, cells in frame.items():
        style = styles.get(str(name), styles.get("", number) if cells.dtype.kind == "f" else None)
        columns.append([_cell(value, style) for value in cells])
    numeric = [False, *(dtype.kind in "iuf" for dtype in frame.dtypes)]
    rows = [list(row) for row in zip(*columns, strict=True)]
    return Table([corner, *map(label_to_str, frame.columns)], rows, numeric, **options)


def picture(draw: Callable[[], Any], caption: str) -> Picture | Text:
    """The figure that `draw` makes, inside the page; or why there is none."""
    before = set(plt.get_fignums())
    try:
        return Picture(_embed(draw().figure), caption)
    except Exception as error:  # a long analysis must not be lost to one figure
        words = f"A figure could not be drawn. {cause(error)}"
        if not isinstance(error, BayesclfError):
            warn(words)
        return Text(words, "small")
    finally:
        for new in set(plt.get_fignums()) - before:
            plt.close(new)


def _embed(figure: Any) -> str:
    image, kind = io.BytesIO(), "png"
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        figure.savefig(image, format="png", dpi=_DPI)
        if any("missing from" in str(warning.message) for warning in caught):
            # matplotlib's font lacks some of the user's letters, which the browser's will have.
            image, kind = io.BytesIO(), "svg+xml"
            with plt.rc_context({"svg.fonttype": "none", "svg.hashsalt": "bayesclf"}):
                figure.savefig(image, format="svg", dpi=_DPI, metadata={"Date": None})
    return f"data:image/{kind};base64,{base64.b64encode(image.getvalue()).decode()}"


def _cell(value: Any, style: Any) -> str:
    if value is None or value is pd.NA or (isinstance(value, float) and np.isnan(value)):
        return number(np.nan)
    if style is None:
        return f"{value:,}" if type(value) is int else label_to_str(value)
    return style(value) if callable(style) else format(value, style)
