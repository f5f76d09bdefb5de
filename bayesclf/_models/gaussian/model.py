"""Gaussian class densities: QDA, and LDA when the covariance is shared.

In working units, with d features and the prior's pseudo-rows n0 and kappa:

    class_prior ~ Dirichlet(alpha)
    precision   ~ Wishart(d + n0, (n0 guess)^-1)  one for each class, or one for all
    mu[k]       ~ Normal(0, (kappa precision[k])^-1)
    y           ~ Categorical(class_prior)
    x | y       ~ Normal(mu[y], precision[y]^-1)  with missing cells integrated out

Unless the prior says otherwise, alpha is 1 and the guess is the identity.

The mode is taken over the class prior, the means and the precision matrices, so that it does not
depend on the order of the columns and a flat prior gives the maximum-likelihood estimate.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.random import Generator

from bayesclf._core import limits
from bayesclf._core.errors import ConvergenceError
from bayesclf._core.numerics import Array, Matrix, Tensor, symmetric_inverse
from bayesclf._data.coding import Coding, widths
from bayesclf._data.rows import Products, Rows
from bayesclf._data.schema import Schema
from bayesclf._inference.protocol import Conjugate, Estimates, Parameters, RowScorer, Scorer
from bayesclf._models import base, conjugate_priors
from bayesclf._models.conjugate_model import ConjugateModel, within_class_coding
from bayesclf._models.gaussian.em import EM
from bayesclf._models.gaussian.equivalent_rows import condensed
from bayesclf._models.gaussian.given_row import GivenRow
from bayesclf._models.shared import normal_checks
from bayesclf._models.shared.conjugate import Factor, Product
from bayesclf._models.shared.conjugate_normal import NormalWishart
from bayesclf._models.shared.missing_cells import missing_counts
from bayesclf._models.shared.normal_scores import full_scorer
from bayesclf.priors import NormalInverseWishart

if TYPE_CHECKING:
    import pymc as pm

# The correlation and own_variance that "auto" tries: a diagonal, LDA, naive Bayes and between
_SHAPES = ((0.0, 0.0), (1.0, 0.0), (0.0, 1.0), (0.5, 0.0), (0.5, 0.5), (1.0, 1.0))


@dataclass(frozen=True)
class Gaussian(ConjugateModel, base.PolynomialModel):
    shared: bool

    @classmethod
    def learn(
        cls, schema: Schema, rows: Rows, shared: bool, prior: NormalInverseWishart | None
    ) -> Self:
        base.refuse_sparse(rows.cells)
        features = int(widths(schema, schema.used).sum())
        groups = 1 if shared else len(rows.classes)
        # Where a limit is about to refuse the table, nothing so large may be summed first.
        small = features <= limits.COVARIANCE_FEATURES.most
        small &= groups * features**2 <= limits.PARAMETERS.most
        products = _products(shared) if small else "squares"
        coding, spread = within_class_coding(schema, rows, schema.used, products)
        limits.COVARIANCE_FEATURES.check(features, "A full covariance of this table")
        return cls(coding, len(rows.classes), prior, spread, shared)

    def build(self, rows: Rows, part: str = "") -> "pm.Model":
        import pymc as pm

        from bayesclf._models.shared import building
        from bayesclf._models.shared.matrix_distributions import Whitening, normal_rows, wishart

        groups, d, _ = self.shapes["precision"]
        group, normal = np.arange(self.classes) % groups, partial(normal_rows, groups=groups)
        with building.new_model(self, rows, part) as model:
            variables = {"class_prior": building.observe_classes(rows, self.alpha)}
            if d:
                n0 = self.prior.covariance_rows if self.prior else None
                guide = self._rough_factor(rows)
                precision = wishart("precision", self._guess, n0, guide)
                zeros = np.zeros((self.classes, d))
                if self.prior is None:
                    mu = pm.Flat("mu", shape=zeros.shape, default_transform=Whitening(guide))
                else:
                    mu = normal(
                        "mu",
                        zeros,
                        precision,
                        strength=self._kappa,
                        group=group,
                        missing=zeros > 0,
                        default_transform=Whitening(guide),
                    )
                variables |= {"mu": mu, "precision": precision}
                tails = self._tails(variables)
                building.observe(
                    "x",
                    partial(normal, group=group[rows.y], missing=np.isnan(rows.x), df=tails),
                    building.by_class(mu, rows.y, self.classes),
                    precision,
                    values=np.nan_to_num(rows.x),
                    weights=rows.weights,
                )
            building.add_estimates(self, variables)
        return model

    def build_brief(self, rows: Rows) -> "pm.Model":
        return self.build(condensed(rows, self._products))

    def scorer(self, draws: Parameters, *, offsets: bool = True) -> Scorer:
        return full_scorer(draws["class_prior"], draws["mu"], draws["precision"], offsets=offsets)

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
        if self.prior is not None or not self.coding.width:
            return
        normal_checks.check_spread(rows, self.coding, pooled=self.shared)
        if rows.has_gaps:
            for group in self._groups(rows):
                normal_checks.check_enough_rows(group, self.coding)
            return
        sizes = [rows.class_rows.sum()] if self.shared else rows.class_rows.tolist()
        for size, classes in zip(sizes, self._sharers(rows), strict=True):
            normal_checks.check_size(size, classes, self.coding)

    def start(self, rows: Rows) -> Parameters:
        if self.prior is None:
            # Singularity shows only in the estimate, and an optimiser would run off without end.
            self.mode(rows)
        return {"mu": rows.moments().means}

    def mode(self, rows: Rows) -> Parameters:
        try:
            mu, covariance = self._mode_by_em(rows) if rows.has_gaps else self._closed_mode(rows)
            precision = symmetric_inverse(covariance)
            np.linalg.cholesky(precision)
        except np.linalg.LinAlgError as error:
            raise ConvergenceError(
                "A covariance matrix is too close to singular to invert. Drop columns that "
                "nearly duplicate others, or use a stronger prior."
            ) from error
        return {"class_prior": self._shares_at_mode(rows), "mu": mu, "precision": precision}

    def conjugate(self, rows: Rows) -> Product | None:
        if rows.has_gaps and (missing_counts(rows.cells) % self.coding.width).any():
            return None
        if self.prior is None:
            self.mode(rows)  # refuses a singular scatter matrix
        return super().conjugate(rows)

    def conjugate_rows(self, rows: Rows) -> Rows:
        return rows.subset(missing_counts(rows.cells) == 0) if rows.has_gaps else rows

    def variants(self, rows: Rows) -> list[Self]:
        shapes = _SHAPES[:1] if self.shared else _SHAPES
        return [m for c, v in shapes for m in self._with_rows(rows, correlation=c, own_variance=v)]

    def guessing_from(self, rows: Rows) -> Self:
        """With the correlations and variances that the prior takes from these prepared rows."""
        if not (self.prior and self.coding.width):
            return self
        complete = self.conjugate_rows(rows)
        guess = conjugate_priors.data_guess(self.prior, self.coding, complete, shared=self.shared)
        return replace(self, given_guess=guess)

    def tally(self, rows: Rows) -> dict[str, Any]:
        moments = rows.moments(self._products)
        return {
            "log_constant": moments.counts.sum(axis=0) @ self.coding.log_jacobians,
            "counts": moments.counts.max(axis=1, initial=0.0),
            "means": moments.means,
            "squares": moments.scatter,
        }

    def factors(self, tallies: Mapping[str, Array]) -> list[Factor]:
        return [self._normal_wishart(tallies)]

    def given_row(self, conjugate: Conjugate, size: int, seed: int) -> RowScorer:
        tallies = conjugate.tallies
        return GivenRow(
            self._normal_wishart(tallies), self.alpha + tallies["class_sizes"], size, seed
        )

    def simulate(self, draws: Parameters, y: Array, totals: Array, rng: Generator) -> Array:
        root = np.linalg.inv(np.linalg.cholesky(draws["precision"]))
        noise = rng.standard_normal((*y.shape, self.coding.width))
        x = draws["mu"][np.arange(len(y))[:, None], y]
        for group in range(root.shape[1]):
            x += noise @ root[:, group] * (y % root.shape[1] == group)[..., None]
        return x

    def describe_prior(self) -> list[str]:
        return [self._describe_shares(), *self._describe_normal(self.coding.width)]

    @classmethod
    def restore(
        cls,
        schema: Schema,
        classes: int,
        state: Mapping[str, Array],
        shared: bool,
        prior: NormalInverseWishart | None,
    ) -> Self:
        coding = Coding.restore(schema, state)
        return cls(coding, classes, prior, float(state["spread"]), shared).with_state(state)

    def _tails(self, variables: dict[str, Tensor]) -> Tensor:
        """The degrees of freedom of Student-t classes, which join `variables` if they are free."""
        return None

    @property
    def _guess(self) -> Array:
        guess = np.eye(self.coding.width) if self.given_guess is None else self.given_guess
        return np.broadcast_to(guess, self.shapes["precision"])

    def _normal_wishart(self, tallies: Mapping[str, Array]) -> NormalWishart:
        counts, means, squares = (tallies[name] for name in ("counts", "means", "squares"))
        return NormalWishart.updated(counts, means, squares, self._n0, self._kappa, self._guess)

    def _rough_factor(self, rows: Rows) -> Array:
        """The Cholesky factor of a rough pooled precision, for the PyMC model's transforms."""
        residual = np.nan_to_num(rows.x - rows.moments().means[rows.y])
        n0 = self.prior.covariance_rows if self.prior else 1e-6 * rows.weights.sum()
        scatter = (residual.T * rows.weights) @ residual + n0 * np.eye(self.coding.width)
        # Each feature's pooled variance is 1, however many of its cells are missing.
        spread = np.sqrt(np.diag(scatter))
        return np.linalg.cholesky(symmetric_inverse(scatter / np.outer(spread, spread)))

    @property
    def _products(self) -> Products:
        return _products(self.shared)

    def _mode_by_em(self, rows: Rows) -> tuple[Array, Array]:
        found = [
            EM(condensed(group, self._products), self._n0, self._kappa, guess).climb(
                partial(self._check_rank, group.classes)
            )
            for group, guess in zip(self._groups(rows), self._guess, strict=True)
        ]
        return np.vstack([own.mean for own in found]), np.array([own.covariance for own in found])

    def _closed_mode(self, rows: Rows) -> tuple[Array, Array]:
        """Means (class, d) and covariances (group, d, d)."""
        mean, covariances = self._normal_wishart(self.tally(rows)).mode
        for classes, covariance in zip(self._sharers(rows), covariances, strict=True):
            self._check_rank(classes, covariance)
        return mean, covariances

    def _check_rank(self, classes: Sequence[str], covariance: Array) -> None:
        if self.prior is None:
            normal_checks.check_full_rank(covariance, classes, self.coding)

    def _sharers(self, rows: Rows) -> list[Sequence[str]]:
        """The classes behind each covariance matrix."""
        return [rows.classes] if self.shared else [(name,) for name in rows.classes]

    def _groups(self, rows: Rows) -> Iterator[Rows]:
        """The rows behind each covariance matrix. Wholly empty rows say nothing of it."""
        informative = missing_counts(rows.cells) < self.coding.width
        if self.shared:
            yield rows.subset(informative)
            return
        for k, name in enumerate(rows.classes):
            members = rows.subset(informative & (rows.y == k))
            yield replace(members, y=members.y - k, classes=(name,))


def _products(shared: bool) -> Products:
    return "pooled" if shared else "each"
