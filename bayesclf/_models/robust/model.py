"""Robust discriminant analysis: each class is Student-t, so a far row barely moves it.

The class prior, the precisions and the locations mu have the priors of QDA, and

    df - 1 ~ Gamma(2, 0.1)                              unless it is given
    x | y  ~ StudentT(df, mu[y], precision[y]^-1)       with missing cells integrated out

Features are standardised by medians, so that outliers do not stretch the prior either.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.random import Generator

from bayesclf._core.errors import BayesclfError, InputError
from bayesclf._core.numerics import Array, Matrix, Tensor, batches, safe_log, symmetric_inverse
from bayesclf._data.design.invertible import InvertibleDesign
from bayesclf._data.rows import Rows
from bayesclf._data.training import TrainingData
from bayesclf._inference.protocol import Estimates, Labelled, Parameters, Scorer, Scores, Stored
from bayesclf._models.robust.em import DF_RATE, DF_SHAPE, LEAST_DF, Estimate, StudentEM, log_student
from bayesclf._models.robust.outliers import in_median_units, warn_of_outlying_levels
from bayesclf._models.shared.conjugate_prior import ConjugatePrior, follows_data
from bayesclf._models.shared.covariances import Covariances, covariance_design
from bayesclf._models.shared.missing_cells import fill_missing, missing_patterns

if TYPE_CHECKING:
    import pymc as pm

_DF_IF_FLAT = 4.0


@dataclass(frozen=True)
class Robust:
    design: InvertibleDesign
    classes: int
    conjugate_prior: ConjugatePrior
    shared: bool
    df: float | None  # None if it is a parameter

    generative = True

    def build(self, rows: Rows, part: str = "") -> "pm.Model":
        from bayesclf._models.shared import building

        with building.new_model(self, rows, part) as model:
            variables, df = self._variables(rows)
            self.covariances.observe(variables, building.containers(self, rows), df)
            building.add_estimates(self, variables)
        return model

    def _variables(self, rows: Rows) -> tuple[dict[str, Tensor], Tensor]:
        """The parameters in the open PyMC model, and the df, which may be fixed."""
        import pymc as pm

        variables = self.covariances.variables(guide=self._rough_factor(rows))
        if not self._learns_df:
            return variables, np.float64(self.df or LEAST_DF)
        excess = pm.Gamma("excess_df", *np.array([DF_SHAPE, DF_RATE]))
        df = pm.Deterministic("df", LEAST_DF + excess)
        return variables | {"df": df}, df

    def data(self, rows: Rows) -> Labelled:
        return self.covariances.data(rows)

    def free_variables(self, parameters: Parameters) -> Labelled:
        variables = self.covariances.free_variables(parameters)
        if self._learns_df:
            df = parameters["df"]
            variables |= {"excess_df": ((), df - LEAST_DF), "df": ((), df)}
        return variables

    def scorer(self, draws: Parameters, *, with_common: bool = True) -> Scorer:
        mu, precision, df = draws["mu"], draws["precision"], self._df(draws)[:, None, None]
        root = np.linalg.cholesky(precision)
        log_determinant = 2 * np.log(np.diagonal(root, axis1=-2, axis2=-1)).sum(axis=-1)

        def some_rows(x: Array) -> Array:
            missing = np.isnan(x)
            # In units of each row's own size, the squares stay finite however far it lies.
            size = np.abs(np.nan_to_num(x)).max(axis=1, initial=1.0)
            residual = np.where(missing, 0.0, x - mu[:, :, None]) / size[:, None]
            heights = log_determinant[..., None] + np.zeros(len(x))
            for pattern in missing_patterns(missing, precision):
                fill_missing(residual, precision, pattern)
                heights[..., pattern.rows] += pattern.log_determinant
            log_distance = safe_log(np.square(residual @ root).sum(axis=-1)) + 2 * np.log(size)
            density = heights / 2 + log_student(log_distance, (~missing).sum(axis=1), df)
            return (np.log(draws["class_prior"])[..., None] + density).mT

        def score(x: Array) -> Scores:
            scores = np.empty((len(mu), len(x), self.classes))
            for at in batches(len(x), len(mu) * self.numbers_per_row(x)):
                scores[:, at] = some_rows(x[at])
            return Scores(scores, np.zeros(len(x)))

        return score

    @classmethod
    def from_data(
        cls, training: TrainingData, prior: Any, *, shared: bool, df: float | None
    ) -> Self:
        """`prior` is the user's setting."""
        design, _ = covariance_design(training, shared=shared)
        if follows_data(prior):
            raise InputError(
                "Outliers would sway the correlation and own_variance that this prior takes from "
                "the data. Leave them at 0, or give a covariance."
            )
        design, spread = in_median_units(design, training.rows)
        part = Covariances.under(prior, design, spread, training.rows, shared)
        df = df or (None if prior else _DF_IF_FLAT)
        return cls(part.design, len(training.classes), part.prior, shared, df and float(df))

    @property
    def covariances(self) -> Covariances:
        return Covariances(self.design, self.conjugate_prior, self.shared)

    @property
    def prior(self) -> Any:
        return self.conjugate_prior.given

    @property
    def shapes(self) -> dict[str, tuple[int, ...]]:
        return self.covariances.shapes | ({"df": ()} if self._learns_df else {})

    @property
    def coords(self) -> dict[str, list[str]]:
        return self.covariances.coords

    def estimates(self, parameters: Mapping[str, Tensor], xp: Any) -> Estimates:
        estimates = self.covariances.estimates(parameters, xp, "location", "scale_matrix")
        return estimates | ({"df": ((), parameters["df"])} if self._learns_df else {})

    def describe_prior(self) -> list[str]:
        prior, names = self.conjugate_prior, ("location", "scale_matrix", "median")
        lines = prior.describe_normal(self.design.width, self.design.describe_scales(), *names)
        df = f"= {self.df:g}" if self.df else f"~ {LEAST_DF:g} + Gamma({DF_SHAPE:g}, {DF_RATE})"
        return [prior.describe_class_prior(), *lines, f"df {df}"]

    def state(self) -> dict[str, Array]:
        own = {"shared": np.array(self.shared), "df": np.array(self.df or 0.0)}
        return self.conjugate_prior.state() | own

    @classmethod
    def restore(cls, stored: Stored) -> Self:
        design = InvertibleDesign(stored.schema, stored.terms)
        prior = ConjugatePrior.restore(stored)
        shared, df = bool(stored.state["shared"]), float(stored.state["df"]) or None
        return cls(design, stored.classes, prior, shared, df)

    def check_data(self, rows: Rows) -> None:
        self.covariances.check_data(rows)
        if self.design.width:
            factors = self._em(rows).row_precisions(self._estimate(rows))
            warn_of_outlying_levels(self.design, rows, factors)

    def mode(self, rows: Rows) -> Parameters:
        found = {name: np.empty(shape) for name, shape in self.shapes.items()}
        if self.design.width:
            mu, scales, df = self._estimate(rows)
            found = {"mu": mu, "precision": symmetric_inverse(scales), "df": np.array(df)}
        found["class_prior"] = self.conjugate_prior.class_prior_at_mode(rows)
        return {name: found[name] for name in self.shapes}

    def fast_model(self, rows: Rows) -> "pm.Model":
        from bayesclf._models.shared import building

        with building.new_model(self, rows, "") as model:
            variables, df = self._variables(rows)
            self.covariances.observe_fixed_rows(variables, rows, df)
        return model

    def initial_point(self, rows: Rows) -> Parameters:
        mode = self.mode(rows)
        return {"mu": mode["mu"], "precision": mode["precision"]}

    def simulate(self, draws: Parameters, y: Array, totals: Array, rng: Generator) -> Array:
        centres, df = draws["mu"][np.arange(len(y))[:, None], y], self._df(draws)[:, None]
        normal = self.covariances.simulate(draws, y, rng) - centres
        return centres + normal * np.sqrt(df / rng.chisquare(df, y.shape))[..., None]

    def draw_prior(self, rows: Rows, rng: Generator, size: int) -> Parameters | None:
        draws = self.covariances.draw_prior(rng, size)
        if draws is None or not self._learns_df:
            return draws
        return {**draws, "df": LEAST_DF + rng.gamma(DF_SHAPE, 1 / DF_RATE, size)}

    def with_prior_times(self, factor: float) -> Self | None:
        return self.prior and replace(self, conjugate_prior=self.conjugate_prior.times(factor))

    def numbers_per_row(self, x: Matrix) -> int:
        return self.covariances.numbers_per_row(x)

    def _em(self, rows: Rows) -> StudentEM:
        prior = self.conjugate_prior
        return StudentEM(rows, prior.n0, prior.kappa, self.covariances.guess, self.df)

    def _estimate(self, rows: Rows) -> Estimate:
        if (key := ("robust mode", repr(self.prior))) not in rows.cache:
            rows.cache[key] = self._em(rows).find_mode(partial(self._check_scales, rows))
        return rows.cache[key]

    def _rough_factor(self, rows: Rows) -> Array:
        if not self.design.width:
            return np.empty((0, 0))
        try:
            pooled = symmetric_inverse(self.mode(rows)["precision"]).mean(axis=0)
        except BayesclfError:
            # Rows to be predicted need have no mode, and the factor changes no density.
            return np.eye(self.design.width)
        return np.linalg.cholesky(symmetric_inverse(pooled))

    def _check_scales(self, rows: Rows, scales: Array) -> None:
        for classes, scale in zip(self.covariances.classes_of_each(rows), scales, strict=True):
            # Many equal cells let a Student-t class shrink onto them without end.
            self.covariances.check_rank(classes, scale * (scale.diagonal() > 1e-12))

    def _df(self, draws: Parameters) -> Array:
        return draws["df"] if self._learns_df else np.full(len(draws["mu"]), self.df or LEAST_DF)

    @property
    def _learns_df(self) -> bool:
        return self.df is None and self.design.width > 0
