"""Which members of a feed's groups a saved page holds: a test of `engine.rpm` must not bring `engine.pin` along."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping, Sequence, Set
from typing import Any, TypeAlias

import numpy as np

from ..expressions.operands import locate
from ..model.fields import GROUP, LIST, OBJECT
from ..runners.stepping.playback import Playback
from .privacy import names_arriving, tested_fields

Member: TypeAlias = tuple[str, ...]  # The names on the way down to it. With none, it is the whole group.
_NESTED = (GROUP, LIST, OBJECT)


def needed_members(playbacks: Sequence[Playback], also: Collection[str]) -> dict[str, set[Member]]:
    """For each field of the feeds that nodes read only by its members, those members. `also` are held whole."""
    definitions = playbacks[0].timeline.definitions
    nested = {field for each in definitions for field, kind in each.fields.items() if kind in _NESTED}
    read = {field: {member for each in playbacks for member in _read(each, field, also)} for field in nested}
    return {field: members for field, members in read.items() if members and () not in members}


def _read(playback: Playback, field: str, also: Collection[str]) -> Iterator[Member]:
    for name, spellings in names_arriving(playback.graph, {field}).items():
        node = playback.graph.nodes[name]
        for definition in {batch.definition for batch in playback.journal.received[name].batches}:
            groups = {each for each in spellings if definition.fields.get(each) in _NESTED}
            found = [each for path in node.traits.reads if (each := locate(path, definition))]
            paths = [(group, steps) for group, steps in found if group in groups and steps]
            yield from (tuple(step for step in steps if isinstance(step, str)) for _, steps in paths)
            whole = groups - ({group for group, _ in paths} - {group for group, steps in found if not steps})
            if not groups.isdisjoint(also) or (whole and whole & tested_fields(playback, name)):
                yield ()


def with_only(value: Any, members: Set[Member]) -> Any:
    """A group, or each group in a list, without its other members."""
    if () in members:
        return value
    if isinstance(value, Mapping):
        below = {
            name: {each[1:] for each in members if each[0].casefold() == str(name).casefold()}
            for name in value
        }
        return {name: with_only(value[name], own) for name, own in below.items() if own}
    if isinstance(value, list | tuple | np.ndarray):
        return [with_only(each, members) for each in value]
    return None
