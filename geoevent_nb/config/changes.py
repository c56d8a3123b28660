"""The fewest steps that turn the service that the server has into another."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import count
from typing import Literal, NamedTuple

from ..expressions.conditions import Condition
from ..geofences.store import Geofences
from ..service.graph import Graph, Link
from ..service.node import Node
from .prerequisites import SERVER_DEFAULTS
from .step import CONNECT, DEFINITION, SETTINGS, SHARED, Step, in_a_list

ORDER = "Order"


class Entry(NamedTuple):
    """A step, or what differs in it. `settings` has each one's value and, if it has changed, what that was."""

    step: Step
    change: Literal["", "add", "change", "remove"]
    settings: Mapping[str, tuple[str, str | None]]


def whole(step: Step, change: Literal["", "add"] = "") -> Entry:
    return Entry(step, change, {label: (value, None) for label, value in step.settings().items()})


def named_like(old: Graph, new: Graph) -> Graph:
    """The new graph, with each node under the name that its counterpart has on the server.

    A node that was given no name is numbered by its place, so adding one renumbers the others.
    """
    names = {name: name for name in new.nodes.keys() & old.nodes.keys() if not _is_unnamed(new, name)}
    before, after = ({name: _outline(node) for name, node in each.nodes.items()} for each in (old, new))

    def likeness(name: str, other: str) -> tuple[bool, bool, bool]:
        links = {Link(names.get(link.node or "", link.node), link.port) for link in new.upstream[name]}
        return (
            new.nodes[name].origin is old.nodes[other].origin,
            links == set(old.upstream[other]),
            name == other,
        )

    tests: list[Callable[[str, str], bool]] = [
        lambda name, other: new.nodes[name].origin is old.nodes[other].origin,
        lambda name, other: after[name] == before[other],
        lambda name, other: after[name][0] == before[other][0],
    ]
    for is_alike in tests:
        for name in [name for name in new.nodes if name not in names]:
            taken = set(names.values())
            free = (other for other in old.nodes if other not in taken and is_alike(name, other))
            if found := [other for other in free if _is_unnamed(new, name) or _is_unnamed(old, other)]:
                names[name] = max(found, key=lambda other: likeness(name, other))
    for name in [name for name in new.nodes if name not in names]:
        taken = {*old.nodes, *names.values()}
        stem = re.sub(r"_\d+$", "", name)
        numbered = (f"{stem}_{number}" for number in count(2))
        waiting = new.nodes.keys() - names.keys()
        names[name] = name if name not in taken else next(n for n in numbered if n not in taken | waiting)

    def moved(links: Sequence[Link]) -> list[Link]:
        return [link if link.node is None else Link(names[link.node], link.port) for link in links]

    return Graph(
        {names[name]: node for name, node in new.nodes.items()},
        {names[name]: moved(links) for name, links in new.upstream.items()},
        {name: moved(links) for name, links in new.outputs.items()},
    )


def _is_unnamed(graph: Graph, name: str) -> bool:
    return bool(re.fullmatch(rf"{type(graph.nodes[name].processor).__name__}(_\d+)?", name))


def _outline(node: Node) -> tuple[type, list[str]]:
    """Enough of a node to tell whether another has the same settings."""
    values = node.sheet().parameters.values()
    words = [each.describe() if isinstance(each, Condition) else each for each in values if each != node.name]
    return type(node.processor), [repr(each) for each in words if isinstance(each, str | Geofences | tuple)]


def changes(old: Sequence[Step], new: Sequence[Step]) -> Iterator[Entry]:
    before, after = ({step.key: step for step in steps} for steps in (old, new))
    for key, step in before.items():
        if key not in after and step.processor not in SHARED:
            yield Entry(replace(step, cannot=[], notes=[]), "remove", {})
    for key, step in after.items():
        earlier = before.get(key)
        if step.processor == SETTINGS:
            held = SERVER_DEFAULTS | (earlier.parameters if earlier else {})
            earlier = replace(step, parameters={label: held.get(label, "") for label in step.parameters})
        if earlier is None:
            yield whole(step, "add")
            continue
        settings = _differences(earlier, step)
        cannot = [each for each in step.cannot if each not in earlier.cannot]
        if settings or cannot:
            notes = [each for each in step.notes if each not in earlier.notes]
            yield Entry(replace(step, cannot=cannot, notes=notes), "change", settings)


def _differences(old: Step, new: Step) -> dict[str, tuple[str, str | None]]:
    was, now = ({"Processor": each.processor, **each.settings()} for each in (old, new))
    if Counter(old.links) == Counter(new.links):  # The server's connections have no order.
        was.pop(CONNECT, None)
        now.pop(CONNECT, None)
    found: dict[str, tuple[str, str | None]] = {
        label: (now.get(label, ""), was.get(label, ""))
        for label in now | was
        if now.get(label, "") != was.get(label, "")
    }
    before, after = _ordered(old), _ordered(new)
    if [each for each in before if each in after] + [each for each in after if each not in before] != after:
        found[ORDER] = in_a_list(after), in_a_list(before)
    return found


def _ordered(step: Step) -> list[str]:
    """The rows whose order counts: a definition's fields, and a Choice's clauses."""
    prefix = "Field: " if step.processor == DEFINITION else "When: "
    return [label.removeprefix(prefix) for label in step.parameters if label.startswith(prefix)]
