"""From a formula's text to its parts, by Wilkinson and Rogers' algebra of terms."""

import re
from collections.abc import Iterable
from functools import lru_cache

from formulaic.parser.types import ASTNode, Token

from bayesclf._core.errors import quote
from bayesclf._data.formula.calls import column_named, read_call
from bayesclf._data.formula.parts import Column, Formula, Group, Interaction, Part, Place
from bayesclf._data.formula.syntax import NOT_PYTHON, Node, operands, place_of, syntax_tree

_MOST_PRODUCTS = 20_000
_KEEPS_INTERCEPT = (
    "The formula removes the intercept, which every model here has. Leave that out; to compare "
    "the levels of a category, read each coefficient against the first level."
)


@lru_cache(maxsize=32)
def parse(text: str, names: tuple[str, ...]) -> Formula:
    """For a table with these columns."""
    tree, target = syntax_tree(re.sub(r"[\t\r\n]", " ", text)), None
    if _symbol(tree) == "~":
        *left, tree = operands(tree)
        target = _target(left[0]) if left else None
    positions = {name: position for position, name in enumerate(names)}
    of_target = positions.get(target.name) if target else None

    # What "." stands for depends on the rest, which a first reading finds.
    first = _Expansion(positions, [])
    first.formula(tree, target)
    others = [at for at in range(len(names)) if at not in first.taken and at != of_target]
    formula = _Expansion(positions, others).formula(tree, target)
    for column in (*formula.predictors, *formula.groupings):
        if column.position == of_target:
            raise column.place.error(
                f"The formula uses its target, {quote(names[column.position])}, as a term too. "
                "Leave that out."
            )
    return formula


class _Expansion:
    def __init__(self, positions: dict[str, int], dot: list[int]) -> None:
        self.positions, self.dot = positions, dot
        # The columns that "." leaves out, since a second, straight term would spoil the first
        self.taken: set[int] = set()

    def formula(self, tree: Node, target: Place | None) -> Formula:
        parts, removal = self._sum(tree)
        if removal:
            raise removal.error(_KEEPS_INTERCEPT)
        return Formula(tuple(parts), target)

    def _sum(self, node: Node) -> tuple[list[Part], Place | None]:
        """The parts, and the place at which the intercept is removed, if it is."""
        parts: dict[Part, None] = {}
        removal = None
        for sign, summand in _summands(node):
            if _number(summand) in ("0", "1"):
                is_kept = (sign == "+") == (_number(summand) == "1")
                removal = None if is_kept else place_of(summand)
            else:
                self._add(parts, sign, summand)
        return [*parts], removal

    def _add(self, parts: dict[Part, None], sign: str, node: Node) -> None:
        for part in self._parts(node):
            if sign == "+":
                parts.setdefault(part)
            else:
                parts.pop(part, None)

    def _parts(self, node: Node) -> list[Part]:
        if isinstance(node, Token):
            return self._leaf(node)
        symbol = _symbol(node)
        if symbol in ("+", "-"):
            parts: dict[Part, None] = {}
            for sign, summand in _summands(node):
                self._add(parts, sign, summand)
            return [*parts]
        left, right = operands(node)
        if symbol == "|":
            return [*self._groups(left, right)]
        if symbol == "^":
            return [*self._power(left, right)]
        first, second = self._interactions(left), self._interactions(right)
        if symbol == ":":
            return [*_products(first, second, node)]
        if symbol == "*":
            return [*_distinct(first, second, _products(first, second, node))]
        whole = Interaction.of(*(column for term in first for column in term.columns))
        return [*_distinct(first, _products([whole], second, node))]

    def _leaf(self, token: Token) -> list[Part]:
        place = place_of(token)
        if token.kind is Token.Kind.NAME:
            return [Interaction.of(column_named(place, self.positions))]
        if token.kind is Token.Kind.PYTHON:
            part = read_call(place, self.positions)
            for column in part.columns:
                if not isinstance(part, Interaction) or column.basis or column.is_categorical:
                    self.taken.add(column.position)
            return [part]
        if token.token == ".":
            return [Interaction.of(Column(position, place)) for position in self.dot]
        if token.token[0] in "'\"":
            raise place.error("A formula quotes a column's name with `back quotes`.")
        raise place.error(
            f"A formula's only numbers are 1 and 0, for an intercept, in a sum. {NOT_PYTHON} For "
            "a column of that name, use `back quotes`."
        )

    def _interactions(self, node: Node) -> list[Interaction]:
        return _only_interactions(self._parts(node), node)

    def _power(self, base: Node, exponent: Node) -> list[Interaction]:
        terms, digits = self._interactions(base), _number(exponent)
        if not (digits.isdecimal() and float(digits) >= 1):
            raise place_of(exponent).error("After ^, a formula needs a whole number, 1 or more.")
        if len(terms) == 1 and isinstance(base, Token) and _number(base) != ".":
            raise place_of(base).error(
                "In a formula, ^ crosses the terms of a sum, and squares nothing. For a square, "
                "write poly(x, 2)."
            )
        crossed = terms
        for _ in range(int(min(float(digits), len(terms))) - 1):
            crossed = _distinct(crossed, _products(crossed, terms, base))
        return crossed

    def _groups(self, left: Node, right: Node) -> list[Group]:
        parts, removal = self._sum(left)
        slopes = tuple(_only_interactions(parts, left))
        if removal and not slopes:
            raise removal.error("This group term has neither an intercept nor a slope. Add one.")
        groupings = self._interactions(right)
        for column in (column for term in groupings for column in term.columns):
            if not column.is_bare or column.is_from_dot:
                raise column.place.error("After |, a formula needs the names of columns.")
            self.taken.add(column.position)
        return [Group(not removal, slopes, grouping) for grouping in groupings]


def _only_interactions(parts: list[Part], node: Node) -> list[Interaction]:
    terms = [part for part in parts if isinstance(part, Interaction)]
    if len(terms) < len(parts):
        raise place_of(node).error(
            "s(), offset() and group terms can only be added to a formula. For a curve that "
            "depends on another column, write s(x, z), or z * spline(x, 4)."
        )
    return terms


def _products(first: list[Interaction], second: list[Interaction], node: Node) -> list[Interaction]:
    if len(first) * len(second) > _MOST_PRODUCTS:
        raise place_of(node).error(
            f"The formula makes more than {_MOST_PRODUCTS:,} products here. Cross fewer columns, "
            "or let AdditiveClassifier choose the pairs."
        )
    return _distinct(Interaction.of(*a.columns, *b.columns) for a in first for b in second)


def _distinct(*terms: Iterable[Interaction]) -> list[Interaction]:
    return [*dict.fromkeys(term for own in terms for term in own)]


def _summands(node: Node) -> list[tuple[str, Node]]:
    """Each with its sign. A loop, since a sum may be longer than recursion could follow."""
    summands = []
    while (sign := _symbol(node)) in ("+", "-"):
        *rest, last = operands(node)
        summands.append((sign, last))
        if not rest:
            return summands[::-1]
        node = rest[0]
    return [("+", node), *summands[::-1]]


def _target(node: Node) -> Place:
    if not (isinstance(node, Token) and node.kind is Token.Kind.NAME):
        raise place_of(node).error(
            "Before ~, a formula takes only the target's name. The labels themselves are y."
        )
    return place_of(node)


def _symbol(node: Node) -> str:
    return node.operator.symbol if isinstance(node, ASTNode) else ""


def _number(node: Node) -> str:
    """Its text, if it is a literal."""
    return node.token if isinstance(node, Token) and node.kind is Token.Kind.VALUE else ""
