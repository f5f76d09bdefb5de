"""The order of the classes, from a setting or from the labels themselves."""

from typing import Any

import numpy as np

from bayesclf._core.errors import InputError
from bayesclf._core.numerics import Array
from bayesclf._data.labels import locate
from bayesclf._data.training import TrainingData


def class_ranks(training: TrainingData, order: Any) -> Array:
    """Each class's place in the order, from 0."""
    if order is not None:
        return np.argsort(np.argsort(locate(training.classes, np.array(order, object))))
    if training.classes.dtype.kind in "biuf":
        return np.arange(len(training.classes))
    raise InputError("The classes are text, which has no order. Give order=[...].")
