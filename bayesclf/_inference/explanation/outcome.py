"""Which odds the user means by `positive` and `negative`."""

from typing import Any, NamedTuple

import numpy as np

from bayesclf._core.errors import InputError, did_you_mean, listing, quote
from bayesclf._core.numerics import Array
from bayesclf._data.labels import label_to_str, locate
from bayesclf._inference.explanation.protocol import Contrast
from bayesclf._inference.fit import AnyFit


class Outcome(NamedTuple):
    member: int  # of the fit, whose own classes the contrast is between
    contrast: Contrast
    name: str  # which reads well after "the odds of"


def named_outcome(fit: AnyFit, positive: Any, negative: Any) -> Outcome | None:
    """None if there are several classes without an order, and the user names none."""
    first = _position("positive", positive, fit.classes)
    second = _position("negative", negative, fit.classes)
    if first is not None and first == second:
        raise InputError(f"positive and negative are both {quote(positive)}. Name two classes.")
    if len(fit.classes) == 2:
        if first is None:
            first = 1 if second is None else 1 - second
        return outcome_of(fit, first, 1 - first)
    ranks = class_ranks(fit)
    if second is not None and (len(fit.members) > 1 or ranks is not None):
        others = "the rest" if ranks is None else "those below it"
        raise InputError(
            f"This model gives the odds of a class against {others}, not against one other. "
            "Leave out negative."
        )
    if first is None and ranks is not None:
        first = int(ranks.argmax())
    if first is None and second is not None:
        raise InputError(f"Name a positive class too: one of {listing(fit.classes)}.")
    return None if first is None else outcome_of(fit, first, second)


def required_outcome(fit: AnyFit, positive: Any, negative: Any) -> Outcome:
    if (outcome := named_outcome(fit, positive, negative)) is None:
        raise InputError(
            f"With {len(fit.classes)} classes, say whose odds you mean: give positive= one of "
            f"{listing(fit.classes)}."
        )
    return outcome


def outcome_of(fit: AnyFit, positive: int, negative: int | None) -> Outcome:
    """For the classes at these positions. Without a negative one, it is against all the others."""
    size, name = len(fit.classes), label_to_str(fit.classes[positive])
    if len(fit.members) > 1:
        return Outcome(positive, Contrast(np.array([-1.0, 1.0])), f"{name} against the rest")
    is_positive = np.arange(size) == positive
    if negative is not None:
        is_negative = np.arange(size) == negative
        if size > 2:
            name += f" against {label_to_str(fit.classes[negative])}"
        return Outcome(0, _between(is_positive, is_negative), name)
    if (ranks := class_ranks(fit)) is None:
        return Outcome(0, _between(is_positive, ~is_positive), f"{name} against the others")
    if 0 < ranks[positive] < size - 1:
        is_positive, name = ranks >= ranks[positive], f"{name} or higher"
    return Outcome(0, _between(is_positive, ~is_positive)._replace(is_pooled=True), name)


def class_ranks(fit: AnyFit) -> Array | None:
    """Each class's place in the order, if one cumulative link covers them all."""
    order = getattr(fit.members[0].model, "order", None)
    return order.ranks if order and len(fit.members) == 1 else None


def _between(is_positive: Array, is_negative: Array) -> Contrast:
    return Contrast(is_positive / is_positive.sum() - is_negative / is_negative.sum())


def _position(argument: str, label: Any, classes: Array) -> int | None:
    if label is None:
        return None
    if (position := locate([label], classes)[0]) < 0:
        raise InputError(
            f"{argument}={quote(label)} is not a class. Use one of {listing(classes)}."
            + did_you_mean(label, classes)
        )
    return position
