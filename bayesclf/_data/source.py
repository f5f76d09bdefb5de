"""One shape for the many containers in which features arrive."""

from collections.abc import Mapping
from dataclasses import dataclass
from decimal import Decimal
from functools import cached_property
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from bayesclf._core.errors import InputError, named
from bayesclf._core.numerics import Array
from bayesclf._core.unicode import refusing_surrogates
from bayesclf._data.labels import plain
from bayesclf._data.lazy import Column, LazyMatrix, mapped
from bayesclf._data.levels import ColumnType
from bayesclf._data.precision import float_bits

_FEW_CELLS = 100_000
_NUMBER_KINDS = {"boolean", "decimal", "floating", "integer", "mixed-integer-float", "empty"}


@dataclass(frozen=True)
class Source:
    """Features as given, not yet checked against a schema."""

    given: Any  # a DataFrame, a CSR array, or a NumPy array of numbers
    names: tuple[str, ...] | None
    index: pd.Index

    @cached_property
    def cells(self) -> Any:
        """A DataFrame or a CSR array. Most work on an array of numbers does without."""
        return self.given if self.array is None else pd.DataFrame(self.array, copy=False)

    @property
    def array(self) -> Array | None:
        return self.given if isinstance(self.given, np.ndarray) else None

    @cached_property
    def is_sparse(self) -> bool:
        return sparse.issparse(self.given)

    @property
    def width(self) -> int:
        return self.given.shape[1]

    @cached_property
    def _dtypes(self) -> list[Any]:
        """Asking pandas takes as long as fitting to a small table."""
        return self.cells.dtypes.tolist() if self.array is None else [self.array.dtype] * self.width

    @cached_property
    def holds_numbers(self) -> Array:
        """For each column, whether its type is numeric or boolean."""
        if self.is_sparse:
            return np.ones(self.width, dtype=bool)
        return np.array([dtype.kind in "biuf" for dtype in self._dtypes], dtype=bool)

    @cached_property
    def float_bits(self) -> Array:
        """For each column: 16 or 32 if it holds floats of that size, and otherwise 64."""
        if self.is_sparse:
            return np.full(self.width, 64)
        if self.array is not None:
            return np.full(self.width, float_bits(self.array.dtype))
        return np.array([*map(float_bits, self._dtypes)])

    @cached_property
    def types(self) -> dict[int, ColumnType]:
        """Of the columns that are not plain numbers."""
        types: dict[int, ColumnType] = {}
        for column, dtype in enumerate(() if self.is_sparse else self._dtypes):
            if isinstance(dtype, pd.CategoricalDtype):
                # An infinite one is refused if it occurs, and a model file could not hold it.
                types[column] = tuple(
                    plain(c) for c in dtype.categories if c not in (np.inf, -np.inf)
                )
            elif dtype.kind not in "iuf":
                types[column] = "boolean" if dtype.kind == "b" else "text"
        return types

    def numbers(self, columns: Array) -> Array:
        every = np.array_equal(columns, np.arange(self.width))
        chosen = self.cells if every else self.cells.iloc[:, columns]
        return chosen.to_numpy(dtype=float, na_value=np.nan)

    def lazy_numbers(self, columns: Array) -> LazyMatrix:
        """The same, without a copy."""
        if (array := self._one_array) is None:
            return LazyMatrix.of_columns(len(self.index), self.readers(columns))
        if np.array_equal(columns, np.arange(self.width)):
            return LazyMatrix.of(array)
        return mapped(LazyMatrix.of(array), lambda block: block[:, columns], len(columns))

    def readers(self, columns: Array) -> list[Column]:
        """For some numeric columns. Only one of a pandas extension type is copied."""
        wanted = set(columns.tolist())
        arrays = {
            position: cells.to_numpy()
            if isinstance(cells.dtype, np.dtype)
            else cells.to_numpy(dtype=float, na_value=np.nan)
            for position, (_, cells) in enumerate(self.cells.items())
            if position in wanted
        }
        return [arrays[column].__getitem__ for column in columns.tolist()]

    @cached_property
    def _one_array(self) -> Array | None:
        """All the cells, if pandas holds them in one numeric array or they are few."""
        if not self.holds_numbers.all():
            return None
        if self.array is not None:
            return self.array
        if self.cells.size <= _FEW_CELLS:
            return self.numbers(np.arange(self.width))
        if not all(isinstance(dtype, np.dtype) for dtype in self._dtypes):
            return None
        top = self.cells.iloc[:2].to_numpy()
        is_view = self.width == 1 or np.may_share_memory(top, self.cells.iloc[:2, 0].to_numpy())
        return self.cells.to_numpy() if is_view and top.dtype.kind in "biuf" else None

    def rows(self, keep: Array | slice) -> "Source":
        cells = self.cells[keep] if self.is_sparse else self.cells.iloc[keep]
        return Source(cells, self.names, self.index[keep])


def is_dask(values: Any) -> bool:
    return hasattr(values, "__dask_graph__") and hasattr(values, "npartitions")


def as_source(X: Any) -> Source:
    """Accept pandas, polars, Arrow, NumPy, SciPy sparse, nested lists or a dict of columns."""
    if is_dask(X):
        raise InputError(
            "This needs its rows in memory; Dask's parts serve only for fitting, "
            "probabilities and decisions. Pass X.compute(), or a sample of it."
        )
    if sparse.issparse(X):
        _check_array(X)
        matrix = sparse.csr_array(X, dtype=float)
        if not matrix.has_canonical_format:
            matrix = matrix.copy()  # its arrays may be the user's
            matrix.sum_duplicates()
        return Source(matrix, None, pd.RangeIndex(matrix.shape[0]))
    frame = _labelled_frame(X)
    names = None if frame is None else tuple(str(name) for name in frame.columns)
    if frame is None:
        array = _as_array(X)
        if array.dtype.kind in "biuf":
            return Source(array, None, pd.RangeIndex(len(array)))
        frame = pd.DataFrame(array, dtype=array.dtype, copy=False)
        if array.dtype != object:
            return Source(frame, None, frame.index)
    _check_size(frame.shape)
    return Source(_with_numeric_types(frame), names, frame.index)


def foreign_source(X: Any) -> Source:
    """A pipeline may take a plain list of documents, which counts as one column."""
    flat = isinstance(X, list | tuple) and all(isinstance(row, str) for row in X)
    if flat or getattr(X, "ndim", 2) == 1:
        return as_source(np.asarray(X, dtype=object)[:, None])
    return as_source(X)


def refuse_sparse(table: Any) -> None:
    if sparse.issparse(table):
        raise InputError(
            "Only LogisticRegression, and NaiveBayes with families='bernoulli', 'multinomial' or "
            "'poisson', take sparse input. Choose one of those, or pass X.toarray()."
        )


@refusing_surrogates()
def check_distinct(names: tuple[str, ...], wanted: tuple[str, ...]) -> None:
    index = pd.Index(names)
    repeated = index[index.duplicated() & index.isin(wanted)].unique()
    if len(repeated):
        raise InputError(f"X has {named('column', repeated)} more than once. Rename or drop one.")


def _labelled_frame(X: Any) -> pd.DataFrame | None:
    if type(X).__module__.partition(".")[0] in ("polars", "pyarrow") and hasattr(X, "to_pandas"):
        X = _to_pandas(X)
    if isinstance(X, pd.Series) and X.name is not None:
        # X.iloc[0] is named by its row and indexed by the columns; X["age"] is the reverse.
        is_row = not isinstance(X.name, str) and X.index.inferred_type == "string"
        return X.to_frame().T if is_row else X.to_frame()
    if isinstance(X, pd.DataFrame):
        return X
    records = isinstance(X, list) and X and all(isinstance(row, Mapping) for row in X)
    if records or isinstance(X, Mapping) or (isinstance(X, np.ndarray) and X.dtype.names):
        return frame_of(X, "X")
    return None


def _to_pandas(table: Any) -> Any:
    try:
        return table.to_pandas()
    except (NotImplementedError, ValueError) as error:
        raise InputError(
            f"X has a column of a type that pandas cannot hold ({error}). Cast it to floats."
        ) from error


def frame_of(given: Any, subject: str) -> pd.DataFrame:
    """A frame from records, from a mapping of columns, or from the mapping that is one row."""
    try:
        one_row = isinstance(given, Mapping) and all(map(pd.api.types.is_scalar, given.values()))
        return pd.DataFrame([given] if one_row else given)
    except (TypeError, ValueError) as error:
        raise InputError(
            f"{subject} is not a table ({error}). Give lists of equal length."
        ) from error


def _as_array(X: Any) -> Array:
    if isinstance(X, np.ma.MaskedArray):
        array = np.where(np.ma.getmaskarray(X), np.array(None), X.data)
    elif isinstance(X, list | tuple):
        # Without dtype=object, NumPy would turn the numbers of a mixed row into text.
        array = np.array(X, dtype=object)
        if array.ndim == 1 and any(np.ndim(row) for row in X):
            raise InputError("The rows of X differ in length. Write None in each missing cell.")
    else:
        array = np.asarray(X)
    _check_array(array)
    return array.astype(str).astype(object) if array.dtype.kind in "SUT" else array


def _check_array(array: Any) -> None:
    if array.ndim != 2:
        raise InputError(
            f"X must be a table of rows and features, but has shape {array.shape}. Reshape your "
            "data with reshape(-1, 1) for one feature or reshape(1, -1) for one row."
        )
    if array.dtype.kind == "c":
        raise InputError("Complex data not supported. Give real and imaginary parts as columns.")
    _check_size(array.shape)


def _check_size(shape: tuple[int, ...]) -> None:
    if shape[1] == 0:
        raise InputError(
            f"X has 0 feature(s) (shape={shape}) while a minimum of 1 is required. Add a column."
        )


def _with_numeric_types(frame: pd.DataFrame) -> pd.DataFrame:
    """Give a numeric type to Arrow's decimals, and to Python objects that are all numbers."""
    untyped = [position for position, dtype in enumerate(frame.dtypes) if dtype.kind == "O"]
    if untyped:
        frame = frame.copy(deep=False)
    for position in untyped:
        column = frame.iloc[:, position]
        if isinstance(column.dtype, pd.ArrowDtype) and column.dtype.type is Decimal:
            frame.isetitem(position, _decimals_as_floats(column))
        elif column.dtype == object and (kind := _number_kind(column.dropna())):
            filled = column.where(column.notna(), np.nan)
            frame.isetitem(position, filled.astype("boolean" if kind == "boolean" else float))
    return frame


def _number_kind(cells: pd.Series) -> str | None:
    kind = pd.api.types.infer_dtype(cells)
    if kind in _NUMBER_KINDS:
        return kind
    # Decimals among other numbers, as from a database or JSON. Booleans among them stay labels.
    is_number = (isinstance(cell, Real | Decimal) and not isinstance(cell, bool) for cell in cells)
    return kind if kind.startswith("mixed") and all(is_number) else None


def _decimals_as_floats(column: pd.Series) -> Array:
    import pyarrow as pa

    # Arrow's direct cast can miss the nearest float, so that 0.3 would not equal 0.3.
    return pa.array(column).cast(pa.string()).cast(pa.float64()).to_numpy(zero_copy_only=False)
