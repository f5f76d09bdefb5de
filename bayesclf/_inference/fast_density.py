"""A log posterior and its gradient, written in NumPy, so that NUTS has no graph to compile."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from math import isfinite

import numpy as np

from bayesclf._core.numerics import Array
from bayesclf._inference.protocol import Parameters


@dataclass(frozen=True)
class FastDensity:
    """A function of one unconstrained vector, up to a constant, which stands in for a `Density`."""

    start: Array
    evaluate: Callable[[Array], tuple[float, Array]]  # the log density and its gradient
    parameters: Callable[[Array], Parameters]  # at vectors (..., size)

    probabilities = None  # by which a user's model tells its modes apart

    def __call__(self, vector: Array) -> tuple[float, Array]:
        """The log density and its gradient; -inf where floating point gives out."""
        with np.errstate(all="ignore"):
            logp, gradient = self.evaluate(vector)
        if isfinite(logp) and np.isfinite(gradient).all():
            return float(logp), gradient
        return -np.inf, np.zeros(len(vector))

    def is_possible(self, vector: Array) -> bool:
        return isfinite(self(vector)[0])

    def values(self, vectors: Array) -> Array:
        """The log density alone, at vectors (draw, size)."""
        return np.array([self(vector)[0] for vector in vectors])


def independent(parts: Sequence[FastDensity]) -> FastDensity:
    """The joint density of independent parts, whose vectors are joined end to end."""
    ends = np.cumsum([len(part.start) for part in parts]).tolist()
    places = [slice(end - len(part.start), end) for part, end in zip(parts, ends, strict=True)]
    placed = list(zip(parts, places, strict=True))

    def evaluate(vector: Array) -> tuple[float, Array]:
        total, gradient = 0.0, np.empty(len(vector))
        for part, at in placed:
            logp, gradient[at] = part.evaluate(vector[at])
            total += logp
        return total, gradient

    def parameters(vectors: Array) -> Parameters:
        found: dict[str, Array] = {}
        for part, at in placed:
            found |= part.parameters(vectors[..., at])
        return found

    return FastDensity(np.concatenate([part.start for part in parts]), evaluate, parameters)
