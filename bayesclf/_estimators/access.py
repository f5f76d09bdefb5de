"""The one door from a classifier to its `Fit`; and what any library's classifier can be asked."""

from collections.abc import Mapping
from copy import copy
from typing import Any

from sklearn import exceptions
from sklearn.base import clone
from sklearn.utils.validation import check_is_fitted

from bayesclf._core.errors import InputError, quote
from bayesclf._data.design.category import FEW_LEVELS
from bayesclf._data.schema import Schema
from bayesclf._estimators.classifier import Classifier
from bayesclf._estimators.one_vs_rest import OneVsRest
from bayesclf._estimators.recalibrated import Recalibrated
from bayesclf._inference import archive
from bayesclf._inference.fit import AnyFit, thinned
from bayesclf._io.files import PathLike


def fit_of(classifier: Any) -> Any:
    """The `Fit` or `OneVsRestFit` of one of our classifiers, or else a refusal."""
    return classifier._current_fit()


def find_fit(classifier: Any) -> Any:
    """The same for any object, or None if it has none."""
    return classifier._optional_fit() if isinstance(classifier, Classifier) else None


def has_posterior(classifier: Any) -> bool:
    return (fit := find_fit(classifier)) is not None and fit.posterior.method != "point"


def with_fit(classifier: Any, fit: AnyFit) -> Any:
    """A copy of the classifier that predicts by another fit."""
    other = copy(classifier)
    other._set_fit(fit)
    return other


def with_fewer_draws(classifier: Any, most: int) -> Any:
    return with_fit(classifier, thinned(fit_of(classifier), most))


def unfitted_copy(classifier: Any, *, same_prior: bool = True) -> Any:
    """One of ours has the settings and the prior of its fit, whatever was set since.

    Without `same_prior`, whatever the setting `prior` left to the rows is left to them again.
    """
    if (fit := find_fit(classifier)) is None:
        return clone(classifier)
    if isinstance(classifier, OneVsRest):
        return OneVsRest(unfitted_copy(classifier.estimators_[0], same_prior=same_prior))
    settings = classifier._fit.settings  # without a later change of `missing`
    arguments = {**settings.arguments, **settings.subclass_arguments}
    if fit.posterior.method != "imported":
        arguments["method"] = "map" if fit.posterior.method == "point" else fit.posterior.method
    # A choice that was made by the rows' labels must be made again without those left out.
    prior = arguments.get("prior")
    is_chosen = prior == "auto" or (prior == "weak" and _judged_levels(fit.design.schema))
    # In the oldest files, the same setting may have meant another prior.
    if not is_chosen and (same_prior or fit.design.schema.ranges is None):
        arguments["prior"] = classifier.prior_
    # An order that came with the type of the labels holds for labels of any other type too.
    ranks = fit.model.state().get("class_ranks") if "order" in arguments else None
    if ranks is not None and arguments["order"] is None:
        arguments["order"] = fit.classes[ranks.argsort()].tolist()
    taken = {name: arguments[name] for name in classifier.get_params(deep=False).keys() & arguments}
    return clone(copy(classifier).set_params(**taken))


def _judged_levels(schema: Schema) -> bool:
    """Whether the default prior may have pooled or left out a column of many levels."""
    is_older = schema.ranges is None  # than that default
    sizes = [len(levels) for levels in schema.levels.values()]
    return not is_older and any(size == 0 or size > FEW_LEVELS for size in sizes)


def unwrapped(classifier: Any) -> Any:
    """The classifier that has the settings: itself, or the one that one-vs-rest wraps."""
    return getattr(classifier, "estimator", classifier)


def uncalibrated(classifier: Any) -> Any:
    """The classifier that has the fit: itself, or the one whose probabilities it mends."""
    while isinstance(classifier, Recalibrated):
        classifier = getattr(classifier, "classifier_", classifier.classifier)
    return classifier


def save(classifier: Any, path: PathLike, reading: Mapping[str, Any]) -> None:
    """As its own method does, but with how the command line read its rows."""
    if isinstance(classifier, Recalibrated):
        classifier._save(path, reading)
    else:
        archive.save(fit_of(classifier), path, reading)


def first_member(classifier: Any) -> Any:
    """The classifier that reads the rows: itself, or the first of one-vs-rest."""
    return getattr(classifier, "estimators_", [classifier])[0]


def methods_of(classifier: Any) -> tuple[str, ...]:
    return unwrapped(classifier)._methods


def takes_prior(classifier: Any, prior: Any) -> bool:
    own = unwrapped(classifier)
    return (
        prior in own._prior_names if isinstance(prior, str) else isinstance(prior, own._prior_types)
    )


def is_fitted(classifier: Any) -> bool:
    if isinstance(classifier, type) or not hasattr(classifier, "predict_proba"):
        raise InputError(
            f"{quote(classifier)} gives no probabilities. Give a classifier with predict_proba, "
            "such as LogisticRegression()."
        )
    try:
        check_is_fitted(classifier)
    except exceptions.NotFittedError:
        return False
    except TypeError:  # it has no fit, as a Stack has none
        return True
    return True
