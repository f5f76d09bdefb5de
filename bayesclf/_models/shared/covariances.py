"""Classes with a location and a full scale matrix: what normal and Student-t ones share."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Self

import numpy as np
from numpy.random import Generator

from bayesclf._core import limits
from bayesclf._core.numerics import Array, Matrix, Tensor
from bayesclf._data.design.invertible import InvertibleDesign
from bayesclf._data.design.scaling import within_class_design
from bayesclf._data.rows import Products, Rows
from bayesclf._data.source import refuse_sparse
from bayesclf._data.training import TrainingData
from bayesclf._inference.protocol import Estimates, Labelled, Parameters
from bayesclf._models.shared import normal_checks
from bayesclf._models.shared.conjugate import ClassProportions
from bayesclf._models.shared.conjugate_normal import NormalWishart
from bayesclf._models.shared.conjugate_prior import ConjugatePrior
from bayesclf._models.shared.missing_cells import missing_counts
from bayesclf._models.shared.row_data import class_data, feature_data

_NORMAL = ("mu", "precision")


def covariance_design(training: TrainingData, *, shared: bool) -> tuple[InvertibleDesign, float]:
    """`within_class_design`, from the same pass over the rows as their scatter."""
    schema, rows = training.schema, training.rows
    refuse_sparse(rows.cells)
    features = int(schema.feature_counts[schema.used].sum())
    # Where a limit is about to refuse the table, nothing so large may be summed first.
    small = features <= limits.COVARIANCE_FEATURES.most
    small &= (1 if shared else len(rows.classes)) * features**2 <= limits.PARAMETERS.most
    found = within_class_design(schema, rows, schema.used, products(shared) if small else "squares")
    limits.COVARIANCE_FEATURES.check(features, "A full covariance of this table")
    return found


def products(shared: bool) -> Products:
    return "pooled" if shared else "each"


@dataclass(frozen=True)
class Covariances:
    design: InvertibleDesign
    prior: ConjugatePrior
    shared: bool  # whether all classes have one matrix

    @classmethod
    def under(
        cls, setting: Any, design: InvertibleDesign, spread: float, rows: Rows, shared: bool
    ) -> Self:
        """Under the prior that the user's setting means."""
        # A row holds d numbers, so (d + 1) / 2 rows give one to each free entry of a covariance.
        weak = 1 + (design.width + 1) / 2
        prior, design = ConjugatePrior.resolve(setting, design, spread, rows, covariance_rows=weak)
        return cls(design, prior, shared)

    @property
    def shapes(self) -> dict[str, tuple[int, ...]]:
        classes, d = self.prior.classes, self.design.width
        groups = 1 if self.shared else classes
        return {"class_prior": (classes,), "mu": (classes, d), "precision": (groups, d, d)}

    @property
    def coords(self) -> dict[str, list[str]]:
        features, inputs = self.design.features, self.design.standardised_names
        coords = {"feature": features, "feature_bis": features}
        coords |= {"input": inputs, "input_bis": inputs}
        return coords | ({"pooled": ["all classes"]} if self.shared else {})

    @property
    def dims(self) -> dict[str, tuple[str, ...]]:
        matrices = ("pooled" if self.shared else "class", "input", "input_bis")
        return {"class_prior": ("class",), "mu": ("class", "input"), "precision": matrices}

    @property
    def guess(self) -> Array:
        return np.broadcast_to(self._given_guess, self.shapes["precision"])

    @property
    def _given_guess(self) -> Array:
        """One matrix for each group, or one for all."""
        given = self.prior.given_guess
        return np.eye(self.design.width) if given is None else given

    def variables(self, guide: Array) -> dict[str, Tensor]:
        """The parameters, in the open PyMC model. `guide` is a rough precision's factor."""
        import pymc as pm

        from bayesclf._models.shared.matrix_distributions import Whitening, normal_rows, wishart

        class_prior = pm.Dirichlet("class_prior", self.prior.alpha, dims="class")
        if not self.design.width:
            return {"class_prior": class_prior}
        zeros, dims = np.zeros(self.shapes["mu"]), self.dims
        options: dict[str, Any] = {"default_transform": Whitening(guide), "dims": dims["mu"]}
        n0 = self.prior.n0 or None
        precision = wishart("precision", self.guess, n0, guide, dims=dims["precision"])
        if self.prior.given is None:
            mu = pm.Flat("mu", shape=zeros.shape, **options)
        else:
            each = {**self._grouping(np.arange(len(zeros))), "missing": zeros > 0}
            mu = normal_rows("mu", zeros, precision, strength=self.prior.kappa, **each, **options)
        return {"class_prior": class_prior, "mu": mu, "precision": precision}

    def data(self, rows: Rows) -> Labelled:
        features = feature_data("x", rows.x, "input") if self.design.width else {}
        return class_data(rows) | features

    def observe(
        self, variables: Mapping[str, Tensor], data: Mapping[str, Tensor], df: Tensor = None
    ) -> None:
        """y, and x | y with missing cells integrated out: normal, or with `df` Student-t."""
        import pytensor.tensor as pt

        from bayesclf._models.shared import building, observed_normal

        y = building.observe_classes(variables["class_prior"], data)
        log_scores = pt.log(variables["class_prior"]) + building.zero_by_row()
        if self.design.width:
            parameters = [pt.specify_shape(variables[n], self.shapes[n]) for n in _NORMAL]
            if df is not None:
                parameters.append(pt.as_tensor(df))
            log_scores += observed_normal.observe(y, parameters, data)
        building.add_scores(log_scores)

    def observe_fixed_rows(
        self, variables: Mapping[str, Tensor], rows: Rows, df: Tensor = None
    ) -> None:
        """The same likelihood, with the rows as constants, which allows quicker arithmetic."""
        import pymc as pm

        from bayesclf._models.shared import building
        from bayesclf._models.shared.matrix_distributions import normal_rows

        class_prior = variables["class_prior"]
        building.observe("y", pm.Categorical, class_prior, values=rows.y, weights=rows.weights)
        if not self.design.width:
            return
        family = partial(normal_rows, **self._grouping(rows.y), missing=np.isnan(rows.x), df=df)
        means = building.by_class(variables["mu"], rows.y, self.prior.classes)
        observed = {"values": np.nan_to_num(rows.x), "weights": rows.weights}
        building.observe("x", family, means, variables["precision"], **observed)

    def free_variables(self, parameters: Parameters) -> Labelled:
        return {name: (dims, parameters[name]) for name, dims in self.dims.items()}

    def estimates(
        self, parameters: Mapping[str, Tensor], xp: Any, location: str, matrix: str
    ) -> Estimates:
        """In the user's units, under these names."""
        deviations, precision = partial(self.design.deviations, xp=xp), parameters["precision"]
        covariance = xp.linalg.inv(precision) if self.design.width else precision
        covariance, dims = deviations(deviations(covariance).mT), ("feature", "feature_bis")
        return {
            "class_prior": (("class",), parameters["class_prior"]),
            location: (("class", "feature"), self.design.centre + deviations(parameters["mu"])),
            matrix: (dims, covariance[..., 0, :, :])
            if self.shared
            else (("class", *dims), covariance),
        }

    def normal_wishart(self, counts: Array, means: Array, squares: Array) -> NormalWishart:
        """The posterior of normal classes with these sufficient statistics."""
        prior = self.prior.n0, self.prior.kappa, self._given_guess
        return NormalWishart.updated(counts, means, squares, *prior)

    def draw_prior(self, rng: Generator, size: int) -> Parameters | None:
        if self.prior.given is None and self.design.width:
            return None
        no_rows = self.normal_wishart(*map(np.zeros, self.shapes.values()))
        return {**ClassProportions(self.prior.alpha).draw(rng, size), **no_rows.draw(rng, size)}

    def simulate(self, draws: Parameters, y: Array, rng: Generator) -> Array:
        """Normal rows (draw, row, d) of the classes y (draw, row)."""
        root = np.linalg.inv(np.linalg.cholesky(draws["precision"]))
        noise = rng.standard_normal((*y.shape, self.design.width))
        x = draws["mu"][np.arange(len(y))[:, None], y]
        for group in range(root.shape[1]):
            x += noise @ root[:, group] * (y % root.shape[1] == group)[..., None]
        return x

    def numbers_per_row(self, x: Matrix) -> int:
        most_missing = int(np.isnan(x).sum(axis=1).max(initial=0))
        return self.prior.classes * (1 + self.design.width) + len(self.guess) * most_missing**2

    def check_data(self, rows: Rows) -> None:
        if self.prior.given is not None or not self.design.width:
            return
        normal_checks.check_spread(rows, self.design, pooled=self.shared)
        if rows.has_missing:
            for group in self.rows_of_each(rows):
                normal_checks.check_enough_rows(group, self.design)
            return
        sizes = [rows.class_rows.sum()] if self.shared else rows.class_rows.tolist()
        for size, classes in zip(sizes, self.classes_of_each(rows), strict=True):
            normal_checks.check_size(size, classes, self.design)

    def check_rank(self, classes: Sequence[str], covariance: Array) -> None:
        if self.prior.given is None:
            normal_checks.check_full_rank(covariance, classes, self.design)

    def classes_of_each(self, rows: Rows) -> list[Sequence[str]]:
        """The classes behind each matrix."""
        return [rows.classes] if self.shared else [(name,) for name in rows.classes]

    def rows_of_each(self, rows: Rows) -> Iterator[Rows]:
        """The rows behind each matrix. Wholly empty rows say nothing of it."""
        informative = missing_counts(rows.cells) < self.design.width
        if self.shared:
            yield rows.subset(informative)
            return
        for k, name in enumerate(rows.classes):
            members = rows.subset(informative & (rows.y == k))
            yield replace(members, y=members.y - k, classes=(name,))

    def _grouping(self, y: Array) -> dict[str, Any]:
        return {"groups": len(self.guess), "group": y % len(self.guess)}
