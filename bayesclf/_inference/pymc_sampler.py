"""NUTS by `pm.sample`, for settings that our own call to nutpie does not take."""

from collections.abc import Mapping
from copy import deepcopy
from inspect import signature
from typing import Any

import pymc as pm

from bayesclf._core.errors import InputError, did_you_mean, quote
from bayesclf._data.rows import Rows
from bayesclf._inference.posterior import Posterior
from bayesclf._inference.protocol import Model
from bayesclf._inference.trace import Trace, read_parameters

# pm.sample passes these on to the sampler, so its signature does not show them.
_OF_THE_SAMPLER = ("target_accept", "max_treedepth", "nuts")


def sample(
    model: Model,
    rows: Rows,
    shape: tuple[int, int],
    seed: int,
    progress: bool,
    options: Mapping[str, Any],
) -> Posterior:
    known = [*signature(pm.sample).parameters, *_OF_THE_SAMPLER]
    for name in options:
        if name not in known:  # some back ends would drop it without a word
            raise InputError(
                f"sample_kwargs has {quote(name)}, which pm.sample does not take."
                + did_you_mean(name, known)
            )
    # The fit runs its own checks.
    defaults = {"progressbar": progress, "compute_convergence_checks": False}
    # A copy, since pm.sample adds to the dicts that it is given.
    arguments = defaults | deepcopy(dict(options))
    try:
        found = pm.sample(
            draws=shape[1], chains=shape[0], random_seed=seed, model=model.build(rows), **arguments
        )
    except ImportError as error:
        raise InputError(
            f"sample_kwargs asks for a back end that is not installed ({error}). Install it, or "
            "leave it out."
        ) from error
    except (TypeError, ValueError) as error:
        raise InputError(f"pm.sample failed with these sample_kwargs: {error}") from error
    trace = Trace.read(found)
    if trace.shape != shape:
        # PyMC swallows Ctrl-C and returns what it has, which must not pass for a posterior.
        raise KeyboardInterrupt
    return Posterior(read_parameters(model, trace), trace.statistics)
