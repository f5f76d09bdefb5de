"""What a model provides if its log-odds are a sum of terms."""

from collections.abc import Callable, Iterable
from typing import NamedTuple, Protocol, runtime_checkable

import numpy as np

from bayesclf._core.numerics import Array, log_sum_exp
from bayesclf._data.schema import Schema
from bayesclf._data.streaming.sufficient_statistics import SufficientStatistics
from bayesclf._inference.posterior import Posterior
from bayesclf._inference.protocol import Parameters


class Contrast(NamedTuple):
    """The log-odds of some classes against others."""

    weights: Array  # (class,): they sum to 1 on the one side and to -1 on the other
    # Whether a side's probabilities are added up. Otherwise their logarithms are averaged.
    is_pooled: bool = False

    @property
    def classes(self) -> Array:
        """Those on either side."""
        return np.flatnonzero(self.weights)

    def of_scores(self, scores: Array) -> Array:
        """From the log scores (..., class) of `classes`. NaN if both sides are ruled out."""
        with np.errstate(invalid="ignore"):
            return (scores * self.weights[self.classes]).sum(axis=-1)

    def log_odds(self, log_p: Array) -> Array:
        """From log probabilities (row, class)."""
        if not self.is_pooled:
            return self.of_scores(log_p[:, self.classes])
        above, below = log_p[:, self.weights > 0], log_p[:, self.weights < 0]
        return log_sum_exp(above, axis=1) - log_sum_exp(below, axis=1)


class TermName(NamedTuple):
    name: str
    columns: tuple[int, ...]  # those of the table that it reads


class Shares(NamedTuple):
    of_terms: Array  # (row, term)
    baseline: Array | float  # (row,)


class Splitter(NamedTuple):
    terms: list[TermName]
    split: Callable[[Array, Array], Shares]  # from some rows of a dense table, and their log-odds
    is_whole: bool  # False if averaging over a posterior leaves a remainder


@runtime_checkable
class HasAdditiveOdds(Protocol):
    def splitter(self, posterior: Posterior, contrast: Contrast) -> Splitter: ...


class Slopes(NamedTuple):
    """Those of some log-odds, on the standardised features."""

    draws: Array  # (draw, feature)
    root: Array | None = None  # of a point estimate: R (any, feature), whose R'R is its covariance
    no_root_because: str = ""  # a clause and a remedy, if a point estimate has none


@runtime_checkable
class HasSlopes(Protocol):
    def slopes(
        self, posterior: Posterior, contrast: Contrast, statistics: SufficientStatistics | None
    ) -> Slopes:
        """`statistics` are those of the training rows, if the fit kept any."""


def column_names(schema: Schema, columns: Iterable[int]) -> list[TermName]:
    return [TermName(schema.name(column), (int(column),)) for column in columns]


def mean_parameters(posterior: Posterior) -> Parameters:
    return {name: draws.mean(axis=0) for name, draws in posterior.pooled.items()}
