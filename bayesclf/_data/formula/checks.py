"""Holding a formula to what the columns turn out to contain."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from bayesclf._core.errors import quote, warn
from bayesclf._core.numerics import Array
from bayesclf._data.design.cell_checks import refuse_undefined
from bayesclf._data.design.scaling import check_cells
from bayesclf._data.formula.factors import variable_of
from bayesclf._data.formula.parts import Column, Curve, Formula, Group, Interaction, Known, Part
from bayesclf._data.lazy import Ranges
from bayesclf._data.sample import sample_of
from bayesclf._data.schema import Schema
from bayesclf._data.training import TrainingData

NO_GROUP = "names no group. Give such rows a group, perhaps each its own, or leave them out."
_ROWS_TO_COMPARE = 2_000


def check_rows(formula: Formula, training: TrainingData, missing: str) -> None:
    """For all the rows, or a partition of them."""
    schema, table = training.schema, training.rows.cells
    # A column that is empty here may be so throughout, and is then left out.
    is_filled = ~np.isnan(training.rows.ranges.low)
    predictors = [column for column in formula.predictors if is_filled[column.position]]
    offsets = [part.columns[0] for part in formula.parts if isinstance(part, Known)]
    categorical = formula.categorical
    for column in predictors:
        _check_type(column, training, column in offsets, column.position in categorical)
    check_cells(training, _positions(predictors), missing)
    if missing == "error":
        groupings = _positions(formula.groupings)
        schema.refuse_cells(table, np.isnan, training.index, NO_GROUP, groupings)
    refuse_undefined([variable_of(column, schema) for column in predictors], table, training.index)


def usable(formula: Formula, training: TrainingData) -> Formula:
    """Without the ignored columns that "." took in, and with no curve through a constant."""
    schema, ranges = training.schema, training.rows.ranges
    for column in (*formula.predictors, *formula.groupings):
        if np.isnan(ranges.low[column.position]) and not column.is_from_dot:
            raise column.place.error(
                f"The formula names {schema.mention([column.position])}, which is empty or looks "
                "like an identifier. Leave it out, or to use its values write C(x) or (1 | x)."
            )

    return replace(formula, parts=_simplified(formula.parts, ranges))


def warn_of_target_in_dot(formula: Formula, training: TrainingData, name_of_y: str | None) -> None:
    """The target is known by its name, or else by having one value for each class."""
    from_dot = _positions(column for column in formula.predictors if column.is_from_dot)
    if not len(from_dot):
        return
    sample, classes = sample_of(training, _ROWS_TO_COMPARE), len(training.classes)
    _, firsts, which = np.unique(sample.rows.y, return_index=True, return_inverse=True)
    for column in from_dot:
        name, cells = training.schema.name(column), sample.table[:, column]
        by_class = cells[firsts]
        if name == name_of_y:
            reason = "has the name of y"
        elif (cells == by_class[which]).all() and len(np.unique(by_class)) == classes:
            reason = "has one value for each class"
        else:
            continue
        warn(
            f'The formula\'s "." takes in column {quote(name)}, which {reason}, so looks like the '
            f'target. Drop it from X, or write ". - `{name}`".'
        )


def check_target(formula: Formula, schema: Schema, name_of_y: str | None) -> None:
    """The name before "~" may be any, unless it is a column that y is known not to be."""
    if not (formula.target and name_of_y):
        return
    target = formula.target.name
    if target != name_of_y and target in (schema.names or ()):
        raise formula.target.error(
            f"The formula's target is the column {quote(target)}, but y is {quote(name_of_y)}. "
            "Pass that column as y, or leave out what stands before ~."
        )


def _simplified(parts: Iterable[Part], ranges: Ranges) -> tuple:
    varies = ranges.varies

    def as_read(column: Column) -> Column:
        # The table holds a column in one way only, so C(x) is now just x.
        column = replace(column, is_categorical=False)
        if varies[column.position]:
            return column
        return replace(column, basis="", size=0, knots=())

    kept: list[Part] = []
    for part in parts:
        if isinstance(part, Group):
            grouping = Interaction.of(*map(as_read, part.grouping.columns))
            kept.append(Group(part.has_intercept, _simplified(part.slopes, ranges), grouping))
        elif isinstance(part, Curve):
            kept.append(Curve(tuple(map(as_read, part.columns))))
        elif isinstance(part, Known):
            kept.append(part)
        elif not np.isnan(ranges.low[_positions(part.columns)]).any():
            kept.append(Interaction.of(*map(as_read, part.columns)))
    return tuple(dict.fromkeys(kept))


def _check_type(
    column: Column, training: TrainingData, is_offset: bool, is_made_categorical: bool
) -> None:
    if column.is_categorical or column.position not in training.schema.levels:
        return
    name, kind = quote(training.schema.name(column.position)), training.types.get(column.position)
    needs_number = is_offset or not column.is_bare
    if is_made_categorical and (kind is None or (kind == "boolean" and needs_number)):
        raise column.place.error(
            f"The formula uses column {name} both as a number and as categories or groups. Copy "
            "it to a second column of X and use one for each, or write C(x) throughout."
        )
    if needs_number:
        raise column.place.error(
            f"The formula needs numbers here, but column {name} holds categories. Use it as it "
            "is, or convert it with pandas.to_numeric."
        )


def _positions(columns: Iterable[Column]) -> Array:
    return np.unique([column.position for column in columns]).astype(int)
