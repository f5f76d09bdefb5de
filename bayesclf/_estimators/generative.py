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
        """log p(x) for each row, in the user's units. Low values mark rows unlike any class."""
        fit, source = fit_of(self), as_source(X)
        return novelty.log_density(fit, materialise(fit.table(source)), source.index)

    def novelty(
        self, X: Any, false_alarm: float = 0.05, reference: Any = None, random_state: Any = 0
    ) -> pd.DataFrame:
        """Flag rows that are unlike every class.

        Parameters
        ----------
        X : table of shape (row, column)
        false_alarm : float
            The share of ordinary rows that may be flagged.
        reference : table, optional
            Ordinary rows that the model was not fitted to. With them the rate holds even if the
            model is wrong. By default they are simulated, and the rate is as good as the model.
        random_state : int or NumPy generator
            For that simulation.

        Returns
        -------
        DataFrame
            `log_density`, as from `score_samples`; `p_value`, the share of ordinary rows with a
            density as low, on the cells that this row has; and `novel`. A level that training
            never saw counts as the lowest density.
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
        """New rows and their classes, from the posterior predictive distribution.

        Parameters
        ----------
        rows : int
        prevalence : mapping, optional
            `{class: share}`. By default the classes have their fitted shares.
        total : int, optional
            The count that each row shares among its multinomial columns, if there are any.
        random_state : int or NumPy generator, optional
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
        """What `decide` would cost if the fitted densities were true; by default, the Bayes error.

        It is the mean risk of simulated rows, as a named tuple of `value` and its Monte Carlo
        `se`. The other arguments are those of `simulate`.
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
