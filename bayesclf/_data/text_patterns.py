"""Telling a column of categories from a column of numbers that went wrong."""

import re

from bayesclf._core.numerics import Array

# A leading zero marks a code, such as a postcode; 16 digits would not survive as a float.
CODE = re.compile(r"0[0-9]+|[0-9]{16,}")
NUMBER = re.compile(r"[+-]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][+-]?[0-9]+)?")
FEW_VALUES = 10


def words_are_strays(is_number: Array, counts: Array) -> bool:
    """Whether the words among some distinct values, with these counts, are slips among numbers.

    Categories such as 0, 1, 2, "3+" have few values, and their words are not rare.
    """
    numbers, words = counts[is_number].sum(), counts[~is_number].sum()
    if words == 0 or numbers < words or numbers < 2:
        return False
    return bool(words == 1 or words <= 0.05 * numbers or is_number.sum() > FEW_VALUES)
