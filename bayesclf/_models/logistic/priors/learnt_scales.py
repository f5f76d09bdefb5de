"""A normal prior in which some terms have a scale of their own, learnt from the rows.

    weights[t] ~ Normal(0, total[t] / sqrt(width of t))     for each such term t

So total[t] is about the standard deviation of the term's part of the log-odds. It is fixed at its
likeliest value, which `scales` finds, and the model is that of the weights given it.
"""

from dataclasses import dataclass

import numpy as np

from bayesclf._core.numerics import Array
from bayesclf._models.logistic.priors.normal import NormalPrior

_MOST_LINES = 40


@dataclass(frozen=True)
class LearntScalesPrior(NormalPrior):
    learnt: Array  # (d,): the standard deviation of each weight, or 0 where it is the given scale

    @property
    def _scales(self) -> Array:
        return np.where(self.learnt > 0, self.learnt, self.given.scale)

    def _describe_slopes(self) -> list[str]:
        design, lines = self.design, []
        for group, name in enumerate(design.scale_group_names):
            if (total := np.linalg.norm(self.learnt[design.scale_groups == group])) > 0:
                prior = f"Normal(0, {total:.3g})"
                lines.append(f"log-odds due to {name} ~ {prior}, a scale learnt from the rows")
        if len(lines) > _MOST_LINES:
            lines = [*lines[:_MOST_LINES], "..."]
        if self.learnt.all():
            return lines
        return [*lines, *(f"any other {line}" for line in super()._describe_slopes())]
