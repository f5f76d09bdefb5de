"""Warnings that test rows were given for training rows, or the other way round."""

from collections.abc import Mapping
from typing import Any

from bayesclf._core.errors import named, warn
from bayesclf._estimators.access import has_posterior, is_fitted, unwrapped
from bayesclf._estimators.recalibrated import Recalibrated
from bayesclf._evaluation.cross_validation import extra_columns
from bayesclf._evaluation.fitted_rows import has_seen, was_fitted_to
from bayesclf._evaluation.inputs import Data
from bayesclf._evaluation.wrappers import parts_of


def warn_of_seen_rows(classifiers: Mapping[str, Any], data: Data) -> None:
    """For held-out rows. The keys are how a sentence would name each classifier."""
    for subject, classifier in classifiers.items():
        if has_seen(classifier, data):
            warn(
                f"{subject} was fitted to these very rows, so its scores are optimistic. Leave out "
                "held_out=True to cross-validate on them, or give rows that it has not seen."
            )


def warn_of_refits(classifiers: Mapping[str, Any], data: Data, *, has_splits: bool) -> None:
    """For rows on which the classifiers, as the user gave them, have been cross-validated."""
    for subject, classifier in classifiers.items():
        if has_posterior(classifier) and not has_splits:
            continue  # it has refused any rows but its own
        if caution := _caution(classifier, data, has_splits):
            warn(f"{subject} {caution}")


def _caution(classifier: Any, data: Data, has_splits: bool) -> str | None:
    if not (is_fitted(classifier) or has_splits):
        return None  # its fit to all the rows has given any warning
    originals = [part.classifier for part in parts_of(classifier) if isinstance(part, Recalibrated)]
    if any(was_fitted_to(original, data) for original in originals):
        return (
            "recalibrates a classifier that was fitted to these rows. Only the correction is "
            "refitted, so the scores are optimistic. Give rows that the original has not seen."
        )
    if not is_fitted(classifier):
        return None
    if was_fitted_to(classifier, data) is False:
        return (
            "was fitted to other rows or weights than these. That fit was not scored: copies were "
            "refitted to parts of these rows. To score it on test rows, use compare(..., "
            "held_out=True) or bayesclf.validate; to cross-validate, give it unfitted."
        )
    takes_every_column = not (
        has_splits
        or isinstance(classifier, Recalibrated)
        or getattr(unwrapped(classifier), "formula", None)
    )
    if takes_every_column and (extra := extra_columns(classifier, data)):
        return (
            f"was fitted without {named('column', extra)}, but its copies were refitted with every "
            "column of X. Give only its own columns; or give cv, which keeps to those."
        )
    return None
