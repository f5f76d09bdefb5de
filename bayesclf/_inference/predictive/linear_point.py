"""A point estimate's linear class scores, with the design's scaling folded into the coefficients.

The table then needs no design matrix, and is read only once, for its checks and its scores.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from bayesclf._core import blocks
from bayesclf._core.numerics import Array, log_normalise
from bayesclf._data.design.category import Category
from bayesclf._data.design.numbers import Numbers
from bayesclf._data.lazy import LazyMatrix
from bayesclf._inference.capabilities import linear_form
from bayesclf._inference.fit import Fit

# Sums of products of cells and slopes that are below this cannot overflow.
LARGEST = 1e100
# Parts of the intercept up to this size cancel to within about 1e-13. Larger ones, as from a column
# near 1e9 that varies by units, would cost digits, so then the cells are centred first.
_LARGEST_FOLDED = 200.0
_LARGEST_LOG_ODDS = 600.0  # whose odds can still be summed
_ONE_BLOCK = 500_000  # cells, which take less time than starting threads
# Up to here BLAS is quicker with a class at a time, and NumPy with a column at a time.
_FEW_CLASSES = 4
_FIRST_ROWS = 32
_LEAST_RUN = 8_192  # cells side by side, since NumPy compares shorter rows through a buffer


@dataclass(frozen=True)
class LinearPoint:
    """Its scores are log-odds against the first class."""

    slopes: Array  # (class, column) of the table
    intercepts: Array  # (class, 1)
    centre: Array | None  # (column,), unless it is folded into the intercepts
    by_level: dict[int, Array]  # (class, level), for each column of categories

    @classmethod
    def of(cls, fit: Fit) -> Self | None:
        """None unless it is a point estimate that is linear in numbers and categories."""
        design, terms = fit.design, (term for term in fit.design.terms if term.width)
        if fit.posterior.method != "point" or not all(
            isinstance(t, Numbers | Category) for t in terms
        ):
            return None
        if (form := linear_form(fit.model, fit.posterior.pooled)) is None:
            return None
        standardised, intercepts = (values[0] - values[0, 0] for values in form)
        slopes, centre = (
            np.zeros((len(intercepts), design.schema.width)),
            np.zeros(design.schema.width),
        )
        by_level: dict[int, Array] = {}
        with np.errstate(over="ignore", invalid="ignore"):
            for term, at in design.slices():
                own = term.coefficients(standardised[:, at])
                if isinstance(term, Numbers):
                    slopes[:, term.columns] += own
                    centre[term.columns] = term.centre
                else:
                    effects = (
                        np.column_stack([np.zeros(len(own)), own]) - own @ term.centre[:, None]
                    )
                    column = int(term.columns[0])
                    by_level[column] = by_level.get(column, 0.0) + effects
        if not (np.abs(slopes).max() < LARGEST and np.abs(centre).max() < LARGEST):
            return None
        if (np.abs(slopes) @ np.abs(centre)).max() > _LARGEST_FOLDED:
            return cls(slopes, intercepts[:, None], centre, by_level)
        return cls(slopes, (intercepts - slopes @ centre)[:, None], None, by_level)

    def scores(self, table: Array) -> Array:
        """(row, class), for complete rows whose cells are below `LARGEST`."""
        cells = table if self.centre is None else blocks.by_column(np.subtract, table, self.centre)
        scores = np.zeros((len(self.slopes), len(table)))
        if len(scores) <= _FEW_CLASSES:
            for k in range(1, len(scores)):
                np.matmul(cells, self.slopes[k], out=scores[k])
        else:
            np.matmul(self.slopes[1:], cells.T, out=scores[1:])
        scores[1:] += self.intercepts[1:]
        for column, effects in self.by_level.items():
            scores += effects.take(table[:, column].astype(np.intp), axis=1)
        return scores.T

    def probabilities(
        self, table: LazyMatrix, lower: Array, upper: Array, *, log: bool
    ) -> tuple[Array, bool] | None:
        """Those of a table of numbers (row, class), and whether its cells keep to these bounds.

        It gives None as soon as it meets a cell that is missing, infinite or beyond `LARGEST`.
        """
        (rows, width), classes = table.shape, len(self.slopes)
        p, has_failed, is_within = np.empty((rows, classes)), False, True
        # The ends of a whole block take less time than each column's, and do if units are alike.
        lowest, highest, first = lower.max(), upper.min(), table[:_FIRST_ROWS]
        are_alike = _lies_between(first, lowest, highest)
        run = 1 + _LEAST_RUN // width  # rows
        lowers, uppers = np.tile([lower, upper], run)

        def is_usual(block: Array) -> bool:
            if are_alike and _lies_between(block, lowest, highest):
                return True
            if not block.flags.c_contiguous:
                return _keeps_to(block, lower, upper)
            rest = len(block) % run
            if rest and not _keeps_to(block[:rest], lower, upper):
                return False
            return _keeps_to(block[rest:].reshape(-1, run * width), lowers, uppers)

        def score(at: slice) -> None:
            nonlocal has_failed, is_within
            if has_failed:
                return
            if not is_usual(block := table[at]):
                is_within = False
                if not _lies_between(block, -LARGEST, LARGEST):
                    has_failed = True
                    return
            if log:
                p[at] = log_normalise(self.scores(block))
            else:
                _normalise_into(self.scores(block).T, p[at])

        numbers = max(width, classes)
        step = max(1, rows) if rows * numbers <= _ONE_BLOCK else blocks.block_rows(rows, numbers)
        if run < step < rows:
            step -= step % run
        blocks.run(score, [slice(start, start + step) for start in range(0, rows, step)])
        return None if has_failed else (p, is_within)


def _lies_between(block: Array, lowest: float, highest: float) -> bool:
    """NaN does not."""
    return bool(block.min() >= lowest and block.max() <= highest)


def _keeps_to(cells: Array, lower: Array, upper: Array) -> bool:
    return bool((cells >= lower).all() and (cells <= upper).all())


def _normalise_into(scores: Array, p: Array) -> None:
    """From log-odds (class, row) against the first class, which it spoils, to p (row, class)."""
    if scores.max() < _LARGEST_LOG_ODDS:
        np.exp(scores[1:], out=scores[1:])
        scores[0] = 1.0
    else:
        np.exp(scores - scores.max(axis=0), out=scores)
    totals = scores.sum(axis=0)
    if len(scores) <= _FEW_CLASSES:
        for k, own in enumerate(scores):
            np.divide(own, totals, out=p[:, k])
    else:
        p[:] = np.divide(scores, totals, out=scores).T
