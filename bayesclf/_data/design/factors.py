"""What a `Product` multiplies: a number, its polynomials, its spline, dummies, or being missing.

Each gives the features that the user sees, as R's function of that name would.
"""

from abc import abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Self

import numpy as np

from bayesclf._core.numerics import Array
from bayesclf._data.design.term import Encoder, Term
from bayesclf._data.design.variable import Variable
from bayesclf._data.lazy import Ranges

_UNSET = partial(np.empty, 0)
# Features are kept within this, so that sums of them cannot overflow.
_LARGEST = 1e200


@dataclass(frozen=True)
class Factor(Term):
    """Its standardised features are (features - origin) @ mixing."""

    variables: tuple[Variable]
    mean: Array = field(default_factory=_UNSET, kw_only=True)  # which fills in a missing cell
    origin: Array = field(default_factory=_UNSET, kw_only=True)  # the mean, or zeros
    mixing: Array = field(default_factory=_UNSET, kw_only=True)

    @classmethod
    def of(cls, variable: Variable, *others: object) -> Self:
        """Still to be standardised."""
        return cls(variable.schema, variable.columns, (variable,), *others)

    @property
    def variable(self) -> Variable:
        return self.variables[0]

    @property
    def label(self) -> str:
        return self.variable.label

    @property
    def features(self) -> list[str]:
        return [self.label]

    @property
    def width(self) -> int:
        return self.mixing.shape[1]

    @abstractmethod
    def at(self, values: Array) -> Array:
        """Its features (value, feature) at some values of the variable; NaN if one is missing."""

    def imputed(self, block: Array) -> Array:
        """Its features, from some rows of the table."""
        features = self.at(self.variable.values(block))
        return np.where(np.isnan(features), self.mean, features)

    def encoder(self, ranges: Ranges) -> Encoder:
        return lambda block: (self.imputed(block) - self.origin) @ self.mixing


class Number(Factor):
    kind = "number"

    def at(self, values: Array) -> Array:
        return values[:, None]


class IsMissing(Factor):
    kind = "is_missing"

    @property
    def label(self) -> str:
        return f"missing({self.variable.label})"

    def at(self, values: Array) -> Array:
        return self.variable.is_empty(values)[:, None].astype(float)


@dataclass(frozen=True)
class Dummies(Factor):
    first: int  # the first level that has one: 1, or 0 if no level is a reference

    kind = "dummies"

    @property
    def features(self) -> list[str]:
        return self.schema.level_names(self.variable.column)[self.first :]

    def at(self, values: Array) -> Array:
        levels = np.arange(self.first, len(self.schema.levels[self.variable.column]))
        return np.where(np.isnan(values)[:, None], np.nan, values[:, None] == levels)


@dataclass(frozen=True)
class Polynomial(Factor):
    """Orthogonal polynomials, each with a sum of squares of 1 over the training rows.

    With z = (x - middle) / radius and p[0] = 1, those with a mean square of 1 are
    p[k + 1] = ((z - shifts[k]) p[k] - norms[k - 1] p[k - 1]) / norms[k].
    """

    middle: float
    radius: float
    shifts: Array  # (degree,)
    norms: Array  # (degree,)
    weight: float  # of the training rows

    kind = "polynomial"

    @property
    def label(self) -> str:
        return f"poly({self.variable.label}, {len(self.norms)})"

    @property
    def features(self) -> list[str]:
        return _numbered(self.label, len(self.norms))

    def at(self, values: Array) -> Array:
        farthest = _LARGEST ** (1 / len(self.norms))
        z = np.clip((values - self.middle) / self.radius, -farthest, farthest)
        polynomials, below = [np.ones(len(z))], np.zeros(len(z))
        for shift, norm in zip(self.shifts, self.norms, strict=True):
            last = polynomials[-1]
            polynomials.append(((z - shift) * last - below) / norm)
            below = norm * last
        return np.column_stack(polynomials[1:]) / np.sqrt(self.weight)


@dataclass(frozen=True)
class Spline(Factor):
    """Natural cubic splines: B-splines, combined so as to be straight beyond the end knots."""

    knots: Array  # rising, with the two at the ends
    df: int  # as the formula gives it, or 0 if that gives the knots

    kind = "spline"

    @property
    def label(self) -> str:
        size = f", {self.df}" if self.df else ""
        return f"spline({self.variable.label}{size})"

    @property
    def features(self) -> list[str]:
        return _numbered(self.label, len(self.knots) - 1)

    def at(self, values: Array) -> Array:
        z = np.clip(self._on_unit_interval(values), -_LARGEST, _LARGEST)
        inside = np.clip(z, 0.0, 1.0)
        slopes = self._splines([0.0, 1.0], nu=1)[(z > 1).astype(int)]
        return self._splines(inside) + (z - inside)[:, None] * slopes

    @cached_property
    def _splines(self) -> Callable[..., Array]:
        from scipy.interpolate import BSpline  # which only formulas need

        knots = np.pad(self._on_unit_interval(self.knots), 3, mode="edge")
        # The intercept stands in for the first B-spline.
        others = np.eye(len(knots) - 4)[:, 1:]
        bends_at_ends = BSpline(knots, others, 3)([0.0, 1.0], nu=2)
        straight = np.linalg.qr(bends_at_ends.T, mode="complete")[0][:, 2:]
        return BSpline(knots, others @ straight, 3)

    def _on_unit_interval(self, values: Array) -> Array:
        return (values - self.knots[0]) / (self.knots[-1] - self.knots[0])


def _numbered(label: str, count: int) -> list[str]:
    return [f"{label}[{number + 1}]" for number in range(count)]
