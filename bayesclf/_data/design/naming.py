"""Names for terms' variables, which PyMC and netCDF accept whatever the columns are called."""

import re
from collections.abc import Iterable
from dataclasses import replace

from bayesclf._data.design.group_effects import GroupEffects
from bayesclf._data.design.smooth import Smooth
from bayesclf._data.design.term import Term

# With "_sd" or "_effect" after them, these would be names that the model uses for something else.
_RESERVED = ("term",)


def with_names(terms: Iterable[Term]) -> tuple[Term, ...]:
    """s(age) is called s_age, age:sex age_by_sex, and (1 + age | site) site."""
    taken, named = set(_RESERVED), []
    for term in terms:
        if isinstance(term, Smooth | GroupEffects):
            text = term.label
            if isinstance(term, GroupEffects):
                text = ":".join(map(term.schema.name, term.grouping))
            name = stem = re.sub(r"[\W_]+", "_", text.replace(":", " by ")).strip("_") or "column"
            number = 1
            while name in taken:
                number += 1
                name = f"{stem}_{number}"
            taken.add(name)
            term = replace(term, name=name)
        named.append(term)
    return tuple(named)
