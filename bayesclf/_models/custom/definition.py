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
    """The base class for a PyMC model of your own, which `CustomClassifier` fits.

    Subclass it and write `build`, and optionally `log_scores`. Both are given the *inputs* rather
    than the raw table: first the numeric columns, centred and scaled to a standard deviation of 1,
    and then contrasts for the levels of text columns.

    Any instance attributes are the model's settings. A model file can hold them if they are
    numbers, text, lists or dicts. `bayesclf.testing.check_model` tests a new model, and
    docs/how-to/custom-model.md is a guide to writing one.

    Attributes
    ----------
    linear : (str, str), optional
        The names of the variables that are an intercept and its slopes. The inputs must run along
        the slopes' dimension "input", or else their last axis. The two are then reported as
        `intercept` and `coef`, in the units of the original columns.
    generative : bool, default=False
        Whether `build` observes x as well as y. The class scores are then log p(x, k), and the
        class proportions must be a variable named "class_prior".
    hierarchical : bool, default=False
        Whether some parameters are the scales of others. NUTS then takes more and shorter steps.

    Examples
    --------
    Probit regression, with its slope reported in the units of the data:

    >>> import pymc as pm
    >>> import bayesclf as bc
    >>> class Probit(bc.CustomModel):
    ...     linear = ("bias", "weights")
    ...
    ...     def build(self, x, y, classes):
    ...         bias = pm.Normal("bias", 0, 3)
    ...         weights = pm.Normal("weights", 0, 1.5, dims="input")
    ...         p = pm.math.invprobit(bias + x @ weights)
    ...         pm.Bernoulli("y", p=p, observed=y)
    >>> X, y = [[10], [20], [30], [40], [50], [60]], [0, 0, 1, 0, 1, 1]
    >>> bc.CustomClassifier(Probit()).fit(X, y).params_["coef"].values.round(3)
    array([0.058])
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
        """Add the priors and the observed variables to the PyMC model that is open.

        The dimensions "row", "input" and "class" are already defined. Each observed variable must
        have the rows as its first axis.

        By default, a row's class scores are its log-likelihood with y set to each class in turn. To
        give them directly, add a `pm.Deterministic` named "log_scores", of shape (n_rows,
        n_classes), or of shape (n_rows,) for the log-odds of two classes.

        Parameters
        ----------
        x : array of shape (n_rows, n_inputs)
            The standardised inputs.
        y : array of shape (n_rows,)
            Each row's class, as its position: in the order of the classes if they were given one,
            and otherwise in sorted order.
        classes : int
            The number of classes.
        """

    def log_scores(self, draws: Parameters, x: Array) -> Array:
        """Compute the class scores in NumPy, so that predicting builds no PyMC graph.

        Writing this method is optional.

        Parameters
        ----------
        draws : mapping
            The model's variables by name, each an array whose first axis is the draws.
        x : ndarray of shape (n_rows, n_inputs)
            The standardised inputs.

        Returns
        -------
        ndarray of shape (n_draws, n_rows, n_classes)
            log p(k | x), up to any constant for each draw and row. For a generative model it is log
            p(x, k).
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
