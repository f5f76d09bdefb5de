"""Predictions, their uncertainty and decisions, for anything that gives class probabilities."""

from abc import ABC, abstractmethod
from copy import copy
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from bayesclf import decision
from bayesclf._core import blocks, limits
from bayesclf._core.errors import InputError, check_share
from bayesclf._core.numerics import Array, last_argmin
from bayesclf._core.public_pickles import reduce_by_public_name
from bayesclf._core.unicode import refusing_surrogates
from bayesclf._data.labels import row_coords
from bayesclf._data.probabilities import unclipped_log
from bayesclf._data.source import is_dask
from bayesclf._estimators import explaining
from bayesclf._inference.posterior import SAMPLE_DIMS, sample_coords
from bayesclf._io.partitions import by_partition
from bayesclf.decision import _uncertainty
from bayesclf.decision._loss import loss_on
from bayesclf.decision._problem import Problem, plain_decisions
from bayesclf.decision._uncertainty import DrawSource, Intervals

if TYPE_CHECKING:
    import xarray as xr


class Predictor(ABC):
    classes_: Array

    __reduce_ex__ = reduce_by_public_name
    explain, reasons, odds_ratios = explaining.explain, explaining.reasons, explaining.odds_ratios

    @abstractmethod
    def _explained(self) -> explaining.Explained:
        """The fit whose terms add up to the log-odds, or a refusal that says why none do."""

    @abstractmethod
    def _probabilities(self, X: Any, prevalence: Any, *, log: bool) -> tuple[Array, pd.Index]:
        """Probabilities (row, class) or their logarithms, and the index of the rows."""

    @abstractmethod
    def _draw_source(self, X: Any, prevalence: Any) -> DrawSource | None:
        """The draws behind those, or None for a point estimate."""

    def predict_log_proba(self, X: Any, prevalence: Any = None) -> Array:
        """The log of `predict_proba`, exact even where that underflows to zero."""
        if is_dask(X):
            return self._by_partition("predict_log_proba", X, prevalence=prevalence)
        return self._probabilities(X, prevalence, log=True)[0]

    def predict_proba(self, X: Any, prevalence: Any = None) -> Array:
        """Posterior predictive probabilities (row, class), in the order of `classes_`.

        Parameters
        ----------
        X : table of shape (row, column)
            For a Dask array or DataFrame, the result is a Dask array, computed when it is needed.
        prevalence : mapping, optional
            `{class: share}` where the rows come from, if that differs from the training data.
            One class may be left out, and has the rest.
        """
        if is_dask(X):
            return self._by_partition("predict_proba", X, prevalence=prevalence)
        return self._probabilities(X, prevalence, log=False)[0]

    def predict(self, X: Any) -> Array:
        """The most probable class of each row. A tie goes to the last of the tied classes."""
        if is_dask(X):
            return self._by_partition("predict", X)
        p = self._probabilities(X, None, log=False)[0]
        best = np.empty(len(p), dtype=np.intp)

        def choose(at: slice) -> None:
            error = np.subtract(1, p[at], order="F")
            best[at] = last_argmin(error, error)

        blocks.run(choose, blocks.blocks(*p.shape))
        return self.classes_[best]

    def predict_interval(self, X: Any, prob: float = 0.9, prevalence: Any = None) -> "xr.Dataset":
        """Equal-tailed credible intervals of mass `prob` for the class probabilities.

        Returns
        -------
        Dataset
            `mean`, which is `predict_proba`, and `lower` and `upper`, over (row, class). Where a
            few draws disagree with all the rest, the mean can lie outside the interval. The
            coordinate `ess` says how many distinct draws each row's interval is worth.
        """
        import xarray as xr

        check_share("prob", prob)
        index, (ends, mean, ess) = self._intervals(X, prob, prevalence)
        values = {"mean": mean, "lower": ends[0], "upper": ends[1]}
        variables = {name: (("row", "class"), v) for name, v in values.items()}
        coords = row_coords(index) | {"class": self.classes_, "ess": ("row", ess)}
        return xr.Dataset(variables, coords, {"prob": prob})

    def predict_draws(self, X: Any, prevalence: Any = None) -> "xr.DataArray":
        """Draws (chain, draw, row, class) of the probabilities, for ArviZ and `bayesclf.decide`.

        They are equally weighted. A generative model's are conditioned on each row's features, as
        weights p(x | draw) would do, so one position along "draw" is not the same parameters in
        every row. The coordinate `ess` says how many distinct draws each row's are worth.
        """
        import xarray as xr

        table, source = self._with_draws(X, prevalence)
        limits.ROW_DRAWS.check(source.size * table.size, "The result")
        draws = np.empty((source.size, *table.shape))
        ess = source.each_batch(table.index, lambda rows, p: np.copyto(draws[:, rows], p))
        coords = sample_coords(source.shape) | row_coords(table.index)
        coords |= {"class": self.classes_, "ess": ("row", ess)}
        dims = (*SAMPLE_DIMS, "row", "class")
        return xr.DataArray(draws.reshape(source.shape + table.shape), coords, dims, "probability")

    def predict_entropy(self, X: Any, prevalence: Any = None) -> pd.DataFrame:
        """The entropy of each row's prediction, in nats, split by its cause.

        Returns
        -------
        DataFrame
            `total`; `aleatoric`, the noise that would remain if the parameters were known; and
            `epistemic`, the lack of knowledge that more training rows would remove.
        """
        table, source = self._with_draws(X, prevalence)
        total, epistemic = _uncertainty.entropy(table.to_numpy()), np.empty(len(table))

        def split(rows: slice, p: Array) -> None:
            epistemic[rows] = np.minimum(_uncertainty.mutual_information(p), total[rows])

        source.each_batch(table.index, split)
        parts = {"total": total, "aleatoric": total - epistemic, "epistemic": epistemic}
        return pd.DataFrame(parts, table.index)

    def decide(
        self,
        X: Any,
        loss: Any = None,
        prevalence: Any = None,
        *,
        capacity: Any = None,
        uncertainty: bool = False,
        prob: float = 0.9,
    ) -> pd.DataFrame:
        """The action of least expected loss for each row, with its risk.

        Parameters
        ----------
        X : table of shape (row, column)
        loss : LossMatrix, optional
            Rows are actions and columns are true classes. The default is the zero-one loss.
            Columns that its cells name are taken from `X`, and need not be features.
        prevalence : mapping, optional
            `{class: share}` where the rows come from, if that differs from the training data.
            One class may be left out, and has the rest.
        capacity : mapping, optional
            `{action: the most rows that may get it}`. The actions are then those of least total
            expected loss within the limits, and `attrs["shadow_prices"]` is the worth of one more.
        uncertainty : bool
            Whether to add how firm each decision is: its stability, the value of perfect
            information, and intervals of mass `prob` for the risks and probabilities.

        Returns
        -------
        DataFrame
            As from `bayesclf.decide`, on the index of `X`.
        """
        if is_dask(X):
            if capacity is not None:
                raise InputError(
                    "A capacity is a limit on the whole table, but Dask decides each partition "
                    "alone. Give bayesclf.decide the probabilities, predict_proba(X).compute(), "
                    "with classes=classifier.classes_; or pass X.compute()."
                )
            options = {"uncertainty": uncertainty, "prob": prob}
            return self._by_partition("decide", X, loss=loss, prevalence=prevalence, **options)
        if uncertainty:
            check_share("prob", prob)
        elif capacity is None:
            return self._plain_decisions(X, loss, prevalence)
        problem = self._problem(X, loss, prevalence, capacity)
        if not uncertainty:
            return problem.decisions()
        return problem.decisions_with_uncertainty(self._draws(X, prevalence, problem.table), prob)

    def realised_cost(
        self,
        X: Any,
        y: Any,
        loss: Any = None,
        prevalence: Any = None,
        sample_weight: Any = None,
        *,
        capacity: Any = None,
    ) -> pd.DataFrame:
        """What `decide` costs on labelled test rows. See `bayesclf.decision.realised_cost`."""
        table = self._frame(X, prevalence)
        return decision.realised_cost(
            table,
            y,
            loss_on(loss, X),
            classes=self.classes_,
            sample_weight=sample_weight,
            capacity=capacity,
        )

    def reject_curve(
        self, X: Any, y: Any, loss: Any = None, prevalence: Any = None, sample_weight: Any = None
    ) -> pd.DataFrame:
        """That cost as the riskiest rows are rejected. See `bayesclf.decision.reject_curve`."""
        table = self._frame(X, prevalence)
        return decision.reject_curve(
            table, y, loss_on(loss, X), classes=self.classes_, sample_weight=sample_weight
        )

    def _by_partition(self, method: str, X: Any, **options: Any) -> Any:
        # A copy, so that a later fit cannot change a result that is yet to be computed.
        return by_partition(partial(getattr(copy(self), method), **options), X)

    @refusing_surrogates()
    def _frame(self, X: Any, prevalence: Any) -> pd.DataFrame:
        return pd.DataFrame(*self._probabilities(X, prevalence, log=False), self.classes_)

    @refusing_surrogates()
    def _plain_decisions(self, X: Any, loss: Any, prevalence: Any) -> pd.DataFrame:
        p, index = self._probabilities(X, prevalence, log=False)
        loss, classes = loss_on(loss, X), np.asarray(self.classes_).tolist()
        if len(set(classes)) == p.shape[1] == len(classes) and np.isfinite(p).all():
            return plain_decisions(p, index, classes, loss)
        # The checks say what is wrong.
        return Problem.read(pd.DataFrame(p, index, self.classes_), loss, self.classes_).decisions()

    def _problem(self, X: Any, loss: Any, prevalence: Any, capacity: Any) -> Problem:
        table = self._frame(X, prevalence)
        return Problem.read(table, loss_on(loss, X), self.classes_, capacity=capacity)

    def _with_draws(self, X: Any, prevalence: Any) -> tuple[pd.DataFrame, DrawSource]:
        table = self._frame(X, prevalence)
        return table, self._draws(X, prevalence, table)

    def _intervals(self, X: Any, prob: float, prevalence: Any) -> tuple[pd.Index, Intervals]:
        """The index of the rows, and their intervals, whose mean is `predict_proba`."""
        table, source = self._with_draws(X, prevalence)
        found = source.intervals(table.index, table.shape[1], prob)
        found.mean[:] = table.to_numpy()
        return table.index, found

    def _draws(self, X: Any, prevalence: Any, table: pd.DataFrame) -> DrawSource:
        return self._draw_source(X, prevalence) or DrawSource.of_draws(table.to_numpy()[None])


def log_probabilities(classifier: Any, X: Any) -> Array:
    """Of any library's classifier."""
    if isinstance(classifier, Predictor):
        return classifier.predict_log_proba(X)
    return unclipped_log(classifier, X, classifier.predict_proba(X))
