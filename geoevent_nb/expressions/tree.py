"""The syntax tree that both languages parse to, and the limits on its size."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, TypeAlias

from ..model.errors import InputError

MAX_CHARACTERS = 200_000
MAX_PARENTHESES = 30
MAX_DEPTH = 150
# What an event has besides its fields, and the call that reads each.
PROPERTIES = {"$DEFINITION_NAME": "definition_name", "$RECEIVED_TIME": "clock"}


@dataclass(frozen=True, slots=True)
class Literal:
    value: Any


@dataclass(frozen=True, slots=True)
class Name:
    """A field, a tag, or a path into a group or list such as `engine.faults[0]`."""

    text: str


@dataclass(frozen=True, slots=True)
class Call:
    """An operator or a function."""

    function: str
    arguments: tuple[Tree, ...] = ()


Tree: TypeAlias = Literal | Name | Call


def call(function: str, *arguments: Tree) -> Call:
    return Call(function, arguments)


def walk(tree: Tree) -> Iterator[Tree]:
    """Every node, in the order written."""
    pending = [(tree, 1)]
    while pending:
        node, depth = pending.pop()
        if depth > MAX_DEPTH:
            raise too_deep()
        yield node
        if isinstance(node, Call):
            pending += [(argument, depth + 1) for argument in reversed(node.arguments)]


def number(text: str) -> Literal:
    """Parse a number. Digits alone are a whole number, if they fit in a Long."""
    whole = text.lstrip("-").isdigit() and len(text) < 30 and -(2**63) <= int(text) < 2**63
    return Literal(int(text) if whole else float(text))


def check_text(text: object, what: str, example: str) -> None:
    if not isinstance(text, str) or not text.strip():
        shown = repr(text) if text is None or isinstance(text, str | int | float) else type(text).__name__
        raise InputError(f"{what} must be text such as {example!r}, not {shown}.")
    if len(text) > MAX_CHARACTERS:
        raise InputError(
            f"{what} can be {MAX_CHARACTERS:,} characters long, and this one has {len(text):,}. "
            "Put a long list of values in a table, and look it up with a FieldEnricher."
        )


def too_deep() -> InputError:
    return InputError(
        f"The expression is nested too deeply: the limits are {MAX_PARENTHESES} parentheses and "
        f"{MAX_DEPTH} operations, one inside another. Split it over several nodes."
    )


def excerpt(text: str) -> str:
    return repr(text if len(text) <= 120 else text[:117] + "...")


def quote_hint(text: str) -> str:
    """Advice for an error message, if the text has the curly quotes of Word or Outlook."""
    curly = any(quote in text for quote in "\u2018\u2019\u201c\u201d")
    return " It has curly quotes: retype them as straight ones." if curly else ""
