"""Pickles from before they were versioned, which hold the attributes of private objects.

`_core.old_paths` gives pickle a plain object in place of each class that is gone.
"""

from dataclasses import fields
from typing import Any

import numpy as np

from bayesclf._data.streaming.sufficient_statistics import SufficientStatistics
from bayesclf._inference.archive import dump_prior, member_arrays

ATTRIBUTES = {"_model", "_posterior", "_shares", "_fingerprint", "_settings"}
ATTRIBUTES |= {"_summary", "_lacking"}  # of `partial_fit`


def upgraded(old: dict[str, Any], kind: str) -> dict[str, Any]:
    """As `pickling.pickled` would have written a classifier with these attributes."""
    state = {name: own for name, own in old.items() if name not in ATTRIBUTES}
    arguments = old.get("_settings") or {"families": old.get("families")}
    arguments = {name: own for name, own in arguments.items() if name in old}
    statistics = None
    if summary := old.get("_summary"):
        given = (getattr(summary, field.name) for field in fields(SufficientStatistics))
        statistics = SufficientStatistics(*given)
    if "estimators_" in old:
        state["_class_proportions"] = old["_shares"]
    elif "_model" in old:
        state["_fit"] = _archive(old, kind, statistics) | {"arguments": arguments}
    elif statistics:
        state["_pending"] = pending(statistics, arguments, old["_lacking"])
    return state


def pending(statistics: SufficientStatistics, arguments: Any, reason: str) -> dict[str, Any]:
    """The rows of `partial_fit` that give no fit yet, as plain values."""
    rows = {"schema": statistics.schema.state(), "classes": statistics.classes}
    return rows | {"summary": statistics.state(), "arguments": arguments, "reason": reason}


def _archive(old: dict[str, Any], kind: str, statistics: Any) -> dict[str, Any]:
    """In format 3."""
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
