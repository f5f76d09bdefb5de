"""Stacking: the mixture of classifiers that predicts best out of sample."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from scipy import optimize

from bayesclf._core import display
from bayesclf._core.errors import (
    ConvergenceError,
    InputError,
    NotFittedError,
    listing,
    named,
    quote,
    warn,
)
from bayesclf._core.numerics import Array, log_sum_exp
from bayesclf._core.resampling import copies
from bayesclf._data.labels import align
from bayesclf._data.probabilities import read_shares
from bayesclf._data.source import foreign_source
from bayesclf._estimators.predictor import Predictor
from bayesclf._evaluation.inputs import is_fitted, log_probabilities
from bayesclf.decision._uncertainty import Drawer, RowDraws


class Stack(Predictor):
    """A weighted average of fitted classifiers' probabilities.

    It predicts and decides as they do. Its draws are theirs, pooled in proportion to the weights,
    so intervals also show where the classifiers disagree.

    Parameters
    ----------
    models : mapping
        `{name: fitted classifier}`, all with the same classes.
    weights : DataFrame, Series or mapping
        The table from `compare`, or a weight for each name, summing to 1.
    """

    def __init__(self, models: Mapping[Any, Any], weights: Any) -> None:
        check_named(models)
        if isinstance(weights, pd.DataFrame) and "weight" in weights:
            weights = weights["weight"]
        if not (isinstance(weights, Mapping | pd.Series) and {*weights.keys()} == {*models}):
            raise InputError(
                f"The weights must name {listing(models)}. Give the table from compare, or a "
                "mapping from those names."
            )
        shares = read_shares([weights[name] for name in models], list(models), "The weights' list")
        for name, model in models.items():
            if not is_fitted(model):
                raise NotFittedError(f"Model {quote(name)} is not fitted. Call fit(X, y) on it.")
        self.models, self.weights = dict(models), pd.Series(shares / shares.sum(), list(models))
        self.classes_ = next(iter(models.values())).classes_
        for name in models:
            self._order(name)

    def __repr__(self) -> str:
        shown = ", ".join(f"{name}: {weight:.3f}" for name, weight in self.weights.items())
        return f"Stack({shown})"

    def _repr_html_(self) -> str:
        table = self.weights.to_frame("weight")
        table["classifier"] = [type(model).__name__ for model in self.models.values()]
        return display.card("Stack", f"A mixture, for {named('class', self.classes_)}.", table)

    @property
    def _used(self) -> dict[Any, float]:
        return {name: weight for name, weight in self.weights.items() if weight > 0}

    def _order(self, name: Any) -> list[int]:
        return align(self.models[name].classes_, list(self.classes_), f"Model {quote(name)}")

    def _by_class(self, prevalence: Any) -> Any:
        if prevalence is None:
            return None
        classes = self.classes_.tolist()
        return dict(zip(classes, read_shares(prevalence, classes, "The prevalence"), strict=True))

    def _member_log_proba(self, name: Any, X: Any, prevalence: Any) -> Array:
        model = self.models[name]
        if prevalence is None:
            return log_probabilities(model, X)[:, self._order(name)]
        if not isinstance(model, Predictor):
            raise InputError(
                f"Model {quote(name)} does not know its training shares, so cannot take a "
                "prevalence. Use bayesclf.decision.change_prevalence on the probabilities."
            )
        return model.predict_log_proba(X, self._by_class(prevalence))[:, self._order(name)]

    def _log_proba(self, X: Any, prevalence: Any) -> tuple[Array, pd.Index]:
        parts = [
            np.log(w) + self._member_log_proba(k, X, prevalence) for k, w in self._used.items()
        ]
        return log_sum_exp(np.array(parts), axis=0), foreign_source(X).index

    def _drawer(self, X: Any, prevalence: Any) -> Drawer | None:
        drawers, points = {}, []
        for name in self._used:
            model = self.models[name]
            drawer = isinstance(model, Predictor) and model._drawer(X, self._by_class(prevalence))
            if drawer:
                drawers[name] = drawer, self._order(name)
            else:
                p = np.exp(self._member_log_proba(name, X, prevalence))
                drawers[name] = Drawer.of_draws(p[None]), list(range(p.shape[1]))
                points.append(name)
        if points:
            warn(
                f"The uncertainty leaves out that of {listing(points)}. Only a bayesclf classifier "
                "with a posterior, outside any pipeline, gives draws."
            )
        size = max(drawer.size for drawer, _ in drawers.values())
        counts = dict(zip(drawers, copies(np.array([*self._used.values()]), size), strict=True))

        def draws(rows: slice) -> RowDraws:
            parts, variance = [], 0.0
            for name, (drawer, order) in drawers.items():
                if count := counts[name]:
                    log_p, ess = drawer.draws(rows)
                    parts.append(log_p[np.arange(count) * drawer.size // count][..., order])
                    worth = np.minimum(count, np.where(name in points, np.inf, ess))
                    variance += (count / size) ** 2 / worth
            return RowDraws(np.concatenate(parts), 1 / np.asarray(variance))

        numbers = max(drawer.numbers_per_row for drawer, _ in drawers.values())
        return Drawer((1, size), numbers, draws)


def check_named(models: Any) -> None:
    if not (isinstance(models, Mapping) and models):
        raise InputError('Give the models by name, as in {"qda": QDA(), "lda": LDA()}.')


def stacking_weights(log_p: Array, counts: Array) -> Array:
    """The weights that maximise the mixture's log score, from log p(y | x) as (row, model)."""
    possible = np.isfinite(log_p).any(axis=1)
    p = np.exp(log_p[possible] - log_p[possible].max(axis=1, keepdims=True))
    shares, models = counts[possible] / counts[possible].sum(), log_p.shape[1]

    def objective(weights: Array) -> tuple[float, Array]:
        # Subtracting the total makes the optimum sum to 1, with no constraint but the bounds.
        mixture = p @ weights + 1e-30
        return weights.sum() - shares @ np.log(mixture), 1 - (shares / mixture) @ p

    weights = np.full(models, 1 / models)
    for _ in range(5):
        options = {"ftol": 0.0, "gtol": 1e-10}
        bounds = [(1e-12, None)] * models
        weights = optimize.minimize(objective, weights, jac=True, bounds=bounds, options=options).x
        if objective(weights / weights.sum())[1].min() > -1e-6:
            weights = np.where(weights < 1e-10, 0.0, weights)
            return weights / weights.sum()
    raise ConvergenceError("The stacking weights did not converge. Compare fewer models at once.")
