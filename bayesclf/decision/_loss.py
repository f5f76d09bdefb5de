"""Loss matrices, labelled on both axes."""

from collections.abc import Sequence
from copy import copy
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd

from bayesclf._core import display
from bayesclf._core.errors import InputError, listing, named, quote, warn
from bayesclf._core.numerics import Array
from bayesclf._core.public_pickles import reduce_by_public_name
from bayesclf._data.labels import align, is_default, label_to_str, locate, name_rows, plain
from bayesclf._io.files import PathLike
from bayesclf._io.tables.loss_cells import Multiple
from bayesclf.decision._axis_names import looks_transposed
from bayesclf.decision._loss_columns import Products, read_columns, split_products


class LossMatrix:
    """The loss of each action (row) when each class (column) is the truth.

    Losses may differ from one row of the data to the next, as with the amount of a loan. A cell can
    then name a column of the data, as in `"0.6*amount + 5"`, or be a Series or an array with a
    value for each row. An array of shape (n_rows, n_actions, n_classes) also serves.

    Parameters
    ----------
    values : array-like or DataFrame of shape (n_actions, n_classes)
        The losses, which must be finite. A gain is a negative loss. A DataFrame brings its own
        labels.
    actions : sequence, optional
        A name for each row of the matrix. There may be more actions than classes, such as "refer".
        By default, the actions of a square matrix are the classes, and those of any other are 0, 1
        and so on.
    classes : sequence, optional
        The class of each column. Named columns are matched to a classifier's classes by name.
        Unnamed ones are taken to be in the order of its `classes_`.

    Examples
    --------
    >>> import bayesclf as bc
    >>> actions, classes = ["clear", "treat"], ["No", "Yes"]
    >>> bc.LossMatrix([[0, 5], [1, 0]], actions, classes)
    true class   No  Yes
    action
    clear       0.0  5.0
    treat       1.0  0.0
    """

    __reduce_ex__ = reduce_by_public_name
    _column_terms: Products = {}  # noqa: RUF012 (for older pickles, and never changed)

    def __init__(self, values: Any, actions: Any = None, classes: Any = None) -> None:
        if isinstance(values, pd.DataFrame):
            values, actions, classes = _from_frame(values, actions, classes)
        values, self._column_terms = split_products(values)
        self._index = _index_of_cells(values)
        try:
            self._values = _from_cells(values) if _has_columns(values) else np.array(values, float)
        except (TypeError, ValueError) as error:
            raise InputError(
                "A loss matrix must be a table of numbers with one row for each action and one "
                "column for each class; cells that differ by row must be equally long. To read a "
                "file, use LossMatrix.read(path)."
            ) from error
        if self._values.ndim not in (2, 3) or 0 in self._values.shape:
            raise InputError(
                f"The loss matrix has shape {self._values.shape}. Give one row for each action "
                "and one column for each class."
            )
        self._actions = _labels(actions, "actions", self._values.shape[-2], "rows")
        self._classes = _labels(classes, "classes", self._values.shape[-1], "columns")
        self._freeze()

    @classmethod
    def read(
        cls, path: PathLike, sheet: str | None = None, *, decimal: str | None = None
    ) -> "LossMatrix":
        r"""Read a loss matrix from a file.

        The header names the classes, and the first column names the actions. A cell may name a
        column of the data, as in `0.6*amount + 5`.

        Parameters
        ----------
        path : str or path
            A text file, such as a CSV, or a workbook.
        sheet : str, optional
            The sheet of the workbook that holds the losses.
        decimal : {".", ","}, optional
            The decimal mark, for a file whose numbers leave it in doubt.

        Returns
        -------
        LossMatrix
            The losses, labelled as in the file.

        Examples
        --------
        >>> import bayesclf as bc
        >>> with open("loss.csv", "w") as file:
        ...     print("action,No,Yes\nclear,0,5\ntreat,1,0", file=file)
        >>> bc.LossMatrix.read("loss.csv")
        true class   No  Yes
        action
        clear       0.0  5.0
        treat       1.0  0.0
        """
        # The readers of every format would add to the memory of each process that only fits.
        from bayesclf._io.tables.loss_file import read_losses
        from bayesclf._io.tables.reader import in_file

        losses = read_losses(path, sheet, decimal)
        with in_file(path):
            return cls(losses)

    @property
    def values(self) -> Array:
        """The losses, as a read-only array of shape (n_actions, n_classes).

        If they differ by row, the shape is (n_rows, n_actions, n_classes). If cells name columns of
        the data, call `for_rows` first.
        """
        if self._column_terms:
            raise InputError(
                f"The loss names {named('column', self.columns)}, but there is no table to take "
                "that from. Give loss.for_rows(X), or a matrix of plain numbers."
            )
        return self._values

    @property
    def columns(self) -> tuple[str, ...]:
        """The names of the columns of the data that the cells refer to."""
        return tuple(dict.fromkeys(column for _, column in self._column_terms.values()))

    def for_rows(self, X: Any) -> "LossMatrix":
        """Work out the losses for each row of a table, from the columns that the cells name.

        A classifier's methods do this themselves. You need it for functions that take only
        probabilities, such as `bayesclf.decide`.

        Parameters
        ----------
        X : table of shape (n_rows, n_columns)
            Rows that have those columns.

        Returns
        -------
        LossMatrix
            A matrix of numbers for each row, or this matrix itself if it names no column.

        Examples
        --------
        >>> import pandas as pd
        >>> import bayesclf as bc
        >>> actions, classes = ["lend", "refuse"], ["ok", "bad"]
        >>> loss = bc.LossMatrix([[0, "0.6*amount"], [50, 0]], actions, classes)
        >>> loss.for_rows(pd.DataFrame({"amount": [100, 2000]}))
        true class    ok     bad
        row action
        0   lend     0.0    60.0
            refuse  50.0     0.0
        1   lend     0.0  1200.0
            refuse  50.0     0.0
        """
        if not self._column_terms:
            return self
        columns, index = read_columns(X, self.columns)
        if self._values.ndim == 3:
            _check_rows(self._rows, index, is_labelled=self._index is not None)
        values = np.broadcast_to(self._values, (len(index), *self._values.shape[-2:])).copy()
        with np.errstate(over="ignore", invalid="ignore"):  # which is refused below
            for (action, position), (factor, name) in self._column_terms.items():
                values[:, action, position] += factor * columns[name]
        matrix = copy(self)
        matrix._values, matrix._index, matrix._column_terms = values, index, {}
        matrix._freeze()
        return matrix

    @property
    def actions(self) -> tuple[Any, ...] | None:
        """The names of the actions, or None if they were given none."""
        return self._actions

    @property
    def classes(self) -> tuple[Any, ...] | None:
        """The names of the classes, or None if they were given none."""
        return self._classes

    def to_frame(self) -> pd.DataFrame:
        """Convert the matrix to a DataFrame.

        Returns
        -------
        DataFrame
            The losses, with the axes named "action" and "true class". If they differ by row, the
            index has a first level, "row".
        """
        actions, classes = self._values.shape[-2:]
        index = pd.Index(self._actions or range(actions), name="action")
        if self._values.ndim == 3:
            index = pd.MultiIndex.from_product([self._rows.to_flat_index().rename("row"), index])
        cells = self._values.astype(object if self._column_terms else float)
        for (action, position), product in self._column_terms.items():
            for matrix in cells.reshape(-1, actions, classes):
                matrix[action, position] = str(Multiple(*product, matrix[action, position]))
        frame = pd.DataFrame(cells.reshape(-1, classes), index, self._classes)
        return frame.rename_axis(columns="true class")

    def _freeze(self) -> None:
        if not np.isfinite(self._values).all():
            *case, row, column = np.argwhere(~np.isfinite(self._values))[0]
            where = f" for {name_rows(self._rows, case)}" if case else ""
            raise InputError(
                f"The loss in row {row + 1}, column {column + 1} is missing (NaN) or infinite"
                f"{where}. Give every loss as a finite number."
            )
        self._values.flags.writeable = False

    @property
    def _rows(self) -> pd.Index:
        return pd.RangeIndex(len(self._values)) if self._index is None else self._index

    def _repr_html_(self) -> str:
        return display.card("Loss matrix", self.to_frame())

    def __repr__(self) -> str:
        return "\n".join(line.rstrip() for line in repr(self.to_frame()).splitlines())


def loss_on(loss: Any, X: Any) -> Any:
    """The loss with any cells that name columns worked out on the table X; any other as it is."""
    if loss is None or X is None:
        return loss
    matrix = loss if isinstance(loss, LossMatrix) else LossMatrix(loss)
    return matrix.for_rows(X) if matrix.columns else loss


def actions_of(loss: LossMatrix | None, classes: Sequence[Any]) -> list[Any]:
    """Its actions, for which it needs no rows. A loss for other classes is refused."""
    if loss is not None and loss.columns:
        loss = LossMatrix(np.zeros(loss._values.shape[-2:]), loss.actions, loss.classes)
    return losses_for(loss, classes)[1]


def losses_for(
    loss: Any, classes: Sequence[Any], index: pd.Index | None = None
) -> tuple[Array, list[Any]]:
    """The losses (..., action, class) in the order of `classes`, and the actions.

    Only with the `index` of some rows may the losses differ by row.
    """
    if loss is None:
        return 1 - np.eye(len(classes)), list(classes)
    matrix = loss if isinstance(loss, LossMatrix) else LossMatrix(loss)
    values, actions = matrix.values, matrix.actions
    if values.ndim == 3:
        _check_rows(matrix._rows, index, is_labelled=matrix._index is not None)
    square = values.shape[-2] == len(classes)
    if matrix.classes == tuple(classes):
        pass  # they are in order already
    elif matrix.classes is not None:
        transposed = actions is not None and {*range(len(classes))} <= {*locate(actions, classes)}
        advice = ""
        if transposed:
            advice = " It looks transposed: rows are actions, columns true classes."
        order = align(matrix.classes, classes, "The loss matrix", advice)
        values = values[..., order]
        if actions is None and square:
            values = values[..., order, :]
    elif values.shape[-1] != len(classes):
        raise InputError(
            f"The loss matrix has {values.shape[-1]} columns, but the classes are "
            f"{listing(classes)}. Give one row for each action and one column for each class."
        )
    elif not _is_sorted(classes):
        warn(
            f"The loss matrix names no classes, so its columns are taken as {listing(classes)}, "
            "which is not their sorted order. Name them with LossMatrix(..., classes=...)."
        )
    if actions is None:
        return values, list(classes if square else range(values.shape[-2]))
    if all(type(label) is str for label in (*classes, *actions)):
        return values, list(actions)
    # An action that a file spells like a class is that class, with its type.
    found = zip(actions, locate(actions, classes), strict=True)
    return values, [classes[k] if k >= 0 and isinstance(a, str) else a for a, k in found]


def _is_sorted(labels: Sequence[Any]) -> bool:
    try:
        return all(first <= second for first, second in pairwise(labels))
    except TypeError:
        return False


def _check_rows(own: pd.Index, index: pd.Index | None, *, is_labelled: bool) -> None:
    if index is None:
        raise InputError("These losses differ by row, but here are no rows. Give a single matrix.")
    if len(own) != len(index):
        raise InputError(
            f"The losses are for {len(own):,} rows, but there are {len(index):,}. Take them from "
            "the same rows; an array of them has the shape (row, action, class)."
        )
    if own.equals(index) or not is_labelled:
        return
    if not (is_default(index) or is_default(own)):
        raise InputError(
            "The losses and the rows have different indexes. Take both from one table, or to pair "
            "them by position give the losses as arrays."
        )
    if own.isin(index).all():
        warn("The losses have the rows' index in a different order, and are paired by position.")


def _cells(values: Any) -> list[Any]:
    nested = isinstance(values, list | tuple) and all(isinstance(r, list | tuple) for r in values)
    return [cell for row in values for cell in row] if nested else []


def _has_columns(values: Any) -> bool:
    """Whether some cells hold a value for each row. Lists within lists alone are matrices."""
    cells = _cells(values)
    return any(map(np.ndim, cells)) and not all(isinstance(cell, list | tuple) for cell in cells)


def _from_cells(values: Any) -> Array:
    cells = [np.asarray(cell, dtype=float) for cell in _cells(values)]
    shapes = {cell.shape for cell in cells} - {()}
    if len(shapes) > 1 or len(shapes.pop()) > 1 or len({len(row) for row in values}) > 1:
        raise ValueError("ragged")
    return np.stack(np.broadcast_arrays(*cells), axis=1).reshape(-1, len(values), len(values[0]))


def _index_of_cells(values: Any) -> pd.Index | None:
    indexes = [cell.index for cell in _cells(values) if isinstance(cell, pd.Series)]
    if not all(index.equals(indexes[0]) for index in indexes):
        raise InputError("The Series in the loss matrix differ in index. Take them from one table.")
    return indexes[0] if indexes else None


def _from_frame(frame: pd.DataFrame, actions: Any, classes: Any) -> tuple[Any, Any, Any]:
    """Take labels from a frame's axes; labels given as well select from them by name."""
    if looks_transposed(frame.index.name, frame.columns.name):
        raise InputError(
            f"The loss matrix has {quote(frame.index.name or 'classes')} in its rows, so looks "
            "transposed. Put actions in the rows and true classes in the columns."
        )
    labels = []
    for axis, (own, given) in enumerate(zip(frame.axes, (actions, classes), strict=True)):
        if is_default(own):
            labels.append(given)
            continue
        if given is not None:
            frame = frame.take(align(own, list(given), "The loss table"), axis=axis)
        labels.append(own if given is None else given)
    return frame, labels[0], labels[1]


def _labels(given: Any, name: str, size: int, axis: str) -> tuple[Any, ...] | None:
    if given is None:
        return None
    if np.ndim(given) != 1 or len(given) != size:
        raise InputError(
            f"The loss matrix has {size} {axis}, so needs a list of {size} {name}. "
            "Rows are actions and columns are true classes."
        )
    labels = tuple(map(plain, given))
    if len({label_to_str(label) for label in labels}) < size:
        raise InputError(f"The {name} {listing(labels)} repeat a name. Give each its own.")
    return labels
