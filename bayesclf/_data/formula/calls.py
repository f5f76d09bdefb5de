"""The functions of a formula, such as log(x) and spline(x, knots=[1, 2, 4]).

Python's parser splits a call into its arguments. Nothing is evaluated: a call is read only if it
has the shape of one in the closed vocabulary here.
"""

import ast
import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from itertools import pairwise
from math import isfinite

from bayesclf._core.errors import InputError, did_you_mean, listing, quote
from bayesclf._data.formula.parts import Column, Curve, Interaction, Known, Part, Place
from bayesclf._data.formula.syntax import NOT_PYTHON

_OF_ONE_NUMBER = ("log", "log1p", "sqrt")
_USAGE = {
    **{name: f"{name}(x)" for name in _OF_ONE_NUMBER},
    "poly": "poly(x, 2)",
    "spline": "spline(x, 4) or spline(x, knots=[20, 35, 60])",
    "s": "s(x) or s(x, z)",
    "C": "C(x)",
    "offset": "offset(x)",
}
_KNOWN_ELSEWHERE = {"ns": "spline", "bs": "spline", "te": "s", "factor": "C", "as.factor": "C"}
_MOST_DEGREE, _MOST_KNOTS = 20, 100
_NAME = re.compile(r"`[^`]*`|(?<![\w.])(?:[^\W\d]|\.(?!\d))[\w.]*")
_FOREIGN = re.compile(r"[^\w .,=()\[\]+-]", re.ASCII)


def column_named(place: Place, positions: Mapping[str, int]) -> Column:
    name = place.name
    if name not in positions:
        raise place.error(
            f"The formula names the column {quote(name)}, which X lacks."
            + (did_you_mean(name, positions) or f" Use one of {listing(positions)}.")
        )
    return Column(positions[name], place)


def read_call(place: Place, positions: Mapping[str, int]) -> Part:
    # Python takes neither `a b`, crl.tot nor class for a name. Masking them keeps every position.
    masked = _NAME.sub(lambda name: "_" * len(name.group()), place.text)
    if not re.match(r"_+\(", masked):
        raise place.error(NOT_PYTHON)
    reader = _Reader(place, positions)
    reader.check_function(replace(place, stop=place.start + masked.index("(")))
    if foreign := _FOREIGN.search(masked):
        at = place.start + foreign.start()
        raise replace(place, start=at, stop=at + 1).error(NOT_PYTHON)
    try:
        call = ast.parse(masked, mode="eval").body
    except (SyntaxError, RecursionError, MemoryError):
        raise place.error(
            "The formula has a call that cannot be read. Put commas between its arguments, and "
            "a name that has spaces or signs in `back quotes`."
        ) from None
    return reader.part(call)


@dataclass(frozen=True)
class _Reader:
    whole: Place
    positions: Mapping[str, int]

    def check_function(self, place: Place) -> None:
        if (name := place.text) not in _USAGE:
            hint = did_you_mean(_KNOWN_ELSEWHERE.get(name, name), _USAGE)
            raise place.error(
                f"A formula has no function {quote(name)}, and is never run as Python. Use one of "
                f"{listing(_USAGE, len(_USAGE))}, or compute a column of X first.{hint}"
            )

    def part(self, node: ast.expr) -> Part:
        call, name = self._call(node)
        if name == "s":
            if call.keywords or len(call.args) not in (1, 2):
                raise self._misuse(call, name)
            columns = tuple(map(self._column, call.args))
            if len({column.position for column in columns}) < len(columns):
                raise self._place(call).error("s(x, z) needs two different columns. Write s(x).")
            return Curve(columns)
        if name == "offset":
            return Known((self._number(self._only_argument(call, name)),))
        if name in ("poly", "spline"):
            return Interaction.of(self._basis(call, name))
        return Interaction.of(self._column(call))

    def _column(self, node: ast.expr) -> Column:
        """A name, perhaps inside C or functions of one number."""
        if isinstance(node, ast.Name):
            return column_named(self._place(node), self.positions)
        call, name = self._call(node)
        if name not in (*_OF_ONE_NUMBER, "C"):
            raise self._place(call).error(f"{name}() cannot stand inside another function.")
        argument, place = self._only_argument(call, name), self._place(call)
        if name in _OF_ONE_NUMBER:
            inner = self._number(argument)
            return replace(inner, place=place, functions=(*inner.functions, name))
        if not isinstance(argument, ast.Name):
            raise self._misuse(call, name)
        return replace(self._column(argument), place=place, is_categorical=True)

    def _number(self, node: ast.expr) -> Column:
        if (column := self._column(node)).is_categorical:
            raise column.place.error("C() makes categories, where the formula needs a number.")
        return column

    def _basis(self, call: ast.Call, name: str) -> Column:
        size = "degree" if name == "poly" else "df"
        settings = [(size, value) for value in call.args[1:]]
        settings += [(self._keyword(own), own.value) for own in call.keywords]
        if not call.args or len(settings) != 1:
            raise self._misuse(call, name)
        ((keyword, value),) = settings
        column = replace(self._number(call.args[0]), place=self._place(call), basis=name)
        if name == "spline" and keyword == "knots":
            return replace(column, knots=self._knots(value))
        if keyword != size:
            raise self._misuse(call, name)
        most, number = _MOST_DEGREE if name == "poly" else _MOST_KNOTS - 1, _literal(value)
        if number is None or not number.is_integer() or not 1 <= number <= most:
            raise self._place(value).error(
                f"The {size} of {name}() must be a whole number from 1 to {most}, as in "
                f"{_USAGE[name]}."
            )
        return replace(column, size=int(number))

    def _knots(self, node: ast.expr) -> tuple[float, ...]:
        items: list[ast.expr] = []
        if isinstance(node, ast.List | ast.Tuple):
            items = node.elts
        elif isinstance(node, ast.Call) and self._place(node.func).text == "c":
            items = [] if node.keywords else node.args
        knots = tuple(knot for knot in map(_literal, items) if knot is not None)
        is_rising = all(low < high for low, high in pairwise(knots))
        if not (len(knots) == len(items) and 2 <= len(knots) <= _MOST_KNOTS and is_rising):
            raise self._place(node).error(
                f"The knots must be a list of 2 to {_MOST_KNOTS} rising numbers, with the two at "
                "the ends among them, as in knots=[20, 35, 60]."
            )
        return knots

    def _call(self, node: ast.expr) -> tuple[ast.Call, str]:
        if not (isinstance(node, ast.Call) and isinstance(node.func, ast.Name)):
            raise self._place(node).error(f"A column's name belongs here. {NOT_PYTHON}")
        self.check_function(self._place(node.func))
        return node, self._place(node.func).text

    def _only_argument(self, call: ast.Call, name: str) -> ast.expr:
        if call.keywords or len(call.args) != 1:
            raise self._misuse(call, name)
        return call.args[0]

    def _keyword(self, keyword: ast.keyword) -> str:
        return self._place(keyword).text.partition("=")[0].strip()

    def _misuse(self, call: ast.Call, name: str) -> InputError:
        return self._place(call).error(
            f"The formula gives {name}() the wrong arguments. Write {_USAGE[name]}."
        )

    def _place(self, node: ast.expr | ast.keyword) -> Place:
        assert node.end_col_offset is not None
        start = self.whole.start
        return Place(self.whole.formula, start + node.col_offset, start + node.end_col_offset)


def _literal(node: ast.expr) -> float | None:
    """The finite number that is written there, if one is."""
    sign = 1.0
    if isinstance(node, ast.UnaryOp):
        sign, node = -1.0 if isinstance(node.op, ast.USub) else 1.0, node.operand
    if not (isinstance(node, ast.Constant) and isinstance(node.value, int | float)):
        return None
    # By way of text, a huge integer becomes an infinity instead of raising.
    number = sign * float(str(node.value))
    return number if isfinite(number) else None
