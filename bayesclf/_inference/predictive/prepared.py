"""A fit that is ready to predict: what does not depend on the new rows is worked out once.

There are two shortcuts, for rows that call for no error and no imputation. A few rows are read
without pandas, and many rows of numbers are scored by a `LinearPoint`. Any others go the plain way,
which alone words the errors and warnings about cells.
"""

from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from bayesclf._core.numerics import Array, Matrix, log_normalise, normalise
from bayesclf._data.design.design import CheckingEncoder
from bayesclf._data.few_rows import FewRowsReader, default_index
from bayesclf._data.lazy import LazyMatrix, Ranges
from bayesclf._data.source import Source, as_source
from bayesclf._inference.capabilities import HasUserCode
from bayesclf._inference.fit import Fit
from bayesclf._inference.posterior import parameter_count
from bayesclf._inference.predictive.extrapolation import UsualCells, is_gathering
from bayesclf._inference.predictive.linear_point import LARGEST, LinearPoint
from bayesclf._inference.predictive.probabilities import (
    MeanScorer,
    checked_table,
    class_probabilities,
)

# A scorer holds a few copies of the parameters, so that of a larger posterior is not kept.
_MOST_KEPT_NUMBERS = 1_000_000
_FIRST_ROWS = 32  # which mostly show that no column is in too large a unit


class PreparedFit:
    """It uses neither the fit's labels nor its setting for missing cells, which may yet change.

    Threads may share it: its parts never change, and at worst two of them both make one.
    """

    def __init__(self, fit: Fit) -> None:
        self.fit = fit

    def __reduce__(self) -> tuple[Any, ...]:
        """As None, should a user's subclass pickle all its attributes."""
        return type(None), ()

    def probabilities(
        self, X: Any, current_fit: Callable[[], Fit], *, log: bool
    ) -> tuple[Array, pd.Index]:
        """Probabilities (row, class) or their logarithms, and the index of the rows."""
        # Rows that come a part at a time must all be seen by the one warning at the end.
        may_cut_short = not is_gathering()
        if may_cut_short and (found := self._of_few_rows(X, log) or self._of_array(X, log)):
            return found
        source = as_source(X)
        if may_cut_short and type(X) is not np.ndarray and (found := self._of_frame(source, log)):
            return found
        x = self.fit.design.matrix(checked_table(current_fit(), source), source.index)
        return self._of_matrix(x, source.index, log), source.index

    def _of_matrix(self, x: Matrix, index: pd.Index, log: bool) -> Array:
        scores = (self._kept_scorer or self._new_scorer())(x, index)[0]
        return class_probabilities(scores, self.fit.class_proportions, index, log=log)

    def _of_few_rows(self, X: Any, log: bool) -> tuple[Array, pd.Index] | None:
        if (read := self._reader.read(X)) is None or not self._usual.hold(read[0]):
            return None
        table, index = read
        if self._linear:
            scores = self._linear.scores(table)
            return np.ascontiguousarray(log_normalise(scores) if log else normalise(scores)), index
        if self._encoder is None:
            return None
        return self._of_matrix(self._encoder(table, index), index, log), index

    def _of_array(self, X: Any, log: bool) -> tuple[Array, pd.Index] | None:
        if type(X) is not np.ndarray or X.dtype.kind not in "biuf":
            return None
        if X.shape[1:] != (self.fit.design.schema.width,) or not self._takes_numbers(len(X)):
            return None
        return self._of_numbers(LazyMatrix.of(X), X, default_index(len(X)), log)

    def _of_frame(self, source: Source, log: bool) -> tuple[Array, pd.Index] | None:
        if source.is_sparse or not self._takes_numbers(len(source.index)):
            return None
        positions = self.fit.design.schema.positions(source, self.fit.estimator)
        if not source.holds_numbers[positions].all():
            return None
        return self._of_numbers(source.lazy_numbers(positions), source, source.index, log)

    def _takes_numbers(self, rows: int) -> bool:
        schema = self.fit.design.schema
        return bool(
            rows and not (schema.levels or schema.dates or schema.durations) and self._linear
        )

    def _of_numbers(
        self, table: LazyMatrix, X: Any, index: pd.Index, log: bool
    ) -> tuple[Array, pd.Index] | None:
        linear, usual = self._linear, self._usual
        if not (
            linear and (found := linear.probabilities(table, usual.lower, usual.upper, log=log))
        ):
            return None
        p, is_within = found
        if not (is_within and usual.are_large_enough(table[:_FIRST_ROWS])):
            # For any warning alone: far rows have the same scores either way.
            checked_table(self.fit, X if isinstance(X, Source) else as_source(X))
        return p, index

    def _new_scorer(self) -> MeanScorer:
        shown = self.fit.settings.shows_progress
        return MeanScorer(
            self.fit.model, self.fit.posterior, with_common=False, shows_progress=shown
        )

    @cached_property
    def _kept_scorer(self) -> MeanScorer | None:
        model, posterior = self.fit.model, self.fit.posterior
        numbers = 0 if posterior.conjugate else posterior.size * parameter_count(model)
        is_kept = numbers <= _MOST_KEPT_NUMBERS and not isinstance(model, HasUserCode)
        return self._new_scorer() if is_kept else None

    @cached_property
    def _reader(self) -> FewRowsReader:
        return FewRowsReader(self.fit.design.schema)

    @cached_property
    def _usual(self) -> UsualCells:
        return UsualCells.of(self.fit.design, LARGEST)

    @cached_property
    def _linear(self) -> LinearPoint | None:
        return LinearPoint.of(self.fit)

    @cached_property
    def _encoder(self) -> CheckingEncoder | None:
        lower, upper, _ = self._usual
        return self.fit.design.checking_encoder(Ranges(lower, upper, np.zeros(len(lower), bool)))
