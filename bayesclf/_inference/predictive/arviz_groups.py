"""ArviZ's groups beyond the posterior: the prior, predictive draws and the log-likelihood."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy import sparse

from bayesclf._core import limits
from bayesclf._core.errors import UnavailableError
from bayesclf._core.numerics import Array, Matrix, batches, pick
from bayesclf._data.rows import Rows
from bayesclf._inference.posterior import (
    SAMPLE_DIMS,
    Posterior,
    labelled,
    parameter_count,
    sample_coords,
)
from bayesclf._inference.protocol import Parameters, Scores
from bayesclf.decision._uncertainty import RowDraws

if TYPE_CHECKING:
    import xarray as xr

GROUPS = ("prior", "prior_predictive", "posterior_predictive", "log_likelihood")


@dataclass(frozen=True)
class Groups:
    model: Any
    posterior: Posterior
    classes: Array
    table: Matrix  # as the schema gives it
    rows: Rows  # prepared
    coords: dict[str, Any]  # of the rows
    rng: np.random.Generator

    def make(self, wanted: Collection[str]) -> dict[str, "xr.Dataset"]:
        predictive = any(name.endswith("_predictive") for name in wanted)
        with_features = self._simulates and predictive
        width = self.table.shape[1] if with_features else 1
        limits.ROW_DRAWS.check(self.posterior.size * len(self.rows.y) * width, "A group")
        observed = {"y": self.rows.y}
        if with_features:
            observed["x"] = (
                self.table.toarray() if sparse.issparse(self.table) else self.table.copy()
            )
        groups = {"observed_data": self._dataset(observed, sampled=False)}
        if "log_likelihood" in wanted:
            groups["log_likelihood"] = self._dataset(self._log_likelihood())
        if "posterior_predictive" in wanted:
            draws, y = self.posterior.pooled, self.rows.y
            features = self._features(draws, np.broadcast_to(y, (self.posterior.size, len(y))))
            groups["posterior_predictive"] = self._dataset({"y": self._classes(draws), **features})
        if "prior" in wanted or "prior_predictive" in wanted:
            prior = self._prior()
            if "prior" in wanted:
                groups["prior"] = labelled(prior.parameters, self.model, self.classes)
            if "prior_predictive" in wanted:
                groups["prior_predictive"] = self._dataset(self._prior_predictive(prior.pooled))
        return groups

    @property
    def _simulates(self) -> bool:
        """Whether the model can make up features."""
        return hasattr(self.model, "simulate")

    def _prior(self) -> Posterior:
        size, shape = self.posterior.size, self.posterior.shape
        limits.DRAWN_NUMBERS.check(size * parameter_count(self.model), "The prior's sample")
        if (draws := self.model.draw_prior(self.rows, self.rng, size)) is None:
            raise UnavailableError(
                "This prior is improper, or known only by its density, so cannot be drawn from. "
                'Use another, or ask for groups=["posterior_predictive", "log_likelihood"].'
            )
        return Posterior({name: v.reshape(*shape, *v.shape[1:]) for name, v in draws.items()})

    def _prior_predictive(self, draws: Parameters) -> dict[str, Array]:
        if not self._simulates:
            return {"y": self._classes(draws)}
        y = pick(draws["class_prior"][:, None].repeat(len(self.rows.y), axis=1), self.rng)
        return {"y": y, **self._features(draws, y)}

    def _log_likelihood(self) -> dict[str, Array]:
        values = np.empty((self.posterior.size, len(self.rows.y)))
        for batch, (relative, offset) in self._scores(self.posterior.pooled):
            values[:, batch] = relative[:, np.arange(len(offset)), self.rows.y[batch]] + offset
        if not self.model.generative:
            return {"y": values * self.rows.weights}
        # The name says that this is not on the scale of a discriminative model's "y".
        return {"x_and_y": (values + self.model.log_jacobian(self.rows.x)) * self.rows.weights}

    def _classes(self, draws: Parameters) -> Array:
        """Each row's class, given its features."""
        y = np.empty((self.posterior.size, len(self.rows.y)), dtype=int)
        for batch, (relative, _) in self._scores(draws):
            y[:, batch] = pick(np.exp(RowDraws.from_scores(relative, 1.0).log_p), self.rng)
        return y

    def _features(self, draws: Parameters, y: Array) -> dict[str, Array]:
        if not self._simulates:
            return {}
        x = self.model.simulate(draws, y, self.model.totals(self.table), self.rng)
        return {"x": self.model.table(x)}

    def _scores(self, draws: Parameters) -> Iterator[tuple[slice, Scores]]:
        x, score = self.rows.x, self.model.scorer(draws)
        for batch in batches(x.shape[0], self.posterior.size * self.model.numbers_per_row(x)):
            yield batch, score(x[batch])

    def _dataset(self, variables: dict[str, Array], sampled: bool = True) -> "xr.Dataset":
        import xarray as xr

        schema, shape = self.model.schema, self.posterior.shape
        coords = self.coords | (sample_coords(shape) if sampled else {})
        if "x" in variables:
            coords["column"] = [schema.name(column) for column in range(schema.width)]
        arrays = {}
        for name, values in variables.items():
            dims: tuple[str, ...] = ("row", "column") if name == "x" else ("row",)
            if sampled:
                dims, values = (*SAMPLE_DIMS, *dims), values.reshape(*shape, *values.shape[1:])
            arrays[name] = (dims, values)
        return xr.Dataset(arrays, coords)
