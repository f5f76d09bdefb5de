"""The design that a formula asks for, learnt from the training rows."""

from collections.abc import Callable, Mapping, Sequence
from functools import cache, partial

from bayesclf._data.design import bases
from bayesclf._data.design.bases import MOST_DENSE_LEVELS
from bayesclf._data.design.column_offset import ColumnOffset
from bayesclf._data.design.design import Design
from bayesclf._data.design.factors import Factor
from bayesclf._data.design.group_effects import GroupEffects, PooledLevels
from bayesclf._data.design.naming import with_names
from bayesclf._data.design.smooth import Smooth
from bayesclf._data.design.term import Term
from bayesclf._data.formula.checks import usable
from bayesclf._data.formula.coding import coded_factors, uncentred
from bayesclf._data.formula.factors import standardised_factors, variable_of
from bayesclf._data.formula.fixed_terms import fixed_terms
from bayesclf._data.formula.parts import Column, Curve, Formula, Group, Interaction, Known
from bayesclf._data.formula.products import standardised_products
from bayesclf._data.sample import Sample, sample_of
from bayesclf._data.training import TrainingData


def formula_design(
    formula: Formula, training: TrainingData, *, indicator: bool, is_flat: bool, method: str
) -> Design:
    """`is_flat` says that the prior cannot settle what the rows leave open."""
    formula, sample = usable(formula, training), cache(partial(sample_of, training))
    parts = formula.parts
    columns = [column for part in parts if not isinstance(part, Curve) for column in part.columns]
    factors = standardised_factors([*dict.fromkeys(columns)], training, sample)
    groups = sum(isinstance(part, Group) for part in parts)
    # Laplace's method integrates over one sd, but not over several.
    is_sd_free = method == "mcmc" or (method == "laplace" and groups == 1)

    others: list[Term] = []
    curves = _Curves(training, sample, indicator)
    for part in parts:
        if isinstance(part, Curve):
            others += curves.new_terms(part)
        elif isinstance(part, Known):
            factor = factors[part.columns[0]]
            others.append(ColumnOffset(training.schema, factor.columns, (factor,)))
        elif isinstance(part, Group):
            others += _group_effects(part, training, sample(), factors, fixed=not is_sd_free)

    indicated = set()
    if indicator:
        has_missing = training.rows.ranges.has_missing
        indicated = {c.position for c in formula.predictors if has_missing[c.position]}
    wanted = [part for part in parts if isinstance(part, Interaction)]
    fixed = fixed_terms(training, wanted, factors, indicated - curves.indicated, is_flat=is_flat)
    return Design(training.schema, with_names([*fixed, *others]), impute=True)


class _Curves:
    """s(x, z) is s(x), s(z) and their pair, of which other parts may have given some already."""

    def __init__(self, training: TrainingData, sample: Callable[[], Sample], indicator: bool):
        self.training, self.sample, self.indicator = training, sample, indicator
        self.given: set[frozenset[Column]] = set()
        self.indicated: set[int] = set()  # the columns whose missing cells have an effect

    def new_terms(self, curve: Curve) -> list[Term]:
        terms = []
        for columns in (*((column,) for column in curve.columns), curve.columns):
            if frozenset(columns) not in self.given:
                self.given.add(frozenset(columns))
                terms.append(self._main(*columns) if len(columns) == 1 else self._pair(columns))
        return [term for term in terms if term]

    def _main(self, column: Column) -> Term | None:
        training, at = self.training, column.position
        variable = variable_of(column, training.schema)
        title = f"s({variable.label})"
        if len(training.schema.levels.get(at, ())) > MOST_DENSE_LEVELS:
            self.indicated.add(at)
            return PooledLevels.of(title, training, self.sample(), [at])
        size = bases.curve_size(training.rows.weights.sum())
        indicator = self.indicator and at not in self.indicated
        term = bases.main_effect(title, variable, self.sample(), size, indicator=indicator)
        if term and "missing" in term.scale_kinds:
            self.indicated.add(at)
        return term

    def _pair(self, columns: Sequence[Column]) -> Smooth | None:
        variables = [variable_of(column, self.training.schema) for column in columns]
        first, second = (bases.pair_margin(variable, self.sample()) for variable in variables)
        if not (first and second):
            return None
        return bases.pair(f"s({first.label}, {second.label})", first, second, self.sample())


def _group_effects(
    group: Group,
    training: TrainingData,
    sample: Sample,
    factors: Mapping[Column, Factor],
    *,
    fixed: bool,
) -> list[GroupEffects]:
    """Its term, unless it has only a slope on a column of zeros."""
    has_intercept = group.has_intercept
    coded = coded_factors(group.slopes, factors, has_intercept=has_intercept)
    # A group's coefficients have a covariance that is learnt, so centring factors gains nothing.
    by_term = [[*map(uncentred, coded[term])] for term in group.slopes]
    slopes = standardised_products(training, by_term, is_centred=has_intercept)
    if not (has_intercept or any(term.width for term in slopes)):
        return []
    grouping = [column.position for column in group.grouping.columns]
    left = " + ".join([str(int(has_intercept)), *(term.label for term in slopes)])
    title = f"({left} | {':'.join(map(training.schema.name, grouping))})"
    options = {"has_intercept": has_intercept, "fixed": fixed}
    return [GroupEffects.of(title, training, sample, grouping, slopes, **options)]
