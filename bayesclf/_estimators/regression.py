"""What logistic and ordinal regression share: their checks, and the design that they ask for."""

from collections.abc import Collection
from dataclasses import replace
from typing import Any

import numpy as np

from bayesclf._core.errors import InputError, quote
from bayesclf._core.numerics import Array
from bayesclf._data.design.design import NEEDS_DENSE, Design
from bayesclf._data.design.scaling import check_cells, imputing_design
from bayesclf._data.formula.checks import check_rows, check_target, warn_of_target_in_dot
from bayesclf._data.formula.design import formula_design
from bayesclf._data.formula.fixed_terms import with_indicators
from bayesclf._data.formula.parts import Formula
from bayesclf._data.schema import Schema
from bayesclf._data.source import Source
from bayesclf._data.streaming.sufficient_statistics import SufficientStatistics
from bayesclf._data.training import TrainingData
from bayesclf._estimators import settings
from bayesclf._inference.fit import Settings
from bayesclf._models.logistic.priors import laplace
from bayesclf.priors import Horseshoe, Jeffreys, Laplace

MISSING_POLICIES = ("error", "impute", "indicator")


class RegressionMixin:
    """The hooks of a `Classifier` that has a formula."""

    _missing_policies = MISSING_POLICIES

    missing: str
    method: str
    prior: Any
    engine: str
    formula: str | None = None  # which a subclass, or a pickle, from before formulas lacks

    def _check_settings(self) -> None:
        settings.check_common_settings(self)
        if not isinstance(self.formula, str | None):
            raise InputError(
                f'formula={quote(self.formula)} cannot be used. Give text, such as "age + sex".'
            )
        if isinstance(self.prior, Laplace):
            laplace.check_method(self.method, self.engine)
        if isinstance(self.prior, Horseshoe) and self.method != "mcmc":
            raise InputError(
                "The horseshoe's density is infinite at zero, so it has no useful mode and no "
                'Laplace approximation. Use method="mcmc".'
            )

    def _used_columns(self, source: Source) -> Collection[int] | None:
        formula = self._parsed(source)
        return formula.used if formula else None

    def _categorical_columns(self, source: Source) -> Collection[int]:
        if self.formula is not None and source.is_sparse:
            raise InputError(NEEDS_DENSE)
        formula = self._parsed(source)
        return formula.categorical if formula else ()

    def _read(self, X: Any, y: Any, sample_weight: Any, given: Settings) -> TrainingData:
        training = super()._read(X, y, sample_weight, given)  # type: ignore[misc]
        if formula := self._parsed(training.schema):
            self._check_formula(formula, training)
            name = getattr(y, "name", None)
            name = name if isinstance(name, str) else None
            check_target(formula, training.schema, name)
            check_rows(formula, training, self.missing)
            warn_of_target_in_dot(formula, training, name)
        return training

    def _check_formula(self, formula: Formula, training: TrainingData) -> None:
        """Refuse any term that does not suit these classes."""

    def _design(self, training: TrainingData, prior: Any) -> Design:
        if not (formula := self._parsed(training.schema)):
            return design_of_columns(training, training.schema.used, self.missing, prior)
        indicator, is_flat = self.missing == "indicator", _is_flat(prior)
        return formula_design(
            formula, training, indicator=indicator, is_flat=is_flat, method=self.method
        )

    def _summarise(self, training: TrainingData) -> SufficientStatistics:
        if formula := self._parsed(training.schema):
            check_rows(formula, training, self.missing)
            # As if they were of the type "category", so that every partition keeps their levels
            types = dict(training.types)
            for column in formula.categorical:
                if not isinstance(types.get(column), tuple):
                    types[column] = ()
            return SufficientStatistics.of(replace(training, types=types), "squares")
        # A column that is empty here may be so throughout, and is then left out.
        filled = np.flatnonzero(~np.isnan(training.rows.ranges.low))
        check_cells(training, filled, self.missing)
        return SufficientStatistics.of(training, "squares")

    def _parsed(self, columns: Source | Schema) -> Formula | None:
        if self.formula is None:
            return None
        # The parser's library is slow to import, and predictions do without it.
        from bayesclf._data.formula.parser import parse

        return parse(self.formula, columns.names or tuple(f"x{j}" for j in range(columns.width)))


def design_of_columns(training: TrainingData, columns: Array, missing: str, prior: Any) -> Design:
    """A term for each of these, and any indicators of their missing cells."""
    design, ranges = imputing_design(training, columns, missing), training.rows.ranges
    if missing != "indicator":
        return design
    indicated = columns[ranges.has_missing[columns] & ~np.isnan(ranges.low[columns])]
    if not len(indicated):
        return design
    if training.rows.is_sparse:
        raise InputError(NEEDS_DENSE)
    terms = with_indicators(training, design.fixed, indicated, is_flat=_is_flat(prior))
    return replace(design, terms=tuple(terms))


def _is_flat(prior: Any) -> bool:
    """Whether it leaves open whatever the rows do."""
    return prior is None or isinstance(prior, Jeffreys)
