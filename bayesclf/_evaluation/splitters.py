"""Two splitters in scikit-learn's manner, which make fewer folds if the groups are few."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
import pandas as pd
from sklearn.model_selection import GroupKFold

from bayesclf._core.errors import InputError
from bayesclf._core.numerics import Array
from bayesclf._evaluation.periods import period_ranks


@dataclass(frozen=True)
class NamedSplitter:
    folds: int  # the most that it makes

    kind: ClassVar[str]  # as `cv` names it
    title: ClassVar[str]

    def split(self, X: Any, y: Any = None, groups: Any = None) -> Iterator[tuple[Array, Array]]:
        """The positions of the training rows and of the test rows, for each fold."""
        if groups is None:
            raise InputError(
                f'cv="{self.kind}" needs to know the group or period of each row. Give groups too.'
            )
        return self._split(y, groups)

    def get_n_splits(self, X: Any = None, y: Any = None, groups: Any = None) -> int:
        return sum(1 for _ in self.split(X, y, groups))

    def _split(self, y: Any, groups: Any) -> Iterator[tuple[Array, Array]]:
        raise NotImplementedError


class WholeGroups(NamedSplitter):
    """Each group is held out once, with all its rows."""

    kind, title = "groups", "GroupKFold"

    def _split(self, y: Any, groups: Any) -> Iterator[tuple[Array, Array]]:
        codes, distinct = pd.factorize(np.ravel(groups), sort=True)
        if len(distinct) < 2:
            raise InputError(
                "All the rows are in one group, so none can be held out. Give rows of two groups "
                "or more."
            )
        return GroupKFold(min(self.folds, len(distinct))).split(codes, groups=codes)


class LaterPeriods(NamedSplitter):
    """Blocks of whole periods, of about equal size. Each is predicted from all those before it."""

    kind, title = "later", "later periods"

    def _split(self, y: Any, groups: Any) -> Iterator[tuple[Array, Array]]:
        ranks = period_ranks(groups)
        if ranks.max() == 0:
            raise InputError(
                "All the rows are of one period, so none is later than another. Give rows of two "
                "periods or more."
            )
        starts = self._starts(np.bincount(ranks))
        if y is not None:
            # A fit can predict only the classes that it has seen, so testing waits for them all.
            complete = pd.Series(ranks).groupby(np.ravel(y)).min().max()
            if complete < starts[-1]:
                starts = starts[starts > complete]
        for start, stop in zip(starts, [*starts[1:], np.inf], strict=True):
            yield np.flatnonzero(ranks < start), np.flatnonzero((ranks >= start) & (ranks < stop))

    def _starts(self, sizes: Array) -> Array:
        """The first period of each block but the earliest, from the periods' numbers of rows."""
        if len(sizes) <= self.folds + 1:
            return np.arange(1, len(sizes))
        rows_before = np.cumsum(sizes)[:-1]
        wanted = sizes.sum() * np.arange(1, self.folds + 1) / (self.folds + 1)
        return np.unique([1 + np.abs(rows_before - rows).argmin() for rows in wanted])
