"""What a classifier asks of the reading of its training columns."""

from collections.abc import Callable, Collection
from dataclasses import dataclass

from bayesclf._data.source import Source

# Gives the columns that are to have levels even if they hold numbers
Categorical = Callable[[Source], Collection[int]]


@dataclass(frozen=True)
class ColumnRules:
    categorical: Categorical = lambda _: ()
    used: Callable[[Source], Collection[int] | None] = lambda _: None  # None means all
    reads_dates: bool = False

    def unused(self, source: Source) -> set[int]:
        """The columns whose cells are never looked at. A sparse matrix is taken whole."""
        used = self.used(source)
        if used is None or source.is_sparse:
            return set()
        return set(range(source.width)) - set(used)
