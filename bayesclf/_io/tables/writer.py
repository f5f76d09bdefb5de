"""Writing CSV that is safe to open in a spreadsheet."""

import re
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from bayesclf._data.labels import label_to_str
from bayesclf._data.text_patterns import NUMBER

_FORMULA_STARTS = ("=", "+", "-", "@")


def to_csv(frame: pd.DataFrame, *, header: bool = True) -> str:
    columns = [_cells(column) for _, column in frame.items()]
    rows = pc.binary_join_element_wise(*columns, ",").to_pylist()
    names = [",".join(map(_cell, frame.columns))] if header else []
    return "\n".join([*names, *rows, ""])


def _cells(column: pd.Series) -> pa.Array:
    if column.dtype.kind == "f" and column.name != "action":
        # Arrow writes the fewest digits that give the number back, but 1.0 as a whole number.
        values = column.to_numpy(float)
        endings = pc.if_else((values == values.round()) & (abs(values) < 1e10), ".0", "")
        return pc.binary_join_element_wise(pa.array(values).cast(pa.string()), endings, "")
    codes, distinct = pd.factorize(column, use_na_sentinel=False)
    return pa.array(map(_cell, distinct), pa.string()).take(codes)


def _cell(value: Any) -> str:
    """An apostrophe in front makes a spreadsheet show text that it would otherwise run."""
    text = "" if pd.isna(value) else label_to_str(value).replace("\r\n", "\n").replace("\r", "\n")
    dangerous = text.lstrip().startswith(_FORMULA_STARTS) or text.startswith(("\t", "\n"))
    if dangerous and not NUMBER.fullmatch(text):
        text = f"'{text}"
    return '"' + text.replace('"', '""') + '"' if re.search('[",\n]', text) else text
