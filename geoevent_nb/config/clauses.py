"""A condition as GeoEvent Manager's editor holds it: single tests, in groups of AND, OR and NOT."""

from __future__ import annotations

from collections.abc import Iterable
from typing import NamedTuple, TypeAlias


class Test(NamedTuple):
    """One row of the editor."""

    operand: str
    operator: str = ""
    value: str = ""

    def __str__(self) -> str:
        return " ".join(filter(None, self))


class Group(NamedTuple):
    operator: str
    parts: tuple[Clause, ...]

    def __str__(self) -> str:
        first = self.parts[0]
        if self.operator != "NOT":
            return f" {self.operator} ".join(map(_bracketed, self.parts))
        is_null = isinstance(first, Test) and first.operator == "IS NULL"
        return f"{first[0]} IS NOT NULL" if is_null else f"NOT ({first})"


Clause: TypeAlias = Test | Group


def all_of(parts: Iterable[Clause]) -> Clause:
    return _joined("AND", parts)


def any_of(parts: Iterable[Clause]) -> Clause:
    return _joined("OR", parts)


def negated(part: Clause) -> Clause:
    return part.parts[0] if isinstance(part, Group) and part.operator == "NOT" else Group("NOT", (part,))


def _joined(operator: str, parts: Iterable[Clause]) -> Clause:
    flat: list[Clause] = []
    for part in parts:
        flat += part.parts if isinstance(part, Group) and part.operator == operator else [part]
    return flat[0] if len(flat) == 1 else Group(operator, tuple(flat))


def _bracketed(part: Clause) -> str:
    return f"({part})" if isinstance(part, Group) and part.operator != "NOT" else str(part)
