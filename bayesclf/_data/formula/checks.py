"""Holding a formula to what the columns turn out to contain."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from bayesclf._core.errors import quote, warn
from bayesclf._data.design.cell_checks import refuse_undefined
from bayesclf._data.design.scaling import check_cells
from bayesclf._data.formula.factors import variable_of
from bayesclf._data.formula.parts import Column, Formula, Group, Interaction, Known, Part
from bayesclf._data.sample import sample_of
from bayesclf._data.training import TrainingData

NO_GROUP = "names no group. Give such rows a group, perhaps each its own, or leave them out."
_ROWS_TO_COMPARE = 2_000


def check_rows(formula: Formula, training: TrainingData, missing: str) -> None:
    """What any partition of the rows can show."""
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

    def simplified(terms: Iterable[Part]) -> tuple:
        kept: list[Part] = []
        for term in terms:
            if isinstance(term, Group):
                kept.append(replace(term, slopes=simplified(term.slopes)))
            elif not isinstance(term, Interaction):
                kept.append(term)
            elif not np.isnan(ranges.low[_positions(term.columns)]).any():
                kept.append(Interaction.of(*map(straight_if_constant, term.columns)))
        return tuple(dict.fromkeys(kept))

    def straight_if_constant(column: Column) -> Column:
        if ranges.varies[column.position]:
            return column
        return replace(column, basis="", size=0, knots=())

    return replace(formula, parts=simplified(formula.parts))


def warn_of_target_in_dot(formula: Formula, training: TrainingData) -> None:
    """The labels, under any name and coding, are a column with one value for each class."""
    from_dot = _positions(column for column in formula.predictors if column.is_from_dot)
    if not len(from_dot):
        return
    sample, classes = sample_of(training, _ROWS_TO_COMPARE), len(training.classes)
    firsts = np.unique(sample.rows.y, return_index=True, return_inverse=True)[1:]
    by_class = sample.table[firsts[0]]
    for column in from_dot:
        is_by_class = (sample.table[:, column] == by_class[firsts[1], column]).all()
        if is_by_class and len(np.unique(by_class[:, column])) == classes:
            name = training.schema.name(column)
            warn(
                f'The formula\'s "." takes in column {quote(name)}, which has one value for each '
                f'class, so looks like the target. Drop it from X, or write ". - `{name}`".'
            )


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


def _positions(columns: Iterable[Column]) -> np.ndarray:
    return np.unique([column.position for column in columns]).astype(int)
