"""Robust discriminant analysis: each class is Student-t, so a far row barely moves it.

The class prior, the precisions and the locations mu have the priors of `gaussian`, and

    df - 1 ~ Gamma(2, 0.1)                              unless it is given
    x | y  ~ StudentT(df, mu[y], precision[y]^-1)       with missing cells integrated out

Working units come from medians, so that outliers do not stretch the prior either.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd
from numpy.random import Generator
from scipy import special

from bayesclf._core.numerics import Array, Tensor, batches, safe_log, symmetric_inverse
from bayesclf._data.rows import Rows
from bayesclf._inference.protocol import Estimates, Parameters, Scorer, Scores
from bayesclf._models.gaussian.model import Gaussian
from bayesclf._models.robust.em import DF_RATE, DF_SHAPE, LEAST_DF, Estimate, StudentEM, log_student
from bayesclf._models.shared.missing_cells import fill, find_gaps

if TYPE_CHECKING:
    import pymc as pm

_MAD_TO_SD = 1 / special.ndtri(0.75)
# Fewer rows of a level may all be true outliers by chance.
_LEAST_ROWS_OF_LEVEL, _LEAST_TRUST = 3, 0.2


@dataclass(frozen=True)
class Robust(Gaussian):
    df: float | None = field(default=None, kw_only=True)  # None if it is a parameter

    def in_robust_units(self, rows: Rows) -> Self:
        """With medians for centres, and for scales the median deviation within classes."""
        centres, scales, spread = {}, {}, 1.0
        for column in np.setdiff1d(self.modelled, [*self.schema.levels]):
            seen = ~np.isnan(rows.x[:, column])
            cells = pd.DataFrame({"x": rows.x[seen, column], "weight": rows.weights[seen]})
            middles = cells.groupby(rows.y[seen]).apply(lambda own: _median(own.x, own.weight))
            deviations = np.abs(cells.x.to_numpy() - middles[rows.y[seen]].to_numpy())
            centres[column] = _median(cells.x, cells.weight)
            # Where most cells tie, the others say what the scale is.
            if not (typical := _median(deviations, cells.weight)) and deviations.any():
                typical = _median(deviations[deviations > 0], cells.weight[deviations > 0]) / 2
            if typical:
                scales[column] = _MAD_TO_SD * typical
                spread = max(
                    spread, 1 + ((middles - centres[column]) / scales[column]).pow(2).mean()
                )
        return replace(self, coding=self.coding.with_units(centres, scales), spread=float(spread))

    def build_brief(self, rows: Rows) -> "pm.Model":
        return self.build(rows)

    def scorer(self, draws: Parameters, *, offsets: bool = True) -> Scorer:
        mu, precision, df = draws["mu"], draws["precision"], self._df(draws)[:, None, None]
        root = np.linalg.cholesky(precision)
        log_determinant = 2 * np.log(np.diagonal(root, axis1=-2, axis2=-1)).sum(axis=-1)

        def some_rows(x: Array) -> Array:
            missing = np.isnan(x)
            # In units of each row's own size, the squares stay finite however far it lies.
            size = np.abs(np.nan_to_num(x)).max(axis=1, initial=1.0)
            residual = np.where(missing, 0.0, x - mu[:, :, None]) / size[:, None]
            heights = log_determinant[..., None] + np.zeros(len(x))
            for gaps in find_gaps(missing, precision):
                fill(residual, precision, gaps)
                heights[..., gaps.rows] += gaps.log_determinant
            log_distance = safe_log(np.square(residual @ root).sum(axis=-1)) + 2 * np.log(size)
            density = heights / 2 + log_student(log_distance, (~missing).sum(axis=1), df)
            return (np.log(draws["class_prior"])[..., None] + density).mT

        def score(x: Array) -> Scores:
            scores = np.empty((len(mu), len(x), self.classes))
            for at in batches(len(x), len(mu) * self.numbers_per_row(x)):
                scores[:, at] = some_rows(x[at])
            return Scores(scores, np.zeros(len(x)))

        return score

    @property
    def shapes(self) -> dict[str, tuple[int, ...]]:
        return super().shapes | ({"df": ()} if self._learns_df else {})

    def estimates(self, parameters: Mapping[str, Tensor], xp: Any) -> Estimates:
        normal = super().estimates(parameters, xp)
        names = {"class_prior": "class_prior", "mean": "location", "covariance": "scale_matrix"}
        df: Estimates = {"df": ((), parameters["df"])} if self._learns_df else {}
        return {name: normal[own] for own, name in names.items()} | df

    def start(self, rows: Rows) -> Parameters:
        mode = self.mode(rows)
        return {"mu": mode["mu"], "precision": mode["precision"]}

    def mode(self, rows: Rows) -> Parameters:
        if not self.coding.width:
            return super().mode(rows)
        mu, scales, df = self._estimate(rows)
        found = {"mu": mu, "precision": symmetric_inverse(scales), "df": np.array(df)}
        found["class_prior"] = self._shares_at_mode(rows)
        return {name: found[name] for name in self.shapes}

    def slighted_features(self, rows: Rows) -> list[int]:
        """Of columns where a class takes a whole level, or one of two numbers, for outliers."""
        if not self.coding.width:
            return []
        trust = self._em(rows).trust(self._estimate(rows))
        trust /= (np.bincount(rows.y, rows.weights * trust) / rows.class_sizes)[rows.y]
        totals = pd.DataFrame({"weight": rows.weights, "kept": rows.weights * trust})
        slighted = []
        for features in map(np.flatnonzero, self.coding.membership.T):
            cells = rows.x[:, features]
            if len(features) == 1 and pd.Series(cells[:, 0]).nunique() > 2:
                continue
            levels = totals.groupby([rows.y, *cells.T]).sum()
            levels = levels[levels["weight"] >= _LEAST_ROWS_OF_LEVEL]
            if (levels["kept"] < _LEAST_TRUST * levels["weight"]).any():
                slighted.append(features[0])
        return slighted

    def conjugate(self, rows: Rows) -> None:
        return None

    def draw_prior(self, rows: Rows, rng: Generator, size: int) -> Parameters | None:
        draws = super().draw_prior(rows, rng, size)
        if draws is None or not self._learns_df:
            return draws
        return {**draws, "df": LEAST_DF + rng.gamma(DF_SHAPE, 1 / DF_RATE, size)}

    def simulate(self, draws: Parameters, y: Array, totals: Array, rng: Generator) -> Array:
        centres, df = draws["mu"][np.arange(len(y))[:, None], y], self._df(draws)[:, None]
        normal = super().simulate(draws, y, totals, rng) - centres
        return centres + normal * np.sqrt(df / rng.chisquare(df, y.shape))[..., None]

    def describe_prior(self) -> list[str]:
        lines = self._describe_normal(self.coding.width, "location", "scale_matrix", "median")
        df = (
            f"df = {self.df:g}"
            if self.df
            else f"df ~ {LEAST_DF:g} + Gamma({DF_SHAPE:g}, {DF_RATE})"
        )
        return [self._describe_shares(), *lines, df]

    def state(self) -> dict[str, Array]:
        return super().state() | {"shared": np.array(self.shared), "df": np.array(self.df or 0.0)}

    def with_state(self, state: Mapping[str, Array]) -> Self:
        return replace(super().with_state(state), df=float(state["df"]) or None)

    def _tails(self, variables: dict[str, Tensor]) -> Tensor:
        import pymc as pm

        if self.df:
            return np.float64(self.df)
        excess = pm.Gamma("excess_df", *np.array([DF_SHAPE, DF_RATE]))
        variables["df"] = pm.Deterministic("df", LEAST_DF + excess)
        return variables["df"]

    def _em(self, rows: Rows) -> StudentEM:
        return StudentEM(rows, self._n0, self._kappa, self._guess, self.df)

    def _estimate(self, rows: Rows) -> Estimate:
        if (key := ("robust mode", repr(self.prior))) not in rows.known:
            rows.known[key] = self._em(rows).climb(partial(self._check_scales, rows))
        return rows.known[key]

    def _rough_factor(self, rows: Rows) -> Array:
        pooled = symmetric_inverse(self.mode(rows)["precision"]).mean(axis=0)
        return np.linalg.cholesky(symmetric_inverse(pooled))

    def _check_scales(self, rows: Rows, scales: Array) -> None:
        for classes, scale in zip(self._sharers(rows), scales, strict=True):
            # Many equal cells let a Student-t class shrink onto them without end.
            self._check_rank(classes, scale * (scale.diagonal() > 1e-12))

    def _df(self, draws: Parameters) -> Array:
        return draws["df"] if self._learns_df else np.full(len(draws["mu"]), self.df or LEAST_DF)

    @property
    def _learns_df(self) -> bool:
        return self.df is None and self.coding.width > 0


def _median(values: Any, weights: Any) -> float:
    """As if each value were repeated by its weight. It turns with the values' sign."""
    lower, upper = (
        np.quantile(sign * np.asarray(values), 0.5, weights=weights, method="inverted_cdf")
        for sign in (1, -1)
    )
    return float(lower / 2 - upper / 2)
