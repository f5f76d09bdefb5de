"""The largest shares of each row's log-odds, in words."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from bayesclf._core import limits
from bayesclf._core.numerics import Array
from bayesclf._core.unicode import escape_surrogates
from bayesclf._data.labels import label_to_str
from bayesclf._data.schema import is_unseen
from bayesclf._inference.explanation.outcome import Outcome, outcome_of
from bayesclf._inference.explanation.protocol import TermName
from bayesclf._inference.explanation.shares import ScoredRows

_ROUNDING = 1e-12  # a smaller share is no reason


def reason_table(rows: ScoredRows, count: int, outcome: Outcome | None) -> pd.DataFrame:
    """Without an outcome, each row's is its likeliest class against the next."""
    index = rows.source.index
    limits.REASONS.check(max(1, len(index)) * count, "The result")
    texts, cells = np.full((len(index), count), "", dtype=object), _CellTexts(rows)
    groups = [(outcome, np.arange(len(index)))] if outcome else _by_likeliest(rows)
    for own, chosen in groups:
        splitter = rows.splitter(own)
        for at, table, (shares, _), _ in rows.batches(own, splitter, chosen):
            for row, rank, term in zip(*_largest(shares, count), strict=True):
                subject = cells.subject(splitter.terms[term], table[row], at[row])
                texts[at[row], rank] = _sentence(subject, shares[row, term], own.name)
    names = [f"reason_{number + 1}" for number in range(count)]
    return pd.DataFrame(texts, index, names).astype(str)


def _by_likeliest(rows: ScoredRows) -> Iterator[tuple[Outcome, Array]]:
    # A tie goes to the last class, as in `predict`.
    pairs = np.argsort(rows.class_scores, axis=1, kind="stable")[:, -2:]
    for second, first in np.unique(pairs, axis=0).tolist():
        chosen = np.flatnonzero((pairs == (second, first)).all(axis=1))
        yield outcome_of(rows.fit, first, second), chosen


def _largest(shares: Array, count: int) -> tuple[list[int], list[int], list[int]]:
    """The row, the rank and the term of each reason."""
    sizes = np.nan_to_num(abs(shares))
    terms = np.argsort(-sizes, axis=1, kind="stable")[:, :count]
    row, rank = np.nonzero(np.take_along_axis(sizes, terms, axis=1) > _ROUNDING)
    return row.tolist(), rank.tolist(), terms[row, rank].tolist()


def _sentence(subject: str, share: float, outcome: str) -> str:
    verb = "raises" if share > 0 else "lowers"
    size = f"{share:+.2f}" if 0.005 <= abs(share) < 1e6 else f"{share:+.1g}"
    return escape_surrogates(f"{subject} {verb} the odds of {outcome} ({size})")


class _CellTexts:
    """Cells as the user knows them."""

    def __init__(self, rows: ScoredRows) -> None:
        self.schema, self.source = rows.fit.design.schema, rows.source
        self.positions = self.schema.positions(rows.source, rows.fit.estimator)

    def subject(self, term: TermName, cells: Array, row: int) -> str:
        """Such as "age = 50", or "age:sex (age = 50, sex = F)"."""
        names = [self.schema.name(column) for column in term.columns]
        values = [self._value(column, cells[column], row) for column in term.columns]
        text = ", ".join(f"{name} = {value}" for name, value in zip(names, values, strict=True))
        return text if names == [term.name] else f"{term.name} ({text})"

    def _value(self, column: int, cell: float, row: int) -> str:
        levels = self.schema.levels.get(column)
        if cell == cell:  # not NaN, and far quicker than NumPy's test
            if levels:
                return label_to_str(levels[int(cell)])
            # An amount such as 1250000 is no clearer as 1.25e+06.
            return self.schema.value_to_str(column, cell, digits=6 if abs(cell) < 1e6 else 12)
        if levels and is_unseen(np.asarray(cell)):
            return f"{label_to_str(self.source.cells.iat[row, self.positions[column]])} (new)"
        return "(empty)"
