"""Telling a column of categories from a column of numbers that went wrong."""

import re

from bayesclf._core.numerics import Array

# A leading zero marks a code, such as a postcode; 16 digits would not survive as a float.
CODE = re.compile(r"0[0-9]+|[0-9]{16,}")
NUMBER = re.compile(r"[+-]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][+-]?[0-9]+)?")
FEW_VALUES = 10


def words_are_strays(is_number: Array, counts: Array, measured: bool) -> bool:
    """Whether the words among some distinct values, with these counts, are slips among numbers.

    Categories such as 0, 1, 2, "3+" have few values, and their words are not rare. Codes such as
    1001, "B/7 204", "C 9" have many different words, and are not `measured` with fractions.
    """
    numbers, words = counts[is_number].sum(), counts[~is_number].sum()
    if words == 0 or numbers < words or numbers < 2:
        return False
    if words == 1 or words <= 0.05 * numbers:
        return True
    different_numbers, different_words = is_number.sum(), (~is_number).sum()
    are_codes = not measured and different_words >= max(3, 0.1 * different_numbers)
    return bool(different_numbers > FEW_VALUES and not are_codes)
