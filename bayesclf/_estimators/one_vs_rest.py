"""One-vs-rest around any binary classifier."""

from collections.abc import Callable, Collection, Iterator
from copy import copy
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from scipy.special import expit, log_expit
from sklearn.base import MetaEstimatorMixin, clone
from sklearn.utils import Tags, get_tags
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import has_fit_parameter

from bayesclf._core import compat
from bayesclf._core.errors import InputError, UnavailableError, quote
from bayesclf._core.numerics import Array, last_least, log_normalise
from bayesclf._data.labels import spelling
from bayesclf._data.probabilities import unclipped_log
from bayesclf._data.source import Source, as_source, foreign_source
from bayesclf._data.targets import learn_classes, read_labels, read_weights
from bayesclf._data.training import SIDES, Observed
from bayesclf._estimators.classifier import Classifier
from bayesclf._estimators.single import SingleModel
from bayesclf._inference.leave_one_out import LeftOut
from bayesclf._inference.posterior import Posterior
from bayesclf._inference.predictive.probabilities import class_probabilities
from bayesclf._inference.protocol import Model
from bayesclf.decision._uncertainty import Drawer, RowDraws

if TYPE_CHECKING:
    import pymc as pm
    import xarray as xr


def _gives_probabilities(classifier: "OneVsRest") -> bool:
    if not hasattr(classifier.estimator, "predict_proba"):
        raise UnavailableError(
            f"{type(classifier.estimator).__name__} gives no probabilities. Use predict or "
            "decision_function, or wrap it in scikit-learn's CalibratedClassifierCV."
        )
    return True


class OneVsRest(MetaEstimatorMixin, Classifier):
    """One binary classifier for each class against the rest; the largest score wins.

    `raw_scores` gives their probabilities, which need not sum to 1, and `predict_proba` gives them
    normalised. Two classes need only one classifier. In `params_`, the dim "class" says which
    classifier is meant, and the dim "side" has that classifier's own classes, "rest" and "one".

    Parameters
    ----------
    estimator : binary classifier
        One of bayesclf's, or any scikit-learn classifier. A posterior, a PyMC model and `save`
        need one of bayesclf's.

    Attributes
    ----------
    estimators_ : list
        The fitted classifiers, in the order of `classes_`.
    """

    _kind = "one-vs-rest"

    def __init__(self, estimator: Any) -> None:
        self.estimator = estimator

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit each class against the rest. The arguments are those of the other classifiers."""
        if not isinstance(self.estimator, SingleModel):
            return self._fit_foreign(X, y, sample_weight)
        training = self.estimator._read(X, y, sample_weight)
        members = []
        for k in positives(len(training.classes)):
            members.append(clone(self.estimator))
            members[-1]._fit(training.one_against_rest(k), stream=k)
        self._adopt(members, training.classes, training.rows.class_shares)
        self._warn_of_bad_draws()
        return self

    def raw_scores(self, X: Any) -> Array:
        """Each binary classifier's probability (row, class) of its own class, not normalised."""
        self._check_fitted()
        return np.exp(self._scores(X, self._source(X)))

    @available_if(_gives_probabilities)
    def predict_proba(self, X: Any, prevalence: Any = None) -> Array:
        """`raw_scores`, normalised, and reweighted to `prevalence` if that is given."""
        return super().predict_proba(X, prevalence)

    @available_if(_gives_probabilities)
    def predict_log_proba(self, X: Any, prevalence: Any = None) -> Array:
        """The log of `predict_proba`, exact even where that underflows to zero."""
        return super().predict_log_proba(X, prevalence)

    def predict(self, X: Any) -> Array:
        """The class with the largest score. A tie goes to the last of the tied classes."""
        if hasattr(self.estimator, "predict_proba"):
            return super().predict(X)
        margins = self.decision_function(X)
        margins = np.column_stack([-margins, margins]) if margins.ndim == 1 else margins
        return self.classes_[last_least(-margins, np.abs(margins))]

    def decision_function(self, X: Any) -> Array:
        """As for the other classifiers; without probabilities, the wrapped classifiers' margins."""
        if hasattr(self.estimator, "predict_proba"):
            return super().decision_function(X)
        self._check_fitted()
        margins = np.column_stack([member.decision_function(X) for member in self.estimators_])
        return margins[:, 0] if len(self.classes_) == 2 else margins

    def pymc_model(self, X: Any, y: Any, sample_weight: Any = None) -> "pm.Model":
        """One PyMC model of the independent binary models, named "<position of class>::..."."""
        self._check_own([self.estimator], "PyMC model")
        training = self.estimator._read(X, y, sample_weight)
        compat.before_importing_pymc()
        import pymc as pm

        with pm.Model(model=None) as model:
            for k in positives(len(training.classes)):
                self.estimator._build(training.one_against_rest(k).with_sides(), part=str(k))
        return model

    def prior_summary(self) -> str:
        """The prior of each binary classifier."""
        members = self._own_members("prior")
        labels = self.classes_[positives(len(self.classes_))]
        return "\n\n".join(
            f"{spelling(label)} against the rest\n{member.prior_summary()}"
            for label, member in zip(labels, members, strict=True)
        )

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        if hasattr(self.estimator, "__sklearn_tags__"):
            tags.input_tags = get_tags(self.estimator).input_tags
        return tags

    def _adopt(self, members: list[Any], classes: Array, shares: Array) -> None:
        self.estimators_ = members
        schema = members[0]._model.schema
        self._remember(classes, shares, schema.width, schema.names)

    def _fit_foreign(self, X: Any, y: Any, sample_weight: Any) -> Self:
        estimator = self.estimator
        scores = hasattr(estimator, "predict_proba") or hasattr(estimator, "decision_function")
        if isinstance(estimator, type) or not (scores and hasattr(estimator, "fit")):
            raise InputError(
                f"OneVsRest cannot wrap {quote(estimator)}. Give a classifier with predict_proba "
                "or decision_function, such as LogisticRegression()."
            )
        if sample_weight is not None and not has_fit_parameter(estimator, "sample_weight"):
            raise InputError(f"{quote(estimator)} takes no sample_weight. Repeat the rows instead.")
        source = foreign_source(X)
        weights = read_weights(sample_weight, source.index)
        labels = read_labels(y, source.index)
        classes, codes = learn_classes(labels[weights > 0])
        options = {} if sample_weight is None else {"sample_weight": weights}
        members = [clone(estimator, safe=False) for _ in positives(len(classes))]
        for k, member in zip(positives(len(classes)), members, strict=True):
            member.fit(X, (labels == classes[k]).astype(int), **options)
        self.estimators_ = members
        shares = np.bincount(codes, weights[weights > 0]) / weights.sum()
        self._remember(classes, shares, source.width, source.names)
        return self

    def _source(self, X: Any) -> Source:
        own = isinstance(self.estimators_[0], SingleModel)
        return as_source(X) if own else foreign_source(X)

    def _scores(self, X: Any, source: Source) -> Array:
        members = self.estimators_
        if isinstance(members[0], SingleModel):
            table, index = members[0]._table(source), source.index
            sides = [
                class_probabilities(
                    member._table_scores(table, index), member._shares, index, log=True
                )
                for member in members
            ]
        else:
            _gives_probabilities(self)
            sides = [_foreign_log_proba(member, X) for member in members]
        return sides[0] if len(sides) == 1 else np.column_stack([side[:, 1] for side in sides])

    def _drawer(self, X: Any, prevalence: Any) -> Drawer | None:
        if self._method == "point":
            return None
        if len(self.estimators_) == 1:
            member, shift = self.estimators_[0], self._log_shift(prevalence)
            sides = None if prevalence is None else log_normalise(np.log(member._shares) + shift)
            return member._drawer(X, None if sides is None else np.exp(sides))
        drawers = [member._drawer(X, None) for member in self.estimators_]
        shift = self._log_shift(prevalence)

        def draws(rows: slice) -> RowDraws:
            # Weighting each draw by the sum of its raw scores makes the mean `predict_proba`.
            parts = [drawer.draws(rows) for drawer in drawers]
            raw = np.stack([part.log_p[..., 1] for part in parts], axis=-1)
            return RowDraws.from_scores(raw + shift, np.min([part.ess for part in parts], axis=0))

        return Drawer(drawers[0].shape, drawers[0].numbers_per_row + 3 * len(drawers), draws)

    def _posteriors(self) -> list[Posterior]:
        return [member._posterior for member in self.estimators_ if isinstance(member, SingleModel)]

    def _each_member(self, observed: Observed) -> Iterator[tuple[SingleModel, Observed]]:
        tasks = map(observed.one_against_rest, positives(len(self.classes_)))
        return zip(self._own_members("posterior"), tasks, strict=True)

    @property
    def _prior_leak(self) -> float:
        return self.estimators_[0]._prior_leak

    def _left_out(self, observed: Observed, max_refits: int) -> LeftOut:
        parts = [member._left_out(task, max_refits) for member, task in self._each_member(observed)]
        if len(parts) == 1:
            return parts[0]
        log_p, pareto_k, together = map(np.array, zip(*parts, strict=True))
        return LeftOut(log_normalise(log_p[..., 1].T), pareto_k.max(axis=0), together.max(axis=0))

    def _with_prior_times(self, factor: float, observed: Observed) -> Self:
        pairs, other = self._each_member(observed), copy(self)
        members = [member._with_prior_times(factor, task) for member, task in pairs]
        other._adopt(members, self.classes_, self._shares)
        return other

    def _with_posterior(self, change: Callable[[Model, Posterior], Posterior]) -> Self:
        other = copy(self)
        members = [member._with_posterior(change) for member in self._own_members("posterior")]
        other._adopt(members, self.classes_, self._shares)
        return other

    def _unfitted(self) -> "OneVsRest":
        return OneVsRest(self.estimators_[0]._unfitted()) if self._posteriors() else clone(self)

    def _groups(self) -> dict[str, "xr.Dataset"]:
        return self._joined([member._groups() for member in self._own_members("posterior")])

    def _more_groups(
        self, observed: Observed, wanted: Collection[str], rng: np.random.Generator
    ) -> dict[str, "xr.Dataset"]:
        pairs = self._each_member(observed)
        return self._joined([member._more_groups(task, wanted, rng) for member, task in pairs])

    def _joined(self, parts: list[dict[str, "xr.Dataset"]]) -> dict[str, "xr.Dataset"]:
        """The members' groups, along the dim "class"."""
        import xarray as xr

        def with_sides(group: xr.Dataset) -> xr.Dataset:
            if "class" not in group.dims:
                return group
            return group.rename({"class": "side"}).assign_coords(side=list(SIDES))

        labels = self.classes_[positives(len(self.classes_))]
        return {
            name: xr.concat([with_sides(part[name]) for part in parts], "class")
            .assign_coords({"class": labels})
            .transpose("chain", "draw", ..., missing_dims="ignore")
            for name in parts[0]
        }

    def _constant_features(self) -> list[str]:
        return self.estimators_[0]._constant_features()

    def _own_members(self, wanted: str) -> list[SingleModel]:
        self._check_fitted()
        self._check_own(self.estimators_, wanted)
        return self.estimators_

    @staticmethod
    def _check_own(members: list[Any], wanted: str) -> None:
        if not isinstance(members[0], SingleModel):
            raise UnavailableError(
                f"OneVsRest around {type(members[0]).__name__} has no {wanted}. "
                "Wrap one of bayesclf's, such as LogisticRegression, instead."
            )


def unwrapped(classifier: Any) -> Any:
    """The classifier that has the settings: itself, or the one that one-vs-rest wraps."""
    return getattr(classifier, "estimator", classifier)


def first_member(classifier: Any) -> Any:
    """The classifier that reads the rows: itself, or the first of one-vs-rest."""
    return getattr(classifier, "estimators_", [classifier])[0]


def positives(classes: int) -> list[int]:
    """The classes that get a classifier of their own."""
    return [1] if classes == 2 else list(range(classes))


def _foreign_log_proba(member: Any, X: Any) -> Array:
    proba = member.predict_proba(X)
    if hasattr(member, "decision_function"):
        margin = np.ravel(member.decision_function(X))
        # Where the margin is the log-odds, it survives probabilities that underflow to zero.
        if np.allclose(expit(margin), proba[:, 1], rtol=1e-6, atol=1e-300):
            return log_expit(np.column_stack([-margin, margin]))
    return unclipped_log(member, X, proba)
