"""The settings that the classifiers share: their checks, and their part of the docstrings."""

from collections.abc import Mapping
from inspect import cleandoc, signature
from typing import Any

from bayesclf._core.errors import (
    InputError,
    check_count,
    check_option,
    check_random_state,
    listing,
    quote,
)

_METHODS = {
    "mle": "the maximum-likelihood estimate, which is the mode under a flat prior",
    "map": "the posterior mode",
    "laplace": "draws from Laplace's approximation, corrected by importance resampling",
    "exact": "the conjugate posterior",
    "mcmc": "draws by NUTS",
}
_PRIORS = {
    "weak": "proper, and scaled to the data",
    "flat": "improper",
    "auto": "of the strength that leave-one-out prefers",
}
_SETTINGS = """method : str
{}
prior : str, or an object from `bayesclf.priors`
{}
engine : {{"auto", "pymc"}}
    "pymc" works on `pymc_model` itself, row by row; "auto" takes equivalent shortcuts.
draws, chains : int
    Draws in each chain, and chains. Methods without chains arrange theirs in the same shape.
random_state : int or NumPy generator, optional
    Makes the draws reproducible.
progress : bool
    Whether "mcmc" shows a progress bar in a terminal or notebook."""


def docstring_with_settings(kind: Any) -> str:
    methods = "\n".join(f'    - "{name}": {_METHODS[name]}' for name in kind._methods)
    priors = "\n".join(f'    - "{name}": {_PRIORS[name]}' for name in kind._prior_names)
    # Python 3.13 strips a docstring's margin and earlier versions keep it, so strip it for all.
    return cleandoc(kind.__doc__).replace("{settings}", _SETTINGS.format(methods, priors))


def defaults(classifier: Any) -> dict[str, Any]:
    """The arguments of the public class that this is, or that a user has derived it from."""
    public = next(kind for kind in type(classifier).__mro__ if "_kind" in vars(kind))
    return {name: argument.default for name, argument in signature(public).parameters.items()}


def current_arguments(classifier: Any) -> dict[str, Any]:
    given = {name: getattr(classifier, name) for name in sorted(defaults(classifier))}
    # A mapping is copied, since the user may change it later.
    return given | {name: dict(own) for name, own in given.items() if isinstance(own, Mapping)}


def check_common_settings(classifier: Any) -> None:
    check_option("method", classifier.method, classifier._methods)
    check_count("draws", classifier.draws)
    check_count("chains", classifier.chains)
    check_random_state(classifier.random_state)
    if classifier._prior_types:
        check_option("engine", classifier.engine, ("auto", "pymc"))
        _check_prior(classifier)
    if hasattr(classifier, "missing"):
        check_option("missing", classifier.missing, ("error", "impute"))


def _check_prior(classifier: Any) -> None:
    prior, names, types = classifier.prior, classifier._prior_names, classifier._prior_types
    if isinstance(prior, str):
        check_option("prior", prior, names)
    elif not isinstance(prior, types):
        kinds = ", ".join(f"bayesclf.priors.{kind.__name__}(...)" for kind in types)
        raise InputError(
            f"{type(classifier).__name__} cannot use prior={quote(prior)}. "
            f"Give one of {listing(names)}, {kinds}."
        )
    if classifier.method == "mle" and prior not in ("weak", "flat"):
        raise InputError('method="mle" would ignore the prior that is given. Use method="map".')
