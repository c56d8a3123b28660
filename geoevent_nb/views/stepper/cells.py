"""The strip's cells: a mark for what a row did with an event, and bands for what it then remembered."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import lru_cache

from ...analysis.finding import HarmedEvent
from ...geofences.enter_exit import Location
from ...geofences.query import place_in_words
from ...model.event import Event
from ...processors.field_enricher.processor import HIT, STALE
from ...service.graph import Graph
from ...service.trace import Trace, Visit
from ...service.traits import Memory
from ..map.fences import ServiceFences
from ..map.locations import TrackLocations, geometry_of
from ..privacy import Disclosure
from ..words import Data, milliseconds, shown
from .happenings import status_field
from .key_traces import KeyTrace
from .keys import is_joiner
from .layout import StripLayout

_HARMS = {"stays": "row stays", "changed": "wrong"}
# The strip has little room.
_SHORTER = {
    "cache hit": "hit",
    "cache miss": "miss",
    "stale value": "stale",
    "record expired": "expired",
    "no partner yet": "held",
    "orphaned": "flagged",
    "row added": "added",
    "row updated": "updated",
    "row deleted": "deleted",
    "no fence matched": "null",
    "no geometry": "null",
    "location erased": "erased",
    "tagged on a first event": "first event",
}


class Cells:
    def __init__(
        self, locations: TrackLocations, layout: StripLayout, fences: ServiceFences, disclosure: Disclosure
    ) -> None:
        self._locations, self._layout, self._fences, self._disclosure = locations, layout, fences, disclosure
        self._tone = lru_cache(1024)(self._tone_of)

    def of_event(self, trace: Trace, memories: dict[str, list[Memory]], graph: Graph) -> Data:
        """The feed's own cell, whose band says which fences the event is really in."""
        locations, position, event = self._locations, trace.position, trace.event
        cell: Data = {"mark": "event"}
        if "GEOMETRY" not in event.definition.tags:
            return cell
        if not locations.is_located[position]:
            return {"mark": "note", "words": "at (0, 0)" if locations.at_zero[position] else "no geometry"}
        for name, queries in list(self._layout.queries.items())[:1]:
            # A node that has just seen this very geometry has looked it up already.
            own = [each.words for each in memories.get(name, ()) if each.geometry is event.geometry]
            if own and not self._layout.nodes[name].traits.replaces:
                words = own[0]
            else:
                here, synced = Location(*geometry_of(event), event.clock), graph.nodes[name].synced_fences()
                words = place_in_words(queries, here, event.clock, synced)
            cell["bands"] = [{"words": self._disclosure.text(words), "tone": self._tone(words)}]
        return cell

    def of_node(self, name: str, visits: Sequence[Visit]) -> Data:
        node, sent = self._layout.nodes[name], sum(len(visit.sent) for visit in visits)
        remarks = [remark for visit in visits for remark in visit.remarks]
        outcomes = [remark.outcome for remark in remarks if remark.outcome is not None]
        words = [
            each.kind if each.kind in ("dropped", "evicted") else _SHORTER.get(each.reason, each.reason)
            for each in outcomes
            if each != HIT or STALE not in outcomes
        ]
        cell: Data = {}
        partner = next((remark.facts["partner"] for remark in remarks if "partner" in remark.facts), None)
        if partner is not None:
            words.append("joined")
            cell["partner"] = milliseconds(partner.received_time.value)
        elif (sent or node.traits.holds) and not words and status_field(node) is None:
            words.append(self._sent_word(name, visits[-1]))
        if (field := status_field(node)) is not None:
            words += [event[field] for visit in visits for event in visit.sent]
        kinds = {each.kind for each in outcomes}
        is_held = is_joiner(node) and any(visit.event is not None for visit in visits)
        marks = {
            "note": "null" in kinds,
            "sent": sent,
            "dropped": "dropped" in kinds,
            "held": is_held or (node.traits.holds and not outcomes),
        }
        return cell | {
            "mark": next((mark for mark, applies in marks.items() if applies), "note"),
            "words": self._disclosure.text(", ".join(dict.fromkeys(words))) or "sent nothing",
        }

    def bands(self, name: str, memories: list[Memory]) -> list[Data]:
        drawn = []
        for band in self._layout.nodes[name].traits.bands:
            own = [memory for memory in memories if memory.band == band]
            data: Data = {"words": self._disclosure.text("; ".join(memory.words for memory in own))}
            if own and name in self._layout.queries:
                data["tone"] = self._tone(own[0].words)
            if own and own[0].until is not None and name not in self._layout.queries:
                data["until"] = milliseconds(own[0].until)
            if own and own[0].actual is not None:
                data["actual"] = self._disclosure.text(own[0].actual)
            drawn.append(data)
        return drawn

    def _sent_word(self, name: str, visit: Visit) -> str:
        traits = self._layout.nodes[name].traits
        if said := [remark.facts["mark"] for remark in visit.remarks if remark.facts.get("mark")]:
            return str(said[0])
        if len(visit.sent) > 1:
            return f"sent {len(visit.sent):,}"
        return "passed" if traits.hides and not traits.replaces and not traits.opaque else "sent"

    def _tone_of(self, words: str) -> int | None:
        """The colour of the fence that these words name."""
        named = [name for name in self._fences.tones if name in words.partition(" ")[2]]
        return self._fences.tones[max(named, key=len)] if named and words.startswith("inside") else None


def show_harm(harmed: HarmedEvent, cells: dict[str, Data], part: KeyTrace, disclosure: Disclosure) -> None:
    """Put the diamond on the node where a fault shows, and on the output that it reaches or fails to."""
    cell = cells.setdefault(f"node {harmed.node}", {})
    cell |= {"mark": "fault", "words": cell.get("words") or _HARMS.get(harmed.kind, harmed.kind)}
    for name in part.outputs if harmed.output is None else [harmed.output]:
        cell = cells.setdefault(f"output {name}", {})
        event: Mapping[str, object] = part.outputs[name][0] if name in part.outputs else {}
        wrong = [field for field in harmed.fields if field in event and disclosure.holds(field)]
        words = [f"{field} = {disclosure.value(event[field], 40)}" for field in wrong[:1]]
        if harmed.output is None and not words:
            continue
        earlier = [cell["words"]] if cell.get("mark") == "fault" else []
        words = words or [_HARMS.get(harmed.kind, harmed.kind)]
        cell |= {"mark": "fault", "words": ", ".join(dict.fromkeys([*earlier, *words]))}


def output_words(given: Event | None, events: Sequence[Event], disclosure: Disclosure) -> str:
    changes = [] if given is None or len(events) > 1 else changed_fields(given, events[0])
    if len(changes) == 1 and disclosure.holds(changes[0][0]):
        return f"{changes[0][0]} = {disclosure.value(changes[0][1], 40)}"
    return "sent" if len(events) == 1 else f"sent {len(events):,}"


def changed_fields(given: Event, sent: Event) -> list[tuple[str, object]]:
    before = dict(given.items())
    return [
        (name, value)
        for name, value in sent.items()
        if name not in before or (value is not before[name] and shown(value) != shown(before[name]))
    ]
