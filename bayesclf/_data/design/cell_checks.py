"""What a formula's terms cannot do with some cells: take their log, or estimate their effect."""

from collections.abc import Iterable, Iterator
from dataclasses import fields
from functools import partial

import numpy as np
import pandas as pd

from bayesclf._core.errors import quote, warn
from bayesclf._core.numerics import Array, Matrix
from bayesclf._data.design.product import Product
from bayesclf._data.design.term import Term
from bayesclf._data.design.variable import Variable
from bayesclf._data.labels import name_rows
from bayesclf._data.lazy import column_ranges, mapped, materialise

_DOMAINS = {"log": "above 0", "log1p": "above -1", "sqrt": "of 0 or more"}


def variables_in(terms: Iterable[Term]) -> Iterator[Variable]:
    for term in terms:
        if isinstance(term, Variable):
            yield term
        for field in fields(term):
            if isinstance(inner := getattr(term, field.name), tuple):
                yield from variables_in(inner)


def refuse_undefined(variables: Iterable[Variable], table: Matrix, index: pd.Index) -> None:
    for variable in variables:
        limited = [name for name in variable.functions.split() if name in _DOMAINS]
        # These functions all rise, so the least value is the first to fail.
        if limited and _is_undefined(variable, column_ranges(table).low[None])[0, variable.column]:
            needs = ", and ".join(f"{name} needs numbers {_DOMAINS[name]}" for name in limited)
            fault = (
                f"has a value for which {variable.label} is undefined: {needs}. Correct it, mark "
                "it as missing, or use another function."
            )
            marks = mapped(table, partial(_is_undefined, variable), table.shape[1])
            variable.schema.refuse_cells(marks, lambda own: own > 0, index, fault, variable.columns)


def warn_of_empty_cells(terms: Iterable[Term], table: Matrix, index: pd.Index) -> None:
    for term in terms:
        if isinstance(term, Product) and len(term.empty_cells):
            at = term.categories
            levels = materialise(mapped(table, partial(np.take, indices=at, axis=1), len(at)))
            empty = pd.MultiIndex.from_arrays(term.empty_cells.T.astype(float))
            if (rows := pd.MultiIndex.from_arrays(levels.T).isin(empty)).any():
                warn(
                    f"No training row has the levels that {quote(term.label)} has in "
                    f"{name_rows(index, rows)}, so a fit without a prior cannot estimate their "
                    "probabilities, and these are arbitrary. Use the default method and prior."
                )


def _is_undefined(variable: Variable, block: Array) -> Array:
    """Marks (row, column), which are all in the variable's own column."""
    marks, cells = np.zeros(block.shape), block[:, variable.column]
    with np.errstate(divide="ignore", invalid="ignore"):
        marks[:, variable.column] = ~np.isfinite(variable.values(block)) & ~np.isnan(cells)
    return marks
