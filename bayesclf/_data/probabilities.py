"""Checking probabilities and class shares that users supply."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from bayesclf._core.errors import InputError, listing, quietly, warn
from bayesclf._core.numerics import Array, safe_log
from bayesclf._data.labels import align, is_default, locate, name_rows
from bayesclf._data.source import frame_of

# Wide enough for float32 and for values typed to six digits.
_SUM_TOLERANCE = 1e-5
# With one decimal, or a wider gap, a slip or a lost class is likelier than rounding.
_PRINTED_DECIMALS, _MOST_ROUNDING = range(2, 7), 0.05


def read_probabilities(proba: Any, classes: Any, assumed: Any = None) -> pd.DataFrame:
    table = read_by_class(proba, "The probabilities", classes, assumed, sum_to_one=True)
    _check_sums(table.to_numpy()[None], table.index)
    return table


def read_draws(proba: Any, table: pd.DataFrame) -> Array:
    """The draws (draw, row, class) of which `table` is the mean."""
    given, own, _ = _unlabel(proba, table.columns)
    draws = np.asarray(given, dtype=float)
    if draws.ndim < 3:
        raise InputError(
            "Uncertainty needs draws of the probabilities, shaped (draw, row, class). Pass "
            "clf.predict_draws(X), or call clf.decide(X, uncertainty=True)."
        )
    draws = _unrounded(draws.reshape(int(np.prod(draws.shape[:-2])), *draws.shape[-2:]))
    _check_sums(draws, table.index)
    return draws if own is None else draws[..., align(own, list(table.columns), "The draws")]


def _unrounded(values: Array) -> Array:
    """Probabilities (..., class), rescaled where rounding explains why their sum is not 1."""
    off = np.abs(values.sum(axis=-1) - 1) > _SUM_TOLERANCE
    if not off.any():
        return values
    rows = values[off]
    total = rows.sum(axis=1)
    half_step = _rounding_step(rows) / 2
    # A half rounds up, and a zero cannot have been rounded up.
    over = np.minimum(half_step * np.count_nonzero(rows, axis=1), _MOST_ROUNDING) + 1e-7
    under = np.minimum(half_step * rows.shape[1], _MOST_ROUNDING) - 1e-7
    explained = (1 - under < total) & (total < 1 + over)
    values = values.copy()
    values[off] = rows / np.where(explained, total, 1.0)[:, None]
    return values


def _rounding_step(rows: Array) -> Array:
    """The place of each row's last printed digit, or the step of float16; otherwise 0."""
    rows = np.minimum(rows, 1.0)
    step = np.where((rows.astype(np.float16) == rows).all(axis=1), np.finfo(np.float16).eps, 0.0)
    # Small values have more decimals, where a format keeps a number of significant digits.
    large = rows >= np.minimum(0.1, rows.max(axis=1, keepdims=True))
    for decimals in _PRINTED_DECIMALS:
        printed = np.abs(rows - rows.round(decimals)) < 1e-7
        step = np.maximum(step, (printed | ~large).all(axis=1) * 10.0**-decimals)
    return step


def _check_sums(draws: Array, index: pd.Index) -> None:
    off = (np.abs(draws.sum(axis=2) - 1) > _SUM_TOLERANCE).any(axis=0)
    if off.any():
        raise InputError(
            f"The probabilities do not sum to 1 in {name_rows(index, off)}. Give one column "
            "for each class; for two classes, 1 - p and p."
        )


def read_by_class(
    given: Any, subject: str, classes: Any, assumed: Any, *, sum_to_one: bool = False
) -> pd.DataFrame:
    """A table (row, class) of numbers, averaged over draws.

    Its labels are its own, else `classes`, else those `assumed` from another argument.
    """
    if classes is not None and np.ndim(classes) != 1:
        raise InputError(f"classes={classes!r} cannot be used. Give a list of labels.")
    given, own, index = _unlabel(given, next(x for x in (classes, assumed, ()) if x is not None))
    values = _non_negative(given, subject)
    if values.ndim == 0 or values.shape[-1] < 2:
        raise InputError(f"{subject} have shape {values.shape}. Give one column for each class.")
    values = np.atleast_2d(values)
    if sum_to_one:
        values = _unrounded(values)
    values = values.mean(axis=tuple(range(values.ndim - 2)))
    labels = next((list(x) for x in (own, classes, assumed) if x is not None), None)
    if labels is not None and len(labels) != values.shape[1]:
        raise InputError(
            f"{subject} have {values.shape[1]} columns, but the classes are {listing(labels)}. "
            "Give one column for each class."
        )
    table = pd.DataFrame(values, index=index, columns=labels).rename_axis(columns="class")
    if not table.columns.is_unique:
        raise InputError(f"{subject} name a class twice. Give each column its own label.")
    if own is not None and classes is not None:
        return table.iloc[:, align(own, list(classes), subject)]
    if own is None and classes is None and not table.columns.is_monotonic_increasing:
        warn(
            f"{subject} have no labels, and are taken to be in the order {listing(table.columns)}, "
            "which is not the sorted order of predict_proba. Pass classes=... to say which it is."
        )
    return table


def unclipped_log(classifier: Any, X: Any, proba: Array) -> Array:
    """The log of a foreign classifier's probabilities, by its own method where they underflow."""
    with np.errstate(divide="ignore"):
        if (proba == 0).any() and hasattr(classifier, "predict_log_proba"):
            with quietly():  # `proba` came with any warning
                return classifier.predict_log_proba(X)
        return np.log(proba)


def read_proportions(shares: Any, classes: Sequence[Any], subject: str) -> Array:
    """Shares in the order of `classes`, from a mapping by class or a sequence in that order."""
    if isinstance(shares, Mapping | pd.Series):
        labels, values = zip(*shares.items(), strict=True) if len(shares) else ((), ())
        shares = [values[position] for position in align(labels, classes, subject)]
    array = _non_negative(shares, f"{subject}'s shares")
    if array.shape != (len(classes),):
        raise InputError(f"{subject} needs one share for each of {listing(classes)}.")
    array = _unrounded(array[None])[0]
    if abs(array.sum() - 1) > _SUM_TOLERANCE:
        raise InputError(f"{subject} sums to {array.sum():g}. Give shares that sum to 1.")
    return array


def read_prevalence(shares: Any, classes: Sequence[Any], subject: str = "The prevalence") -> Array:
    """As `read_proportions`, but a mapping may leave out one class, which gets the rest."""
    if isinstance(shares, Mapping | pd.Series) and len(shares) == len(classes) - 1:
        shares = dict(shares.items())
        found = locate(shares, classes)
        rest = [label for position, label in enumerate(classes) if position not in found]
        if len(rest) == 1:
            total = _non_negative([*shares.values()], f"{subject}'s shares").sum()
            if total > 1 + _SUM_TOLERANCE:
                raise InputError(
                    f"{subject} sums to {total:g}, which leaves nothing for {listing(rest)}. Give "
                    "shares between 0 and 1, not percentages."
                )
            shares[rest[0]] = max(1 - total, 0.0)
    return read_proportions(shares, classes, subject)


def prevalence_shift(prevalence: Any, classes: Array, assumed: Array) -> Array:
    """What to add to log scores (..., class) that assume these proportions, for a prevalence."""
    if prevalence is None:
        return np.zeros(len(classes))
    proportions = read_prevalence(prevalence, classes.tolist())
    return safe_log(proportions) - np.log(assumed)


def _unlabel(given: Any, expected: Any) -> tuple[Any, Any, pd.Index | None]:
    """Values with the class last, and the labels of classes and rows where there are any."""
    if isinstance(given, pd.Series):
        given = given.to_frame(0).T
    if isinstance(given, Mapping):
        frame = frame_of(given, "The mapping by class")
        return frame, list(given), frame.index
    if isinstance(given, pd.DataFrame):
        # Columns 0, 1, ... are labels if those are the classes, and otherwise mere positions.
        positional = is_default(given.columns) and -1 in locate(given.columns, expected)
        return given, None if positional else given.columns, given.index
    if not hasattr(given, "dims"):
        return given, None, None
    rows = [dim for dim in given.dims if dim not in ("chain", "draw", "sample", "class")]
    if "class" not in given.dims or len(rows) > 1:
        raise InputError(
            f'The array has dims {listing(given.dims)}. It needs "class", and may have "chain", '
            '"draw" and one dim of rows.'
        )
    given = given if rows else given.expand_dims("row")
    row = rows[0] if rows else "row"
    return given.transpose(..., row, "class"), given.indexes.get("class"), given.indexes.get(row)


def _non_negative(given: Any, subject: str) -> Array:
    try:
        values = np.asarray(given, dtype=float)
    except (TypeError, ValueError) as error:
        raise InputError(f"{subject} are not all numbers. Give a number for each class.") from error
    if not (np.isfinite(values) & (values >= 0)).all():
        raise InputError(
            f"{subject} include a negative, missing or infinite value. Give numbers of 0 or more."
        )
    return values
