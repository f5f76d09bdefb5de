"""The parts of a conjugate prior that the user gives by class, or in the table's units.

A given mean and variance become the column's centre and scale, so the prior keeps its usual form.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np

from bayesclf._core.errors import InputError, TooFewRowsError, did_you_mean, listing, named, quote
from bayesclf._core.numerics import Array, dependent_features
from bayesclf._data.design.invertible import InvertibleDesign
from bayesclf._data.labels import align, locate
from bayesclf._data.schema import Schema
from bayesclf.priors import NormalInverseWishart


class NotNormalError(InputError):
    """The prior has an entry for a column that the model does not take for a normal number."""

    column: int


def class_alpha(prior: NormalInverseWishart, classes: tuple[str, ...]) -> Array | None:
    """The alpha (class,) of the class prior."""
    if prior.class_prior is None:
        return None
    if not isinstance(alpha := prior.class_prior.alpha, Mapping):
        return np.full(len(classes), float(alpha))
    # Both sides are spelt as text, in which the class 1 may be "1" or "1.0".
    names = [name.removesuffix(".0") if name not in classes else name for name in alpha]
    if min(locate(classes, names)) >= 0 and len(names) > len(classes):
        absent = named("class", [name for name in names if name not in classes])
        raise TooFewRowsError(f"The prior names {absent}, which no row has. Add rows or drop it.")
    return np.array([*alpha.values()])[align(names, classes, "The prior on the class shares")]


def given_units(
    prior: NormalInverseWishart, design: InvertibleDesign
) -> tuple[InvertibleDesign, Array | None]:
    """The design that the given means and variances make, and any given correlations (1, d, d)."""
    schema, columns = design.schema, np.array([*design.scales])
    means = _by_position("mean", prior.mean, schema, columns)
    variances = _by_position("covariance", prior.covariance, schema, columns)
    if not any(isinstance(entry, tuple | dict) for entry in variances.values()):
        return design.with_units(means, {c: v**0.5 for c, v in variances.items()}), None
    named_columns, matrix = _matrix(variances, schema, columns)
    sds = np.sqrt(matrix.diagonal())
    design = design.with_units(means, dict(zip(named_columns, sds, strict=True)))
    varying = np.isin(named_columns, design.varying)
    at, correlations = design.only(named_columns[varying])[1], np.eye(design.width)
    correlations[np.ix_(at, at)] = (matrix / np.outer(sds, sds))[np.ix_(varying, varying)]
    return design, correlations[None]


def _by_position(name: str, given: Any, schema: Schema, columns: Array) -> dict[int, Any]:
    known = {schema.name(column): column for column in range(schema.width)}
    if isinstance(given, tuple):
        if len(given) != schema.width:
            raise InputError(
                f"The prior's {name} has {len(given)} entries, but X has {schema.width} columns. "
                "Give one for each, or give them by name."
            )
        given = dict(zip(known, given, strict=True))
    for key in given or ():
        if key not in known:
            raise InputError(
                f"The prior's {name} names {quote(key)}, which X lacks. Use one of "
                f"{listing(known)}.{did_you_mean(key, known)}"
            )
        if known[key] in schema.levels or known[key] not in columns:
            error = NotNormalError(
                f"The prior's {name} has an entry for column {quote(key)}, which is not modelled "
                "as a normal number. Give the others by name."
            )
            error.column = known[key]
            raise error
    return {known[key]: value for key, value in (given or {}).items()}


def _matrix(rows: dict[int, Any], schema: Schema, columns: Array) -> tuple[Array, Array]:
    order = sorted(rows)
    entries = [
        _by_position("covariance", rows[c], schema, columns) if np.iterable(rows[c]) else {}
        for c in order
    ]
    if all(sorted(row) == order for row in entries):
        matrix = np.array([[row[column] for column in order] for row in entries])
        symmetric = np.allclose(matrix, matrix.T, rtol=1e-9, atol=0)
        if symmetric and (matrix.diagonal() > 0).all() and not len(dependent_features(matrix)):
            return np.array(order), matrix
    raise InputError(
        "The prior's covariance is no covariance matrix. Give a square, symmetric, positive "
        "definite one, or only the variances."
    )
