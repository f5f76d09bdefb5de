"""The statistics that let a saved classifier go on with `partial_fit`."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from bayesclf._core.numerics import Array
from bayesclf._data.lazy import Ranges
from bayesclf._data.moments import Moments
from bayesclf._data.schema import Schema
from bayesclf._data.streaming.sufficient_statistics import Summary

_SUMMARY_ARRAYS = ("sizes", "many_valued", "log_factorials")


def dump_summary(summary: Summary) -> tuple[dict[str, Any], dict[str, Array]]:
    levels, types = [*summary.schema.levels.items()], [*summary.types.items()]
    arrays = {name: getattr(summary, name) for name in _SUMMARY_ARRAYS}
    arrays |= summary.ranges._asdict() | summary.moments._asdict()
    stored = {name: values for name, values in arrays.items() if values is not None}
    return {
        "levels": levels,
        "types": types,
        "pooled": summary.pooled,
        "closed": summary.closed,
    }, stored


def load_summary(
    metadata: Mapping[str, Any], arrays: Mapping[str, Array], schema: Schema, classes: Array
) -> Summary:
    return Summary(
        replace(schema, levels={column: tuple(levels) for column, levels in metadata["levels"]}),
        {c: kind if isinstance(kind, str) else tuple(kind) for c, kind in metadata["types"]},
        classes,
        ranges=Ranges(**{name: arrays[name] for name in Ranges._fields}),
        moments=Moments(**{name: arrays[name] for name in Moments._fields if name in arrays}),
        pooled=metadata["pooled"],
        closed=metadata["closed"],
        **{name: arrays[name] for name in _SUMMARY_ARRAYS},
    )
