"""The prior of the generative models, on the scale of the standardised features.

    class_prior ~ Dirichlet(alpha)
    precision   ~ Wishart(d + n0, (n0 guess)^-1)
    mu[k]       ~ Normal(0, (kappa precision[k])^-1)

Unless the user says otherwise, alpha is 1 and the guess is the identity.
"""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from bayesclf._core.errors import TooFewRowsError, named
from bayesclf._core.numerics import Array
from bayesclf._data.design.invertible import InvertibleDesign
from bayesclf._data.rows import Rows
from bayesclf._inference.protocol import Stored
from bayesclf._models.shared.given_units import class_alpha, given_units
from bayesclf.priors import Dirichlet, NormalInverseWishart

_STRENGTHS = 10  # that "auto" tries


@dataclass(frozen=True)
class ConjugatePrior:
    given: NormalInverseWishart | None  # None if it is flat
    classes: int
    spread: float  # the largest overall variance of a standardised feature
    given_alpha: Array | None = None
    given_guess: Array | None = None

    @classmethod
    def resolve(
        cls, setting: Any, design: InvertibleDesign, spread: float, rows: Rows, **weak: float
    ) -> tuple[Self, InvertibleDesign]:
        """From the user's setting, whose means and variances become the design's units.

        `weak` has the arguments that the model wants if the setting is no NormalInverseWishart.
        """
        if setting is None:
            return cls(None, len(rows.classes), spread), design
        given = setting
        if not isinstance(setting, NormalInverseWishart):
            class_prior = setting if isinstance(setting, Dirichlet) else None
            given = NormalInverseWishart(class_prior=class_prior, **weak)
        alpha, guess = class_alpha(given, rows.classes), None
        if given.mean or given.covariance:
            design, guess = given_units(given, design)
        return cls(given, len(rows.classes), 1.0 if given.mean else spread, alpha, guess), design

    @property
    def alpha(self) -> Array:
        return np.ones(self.classes) if self.given_alpha is None else self.given_alpha

    @property
    def n0(self) -> float:
        return self.given.covariance_rows if self.given else 0.0

    @property
    def kappa(self) -> float:
        return self.given.mean_rows / self.spread if self.given else 0.0

    @property
    def follows_data(self) -> bool:
        """Whether it takes more from the data than each column's centre and scale."""
        return follows_data(self.given)

    def class_prior_at_mode(self, rows: Rows) -> Array:
        counts = rows.class_sizes + (self.alpha - 1)
        if (counts < 0).any() or ((counts == 0) & (self.alpha < 1)).any():
            raise TooFewRowsError(
                f"The share of {named('class', np.array(rows.classes)[counts <= 0])} has its mode "
                'at zero under this Dirichlet prior. Use an alpha of 1 or more, or method="exact".'
            )
        return counts / counts.sum()

    def times(self, factor: float) -> Self:
        """With `factor` times the information, which leaves a flat prior as it is."""
        if self.given is None:
            return self
        # Strength is measured from the flat Dirichlet(1), in a way that keeps alpha positive.
        alpha = np.where(self.alpha < 1, self.alpha**factor, 1 + factor * (self.alpha - 1))
        rows = {name: factor * v for name, v in vars(self.given).items() if name.endswith("_rows")}
        return replace(self, given=replace(self.given, **rows), given_alpha=alpha)

    def variants(self, rows: Rows, **shape: Any) -> list[Self]:
        """Priors that are worth from half a row to twice the data, for "auto" to choose from."""
        assert self.given
        strengths = np.geomspace(0.5, 2 * max(1.0, rows.class_sizes.sum()), _STRENGTHS)
        each = (replace(self.given, covariance_rows=float(f"{n:.3g}"), **shape) for n in strengths)
        return [replace(self, given=given) for given in each]

    def describe_class_prior(self) -> str:
        if (self.alpha == 1).all():
            return "class_prior ~ Dirichlet(1, ..., 1), which is flat"
        return f"class_prior ~ Dirichlet({', '.join(f'{count:g}' for count in self.alpha)})"

    def describe_normal(
        self,
        d: int,
        scales: str,
        mean: str = "mean",
        matrix: str = "covariance",
        average: str = "mean",
    ) -> list[str]:
        if (given := self.given) is None:
            return ["flat on each mean and precision"]
        rows, guess = given.covariance_rows, "diag(sd^2)" if self.given_guess is None else "guess"
        centre = f"{given.mean}, or else the overall" if given.mean else "overall"
        source = "pooled" if average == "mean" else f"from {average} deviations"
        if given.covariance:
            source = f"as given or else {source}"
        lines = [
            f"{matrix} ~ InverseWishart({d + rows:g} degrees of freedom, {rows:g} {guess})",
            f"{mean} ~ Normal({centre} {average}, {matrix} / {self.kappa:.3g})",
            f"sd, {source} within classes: {scales}",
        ]
        if self.follows_data:
            lines.append(
                f"guess: diag(sd^2), moved {given.correlation:.0%} of the way to the pooled "
                f"correlations and {given.own_variance:.0%} to each class's own variances"
            )
        elif self.given_guess is not None:
            lines.append("guess: those sd, with the given correlations")
        return lines

    def state(self) -> dict[str, Array]:
        state = {"spread": self.spread, "alpha": self.given_alpha, "guess": self.given_guess}
        return {name: np.asarray(values) for name, values in state.items() if values is not None}

    @classmethod
    def restore(cls, stored: Stored) -> Self:
        spread, state = float(stored.state["spread"]), stored.state
        return cls(stored.prior, stored.classes, spread, state.get("alpha"), state.get("guess"))


def follows_data(setting: Any) -> bool:
    given = isinstance(setting, NormalInverseWishart)
    return given and bool(setting.correlation or setting.own_variance)
