"""Handing sample weights to any library's classifier, however deep in pipelines it lies."""

from contextlib import suppress
from inspect import Parameter, signature
from typing import Any

from sklearn import config_context, get_config
from sklearn.exceptions import UnsetMetadataPassedError
from sklearn.utils.metadata_routing import MetadataRequest, get_routing_for_object

from bayesclf._core.errors import InputError, quote
from bayesclf._core.numerics import Array


def fit_weighted(classifier: Any, X: Any, y: Any, weights: Array | None) -> Any:
    """Fit a copy that is ours to change. Under metadata routing, its steps' requests hold."""
    if weights is None:
        return classifier.fit(X, y)
    last, prefix = _last_step(classifier)
    parameters = signature(last.fit).parameters
    takes_any = any(own.kind is Parameter.VAR_KEYWORD for own in parameters.values())
    if not (takes_any or "sample_weight" in parameters):
        raise InputError(f"{quote(last)} takes no sample_weight. Repeat the rows instead.")
    if get_config()["enable_metadata_routing"]:
        _request_weights(last)
        if get_routing_for_object(classifier).consumes("fit", ["sample_weight"]):
            # If some step has not said whether it wants them, they go as they do without routing.
            with suppress(UnsetMetadataPassedError):
                return classifier.fit(X, y, sample_weight=weights)
    with config_context(enable_metadata_routing=False):
        return classifier.fit(X, y, **{f"{prefix}sample_weight": weights})


def _last_step(classifier: Any) -> tuple[Any, str]:
    """The classifier within any pipelines and searches, and the prefix of its arguments."""
    # These load much of scikit-learn and SciPy, which a plain fit does without.
    from sklearn.model_selection import GridSearchCV, RandomizedSearchCV
    from sklearn.pipeline import Pipeline

    if isinstance(classifier, GridSearchCV | RandomizedSearchCV):
        return _last_step(classifier.estimator)
    if not isinstance(classifier, Pipeline):
        return classifier, ""
    name, step = classifier.steps[-1]
    last, prefix = _last_step(step)
    return last, f"{name}__{prefix}"


def _request_weights(step: Any) -> None:
    """Unless the user has said otherwise. A search also hands them to `score`."""
    routing = get_routing_for_object(step)
    if not isinstance(routing, MetadataRequest):
        return
    for method in ("fit", "score"):
        if getattr(routing, method).requests.get("sample_weight", False) is None:
            getattr(step, f"set_{method}_request")(sample_weight=True)
