"""Checking the rows and weights that the formulas are given."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from bayesclf._core.errors import InputError, named
from bayesclf._core.numerics import Array
from bayesclf._data.labels import align, is_default
from bayesclf._data.source import as_source, check_distinct
from bayesclf._data.targets import learn_classes, read_targets

BIAS = "bias"


class Weights(NamedTuple):
    """Values with the bias first, and any labels that came with them."""

    values: Array
    features: list[str] | None
    classes: list[Any] | None


@dataclass(frozen=True)
class LabelledRows:
    """Labelled rows of numbers."""

    phi: Array  # (row, 1 + feature)
    y: Array  # positions among the classes
    counts: Array
    classes: Array
    features: list[str]

    @classmethod
    def read(cls, X: Any, y: Any, sample_weight: Any = None, names: Any = None) -> "LabelledRows":
        frame = read_numbers(X, names)
        labels, counts = read_targets(X, y, sample_weight, frame.index)
        classes, codes = learn_classes(labels)
        phi = np.column_stack([np.ones(len(frame)), frame])
        return cls(phi, codes, counts, classes, list(frame.columns))

    @property
    def shape(self) -> tuple[int, ...]:
        """That of the weights: a vector for two classes, and a matrix for more."""
        return (len(self.classes), self.phi.shape[1])[len(self.classes) == 2 :]

    def arranged(self, weights: Weights) -> Array:
        """Their values, for these classes in their order."""
        values, full = weights.values, (len(self.classes), self.phi.shape[1])
        if values.shape not in (self.shape, full):
            raise InputError(
                f"The weights have shape {values.shape}. Give finite ones of shape {full}, bias "
                "first, or for two classes a single row."
            )
        if weights.classes is None:
            return values
        order = align(weights.classes, list(self.classes), "The table of weights")
        return values[order] if values.ndim == 2 else values * (1 if order[0] == 0 else -1)

    def labelled(self, weights: Array) -> Any:
        names = [BIAS, *self.features]
        if weights.ndim == 1:
            return pd.Series(weights, names)
        return pd.DataFrame(weights, pd.Index(self.classes, name="class"), names)


def read_numbers(X: Any, names: Sequence[str] | None = None) -> pd.DataFrame:
    """A table of finite numbers. Where both have names, its columns are those in `names`."""
    source = as_source(X)
    columns = np.arange(source.width)
    if names is not None and source.names is not None:
        check_distinct(source.names, tuple(names))
        if absent := [name for name in names if name not in source.names]:
            raise InputError(f"X lacks {named('column', absent)}. Add or rename it.")
        columns = np.array([source.names.index(name) for name in names], dtype=int)
    numeric = source.holds_numbers[columns].all() and not source.is_sparse
    if not (numeric and np.isfinite(x := source.numbers(columns)).all()):
        raise InputError("X has text, missing or infinite cells. Give a dense table of numbers.")
    own = [source.names[at] if source.names else f"x{at}" for at in columns]
    return pd.DataFrame(x, source.index, own)


def read_linear(weights: Any) -> Weights:
    features = classes = None
    if hasattr(weights, "fit"):
        if not (hasattr(weights, "coef_") and hasattr(weights, "intercept_")):
            raise InputError(
                f"This {type(weights).__name__} has no weights. Give numbers, bias first, or a "
                "fitted LDA or LogisticRegression."
            )
        coef, given = weights.coef_, list(getattr(weights, "feature_names_in_", ()))
        if getattr(weights, "formula", None):
            # This refuses a formula that bends the boundary, and its columns may be in any order.
            given = list(weights.boundary(*weights.classes_[:2]).linear.index)
        features, classes = given if len(given) == coef.shape[1] else None, list(weights.classes_)
        stacked = np.column_stack([weights.intercept_, coef])
        weights = stacked[0] if len(stacked) == 1 else stacked
    elif isinstance(weights, pd.Series | pd.DataFrame):
        if weights.ndim == 2 and not is_default(weights.index):
            classes = list(weights.index)
        if BIAS in (labels := [*map(str, weights.axes[-1])]):
            order = sorted(range(len(labels)), key=lambda at: at != labels.index(BIAS))
            weights = weights.take(order, axis=weights.ndim - 1)
            features = [labels[at] for at in order[1:]]
            features = None if features == [f"x{j}" for j in range(len(features))] else features
    values = finite(weights, "The weights")
    if values.ndim not in (1, 2) or values.shape[-1] < 2:
        raise InputError(
            f"The weights have shape {values.shape}. Give the bias, then one for each feature."
        )
    return Weights(values, features, classes)


def finite(values: Any, subject: str) -> Array:
    try:
        array = np.array(values, dtype=float)
    except (TypeError, ValueError) as error:
        raise InputError(f"{subject} are not an array of numbers. Give numbers only.") from error
    if not np.isfinite(array).all():
        raise InputError(f"{subject} include a missing or infinite value. Give finite ones.")
    return array
