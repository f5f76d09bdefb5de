"""Each term's share of the log-odds of new rows."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from bayesclf._core import limits
from bayesclf._core.errors import UnavailableError
from bayesclf._core.numerics import Array, batches
from bayesclf._core.unicode import escape_surrogates
from bayesclf._data.lazy import take_rows
from bayesclf._data.source import Source
from bayesclf._inference.explanation.outcome import Outcome
from bayesclf._inference.explanation.protocol import HasAdditiveOdds, Shares, Splitter, TermName
from bayesclf._inference.fit import AnyFit
from bayesclf._inference.predictive.probabilities import checked_table, member_log_probabilities

BASELINE, REMAINDER = "baseline", "uncertainty"

_NOT_ADDITIVE = {
    "qda": "each class has its own covariance, so every pair of columns acts together",
    "robust": "a Student-t density depends on all the columns at once",
    "custom": "they come from your own code",
}


class Correction(NamedTuple):
    """A recalibration: the new log scores are intercepts + slope * the old."""

    intercepts: Array  # (class,)
    slope: float

    def times(self, values: Array | float) -> Array:
        """A class that was ruled out stays so, whatever the slope."""
        is_finite = np.isfinite(values)
        return np.where(is_finite, self.slope * np.where(is_finite, values, 0.0), values)


def check_additive(fit: AnyFit) -> None:
    member = fit.members[0]
    if not isinstance(member.model, HasAdditiveOdds) or member.settings.kind in _NOT_ADDITIVE:
        why = _NOT_ADDITIVE.get(member.settings.kind, "the columns act together")
        raise UnavailableError(
            f"The log-odds of {member.estimator} are not a sum of terms, since {why}. No column "
            "has an exact share or odds ratio. Use LogisticRegression, AdditiveClassifier, LDA or "
            "NaiveBayes, or scikit-learn's permutation_importance."
        )


class ScoredRows:
    """Rows whose log-odds are to be split. Scoring them gives the usual errors and warnings."""

    def __init__(self, fit: AnyFit, source: Source, correction: Correction | None) -> None:
        self.fit, self.source, self.correction = fit, source, correction
        self.table = checked_table(fit, source)
        self._log_p = [member_log_probabilities(m, self.table, source.index) for m in fit.members]

    @property
    def class_scores(self) -> Array:
        """(row, class), in the order of the probabilities. For more than two classes."""
        if len(self._log_p) > 1:
            return np.column_stack([sides[:, 1] for sides in self._log_p])
        if self.correction is None:
            return self._log_p[0]
        return self.correction.intercepts + self.correction.times(self._log_p[0])

    def splitter(self, outcome: Outcome) -> Splitter:
        member = self.fit.members[outcome.member]
        return member.model.splitter(member.posterior, outcome.contrast)

    def batches(
        self, outcome: Outcome, splitter: Splitter, rows: Array
    ) -> Iterator[tuple[Array, Array, Shares, Array]]:
        """Some of these rows at a time: their positions, cells, shares and remainders."""
        design = self.fit.members[outcome.member].design
        numbers = design.schema.width * len(self.fit.classes) + len(splitter.terms)
        for batch in batches(len(rows), numbers):
            at = rows[batch]
            cells = take_rows(self.table, at)
            cells = cells.toarray() if sparse.issparse(cells) else cells
            log_odds = outcome.contrast.log_odds(self._log_p[outcome.member][at])
            of_terms, baseline = splitter.split(cells, log_odds)
            with np.errstate(invalid="ignore"):
                remainder = log_odds - of_terms.sum(axis=1) - baseline
            remainder[~np.isfinite(remainder)] = 0.0  # an infinite share is the whole story
            if correction := self.correction:
                of_terms, baseline, remainder = map(
                    correction.times, (of_terms, baseline, remainder)
                )
                baseline = baseline + outcome.contrast.weights @ correction.intercepts
            yield at, cells, Shares(of_terms, baseline), remainder


def share_table(rows: ScoredRows, outcome: Outcome) -> pd.DataFrame:
    splitter, index = rows.splitter(outcome), rows.source.index
    added = [BASELINE] if splitter.is_whole else [BASELINE, REMAINDER]
    width = len(splitter.terms)
    limits.SHARES.check(len(index) * width, "The explanation")
    values = np.empty((len(index), width + len(added)))
    for at, _, shares, remainder in rows.batches(outcome, splitter, np.arange(len(index))):
        # Adding 0 makes -0.0 into 0.0.
        values[at, :width], values[at, width] = shares.of_terms + 0.0, shares.baseline
        if not splitter.is_whole:
            values[at, -1] = remainder
    return pd.DataFrame(values, index, [*_distinct(splitter.terms, added), *added], copy=False)


def _distinct(terms: list[TermName], reserved: list[str]) -> Iterator[str]:
    """A name that is taken gets back-quotes, as in a formula."""
    taken = set(reserved)
    for name, _ in terms:
        while name in taken:
            name = f"`{name}`"
        taken.add(name)
        yield escape_surrogates(name)
