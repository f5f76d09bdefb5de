"""The regularised horseshoe prior of Piironen and Vehtari, with one local scale for each column.

global_scale ~ HalfCauchy(the given global_scale)
local[j]     ~ HalfCauchy(1)
slab         ~ InverseGamma(slab_df / 2, slab_df slab_scale^2 / 2)
weights[j]   ~ Normal(0, variance = 1 / (1 / slab + 1 / (global_scale local[j])^2))
"""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.random import Generator

from bayesclf._core.errors import InputError
from bayesclf._core.numerics import Tensor
from bayesclf._data.rows import Rows
from bayesclf._inference.protocol import Labelled, Parameters
from bayesclf._models.logistic.priors.normal import DIMS, ScaledPrior


class HorseshoePrior(ScaledPrior):
    hierarchical = True

    @property
    def shapes(self) -> dict[str, tuple[int, ...]]:
        scales = {"global_scale": (), "local_scale": (self._columns,), "slab": ()}
        return super().shapes | (scales if self.design.width else {})

    @property
    def coords(self) -> dict[str, list[str]]:
        return super().coords | {"predictor": self.design.scale_group_names}

    def free_variables(self, parameters: Parameters) -> Labelled:
        variables = super().free_variables(parameters)
        if "global_scale" in parameters:
            variables["global_scale"] = ((), parameters["global_scale"])
        if "slab" not in parameters:  # as in files of earlier releases
            return variables
        local, slab = parameters["local_scale"], parameters["slab"]
        scales = self._scales(parameters["global_scale"][..., None] * local, slab[..., None])
        standard = parameters["weights"] / scales[..., None, :]
        variables |= {"local_scale": (("predictor",), local), "slab": ((), slab)}
        return variables | {"standard_weights": (DIMS["weights"], standard)}

    def resolve_prior(self, rows: Rows) -> Any:
        if self.given.global_scale:
            return self.given
        columns = max(2, self._columns)
        if (effects := self.given.effects or max(1.0, columns / 10)) >= columns:
            raise InputError(
                f"The horseshoe expects {effects:g} effects among {self._columns} columns that "
                "vary. Give fewer; if all matter, use Normal or StudentT."
            )
        # A row of log-odds near zero is as informative as a normal one of standard deviation 2.
        scale = effects / (columns - effects) * 2 / np.sqrt(rows.weights.sum())
        return replace(self.given, effects=None, global_scale=float(scale))

    def draw(self, rng: Generator, size: int) -> Parameters:
        overall = self.given.global_scale * np.abs(rng.standard_cauchy(size))
        local = np.abs(rng.standard_cauchy((size, self._columns)))
        slab = self._slab[1] / rng.standard_gamma(self._slab[0], size)
        scales = self._scales(overall[:, None] * local, slab[:, None])
        slopes = rng.standard_normal((size, *self.shapes["weights"])) * scales[:, None]
        return self._with_bias(slopes, rng) | {
            "global_scale": overall,
            "local_scale": local,
            "slab": slab,
        }

    def _slopes(self) -> dict[str, Tensor]:
        import pymc as pm

        overall = pm.HalfCauchy("global_scale", np.float64(self.given.global_scale))
        local = pm.HalfCauchy("local_scale", 1.0, dims="predictor")
        slab = pm.InverseGamma("slab", *self._slab)
        # Sampling the weights themselves would send NUTS down a funnel for each column.
        standard = pm.Normal("standard_weights", **self._axes("weights"))
        scales = self._scales(overall * local, slab)
        slopes = pm.Deterministic("weights", standard * scales, dims=DIMS["weights"])
        return {"weights": slopes, "global_scale": overall}

    def _scales(self, unbounded: Tensor, slab: Tensor) -> Tensor:
        scales, members = unbounded / (1 + unbounded**2 / slab) ** 0.5, self.design.membership
        return scales if len(members) == self._columns else scales @ members.T

    def _describe_slopes(self) -> list[str]:
        given = self.given
        return [
            f"coef of the log-odds times sd ~ regularised horseshoe, with global_scale ~ HalfCauchy"
            f"({given.global_scale:.3g}) and the slab StudentT({given.slab_df:g}, 0, "
            f"{given.slab_scale:g})"
        ]

    @property
    def _columns(self) -> int:
        return self.design.membership.shape[1]

    @property
    def _slab(self) -> Tensor:
        return np.array([1, self.given.slab_scale**2], dtype=float) * self.given.slab_df / 2
