"""The mode of a logistic model with any terms and link, and the posterior around it.

The joint mode of effects and their sd is useless, since it is at zero. So an sd is judged with all
else integrated out by Laplace's method. `Layout` says what a vector holds.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Any

import numpy as np

from bayesclf._core import limits
from bayesclf._core.errors import ConvergenceError
from bayesclf._core.numerics import Array
from bayesclf._data.design.design import Design
from bayesclf._data.design.term import RandomEffect
from bayesclf._data.rows import Rows
from bayesclf._inference.capabilities import LaplaceTarget
from bayesclf._inference.protocol import Parameters
from bayesclf._models.logistic.bordered import Bordered
from bayesclf._models.logistic.density import over_rows
from bayesclf._models.logistic.free_sd import FreeSdCoordinates
from bayesclf._models.logistic.layout import Layout
from bayesclf._models.logistic.likelihood import Quadratic, likelihood_near, log_likelihood
from bayesclf._models.logistic.links.link import Link
from bayesclf._models.logistic.links.softmax import Softmax
from bayesclf._models.logistic.penalised_quadratic import Hessian
from bayesclf._models.logistic.priors.laplace import LaplacePrior, no_laplace_approximation
from bayesclf._models.logistic.priors.normal import CoefficientPrior, NormalPrior
from bayesclf._models.logistic.proximal_newton import maximise_penalised
from bayesclf._models.shared.newton import maximise

_SEARCHED = (1e-4, 30.0)  # values of an sd, as multiples of its prior's scale
_STEP = 0.02  # in log sd, for differences
_MOST_SWEEPS = 200
# Of log sd. With many rows each step is dear, and rounding hides a smaller one.
_SAME_SD, _SAME_SD_OF_MANY, _MANY_ROWS = 1e-6, 2e-3, 5_000
# Rows times parameters squared, from which a Hessian is worth summing in single precision
_WORK_FOR_ROUGH = 5 * 10**7
_HEAVY = 10  # a mean weight
# Of what a last step may promise, over the size of the density. It leaves an error far smaller.
_AIM, _ROUGH_AIM = 1e-15, 1e-7
_NO_MOVE = 1e-3  # in a standardised parameter; a standard error changes by about half that share


@dataclass(frozen=True)
class MixedEffectsSolver:
    """`sds` has the sd of each random effect: a number, or one for each of several vectors."""

    design: Design
    rows: Rows
    prior: CoefficientPrior
    link: Link
    starts: list[Array] = field(default_factory=list)  # the last is where the next search sets out

    def __post_init__(self) -> None:
        limits.COUPLED.check(len(self.layout.inner_at), "The model")
        border = self.layout.blocks_at.size * len(self.layout.inner_at)
        limits.GROUPS_TIMES_OTHERS.check(border, "The model")

    @cached_property
    def layout(self) -> Layout:
        return Layout(self.design, self.link)

    @property
    def _terms(self) -> list[RandomEffect]:
        return self.design.random_effects

    def mode(self, sds: list[float], steps: int = 200, *, precise: bool = False) -> Array:
        """Unless it must be `precise`, that of a large model is found to within 0.001 of an sd."""
        start = self.starts.pop() if self.starts else self.layout.start(self.rows.class_proportions)
        if isinstance(self.prior, LaplacePrior):
            vector = self._lasso_mode(self.prior, sds, start)
        else:
            rough = self._is_rough and not precise
            near, aim = partial(self.near, sds=sds, rough=rough), _ROUGH_AIM if rough else _AIM
            vector, last = maximise(near, start, aim, steps, Bordered.step)
            if self.design.width and not precise:  # else no one will ask for its `curvature`
                self.rows.cache["last step"] = vector, last
        self.starts.append(vector)
        return vector

    def curvature(self, mode: Array, sds: list[float]) -> Bordered:
        """Minus the Hessian at the mode: that of the search's last step, if it hardly moved."""
        found, last = self.rows.cache.pop("last step", (None, None))
        if np.array_equal(found, mode) and abs(last.curvature.step(last.gradient)).max() < _NO_MOVE:
            return last.curvature
        return self.near(mode, sds, rough=self._is_rough).curvature

    def near(self, vector: Array, sds: list[float], *, rough: bool = False) -> Quadratic:
        """The log posterior, but for the lasso's penalty."""
        return self._plus_priors(vector, sds, self.prior, rough)

    def without_priors_of(self, is_learnt: Array) -> Callable[[Array], Quadratic]:
        """`near`, with a flat prior on some entries of theta and a normal one on the other weights.

        Any other prior on the weights has too little curvature, or none, to integrate them out.
        """
        prior = self.prior
        if prior.given is not None and not isinstance(prior, NormalPrior):
            prior = NormalPrior(prior.given, self.design, prior.contrasts)
        sds = [np.inf if np.isnan(term.sd) else term.sd for term in self._terms]
        removed = np.zeros(self.layout.shape)
        if (learnt := is_learnt[self.layout.fixed]).any():
            removed[:, self.layout.fixed] = learnt * prior.given.scale**-2

        def near(vector: Array) -> Quadratic:
            whole = self._plus_priors(vector, sds, prior, self._is_rough)
            return whole.with_normal_prior(-removed.ravel(), vector) if learnt.any() else whole

        return near

    def likeliest_sds(self, which: list[int]) -> list[float]:
        """With those of some terms at the mode of their logarithms, which is never at zero."""
        sds = [term.prior_scale if np.isnan(term.sd) else term.sd for term in self._terms]
        same = _SAME_SD if self.rows.weights.sum() < _MANY_ROWS else _SAME_SD_OF_MANY
        reach, last = np.ones(len(sds)), np.zeros(len(sds))
        for _ in range(_MOST_SWEEPS):
            for number in which:
                step = self._step_in_log_sd(sds, number)
                if step * last[number] < 0:
                    reach[number] = min(reach[number], abs(last[number]) / 2 + 100 * same)
                step = np.clip(step, -reach[number], reach[number])
                bounds = self._terms[number].prior_scale * np.array(_SEARCHED)
                sd = float(np.clip(sds[number] * np.exp(step), *bounds))
                last[number], sds[number] = np.log(sd / sds[number]), sd
            if np.abs(last).max() < same:
                return sds
        raise ConvergenceError(
            "The sds of the random effects did not converge. Leave out groups that repeat others."
        )

    def laplace_target(self) -> LaplaceTarget | None:
        """None if several sds are free."""
        if isinstance(self.prior, LaplacePrior):
            raise no_laplace_approximation()
        limits.GROUPED.check(self.layout.size, "The model")
        sds = [term.sd for term in self._terms]
        if free := [number for number, term in enumerate(self._terms) if not term.fixed]:
            return self._with_free_sd(free[0]) if len(free) == 1 else None
        mode = self.mode(sds)
        return LaplaceTarget(
            mode,
            self.near(mode, sds).curvature.dense(),
            lambda vectors: self._log_density(vectors, sds),
            self.layout.parameters,
            self._averages if self._is_linear_and_normal else None,
        )

    def without_funnel(self, number: int, sds: list[float]) -> FreeSdCoordinates:
        """Coordinates in which the sd of one term is free, which are centred on these sds."""
        mode = self.mode(sds)
        curvature = self.near(mode, sds).curvature.dense()
        is_own = np.tile(self.layout.owner == number, self.link.contrasts)
        return FreeSdCoordinates.around(sds[number], mode, curvature, is_own)

    @property
    def _is_rough(self) -> bool:
        """Single precision needs a prior that its rounding, and any large weights, leave intact."""
        weight = self.rows.weights.sum()
        if self.prior.given is None or weight > _HEAVY * self.rows.class_rows.sum():
            return False
        return weight * (self.layout.shape[0] * len(self.layout.dense)) ** 2 > _WORK_FOR_ROUGH

    @property
    def _is_linear_and_normal(self) -> bool:
        """Whether the model is plain softmax regression on the whole of the design matrix."""
        is_normal = isinstance(self.prior, NormalPrior)
        return self.design.all_dense and isinstance(self.link, Softmax) and is_normal

    def _averages(self, vectors: Array) -> tuple[Array, Array]:
        gradient, curvature = over_rows(self.rows, lambda density: density.averages(vectors))
        # A normal prior's averages are its values at the mean.
        mean, fixed = vectors.mean(axis=0), self.layout.positions(self.layout.fixed)
        precisions = self._precisions([term.sd for term in self._terms])
        gradient, curvature = gradient - precisions * mean, curvature + np.diag(precisions)
        prior = self.prior.derivatives(mean[fixed].reshape(self.link.contrasts, -1))
        gradient[fixed] += prior.gradient
        curvature[np.ix_(fixed, fixed)] += prior.curvature
        return gradient, curvature

    def _lasso_mode(self, prior: LaplacePrior, sds: list[float], start: Array) -> Array:
        limits.GROUPED.check(self.layout.size, "The model")

        def density(vector: Array) -> tuple[float, Array]:
            value, gradient, _ = self.near(vector, sds)
            smooth = self._log_density(vector[None], sds)[0] if np.isfinite(value) else value
            return smooth, gradient

        def hessian(vector: Array, chosen: Array) -> Hessian:
            matrix = self.near(vector, sds).curvature.dense()[np.ix_(chosen, chosen)]
            return Hessian(matrix, matrix.diagonal())

        penalty = prior.group_penalty(self.layout.shape[1] - len(self.layout.fixed))
        return maximise_penalised(density, hessian, penalty, start)

    def _with_free_sd(self, number: int) -> LaplaceTarget:
        """In coordinates that have no funnel. The density is still the model's own."""
        sds = self.likeliest_sds([number])
        coordinates = self.without_funnel(number, sds)
        centre, size = coordinates.centre, self.layout.size

        def log_density(vectors: Array) -> Array:
            theta, sd, log_jacobian = coordinates.place(vectors)
            given_sd = self._log_density(theta, _replaced(sds, number, sd))
            return given_sd + self._log_prior(number, sd) + log_jacobian

        def parameters(vectors: Array) -> Parameters:
            theta, sd, _ = coordinates.place(vectors)
            return self.layout.parameters(theta) | {self._terms[number].sd_parameter: sd}

        nearby = (centre + side * 10 * _STEP for side in (-1, 0, 1))
        behind, here, ahead = (self._log_margin(sds, number, log_sd) for log_sd in nearby)
        # Twice the variance, since the margin falls only slowly towards zero.
        bend = max(0.25, (2 * here - behind - ahead) / (10 * _STEP) ** 2) / 2
        start, bends = np.append(centre, np.zeros(size)), np.append(bend, np.ones(size))
        return LaplaceTarget(start, np.diag(bends), log_density, parameters)

    def _step_in_log_sd(self, sds: list[float], number: int) -> float:
        """Newton's; or where the margin is not concave, a long one uphill."""
        nearby = (np.log(sds[number]) + side * _STEP for side in (-1, 0, 1))
        behind, here, ahead = (self._log_margin(sds, number, log_sd) for log_sd in nearby)
        slope, bend = (ahead - behind) / (2 * _STEP), (2 * here - behind - ahead) / _STEP**2
        return slope / max(bend, 1e-2)

    def _log_margin(self, sds: list[float], number: int, log_sd: float) -> float:
        sds = _replaced(sds, number, sd := np.exp(log_sd))
        mode = self.mode(sds, precise=True)
        value, _, curvature = self.near(mode, sds)
        if isinstance(self.prior, LaplacePrior):
            # A kink has no normal approximation, so the weights stay at their mode.
            curvature = curvature.without(self.layout.positions(self.layout.fixed[1:]))
            value = self._log_density(mode[None], sds)[0]
        else:
            value -= np.log(sd) * self.layout.by_group(number).size
        return float(value - curvature.log_determinant / 2 + self._log_prior(number, sd))

    def _log_prior(self, number: int, sd: Array) -> Array:
        """Of log sd."""
        return np.log(sd) - (sd / self._terms[number].prior_scale) ** 2 / 2

    def _log_density(self, vectors: Array, sds: list[Any]) -> Array:
        layout = self.layout
        theta = vectors.reshape(len(vectors), *layout.shape)
        total = self.prior.log_density(theta[..., layout.fixed])
        total += self.link.log_prior(theta[:, 0, layout.own])
        for number, sd in enumerate(sds):
            effects = vectors[:, layout.by_group(number).ravel()]
            total -= effects.shape[1] * np.log(sd)
            total -= np.square(effects).sum(axis=1) / sd**2 / 2
        if self._is_linear_and_normal:
            return total + over_rows(self.rows, lambda density: (density(vectors),))[0]
        return total + log_likelihood(layout, self.rows, vectors)

    def _plus_priors(
        self, vector: Array, sds: list[float], prior: CoefficientPrior, rough: bool
    ) -> Quadratic:
        layout, theta = self.layout, vector.reshape(self.layout.shape)
        likelihood = likelihood_near(layout, self.rows, vector, rough=rough)
        value, gradient, curvature = likelihood.with_normal_prior(self._precisions(sds), vector)
        for at, own in (
            (layout.positions(layout.fixed), prior.derivatives(theta[:, layout.fixed])),
            (layout.own, self.link.prior_derivatives(theta[0, layout.own])),
        ):
            if len(at):
                value, curvature = value + own.value, curvature.plus_among(at, own.curvature)
                gradient[at] += own.gradient
        return Quadratic(value, gradient, curvature)

    def _precisions(self, sds: list[float]) -> Array:
        """Those that the random effects' priors give each position in a vector."""
        by_entry = np.array([*sds, np.inf])[self.layout.owner] ** -2.0
        return np.tile(by_entry, self.link.contrasts)


def _replaced(sds: list[float], number: int, sd: Any) -> list[Any]:
    return [*sds[:number], sd, *sds[number + 1 :]]
