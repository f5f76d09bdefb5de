"""What the generative models share: a conjugate prior, and the posterior from their tallies."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.random import Generator

from bayesclf._core.errors import TooFewRowsError, named
from bayesclf._core.numerics import Array, Matrix, ratio
from bayesclf._data.coding import Coding
from bayesclf._data.lazy import split_missing
from bayesclf._data.rows import Products, Rows
from bayesclf._data.schema import Schema
from bayesclf._inference.protocol import Parameters
from bayesclf._models import conjugate_priors
from bayesclf._models.base import CodedModel
from bayesclf._models.shared.conjugate import Factor, Product
from bayesclf.priors import NormalInverseWishart

if TYPE_CHECKING:
    pass

_STRENGTHS = 10  # that "auto" tries


@dataclass(frozen=True)
class ConjugateModel(CodedModel, ABC):
    """A generative model whose normal features have a normal-inverse-Wishart prior."""

    prior: NormalInverseWishart | None
    spread: float  # the largest overall variance of a feature, in working units
    given_alpha: Array | None = field(default=None, kw_only=True)  # of the class shares
    given_guess: Array | None = field(default=None, kw_only=True)  # of the covariances

    generative = True

    @abstractmethod
    def tally(self, rows: Rows) -> dict[str, Array]:
        """The sufficient statistics of the features, and the rows' summed log constants."""

    @abstractmethod
    def factors(self, tallies: Mapping[str, Array]) -> list[Factor]:
        """The posterior of the features' parameters."""

    @abstractmethod
    def variants(self, rows: Rows) -> list[Self]:
        """The same model under the other priors that "auto" chooses from."""

    def as_stated(self, rows: Rows) -> Self:
        """With whatever the prior gives by class, or in the user's units."""
        if self.prior is None:
            return self
        model = replace(self, given_alpha=conjugate_priors.class_weights(self.prior, rows.classes))
        if not (self.prior.mean or self.prior.covariance):
            return model
        coding, guess = conjugate_priors.given_units(self.prior, self.coding)
        spread = 1.0 if self.prior.mean else self.spread
        return replace(model, coding=coding, spread=spread, given_guess=guess)

    @property
    def follows_data(self) -> bool:
        """Whether the prior takes more from the data than each column's centre and scale."""
        return bool(self.prior and (self.prior.correlation or self.prior.own_variance))

    @property
    def alpha(self) -> Array:
        return np.ones(self.classes) if self.given_alpha is None else self.given_alpha

    @property
    def modelled(self) -> Array:
        return self.coding.varying

    @property
    def count_vector(self) -> Array:
        return np.empty(0, dtype=int)

    def totals(self, table: Matrix) -> Array:
        return split_missing(table[:, self.count_vector])[0].sum(axis=1)

    @property
    def proper_prior(self) -> bool:
        return self.prior is not None or not self.coding.width

    def conjugate(self, rows: Rows) -> Product | None:
        return self.conjugate_from(self._all_tallies(rows))

    def conjugate_rows(self, rows: Rows) -> Rows:
        """Those that have a closed form."""
        return rows

    def plug_in(self, rows: Rows) -> Product:
        """The conjugate posterior, but predicting the normal features by its mode alone."""

        def factors(tallies: Mapping[str, Array]) -> list[Any]:
            normal: Any
            normal, *others = self.factors(tallies)
            return [replace(normal, plug_in=True), *others]

        return replace(self.conjugate_from(self._all_tallies(rows)), update=factors)

    def with_prior_times(self, factor: float) -> Self | None:
        if self.prior is None:
            return None
        # Strength is measured from the flat Dirichlet(1), in a way that keeps alpha positive.
        alpha = np.where(self.alpha < 1, self.alpha**factor, 1 + factor * (self.alpha - 1))
        rows = {name: factor * v for name, v in vars(self.prior).items() if name.endswith("_rows")}
        return replace(self, prior=replace(self.prior, **rows), given_alpha=alpha)

    def table(self, x: Array) -> Array:
        return self.coding.decode(x)

    def conjugate_from(self, tallies: Mapping[str, Array]) -> Product:
        return Product(self.factors, tallies, self.proper_prior, self.alpha)

    def draw_prior(self, rows: Rows, rng: Generator, size: int) -> Parameters | None:
        if not self.proper_prior:
            return None
        return self.conjugate_from(self._all_tallies(rows)).prior.draw(rng, size)

    def state(self) -> dict[str, Array]:
        given = {"alpha": self.given_alpha, "guess": self.given_guess}
        state = self.coding.state() | {"spread": np.array(self.spread)}
        return state | {name: values for name, values in given.items() if values is not None}

    def with_state(self, state: Mapping[str, Array]) -> Self:
        return replace(self, given_alpha=state.get("alpha"), given_guess=state.get("guess"))

    def _shares_at_mode(self, rows: Rows) -> Array:
        if ((weights := rows.class_sizes + (self.alpha - 1)) < 0).any() or (
            (weights == 0) & (self.alpha < 1)
        ).any():
            raise TooFewRowsError(
                f"The share of {named('class', np.array(rows.classes)[weights <= 0])} has its mode "
                'at zero under this Dirichlet prior. Use an alpha of 1 or more, or method="exact".'
            )
        return weights / weights.sum()

    def _describe_shares(self) -> str:
        if (self.alpha == 1).all():
            return "class_prior ~ Dirichlet(1, ..., 1), which is flat"
        return f"class_prior ~ Dirichlet({', '.join(f'{weight:g}' for weight in self.alpha)})"

    def _describe_normal(
        self, d: int, mean: str = "mean", matrix: str = "covariance", average: str = "mean"
    ) -> list[str]:
        if (prior := self.prior) is None:
            return ["flat on each mean and precision"]
        rows, guess = prior.covariance_rows, "diag(sd^2)" if self.given_guess is None else "guess"
        centre = f"{prior.mean}, or else the " * bool(prior.mean) + f"overall {average}"
        source = "pooled" if average == "mean" else f"from {average} deviations"
        lines = [
            f"{matrix} ~ InverseWishart({d + rows:g} degrees of freedom, {rows:g} {guess})",
            f"{mean} ~ Normal({centre}, {matrix} / {self._kappa:.3g})",
            f"sd, {'as given or else ' * bool(prior.covariance)}{source} within classes: "
            + self.coding.describe_scales(),
        ]
        if self.follows_data:
            lines.append(
                f"guess: diag(sd^2), moved {prior.correlation:.0%} of the way to the pooled "
                f"correlations and {prior.own_variance:.0%} to each class's own variances"
            )
        elif self.given_guess is not None:
            lines.append("guess: those sd, with the given correlations")
        return lines

    def _with_rows(self, rows: Rows, **shape: Any) -> list[Self]:
        """Under priors worth from half a row to twice the data."""
        assert self.prior
        strengths = np.geomspace(0.5, 2 * max(1.0, rows.class_sizes.sum()), _STRENGTHS)
        priors = (
            replace(self.prior, covariance_rows=float(f"{n:.3g}"), **shape) for n in strengths
        )
        return [replace(self, prior=prior) for prior in priors]

    def _all_tallies(self, rows: Rows) -> dict[str, Array]:
        tallies = {"class_sizes": rows.class_sizes} | self.tally(rows)
        return {name: np.asarray(values) for name, values in tallies.items()}

    @property
    def _n0(self) -> float:
        return self.prior.covariance_rows if self.prior else 0.0

    @property
    def _kappa(self) -> float:
        return self.prior.mean_rows / self.spread if self.prior else 0.0


def within_class_coding(
    schema: Schema, rows: Rows, columns: Array, products: Products
) -> tuple[Coding, float]:
    """Working units of pooled within-class deviations, and the largest overall variance in them.

    Scaled to the overall variance instead, a prior would swamp classes that are tight and apart.
    """
    overall = Coding.learn(schema, rows, columns, products)
    within = overall.within_classes(rows)
    return within, float(np.square(ratio(overall.scale, within.scale)).max(initial=1.0))
