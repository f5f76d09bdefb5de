"""What a formula asks for. It knows the columns by position, and nothing of what they hold."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import TypeAlias

from bayesclf._core.errors import InputError

_SHOWN_ON_EACH_SIDE = 50


@dataclass(frozen=True)
class Place:
    """Some characters of a formula."""

    formula: str
    start: int
    stop: int

    @property
    def text(self) -> str:
        return self.formula[self.start : self.stop]

    @property
    def name(self) -> str:
        """The text without any back quotes round it."""
        return self.text[1:-1] if self.text.startswith("`") else self.text

    def error(self, message: str) -> InputError:
        """The message, and below it the formula with this place underlined."""
        before, after = self.formula[: self.start], self.formula[self.stop :]
        if len(before) > _SHOWN_ON_EACH_SIDE:
            before = f"...{before[-_SHOWN_ON_EACH_SIDE:]}"
        if len(after) > _SHOWN_ON_EACH_SIDE:
            after = f"{after[:_SHOWN_ON_EACH_SIDE]}..."
        marks = " " * len(before) + "^" * max(1, len(self.text))
        return InputError(f"{message}\n    {before}{self.text}{after}\n    {marks}")


@dataclass(frozen=True)
class Column:
    """A column, perhaps inside functions. Products are made of these."""

    position: int
    place: Place = field(compare=False)
    functions: tuple[str, ...] = ()  # of one number, innermost first
    basis: str = ""  # "poly" or "spline", which make several features of the result
    size: int = 0  # the degree, or the degrees of freedom
    knots: tuple[float, ...] = ()
    is_categorical: bool = False  # whether it is written as C(x)

    @property
    def is_bare(self) -> bool:
        return not (self.functions or self.basis)

    @property
    def is_from_dot(self) -> bool:
        return self.place.text == "."


@dataclass(frozen=True)
class Interaction:
    """a:b, or with one column a main effect."""

    columns: tuple[Column, ...] = field(compare=False)
    unordered: frozenset[Column]

    @classmethod
    def of(cls, *columns: Column) -> "Interaction":
        return cls(tuple(dict.fromkeys(columns)), frozenset(columns))


@dataclass(frozen=True)
class Curve:
    """s(x) or s(x, z)."""

    columns: tuple[Column, ...]


@dataclass(frozen=True)
class Known:
    """offset(x)."""

    columns: tuple[Column]


@dataclass(frozen=True)
class Group:
    """(1 + x | g)."""

    has_intercept: bool
    slopes: tuple[Interaction, ...]
    grouping: Interaction

    @property
    def columns(self) -> tuple[Column, ...]:
        """Those of the slopes."""
        return tuple(column for slope in self.slopes for column in slope.columns)


Part: TypeAlias = Interaction | Curve | Known | Group


@dataclass(frozen=True)
class Formula:
    parts: tuple[Part, ...]
    target: Place | None  # the name before any "~"

    @property
    def predictors(self) -> Iterator[Column]:
        """Each use of a column, other than to name a group."""
        return (column for part in self.parts for column in part.columns)

    @property
    def groupings(self) -> Iterator[Column]:
        groups = (part for part in self.parts if isinstance(part, Group))
        return (column for group in groups for column in group.grouping.columns)

    @property
    def used(self) -> set[int]:
        return {column.position for column in (*self.predictors, *self.groupings)}

    @property
    def categorical(self) -> set[int]:
        """The columns that are to have levels even if they hold numbers."""
        declared = (column for column in self.predictors if column.is_categorical)
        return {column.position for column in (*declared, *self.groupings)}
