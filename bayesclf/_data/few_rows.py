"""Reading a few new rows as `Schema.view` would, without the set-up that pandas needs for many.

It reads only cells that need no thought: plain numbers, and levels spelt as in training. For
anything else it gives None, and leaves the conversion, the error or the warning to the schema.
"""

from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from bayesclf._core.numerics import Array
from bayesclf._data.schema import Schema

MOST_CELLS = 5_000
_NUMBERS = frozenset({float, int, bool, np.float64, np.float32, np.int64, np.int32, np.bool_})
_LABELS = _NUMBERS | {str, np.str_}
_SCALARS = _LABELS | {type(None)}

Read: TypeAlias = tuple[Array, pd.Index]


class FewRowsReader:
    def __init__(self, schema: Schema) -> None:
        self._schema = schema
        # For each column: None if it is numeric, and otherwise the position of each level
        self._codes: list[dict[Any, int] | None] = [None] * schema.width
        for column, levels in schema.levels.items():
            self._codes[column] = {level: code for code, level in enumerate(levels)}

    def read(self, X: Any) -> Read | None:
        """The table and its index. Cells may be NaN or infinite; an ignored column is 0."""
        if self._schema.dates or self._schema.durations:
            return None
        # Subclasses, such as masked arrays, may mean something else by their cells.
        if type(X) is np.ndarray and X.ndim == 2 and X.dtype.kind in "biufO":
            return self._of_array(X, None, default_index(len(X)))
        if type(X) is pd.DataFrame and len(X.index) * len(X.columns) <= MOST_CELLS:
            # A common numeric type could round a level that is a large whole number.
            cells = X.to_numpy(object if self._schema.levels else None)
            return self._of_array(cells, X.columns.tolist(), X.index)
        if type(X) is dict:
            return self._of_records([X])
        if type(X) is list and 0 < len(X) * self._schema.width <= MOST_CELLS:
            if all(type(row) is dict for row in X):
                return self._of_records(X)
            if all(type(row) in (list, tuple) and len(row) == len(X[0]) for row in X):
                return self._of_lists(X, None, default_index(len(X)))
        return None

    def _of_array(self, cells: Array, names: list[Any] | None, index: pd.Index) -> Read | None:
        if not 0 < cells.size <= MOST_CELLS or cells.dtype.kind not in "biufO":
            return None
        if self._schema.levels or cells.dtype.kind == "O":
            return self._of_lists(cells.tolist(), names, index)
        if (positions := self._positions(names, cells.shape[1])) is None:
            return None
        if not isinstance(positions, range):
            cells = cells.take(positions, axis=1)
        # The same order in memory gives the same rounding, whatever held the rows.
        return np.ascontiguousarray(cells, dtype=float), index

    def _of_records(self, records: list[dict[Any, Any]]) -> Read | None:
        names, rows = list(records[0]), [list(record.values()) for record in records]
        # Even an unused value could be a list, which would make a dict one of columns.
        if any(list(own) != names for own in records) or not _SCALARS.issuperset(
            map(type, rows[0])
        ):
            return None
        return self._of_lists(rows, names, default_index(len(rows)))

    def _of_lists(self, rows: list[Any], names: list[Any] | None, index: pd.Index) -> Read | None:
        if (positions := self._positions(names, len(rows[0]))) is None:
            return None
        cells: list[Any] = []
        for row in rows:
            for position, codes in zip(positions, self._codes, strict=True):
                cell = row[position]
                if codes is None and type(cell) in _NUMBERS:
                    cells.append(cell)
                elif codes and type(cell) in _LABELS and cell in codes:
                    cells.append(codes[cell])
                elif codes == {}:
                    cells.append(0.0)
                else:
                    return None
        try:
            return np.array(cells, dtype=float).reshape(len(rows), -1), index
        except OverflowError:
            return None

    def _positions(self, names: list[Any] | None, width: int) -> Sequence[int] | None:
        """As `Schema.positions`. An ignored column that is absent gets any position."""
        known = self._schema.names
        if known is None or names is None:
            return range(width) if width == self._schema.width else None
        at = {str(name): position for position, name in enumerate(names)}
        if len(at) < width or not width:
            return None
        if tuple(at) == known:
            return range(width)
        pairs = zip(known, self._codes, strict=True)
        positions = [at.get(name, 0 if codes == {} else -1) for name, codes in pairs]
        return None if -1 in positions else positions


def default_index(rows: int) -> pd.Index:
    return pd.RangeIndex.from_range(range(rows))
