"""Classifiers that model the features as well as the class."""

from typing import Any

import numpy as np
import pandas as pd

from bayesclf._core.errors import check_count, check_share, warn
from bayesclf._core.numerics import Array, log_normalise
from bayesclf._core.seeds import generator
from bayesclf._data.lazy import materialise
from bayesclf._data.probabilities import prevalence_shift
from bayesclf._data.source import as_source
from bayesclf._estimators.access import fit_of
from bayesclf._inference.fit import Fit
from bayesclf._inference.predictive import novelty, simulation
from bayesclf._inference.predictive.probabilities import mean_scores
from bayesclf.decision._densities import Estimate, mean_least_risk
from bayesclf.decision._loss import losses_for


class GenerativeMixin:
    def score_samples(self, X: Any) -> Array:
        """Return the log density log p(x) of each row.

        A low value marks a row that is unlike every class. `novelty` turns it into a test.

        Parameters
        ----------
        X : table of shape (n_rows, n_columns)
            The rows to score.

        Returns
        -------
        ndarray of shape (n_rows,)
            The log densities, in the units of `X`.

        Examples
        --------
        >>> import pandas as pd
        >>> import bayesclf as bc
        >>> X = pd.DataFrame({"hours": [1, 2, 3, 4, 5, 6, 7, 8]})
        >>> y = ["fail", "fail", "fail", "pass", "fail", "pass", "pass", "pass"]
        >>> clf = bc.LDA().fit(X, y)
        >>> clf.score_samples(pd.DataFrame({"hours": [4, 20]})).round(1)
        array([ -2. , -49.4])
        """
        fit, source = fit_of(self), as_source(X)
        return novelty.log_density(fit, materialise(fit.table(source)), source.index)

    def novelty(
        self, X: Any, false_alarm: float = 0.05, reference: Any = None, random_state: Any = 0
    ) -> pd.DataFrame:
        """Flag rows that are unlike every class.

        Each row's density is compared with those of ordinary rows. A level that training never saw
        counts as the lowest density.

        Parameters
        ----------
        X : table of shape (n_rows, n_columns)
            The rows to check.
        false_alarm : float, default=0.05
            The proportion of ordinary rows that may be flagged.
        reference : table, optional
            Ordinary rows that the model was not fitted to. With them, the false-alarm rate holds
            even if the model is wrong. By default such rows are simulated from the model, and the
            rate is only as accurate as the model.
        random_state : int or NumPy generator, default=0
            The seed of the simulation.

        Returns
        -------
        DataFrame
            On the index of `X`:

            - `log_density`: as from `score_samples`.
            - `p_value`: the proportion of ordinary rows whose density is as low, judged on the
              cells that this row has.
            - `novel`: whether the row is flagged.

        Examples
        --------
        >>> import pandas as pd
        >>> import bayesclf as bc
        >>> X = pd.DataFrame({"hours": [1, 2, 3, 4, 5, 6, 7, 8]})
        >>> y = ["fail", "fail", "fail", "pass", "fail", "pass", "pass", "pass"]
        >>> clf = bc.LDA().fit(X, y)
        >>> clf.novelty(pd.DataFrame({"hours": [4, 20]}))["novel"].tolist()
        [False, True]
        """
        fit = fit_of(self)
        check_share("false_alarm", false_alarm)
        rows = novelty.read_rows(fit, as_source(X))
        if reference is None:
            if text := fit.design.normal_categories:
                warn(
                    f"A normal density fits the categories of {fit.design.schema.mention(text)} "
                    "badly, so the false-alarm rate may be far off. Give reference rows."
                )
            baseline = novelty.simulated(fit, false_alarm, generator(random_state))
        else:
            baseline = novelty.given(novelty.read_rows(fit, as_source(reference)), false_alarm)
        return novelty.flag(fit, rows, baseline, false_alarm)

    def simulate(
        self,
        rows: int = 100,
        prevalence: Any = None,
        *,
        total: int | None = None,
        random_state: Any = None,
    ) -> tuple[pd.DataFrame, Array]:
        """Draw new rows and their classes from the posterior predictive distribution.

        Parameters
        ----------
        rows : int, default=100
            How many rows to draw.
        prevalence : mapping, optional
            The class proportions, as `{class: proportion}`. By default they are those of the fit.
        total : int, optional
            For naive Bayes with multinomial columns, what those counts add up to in each row.
        random_state : int or NumPy generator, optional
            Makes the draws reproducible.

        Returns
        -------
        X : DataFrame of shape (rows, n_columns)
            The features, in the units of the training data.
        y : ndarray of shape (rows,)
            The classes.

        Examples
        --------
        >>> import pandas as pd
        >>> import bayesclf as bc
        >>> X = pd.DataFrame({"hours": [1, 2, 3, 4, 5, 6, 7, 8]})
        >>> y = ["fail", "fail", "fail", "pass", "fail", "pass", "pass", "pass"]
        >>> new_X, new_y = bc.LDA().fit(X, y).simulate(10_000, random_state=0)
        >>> new_X.groupby(new_y).mean().round()
              hours
        fail    3.0
        pass    6.0
        """
        fit = fit_of(self)
        x, y = _simulate(fit, rows, prevalence, total, random_state)
        return fit.design.schema.decode(fit.design.decode(x)), fit.classes[y]

    def bayes_risk(
        self,
        loss: Any = None,
        prevalence: Any = None,
        *,
        rows: int = 20_000,
        total: int | None = None,
        random_state: Any = 0,
    ) -> Estimate:
        """Estimate what `decide` would cost per row if the fitted densities were true.

        It is the mean risk of rows simulated from the model. Under the default loss it is the Bayes
        error.

        Parameters
        ----------
        loss : LossMatrix, optional
            The loss of each action (row) for each true class (column). The default is the zero-one
            loss, under which every mistake costs 1.
        prevalence : mapping, optional
            The class proportions, as `{class: proportion}`. By default they are those of the fit.
        rows : int, default=20_000
            How many rows to simulate.
        total : int, optional
            For naive Bayes with multinomial columns, what those counts add up to in each row.
        random_state : int or NumPy generator, default=0
            The seed of the simulation.

        Returns
        -------
        Estimate
            A named tuple of the `value` and its Monte Carlo standard error `se`.

        Examples
        --------
        >>> from sklearn.datasets import load_iris
        >>> import bayesclf as bc
        >>> X, y = load_iris(return_X_y=True, as_frame=True)
        >>> round(bc.LDA().fit(X, y).bayes_risk().value, 2)
        0.01
        """
        fit = fit_of(self)
        check_count("rows", rows, least=2)
        losses, _ = losses_for(loss, fit.classes.tolist())
        x, _ = _simulate(fit, rows, prevalence, total, random_state)
        shift = prevalence_shift(prevalence, fit.classes, fit.class_proportions)
        scores = mean_scores(fit.model, fit.posterior, x)[0] + shift
        return mean_least_risk(np.exp(log_normalise(scores)), losses)


def _simulate(fit: Fit, rows: int, prevalence: Any, total: Any, seed: Any) -> tuple[Array, Array]:
    check_count("rows", rows)
    shift = prevalence_shift(prevalence, fit.classes, fit.class_proportions)
    prior = fit.class_proportions * np.exp(shift)
    return simulation.new_rows(fit, prior, rows, total, generator(seed))
