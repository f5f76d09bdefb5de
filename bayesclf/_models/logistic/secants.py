"""The inverse Hessian of L-BFGS. SciPy's can start only from the identity."""

from collections import deque
from collections.abc import Callable

import numpy as np

from bayesclf._core.numerics import Array

_MEMORY = 20


class SecantInverse:
    """A rough inverse, corrected by how the gradient changed over the latest steps."""

    def __init__(self, rough: Callable[[Array], Array]) -> None:
        self._rough, self._factor = rough, 1.0
        self._secants = deque[tuple[Array, Array, float]](maxlen=_MEMORY)

    def update(self, step: Array, change: Array) -> None:
        # A convex loss curves upwards, unless rounding hides it.
        if (curvature := float(np.vdot(step, change))) > 0:
            self._secants.append((step, change, curvature))
            self._factor = curvature / np.vdot(change, self._rough(change))

    def times(self, gradient: Array) -> Array:
        """By the two-loop recursion."""
        shares = []
        for step, change, curvature in reversed(self._secants):
            shares.append(np.vdot(step, gradient) / curvature)
            gradient = gradient - shares[-1] * change
        found = self._factor * self._rough(gradient)
        for step, change, curvature in self._secants:
            found += (shares.pop() - np.vdot(change, found) / curvature) * step
        return found
