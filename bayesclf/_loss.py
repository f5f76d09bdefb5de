"""Loss matrices, labelled on both axes."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from bayesclf._data.labels import align, is_default, locate, plain, spelling
from bayesclf._errors import InputError, listing, quote, warn
from bayesclf._files import PathLike
from bayesclf._numerics import Array
from bayesclf._tables.loss_file import read_losses
from bayesclf._tables.reader import in_file

_TRUTH = re.compile(r"(true|truth|actual)([ _]?(class|label))?$", re.IGNORECASE)
_ACTION = re.compile(
    r"(action|decision|predicted|prediction)s?([ _]?(class|label))?$", re.IGNORECASE
)


class LossMatrix:
    """The loss of each action (row) when each class (column) is the truth.

    Parameters
    ----------
    values : array-like or DataFrame of shape (action, class)
        Finite losses; a gain is a negative loss. A DataFrame brings its own labels.
    actions : sequence, optional
        A name for each row. There may be more actions than classes, such as "refer". Unnamed
        actions of a square matrix are the classes; those of any other are 0, 1, ...
    classes : sequence, optional
        The class of each column. Named columns are matched to a classifier's classes by name;
        unnamed ones are taken to be in the order of its `classes_`.

    Examples
    --------
    >>> LossMatrix([[0, 5], [1, 0]], actions=["clear", "treat"], classes=["No", "Yes"])
    true class   No  Yes
    action
    clear       0.0  5.0
    treat       1.0  0.0
    """

    def __init__(self, values: Any, actions: Any = None, classes: Any = None) -> None:
        if isinstance(values, pd.DataFrame):
            values, actions, classes = _from_frame(values, actions, classes)
        try:
            self._values = np.array(values, dtype=float)
        except (TypeError, ValueError) as error:
            raise InputError(
                "A loss matrix must be a table of numbers with one row for each action and one "
                "column for each class. To read a file, use LossMatrix.read(path)."
            ) from error
        if self._values.ndim != 2 or 0 in self._values.shape:
            raise InputError(
                f"The loss matrix has shape {self._values.shape}. Give one row for each action "
                "and one column for each class."
            )
        self._actions = _labels(actions, "actions", len(self._values), "rows")
        self._classes = _labels(classes, "classes", self._values.shape[1], "columns")
        if not np.isfinite(self._values).all():
            row, column = np.argwhere(~np.isfinite(self._values))[0]
            raise InputError(
                f"The loss in row {row + 1}, column {column + 1} is missing (NaN) or infinite. "
                "Give every loss as a finite number."
            )
        self._values.flags.writeable = False

    @classmethod
    def read(cls, path: PathLike) -> "LossMatrix":
        """Read a table whose header names the classes and whose first column names the actions."""
        losses = read_losses(path)
        with in_file(path):
            return cls(losses)

    @property
    def values(self) -> Array:
        return self._values

    @property
    def actions(self) -> tuple[Any, ...] | None:
        return self._actions

    @property
    def classes(self) -> tuple[Any, ...] | None:
        return self._classes

    def to_frame(self) -> pd.DataFrame:
        """The matrix, with its axes named "action" and "true class"."""
        frame = pd.DataFrame(self._values.copy(), index=self._actions, columns=self._classes)
        return frame.rename_axis(index="action", columns="true class")

    def __repr__(self) -> str:
        return "\n".join(line.rstrip() for line in repr(self.to_frame()).splitlines())


def losses_for(loss: Any, classes: Sequence[Any]) -> tuple[Array, list[Any]]:
    """The losses (action, class) with columns in the order of `classes`, and the actions."""
    if loss is None:
        return 1 - np.eye(len(classes)), list(classes)
    matrix = loss if isinstance(loss, LossMatrix) else LossMatrix(loss)
    values, actions = matrix.values, matrix.actions
    if matrix.classes is not None:
        transposed = actions is not None and {*range(len(classes))} <= {*locate(actions, classes)}
        advice = " It looks transposed: rows are actions, columns true classes." * transposed
        order = align(matrix.classes, classes, "The loss matrix", advice)
        values = values[:, order]
        if actions is None and len(values) == len(classes):
            values = values[order]
    elif values.shape[1] != len(classes):
        raise InputError(
            f"The loss matrix has {values.shape[1]} columns, but the classes are "
            f"{listing(classes)}. Give one row for each action and one column for each class."
        )
    elif not pd.Index(classes).is_monotonic_increasing:
        warn(
            f"The loss matrix names no classes, so its columns are taken as {listing(classes)}, "
            "which is not their sorted order. Name them with LossMatrix(..., classes=...)."
        )
    if actions is None:
        return values, list(classes if len(values) == len(classes) else range(len(values)))
    # An action that a file spells like a class is that class, with its type.
    found = zip(actions, locate(actions, classes), strict=True)
    return values, [classes[k] if k >= 0 and isinstance(a, str) else a for a, k in found]


def _from_frame(frame: pd.DataFrame, actions: Any, classes: Any) -> tuple[Any, Any, Any]:
    """Take labels from a frame's axes; labels given as well select from them by name."""
    if _TRUTH.match(str(frame.index.name)) or _ACTION.match(str(frame.columns.name)):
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
    if len({spelling(label) for label in labels}) < size:
        raise InputError(f"The {name} {listing(labels)} repeat a name. Give each its own.")
    return labels
