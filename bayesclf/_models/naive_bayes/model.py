"""Naive Bayes: columns are independent given the class, each from its own family.

    class_prior ~ Dirichlet(alpha)
    y           ~ Categorical(class_prior)

A Gaussian column j is QDA in one dimension, in working units, with pseudo-rows n0 and kappa:

    tau[k, j]   ~ Gamma((1 + n0) / 2, n0 / 2)
    mu[k, j]    ~ Normal(0, 1 / (kappa tau[k, j]))
    x[j] | y    ~ Normal(mu[y, j], 1 / tau[y, j])

The discrete families are in `families`. A missing cell contributes no factor.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.random import Generator
from scipy import sparse

from bayesclf._core.errors import named, no_mle
from bayesclf._core.numerics import Array, Matrix, Tensor, ratio
from bayesclf._data.coding import Coding
from bayesclf._data.lazy import mapped, take_columns
from bayesclf._data.rows import Rows
from bayesclf._data.schema import Schema
from bayesclf._inference.protocol import Conjugate, Estimates, Parameters, Scorer, Scores
from bayesclf._models import base
from bayesclf._models.conjugate_model import ConjugateModel, within_class_coding
from bayesclf._models.naive_bayes.families import (
    Bernoulli,
    Categorical,
    Family,
    Multinomial,
    Poisson,
)
from bayesclf._models.shared.conjugate import Factor, Product
from bayesclf._models.shared.conjugate_normal import NormalGamma
from bayesclf._models.shared.normal_checks import check_spread
from bayesclf._models.shared.normal_scores import diagonal_scorer
from bayesclf.priors import NormalInverseWishart

if TYPE_CHECKING:
    import pandas as pd
    import pymc as pm

FAMILIES = ("gaussian", "bernoulli", "categorical", "multinomial", "poisson")
_MOMENTS = ("counts", "means", "squares")
_SMOOTHINGS = (0.01, 0.03, 0.1, 0.3, 1.0, 3.0, 10.0, 30.0, 100.0)


@dataclass(frozen=True)
class Naive(ConjugateModel):
    """Prepared rows are the table, with the Gaussian columns in working units."""

    smoothing: float
    columns: Mapping[str, Array]  # of each discrete family
    poisson_mean: Array

    @classmethod
    def learn(
        cls,
        schema: Schema,
        rows: Rows,
        families: Array,
        prior: NormalInverseWishart | None,
        smoothing: float,
        keep_constant_counts: bool,
    ) -> "Naive":
        ranges = rows.ranges
        useful = np.where(families == "multinomial", ranges.high > 0, ranges.varies)
        if keep_constant_counts:
            useful |= np.isin(families, ["bernoulli", "multinomial"]) & ~np.isnan(ranges.low)
        columns = {name: np.flatnonzero((families == name) & useful) for name in FAMILIES}
        if len(columns["multinomial"]) == 1:
            columns["multinomial"] = columns["multinomial"][:0]  # its one probability is 1
        gaussian = columns.pop("gaussian")
        coding, spread = Coding(schema, gaussian, np.empty(0), np.empty(0)), 1.0
        if len(gaussian):
            coding, spread = within_class_coding(schema, rows, gaussian, "squares")
        mean = np.empty(0)
        if len(columns["poisson"]):
            events, exposure = Poisson(schema, columns["poisson"], smoothing, mean).tally(rows)
            mean = ratio(events.sum(axis=0), exposure.sum(axis=0))
        return cls(coding, len(rows.classes), prior, spread, smoothing, columns, mean)

    def build(self, rows: Rows, part: str = "") -> "pm.Model":
        x = self._gaussian(rows).x
        return self._build(rows, part, rows, x, rows.y, np.repeat(rows.weights, x.shape[1]))

    def build_brief(self, rows: Rows) -> "pm.Model":
        """Two cells, a deviation above and below the mean, stand for a class's whole column."""
        moments, each = self._gaussian(rows).moments(), np.arange(self.classes)
        deviation = np.sqrt(ratio(moments.squares, moments.counts))
        means = np.where(moments.counts > 0, moments.means, np.nan)
        x = np.vstack([means - deviation, means + deviation])
        classes = Rows(None, each, rows.class_sizes, rows.classes)
        return self._build(
            rows, "", classes, x, np.tile(each, 2), np.tile(moments.counts.ravel() / 2, 2)
        )

    def _build(
        self, rows: Rows, part: str, classes: Rows, x: Array, y: Array, weights: Array
    ) -> "pm.Model":
        """Observe `classes`, the discrete totals of `rows`, and Gaussian cells of classes y."""
        import pymc as pm

        from bayesclf._models.shared import building

        with building.new_model(self, rows, part) as model:
            variables = {"class_prior": building.observe_classes(classes, self.alpha)}
            if self.coding.width:
                shape = self.shapes["mu"]
                if self.prior is None:
                    tau, mu = pm.HalfFlat("tau", shape=shape), pm.Flat("mu", shape=shape)
                else:
                    n0 = np.float64(self.prior.covariance_rows)
                    tau = pm.Gamma("tau", (1 + n0) / 2, n0 / 2, shape=shape)
                    mu = pm.Normal("mu", 0.0, sigma=(self._kappa * tau) ** -0.5, shape=shape)
                seen = np.flatnonzero(~np.isnan(x)) if np.isnan(x).any() else slice(None)
                building.observe(
                    "x",
                    pm.Normal,
                    building.by_class(mu, y, self.classes).ravel()[seen],
                    sigma=building.by_class(tau**-0.5, y, self.classes).ravel()[seen],
                    values=x.ravel()[seen],
                    weights=weights[seen],
                )
                variables |= {"mu": mu, "tau": tau}
            variables |= {family.parameter: family.build(rows) for family in self._families}
            building.add_estimates(self, variables)
        return model

    def scorer(self, draws: Parameters, *, offsets: bool = True) -> Scorer:
        gaussian = diagonal_scorer(draws["mu"], draws["tau"])
        discrete = [family.scorer(draws[family.parameter]) for family in self._families]
        log_shares = np.log(draws["class_prior"])[..., None]

        def score(table: Matrix) -> Scores:
            rows = table.shape[0]
            terms = sum((family_scores(table) for family_scores in discrete), log_shares)
            constant = self.log_constant(table) if offsets else np.zeros(rows)
            if not self.coding.width:
                return Scores((terms + np.zeros(rows)).mT, constant)
            relative, offset = gaussian(self._coded(table), terms)
            return Scores(relative, offset + constant)

        return score

    def prepare(self, table: Matrix, index: "pd.Index") -> Matrix:
        refuse_other_than_binary(self.schema, table, index, self.columns["bernoulli"])
        counts = np.sort(np.append(self.columns["multinomial"], self.columns["poisson"]))
        refuse_negative_counts(self.schema, table, index, counts)
        if not self.coding.width:
            return table
        base.refuse_sparse(table)
        if self.coding.width == table.shape[1]:
            return self.coding.encode(table)

        def with_working_units(block: Array) -> Array:
            prepared = block.copy()
            prepared[:, self.coding.columns] = self.coding.encode(block)
            return prepared

        return mapped(table, with_working_units, table.shape[1])

    def prepare_rows(self, rows: Rows, index: "pd.Index") -> Rows:
        prepared = super().prepare_rows(rows, index)
        # Columns of levels keep their places, so one count serves both.
        prepared.known["levels"] = rows.known.setdefault("levels", {})
        return prepared

    def numbers_per_row(self, x: Matrix) -> int:
        return self.classes if sparse.issparse(x) else super().numbers_per_row(x)

    @property
    def shapes(self) -> dict[str, tuple[int, ...]]:
        gaussian = (self.classes, self.coding.width)
        discrete = {f.parameter: (self.classes, len(f.entry_columns)) for f in self._families}
        return {"class_prior": (self.classes,), "mu": gaussian, "tau": gaussian, **discrete}

    @property
    def coords(self) -> dict[str, list[str]]:
        gaussian = {"feature": self.coding.features} if self.coding.width else {}
        return gaussian | {family.dim: family.entries for family in self._families}

    def estimates(self, parameters: Mapping[str, Tensor], xp: Any) -> Estimates:
        estimates: Estimates = {"class_prior": (("class",), parameters["class_prior"])}
        if self.coding.width:
            centre, scale = self.coding.centre, self.coding.scale
            estimates["mean"] = (("class", "feature"), centre + scale * parameters["mu"])
            estimates["variance"] = (("class", "feature"), scale**2 / parameters["tau"])
        for family in self._families:
            estimates[family.parameter] = (("class", family.dim), parameters[family.parameter])
        return estimates

    def check_estimable(self, rows: Rows) -> None:
        if self.prior is None and self.coding.width:
            check_spread(self._gaussian(rows), self.coding, pooled=False)
        for family in () if self.smoothing else self._families:
            for name, chances in zip(rows.classes, family.tally(rows)[1], strict=True):
                if not chances.all():
                    columns = self.schema.mention(family.entry_columns[chances == 0])
                    raise no_mle(f"{named('class', [name])} has nothing to count in {columns}")

    def start(self, rows: Rows) -> Parameters:
        return {"mu": self._gaussian(rows).moments().means}

    def mode(self, rows: Rows) -> Parameters:
        moments = self._gaussian(rows).moments()
        counts, means, squares = moments.counts, moments.means, moments.squares
        mu = means * counts / (counts + self._kappa)
        tau = (counts + self._n0) / (squares + self._n0 + self._kappa * mu * means)
        discrete = {family.parameter: family.mode(rows) for family in self._families}
        return {"class_prior": self._shares_at_mode(rows), "mu": mu, "tau": tau, **discrete}

    def settle(self, parameters: Parameters, rows: Rows) -> Parameters:
        settled = {f.parameter: f.settle(parameters[f.parameter], rows) for f in self._families}
        return {**parameters, **settled}

    def tally(self, rows: Rows) -> dict[str, Array]:
        moments = self._gaussian(rows).moments()
        constant = moments.counts.sum(axis=0) @ self.coding.log_jacobians
        constant -= rows.log_factorials(self.columns["poisson"], self.columns["multinomial"]).sum()
        tallies = {"log_constant": constant} | {name: getattr(moments, name) for name in _MOMENTS}
        return tallies | {family.dim: np.array(family.tally(rows)) for family in self._families}

    def factors(self, tallies: Mapping[str, Array]) -> list[Factor]:
        counts, means, squares = (tallies[name] for name in _MOMENTS)
        columns = self.coding.columns
        gaussian = NormalGamma.updated(columns, counts, means, squares, self._n0, self._kappa)
        return [gaussian, *(family.factor(*tallies[family.dim]) for family in self._families)]

    @property
    def modelled(self) -> Array:
        return np.sort(np.concatenate([super().modelled, *self.columns.values()]))

    @property
    def count_vector(self) -> Array:
        return self.columns["multinomial"]

    @property
    def proper_prior(self) -> bool:
        return super().proper_prior and bool(self.smoothing or not len(self.columns["poisson"]))

    def log_constant(self, x: Matrix) -> Array:
        return sum((family.log_constant(x) for family in self._families), np.zeros(x.shape[0]))

    def simulate(self, draws: Parameters, y: Array, totals: Array, rng: Generator) -> Array:
        own = (np.arange(len(y))[:, None], y)
        x = np.full((*y.shape, self.schema.width), np.nan)
        x[..., self.coding.columns] = rng.normal(draws["mu"][own], draws["tau"][own] ** -0.5)
        for family in self._families:
            x[..., family.columns] = family.simulate(draws[family.parameter][own], totals, rng)
        return x

    def table(self, x: Array) -> Array:
        table, columns = x.copy(), self.coding.columns
        table[..., columns] = self.coding.centre + self.coding.scale * x[..., columns]
        return table

    def with_row(self, conjugate: Conjugate, x: Matrix, k: int) -> Conjugate:
        old = conjugate.tallies
        new = self._all_tallies(Rows(x, np.array([k]), np.ones(1), ("",) * self.classes))
        both = {name: old[name] + new[name] for name in old}
        gap, share = new["means"] - old["means"], ratio(new["counts"], both["counts"])
        both["means"] = old["means"] + share * gap
        both["squares"] += old["counts"] * share * np.where(share > 0, gap, 0.0) ** 2
        return self.conjugate_from(both)

    def variants(self, rows: Rows) -> list[Self]:
        return self._with_rows(rows) if self.coding.width else []

    def smoothings(self) -> list[Self]:
        """The same model under the other amounts of smoothing that "auto" chooses from."""
        least = 1.0 if len(self.columns["poisson"]) else 0.0
        return [replace(self, smoothing=a) for a in _SMOOTHINGS if self._families and a >= least]

    def plug_in(self, rows: Rows) -> Product:
        # A table's mode under smoothing a is its mean under a - 1.
        return super(Naive, replace(self, smoothing=self.smoothing - 1)).plug_in(rows)

    def with_prior_times(self, factor: float) -> Self | None:
        model = super().with_prior_times(factor)
        return (
            replace(model or self, smoothing=factor * self.smoothing) if self.smoothing else model
        )

    def describe_prior(self) -> list[str]:
        gaussian = self._describe_normal(1)
        discrete = [family.describe_prior() for family in self._families]
        return [self._describe_shares(), *(gaussian if self.coding.width else []), *discrete]

    def state(self) -> dict[str, Array]:
        arrays = {"smoothing": np.array(self.smoothing), "poisson_mean": self.poisson_mean}
        columns = {f"{name}_columns": columns for name, columns in self.columns.items()}
        return super().state() | arrays | columns

    @classmethod
    def restore(
        cls,
        schema: Schema,
        classes: int,
        state: Mapping[str, Array],
        prior: NormalInverseWishart | None,
    ) -> "Naive":
        columns = {name: state[f"{name}_columns"] for name in FAMILIES[1:]}
        spread, smoothing = float(state["spread"]), float(state["smoothing"])
        coding = Coding.restore(schema, state)
        model = cls(coding, classes, prior, spread, smoothing, columns, state["poisson_mean"])
        return model.with_state(state)

    @cached_property
    def _families(self) -> list[Family]:
        # PyTensor would store a Python float such as 3.5 in single precision.
        schema, columns, a = self.schema, self.columns, np.float64(self.smoothing)
        families = [
            Bernoulli(schema, columns["bernoulli"], a),
            Categorical(schema, columns["categorical"], a),
            Multinomial(schema, columns["multinomial"], a),
            Poisson(schema, columns["poisson"], a, self.poisson_mean),
        ]
        return [family for family in families if len(family.columns)]

    def _coded(self, x: Matrix) -> Matrix:
        return (
            take_columns(x, self.coding.columns) if self.coding.width else np.empty((x.shape[0], 0))
        )

    def _gaussian(self, rows: Rows) -> Rows:
        gaussian = replace(rows, cells=self._coded(rows.cells))
        gaussian.unscaled = rows.unscaled
        return gaussian


def refuse_negative_counts(
    schema: Schema, table: Matrix, index: "pd.Index", columns: Array
) -> None:
    fault = "holds a negative count. Negative values in data need the Gaussian family."
    schema.refuse_cells(table, lambda values: values < 0, index, fault, columns)


def refuse_other_than_binary(
    schema: Schema, table: Matrix, index: "pd.Index", columns: Array
) -> None:
    fault = "is Bernoulli, but holds values besides 0 and 1. Pass X > 0, or use another family."
    schema.refuse_cells(table, lambda v: (v != 0) & (v != 1) & ~np.isnan(v), index, fault, columns)
