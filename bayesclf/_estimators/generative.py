"""Classifiers that model the features as well as the class."""

from typing import Any, ClassVar

import numpy as np
import pandas as pd
from sklearn.utils import Tags

from bayesclf._core.errors import check_count, check_share, warn
from bayesclf._core.names import METHODS
from bayesclf._core.numerics import Array, Matrix, log_normalise, log_sum_exp
from bayesclf._core.seeds import generator
from bayesclf._data.lazy import whole
from bayesclf._data.source import as_source
from bayesclf._estimators.single import SingleModel
from bayesclf._inference.predictive import novelty, simulation
from bayesclf._inference.predictive.probabilities import mean_scores
from bayesclf.decision._densities import Estimate, mean_least_risk
from bayesclf.decision._loss import losses_for
from bayesclf.priors import Dirichlet, NormalInverseWishart


class Generative(SingleModel):
    _prior_types = (NormalInverseWishart, Dirichlet)
    _methods: ClassVar[tuple[str, ...]] = METHODS

    def score_samples(self, X: Any) -> Array:
        """log p(x) for each row, in the user's units. Low values mark rows unlike any class."""
        self._check_fitted()
        source = as_source(X)
        return self._log_density(whole(self._table(source)), source.index)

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
        self._check_fitted()
        check_share("false_alarm", false_alarm)
        rows = self._scored_rows(X)
        if reference is None:
            if text := self._normal_categories():
                warn(
                    f"A normal density fits the categories of {self._model.schema.mention(text)} "
                    "badly, so the false-alarm rate may be far off. Give reference rows."
                )
            rng = generator(random_state)
            ordinary = novelty.simulated(self._model, self._posterior, false_alarm, rng)
        else:
            ordinary = novelty.given(self._scored_rows(reference), false_alarm)
        return novelty.flag(self._model, rows, ordinary, self._log_density, false_alarm)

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
        x, y = self._simulate(rows, prevalence, total, random_state)
        return self._model.schema.decode(self._model.table(x)), self.classes_[y]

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
        self._check_fitted()
        check_count("rows", rows, least=2)
        losses, _ = losses_for(loss, self.classes_.tolist())
        x, _ = self._simulate(rows, prevalence, total, random_state)
        scores = mean_scores(self._model, self._posterior, x)[0] + self._log_shift(prevalence)
        return mean_least_risk(np.exp(log_normalise(scores)), losses)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def _resolve_prior(self) -> Any:
        prior = super()._resolve_prior()
        return NormalInverseWishart(class_prior=prior) if isinstance(prior, Dirichlet) else prior

    def _normal_categories(self) -> list[int]:
        """The columns of categories whose dummies are modelled as normal."""
        coding = self._model.coding
        return [column for column in coding.varying if column in coding.schema.levels]

    def _simulate(
        self, rows: int, prevalence: Any, total: int | None, random_state: Any
    ) -> tuple[Array, Array]:
        self._check_fitted()
        check_count("rows", rows)
        shares = self._shares * np.exp(self._log_shift(prevalence))
        rng = generator(random_state)
        return simulation.new_rows(self._model, self._posterior, shares, rows, total, rng)

    def _log_density(self, table: Matrix, index: pd.Index) -> Array:
        x = self._model.prepare(table, index)
        relative, offset = mean_scores(self._model, self._posterior, x)
        return log_sum_exp(relative, axis=1) + offset + self._model.log_jacobian(x)

    def _scored_rows(self, X: Any) -> Any:
        source = as_source(X)
        table, unseen = self._model.schema.encode(source, type(self).__name__, "count as novel")
        strange = np.isin(np.arange(len(source.index)), unseen[:, 0])
        return novelty.Cases(table, source.index, strange)
