"""The parts of a model file that only some classifiers have: a summary, or a user's model."""

import json
from collections.abc import Mapping
from dataclasses import fields, is_dataclass, replace
from typing import Any

import numpy as np

from bayesclf._data.lazy import Ranges
from bayesclf._data.moments import Moments
from bayesclf._data.schema import Schema
from bayesclf._data.summary import Summary
from bayesclf._errors import InputError, quote
from bayesclf._models.custom import DEFINED, Custom, CustomModel
from bayesclf._numerics import Array
from bayesclf._protocol import Parameters

_SUMMARY_ARRAYS = ("sizes", "many_valued", "log_factorials")


class OtherCodeError(InputError):
    """A file is whole, but the code of its user's model is absent or has changed."""


def dump_summary(summary: Summary) -> tuple[dict[str, Any], dict[str, Array]]:
    levels, types = [*summary.schema.levels.items()], [*summary.types.items()]
    arrays = {name: getattr(summary, name) for name in _SUMMARY_ARRAYS}
    arrays |= summary.ranges._asdict() | summary.moments._asdict()
    stored = {name: values for name, values in arrays.items() if values is not None}
    return {"levels": levels, "types": types, "pooled": summary.pooled}, stored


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
        **{name: arrays[name] for name in _SUMMARY_ARRAYS},
    )


def dump_custom(model: Custom) -> dict[str, Any]:
    definition, kind = model.definition, type(model.definition)
    names = (
        [field.name for field in fields(definition)]
        if is_dataclass(definition)
        else vars(definition)
    )
    settings = {name: getattr(definition, name) for name in names}
    for name, value in settings.items():
        try:
            settings[name] = json.loads(json.dumps(value, allow_nan=False, default=_scalar))
        except (TypeError, ValueError) as error:
            raise InputError(
                f"{kind.__name__}.{name} is {quote(value)}, which a model file cannot hold. Keep "
                "only finite numbers, text, and lists or dicts of those as attributes."
            ) from error
    variables = [[name, shape, model.dims[name]] for name, shape in model.shapes.items()]
    about = {"module": kind.__module__, "name": kind.__name__, "text": model.text}
    return about | {"settings": settings, "variables": variables}


def load_definition(stored: Mapping[str, Any]) -> CustomModel:
    module, name = stored["module"], stored["name"]
    # It may have moved from a notebook to a module; its scores show whether it is the same.
    alike = [kind for (_, own), kind in DEFINED.items() if own == name]
    if not alike:
        raise OtherCodeError(
            f"It holds the custom model {name}, from {module}. Define or import that class, and "
            "then load the file in Python. A model file never runs code of its own."
        )
    definition = object.__new__(DEFINED.get((module, name), alike[-1]))
    for setting, value in stored["settings"].items():
        object.__setattr__(definition, setting, value)
    return definition


def with_variables(model: Any, stored: Mapping[str, Any]) -> Custom:
    shapes = {name: tuple(shape) for name, shape, _ in stored["variables"]}
    dims = {name: tuple(dims) for name, _, dims in stored["variables"]}
    return replace(model, shapes=shapes, dims=dims, text=stored["text"])


def check_same_code(model: Any, draws: Parameters, probe: Array) -> None:
    try:
        same = np.allclose(model.probe(draws), probe, rtol=1e-8, atol=1e-10)
    except (AttributeError, LookupError, TypeError, ValueError):
        same = False
    if not same:
        raise OtherCodeError(
            f"{type(model.definition).__name__} no longer scores rows as it did when it was "
            "fitted. Restore its earlier code, or fit again."
        )


def _scalar(value: Any) -> Any:
    if not isinstance(value, np.generic):
        raise TypeError
    return value.item()
