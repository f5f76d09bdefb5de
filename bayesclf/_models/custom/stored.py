"""What a model file says of a user's model, whose code it does not hold."""

import json
from collections.abc import Mapping
from dataclasses import fields, is_dataclass, replace
from typing import Any

import numpy as np

from bayesclf._core.errors import InputError, quote
from bayesclf._core.numerics import Array
from bayesclf._inference.protocol import Parameters
from bayesclf._models.custom.model import DEFINED, Custom, CustomModel


class OtherCodeError(InputError):
    """A file is whole, but the code of its user's model is absent or has changed."""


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
    return about | {"settings": settings, "variables": variables, "labels": model.labels}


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
    return replace(
        model, shapes=shapes, dims=dims, text=stored["text"], labels=stored.get("labels", {})
    )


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
