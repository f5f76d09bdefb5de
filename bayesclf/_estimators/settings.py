"""The settings that the classifiers share: their checks, and their part of the docstrings."""

from collections.abc import Mapping
from functools import cache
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
from bayesclf._inference.fit import Settings
from bayesclf._inference.sample_kwargs import check_sample_kwargs

_METHODS = {
    "mle": "the maximum-likelihood estimate, which is the mode under a flat prior",
    "map": "the posterior mode, a fast point estimate",
    "laplace": "draws from the Laplace approximation, corrected by importance resampling",
    "exact": "the conjugate posterior, in closed form",
    "mcmc": "draws by the No-U-Turn Sampler (NUTS)",
}
_PRIORS = {
    "weak": "a proper, weakly informative prior that is scaled to the data",
    "flat": "an improper, uniform prior",
    "auto": "a prior whose strength is learnt from the data",
}
_PRIOR = """prior : str or an object from `bayesclf.priors`, default="weak"
    One of the objects {}, or a name:

{}
"""
_SETTINGS = """method : str, default="map"
    How to fit the model. Credible intervals need a method that gives a posterior, rather than a
    point estimate.

{}
{}engine : {{"auto", "pymc"}}, default="auto"
    "pymc" computes everything from `pymc_model` itself, with a term for each row. "auto" takes
    faster routes to the same answer, such as a closed form or Newton's method.
draws : int, default=1000
    The number of posterior draws in each chain.
chains : int, default=4
    The number of chains. Methods that run no chains arrange their draws in the same shape.
random_state : int or NumPy generator, optional
    Makes the draws reproducible.
progress : bool, default=True
    Whether long work shows a progress bar in a terminal or notebook.
sample_kwargs : dict, optional
    Arguments of `pm.sample` for "mcmc", such as `target_accept`, `tune` or `nuts_sampler`."""
_ATTRIBUTES = """idata_ : InferenceData or DataTree
    The posterior draws, for ArviZ. A point estimate is one draw.
prior_ : object from `bayesclf.priors`, or "flat"
    The prior that the fit used. `prior_summary` spells it out.
classes_ : ndarray of shape (n_classes,)
    The sorted class labels, in the order of the columns of `predict_proba`.
n_features_in_ : int
    The number of columns seen in `fit`.
feature_names_in_ : ndarray of shape (n_features_in_,)
    Their names, if `X` had any."""


def docstring_with_settings(kind: Any) -> str:
    """The class's docstring, with `{settings}` and `{attributes}` filled in."""
    methods = "\n".join(f'    - "{name}": {_METHODS[name]}' for name in kind._methods)
    priors = "\n".join(f'    - "{name}": {_PRIORS[name]}' for name in kind._prior_names)
    if priors:
        priors = _PRIOR.format(", ".join(f"`{own.__name__}`" for own in kind._prior_types), priors)
    # Python 3.13 strips a docstring's margin and earlier versions keep it, so strip it for all.
    text = cleandoc(kind.__doc__).replace("{settings}", _SETTINGS.format(methods, priors))
    return text.replace("{attributes}", _ATTRIBUTES)


def public_class(classifier: Any) -> Any:
    """The class of ours that this is, or that a user has derived it from."""
    bases = type(classifier).__mro__
    return next(base for base in bases if base.__module__.startswith("bayesclf."))


def defaults(classifier: Any) -> dict[str, Any]:
    """The arguments of its public class."""
    return _defaults(public_class(classifier))


def current_settings(classifier: Any) -> Settings:
    ours = {name: getattr(classifier, name, own) for name, own in defaults(classifier).items()}
    # A mapping is copied, since the user may change it later.
    ours |= {name: dict(own) for name, own in ours.items() if isinstance(own, Mapping)}
    public, others = public_class(classifier), {}
    if type(classifier) is not public:
        given = classifier.get_params(deep=False)
        others = {name: own for name, own in given.items() if name not in ours}
    return Settings(type(classifier).__name__, public._kind, ours, others)


def check_common_settings(classifier: Any) -> None:
    check_option("method", classifier.method, classifier._methods)
    check_count("draws", classifier.draws)
    check_count("chains", classifier.chains)
    check_random_state(classifier.random_state)
    check_sample_kwargs(getattr(classifier, "sample_kwargs", None))
    if classifier._prior_types:
        check_option("engine", classifier.engine, ("auto", "pymc"))
        _check_prior(classifier)
    if "missing" in defaults(classifier):
        policies = getattr(classifier, "_missing_policies", ("error", "impute"))
        check_option("missing", classifier.missing, policies)


@cache
def _defaults(public: type) -> dict[str, Any]:
    return {name: own.default for name, own in sorted(signature(public).parameters.items())}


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
