"""A design as named arrays, and back. docs/reference/file-format.md defines them."""

from collections.abc import Mapping
from dataclasses import fields
from typing import Any, get_origin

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
        state |= _term_state(term, f"term.{number}")
    return state


def _term_state(term: Term, place: str) -> dict[str, Array]:
    state: dict[str, Array] = {}
    for field in fields(term)[1:]:
        key, value = f"{place}.{term.kind}.{field.name}", getattr(term, field.name)
        if isinstance(value, tuple):
            for number, inner in enumerate(value):
                state |= _term_state(inner, f"{key}.{number}")
        elif isinstance(value, str):
            state[key] = np.frombuffer(value.encode(errors="surrogatepass"), dtype=np.uint8)
        else:
            state[key] = np.asarray(value)
    return state


def restore_terms(schema: Schema, state: Mapping[str, Array]) -> tuple[Term, ...]:
    terms = [*terms_of_columns(schema, state["coded_columns"], state["centre"], state["scale"])]
    if "grouping" in state:
        column, prior_scale, sd, fixed = state["grouping"].tolist()
        terms.append(GroupIntercept(schema, np.array([int(column)]), prior_scale, sd, bool(fixed)))
    return (*terms, *_restore_each(schema, _under(state, "term")))


def _restore_each(schema: Schema, state: Mapping[str, Array]) -> tuple[Term, ...]:
    """From keys that start with a term's number and kind."""
    terms = []
    for number, kind in sorted({(int(key.split(".")[0]), key.split(".")[1]) for key in state}):
        stored, arguments = _under(state, f"{number}.{kind}"), dict[str, Any]()
        for field in fields(TERM_KINDS[kind])[1:]:
            if get_origin(field.type) is tuple:
                arguments[field.name] = _restore_each(schema, _under(stored, field.name))
            elif field.type is str:
                arguments[field.name] = stored[field.name].tobytes().decode(errors="surrogatepass")
            else:
                arguments[field.name] = stored[field.name][()]
        terms.append(TERM_KINDS[kind](schema, **arguments))
    return tuple(terms)


def _under(state: Mapping[str, Array], place: str) -> dict[str, Array]:
    prefix = f"{place}."
    return {key.removeprefix(prefix): state[key] for key in state if key.startswith(prefix)}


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
