"""Writing CSV that is safe to open in a spreadsheet."""

import csv
import io
from typing import Any

import pandas as pd

from bayesclf._data.labels import label_to_str
from bayesclf._data.text_patterns import NUMBER

_FORMULA_STARTS = ("=", "+", "-", "@")


def to_csv(frame: pd.DataFrame, *, header: bool = True) -> str:
    stream = io.StringIO()
    writer = csv.writer(stream, lineterminator="\n")
    if header:
        writer.writerow(map(_cell, frame.columns))
    columns = (
        column.tolist() if column.dtype.kind == "f" and name != "action" else map(_cell, column)
        for name, column in frame.items()
    )
    writer.writerows(zip(*columns, strict=True))
    return stream.getvalue()


def _cell(value: Any) -> str:
    """An apostrophe in front makes a spreadsheet show text that it would otherwise run."""
    # A bare carriage return would end the row, since the writer quotes only line feeds.
    text = "" if pd.isna(value) else label_to_str(value).replace("\r\n", "\n").replace("\r", "\n")
    dangerous = text.lstrip().startswith(_FORMULA_STARTS) or text.startswith(("\t", "\n"))
    return f"'{text}" if dangerous and not NUMBER.fullmatch(text) else text
