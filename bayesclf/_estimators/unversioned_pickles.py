"""Pickles from before they were versioned, which hold the attributes of private objects.

`_core.old_paths` gives pickle a plain object in place of each class that is gone.
"""

from dataclasses import fields
from typing import Any

import numpy as np

from bayesclf._core.old_paths import Attributes
from bayesclf._data.streaming.sufficient_statistics import SufficientStatistics
from bayesclf._inference.archive import dump_prior, member_arrays

_OF_A_FIT = ("_model", "_posterior", "_shares", "_fingerprint", "_settings")
_STATISTICS = fields(SufficientStatistics)  # which had the same names


def upgrade(state: dict[str, Any], kind: str) -> None:
    """Change such attributes of a classifier into those of today's pickles."""
    statistics, reason = None, None
    if isinstance(state.get("_summary"), Attributes):
        old = state.pop("_summary")
        statistics = SufficientStatistics(*(getattr(old, f.name) for f in _STATISTICS))
        reason = state.pop("_lacking", None)
    if "estimators_" in state and "_shares" in state:
        state["_class_proportions"] = state.pop("_shares")
    elif isinstance(state.get("_posterior"), Attributes):
        stored = _archive(state, kind, statistics)
        stored["classes"] = statistics.classes if statistics else state["classes_"]
        state["_stored_fit"] = stored | {"arguments": state["_settings"], "subclass_arguments": {}}
        for name in _OF_A_FIT:
            state.pop(name, None)
    elif statistics:
        stored = {"schema": statistics.schema.state(), "classes": statistics.classes}
        state["_stored_rows"] = stored | {"summary": statistics.state(), "reason": reason}


def _archive(old: dict[str, Any], kind: str, statistics: Any) -> dict[str, Any]:
    """The metadata and arrays of format 3, from the attributes of the model and posterior."""
    model, posterior, coding = vars(old["_model"]), vars(old["_posterior"]), old["_model"].coding
    metadata = {"format_version": 3, "model": kind, "schema": coding.schema.state()}
    metadata["prior"] = dump_prior(model.get("prior"))
    state = {"coded_columns": coding.columns, "centre": coding.centre, "scale": coding.scale}
    state |= {"shares": old["_shares"], "fingerprint": old.get("_fingerprint")}
    state |= {name: model.get(name) for name in ("spread", "shared", "smoothing", "poisson_mean")}
    state |= {name: model.get(f"given_{name}") for name in ("alpha", "guess")}
    state |= {f"{family}_columns": own for family, own in model.get("columns", {}).items()}
    if kind == "robust":
        state["df"] = model["df"] or 0.0
    if kind == "multilevel":
        state["grouping"] = [model[name] for name in ("column", "group_scale", "group_sd", "fixed")]
    if kind == "custom":
        variables = [[name, shape, model["dims"][name]] for name, shape in model["shapes"].items()]
        metadata["custom"] = {"text": model["text"], "labels": model["labels"]}
        metadata["custom"]["variables"] = variables
    parts = {"draws": posterior.get("parameters", {}), "stats": posterior["statistics"]}
    if "conjugate" in posterior:
        state["sample"] = [*posterior["_shape"], posterior["seed"]]
        parts["tally"] = posterior["conjugate"].tallies
    if statistics:
        metadata["summary"], parts["summary"] = statistics.state()
    parts["state"] = {name: np.asarray(own) for name, own in state.items() if own is not None}
    return {"metadata": metadata, "arrays": member_arrays(0, parts)}
