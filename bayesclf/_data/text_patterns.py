"""Telling a column of categories from a column of numbers that went wrong."""

import re

from bayesclf._core.numerics import Array

# A leading zero marks a code, such as a postcode; 16 digits would not survive as a float.
CODE = re.compile(r"0[0-9]+|[0-9]{16,}")
NUMBER = re.compile(r"[+-]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][+-]?[0-9]+)?")
FEW_VALUES = 10
# Digits with capitals or behind a short prefix, unlike "#DIV/0!", "unknown", "<5" and "12 kg"
_PART = "[A-Z0-9 /._-]{0,15}"
LETTERED_CODE = re.compile(rf"{_PART}(?:[A-Z]{_PART}\d|\d{_PART}[A-Z]){_PART}|[a-z]{{1,3}}-?\d+")


def words_are_strays(is_number: Array, counts: Array, codes: int) -> bool:
    """Whether the words among some distinct values, with these counts, are slips among numbers.

    Categories such as 0, 1, 2, "3+" have few values, and their words are not rare. Tickets such as
    1001, "B/7 204", "C 9" have many `codes`: words like `LETTERED_CODE`, among whole numbers.
    """
    numbers, words = counts[is_number].sum(), counts[~is_number].sum()
    if words == 0 or numbers < words or numbers < 2:
        return False
    if words == 1 or words <= 0.05 * numbers:
        return True
    different_numbers = is_number.sum()
    are_codes = codes >= max(3, 0.1 * different_numbers)
    return bool(different_numbers > FEW_VALUES and not are_codes)
