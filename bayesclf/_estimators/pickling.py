"""A pickle holds a fit as the versioned state of a model file, so names nothing private."""

from typing import Any

from bayesclf._data.schema import Schema
from bayesclf._data.streaming.sufficient_statistics import SufficientStatistics
from bayesclf._estimators import unversioned_pickles
from bayesclf._estimators.settings import defaults
from bayesclf._inference.archive import from_archive, to_archive
from bayesclf._inference.fit import Settings
from bayesclf._io.model_file import Archive, check_version


def pickled(attributes: dict[str, Any]) -> dict[str, Any]:
    """A classifier's attributes, with its private ones as plain values."""
    state = {name: own for name, own in attributes.items() if name != "_cache"}
    if fit := state.get("_fit"):
        archive = to_archive(fit, with_draws=fit.posterior.has_draws)
        state["_fit"] = archive._asdict() | {"arguments": fit.settings.arguments}
    if state.get("_pending"):
        statistics, settings, reason = state["_pending"]
        state["_pending"] = unversioned_pickles.pending(statistics, settings.arguments, reason)
    return state


def restore(classifier: Any, state: dict[str, Any]) -> None:
    if unversioned_pickles.ATTRIBUTES & state.keys():
        state = unversioned_pickles.upgraded(state, classifier._kind)
    # An argument that is newer than the pickle takes its default.
    state = defaults(classifier) | state

    def settings(stored: dict[str, Any]) -> Settings:
        arguments = defaults(classifier) | stored["arguments"]
        return Settings(type(classifier).__name__, classifier._kind, arguments)

    if stored := state.get("_fit"):
        archive = Archive(stored["metadata"], stored["arrays"])
        check_version("This pickle", archive.metadata["format_version"])
        classes, model_type = state["classes_"], classifier._model_type
        state["_fit"] = from_archive(archive, 0, classes, settings(stored), model_type)
    if stored := state.get("_pending"):
        schema, (metadata, arrays) = Schema.restore(stored["schema"]), stored["summary"]
        statistics = SufficientStatistics.restore(metadata, arrays, schema, stored["classes"])
        state["_pending"] = statistics, settings(stored), stored["reason"]
    vars(classifier).update(state)
    if "classes_" in state:
        classifier._cache = {}
