"""A normal prior in which some terms have a scale of their own, learnt from the rows.

    total[t]   ~ HalfNormal(scale)
    weights[t] ~ Normal(0, total[t] / sqrt(width of t))     for each such term t

So total[t] is about the standard deviation of the term's part of the log-odds. It is fixed at its
likeliest value, which `evidence` finds, and the model is that of the weights given it.
"""

from dataclasses import dataclass

import numpy as np

from bayesclf._core.numerics import Array
from bayesclf._models.logistic.priors.normal import NormalPrior


@dataclass(frozen=True)
class LearntScalesPrior(NormalPrior):
    learnt: Array  # (d,): the standard deviation of each weight, or 0 where it is the given scale

    @property
    def _scales(self) -> Array:
        return np.where(self.learnt > 0, self.learnt, self.given.scale)

    def _describe_slopes(self) -> list[str]:
        lines = []
        for term, at in self.design.slices():
            if (scale := self.learnt[at.start]) > 0:
                lines.append(
                    f"log-odds due to {self.design.schema.mention(term.columns)} ~ Normal(0, "
                    f"{scale * np.sqrt(term.width):.3g}), a scale learnt from the rows"
                )
        return [*lines, *(f"any other {line}" for line in super()._describe_slopes())]
