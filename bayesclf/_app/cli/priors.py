"""From `--prior` to a classifier's setting."""

from collections.abc import Sequence
from typing import Any

import click

from bayesclf import priors
from bayesclf._core.names import PRIORS
from bayesclf._estimators.access import takes_prior
from bayesclf._evaluation import zoo

_KINDS = {
    "normal": priors.Normal,
    "student-t": priors.StudentT,
    "laplace": priors.Laplace,
    "lasso": priors.Laplace,
    "horseshoe": priors.Horseshoe,
    "jeffreys": priors.Jeffreys,
    "firth": priors.Jeffreys,
}


def prior_setting(name: str | None, models: Sequence[str], method: str) -> dict[str, Any]:
    """Nothing if no prior is named. One that none of the models takes is refused."""
    if name is None:
        return {}
    if not any(takes(model, name) for model in models):
        usable = [other for other in PRIORS if any(takes(model, other) for model in models)]
        remedy = f"Use one of {', '.join(usable)}." if usable else "Leave it out."
        raise click.UsageError(f"--model {', '.join(models)} cannot use --prior {name}. {remedy}")
    if name == "horseshoe" and method != "mcmc":
        raise click.UsageError("--prior horseshoe has no useful mode. Add --method mcmc.")
    return {"prior": _prior(name)}


def takes(model: str, name: str) -> bool:
    return takes_prior(zoo.new_classifier(model), _prior(name))


def _prior(name: str) -> Any:
    return _KINDS[name]() if name in _KINDS else name
