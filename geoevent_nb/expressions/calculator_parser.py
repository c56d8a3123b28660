"""Parsing the Field Calculator's language into a syntax tree."""

from __future__ import annotations

import functools
import inspect
from typing import Any

import lark

from ..model.errors import InputError, did_you_mean
from .calculator_functions import NAMED
from .tree import Call, Literal, Name, Tree, call, excerpt, number, quote_hint

GRAMMAR = r"""
?start: either
?either: both | either OR both -> binary
?both: equality | both AND equality -> binary
?equality: order | equality EQUALS order -> binary
?order: sum | order ORDERS sum -> binary
?sum: product | sum SIGN product -> binary
?product: power | product TIMES power -> binary
?power: unary | unary POWER power -> binary
?unary: atom | (SIGN | NOT) unary -> prefixed
?atom: NUMBER -> number
     | TEXT -> text
     | NAME -> name
     | BRACED -> braced
     | NAME "(" (either ("," either)*)? ")" -> function
     | "(" either ")"

OR: "||"
AND: "&&"
EQUALS: "==" | "!="
ORDERS: "<=" | ">=" | "<" | ">"
SIGN: "+" | "-"
TIMES: "*" | "/" | "%"
POWER: "^"
NOT: "!"
NUMBER: /([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]+)?/
TEXT: /'([^']|'')*'/
NAME: /\$?[^\W\d]\w*(\.\w+|\[[0-9]+\])*/
BRACED: /\$\{[^}]+\}/
%ignore /\s+/
"""

_SYMBOLS = {"||": "or", "&&": "and", "==": "=", "!=": "<>"}
_WORDS: dict[str, Tree] = {
    "true": Literal(True),
    "false": Literal(False),
    "null": Literal(None),
    "$definition_name": call("definition_name"),
    "$received_time": call("clock"),
}
_HINTS = {
    '"': " Text goes in single quotes, and an unusual field name in ${...}.",
    "'": " A quote is not closed.",
    "=": " Equality is ==.",
    "and": " Write && for and.",
    "or": " Write || for or.",
}


@lark.v_args(inline=True)
class _TreeBuilder(lark.Transformer[Any, Tree]):
    def binary(self, left: Tree, symbol: str, right: Tree) -> Tree:
        return call(_SYMBOLS.get(symbol, str(symbol)), left, right)

    def prefixed(self, symbol: str, operand: Tree) -> Tree:
        return operand if symbol == "+" else call("neg" if symbol == "-" else "not", operand)

    def number(self, token: str) -> Tree:
        return number(str(token))

    def text(self, token: str) -> Tree:
        return Literal(token[1:-1].replace("''", "'"))

    def name(self, token: str) -> Tree:
        return _WORDS.get(token.lower(), Name(str(token)))

    def braced(self, token: str) -> Tree:
        return Name(token[2:-1])

    def function(self, token: lark.Token, *arguments: Tree) -> Tree:
        name = str(token)
        if name not in NAMED:
            subject, _, method = name.rpartition(".")
            hint = f" The subject comes first: {method}({subject})." if method in NAMED else ""
            raise InputError(f"There is no function {name!r}.{hint or did_you_mean(name, NAMED)}")
        signature = inspect.signature(NAMED[name])
        try:
            signature.bind(*arguments)
        except TypeError:
            raise InputError(f"Call it as {name}({', '.join(signature.parameters)}).") from None
        if name in ("receivedTime", "currentTime"):
            return call("clock")
        if name == "random":
            return call(
                "seeded", Literal(token.start_pos), call("clock"), call("tagged", Literal("TRACK_ID"))
            )
        return Call(name, arguments)


@functools.cache
def _parser() -> lark.Lark:
    return lark.Lark(GRAMMAR, parser="lalr", transformer=_TreeBuilder())


def parse(text: str) -> Tree:
    try:
        tree: Any = _parser().parse(text)
        return tree
    except lark.UnexpectedInput as error:
        found = str(getattr(error, "token", None) or getattr(error, "char", ""))
        problem = f"{found!r} is not expected at character {(error.pos_in_stream or 0) + 1}."
        problem = problem + _HINTS.get(found.lower(), "") if found else "It ends too soon."
    except InputError as error:
        problem = str(error)
    raise InputError(f"Cannot read the expression {excerpt(text)}. {problem}{quote_hint(text)}")
