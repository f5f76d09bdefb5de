"""Judging the distinct values of a column: what they are, and whether they can be categories."""

from collections.abc import Callable, Collection, Sequence
from numbers import Real
from typing import TypeAlias

import numpy as np

from bayesclf._core import limits
from bayesclf._core.errors import InputError, quote, warn
from bayesclf._core.numerics import Array
from bayesclf._data import text_patterns
from bayesclf._data.dates.forms import are_dates
from bayesclf._data.labels import Label, label_to_str, warn_of_look_alikes

# "boolean", "text", "ignored" (for its contents), "unused" (by the model), or the order of declared
# categories, which may be empty
ColumnType: TypeAlias = str | tuple[Label, ...]

INFINITE = "holds an infinity. Correct the value, or mark it as missing (NaN)."
_IDENTIFIER_LEVELS = 20


def is_number(value: Label) -> bool:
    return isinstance(value, Real) or bool(text_patterns.NUMBER.fullmatch(str(value).strip()))


def is_usable_text(
    values: list[Label],
    counts: Array,
    name: str,
    rows: int,
    weight: float,
    where: Callable[[int], str],
) -> bool:
    """Whether undeclared text is categories. `where` names the rows of one of the values."""
    refuse_numbers_as_text(values, counts, name, where)
    filled = counts.sum()
    if len(values) >= _IDENTIFIER_LEVELS and len(values) > filled / 2:
        # Weights may be counts, by which each value is common after all.
        ignored = len(values) > max(rows, weight) * filled / rows / 2
        fate = "and is ignored" if ignored else "but is used"
        warn(
            f"Column {quote(name)} looks like an identifier ({len(values):,} different values "
            f"in {rows:,} rows) {fate}. Drop it, "
            'or to use it give it the type "category" (--text on the command line).'
        )
        return not ignored
    if are_dates(values):
        warn(
            f"Column {quote(name)} holds dates, and each is used as a category. Drop it, turn "
            'it into numbers, or give it the type "category" (--text on the command line).'
        )
    return True


def check_labels(values: Sequence[Label], name: str) -> None:
    limits.LEVELS.check(len(values), f"Column {quote(name)}")
    if any(isinstance(value, float) and np.isinf(value) for value in values):
        raise InputError(f"Column {quote(name)} {INFINITE}")
    if len({label_to_str(value) for value in values}) < len(values):
        raise InputError(
            f"Column {quote(name)} has the same value both as a number and as text. "
            "Give it one type, for instance with astype(str)."
        )
    warn_of_look_alikes(values, f"Column {quote(name)}")


def in_order(values: Collection[Label], kind: ColumnType | None) -> tuple[Label, ...]:
    if isinstance(kind, tuple) and kind:
        present = set(values)
        return tuple(level for level in kind if level in present)
    return tuple(sorted(values, key=lambda value: (isinstance(value, str), value)))


def joint_type(kinds: list[ColumnType | None], name: str) -> ColumnType | None:
    """That of a column whose parts have these types; None stands for numbers."""
    if "ignored" in kinds or len(set(kinds)) == 1:
        return "ignored" if "ignored" in kinds else kinds[0]
    numeric = [kind in (None, "boolean") for kind in kinds]
    if all(numeric):
        return None
    if any(numeric):
        raise InputError(
            f"Column {quote(name)} holds numbers in some rows and text in others. Correct the "
            "text, or give the column one type (the flags --text, --numeric or --missing)."
        )
    return "text" if "text" in kinds else ()


def are_measurements(values: Sequence[Label]) -> bool:
    """Whether distinct values are all numbers, and too many or too fine to be categories."""
    is_fine = len(values) > text_patterns.FEW_VALUES or any("." in str(own) for own in values)
    return is_fine and all(map(is_number, values))


def refuse_numbers_as_text(
    values: Sequence[Label], counts: Array, name: str, where: Callable[[int], str]
) -> None:
    if any(isinstance(value, str) and text_patterns.CODE.fullmatch(value) for value in values):
        return
    numbers = np.array([is_number(value) for value in values], dtype=bool)
    otherwise = 'or if the values are categories give the column the type "category"'
    has_fractions = any("." in str(values[at]) for at in np.flatnonzero(numbers).tolist())
    codes = 0
    if numbers.any() and not has_fractions:
        words = [str(values[at]) for at in np.flatnonzero(~numbers).tolist()]
        codes = sum(bool(text_patterns.LETTERED_CODE.fullmatch(word)) for word in words)
    if text_patterns.words_are_strays(numbers, counts, codes):
        stray = int(np.flatnonzero(~numbers)[0])
        raise InputError(
            f"Column {quote(name)} holds numbers, but {quote(values[stray])} in "
            f"{where(stray)}. Correct it or mark it as missing, {otherwise}."
        )
    if are_measurements(values):
        raise InputError(
            f"Column {quote(name)} holds numbers stored as text. Convert them with "
            f"pandas.to_numeric, {otherwise}."
        )
