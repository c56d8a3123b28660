"""Compiling a parsed expression for one definition's events. SQL and the calculator's language both use it."""

from __future__ import annotations

import functools
from collections.abc import Callable, Mapping
from typing import Any, Generic, Self, TypeVar

from ..model.clock import CLOCK
from ..model.definition import Definition
from ..model.errors import InputError
from .operands import CLOCK_TERM, locate, named
from .operations import COMPARISONS, all_of, any_of, compare, is_null, negate
from .terms import Term, literal
from .tree import Call, Literal, Name, Tree, excerpt, walk

Functions = Mapping[str, Callable[..., Term]]
Bound = TypeVar("Bound")

SHARED: Functions = {
    **{symbol: functools.partial(compare, symbol) for symbol in COMPARISONS},
    "and": all_of,
    "or": any_of,
    "not": negate,
    "is_null": is_null,
    "clock": lambda: CLOCK_TERM,
}
_DEFINITIONS_KEPT = 256


def bind(node: Tree, definition: Definition, functions: Functions) -> Term:
    match node:
        case Literal(value):
            return literal(value)
        case Name(text):
            return named(text, definition)
        case Call("definition_name"):
            return literal(definition.name)
        case Call("exists", (Name(text),)):
            is_group = any(str(field).startswith(f"{text}.") for field in definition.fields)
            return literal(is_group or locate(text, definition) is not None)
        case Call("tagged", (Literal(tag),)):
            return named(definition.tags[tag], definition) if tag in definition.tags else literal(None)
        case Call("and" | "or"):
            return _guarded(node, definition, functions)
    return functions[node.function](*[bind(argument, definition, functions) for argument in node.arguments])


def _guarded(node: Call, definition: Definition, functions: Functions) -> Term:
    """`EXISTS(speed) AND speed > 5` is false, not an error, for a definition with no speed."""
    terms, errors = [], []
    for argument in node.arguments:
        try:
            terms.append(bind(argument, definition, functions))
        except InputError as error:
            errors.append(error)
    result = functions[node.function](*terms)
    if errors and not (result.is_constant and result.value is (node.function == "or")):
        raise errors[0]
    return result


class Program(Generic[Bound]):
    """Text that is parsed once, and compiled for each definition that it meets. It never changes."""

    def __init__(self, text: str, tree: Tree) -> None:
        nodes = list(walk(tree))
        names = dict.fromkeys(node.text for node in nodes if isinstance(node, Name))
        self.text, self.tree = text, tree
        self.fields = tuple(name for name in names if name.casefold() != CLOCK)  # As they are written.
        self.uses_clock = len(self.fields) < len(names) or Call("clock") in nodes
        self._compiled: dict[Definition, Bound] = {}
        self._latest: tuple[Definition | None, Any] = (None, None)

    def _compile(self, definition: Definition) -> Bound:
        raise NotImplementedError

    def bind(self, definition: Definition) -> Bound:
        latest, bound = self._latest
        if latest is definition:
            return bound
        if (bound := self._compiled.get(definition)) is None:
            if len(self._compiled) >= _DEFINITIONS_KEPT:
                self._compiled = {}
            try:
                bound = self._compiled[definition] = self._compile(definition)
            except InputError as error:
                raise InputError(f"In {excerpt(self.text)}: {error}") from None
        self._latest = definition, bound
        return bound

    def check(self, definition: Definition) -> None:
        """Raise now whatever error events of this definition would meet."""
        self.bind(definition)

    def fields_of(self, definition: Definition) -> list[str]:
        """The definition's own names for the fields that are read, tags resolved."""
        found = (locate(name, definition) for name in self.fields)
        return list(dict.fromkeys(place[0] for place in found if place))

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.text,)

    def __deepcopy__(self, memo: object) -> Self:
        return self

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.text!r})"
