"""Which subgroup each row is in."""

from typing import Any

import numpy as np
import pandas as pd

from bayesclf._core.errors import InputError, quote
from bayesclf._core.numerics import Array
from bayesclf._data.labels import factorise, warn_of_look_alikes
from bayesclf._data.source import foreign_source
from bayesclf._data.targets import one_per_row, warn_if_reordered
from bayesclf._data.training import column_position

MISSING = "(missing)"
_MOST_SUBGROUPS = 1_000


def read_subgroups(by: Any, X: Any, index: pd.Index) -> tuple[pd.Index, Array]:
    """Their labels, and each row's position among those. Declared categories may have no rows."""
    if isinstance(by, list) and len(by) == 1 and len(index) > 1:
        by = by[0]
    cells = _column(by, X) if np.isscalar(by) else by
    name = str(by) if np.isscalar(by) else str(getattr(by, "name", None) or "subgroup")
    values = one_per_row(cells, index, "by")
    warn_if_reordered(pd.Series(index=index, dtype=float), cells, "by")
    is_declared = isinstance(getattr(cells, "dtype", None), pd.CategoricalDtype)
    if is_declared:
        # By code, since among missing values intervals of whole numbers would become floats.
        declared = pd.Series([*cells.dtype.categories, None], dtype=object).to_numpy()
        given = pd.Series(declared[pd.Categorical(cells).codes], dtype=object)
    else:
        given = pd.Series(values).infer_objects()
    codes, labels = factorise(_with_dates_as_text(given), name)
    if is_declared:
        ordered = factorise(pd.Series(declared, dtype=object), name)[1]
    else:
        ordered = sorted(labels, key=lambda label: (isinstance(label, str), label))
    if len(ordered) > _MOST_SUBGROUPS:
        raise InputError(
            f"{quote(name)} has {len(ordered):,} different values, which is too many subgroups. "
            "Put them in bands, for instance with pandas.cut."
        )
    warn_of_look_alikes(labels, f"Column {quote(name)}")
    places = {label: place for place, label in enumerate(ordered)}
    if (codes < 0).any():
        places.setdefault(MISSING, len(places))
    by_code = np.array([*(places[label] for label in labels), places.get(MISSING, -1)])
    return pd.Index([*places], name=name, dtype=object), by_code[codes]


def _with_dates_as_text(cells: pd.Series) -> pd.Series:
    if cells.dtype.kind in "mM" or isinstance(cells.dtype, pd.PeriodDtype):
        return cells.astype(str).where(cells.notna())
    return cells


def _column(by: Any, X: Any) -> pd.Series:
    if X is None or (source := foreign_source(X)).is_sparse:
        raise InputError(
            f"by={quote(by)} names a column, but there is no table to take it from. Give each "
            "row's subgroup instead."
        )
    return source.cells.iloc[:, column_position("by", by, source.names, source.width)]
