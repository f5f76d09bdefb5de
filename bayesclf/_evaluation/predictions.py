"""What a classifier predicted for rows that it had not seen."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from bayesclf._core.numerics import Array


class Predictions(NamedTuple):
    """One for each time that a row was tested, which some splitters do repeatedly."""

    log_p: Array  # (prediction, class)
    rows: Array  # (prediction,): the position among the scored rows

    @property
    def shares(self) -> Array:
        """Each prediction's part of its row, so that no row counts for more by being repeated."""
        return 1 / np.bincount(self.rows)[self.rows]

    def by_row(self, scores: Array) -> Array:
        """Each row's mean of the scores of its predictions."""
        return np.bincount(self.rows, scores * self.shares)

    def log_scores(self, truth: Array) -> Array:
        """Each prediction's log probability of the true class, which `truth` gives by row."""
        return self.log_p[np.arange(len(self.rows)), truth[self.rows]]


@dataclass(frozen=True)
class OutOfSample:
    """Results for the scored rows: those of positive weight that some split tests."""

    classes: Array
    log_p: Array  # (row, class); of the mean probabilities, where a row has several predictions
    scheme: str
    pareto_k: Array | float = np.nan
    refitted: Array | bool = False
    by_split: Predictions | None = None
    fault: str | None = None  # of the draws of the splits' own fits

    @classmethod
    def of_predictions(cls, classes: Array, log_p: Array, rows: Array, scheme: str) -> Self:
        each = Predictions(log_p, rows)
        mean = np.full((rows.max() + 1, len(classes)), -np.inf)
        np.logaddexp.at(mean, rows, log_p + np.log(each.shares)[:, None])
        return cls(classes, mean, scheme, by_split=each)

    @property
    def predictions(self) -> Predictions:
        """Scores come from these. Mean probabilities would be those of a better, mixed model."""
        return self.by_split or Predictions(self.log_p, np.arange(len(self.log_p)))
