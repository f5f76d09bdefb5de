"""Probabilistic classifiers as PyMC models, with Bayes decisions under unequal costs.

The public interface is the names below and the modules `decision`, `plots`, `priors`, `testing` and
`theory`. Anything whose name starts with an underscore is private.
"""

from importlib import import_module as _import_module
from typing import TYPE_CHECKING as _TYPE_CHECKING

if _TYPE_CHECKING:
    from bayesclf import decision, plots, priors, testing, theory
    from bayesclf._comparison.compare import compare
    from bayesclf._comparison.stacking import Stack
    from bayesclf._comparison.validation import out_of_sample
    from bayesclf._errors import BayesclfError, BayesclfWarning
    from bayesclf._estimators.custom import CustomClassifier
    from bayesclf._estimators.discriminant import LDA, QDA
    from bayesclf._estimators.logistic import LogisticRegression
    from bayesclf._estimators.multilevel import MultilevelLogisticRegression
    from bayesclf._estimators.naive_bayes import NaiveBayes
    from bayesclf._estimators.one_vs_rest import OneVsRest
    from bayesclf._estimators.persistence import load
    from bayesclf._estimators.robust import RobustDiscriminant
    from bayesclf._loss import LossMatrix
    from bayesclf._models.custom import CustomModel
    from bayesclf._report.report import Report, report
    from bayesclf._tables.reader import read_table
    from bayesclf.decision import decide
    from bayesclf.theory import cross_entropy

    __version__: str

__all__ = [
    "LDA",
    "QDA",
    "BayesclfError",
    "BayesclfWarning",
    "CustomClassifier",
    "CustomModel",
    "LogisticRegression",
    "LossMatrix",
    "MultilevelLogisticRegression",
    "NaiveBayes",
    "OneVsRest",
    "Report",
    "RobustDiscriminant",
    "Stack",
    "compare",
    "cross_entropy",
    "decide",
    "decision",
    "load",
    "out_of_sample",
    "plots",
    "priors",
    "read_table",
    "report",
    "testing",
    "theory",
]

# Each name is imported on first use, so that nothing waits for libraries that it does not need.
_HOMES = {
    "compare": "_comparison.compare",
    "Stack": "_comparison.stacking",
    "out_of_sample": "_comparison.validation",
    "BayesclfError": "_errors",
    "BayesclfWarning": "_errors",
    "LDA": "_estimators.discriminant",
    "QDA": "_estimators.discriminant",
    "LogisticRegression": "_estimators.logistic",
    "NaiveBayes": "_estimators.naive_bayes",
    "OneVsRest": "_estimators.one_vs_rest",
    "RobustDiscriminant": "_estimators.robust",
    "MultilevelLogisticRegression": "_estimators.multilevel",
    "CustomClassifier": "_estimators.custom",
    "CustomModel": "_models.custom",
    "load": "_estimators.persistence",
    "LossMatrix": "_loss",
    "Report": "_report.report",
    "report": "_report.report",
    "read_table": "_tables.reader",
    "decide": "decision",
    "cross_entropy": "theory",
}


def __getattr__(name: str) -> object:
    if name == "__version__":
        return _import_module("importlib.metadata").version("bayesclf")
    if name in _HOMES:
        globals()[name] = getattr(_import_module(f"bayesclf.{_HOMES[name]}"), name)
        return globals()[name]
    if name in __all__:
        return _import_module(f"bayesclf.{name}")
    raise AttributeError(f"module 'bayesclf' has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__, "__version__"})
