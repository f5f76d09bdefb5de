"""How objects show themselves in Jupyter."""

from html import escape

import pandas as pd

MOST_ROWS, _MOST_COLUMNS = 12, 12


def card(title: str, *parts: str | pd.DataFrame) -> str:
    """HTML of a title, sentences and tables, in the notebook's own colours."""
    body = "".join(
        _table(part)
        if isinstance(part, pd.DataFrame)
        else f'<p style="margin: .2em 0">{escape(part)}</p>'
        for part in parts
    )
    # These classes keep MathJax from taking a user's dollar signs for mathematics.
    return (
        '<div class="tex2jax_ignore mathjax_ignore" '
        'style="border-left: 3px solid #0072b2; padding-left: .8em; overflow-x: auto">'
        f"<strong>{escape(title)}</strong>{body}</div>"
    )


def _table(frame: pd.DataFrame) -> str:
    return frame.to_html(
        float_format="{:.5g}".format,
        max_rows=MOST_ROWS,
        max_cols=_MOST_COLUMNS,
        show_dimensions="truncate",
        border=0,
        na_rep="",
    )
