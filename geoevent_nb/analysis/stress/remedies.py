"""The edits that might bring a service through a mishap. `stress` tries each."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence

from ...expressions.conditions import Condition, leaves, with_leaves
from ...expressions.spatial import spatial
from ...model.clock import duration
from ...processors.filter import Filter
from ...processors.update_only import UpdateOnly
from ...runners.mishaps.kinds import Late, LateBatch, Mishap, NoFences, NoGeometry, Repeats, Restart, Stall
from ...service.graph import Graph
from ...service.node import Node
from ...service.settings import settings_of
from ..edits import Add, Change, Edit, Place
from ..words import setting_above
from .choosing import remembers_events, uses_geometry

Edits = tuple[Edit, ...]
_SILENCES = ("gap", "expiry", "expire")  # The settings that say how long a track may be silent.
_CROSSING = {
    "inside": "enter",
    "within": "enter",
    "intersects": "enter",
    "outside": "exit",
    "disjoint": "exit",
}


def candidates(graph: Graph, mishaps: Sequence[Mishap]) -> Iterator[Edits]:
    """The likeliest first."""
    kinds = set(map(type, mishaps))
    if kinds & {Late, LateBatch, Repeats} and not any(node.traits.polled for node in graph.nodes.values()):
        yield from _guards(graph, UpdateOnly(), remembers_events)
    if NoGeometry in kinds:
        yield from _guards(graph, Filter("GEOMETRY IS NOT NULL"), uses_geometry)
    if kinds & {Restart, NoGeometry}:
        yield from _with_no_first_events(graph)
    if kinds & {Restart, NoFences}:
        yield from _on_crossings(graph)
    if silence := sum(each.delay for each in mishaps if isinstance(each, Stall | LateBatch | Restart)):
        yield from _with_more_patience(graph, silence)


def _guards(graph: Graph, guard: Node, is_misled: Callable[[Node], bool]) -> Iterator[Edits]:
    """A node that drops bad events: just above the first nodes that they mislead, and else first of all."""
    misled = [name for name, node in graph.nodes.items() if is_misled(node)]
    steps = [name for name, node in graph.nodes.items() if not node.traits.is_input]
    tops = (
        tuple(name for name in names if set(names).isdisjoint(graph.ancestors(name)))
        for names in (misled, steps)
    )
    for names in filter(None, dict.fromkeys(tops)):
        yield tuple(Add(guard, Place("above", name)) for name in names)


def _with_no_first_events(graph: Graph) -> Iterator[Edits]:
    """A track that is new to a node then neither enters nor exits. The settings are the whole server's."""
    changes: dict[str, Edit] = {}
    for name, node in graph.nodes.items():
        for query in node.traits.enters_and_exits:
            if getattr(query.fences, option := f"first_event_triggers_{query.operator.name}"):
                changes.setdefault(option, Change(name, **{option: False}))
    if changes:
        yield tuple(changes.values())


def _on_crossings(graph: Graph) -> Iterator[Edits]:
    """An incident that opens on being inside opens again once it is forgotten. One that opens on entering does not."""
    for name, node in graph.nodes.items():
        if node.traits.episodes is None or not node.traits.conditions:
            continue
        opening, *closing = node.traits.conditions
        if not any(query.operator.name in _CROSSING for query in opening.queries()):
            continue
        crossing = with_leaves(opening, _as_crossing)
        close = closing[0] if closing else ~opening
        quiet = [
            Change(name, **{f"first_event_triggers_{operator}": False})
            for operator in dict.fromkeys(query.operator.name for query in crossing.queries())
            if operator == "enter"
        ]
        yield Change(name, open=crossing, **({} if closing else {"close": close})), *quiet
        if len(list(leaves(opening))) == 1 and quiet:
            (query,) = close.queries()[:1] or opening.queries()
            leaving = spatial("exit", query.fences, geometry=query.geometry)
            yield Change(name, open=crossing, close=leaving), *quiet


def _as_crossing(leaf: Condition) -> Condition:
    for query in leaf.queries():
        if operator := _CROSSING.get(query.operator.name):
            return spatial(operator, query.fences, geometry=query.geometry)  # type: ignore[arg-type]
    return leaf


def _with_more_patience(graph: Graph, silence: int) -> Iterator[Edits]:
    """Have the timers outlast the silence: all of them, and then each alone."""
    changes = []
    for name, node in graph.nodes.items():
        settings = settings_of(node) if node.traits.timed and not node.traits.opaque else {}
        for option in (each for each in _SILENCES if each in node.traits.knobs and settings.get(each)):
            longer = duration(settings[option], option) + silence
            changes.append(Change(name, **{option: setting_above(longer - 1)}))
    yield from dict.fromkeys(filter(None, [tuple(changes), *((each,) for each in changes)]))
