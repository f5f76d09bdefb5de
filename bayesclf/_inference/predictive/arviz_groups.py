"""ArviZ's groups beyond the posterior: the prior, predictive draws and the log-likelihood."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from math import prod
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.random import Generator
from scipy import sparse

from bayesclf._core import limits
from bayesclf._core.compat import before_importing_pymc
from bayesclf._core.errors import UnavailableError, listing, warn
from bayesclf._core.numerics import (
    Array,
    Matrix,
    batches,
    draw_category,
    log_normalise,
    log_sum_exp,
)
from bayesclf._data.labels import row_coords
from bayesclf._data.lazy import materialise
from bayesclf._data.rows import Rows
from bayesclf._data.training import Observed, TrainingData
from bayesclf._inference.capabilities import (
    Generative,
    SamplesPrior,
    is_generative,
    numbers_per_row,
)
from bayesclf._inference.fit import AnyFit, Fit, joined_groups
from bayesclf._inference.fitting import observed_rows, rows_under
from bayesclf._inference.posterior import (
    SAMPLE_DIMS,
    Posterior,
    dataset,
    labelled,
    parameter_count,
    sample_coords,
)
from bayesclf._inference.protocol import Parameters, Scores
from bayesclf.decision._uncertainty import RowDraws

if TYPE_CHECKING:
    import xarray as xr

GROUPS = ("prior", "prior_predictive", "posterior_predictive", "log_likelihood", "log_prior")
_OF_THE_PRIOR = {"prior", "prior_predictive", "log_prior"}
_DIMS: dict[str, tuple[str, ...]] = {"x": ("row", "column"), "class_probability": ("row", "class")}


def more_groups(
    fit: AnyFit, observed: Observed, wanted: Collection[str], rng: Generator
) -> dict[str, "xr.Dataset"]:
    if fit.posterior.method == "imported" and (of_prior := sorted(_OF_THE_PRIOR & {*wanted})):
        warn(
            f"These draws came from with_posterior, but {listing(of_prior)} will be of the "
            "classifier's own prior. If the trace had another, ask PyMC for those groups."
        )
    coords, parts = row_coords(observed.source.index), []
    for member, task in fit.tasks(observed):
        table, rows = observed_rows(member, task)
        groups = _Groups(member.model, member.classes, table, rows, coords, member.posterior.shape)
        parts.append(groups.make(member.posterior, wanted, rng))
    return parts[0] if isinstance(fit, Fit) else joined_groups(parts, fit.classes)


def prior_groups(
    model: Any, training: TrainingData, draws: int, rng: Generator
) -> dict[str, "xr.Dataset"]:
    """What a model's prior implies for these rows, their class probabilities included."""
    limits.ROW_DRAWS.check(draws * len(training.index) * model.classes, "The prior predictive")
    table, rows = materialise(training.rows.cells), rows_under(model.design, training)
    groups = _Groups(model, training.classes, table, rows, row_coords(training.index), (1, draws))
    prior = groups.prior(rng, "Use a proper one, such as the default.")
    predictive = groups.prior_predictive(prior.pooled, rng)
    predictive["class_probability"] = np.empty((draws, len(rows.y), model.classes))
    for batch, (relative, _) in groups.scores(prior.pooled):
        predictive["class_probability"][:, batch] = np.exp(log_normalise(relative))
    return {
        "observed_data": groups.observed(predictive=True),
        "prior": labelled(prior.parameters, model, training.classes),
        "prior_predictive": groups.dataset(predictive),
    }


def joined_prior_groups(
    parts: list[dict[str, "xr.Dataset"]], classes: Array
) -> dict[str, "xr.Dataset"]:
    """Those of the members of one-vs-rest, whose probabilities are normalised as in prediction."""
    if len(parts) == 1:  # its two sides are the two classes
        return {
            name: group.assign_coords({"class": classes}) if "class" in group.dims else group
            for name, group in parts[0].items()
        }
    groups = joined_groups(parts, classes)
    predictive = groups["prior_predictive"]
    own = predictive["class_probability"].sel(side="one", drop=True).transpose(..., "class")
    own = own.clip(min=np.finfo(float).tiny)  # since every member's may round to zero
    predictive = predictive.drop_dims("side").assign(class_probability=own / own.sum("class"))
    return groups | {"prior_predictive": predictive}


@dataclass(frozen=True)
class _Groups:
    model: Any
    classes: Array
    table: Matrix  # as the schema gives it
    rows: Rows  # of the design matrix
    coords: dict[str, Any]  # of the rows
    shape: tuple[int, int]  # of the sample

    def make(
        self, posterior: Posterior, wanted: Collection[str], rng: Generator
    ) -> dict[str, "xr.Dataset"]:
        predictive = any(name.endswith("_predictive") for name in wanted)
        groups = {"observed_data": self.observed(predictive)}
        if "log_likelihood" in wanted:
            groups["log_likelihood"] = self.dataset(self._log_likelihood(posterior.pooled))
        if "posterior_predictive" in wanted:
            draws, y = posterior.pooled, self.rows.y
            features = self._features(draws, np.broadcast_to(y, (self._size, len(y))), rng)
            simulated = {"y": self._classes(draws, rng), **features}
            groups["posterior_predictive"] = self.dataset(simulated)
        if "prior" in wanted or "prior_predictive" in wanted:
            remedy = 'Use another, or ask for groups=["posterior_predictive", "log_likelihood"].'
            prior = self.prior(rng, remedy)
            if "prior" in wanted:
                groups["prior"] = labelled(prior.parameters, self.model, self.classes)
            if "prior_predictive" in wanted:
                groups["prior_predictive"] = self.dataset(self.prior_predictive(prior.pooled, rng))
        if "log_prior" in wanted:
            before_importing_pymc()
            from bayesclf._inference.graph.log_prior import log_prior

            if densities := log_prior(self.model, posterior, self.rows):
                groups["log_prior"] = dataset(densities, self.model, self.classes, self.shape)
        return groups

    def observed(self, predictive: bool) -> "xr.Dataset":
        """With the features, if there will be simulated ones to set beside them."""
        with_features = self._simulates and predictive
        width = self.table.shape[1] if with_features else 1
        limits.ROW_DRAWS.check(self._size * len(self.rows.y) * width, "A group")
        observed = {"y": self.rows.y}
        if with_features:
            is_sparse = sparse.issparse(self.table)
            observed["x"] = self.table.toarray() if is_sparse else self.table.copy()
        return self.dataset(observed, sampled=False)

    def prior(self, rng: Generator, remedy: str) -> Posterior:
        limits.DRAWN_NUMBERS.check(self._size * parameter_count(self.model), "The prior's sample")
        draws = None
        if isinstance(self.model, SamplesPrior):
            draws = self.model.draw_prior(self.rows, rng, self._size)
        if draws is None:
            raise UnavailableError(
                "This prior is improper, or known only by its density, so cannot be drawn from. "
                + remedy
            )
        return Posterior({name: v.reshape(*self.shape, *v.shape[1:]) for name, v in draws.items()})

    def prior_predictive(self, draws: Parameters, rng: Generator) -> dict[str, Array]:
        if not self._simulates:
            return {"y": self._classes(draws, rng)}
        y = draw_category(draws["class_prior"][:, None].repeat(len(self.rows.y), axis=1), rng)
        return {"y": y, **self._features(draws, y, rng)}

    def scores(self, draws: Parameters) -> Iterator[tuple[slice, Scores]]:
        x, score = self.rows.x, self.model.scorer(draws)
        for batch in batches(x.shape[0], self._size * numbers_per_row(self.model, x)):
            yield batch, score(x[batch])

    def dataset(self, variables: dict[str, Array], sampled: bool = True) -> "xr.Dataset":
        import xarray as xr

        schema = self.model.design.schema
        coords = self.coords | (sample_coords(self.shape) if sampled else {})
        if "x" in variables:
            coords["column"] = [schema.name(column) for column in range(schema.width)]
        if "class_probability" in variables:
            coords["class"] = self.classes
        arrays = {}
        for name, values in variables.items():
            dims = _DIMS.get(name, ("row",))
            if sampled:
                dims, values = (*SAMPLE_DIMS, *dims), values.reshape(*self.shape, *values.shape[1:])
            arrays[name] = (dims, values)
        return xr.Dataset(arrays, coords)

    @property
    def _size(self) -> int:
        return prod(self.shape)

    @property
    def _simulates(self) -> bool:
        """Whether the model can make up features."""
        return isinstance(self.model, Generative)

    def _log_likelihood(self, draws: Parameters) -> dict[str, Array]:
        """Always log p(y | x), on which models can be compared; if generative, log p(x, y) too."""
        scores, conditional = np.empty((2, self._size, len(self.rows.y)))
        for batch, (relative, common) in self.scores(draws):
            own = slice(None), np.arange(len(common)), self.rows.y[batch]
            scores[:, batch] = relative[own] + common
            if is_generative(self.model):
                # A row that every class rules out is impossible under its own, too.
                evidence = np.nan_to_num(log_sum_exp(relative, axis=2), neginf=0.0)
                conditional[:, batch] = relative[own] - evidence
        if not is_generative(self.model):
            return {"y": scores * self.rows.weights}
        joint = scores + self.model.design.log_jacobian(self.rows.x)
        return {"x_and_y": joint * self.rows.weights, "y": conditional * self.rows.weights}

    def _classes(self, draws: Parameters, rng: Generator) -> Array:
        """Each row's class, given its features."""
        y = np.empty((self._size, len(self.rows.y)), dtype=int)
        for batch, (relative, _) in self.scores(draws):
            y[:, batch] = draw_category(np.exp(RowDraws.from_scores(relative, 1.0).log_p), rng)
        return y

    def _features(self, draws: Parameters, y: Array, rng: Generator) -> dict[str, Array]:
        if not self._simulates:
            return {}
        design = self.model.design
        x = self.model.simulate(draws, y, design.count_totals(self.table), rng)
        return {"x": design.decode(x)}
