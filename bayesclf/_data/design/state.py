"""A design as named arrays, and back. docs/file-format.md defines them."""

from collections.abc import Mapping
from dataclasses import fields

import numpy as np

from bayesclf._core.numerics import Array
from bayesclf._data.design.category import Category
from bayesclf._data.design.constant import Constant
from bayesclf._data.design.design import Design
from bayesclf._data.design.group_intercept import GroupIntercept
from bayesclf._data.design.numbers import Numbers
from bayesclf._data.design.term import TERM_KINDS, Term
from bayesclf._data.schema import Schema


def design_state(design: Design) -> dict[str, Array]:
    """The terms of single columns share three arrays. Any other term is stored field by field."""
    plain = Design(design.schema, tuple(design.column_terms))
    state = {
        "coded_columns": np.array([*plain.scales], dtype=int),
        "centre": plain.centre,
        "scale": np.array([*plain.scales.values()]),
    }
    for number, term in enumerate(design.terms[len(plain.terms) :]):
        if number == 0 and isinstance(term, GroupIntercept):
            state["grouping"] = np.array([*term.columns, term.prior_scale, term.sd, term.fixed])
            continue
        for field in fields(term)[1:]:
            state[f"term.{number}.{term.kind}.{field.name}"] = np.asarray(getattr(term, field.name))
    return state


def restore_terms(schema: Schema, state: Mapping[str, Array]) -> tuple[Term, ...]:
    terms = [*terms_of_columns(schema, state["coded_columns"], state["centre"], state["scale"])]
    if "grouping" in state:
        column, prior_scale, sd, fixed = state["grouping"].tolist()
        terms.append(GroupIntercept(schema, np.array([int(column)]), prior_scale, sd, bool(fixed)))
    stored: dict[tuple[int, str], dict[str, Array]] = {}
    for key, values in state.items():
        if key.startswith("term."):
            _, number, kind, field = key.split(".")
            stored.setdefault((int(number), kind), {})[field] = values[()]
    others = (TERM_KINDS[kind](schema, **own) for (_, kind), own in sorted(stored.items()))
    return (*terms, *others)


def terms_of_columns(
    schema: Schema, columns: Array, centre: Array, scale: Array
) -> tuple[Term, ...]:
    """From a centre for each feature, and a scale for each column, which is 0 if it is constant."""
    counts, has_levels = schema.feature_counts[columns], schema.has_levels[columns]
    starts, numeric = np.cumsum(counts) - counts, (scale > 0) & ~has_levels
    terms: list[Term] = []
    if numeric.any():
        terms.append(Numbers(schema, columns[numeric], centre[starts[numeric]], scale[numeric]))
    for at in np.flatnonzero(~numeric):
        own = schema, columns[[at]], centre[starts[at] :][: counts[at]]
        terms.append(Category(*own, scale[[at]]) if scale[at] > 0 else Constant(*own))
    return tuple(terms)
