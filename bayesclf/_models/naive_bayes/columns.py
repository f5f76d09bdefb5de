"""How each column of naive Bayes gets its family. `families` is the user's setting."""

from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from bayesclf._core import blocks
from bayesclf._core.errors import InputError, quote
from bayesclf._core.numerics import Array
from bayesclf._data.design.in_place import refuse_negative_counts, refuse_other_than_binary
from bayesclf._data.lazy import LazyMatrix
from bayesclf._data.precision import without_rounding
from bayesclf._data.schema import Schema
from bayesclf._data.source import Source, refuse_sparse
from bayesclf._data.streaming.sufficient_statistics import SufficientStatistics
from bayesclf._data.training import TrainingData, column_position

FAMILIES = ("gaussian", "bernoulli", "categorical", "multinomial", "poisson")
SPARSE_FAMILIES = ("bernoulli", "multinomial", "poisson")
_CHOICES = (*FAMILIES, "")  # the last for a column whose family is left open
_COUNTS = ("poisson", "multinomial")
_FIRST_ROWS = 200


def categorical_columns(families: Any, source: Source) -> Collection[int]:
    """Those that are to have levels even if they hold numbers."""
    declared = _declared(families, source)
    if source.is_sparse:
        if not _are(declared, *SPARSE_FAMILIES).all():
            refuse_sparse(source.cells)
        return ()
    open_to_levels = _are(declared, "", "bernoulli")
    candidates = np.flatnonzero(open_to_levels & source.holds_numbers)
    categorical = np.flatnonzero(_are(declared, "categorical")).tolist()
    # The first rows clear most columns, which then need no pass of their own.
    top = source.lazy_numbers(candidates)[:_FIRST_ROWS]
    low, high = np.fmin.reduce(top), np.fmax.reduce(top)
    if not len(candidates := candidates[~((top > low) & (top < high)).any(axis=0)]):
        return {*categorical}
    values = source.lazy_numbers(candidates)
    low, high, _ = values.ranges
    varies = without_rounding(values.ranges, source.float_bits[candidates]).varies
    two_valued = varies & ~_has_third_value(values)
    # Declared 0/1 columns stay numbers, so that they can be given sparse at prediction.
    two_valued &= ~(_are(declared[candidates], "bernoulli") & (low == 0) & (high == 1))
    return {*candidates[two_valued].tolist(), *categorical}


def columns_by_family(
    families: Any, training: TrainingData, keep_constant: bool
) -> dict[str, Array]:
    """Without those that say nothing of the class, unless `keep_constant` ones of counts."""
    schema, ranges = training.schema, training.rows.ranges
    families = _declared(families, schema)
    for column, levels in schema.levels.items():
        family = _CHOICES[families[column]]
        if family == "bernoulli" and len(levels) > 2:
            fault = f"has {len(levels)} levels, so cannot be Bernoulli"
        elif family in ("gaussian", *_COUNTS):
            fault = f"holds categories, but the {family} family needs numbers"
        else:
            families[column] = _CHOICES.index("categorical")
            continue
        raise InputError(
            f"Column {quote(schema.name(column))} {fault}. Give it the family 'categorical'."
        )
    is_multinomial = _are(families, "multinomial")
    if np.count_nonzero(is_multinomial) == 1:
        raise InputError(
            "The multinomial family shares counts among columns, but has only 1 feature(s): "
            f"{schema.mention(np.flatnonzero(is_multinomial))}. Use 'poisson'."
        )
    families[_are(families, "")] = _CHOICES.index("gaussian")
    negative = np.flatnonzero(_are(families, *_COUNTS) & (ranges.low < 0))
    refuse_negative_counts(schema, training.rows.cells, training.index, negative)
    useful = np.where(is_multinomial, ranges.high > 0, ranges.varies)
    if keep_constant:
        useful |= _are(families, "bernoulli", "multinomial") & ~np.isnan(ranges.low)
    columns = {name: ((families == at) & useful).nonzero()[0] for at, name in enumerate(FAMILIES)}
    if len(columns["multinomial"]) == 1:
        columns["multinomial"] = columns["multinomial"][:0]  # its one probability is 1
    return columns


def may_become_gaussian(families: Any, training: TrainingData, column: int) -> bool:
    """Whether a column that is not Gaussian is of numbers, and only lacks more values."""
    declared = _CHOICES[_declared(families, training.schema)[column]]
    return declared in ("", "gaussian") and column not in training.types


def check_partition(families: Any, partition: TrainingData) -> None:
    schema, rows = partition.schema, partition.rows
    declared = np.where(schema.has_levels, _CHOICES.index(""), _declared(families, schema))
    counts = np.flatnonzero(_are(declared, *_COUNTS))
    refuse_negative_counts(schema, rows.cells, partition.index, counts)
    # A column that is constant here may yet turn out to have two other codes.
    binary = _are(declared, "bernoulli") & (rows.ranges.varies | rows.is_sparse)
    refuse_other_than_binary(schema, rows.cells, partition.index, np.flatnonzero(binary))


def summarise(families: Any, training: TrainingData, *, for_evidence: bool) -> SufficientStatistics:
    declared, types = _declared(families, training.schema), dict(training.types)
    for column in np.flatnonzero(_are(declared, "categorical")).tolist():
        types[column] = kind if isinstance(kind := types.get(column), tuple) else ()
    binary = np.flatnonzero(_are(declared, "bernoulli")).tolist()
    statistics = SufficientStatistics.of(replace(training, types=types), "squares", binary)
    if not for_evidence:
        return statistics
    # Only the evidence needs these, and they cost more than the fit.
    counts = (np.flatnonzero(_are(declared, family)) for family in _COUNTS)
    return replace(statistics, log_factorials=training.rows.log_factorials(*counts))


def _declared(families: Any, table: Schema | Source) -> Array:
    """Each column's family as the user gave it, by its position in `_CHOICES`."""
    if not isinstance(families, Mapping):
        return np.full(table.width, _CHOICES.index(families or ""))
    declared = np.full(table.width, _CHOICES.index(""))
    for column, family in families.items():
        at = column_position("families", column, table.names, table.width)
        declared[at] = _CHOICES.index(family)
    return declared


def _are(declared: Array, *names: str) -> Array:
    return np.array([choice in names for choice in _CHOICES]).take(declared)


def _has_third_value(table: LazyMatrix) -> Array:
    low, high, _ = table.ranges

    def between(at: slice) -> Array:
        block = table[at]
        return ((block > low) & (block < high)).any(axis=0)

    return blocks.fold(between, table.blocks, np.logical_or)
