"""Parts of a classifier that ignore a refit, so may have seen the rows that a fold holds out."""

from typing import Any

from bayesclf._core.errors import InputError, warn
from bayesclf._evaluation.wrappers import is_frozen, parts_of


def check_not_frozen(classifier: Any) -> None:
    """A frozen transformer often comes from other data, so gets only a warning."""
    for part in filter(is_frozen, parts_of(classifier)):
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
