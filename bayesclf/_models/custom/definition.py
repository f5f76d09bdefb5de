"""The class from which a user's model derives, and what a file says of it in place of its code."""

import json
from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import fields, is_dataclass
from typing import Any, ClassVar

import numpy as np

from bayesclf._core.errors import InputError, quote
from bayesclf._core.numerics import Array
from bayesclf._inference.protocol import Parameters

# By module and name. A file can only name one of these, so loading never imports anything.
DEFINED: dict[tuple[str, str], type["CustomModel"]] = {}


class CustomModel(ABC):
    """The base of a model of your own, which `CustomClassifier` fits.

    Write `build`, and if you like `log_scores`. Both see *inputs*: numeric columns centred and
    scaled to a standard deviation of 1, and then contrasts for the levels of text columns. Any
    attributes are the model's settings, which a file can hold if they are numbers, text, lists or
    dicts.

    Attributes
    ----------
    linear : (str, str), optional
        The variables that are an intercept and its slopes on the inputs, which are the slopes' dim
        "input" or else their last axis. They are then reported as `intercept` and `coef`, in the
        user's units.
    generative : bool
        Whether `build` observes x as well as y. The scores are then log p(x, k), and the class
        shares must be a variable named "class_prior".
    hierarchical : bool
        Whether some parameters are scales of others. NUTS then takes shorter steps, and more.
    """

    linear: ClassVar[tuple[str, str] | None] = None
    generative: ClassVar[bool] = False
    hierarchical: ClassVar[bool] = False

    def __init_subclass__(cls, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        DEFINED.pop(key := (cls.__module__, cls.__name__), None)
        DEFINED[key] = cls

    def __repr__(self) -> str:
        return f"{type(self).__name__}({', '.join(f'{k}={v!r}' for k, v in vars(self).items())})"

    @abstractmethod
    def build(self, x: Array, y: Array, classes: int) -> None:
        """Add priors and observed variables to the open PyMC model.

        x is (row, input), and y (row,) holds positions among the classes: in their order if they
        were given one, and otherwise sorted. The dims "row", "input" and "class" are there to use.
        Each observed variable must have the rows as its first axis.

        A row's class scores are its likelihood with y set to each class in turn, unless the model
        has a deterministic "log_scores": (row, class), or the log-odds (row,) of two classes.
        """

    def log_scores(self, draws: Parameters, x: Array) -> Array:
        """Optional: log p(k | x) as (draw, row, class) in NumPy, so that predicting needs no PyMC.

        A constant for each draw and row is free. `draws` has the model's variables by name, each
        with a first axis of draws.
        """
        raise NotImplementedError


class OtherCodeError(InputError):
    """A file is whole, but the code of its user's model is absent or has changed."""


def dump_definition(definition: CustomModel) -> dict[str, Any]:
    kind = type(definition)
    names = [f.name for f in fields(definition)] if is_dataclass(definition) else vars(definition)
    settings = {name: getattr(definition, name) for name in names}
    for name, value in settings.items():
        try:
            settings[name] = json.loads(json.dumps(value, allow_nan=False, default=_scalar))
        except (TypeError, ValueError) as error:
            raise InputError(
                f"{kind.__name__}.{name} is {quote(value)}, which a model file cannot hold. Keep "
                "only finite numbers, text, and lists or dicts of those as attributes."
            ) from error
    return {"module": kind.__module__, "name": kind.__name__, "settings": settings}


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


def _scalar(value: Any) -> Any:
    if not isinstance(value, np.generic):
        raise TypeError
    return value.item()
