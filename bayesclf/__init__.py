"""Probabilistic classifiers as PyMC models, with Bayes decisions under unequal costs.

The public interface is the names below and the modules `decision`, `plots`, `priors` and `theory`.
Anything whose name starts with an underscore is private.
"""

from importlib import import_module as _import_module
from importlib.metadata import version as _version
from typing import TYPE_CHECKING as _TYPE_CHECKING

from bayesclf import decision, priors, theory
from bayesclf._comparison.compare import compare
from bayesclf._comparison.stacking import Stack
from bayesclf._comparison.validation import out_of_sample
from bayesclf._errors import BayesclfError, BayesclfWarning
from bayesclf._estimators.discriminant import LDA, QDA
from bayesclf._estimators.logistic import LogisticRegression
from bayesclf._estimators.naive_bayes import NaiveBayes
from bayesclf._estimators.one_vs_rest import OneVsRest
from bayesclf._estimators.persistence import load
from bayesclf._loss import LossMatrix
from bayesclf._report.report import Report, report
from bayesclf._tables.reader import read_table
from bayesclf.decision import decide
from bayesclf.theory import cross_entropy

if _TYPE_CHECKING:
    from bayesclf import plots

__version__ = _version("bayesclf")

__all__ = [
    "LDA",
    "QDA",
    "BayesclfError",
    "BayesclfWarning",
    "LogisticRegression",
    "LossMatrix",
    "NaiveBayes",
    "OneVsRest",
    "Report",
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
    "theory",
]


def __getattr__(name: str) -> object:
    # Fitting and predicting must not pay for importing matplotlib.
    if name == "plots":
        return _import_module("bayesclf.plots")
    raise AttributeError(f"module 'bayesclf' has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
