"""The user's settings for NUTS, and which of two samplers they call for."""

import json
from collections.abc import Mapping
from typing import Any

import numpy as np

from bayesclf._core.errors import InputError, check_count, check_share, quote

# Our own call to nutpie takes these. Any other sends the model to pm.sample.
_DIRECT = {"tune", "target_accept", "max_treedepth", "cores"}
_OWN_ARGUMENTS = {"draws": "draws", "chains": "chains", "random_seed": "random_state"}
# These would change the model, the sampler's kind or the form of its result.
_NOT_FOR_A_FIT = ("model", "step", "trace", "var_names", "return_inferencedata")
_WAY_ROUND = "Call pm.sample on pymc_model(X, y), and pass its result to with_posterior."


def check_sample_kwargs(given: Any) -> None:
    if given is None:
        return
    if not (isinstance(given, Mapping) and all(isinstance(name, str) for name in given)):
        raise InputError(
            f"sample_kwargs={quote(given)} cannot be used. Give a dict of pm.sample's arguments, "
            'such as {"target_accept": 0.95}.'
        )
    for name, value in given.items():
        if name in _OWN_ARGUMENTS:
            raise InputError(
                f"sample_kwargs has {quote(name)}. Give it to the classifier itself, as "
                f"{_OWN_ARGUMENTS[name]}={quote(value)}."
            )
        if name in _NOT_FOR_A_FIT:
            raise InputError(f"sample_kwargs cannot have {quote(name)}. {_WAY_ROUND}")
        if name == "target_accept":
            check_share(name, value)
        elif name in _DIRECT:
            check_count(name, value)
    try:
        as_json(given)
    except (TypeError, ValueError) as error:
        raise InputError(
            "sample_kwargs is saved with the model, so may hold only numbers, text, and lists or "
            f"dicts of those. {_WAY_ROUND}"
        ) from error


def as_json(given: Mapping[str, Any]) -> dict[str, Any]:
    return json.loads(json.dumps(dict(given), allow_nan=False, default=_number))


def needs_pymc_sampler(options: Mapping[str, Any]) -> bool:
    return not options.keys() <= _DIRECT


def _number(value: Any) -> Any:
    if not isinstance(value, np.number | np.bool_):
        raise TypeError
    return value.item()
