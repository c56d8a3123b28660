"""Which fields an expression reads, worked out with no definition."""

from __future__ import annotations

from contextlib import suppress
from typing import Any

from ..model.clock import CLOCK
from ..model.errors import InputError
from .binding import Program
from .calculator import Expression
from .tree import Call, Literal, Name, walk

DEFINITION_NAME = "$DEFINITION_NAME"  # Read and written as if it were a field.
_ON_NUMBERS = {
    "-",
    "*",
    "/",
    "%",
    "^",
    "<",
    "<=",
    ">",
    ">=",
    "between",
    "neg",
    "abs",
    "ceil",
    "floor",
    "round",
}
_ON_NUMBERS |= {
    "trunc",
    "sign",
    "sqrt",
    "exp",
    "ln",
    "log",
    "pow",
    "sin",
    "cos",
    "tan",
    "asin",
    "acos",
    "atan",
    "atan2",
}
_ON_EITHER = {"+", "=", "<>", "in"}  # They are on numbers only if a number stands beside the field.


def names_read(program: Program[Any]) -> tuple[str, ...]:
    """The fields, tags and nested paths that an expression reads, as they are written."""
    names = list(program.fields)
    for part in walk(program.tree):
        match part:
            case Call("definition_name"):
                names.append(DEFINITION_NAME)
            case Call("tagged", (Literal(tag),)):
                names.append(str(tag))
    return tuple(dict.fromkeys(names))


def numbers_read(program: Program[Any]) -> tuple[str, ...]:
    """The fields that it computes with, or compares as numbers."""
    names: list[str] = []
    for part in walk(program.tree):
        if isinstance(part, Call):
            written = {type(each.value) for each in part.arguments if isinstance(each, Literal)}
            has_number = part.function in _ON_NUMBERS or (
                part.function in _ON_EITHER and written & {int, float}
            )
            if has_number and str not in written:
                names += [each.text for each in part.arguments if isinstance(each, Name)]
    return tuple(dict.fromkeys(names))


def numbers_in(*sources: object) -> tuple[str, ...]:
    """`numbers_read` for a node's settings, each of which is a field or an expression."""
    names: list[str] = []
    for source in sources:
        with suppress(InputError):
            names += (
                numbers_read(Expression(source))
                if isinstance(source, str) and not source.isidentifier()
                else ()
            )
    return tuple(dict.fromkeys(names))


def names_in(*sources: object) -> tuple[str, ...]:
    """`names_read` for a node's settings: each a field or an expression, a pair of them, a number or None."""
    names: list[str] = []
    for source in sources:
        if isinstance(source, tuple):
            names += names_in(*source)
        elif isinstance(source, str):
            names.append(source)  # A field may have any name.
            with suppress(InputError):
                names += () if source.isidentifier() else names_read(Expression(source))
    return tuple(dict.fromkeys(names))


def reads_clock(source: str | None) -> bool:
    """Whether a setting that may be a field or an expression takes its value from the clock."""
    if source is None or source.isidentifier():
        return source == CLOCK
    with suppress(InputError):
        return Expression(source).uses_clock
    return False
