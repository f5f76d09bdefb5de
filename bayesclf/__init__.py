"""Probabilistic classifiers as PyMC models, with Bayes decisions under unequal costs.

The public interface is the names in `__all__`, among them the modules `decision`, `plots`,
`priors`, `testing` and `theory`. Anything whose name starts with an underscore is private.
"""

import lazy_loader as _lazy_loader

from bayesclf._core import old_paths as _old_paths
from bayesclf._core.public_pickles import _new_instance as _new_instance

# The names are listed in __init__.pyi. Each is imported on first use, so that nothing waits for
# libraries that it does not need.
_import_name, _, __all__ = _lazy_loader.attach_stub(__name__, __file__)
_old_paths.install()


def __getattr__(name: str) -> object:
    if name == "__version__":
        from importlib.metadata import version

        return version("bayesclf")
    return _import_name(name)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__, "__version__"})
