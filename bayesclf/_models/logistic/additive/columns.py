"""The terms that each column of a table gets in an additive model."""

import numpy as np

from bayesclf._data.design.bases import MOST_DENSE_LEVELS, curve_size, main_effect
from bayesclf._data.design.group_effects import PooledLevels
from bayesclf._data.design.term import Term
from bayesclf._data.design.variable import DAYS_IN_A_YEAR, Variable
from bayesclf._data.sample import SAMPLE_ROWS, Sample, sample_of
from bayesclf._data.training import TrainingData

# A fit's time grows with the cube of its parameters, so a wide table has plainer curves.
_PARAMETERS_OF_CURVES = 1_200
_NUMBERS_IN_SAMPLE, _LEAST_SAMPLE_ROWS = 20_000_000, 10_000


def search_sample(training: TrainingData) -> Sample:
    """The rows on which terms are chosen. Their design matrix must fit in memory."""
    width = max(1, len(training.schema.used)) * _functions_in_a_curve(training)
    rows = np.clip(_NUMBERS_IN_SAMPLE // width, _LEAST_SAMPLE_ROWS, SAMPLE_ROWS)
    return sample_of(training, int(rows))


def variables_of(sample: Sample) -> list[Variable]:
    """Each column; and of dates, each cycle that they span and resolve."""
    schema, variables = sample.schema, []
    for column in schema.used:
        functions = [""]
        if column in schema.dates:
            days = sample.table[:, column]
            span = np.fmax.reduce(days) - np.fmin.reduce(days)
            # Within one turn, a cycle cannot be told from the trend.
            periods = {"season": DAYS_IN_A_YEAR, "weekday": 7, "hour": 1}
            functions += [name for name, period in periods.items() if span > 1.5 * period]
        variables += [Variable(schema, np.array([column]), name) for name in functions]
    return variables


def main_effects(training: TrainingData, sample: Sample) -> list[Term]:
    terms: list[Term | None] = []
    size = _functions_in_a_curve(training)
    for variable in variables_of(sample):
        if len(sample.schema.levels.get(variable.column, ())) > MOST_DENSE_LEVELS:
            terms.append(PooledLevels.of(variable.label, training, sample, [variable.column]))
        else:
            # A missing date is one fact, which the trend's term holds.
            indicator = not variable.functions
            terms.append(main_effect(variable.label, variable, sample, size, indicator=indicator))
    return [term for term in terms if term]


def _functions_in_a_curve(training: TrainingData) -> int:
    curves = max(1, len(training.schema.numeric)) * (len(training.classes) - 1)
    return int(np.clip(_PARAMETERS_OF_CURVES // curves, 1, curve_size(training.rows.weights.sum())))
