"""Which way a condition moves as the clock does, while the fields stay as they are."""

from __future__ import annotations

from collections.abc import Collection

from ..model.clock import CLOCK
from .tree import Call, Name, Tree, walk

# Whether a result rises or falls with each argument. False is below true.
_WITH_ALL = {"and", "or", "+", "midnight"}
_SIGNS = {"not": (-1,), "-": (1, -1), ">": (1, -1), ">=": (1, -1), "<": (-1, 1), "<=": (-1, 1)}


def trend(node: Tree) -> int | None:
    """1 if time can only make it true (or greater), -1 only false, 0 neither, and None if that cannot be told."""
    if _is_clock(node):
        return 1
    if not isinstance(node, Call):
        return 0
    trends = [trend(argument) for argument in node.arguments]
    signs = (1,) * len(trends) if node.function in _WITH_ALL else _SIGNS.get(node.function, ())
    if set(trends) <= {0}:
        return 0
    if None in trends or len(signs) != len(trends):
        return None
    ways = {sign * each for sign, each in zip(signs, trends, strict=True) if each}
    return ways.pop() if len(ways) == 1 else None


def compares_clock_with_itself(tree: Tree, fields: Collection[str]) -> bool:
    """Whether some comparison has the clock twice and no field, as `received_time < CURRENT_TIMESTAMP` does."""
    if any(str(field).casefold() == CLOCK for field in fields):
        return False
    for node in walk(tree):
        if isinstance(node, Call) and node.function in ("<", "<=", ">", ">="):
            operands = [part for part in walk(node) if isinstance(part, Name) or _is_clock(part)]
            if len(operands) > 1 and all(map(_is_clock, operands)) and _moves_as_one(node):
                return True
    return False


def _moves_as_one(node: Tree) -> bool:
    """Whether a tree has only sums and differences, so that two readings of the clock in it cancel."""
    calls = {part.function for part in walk(node) if isinstance(part, Call) and part is not node}
    return calls <= {"clock", "+", "-"}


def _is_clock(node: Tree) -> bool:
    return node == Call("clock") or (isinstance(node, Name) and node.text.casefold() == CLOCK)
