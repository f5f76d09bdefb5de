"""A pickle holds a fit as the versioned state of a model file, so names nothing private."""

from collections.abc import Callable
from functools import wraps
from typing import Any

from bayesclf._data.schema import Schema
from bayesclf._data.streaming.sufficient_statistics import SufficientStatistics
from bayesclf._estimators import unversioned_pickles
from bayesclf._estimators.settings import defaults, public_class
from bayesclf._estimators.streaming import PendingRows
from bayesclf._inference.archive import from_archive, stores_draws, to_archive
from bayesclf._inference.fit import Fit, Settings
from bayesclf._io.model_file import Archive, check_version


def pickled(attributes: dict[str, Any]) -> dict[str, Any]:
    """A classifier's attributes, with its private ones as plain values."""
    state = {name: own for name, own in attributes.items() if name != "_cache"}
    if fit := state.pop("_fit", None):
        with_draws = fit.posterior.has_draws and stores_draws(fit)
        stored = to_archive(fit, with_draws=with_draws)._asdict()
        stored |= {"classes": fit.classes, "arguments": fit.settings.arguments}
        state["_stored_fit"] = stored | {"subclass_arguments": fit.settings.subclass_arguments}
    if pending := state.pop("_pending_rows", None):
        statistics = pending.statistics
        stored = {"schema": statistics.schema.state(), "classes": statistics.classes}
        state["_stored_rows"] = stored | {"summary": statistics.state(), "reason": pending.reason}
    return state


def restore(classifier: Any) -> None:
    """Undo `pickled` on the attributes that unpickling has set. A second call does nothing."""
    state = vars(classifier)
    unversioned_pickles.upgrade(state, public_class(classifier)._kind)
    for name, default in defaults(classifier).items():
        if not hasattr(classifier, name):  # an argument that is newer than the pickle
            state[name] = default
    if stored := state.pop("_stored_fit", None):
        state["_fit"] = _restored_fit(classifier, stored)
    if stored := state.pop("_stored_rows", None):
        schema, (metadata, arrays) = Schema.restore(stored["schema"]), stored["summary"]
        statistics = SufficientStatistics.restore(metadata, arrays, schema, stored["classes"])
        state["_pending_rows"] = PendingRows(statistics, stored["reason"])
    if "classes_" in state:
        state["_cache"] = {}


def followed_by_restore(set_state: Callable[[Any, Any], None]) -> Callable[[Any, Any], None]:
    """For the `__setstate__` of a user's subclass, which need not call ours."""

    @wraps(set_state)
    def both(classifier: Any, state: Any) -> None:
        set_state(classifier, state)
        restore(classifier)

    return both


def _restored_fit(classifier: Any, stored: dict[str, Any]) -> Fit:
    archive, public = Archive(stored["metadata"], stored["arrays"]), public_class(classifier)
    check_version("This pickle", archive.metadata["format_version"])
    # Older pickles of a subclass lack the arguments that it sets for itself.
    arguments = {name: getattr(classifier, name) for name in defaults(classifier)}
    given = stored["subclass_arguments"] | stored["arguments"]
    arguments |= {name: given.pop(name) for name in arguments if name in given}
    settings = Settings(type(classifier).__name__, public._kind, arguments, given)
    return from_archive(archive, 0, stored["classes"], settings, public._model_type)
