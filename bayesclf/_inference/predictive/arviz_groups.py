"""ArviZ's groups beyond the posterior: the prior, predictive draws and the log-likelihood."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy import sparse

from bayesclf._core import limits
from bayesclf._core.errors import UnavailableError
from bayesclf._core.numerics import Array, Matrix, batches, draw_category
from bayesclf._data.labels import row_coords
from bayesclf._data.rows import Rows
from bayesclf._data.training import Observed
from bayesclf._inference.capabilities import (
    Generative,
    SamplesPrior,
    is_generative,
    numbers_per_row,
)
from bayesclf._inference.fit import AnyFit, Fit
from bayesclf._inference.fitting import observed_rows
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


def more_groups(
    fit: AnyFit, observed: Observed, wanted: Collection[str], rng: np.random.Generator
) -> dict[str, "xr.Dataset"]:
    coords, parts = row_coords(observed.source.index), []
    for member, task in fit.tasks(observed):
        table, rows = observed_rows(member, task)
        groups = _Groups(member.model, member.posterior, member.classes, table, rows, coords, rng)
        parts.append(groups.make(wanted))
    return parts[0] if isinstance(fit, Fit) else fit.joined(parts)


@dataclass(frozen=True)
class _Groups:
    model: Any
    posterior: Posterior
    classes: Array
    table: Matrix  # as the schema gives it
    rows: Rows  # of the design matrix
    coords: dict[str, Any]  # of the rows
    rng: np.random.Generator

    def make(self, wanted: Collection[str]) -> dict[str, "xr.Dataset"]:
        predictive = any(name.endswith("_predictive") for name in wanted)
        with_features = self._simulates and predictive
        width = self.table.shape[1] if with_features else 1
        limits.ROW_DRAWS.check(self.posterior.size * len(self.rows.y) * width, "A group")
        observed = {"y": self.rows.y}
        if with_features:
            is_sparse = sparse.issparse(self.table)
            observed["x"] = self.table.toarray() if is_sparse else self.table.copy()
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
        return isinstance(self.model, Generative)

    def _prior(self) -> Posterior:
        size, shape = self.posterior.size, self.posterior.shape
        limits.DRAWN_NUMBERS.check(size * parameter_count(self.model), "The prior's sample")
        draws = None
        if isinstance(self.model, SamplesPrior):
            draws = self.model.draw_prior(self.rows, self.rng, size)
        if draws is None:
            raise UnavailableError(
                "This prior is improper, or known only by its density, so cannot be drawn from. "
                'Use another, or ask for groups=["posterior_predictive", "log_likelihood"].'
            )
        return Posterior({name: v.reshape(*shape, *v.shape[1:]) for name, v in draws.items()})

    def _prior_predictive(self, draws: Parameters) -> dict[str, Array]:
        if not self._simulates:
            return {"y": self._classes(draws)}
        y = draw_category(draws["class_prior"][:, None].repeat(len(self.rows.y), axis=1), self.rng)
        return {"y": y, **self._features(draws, y)}

    def _log_likelihood(self) -> dict[str, Array]:
        values = np.empty((self.posterior.size, len(self.rows.y)))
        for batch, (relative, common) in self._scores(self.posterior.pooled):
            values[:, batch] = relative[:, np.arange(len(common)), self.rows.y[batch]] + common
        if not is_generative(self.model):
            return {"y": values * self.rows.weights}
        # The name says that this is not on the scale of a discriminative model's "y".
        jacobian = self.model.design.log_jacobian(self.rows.x)
        return {"x_and_y": (values + jacobian) * self.rows.weights}

    def _classes(self, draws: Parameters) -> Array:
        """Each row's class, given its features."""
        y = np.empty((self.posterior.size, len(self.rows.y)), dtype=int)
        for batch, (relative, _) in self._scores(draws):
            y[:, batch] = draw_category(np.exp(RowDraws.from_scores(relative, 1.0).log_p), self.rng)
        return y

    def _features(self, draws: Parameters, y: Array) -> dict[str, Array]:
        if not self._simulates:
            return {}
        design = self.model.design
        x = self.model.simulate(draws, y, design.count_totals(self.table), self.rng)
        return {"x": design.decode(x)}

    def _scores(self, draws: Parameters) -> Iterator[tuple[slice, Scores]]:
        x, score = self.rows.x, self.model.scorer(draws)
        for batch in batches(x.shape[0], self.posterior.size * numbers_per_row(self.model, x)):
            yield batch, score(x[batch])

    def _dataset(self, variables: dict[str, Array], sampled: bool = True) -> "xr.Dataset":
        import xarray as xr

        schema, shape = self.model.design.schema, self.posterior.shape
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
