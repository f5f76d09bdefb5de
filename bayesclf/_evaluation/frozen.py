"""Parts of a classifier that ignore a refit, so may have seen the rows that a fold holds out."""

from collections.abc import Iterator, Mapping
from typing import Any

from sklearn.base import clone

from bayesclf._core.errors import InputError, warn


def check_not_frozen(classifier: Any) -> None:
    """A frozen transformer often comes from other data, so gets only a warning."""
    for part in _frozen_parts(classifier):
        name = type(getattr(part, "estimator", part)).__name__
        if hasattr(part, "predict_proba") or not hasattr(part, "transform"):
            raise InputError(
                f"Its {name} is frozen, so cannot be refitted without the rows that it is to "
                "predict. Give it without FrozenEstimator, or score it on rows that it has not "
                "seen, with held_out=True."
            )
        warn(
            f"The step {name} is frozen, so is not refitted in each fold. If it was fitted to "
            "these rows, the scores are optimistic; give it without FrozenEstimator."
        )


def _frozen_parts(part: Any) -> Iterator[Any]:
    if isinstance(part, Mapping):
        yield from _frozen_parts([*part.values()])
    elif isinstance(part, list | tuple):
        for each in part:
            yield from _frozen_parts(each)
    elif hasattr(part, "get_params") and not isinstance(part, type):
        # This is how FrozenEstimator works, and so do the classes that people wrote before it.
        if hasattr(part, "fit") and clone(part) is part:
            yield part
        else:
            yield from _frozen_parts(part.get_params(deep=False))
