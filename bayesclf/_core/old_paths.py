"""The private modules that unversioned pickles name, and which have since moved or gone."""

import sys
from functools import partial
from importlib import import_module
from types import ModuleType
from typing import Any

_MOVED = {"_diagnostics": "_inference.diagnostics", "_errors": "_core.errors"}
# Here a public class is found by its name, and any other becomes `Attributes`.
_GONE = """
    _comparison.stacking _data.coding _data.summary _estimators.discriminant _loss _posterior
    _report.report _models.coefficient_priors _models.conjugate _models.conjugate_counts
    _models.conjugate_normal _models.custom _models.families _models.gaussian _models.horseshoe
    _models.jeffreys _models.logistic _models.multilevel _models.naive_bayes _models.named_normal
    _models.robust _models.student_t
"""
_FUNCTIONS = {
    "_comparison.compare": "compare",
    "_comparison.validation": "out_of_sample",
    "_estimators.persistence": "load",
    "_report.report": "report",
    "_tables.reader": "read_table",
}


class Attributes:
    """Holds an old object's attributes, for `_estimators.unversioned_pickles` to read."""

    def factors(self) -> None:
        """Exact posteriors held these three methods of their models."""

    cells = occurrences = factors


def install() -> None:
    """Let pickle find a class by its old path. None is imported until it asks."""
    for old in {*_MOVED, *_GONE.split(), *_FUNCTIONS}:
        try:
            module = import_module(f"bayesclf.{old}")  # a package that has since taken the name
        except ModuleNotFoundError:
            module = sys.modules[f"bayesclf.{old}"] = ModuleType(f"bayesclf.{old}")
        vars(module)["__getattr__"] = partial(_find, old)


def _find(old: str, name: str) -> Any:
    if not (name[0].isupper() or name == _FUNCTIONS.get(old)):
        raise AttributeError(f"module 'bayesclf.{old}' has no attribute {name!r}")
    if old in _MOVED:
        return getattr(import_module(f"bayesclf.{_MOVED[old]}"), name)
    return getattr(import_module("bayesclf"), name, Attributes)
