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
from bayesclf.decision._population import warn_of_other_prevalence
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
        """Return the logarithms of the class probabilities.

        They are never clipped, and stay accurate where `predict_proba` underflows to zero.

        Parameters
        ----------
        X : table of shape (n_rows, n_columns)
            The rows to predict. For a Dask array or DataFrame the result is lazy too.
        prevalence : mapping, optional
            The class proportions `{class: proportion}` in the population that these rows come from,
            if they differ from those in training. One class may be left out, and gets the rest.

        Returns
        -------
        ndarray of shape (n_rows, n_classes)
            Natural logarithms, with the columns in the order of `classes_`.
        """
        if is_dask(X):
            return self._by_partition("predict_log_proba", X, prevalence=prevalence)
        return self._probabilities(X, prevalence, log=True)[0]

    def predict_proba(self, X: Any, prevalence: Any = None) -> Array:
        """Return the probability of each class for each row.

        If the fit has a posterior, these are posterior predictive probabilities, which allow for
        the uncertainty in the parameters.

        Parameters
        ----------
        X : table of shape (n_rows, n_columns)
            The rows to predict. For a Dask array or DataFrame the result is lazy too.
        prevalence : mapping, optional
            The class proportions `{class: proportion}` in the population that these rows come from,
            if they differ from those in training. One class may be left out, and gets the rest.

        Returns
        -------
        ndarray of shape (n_rows, n_classes)
            The probabilities, with the columns in the order of `classes_`.

        Examples
        --------
        >>> import pandas as pd
        >>> import bayesclf as bc
        >>> X = pd.DataFrame({"hours": [1, 2, 3, 4, 5, 6, 7, 8]})
        >>> y = ["fail", "fail", "fail", "pass", "fail", "pass", "pass", "pass"]
        >>> clf = bc.LogisticRegression().fit(X, y)
        >>> clf.predict_proba(X[5:6]).round(2)
        array([[0.2, 0.8]])

        In a population where only one in ten passes, the same row is less likely to pass:

        >>> clf.predict_proba(X[5:6], prevalence={"pass": 0.1}).round(2)
        array([[0.7, 0.3]])
        """
        if is_dask(X):
            return self._by_partition("predict_proba", X, prevalence=prevalence)
        return self._probabilities(X, prevalence, log=False)[0]

    def predict(self, X: Any) -> Array:
        """Return the most probable class of each row.

        A tie goes to the last of the tied classes. When mistakes have unequal costs, use `decide`
        instead.

        Parameters
        ----------
        X : table of shape (n_rows, n_columns)
            The rows to predict. For a Dask array or DataFrame the result is lazy too.

        Returns
        -------
        ndarray of shape (n_rows,)
            Labels from `classes_`.

        Examples
        --------
        >>> import pandas as pd
        >>> import bayesclf as bc
        >>> X = pd.DataFrame({"hours": [1, 2, 3, 4, 5, 6, 7, 8]})
        >>> y = ["fail", "fail", "fail", "pass", "fail", "pass", "pass", "pass"]
        >>> bc.LDA().fit(X, y).predict(pd.DataFrame({"hours": [2, 7]})).tolist()
        ['fail', 'pass']
        """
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
        """Return credible intervals for the class probabilities.

        The intervals are equal-tailed. They need a fit with a posterior, such as one by
        `method="laplace"`; a point estimate gives intervals of no width, and a warning.

        Parameters
        ----------
        X : table of shape (n_rows, n_columns)
            The rows to predict, with the columns that the classifier was fitted to.
        prob : float, default=0.9
            The posterior probability that each interval holds.
        prevalence : mapping, optional
            The class proportions `{class: proportion}` in the population that these rows come from,
            if they differ from those in training. One class may be left out, and gets the rest.

        Returns
        -------
        xarray.Dataset
            The variables `mean`, `lower` and `upper`, with the dimensions "row" and "class". `mean`
            equals `predict_proba`, and can lie outside the interval where a few draws disagree with
            all the rest. The coordinate `ess` is the effective number of draws behind each row's
            interval.

        Examples
        --------
        >>> from sklearn.datasets import load_breast_cancer
        >>> import bayesclf as bc
        >>> X, y = load_breast_cancer(return_X_y=True, as_frame=True)
        >>> X = X[["mean radius", "mean texture"]]
        >>> y = y.map({0: "malignant", 1: "benign"})
        >>> clf = bc.LogisticRegression(method="laplace", random_state=0).fit(X, y)
        >>> intervals = clf.predict_interval(X[6:9]).sel({"class": "malignant"})
        >>> intervals.to_dataframe()[["mean", "lower", "upper"]].round(2)
             mean  lower  upper
        row
        6    0.98   0.96   0.99
        7    0.31   0.26   0.36
        8    0.21   0.16   0.26
        """
        import xarray as xr

        check_share("prob", prob)
        index, (ends, mean, ess) = self._intervals(X, prob, prevalence)
        values = {"mean": mean, "lower": ends[0], "upper": ends[1]}
        variables = {name: (("row", "class"), v) for name, v in values.items()}
        coords = row_coords(index) | {"class": self.classes_, "ess": ("row", ess)}
        return xr.Dataset(variables, coords, {"prob": prob})

    def predict_draws(self, X: Any, prevalence: Any = None) -> "xr.DataArray":
        """Return posterior draws of the class probabilities.

        The draws are equally weighted, and can be passed to ArviZ or to `bayesclf.decide`. In a
        generative model a row's features also say something about the parameters, so its draws are
        conditioned on them, as weighting each draw by p(x | draw) would do. One position along
        "draw" then need not be the same parameters in every row.

        Parameters
        ----------
        X : table of shape (n_rows, n_columns)
            The rows to predict, with the columns that the classifier was fitted to.
        prevalence : mapping, optional
            The class proportions `{class: proportion}` in the population that these rows come from,
            if they differ from those in training. One class may be left out, and gets the rest.

        Returns
        -------
        xarray.DataArray
            Probabilities with the dimensions "chain", "draw", "row" and "class". The coordinate
            `ess` is the effective number of draws for each row.

        Examples
        --------
        >>> from sklearn.datasets import load_breast_cancer
        >>> import bayesclf as bc
        >>> X, y = load_breast_cancer(return_X_y=True, as_frame=True)
        >>> X = X[["mean radius", "mean texture"]]
        >>> y = y.map({0: "malignant", 1: "benign"})
        >>> clf = bc.LogisticRegression(method="laplace", random_state=0).fit(X, y)
        >>> draws = clf.predict_draws(X[6:9])
        >>> dict(draws.sizes)
        {'chain': 4, 'draw': 1000, 'row': 3, 'class': 2}
        >>> malignant = draws.sel({"class": "malignant"})
        >>> malignant.std(["chain", "draw"]).values.round(2)
        array([0.01, 0.03, 0.03])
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
        """Split the entropy of each prediction into noise and lack of knowledge.

        Parameters
        ----------
        X : table of shape (n_rows, n_columns)
            The rows to predict, with the columns that the classifier was fitted to.
        prevalence : mapping, optional
            The class proportions `{class: proportion}` in the population that these rows come from,
            if they differ from those in training. One class may be left out, and gets the rest.

        Returns
        -------
        DataFrame
            Entropies in nats, on the index of `X`:

            - `total`: the entropy of `predict_proba`.
            - `aleatoric`: the part that would remain if the parameters were known.
            - `epistemic`: the part that more training rows would remove.

        Examples
        --------
        >>> import pandas as pd
        >>> import bayesclf as bc
        >>> X = pd.DataFrame({"hours": [1, 2, 3, 4, 5, 6, 7, 8]})
        >>> y = ["fail", "fail", "fail", "pass", "fail", "pass", "pass", "pass"]
        >>> clf = bc.LDA(method="exact", random_state=0).fit(X, y)
        >>> clf.predict_entropy(X[3:4]).round(1)
           total  aleatoric  epistemic
        3    0.6        0.5        0.1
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
        """Choose the action of least expected loss for each row.

        Parameters
        ----------
        X : table of shape (n_rows, n_columns)
            The rows to predict. For a Dask array or DataFrame the result is lazy too.
        loss : LossMatrix, optional
            The loss of each action (row) for each true class (column). The default is the zero-one
            loss, which picks the most probable class. If a cell names a column, that column is
            taken from `X`, and need not be a feature.
        prevalence : mapping, optional
            The class proportions `{class: proportion}` in the population that these rows come from,
            if they differ from those in training. One class may be left out, and gets the rest.
        capacity : mapping, optional
            The most rows that may get an action, such as `{"call": 500}`. The actions are then
            those of least total expected loss within these limits.
        uncertainty : bool, default=False
            Whether to add columns that say how firm each decision is: its stability over the
            posterior draws, the value of perfect information, and credible intervals for the risks
            and probabilities.
        prob : float, default=0.9
            The posterior probability that those intervals hold.

        Returns
        -------
        DataFrame
            On the index of `X`: the `action`, its expected loss `risk`, `p_<class>` for each class,
            and with a `loss`, `risk_<action>` for each action. With `capacity`,
            `attrs["shadow_prices"]` says what raising each limit by one would save.
            `bayesclf.decide` describes the columns that `uncertainty` adds.

        Examples
        --------
        Missing a cancer costs five times as much as a needless treatment, so a probability above
        1/6 is enough to treat:

        >>> from sklearn.datasets import load_breast_cancer
        >>> import bayesclf as bc
        >>> X, y = load_breast_cancer(return_X_y=True, as_frame=True)
        >>> X = X[["mean radius", "mean texture"]]
        >>> y = y.map({0: "malignant", 1: "benign"})
        >>> actions, classes = ["clear", "treat"], ["benign", "malignant"]
        >>> loss = bc.LossMatrix([[0, 5], [1, 0]], actions, classes)
        >>> clf = bc.LogisticRegression().fit(X, y)
        >>> decisions = clf.decide(X.loc[[19, 7, 18]], loss)
        >>> decisions[["action", "risk", "p_malignant"]].round(2)
           action  risk  p_malignant
        19  clear  0.43         0.09
        7   treat  0.69         0.31
        18  treat  0.00         1.00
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
        """Measure what the decisions cost on labelled test rows, beside simpler rules.

        Parameters
        ----------
        X : table of shape (n_rows, n_columns)
            Rows that the classifier was not fitted to.
        y : sequence of shape (n_rows,)
            The true class of each row.
        loss : LossMatrix, optional
            The loss of each action (row) for each true class (column). The default is the zero-one
            loss, under which every mistake costs 1.
        prevalence : mapping, optional
            The class proportions `{class: proportion}` in the population that these rows come from,
            if they differ from those in training. One class may be left out, and gets the rest.
        sample_weight : sequence of shape (n_rows,), optional
            How many times each row counts. By default each counts once.
        capacity : mapping, optional
            The most rows that may get an action, such as `{"call": 500}`. The actions are then
            those of least total expected loss within these limits.

        Returns
        -------
        DataFrame
            A row for each rule, with its mean loss `cost` and its `saving` against the best
            constant action. `bayesclf.decision.realised_cost` describes all the columns.

        Examples
        --------
        >>> from sklearn.datasets import load_breast_cancer
        >>> import bayesclf as bc
        >>> X, y = load_breast_cancer(return_X_y=True, as_frame=True)
        >>> X = X[["mean radius", "mean texture"]]
        >>> y = y.map({0: "malignant", 1: "benign"})
        >>> clf = bc.LogisticRegression().fit(X[::2], y[::2])
        >>> actions, classes = ["clear", "treat"], ["benign", "malignant"]
        >>> loss = bc.LossMatrix([[0, 5], [1, 0]], actions, classes)
        >>> clf.realised_cost(X[1::2], y[1::2], loss)[["cost", "saving"]].round(2)
                      cost  saving
        rule
        minimum risk  0.42    0.19
        zero-one      0.50    0.11
        always treat  0.61    0.00
        always clear  1.94   -1.32
        """
        table = self._frame(X, prevalence)
        warn_of_other_prevalence(prevalence, y, sample_weight, table.index, self.classes_)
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
        """Measure how the cost falls as the riskiest rows are left undecided.

        Parameters
        ----------
        X : table of shape (n_rows, n_columns)
            Rows that the classifier was not fitted to.
        y : sequence of shape (n_rows,)
            The true class of each row.
        loss : LossMatrix, optional
            The loss of each action (row) for each true class (column). The default is the zero-one
            loss, under which every mistake costs 1.
        prevalence : mapping, optional
            The class proportions `{class: proportion}` in the population that these rows come from,
            if they differ from those in training. One class may be left out, and gets the rest.
        sample_weight : sequence of shape (n_rows,), optional
            How many times each row counts. By default each counts once.

        Returns
        -------
        DataFrame
            For each `threshold` of risk, the proportion of rows `rejected` and the mean `cost` of
            the rest. `bayesclf.decision.reject_curve` describes all the columns.

        Examples
        --------
        Rejecting a quarter of the rows lowers the error rate of the rest:

        >>> from sklearn.datasets import load_breast_cancer
        >>> import bayesclf as bc
        >>> X, y = load_breast_cancer(return_X_y=True, as_frame=True)
        >>> X = X[["mean radius", "mean texture"]]
        >>> y = y.map({0: "malignant", 1: "benign"})
        >>> clf = bc.LogisticRegression().fit(X[::2], y[::2])
        >>> curve = clf.reject_curve(X[1::2], y[1::2])
        >>> curve.loc[[0, 71], ["rejected", "cost"]].round(2)
            rejected  cost
        0       0.00  0.13
        71      0.25  0.07
        """
        table = self._frame(X, prevalence)
        warn_of_other_prevalence(prevalence, y, sample_weight, table.index, self.classes_)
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
