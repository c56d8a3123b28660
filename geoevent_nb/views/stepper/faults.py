"""The faults that one event's trace shows, each with its cause."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from ...geofences.enter_exit import Location
from ...geofences.query import SpatialQuery, place_in_words
from ...model.clock import show_duration
from ...model.errors import GeoEventError, counted
from ...model.event import Event
from ...runners.stepping.hidden import hidden_in_words
from ...runners.stepping.playback import Playback
from ...service.engine import Engine
from ...service.graph import ENTRY, Graph, Link
from ...service.trace import Trace, Visit
from ...service.traits import Memory
from ..map.locations import TrackLocations, geometry_of
from ..words import shown, time_of_day
from .keys import MissedPoll
from .marks import ORPHAN_ROW

JOIN_LOST = "This join is lost"
_MORE_ROOM = "Raise cache_size above the number of keys that wait at once."


class Fault(NamedTuple):
    kind: str  # As `Stepper.jump` calls it, if it can jump to it.
    node: str  # Where it shows.
    culprit: str  # The row that is the cause.
    title: str
    what: str
    cause: str
    advice: str = ""  # For when lint has none.
    is_misled: bool = False  # The node's memory was wrong before this event.


def stale_value(node: str, memory: Memory, label: str) -> Fault:
    cause = f"{node} uses its cached copy without asking the table."
    if memory.since is not None and memory.until is not None:
        cause = (
            f"{node} cached this record at {time_of_day(memory.since)}, and the table has changed since. "
            f"It will not ask again until {time_of_day(memory.until)}."
        )
    advice = "Shorten cache_refresh. That costs more requests: the Overview tab shows how many."
    what = f"{label} got {memory.words} from the cache. The table now has {memory.actual}."
    return Fault("stale value", node, f"node {node}", "This event got a stale value", what, cause, advice)


def eviction(node: str, capacity: int | None, record: Event, label: str, newcomer: str, now: int) -> Fault:
    side, age = record.definition.name, show_duration(now - record.received_time.value)  # type: ignore[union-attr]
    age = age.replace(" ", "\N{NO-BREAK SPACE}")
    what = f"The {side} record of {label} waited {age}, and is gone. A partner that comes now finds nothing to join."
    room = counted(capacity or 0, "record")
    cause = f"{node} has room for {room} a side. The {side} side was full when {newcomer} arrived."
    return Fault(
        "eviction",
        node,
        f"node {node}",
        "A record was evicted from the join's cache",
        what,
        cause,
        _MORE_ROOM,
    )


def lost_join(node: str, capacity: int | None, label: str, feed: str, arrived: int) -> Fault:
    what = f"{label} should have joined its {feed} record of {time_of_day(arrived)}, and waits instead."
    cause = (
        f"{node} evicted that record first. It has room for only {counted(capacity or 0, 'record')} a side."
    )
    return Fault("eviction", node, f"node {node}", JOIN_LOST, what, cause, _MORE_ROOM)


def orphan_row(node: str, poll: MissedPoll, label: str) -> Fault:
    what = f"Poll {poll.number}, at {time_of_day(poll.at)}, does not list {label}. {node} still has its row."
    cause = f"A poll lists only what is there. No event says that this track has gone, so {node} never deletes it."
    advice = "Put an OrphanDetector above it, and delete the rows that it flags."
    return Fault(
        ORPHAN_ROW, node, f"node {node}", "This track is gone, but its row stays", what, cause, advice
    )


def fences_in_words(queries: Sequence[SpatialQuery], event: Event, clock: int) -> str:
    return place_in_words(queries, Location(*geometry_of(event), clock), clock)


class Crossings:
    """Finds a wrong enter or exit by asking a copy of the node that did see the track's previous location."""

    def __init__(self, playback: Playback, locations: TrackLocations) -> None:
        self._locations, self._graph = locations, playback.graph
        self._copies: dict[str, Engine] = {}

    def fault(
        self, trace: Trace, visit: Visit, hidden: Mapping[str, int], unlocated: int | None, label: str
    ) -> Fault | None:
        """`unlocated` is the track's previous event, if that had no place."""
        name, previous = visit.node, int(self._locations.previous[trace.position])
        node = self._graph.nodes[name]
        remembered = remembered_location(visit)
        if previous < 0 or (remembered is not None and not hidden and unlocated is None):
            return None
        before = self._locations.rows.event(previous)
        if node.traits.replaces or (expected := self._expected(trace, visit, before)) is None:
            return None
        queries = node.traits.enters_and_exits
        operators = {query.operator.name for query in queries}
        noun = "crossing" if len(operators) > 1 else "exit" if "exit" in operators else "enter"
        if (
            wrong := _what_is_wrong(noun, name, list(visit.sent), expected, any(trace.outputs.values()))
        ) is None:
            return None
        now = int(self._locations.rows.clock[trace.position])
        was, place = (fences_in_words(queries, each, now) for each in (before, trace.event))
        move = f"was already {was}" if was == place else f"was {was}, and is now {place}"
        culprit, cause = self._cause(trace, name, hidden, unlocated)
        if remembered is None:
            cause += f" So {name} does not know that it was {was}, and takes this for a new track."
        else:
            believed = place_in_words(queries, remembered, now)
            cause += (
                f" So {name} compares this one with {time_of_day(remembered.clock)}, when it was {believed}."
            )
        return Fault("", name, culprit, wrong[0], f"{label} {move}. {wrong[1]}", cause, is_misled=True)

    def _cause(
        self, trace: Trace, name: str, hidden: Mapping[str, int], unlocated: int | None
    ) -> tuple[str, str]:
        previous = int(self._locations.previous[trace.position])
        if hidden and (unlocated is None or sum(hidden.values()) > 1 or previous > unlocated):
            return f"node {max(hidden, key=hidden.__getitem__)}", f"{hidden_in_words(name, hidden)}."
        if unlocated is not None:
            when, feed = (
                time_of_day(self._locations.rows.clock[unlocated]),
                f"feed {trace.event.definition.name}",
            )
            if self._locations.at_zero[unlocated]:
                return feed, f"This track's event of {when} was at (0, 0)."
            return feed, f"This track's event of {when} had no geometry, which erased its last location."
        capacity = self._graph.nodes[name].traits.capacity
        why = "" if capacity is None else f", since it has room for only {counted(capacity, 'track')}"
        return f"node {name}", f"{name} has forgotten this track{why}."

    def _expected(self, trace: Trace, visit: Visit, before: Event) -> list[Event] | None:
        """What the node sends when it has seen `before`. None if it gets another geometry than the feed's."""
        event, name = visit.event, visit.node
        assert event is not None
        field, node = event.definition.tags.get("GEOMETRY"), self._graph.nodes[name]
        is_tested = all(query.geometry in ("GEOMETRY", field) for query in node.traits.enters_and_exits)
        if field is None or not is_tested or geometry_of(event) != geometry_of(trace.event):
            return None
        if name not in self._copies:
            self._copies[name] = Engine.sandboxed(Graph({name: node}, {name: [ENTRY]}, {"": [Link(name)]}))
        engine = self._copies[name].fork()
        try:
            engine.process(
                Event(
                    {**event, field: geometry_of(before)[0]},
                    event.definition,
                    received_time=event.received_time,
                )
            )
            return engine.process(event)[""]
        except GeoEventError:  # The node never got that geometry, and cannot take it.
            return None


def remembered_location(visit: Visit) -> Location | None:
    """The location that an enter or exit compared this event with."""
    return next((remark.facts["previous"] for remark in visit.remarks if "previous" in remark.facts), None)


def _what_is_wrong(
    noun: str, node: str, sent: list[Event], expected: list[Event], is_output: bool
) -> tuple[str, str] | None:
    lost, false = f"This {noun} is lost", f"This {noun} is late, or false"
    if len(sent) != len(expected):
        return (
            (false, f"{node} passed it, and should not have.")
            if sent
            else (lost, f"{node} should have passed it.")
        )
    for ours, theirs in zip(sent, expected, strict=True):
        for field, value in ours.items():
            if value is theirs[field] or shown(value) == shown(theirs[field]):
                continue
            words = f"Its {field} is {shown(value)}, and should be {shown(theirs[field])}."
            if value is None:
                return (f"This {noun} does not say which fence" if is_output else lost), words
            return (false if theirs[field] is None else f"This {noun} names the wrong fence"), words
    return None
