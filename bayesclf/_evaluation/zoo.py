"""The classifiers by name, and the method that suits each on a given table."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

import pandas as pd
from sklearn.base import clone

from bayesclf._core.errors import BayesclfError, quietly
from bayesclf._core.names import MODELS
from bayesclf._estimators.access import fit_of, methods_of, takes_prior, unwrapped
from bayesclf._estimators.loading import KINDS
from bayesclf._estimators.one_vs_rest import OneVsRest
from bayesclf._inference.posterior import parameter_count

IMPUTING = {"logistic", "one-vs-rest"}
# Within these, a fit takes about half a minute at most.
_NUTS_PARAMETERS, _NUTS_WORK = 100, 40_000  # the second is for rows x classes^2
_LAPLACE_PARAMETERS, _LAPLACE_ROWS = 250, 2_000
# A gap under 4 nats is too small for its standard error to be trusted.
_LEAST_GAP, _STANDARD_ERRORS = 4, 2


def default_models(classes: int) -> list[str]:
    """With two classes, one-vs-rest is logistic regression again."""
    return [name for name in MODELS if name != "one-vs-rest" or classes > 2]


def report_models(classes: int, method: str) -> list[str]:
    """A report tries the additive model too, unless that lacks the method."""
    has_method = method in ("auto", *methods_of(new_classifier("additive")))
    return [*default_models(classes), "additive"] if has_method else default_models(classes)


def new_classifier(name: str, **settings: Any) -> Any:
    if name == "one-vs-rest":
        return OneVsRest(new_classifier("logistic", **settings))
    classifier = KINDS[name](**settings)
    if imputes(classifier) and "missing" not in settings:
        classifier.set_params(missing="impute")
    return classifier


def imputes(classifier: Any) -> bool:
    """Whether it must fill in missing cells, since it cannot integrate them out."""
    return hasattr(unwrapped(classifier), "missing")


def method_of(classifier: Any) -> str:
    return unwrapped(classifier).method


def fit_by_name(
    name: str,
    X: pd.DataFrame,
    y: pd.Series,
    method: str,
    *,
    nuts: bool = False,
    sample_weight: Any = None,
    prior: Any = None,
    **settings: Any,
) -> tuple[Any, str | None]:
    """The fitted classifier, and what to say of it if it is not quite as asked.

    The method "auto" is the exact posterior or else Laplace's; with `nuts`, a small logistic
    regression is sampled instead. The additive classifier stays at its mode. A model that cannot
    take the `prior` keeps its own.
    """
    notes = []
    if prior is not None and takes_prior(new_classifier(name), prior):
        settings["prior"] = prior
    elif prior is not None:
        notes.append("keeps its default prior, since it cannot take the one that is given.")

    def fit(method: str) -> Any:
        return new_classifier(name, method=method, **settings).fit(X, y, sample_weight)

    classifier, note = _fit_auto(name, fit, len(X), nuts) if method == "auto" else (fit(method), "")
    return classifier, " It ".join(filter(None, [*notes, note])) or None


def _fit_auto(name: str, fit: Callable[[str], Any], rows: int, nuts: bool) -> tuple[Any, str]:
    # This fit gives the warnings about the data, and is what remains if there is no posterior.
    point = fit("map")
    if name == "additive":
        # Its pairs and scales are learnt from the labels, which only whole refits leave out.
        return point, ""
    method = "laplace" if name in IMPUTING else "exact"
    if nuts and name == "logistic":
        small = rows * len(point.classes_) ** 2 <= _NUTS_WORK
        if small and parameter_count(fit_of(point).model) <= _NUTS_PARAMETERS:
            method = "mcmc"
    with suppress(BayesclfError), quietly():
        posterior = fit(method)
        if method != "laplace" or posterior.diagnose().ok:
            return posterior, ""
    why = "needs complete rows" if method == "exact" else "is not reliable here"
    return point, f"uses map, as {method} {why}. For its posterior, use the method mcmc."


def posterior_of_winner(point: Any, X: pd.DataFrame, y: pd.Series, sample_weight: Any) -> Any:
    """The posterior of a model that "auto" left at its mode, if that is quick and reliable.

    It is too slow to cross-validate, but worth having for the one model that will be used.
    """
    if len(X) > _LAPLACE_ROWS or parameter_count(fit_of(point).model) > _LAPLACE_PARAMETERS:
        return None
    with suppress(BayesclfError), quietly():
        posterior = clone(point).set_params(method="laplace").fit(X, y, sample_weight)
        return posterior if posterior.diagnose().ok else None
    return None


def tied_with_best(table: pd.DataFrame) -> list[Any]:
    """The models of a comparison that its rows cannot tell from the first."""
    gap = -table["elpd_diff"]
    return list(table.index[(gap < _LEAST_GAP) | (gap < _STANDARD_ERRORS * table["diff_se"])][1:])
