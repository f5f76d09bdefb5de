"""The labels of levels as plots and pages show them.

A parameter is labelled `column=level`, which for the level ">50" reads as an arrow: `size=>50`.
"""

import re
from collections.abc import Callable
from typing import Any

from bayesclf._data.labels import label_to_str
from bayesclf._data.schema import Schema

_SIGNS = ("<", ">", "=", "≤", "≥", "≠", "!=", "~")


def starts_with_sign(level: Any) -> bool:
    return label_to_str(level).lstrip().startswith(_SIGNS)


def readable_levels(schema: Schema) -> Callable[[str], str]:
    """Turns `size=>50` into `size: >50` in any text, and that column's other levels to match."""
    prefixes = [
        re.escape(schema.name(column))
        for column, levels in schema.levels.items()
        if any(map(starts_with_sign, levels))
    ]
    if not prefixes:
        return str
    pattern = re.compile(rf"(?<!\w)({'|'.join(prefixes)})=")
    return lambda text: pattern.sub(r"\1: ", text)
