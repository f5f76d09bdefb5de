"""Coordinates without a funnel, for a logistic model with one random effect whose sd is free.

A vector is log sd, and then all else standardised by its normal approximation given that sd. This
changes no density, beyond its Jacobian.
"""

from collections.abc import Callable
from dataclasses import dataclass
from math import exp
from typing import Self, TypeAlias

import numpy as np
from scipy import linalg

from bayesclf._core.numerics import Array

# From theta flattened and log sd, to their log density and its gradient in each
GivenLogSd: TypeAlias = Callable[[Array, float], tuple[float, Array, float]]

_REACH = 30  # of log sd from its centre, within which nothing overflows


@dataclass(frozen=True)
class FreeSdCoordinates:
    centre: float  # of log sd
    axes: Array  # (entry of theta, axis), along which the curvature at the centre is 1
    shares: Array  # (axis,): how much of that the effects' prior gives
    mode: Array  # (axis,): at the centre

    @classmethod
    def around(cls, sd: float, mode: Array, curvature: Array, is_own: Array) -> Self:
        """From the normal approximation of theta at one sd, of which `is_own` marks the effects."""
        shares, axes = linalg.eigh(np.diag(is_own / sd**2), curvature)
        return cls(np.log(sd), axes, np.clip(shares, 0.0, 1.0), mode @ curvature @ axes)

    def place(self, vectors: Array) -> tuple[Array, Array, Array]:
        """Theta flattened, the sd, and the log Jacobian, at vectors (..., 1 + size)."""
        log_sd = np.clip(vectors[..., :1], self.centre - _REACH, self.centre + _REACH)
        precision = 1 - self.shares + self.shares * np.exp(2 * (self.centre - log_sd))
        theta = (self.mode / precision + vectors[..., 1:] / np.sqrt(precision)) @ self.axes.T
        return theta, np.exp(log_sd[..., 0]), -np.log(precision).sum(axis=-1) / 2

    def transformed(self, density: GivenLogSd) -> Callable[[Array], tuple[float, Array]]:
        """The log density of one vector, which includes the Jacobian, and its gradient."""
        from_rest = 1 - self.shares

        def evaluate(vector: Array) -> tuple[float, Array]:
            log_sd = float(vector[0])
            if not abs(log_sd - self.centre) <= _REACH:
                return -np.inf, np.zeros(len(vector))
            from_prior = self.shares * exp(2 * (self.centre - log_sd))
            variance = 1 / (from_rest + from_prior)
            spread, mean = np.sqrt(variance), self.mode * variance
            along_axes = mean + spread * vector[1:]
            logp, by_theta, by_log_sd = density(self.axes @ along_axes, log_sd)
            by_axis, gradient = by_theta @ self.axes, np.empty(len(vector))
            gradient[1:] = by_axis * spread
            # Log sd also moves the mean and the spread along each axis, and the Jacobian.
            gradient[0] = by_log_sd + (by_axis * (mean + along_axes) + 1) @ (from_prior * variance)
            return logp + np.log(spread).sum(), gradient

        return evaluate
