"""A mixture of fitted classifiers."""

from collections.abc import Mapping
from typing import Any, NoReturn

import numpy as np
import pandas as pd

from bayesclf._core import display
from bayesclf._core.errors import (
    InputError,
    NotFittedError,
    UnavailableError,
    listing,
    named,
    quietly,
    quote,
    warn,
)
from bayesclf._core.numerics import Array, log_sum_exp
from bayesclf._core.resampling import resample_counts
from bayesclf._data.labels import align
from bayesclf._data.probabilities import read_prevalence, read_proportions
from bayesclf._data.source import foreign_source
from bayesclf._estimators.access import is_fitted
from bayesclf._estimators.predictor import Predictor, log_probabilities
from bayesclf._inference.predictive.extrapolation import one_extrapolation_warning
from bayesclf.decision._uncertainty import DrawSource, RowDraws


class Stack(Predictor):
    """A weighted average of the probabilities of fitted classifiers.

    It predicts and decides as they do, and has no `fit` of its own. Its draws are theirs, pooled in
    proportion to the weights, so its intervals also show where the classifiers disagree.

    Parameters
    ----------
    models : mapping
        `{name: fitted classifier}`, all with the same classes.
    weights : DataFrame, Series or mapping
        The table from `bayesclf.compare`, whose column `weight` holds the stacking weights. Or a
        weight for each name, summing to 1.

    Attributes
    ----------
    models : dict
        The classifiers, by name.
    weights : Series
        Their weights, by name.
    classes_ : ndarray of shape (n_classes,)
        The class labels, in the order of the first classifier.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> import bayesclf as bc
    >>> X, y = load_iris(return_X_y=True, as_frame=True)
    >>> models = {"lda": bc.LDA().fit(X, y), "qda": bc.QDA().fit(X, y)}
    >>> stack = bc.Stack(models, {"lda": 0.75, "qda": 0.25})
    >>> stack
    Stack(lda: 0.750, qda: 0.250)
    >>> stack.predict_proba(X[70:71]).round(2)
    array([[0.  , 0.28, 0.72]])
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
        shares = read_proportions(
            [weights[name] for name in models], list(models), "The weights' list"
        )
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
        proportions = read_prevalence(prevalence, classes)
        return dict(zip(classes, proportions, strict=True))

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

    def _probabilities(self, X: Any, prevalence: Any, *, log: bool) -> tuple[Array, pd.Index]:
        with one_extrapolation_warning():
            parts = [
                np.log(w) + self._member_log_proba(k, X, prevalence) for k, w in self._used.items()
            ]
        log_p = log_sum_exp(np.array(parts), axis=0)
        return log_p if log else np.exp(log_p), foreign_source(X).index

    def _explained(self) -> NoReturn:
        raise UnavailableError(
            "A Stack averages probabilities, so its log-odds are not a sum of terms. Ask one of "
            "its models instead."
        )

    def _draw_source(self, X: Any, prevalence: Any) -> DrawSource | None:
        sources, points = {}, []
        for name in self._used:
            model = self.models[name]
            by_class = self._by_class(prevalence)
            source = isinstance(model, Predictor) and model._draw_source(X, by_class)
            if source:
                sources[name] = source, self._order(name)
            else:
                with quietly():  # the mean probabilities have given any warning
                    p = np.exp(self._member_log_proba(name, X, prevalence))
                sources[name] = DrawSource.of_draws(p[None]), list(range(p.shape[1]))
                points.append(name)
        if points:
            warn(
                f"The uncertainty leaves out that of {listing(points)}. Only a bayesclf classifier "
                "with a posterior, outside any pipeline, gives draws."
            )
        size = max(source.size for source, _ in sources.values())
        each = resample_counts(np.array([*self._used.values()]), size)
        counts = dict(zip(sources, each, strict=True))

        def draws(rows: slice) -> RowDraws:
            parts, variance = [], 0.0
            for name, (source, order) in sources.items():
                if count := counts[name]:
                    log_p, ess = source.draws(rows)
                    parts.append(log_p[np.arange(count) * source.size // count][..., order])
                    worth = np.minimum(count, np.where(name in points, np.inf, ess))
                    variance += (count / size) ** 2 / worth
            return RowDraws(np.concatenate(parts), 1 / np.asarray(variance))

        numbers = max(source.numbers_per_row for source, _ in sources.values())
        return DrawSource((1, size), numbers, draws)


def check_named(models: Any) -> None:
    if not (isinstance(models, Mapping) and models):
        raise InputError('Give the models by name, as in {"qda": QDA(), "lda": LDA()}.')
