"""Arithmetic that overflows on the server, whose whole numbers have 32 bits where ours have 64."""

from __future__ import annotations

from collections.abc import Sequence

from ..expressions.calculator import Expression, value_of
from ..expressions.tree import Call, Literal, Name, Tree, call
from ..model.definition import Definition
from ..model.errors import InputError
from ..model.event import Event
from ..model.fields import INTEGER, SHORT

LARGEST = 2**31 - 1
# An Integer field is taken to reach this, so a conversion to milliseconds is reported and a doubling is not.
_FIELD_REACH = 2**22
_BINDING = {"or": 1, "and": 2, "=": 3, "<>": 3, "<": 4, "<=": 4, ">": 4, ">=": 4, "+": 5, "-": 5}
_BINDING |= {"*": 6, "/": 6, "%": 6, "^": 7}
_SPELLINGS = {"or": "||", "and": "&&", "=": "==", "<>": "!=", "neg": "-", "not": "!"}
_WHOLE_FUNCTIONS = {"toInteger": _FIELD_REACH, "toShort": 2**15}


def without_overflow(text: str, definitions: Sequence[Definition]) -> str:
    """An expression that means the same here and cannot overflow there. It is `text` itself if that cannot."""
    try:
        tree = Expression(text).tree
    except InputError:  # A field may have any name.
        return text
    safe, _ = _widened(tree, definitions)
    return text if safe == tree else calculator_text(safe)


def _widened(tree: Tree, definitions: Sequence[Definition]) -> tuple[Tree, int | None]:
    """The tree made safe, and how large its value can be if the server holds that in 32 bits."""
    if isinstance(tree, Literal):
        return tree, abs(tree.value) if type(tree.value) is int and abs(tree.value) <= LARGEST else None
    if isinstance(tree, Name):
        types = {each.fields[field] for each in definitions if (field := each.find(tree.text))}
        return tree, _FIELD_REACH if INTEGER in types else 2**15 if SHORT in types else None
    parts = [_widened(argument, definitions) for argument in tree.arguments]
    safe, sizes = Call(tree.function, tuple(part for part, _ in parts)), [size for _, size in parts]
    if tree.function not in ("+", "-", "*", "/", "%", "neg", "abs") or None in sizes:
        return safe, _WHOLE_FUNCTIONS.get(tree.function)
    first, last = sizes[0] or 0, sizes[-1] or 0
    if (constant := _constant(safe)) is not None:
        return (safe, abs(constant)) if abs(constant) <= LARGEST else (Literal(constant), None)
    size = {"+": first + last, "-": first + last, "*": first * last}.get(tree.function, first)
    if size <= LARGEST:
        return safe, size
    return call(tree.function, _as_long(safe.arguments[0]), safe.arguments[1]), None


def _as_long(tree: Tree) -> Tree:
    """A chain of arithmetic is done in 64 bits once its first operand has them."""
    if isinstance(tree, Call) and tree.function in ("+", "-", "*", "/", "%"):
        return call(tree.function, _as_long(tree.arguments[0]), tree.arguments[1])
    return call("toLong", tree)


def _constant(tree: Tree) -> int | None:
    nothing = Definition("Nothing", {})
    try:
        value = value_of(calculator_text(tree), nothing).of(Event({}, nothing))
    except InputError:
        return None
    return None if value is None else int(value)


def calculator_text(tree: Tree, within: int = 0) -> str:
    """A syntax tree in the Field Calculator's language. `within` is how tightly its surroundings bind."""
    match tree:
        case Literal(str(text)):
            return "'" + text.replace("'", "''") + "'"
        case Literal(value):
            return "null" if value is None else repr(value).lower()
        case Name(name):
            is_plain = name.isidentifier() and name.lower() not in ("true", "false", "null")
            return name if is_plain else f"${{{name}}}"
        case Call("clock" | "seeded" | "definition_name" as function):
            return {"clock": "receivedTime()", "seeded": "random()"}.get(function, "$DEFINITION_NAME")
        case Call("neg" | "not" as function, (operand,)):
            return _SPELLINGS[function] + calculator_text(operand, 8)
        case Call(symbol, (left, right)) if symbol in _BINDING:
            binding = _BINDING[symbol]
            sides = calculator_text(left, binding + (symbol == "^")), calculator_text(right, binding + 1)
            written = f" {_SPELLINGS.get(symbol, symbol)} ".join(sides)
            return f"({written})" if binding < within else written
    return f"{tree.function}({', '.join(map(calculator_text, tree.arguments))})"
