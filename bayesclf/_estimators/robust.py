"""Discriminant analysis that gives outliers little weight."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from bayesclf._core.errors import InputError, check_number, quote, warn
from bayesclf._core.numerics import Array
from bayesclf._data.rows import Rows
from bayesclf._data.schema import Schema
from bayesclf._data.training import Training
from bayesclf._estimators.discriminant import with_weak_strength
from bayesclf._estimators.generative import Generative
from bayesclf._inference.posterior import Posterior
from bayesclf._inference.protocol import Model
from bayesclf._models.robust.model import Robust

_DF_IF_FLAT = 4.0


class RobustDiscriminant(Generative):
    """QDA or LDA with Student-t classes, so that gross outliers get little weight.

    `params_` holds `class_prior`, `location`, `scale_matrix`, and `df` unless that is given.
    Missing cells are integrated out.

    Parameters
    ----------
    shared : bool
        Whether all classes have one scale matrix, as in LDA.
    df : float, optional
        The degrees of freedom; fewer give heavier tails. By default they are learnt, but under a
        flat prior, where they may have no estimate, they are 4.
    {settings}
    """

    _kind = "robust"
    _methods = ("mle", "map", "laplace", "mcmc")

    def __init__(
        self,
        *,
        shared: bool = False,
        df: float | None = None,
        method: str = "map",
        prior: Any = "weak",
        engine: str = "auto",
        draws: int = 1000,
        chains: int = 4,
        random_state: Any = None,
        progress: bool = True,
    ) -> None:
        super().__init__(
            method=method,
            prior=prior,
            engine=engine,
            draws=draws,
            chains=chains,
            random_state=random_state,
            progress=progress,
        )
        self.shared = shared
        self.df = df

    def _check_settings(self) -> None:
        super()._check_settings()
        if self.shared not in (True, False):
            raise InputError(f"shared={quote(self.shared)} cannot be used. Give True or False.")
        if self.df is not None:
            check_number("df", self.df)

    def _learn(self, training: Training, prior: Any) -> Model:
        model = Robust.learn(training.schema, training.rows, bool(self.shared), prior)
        if model.follows_data:
            raise InputError(
                "Outliers would sway the correlation and own_variance that this prior takes from "
                "the data. Leave them at 0, or give a covariance."
            )
        df = self.df or (None if prior else _DF_IF_FLAT)
        model = replace(model.in_robust_units(training.rows), df=df and float(df))
        return with_weak_strength(model, self.prior).as_stated(training.rows)

    def _infer(self, model: Any, rows: Rows, stream: int) -> Posterior:
        if features := model.slighted_features(rows):
            warn(
                f"The fit takes the rows of a whole level of {model.coding.mention(features)} for "
                "outliers, so its probabilities may be far too sure. Student-t classes suit "
                "measurements, not categories: leave those out, or compare with LDA or "
                "LogisticRegression."
            )
        return super()._infer(model, rows, stream)

    def _restore(
        self, schema: Schema, classes: int, state: Mapping[str, Array], prior: Any
    ) -> Model:
        return Robust.restore(schema, classes, state, state["shared"].item(), prior)
