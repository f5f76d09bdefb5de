"""Logistic recalibration. For rows to which some classifier gives the probabilities q:

    intercept[k] ~ Flat      k = 1, ..., K - 1, and intercept[0] = 0
    slope        ~ Flat      or known
    y | q        ~ Categorical(softmax(intercept + slope log q))

For two classes that is logistic regression on the log-odds of q. Probabilities are calibrated, in
this sense, if the intercepts are 0 and the slope is 1. A class that q rules out stays ruled out.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from scipy import optimize

from bayesclf._core.numerics import Array, log_normalise

if TYPE_CHECKING:
    import pymc as pm

_RULED_OUT = -1e50  # a log probability whose square must stay finite
_MOST_DECREMENT = 1e-18  # of Newton's method, for each row


class NoEstimateError(Exception):
    """Its text says why, as a clause."""


class NoSlopeError(NoEstimateError):
    """The intercepts alone have an estimate."""


class Estimate(NamedTuple):
    parameters: Array  # the K - 1 intercepts, and then the slope
    covariance: Array  # which is 0 for a known slope

    @property
    def errors(self) -> Array:
        return np.sqrt(np.diag(self.covariance))


def log_probabilities(parameters: Array, log_q: Array) -> Array:
    """(..., row, class), from parameters (..., K) and log probabilities (row, class)."""
    log_q = np.asfortranarray(log_q)  # NumPy is slow to sum along short rows
    possible, intercepts = log_q > _RULED_OUT, np.zeros_like(parameters)
    intercepts[..., 1:] = parameters[..., :-1]
    scores = parameters[..., -1, None, None] * _finite(log_q)
    scores += intercepts[..., None, :]
    return log_normalise(np.where(possible, scores, -np.inf))


@dataclass(frozen=True)
class Recalibration:
    log_q: Array  # (row, class)
    truth: Array  # each row's class, as a position
    weights: Array
    known_slope: float | None = None

    def build(self, classes: list[str]) -> "pm.Model":
        import pymc as pm
        import pytensor.tensor as pt

        from bayesclf._models.shared import building

        with pm.Model(coords={"later_class": classes[1:]}) as model:
            intercept = pm.Flat("intercept", dims="later_class")
            slope = pm.Flat("slope") if self.known_slope is None else np.float64(self.known_slope)
            scores = pt.concatenate([[0.0], intercept]) + slope * _finite(self.log_q)
            scores = pt.where(self.log_q > _RULED_OUT, scores, -np.inf)
            observed = {"values": self.truth, "weights": self.weights}
            building.observe("y", pm.Categorical, logit_p=scores, **observed)
        return model

    def estimate(self) -> Estimate:
        """By maximum likelihood, with the inverse of the Hessian."""
        self._check_exists()
        size, free = self.log_q.shape[1], self._free
        start = np.append(np.zeros(size - 1), self.known_slope or 0.0)
        # In units of its feature's spread, the slope needs steps like those of the intercepts.
        units = np.append(np.ones(size - 1), 1 / max(1e-100, np.ptp(_finite(self.log_q), 1).mean()))
        units = units[free]

        def at(point: Array) -> Array:
            parameters = start.copy()
            parameters[free] = point * units
            return parameters

        def loss(point: Array) -> tuple[float, Array]:
            value, gradient = self._loss(at(point))
            return value, gradient[free] * units

        def hessian(point: Array) -> Array:
            return self._hessian(at(point)) * np.outer(units, units)

        first = np.zeros(len(units))
        if self.known_slope is None:
            # Most probabilities are nearly right, but very sure ones are easier from a slope of 0.
            as_given = np.append(np.zeros(size - 1), 1.0) / units
            first = min(first, as_given, key=lambda point: loss(point)[0])
        options = {"max_trust_radius": 1e60, "gtol": 1e-9}
        point = optimize.minimize(
            loss,
            first,
            jac=True,
            hess=hessian,
            method="trust-exact",
            options=options,
        ).x
        # A search that watches the loss stops at half the digits. Plain steps find the rest.
        for _ in range(8):
            curvature, gradient = hessian(point), loss(point)[1]
            if not np.linalg.eigvalsh(curvature)[0] > 1e-100:
                break
            inverse = np.linalg.inv(curvature)
            point = point - inverse @ gradient
            if gradient @ inverse @ gradient < _MOST_DECREMENT:
                covariance = np.zeros((size, size))
                covariance[free, free] = inverse * np.outer(units, units) / self.weights.sum()
                return Estimate(at(point), covariance)
        raise NoEstimateError("the probabilities are too close to 0 and 1")

    def rows(self, chosen: Array | slice) -> "Recalibration":
        log_q, truth, weights = self.log_q[chosen], self.truth[chosen], self.weights[chosen]
        return Recalibration(log_q, truth, weights, self.known_slope)

    def change_of_gradient(self, parameters: Array, rows: slice, changes: Array) -> Array:
        """(draw, K), to first order, as `log_q` changes (draw, row, class) in these rows."""
        p, centred = self.rows(rows)._fitted(parameters)
        by_row = np.einsum("rk,drk->dr", p, changes)[..., None]
        moved = parameters[-1] * self._shares[rows, None] * p * (changes - by_row)
        return np.column_stack([moved.sum(axis=1)[:, 1:], np.einsum("drk,rk->d", moved, centred)])

    def response(self, parameters: Array, gradients: Array) -> Array:
        """The moves (draw, K) of the estimate that undo such changes."""
        response = np.zeros_like(gradients)
        inverse = np.linalg.pinv(self._hessian(parameters), hermitian=True)
        response[:, self._free] = -gradients[:, self._free] @ inverse
        return response

    @property
    def _free(self) -> slice:
        return slice(None) if self.known_slope is None else slice(-1)

    @cached_property
    def _shares(self) -> Array:
        return self.weights / self.weights.sum()

    def _fitted(self, parameters: Array) -> tuple[Array, Array]:
        """The new probabilities, and the old ones' logs less each row's mean under the new."""
        p, log_q = np.exp(log_probabilities(parameters, self.log_q)), _finite(self.log_q)
        return p, log_q - (p * log_q).sum(axis=1, keepdims=True)

    def _loss(self, parameters: Array) -> tuple[float, Array]:
        """The mean log loss, and its gradient."""
        log_p, true = (
            log_probabilities(parameters, self.log_q),
            (np.arange(len(self.truth)), self.truth),
        )
        excess = np.exp(log_p)
        excess[true] -= 1
        of_slope = self._shares @ (excess * _finite(self.log_q)).sum(axis=1)
        gradient = np.append((self._shares @ excess)[1:], of_slope)
        return -float(self._shares @ log_p[true]), gradient

    def _hessian(self, parameters: Array) -> Array:
        """Of that loss, in the free parameters."""
        p, centred = self._fitted(parameters)
        weighted = self._shares[:, None] * p
        intercepts = -weighted.T @ p
        np.fill_diagonal(intercepts, 0.0)
        # Each row sums to 0. Unlike p - p², this keeps its digits where p is nearly 1.
        np.fill_diagonal(intercepts, -intercepts.sum(axis=1))
        mixed = (weighted * centred).sum(axis=0)[1:, None]
        whole = np.block([[intercepts[1:, 1:], mixed], [mixed.T, (weighted * centred**2).sum()]])
        return whole[self._free, self._free]

    def _check_exists(self) -> None:
        """There is no estimate if some direction of the parameters suits every row at once."""
        size = self.log_q.shape[1]
        if len(np.unique(self.truth)) < size:
            raise NoEstimateError("a class has no rows")
        of_truth = self.log_q[np.arange(len(self.truth)), self.truth][:, None]
        if (of_truth <= _RULED_OUT).any():
            raise NoEstimateError("some row's true class has a probability of 0")
        possible, margins = self.log_q > _RULED_OUT, of_truth - _finite(self.log_q)
        paths = []
        for sign in (1, -1):
            # Intercepts that put every row's own class first exist unless these have a cycle < 0.
            least = np.full((size, size), np.inf)
            for k, column in enumerate(np.where(possible, sign * margins, np.inf).T):
                np.minimum.at(least[:, k], self.truth, column)
            for k in range(size):
                least = np.minimum(least, least[:, [k]] + least[[k]]).clip(min=_RULED_OUT)
            paths.append(least)
        if np.isinf(paths[0]).any():
            raise NoEstimateError("the probabilities are too close to 0 and 1")
        separated = [np.diag(least).min() > -1e-9 for least in paths]
        if self.known_slope is None and all(separated):
            raise NoSlopeError("every row has the same probability")
        if self.known_slope is None and any(separated):
            raise NoSlopeError("the probabilities separate the classes completely")


def _finite(log_q: Array) -> Array:
    return np.where(log_q > _RULED_OUT, log_q, 0.0)
