"""A formula's syntax tree. formulaic's parser builds it, and is asked to evaluate nothing."""

import re
from collections.abc import Iterator
from typing import TypeAlias

from formulaic.errors import FormulaSyntaxError
from formulaic.parser.algos.tokenize import tokenize
from formulaic.parser.algos.tokens_to_ast import tokens_to_ast
from formulaic.parser.types import ASTNode, Operator, OperatorResolver, Token

from bayesclf._core.errors import InputError, quote
from bayesclf._data.formula.parts import Place

Node: TypeAlias = ASTNode | Token

NOT_PYTHON = "A formula is never run as Python. Compute that as a column of X first."
_PRECEDENCE = {"~": 0, "|": 1, "+": 2, "-": 2, "*": 3, "/": 3, ":": 4, "^": 5}
_DEEPEST = 50
# How formulaic's messages mark the place at fault
_MARKED = re.compile(r"\n\n(.*?)⧛\x1b\[1;31m(.*?)\x1b\[0m⧚", re.DOTALL)


class _Operators(OperatorResolver):
    @property
    def operators(self) -> list[Operator]:
        infix = [
            Operator(symbol, arity=2, precedence=precedence, associativity="left")
            for symbol, precedence in _PRECEDENCE.items()
        ]
        prefix = [
            Operator(symbol, arity=1, precedence=_PRECEDENCE[symbol], fixity="prefix")
            for symbol in "~+-"
        ]
        return infix + prefix


def syntax_tree(formula: str) -> Node:
    try:
        tokens = [*_tokens(formula)]
    except FormulaSyntaxError as error:
        raise _located(error, formula, "The formula has an unmatched bracket or quote.") from None
    _check_nesting(tokens)
    try:
        tree = tokens_to_ast(tokens, _Operators())
    except FormulaSyntaxError as error:
        message = (
            "The formula lacks a term or an operator here. Join terms with +, and put a name "
            "that has spaces or signs in `back quotes`."
        )
        raise _located(error, formula, message) from None
    if tree is None:
        raise InputError('The formula is empty. Give terms, as in "age + sex", or "1" for none.')
    return tree


def place_of(node: Node) -> Place:
    """From its first leaf to its last."""
    first = last = node
    while isinstance(first, ASTNode):
        first = operands(first)[0]
    while isinstance(last, ASTNode):
        last = operands(last)[-1]
    assert first.source is not None
    assert first.source_start is not None
    assert last.source_end is not None
    is_quoted = first.source[last.source_start or 0] in "`{%"
    return Place(first.source, first.source_start, last.source_end + 1 + is_quoted)


def operands(node: Node) -> list[Node]:
    return [*node.args] if isinstance(node, ASTNode) else []


def _tokens(formula: str) -> Iterator[Token]:
    for token in tokenize(formula):
        if token.kind is not Token.Kind.OPERATOR:
            yield token
            continue
        # Operators that stand together come as one token.
        place = place_of(token)
        if "||" in place.text:
            raise place.error("The formula has no ||. Write (1 | g) + (0 + x | g).")
        for found in re.finditer(r"%.*%|\*\*|\S", place.text):
            symbol, at = found.group().replace("**", "^"), place.start + found.start()
            if symbol not in _PRECEDENCE:
                raise Place(formula, at, place.start + found.end()).error(
                    f"A formula has no operator {quote(symbol)}, and is never run as Python. Use "
                    "+ - * : / ^ or |, and put a name that has signs in `back quotes`."
                )
            yield Token(symbol, kind="operator", source=formula, source_start=at)


def _check_nesting(tokens: list[Token]) -> None:
    opened: list[Token] = []
    has_tilde = False
    for token in tokens:
        if token.kind not in (Token.Kind.CONTEXT, Token.Kind.OPERATOR):
            continue
        place = place_of(token)
        if token.token in "[]":
            raise place.error("A formula groups its terms with round brackets.")
        if token.token == "(":
            opened.append(token)
        elif token.token == ")":
            if not opened:
                raise place.error("The formula closes a bracket that it never opened.")
            opened.pop()
        elif token.token == "|" and not opened:
            raise place.error("A group term needs brackets round it, as in x + (1 | g).")
        elif token.token == "~":
            if opened or has_tilde:
                raise place.error("A formula has at most one ~, before all its terms.")
            has_tilde = True
        if len(opened) > _DEEPEST:
            raise place.error(f"The formula's brackets are more than {_DEEPEST} deep.")
    if opened:
        raise place_of(opened[-1]).error("The formula never closes this bracket.")


def _located(error: FormulaSyntaxError, formula: str, message: str) -> InputError:
    start, length = 0, len(formula)
    if marked := _MARKED.search(str(error)):
        start, length = map(len, marked.groups())
    return Place(formula, start, start + length).error(message)
