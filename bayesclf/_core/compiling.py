"""Compiling by Numba. Only work that repays its import may import this."""

from collections.abc import Callable
from typing import Any

import numba


def compiler(*fastmath: str) -> Callable[[Callable[..., Any]], Any]:
    """A decorator, for functions that let go of Python's lock and are cached where they can be."""
    options = {"nogil": True, "error_model": "numpy", "fastmath": {*fastmath}}

    def compiled(function: Callable[..., Any]) -> Any:
        try:
            return numba.njit(function, cache=True, **options)
        except RuntimeError:  # there is no folder in which it may keep a cache
            return numba.njit(function, **options)

    return compiled
