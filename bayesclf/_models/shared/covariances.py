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
from bayesclf._inference.protocol import Estimates, Parameters
from bayesclf._models.shared import normal_checks
from bayesclf._models.shared.conjugate import ClassProportions
from bayesclf._models.shared.conjugate_normal import NormalWishart
from bayesclf._models.shared.conjugate_prior import ConjugatePrior
from bayesclf._models.shared.missing_cells import missing_counts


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
        return {"feature": self.design.features, "feature_bis": self.design.features}

    @property
    def guess(self) -> Array:
        given = self.prior.given_guess
        guess = np.eye(self.design.width) if given is None else given
        return np.broadcast_to(guess, self.shapes["precision"])

    def variables(self, guide: Array) -> dict[str, Tensor]:
        """mu and precision, in the open PyMC model. `guide` is a rough precision's factor."""
        import pymc as pm

        from bayesclf._models.shared.matrix_distributions import Whitening, normal_rows, wishart

        zeros, transform = np.zeros(self.shapes["mu"]), {"default_transform": Whitening(guide)}
        precision = wishart("precision", self.guess, self.prior.n0 or None, guide)
        if self.prior.given is None:
            return {"mu": pm.Flat("mu", shape=zeros.shape, **transform), "precision": precision}
        each = {**self._grouping(np.arange(len(zeros))), "missing": zeros > 0}
        mu = normal_rows("mu", zeros, precision, strength=self.prior.kappa, **each, **transform)
        return {"mu": mu, "precision": precision}

    def observe(self, rows: Rows, variables: Mapping[str, Tensor], df: Tensor = None) -> None:
        """x | y, with missing cells integrated out: normal, or with `df` Student-t."""
        from bayesclf._models.shared import building
        from bayesclf._models.shared.matrix_distributions import normal_rows

        family = partial(normal_rows, **self._grouping(rows.y), missing=np.isnan(rows.x), df=df)
        means = building.by_class(variables["mu"], rows.y, self.prior.classes)
        observed = {"values": np.nan_to_num(rows.x), "weights": rows.weights}
        building.observe("x", family, means, variables["precision"], **observed)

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
        prior = self.prior.n0, self.prior.kappa, self.guess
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
