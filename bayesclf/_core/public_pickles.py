"""Pickling an object by the public name of its class, so that the class may move."""

from importlib import import_module
from pkgutil import resolve_name
from typing import Any


def _new_instance(public_name: str) -> Any:
    return object.__new__(resolve_name(public_name))


# Pickles hold this name, so `bayesclf._new_instance` must stay for good.
_new_instance.__module__ = "bayesclf"


def reduce_by_public_name(self: Any, protocol: Any) -> Any:
    """Serves as `__reduce_ex__`. A user's own subclass is pickled as usual."""
    name = type(self).__name__
    for module in ("bayesclf", "bayesclf.priors"):
        if getattr(import_module(module), name, None) is type(self):
            return _new_instance, (f"{module}:{name}",), self.__getstate__()
    return object.__reduce_ex__(self, protocol)
