"""Where classes lay when pickles still named private modules."""

import sys
from functools import partial
from importlib import import_module
from types import ModuleType
from typing import Any

_MOVED = {
    "_comparison.stacking": "_evaluation.stacking",
    "_data.summary": "_data.streaming.sufficient_statistics",
    "_diagnostics": "_inference.diagnostics",
    "_loss": "decision",
    "_models.coefficient_priors": "_models.logistic.priors.normal",
    "_models.conjugate": "_models.shared.conjugate",
    "_models.conjugate_counts": "_models.naive_bayes.conjugate_counts",
    "_models.conjugate_normal": "_models.shared.conjugate_normal",
    "_models.custom": "_models.custom.model",
    "_models.families": "_models.naive_bayes.families",
    "_models.gaussian": "_models.gaussian.model",
    "_models.horseshoe": "_models.logistic.priors.horseshoe",
    "_models.jeffreys": "_models.logistic.priors.jeffreys",
    "_models.logistic": "_models.logistic.model",
    "_models.multilevel": "_models.logistic.multilevel",
    "_models.naive_bayes": "_models.naive_bayes.model",
    "_models.named_normal": "_models.logistic.priors.named_normal",
    "_models.robust": "_models.robust.model",
    "_models.student_t": "_models.logistic.priors.student_t",
    "_posterior": "_inference.posterior",
}


def install() -> None:
    """Let pickle find a class by its old path. No class is imported until it asks."""
    for old, new in _MOVED.items():
        path = f"bayesclf.{old}"
        try:
            module = import_module(path)  # a package that has since taken the name
        except ModuleNotFoundError:
            module = sys.modules[path] = ModuleType(path)
        vars(module)["__getattr__"] = partial(_find, f"bayesclf.{new}")


def _find(module: str, name: str) -> Any:
    if not name[0].isupper():
        raise AttributeError(name)
    return getattr(import_module(module), name)
