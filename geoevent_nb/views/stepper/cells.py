"""The strip's cells: a mark for what a row did with an event, and bands for what it then remembered."""

from __future__ import annotations

from collections.abc import Sequence
from functools import lru_cache

from ...model.event import Event
from ...processors.field_enricher.processor import HIT, STALE
from ...service.trace import Trace, Visit
from ...service.traits import Memory
from ..map.fences import ServiceFences
from ..map.locations import TrackLocations, geometry_of
from ..words import Data, milliseconds, shown
from . import faults
from .faults import Fault
from .key_traces import KeyTrace
from .keys import is_joiner
from .layout import Layout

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
    def __init__(self, locations: TrackLocations, layout: Layout, fences: ServiceFences) -> None:
        self._locations, self._layout, self._fences = locations, layout, fences
        self._tone = lru_cache(1024)(self._tone_of)

    def of_feed(self, trace: Trace, share: KeyTrace, memories: dict[str, list[Memory]]) -> Data:
        locations, position = self._locations, trace.position
        if not share.is_own:
            return {"mark": "note", "words": f"not in poll {share.missed.number}"} if share.missed else {}
        cell: Data = {"mark": "event"}
        if "GEOMETRY" not in trace.event.definition.tags:
            return cell
        if not locations.is_located[position]:
            return {"mark": "note", "words": "at (0, 0)" if locations.at_zero[position] else "no geometry"}
        for name, queries in list(self._layout.queries.items())[:1]:
            # A node that has just seen this very geometry has looked it up already.
            own = [
                each.words for each in memories.get(name, ()) if each.geometry is geometry_of(trace.event)[0]
            ]
            is_known = own and not self._layout.nodes[name].traits.replaces
            words = (
                own[0]
                if is_known
                else faults.fences_in_words(queries, trace.event, int(locations.rows.clock[position]))
            )
            cell["bands"] = [{"words": words, "tone": self._tone(words)}]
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
        elif sent and not words:
            words.append(self._sent_word(name, visits[-1]))
        is_dropped = any(each.kind == "dropped" for each in outcomes)
        is_held = is_joiner(node) and any(visit.event is not None for visit in visits)
        is_null = any(each.kind == "null" for each in outcomes)
        kind = (
            "note"
            if is_null
            else "sent"
            if sent
            else "dropped"
            if is_dropped
            else "held"
            if is_held
            else "note"
        )
        return cell | {"mark": kind, "words": ", ".join(dict.fromkeys(words)) or "sent nothing"}

    def bands(self, name: str, memories: list[Memory]) -> list[Data]:
        drawn = []
        for band in self._layout.nodes[name].traits.bands:
            own = [memory for memory in memories if memory.band == band]
            data: Data = {"words": "; ".join(memory.words for memory in own)}
            if own and name in self._layout.queries:
                data["tone"] = self._tone(own[0].words)
            if own and own[0].until is not None and name not in self._layout.queries:
                data["until"] = milliseconds(own[0].until)
            if own and own[0].actual is not None:
                data["actual"] = own[0].actual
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


def show_fault(fault: Fault, cells: dict[str, Data], share: KeyTrace, given: Event) -> None:
    cell = cells.setdefault(f"node {fault.node}", {})
    words = "join lost" if fault.title == faults.JOIN_LOST else cell.get("words") or "row stays"
    cell |= {"mark": "fault", "words": words}
    for name in share.outputs if fault.kind != "eviction" else ():
        cells[f"output {name}"]["mark"] = "fault"
        nulls = [field for field, value in changed_fields(given, share.outputs[name][0]) if value is None]
        if nulls and fault.is_misled:
            cells[f"output {name}"]["words"] = f"{nulls[-1]} = null"


def output_words(given: Event | None, events: Sequence[Event]) -> str:
    changes = [] if given is None or len(events) > 1 else changed_fields(given, events[0])
    if len(changes) == 1:
        return f"{changes[0][0]} = {shown(changes[0][1], 40)}"
    return "sent" if len(events) == 1 else f"sent {len(events):,}"


def changed_fields(given: Event, sent: Event) -> list[tuple[str, object]]:
    before = dict(given.items())
    return [
        (name, value)
        for name, value in sent.items()
        if name not in before or (value is not before[name] and shown(value) != shown(before[name]))
    ]
