"""Expression: text in the Field Calculator's language."""

from __future__ import annotations

import functools

from ..model.definition import Definition
from .binding import Program
from .operands import locate
from .tree import Name, check_text
from .values import Value


class Expression(Program[Value]):
    """Parsed once. `bind(definition)` gives its `Value` for that definition's events.

    >>> from geoevent_nb import Event
    >>> gps = Definition("GPS", {"knots": "Double"})
    >>> speed = Expression("round(knots * 1.852)").bind(gps)
    >>> speed.type, speed.of(Event({"knots": 10}, gps))
    ('Long', 19)
    """

    def __init__(self, text: str) -> None:
        from .calculator_parser import parse  # lark takes a while to import.

        check_text(text, "An expression", "speed * 1.852")
        super().__init__(text, parse(text))

    def _compile(self, definition: Definition) -> Value:
        return Value(self.tree, definition)


def value_of(source: str, definition: Definition) -> Value:
    """The value of a field, a tag or a nested path, however it is spelled; failing that, of an expression."""
    if locate(source, definition) is not None:
        return Value(Name(source), definition)
    if source.replace(" ", "").replace("_", "").isalnum() and " " in source.strip():
        definition.resolve(source)  # Words with no operator are a field that is missing.
    return _parsed(source).bind(definition)


_parsed = functools.lru_cache(maxsize=256)(Expression)
