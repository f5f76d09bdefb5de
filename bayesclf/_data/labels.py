"""Spelling and matching the names of classes, levels and actions."""

import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from bayesclf._core.errors import (
    InputError,
    InputTypeError,
    did_you_mean,
    listing,
    named,
    quote,
    warn,
)
from bayesclf._core.numerics import Array
from bayesclf._data.text_patterns import NUMBER

Label: TypeAlias = str | int | float | bool

# In which a setting may list labels
SEQUENCES = (list, tuple, range, np.ndarray, pd.Index, pd.Series, pd.api.extensions.ExtensionArray)
# Without a hint, pandas makes room for every row to have a value of its own.
FEW_DISTINCT = 256


def plain(value: Any) -> Label:
    """A Python scalar that JSON can hold; intervals, dates and the like become text."""
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, str):
        return str.__str__(value)  # the text itself, also of an enumeration's member
    if isinstance(value, int) and not isinstance(value, bool):
        return int(value)
    return value if type(value) in (str, int, float, bool) else str(value)


def label_to_str(value: Any) -> str:
    """The text of a label, with 1.0 written as 1."""
    label = plain(value)
    if isinstance(label, float) and label.is_integer() and abs(label) < 1e16:
        return str(int(label))
    return str(label)


def factorise(cells: pd.Series, name: str) -> tuple[Array, list[Label]]:
    """Distinct values and each cell's position among them; blank and missing cells get -1."""
    if cells.dtype.kind in "mMc" or isinstance(cells.dtype, pd.PeriodDtype):
        raise InputError(
            f"Column {quote(name)} is of type {cells.dtype}. Drop it, or turn it into numbers, "
            "such as days since a fixed date."
        )
    try:
        codes, distinct = pd.factorize(cells, size_hint=FEW_DISTINCT)
    except (TypeError, NotImplementedError) as error:
        raise InputTypeError(
            f"Column {quote(name)} holds collections, but each cell of the argument must be a "
            "string or a number. Unpack them into columns."
        ) from error
    values = [plain(value) for value in distinct]
    filled = np.array([value != "" and not str(value).isspace() for value in values] + [False])
    renumbered = np.where(filled, np.cumsum(filled) - 1, -1)
    renumbered = renumbered.astype(np.min_scalar_type(-len(filled)))
    return renumbered[codes], [value for value, keep in zip(values, filled, strict=False) if keep]


def locate(values: Iterable[Any], known: Iterable[Any]) -> list[int]:
    """The position of each value among known labels, or -1.

    Files and flags can only spell a label, so the text "1" finds the number 1 and "TRUE" finds
    True. Two different texts, such as "01" and "1", never match.
    """
    labels = [plain(label) for label in known]
    positions: dict[Label, int] = {}
    for position, label in enumerate(labels):
        positions.update(dict.fromkeys(_spellings(label), position))
    positions.update({label: position for position, label in enumerate(labels)})

    def find(label: Label) -> int:
        keys: list[Label] = [label, *_spellings(label)]
        if isinstance(label, str) and NUMBER.fullmatch(label):
            keys.append(float(label))
        return next((positions[key] for key in keys if key in positions), -1)

    return [find(plain(value)) for value in values]


def _spellings(label: Label) -> list[str]:
    text = label_to_str(label)
    if isinstance(label, str):
        return []
    return [text, text.lower(), text.upper(), f"{text}.0"]


def align(
    given: Sequence[Any], classes: Sequence[Any], subject: str, advice: str = ""
) -> list[int]:
    """Where each class stands in `given`, which must name every class once and nothing else."""
    found = locate(given, classes)
    unknown = [label for label, position in zip(given, found, strict=True) if position < 0]
    absent = [label for position, label in enumerate(classes) if position not in found]
    if unknown:
        fault = f"names the unknown {named('class', unknown)}"
    elif absent:
        fault = f"leaves out {named('class', absent)}"
    elif len(found) > len(classes):
        fault = "names a class twice"
    else:
        return np.argsort(found).tolist()
    hint = did_you_mean(unknown[0], classes) if unknown else ""
    raise InputError(f"{subject} {fault}. Name each of {listing(classes)} once.{advice}{hint}")


def warn_of_look_alikes(labels: Iterable[Any], subject: str) -> None:
    groups = defaultdict(list)
    for label in labels:
        if isinstance(label, str):
            letters = unicodedata.normalize("NFKC", label).casefold()
            groups["".join(letters.split()).rstrip(".")].append(label)
    alike = [label for group in groups.values() if len(group) > 1 for label in group]
    if alike:
        warn(
            f"{subject} has values that differ only in case, spaces or the like: {listing(alike)}. "
            "They are kept apart; if they mean the same, spell them the same."
        )


def label_array(labels: list[Any]) -> Any:
    """The values of `pd.Index(labels)`, which for text take longer to make than a row to score."""
    if len(labels) <= FEW_DISTINCT and set(map(type, labels)) == {str}:
        return _text_array(tuple(labels)).copy()
    return pd.Index(labels).values


@lru_cache(maxsize=64)
def _text_array(labels: tuple[str, ...]) -> Any:
    return pd.Index(list(labels)).values


def is_default(axis: pd.Index) -> bool:
    """Whether an axis is the 0, 1, 2, ... of a frame that was given no labels."""
    return isinstance(axis, pd.RangeIndex) and axis.equals(pd.RangeIndex(len(axis)))


def row_coords(index: pd.Index) -> dict[str, Any]:
    return {"row": index.to_flat_index().rename("row")}


def name_rows(index: pd.Index, chosen: Any) -> str:
    """Name rows as the user knows them: "rows 3, 7", or "line 4" for rows read from a file."""
    return named("line" if index.name == "line" else "row", index[chosen].tolist())
