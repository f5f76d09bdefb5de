"""Gaussian class densities: QDA, and LDA when the covariance is shared.

In working units, with d features and the prior's pseudo-rows n0 and kappa:

    class_prior ~ Dirichlet(1, ..., 1)
    precision   ~ Wishart(d + n0, I / n0)         one for each class, or one for all
    mu[k]       ~ Normal(0, (kappa precision[k])^-1)
    y           ~ Categorical(class_prior)
    x | y       ~ Normal(mu[y], precision[y]^-1)  with missing cells integrated out

The mode is taken over the class prior, the means and the precision matrices, so that it does not
depend on the order of the columns and a flat prior gives the maximum-likelihood estimate.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.random import Generator

from bayesclf import _limits
from bayesclf._data.coding import Coding
from bayesclf._data.rows import Rows
from bayesclf._data.schema import Schema
from bayesclf._errors import ConvergenceError
from bayesclf._models import base, gaussian_checks
from bayesclf._models.conjugate import Factor, Product
from bayesclf._models.conjugate_normal import NormalWishart
from bayesclf._models.conjugate_rows import GivenRow
from bayesclf._models.gaussian_mode import GaussianMode
from bayesclf._models.missing_cells import fill, find_gaps
from bayesclf._models.normal_scores import normal_scores
from bayesclf._numerics import LOG_2PI, Array, Matrix, Tensor, symmetric_inverse
from bayesclf._protocol import Conjugate, Estimates, Parameters, RowScorer, Scorer, Scores
from bayesclf.priors import NormalInverseWishart

if TYPE_CHECKING:
    import pymc as pm


@dataclass(frozen=True)
class Gaussian(base.ConjugateModel, base.PolynomialModel):
    shared: bool

    @classmethod
    def learn(
        cls, schema: Schema, rows: Rows, shared: bool, prior: NormalInverseWishart | None
    ) -> "Gaussian":
        base.refuse_sparse(rows.x)
        coding, spread = base.within_class_coding(schema, rows, schema.used)
        _limits.COVARIANCE_FEATURES.check(len(coding.centre), "A full covariance of this table")
        return cls(coding, len(rows.classes), prior, spread, shared)

    def build(self, rows: Rows, part: str = "") -> "pm.Model":
        import pymc as pm

        from bayesclf._models import building
        from bayesclf._models.matrix_distributions import Whitening, normal_rows, wishart

        groups, d, _ = self.shapes["precision"]
        group = np.arange(self.classes) % groups
        with building.new_model(self, rows, part) as model:
            variables = {"class_prior": building.observe_classes(rows)}
            if d:
                n0 = self.prior.covariance_rows if self.prior else None
                guide = self._rough_factor(rows)
                precision = wishart("precision", groups, n0, guide)
                zeros = np.zeros((self.classes, d))
                if self.prior is None:
                    mu = pm.Flat("mu", shape=zeros.shape, default_transform=Whitening(guide))
                else:
                    mu = normal_rows(
                        "mu",
                        zeros,
                        precision,
                        strength=self._kappa,
                        group=group,
                        missing=zeros > 0,
                        default_transform=Whitening(guide),
                    )
                building.observe(
                    "x",
                    partial(normal_rows, group=group[rows.y], missing=np.isnan(rows.x)),
                    building.by_class(mu, rows),
                    precision,
                    values=np.nan_to_num(rows.x),
                    weights=rows.weights,
                )
                variables |= {"mu": mu, "precision": precision}
            building.add_estimates(self, variables)
        return model

    def scorer(self, draws: Parameters) -> Scorer:
        precision = draws["precision"]
        root = np.linalg.cholesky(precision)
        log_root = np.log(np.diagonal(root, axis1=-2, axis2=-1)).sum(axis=-1)
        constant = np.log(draws["class_prior"]) + log_root

        def score(x: Matrix) -> Scores:
            missing = np.isnan(x)
            gaps = list(find_gaps(missing, precision))
            terms = constant[..., None] - (~missing).sum(axis=1) * LOG_2PI / 2
            for some in gaps:
                terms[..., some.rows] += some.log_determinant / 2

            def whiten(residual: Array, rows: Array | slice) -> Array:
                if gaps:
                    residual = residual * ~missing[rows] * np.ones((*precision.shape[:2], 1, 1))
                    for some in (
                        gaps if isinstance(rows, slice) else find_gaps(missing[rows], precision)
                    ):
                        fill(residual, precision, some)
                return residual @ root

            return normal_scores(np.where(missing, 0.0, x), draws["mu"], whiten, terms)

        return score

    def numbers_per_row(self, x: Matrix) -> int:
        most_missing = int(np.isnan(x).sum(axis=1).max(initial=0))
        return super().numbers_per_row(x) + self.shapes["precision"][0] * most_missing**2

    @property
    def shapes(self) -> dict[str, tuple[int, ...]]:
        classes, d = self.classes, self.coding.width
        groups = 1 if self.shared else classes
        return {"class_prior": (classes,), "mu": (classes, d), "precision": (groups, d, d)}

    @property
    def coords(self) -> dict[str, list[str]]:
        return {"feature": self.coding.features, "feature_bis": self.coding.features}

    def estimates(self, parameters: Mapping[str, Tensor], xp: Any) -> Estimates:
        offsets = partial(self.coding.offsets, xp=xp)
        precision = parameters["precision"]
        covariance = xp.linalg.inv(precision) if self.coding.width else precision
        covariance = offsets(offsets(covariance).mT)
        estimates: Estimates = {
            "class_prior": (("class",), parameters["class_prior"]),
            "mean": (("class", "feature"), self.coding.centre + offsets(parameters["mu"])),
            "covariance": (("class", "feature", "feature_bis"), covariance),
        }
        if not self.shared:
            return estimates
        estimates["covariance"] = (("feature", "feature_bis"), covariance[..., 0, :, :])
        return estimates | self.linear_estimates(parameters, xp)

    def polynomials(self, point: Parameters) -> tuple[Array, Array, Array]:
        """Each class's log score as x' A x + b' x + c, in the user's units."""
        slopes, centre = self.coding.slopes, self.coding.centre
        square = -slopes(slopes(point["precision"]).mT) / 2
        square = np.broadcast_to(square, (self.classes, *square.shape[1:]))
        linear, constant = self.linear_terms(point, np)
        linear = slopes(linear)
        constant = constant + np.linalg.slogdet(point["precision"])[1] / 2
        return square, linear - 2 * square @ centre, constant + (square @ centre - linear) @ centre

    def linear_terms(self, parameters: Mapping[str, Tensor], xp: Any) -> tuple[Tensor, Tensor]:
        mu = parameters["mu"]
        slopes = (mu[..., None, :] @ parameters["precision"])[..., 0, :]
        return slopes, xp.log(parameters["class_prior"]) - (slopes * mu).sum(axis=-1) / 2

    def check_estimable(self, rows: Rows) -> None:
        if self.prior is None and self.coding.width:
            gaussian_checks.check_spread(rows, self.coding, pooled=self.shared)
            for group in self._groups(rows):
                gaussian_checks.check_enough_rows(group, self.coding)

    def start(self, rows: Rows) -> Parameters:
        if self.prior is None:
            # Singularity shows only in the estimate, and an optimiser would run off without end.
            self.mode(rows)
        return {"mu": rows.moments(rows.x)[1]}

    def mode(self, rows: Rows) -> Parameters:
        try:
            found = [
                GaussianMode(group, self._n0, self._kappa).find(partial(self._check_rank, group))
                for group in self._groups(rows)
            ]
            precision = symmetric_inverse(np.array([group.covariance for group in found]))
            np.linalg.cholesky(precision)
        except np.linalg.LinAlgError as error:
            raise ConvergenceError(
                "A covariance matrix is too close to singular to invert. Drop columns that "
                "nearly duplicate others, or use a stronger prior."
            ) from error
        mu = np.concatenate([group.mean for group in found])
        return {"class_prior": rows.class_shares, "mu": mu, "precision": precision}

    def conjugate(self, rows: Rows) -> Product | None:
        missing = np.isnan(rows.x)
        if (missing.any(axis=1) & ~missing.all(axis=1)).any():
            return None
        if self.prior is None:
            self.mode(rows)  # refuses a singular scatter matrix
        return super().conjugate(rows)

    def tally(self, rows: Rows) -> dict[str, Array]:
        counts, means, _ = rows.moments(rows.x)
        residual = np.nan_to_num(rows.x - means[rows.y]) * np.sqrt(rows.weights)[:, None]
        parts = [residual] if self.shared else (residual[rows.y == k] for k in range(self.classes))
        squares = np.array([part.T @ part for part in parts])
        return {"counts": counts.max(axis=1, initial=0.0), "means": means, "squares": squares}

    def factors(self, tallies: Mapping[str, Array]) -> list[Factor]:
        return [self._normal_wishart(tallies)]

    def given_row(self, conjugate: Conjugate, size: int, seed: int) -> RowScorer:
        tallies = conjugate.tallies
        return GivenRow(self._normal_wishart(tallies), tallies["class_sizes"], size, seed)

    def simulate(self, draws: Parameters, y: Array, totals: Array, rng: Generator) -> Array:
        root = np.linalg.inv(np.linalg.cholesky(draws["precision"]))
        noise = rng.standard_normal((*y.shape, self.coding.width))
        x = draws["mu"][np.arange(len(y))[:, None], y]
        for group in range(root.shape[1]):
            x += noise @ root[:, group] * (y % root.shape[1] == group)[..., None]
        return x

    def describe_prior(self) -> list[str]:
        lines = base.describe_normal_prior(self.prior, self._kappa, self.coding, self.coding.width)
        return [base.CLASS_PRIOR_TEXT, *lines]

    @classmethod
    def restore(
        cls,
        schema: Schema,
        classes: int,
        state: Mapping[str, Array],
        shared: bool,
        prior: NormalInverseWishart | None,
    ) -> "Gaussian":
        return cls(Coding.restore(schema, state), classes, prior, float(state["spread"]), shared)

    def _normal_wishart(self, tallies: Mapping[str, Array]) -> NormalWishart:
        counts, means, squares = (tallies[name] for name in ("counts", "means", "squares"))
        return NormalWishart.updated(counts, means, squares, self._n0, self._kappa)

    def _rough_factor(self, rows: Rows) -> Array:
        """The Cholesky factor of a rough pooled precision, for the PyMC model's transforms."""
        residual = np.nan_to_num(rows.x - rows.moments(rows.x)[1][rows.y])
        n0 = self.prior.covariance_rows if self.prior else 1e-6 * rows.weights.sum()
        scatter = (residual.T * rows.weights) @ residual + n0 * np.eye(self.coding.width)
        # Each feature's pooled variance is 1, however many of its cells are missing.
        spread = np.sqrt(np.diag(scatter))
        return np.linalg.cholesky(symmetric_inverse(scatter / np.outer(spread, spread)))

    def _check_rank(self, group: Rows, covariance: Array) -> None:
        if self.prior is None:
            gaussian_checks.check_full_rank(covariance, group, self.coding)

    def _groups(self, rows: Rows) -> Iterator[Rows]:
        """The rows behind each covariance matrix. Wholly empty rows say nothing of it."""
        informative = ~np.isnan(rows.x).all(axis=1)
        if self.shared:
            yield rows.subset(informative)
            return
        for k, name in enumerate(rows.classes):
            members = rows.subset(informative & (rows.y == k))
            yield replace(members, y=members.y - k, classes=(name,))
