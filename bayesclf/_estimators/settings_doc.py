"""The part of the classifiers' docstrings that they share."""

from collections.abc import Sequence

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


def with_settings(docstring: str, methods: Sequence[str], priors: Sequence[str]) -> str:
    def options(names: Sequence[str], meanings: dict[str, str]) -> str:
        return "\n".join(f'        - "{name}": {meanings[name]}' for name in names)

    settings = _SETTINGS.format(options(methods, _METHODS), options(priors, _PRIORS))
    return docstring.replace("{settings}", settings)
