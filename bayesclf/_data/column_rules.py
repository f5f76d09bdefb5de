"""What a classifier asks of the reading of its training columns."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, field

from bayesclf._data.rows import Products
from bayesclf._data.source import Source
from bayesclf._data.survey import Findings, Survey

# Gives the columns that are to have levels even if they hold numbers
Categorical = Callable[[Source], Collection[int]]


@dataclass(frozen=True)
class ColumnRules:
    categorical: Categorical = lambda _: ()
    used: Callable[[Source], Collection[int] | None] = lambda _: None  # None means all
    needs_survey: bool = False
    products: Products | None = None  # that the fit will ask for, if that is known
    findings: Findings = field(default_factory=Findings)  # of that survey, once it is made

    def survey(self, source: Source) -> Survey:
        return Survey.of(source, skipped={*self.unused(source), *self.categorical(source)})

    def unused(self, source: Source) -> set[int]:
        """The columns whose cells are never looked at. A sparse matrix is taken whole."""
        used = self.used(source)
        if used is None or source.is_sparse:
            return set()
        return set(range(source.width)) - set(used)
