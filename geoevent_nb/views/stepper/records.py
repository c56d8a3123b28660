"""Records: what one input event did, as plain data, read from its trace and from the nodes' state after it.

A record has a column of the strip for each key that the event touched: its own, and those that it evicted, orphaned
or let expire. A column has a cell for each row, and the words for the Why tab.
"""

from __future__ import annotations

from collections import defaultdict

from ...model.errors import counted
from ...processors.field_enricher.processor import HIT, MISS, STALE
from ...runners.stepping.hidden import HiddenEvents, hidden_in_words
from ...runners.stepping.playback import Playback
from ...service.engine import Engine
from ...service.explanation import visit_words
from ...service.markup import shortened
from ...service.trace import Trace, Visit
from ...service.traits import Memory
from ..map.fences import ServiceFences
from ..map.locations import TrackLocations, geometry_of
from ..map.symbols import line, mark
from ..words import Data, milliseconds, shown, time_of_day
from . import faults
from .cells import Cells, changed_fields, output_words, show_fault
from .faults import Crossings, Fault
from .key_traces import KeyTrace, split_by_key
from .keys import StripKeys, is_joiner
from .layout import Layout
from .marks import EventOutcomes

RATES = {"hit": HIT, "stale": STALE, "miss": MISS}
_MOST_STEPS, _MOST_SHAPES = 12, 8


class Recorder:
    def __init__(
        self,
        playback: Playback,
        locations: TrackLocations,
        keys: StripKeys,
        layout: Layout,
        outcomes: EventOutcomes,
        fences: ServiceFences,
    ) -> None:
        self._playback, self._locations, self._keys, self._layout, self._outcomes = (
            playback,
            locations,
            keys,
            layout,
            outcomes,
        )
        self._fences, self._hidden, self._crossings = (
            fences,
            HiddenEvents(playback),
            Crossings(playback, locations),
        )
        self._cells = Cells(locations, layout, fences)

    def record(self, trace: Trace, engine: Engine) -> Data:
        """`engine` stands just after the event."""
        position, shares = trace.position, split_by_key(trace, self._keys, self._layout)
        hidden = self._hidden.before(trace)
        columns = {key: self._column(trace, engine, key, share, hidden) for key, share in shares.items()}
        own = int(self._keys.codes[position])
        # The strip turns to another key if that is where the news is.
        wronged = [key for key, column in columns.items() if column["why"]["fault"]]
        wronged.sort(key=lambda key: key == own and columns[own]["why"]["fault"]["kind"] == "eviction")
        gone = [key for key, share in shares.items() if share.has_just_left]
        nodes = engine.graph.nodes
        return {
            "position": position,
            "key": next(iter(wronged or gone), own),
            "columns": columns,
            "counts": self._counts(engine, position + 1),
            "tallies": {
                name: {rate: counts.get(outcome, 0) for rate, outcome in RATES.items()}
                for name in self._layout.stateful
                if MISS in (counts := nodes[name].counts)
            },
            "added": [
                [f"{output}: {name}", shown(value)]
                for output, events in shares[own].outputs.items()
                for name, value in changed_fields(trace.event, events[0])
            ],
        }

    def _column(
        self, trace: Trace, engine: Engine, key: int, share: KeyTrace, hidden: dict[str, dict[str, int]]
    ) -> Data:
        position, layout = trace.position, self._layout
        feed = trace.event.definition.name if share.is_own else self._keys.feed_of(key)
        cells: dict[str, Data] = {row: {} for row in layout.on_the_way(feed)}
        visits: dict[str, list[Visit]] = defaultdict(list)
        for visit in share.visits:
            visits[visit.node].append(visit)
        for name, own in visits.items():
            cells[f"node {name}"] = self._cells.of_node(name, own)
        for name, events in share.outputs.items():
            cells[f"output {name}"] = {
                "mark": "sent",
                "words": output_words(trace.event if share.is_own else None, events),
            }

        memories = {}
        for name in layout.stateful:
            event = next((visit.event for visit in visits.get(name, ()) if visit.event is not None), None)
            if (held := layout.memories(engine, name, key, event)) is not None:
                memories[name] = held
                cells.setdefault(f"node {name}", {})["bands"] = self._cells.bands(name, held)

        cells[f"feed {feed}"] = self._cells.of_feed(trace, share, memories)
        fault = self._fault(trace, key, share, memories, hidden)
        if fault is not None:
            show_fault(fault, cells, share, trace.event)
        table = self._outcomes.table
        is_gone = not share.is_own and table is not None and memories.get(table.name) == []
        unreached = [
            name
            for name in layout.queries
            if f"node {name}" in layout.on_the_way(feed) and name not in visits
        ]
        return {
            "position": position,
            "time": milliseconds(
                share.missed.at if share.missed and not share.is_own else self._locations.rows.clock[position]
            ),
            "count": len(self._keys.played(key, position + 1)),
            "isOwn": share.is_own,
            "place": self._locations.place(position) if share.is_own else None,
            "isGone": is_gone,
            "isHidden": bool(unreached),
            "cells": cells,
            "why": self._why(key, share, fault, hidden if share.is_own else {}),
            "drawn": self._drawn(trace, key, share, fault, is_gone),
        }

    def _fault(
        self,
        trace: Trace,
        key: int,
        share: KeyTrace,
        memories: dict[str, list[Memory]],
        hidden: dict[str, dict[str, int]],
    ) -> Fault | None:
        keys, position, label = self._keys, trace.position, self._keys.label(key)
        if (
            share.missed
            and self._outcomes.table
            and self._outcomes.is_stranded(key, position + 1)
            and share.has_just_left
        ):
            return faults.orphan_row(self._outcomes.table.name, share.missed, label)
        for visit in share.visits:
            name, node = visit.node, self._layout.nodes[visit.node]
            if share.is_own and visit.event is not None and name in self._layout.queries:
                earlier = [
                    each
                    for each in keys.played(key, position)[-8:]
                    if keys.feed_at(each) == keys.feed_at(position)
                ]
                unlocated = (
                    int(earlier[-1]) if earlier and not self._locations.is_located[earlier[-1]] else None
                )
                if fault := self._crossings.fault(trace, visit, hidden.get(name, {}), unlocated, label):
                    return fault
            is_waiting = share.is_own and is_joiner(node) and self._outcome(share)[0] == "held"
            if is_waiting and (lost := self._outcomes.lost_partner(name, position)) is not None:
                arrived = int(self._locations.rows.clock[lost])
                return faults.lost_join(name, node.traits.capacity, label, keys.feed_at(lost), arrived)
            for remark in visit.remarks:
                if remark.outcome == STALE and (
                    stale := [each for each in memories.get(name, ()) if each.actual]
                ):
                    return faults.stale_value(name, stale[0], label)
                if remark.outcome is not None and remark.outcome.kind == "evicted" and is_joiner(node):
                    victim, newcomer = (
                        self._locations.label(str(remark.facts.get("key"))),
                        keys.label(keys.codes[position]),
                    )
                    now = int(self._locations.rows.clock[position])
                    return faults.eviction(
                        name, node.traits.capacity, remark.facts["record"], victim, newcomer, now
                    )
        return None

    def _why(self, key: int, share: KeyTrace, fault: Fault | None, hidden: dict[str, dict[str, int]]) -> Data:
        steps = []
        for visit in share.visits[:_MOST_STEPS]:
            is_starved = visit.event is not None and visit.node in hidden and fault is None
            starved = f". {hidden_in_words('it', hidden[visit.node])}" if is_starved else ""
            steps.append([visit.node, visit_words(visit) + starved])
        if len(share.visits) > _MOST_STEPS:
            steps.append(["", f"and {counted(len(share.visits) - _MOST_STEPS, 'more step')}"])
        if fault is not None:
            blame = {
                "kind": fault.kind,
                "node": fault.node,
                "cause": fault.culprit,
                "misled": f"node {fault.node}" if fault.is_misled else None,
                "advice": fault.advice,
            }
            return {
                "mark": "fault",
                "title": fault.title,
                "what": fault.what,
                "cause": fault.cause,
                "fault": blame,
                "steps": steps,
            }
        kind, title = self._outcome(share)
        what = self._keys.label(key) if self._keys.names[key] is not None else ""
        if share.missed is not None and not share.is_own:
            what += f" is not in poll {share.missed.number}, at {time_of_day(share.missed.at)}."
        return {"mark": kind, "title": title, "what": what, "fault": None, "steps": steps}

    def _outcome(self, share: KeyTrace) -> tuple[str, str]:
        if not share.is_own:
            return (
                "note",
                "This track has left the feed" if share.missed else "Another event moved this track's state",
            )
        if share.outputs:
            return "sent", f"Sent to {', '.join(share.outputs)}"
        for visit in reversed(share.visits):
            if visit.event is not None and not visit.sent:
                if any(remark.outcome and remark.outcome.kind == "dropped" for remark in visit.remarks):
                    return "dropped", f"Dropped by {visit.node}"
                is_held = is_joiner(self._layout.nodes[visit.node])
                return (
                    ("held", f"Held by {visit.node}") if is_held else ("note", f"{visit.node} sent nothing")
                )
        return "note", "Nothing reached an output"

    def _drawn(
        self, trace: Trace, key: int, share: KeyTrace, fault: Fault | None, is_gone: bool
    ) -> list[Data]:
        """What the map adds while this is the current event."""
        locations, position, drawn = self._locations, trace.position, list[Data]()
        here = locations.place(position) if share.is_own else None
        last = here or locations.place(self._keys.last_located(key, position + 1))
        if not share.is_own:
            if last is not None:
                symbol = "current" if fault is None else "evicted" if fault.kind == "eviction" else "orphan"
                name = locations.names.get(text := str(self._keys.names[key]), text)
                words = "evicted" if symbol == "evicted" else "row deleted" if is_gone else "last seen here"
                drawn += [mark("current", last), mark(symbol, last, f"{shortened(name, 24)}: {words}")]
            return drawn
        own = geometry_of(trace.event)[0]
        if own is not None and own.geom_type != "Point":
            drawn += locations.outlines("shape", trace.event)
        for event in [event for events in share.outputs.values() for event in events][:_MOST_SHAPES]:
            if (made := geometry_of(event)[0]) is not own and made != own:
                drawn += locations.outlines("output", event)
        for visit in share.visits:
            for partner in (remark.facts["partner"] for remark in visit.remarks if "partner" in remark.facts):
                there = locations.place_of(*geometry_of(partner))
                drawn += [mark("join", place) for place in (here, there) if place is not None]
                drawn += [line("join", [here, there])] if here and there else []
                last = here or there
            is_misled = fault is not None and fault.is_misled and fault.node == visit.node
            if is_misled and here and (location := faults.remembered_location(visit)):
                there = locations.place_of(location.geometry, location.crs)
                words = f"{visit.node} last saw it here"
                drawn += [line("jump", [there, here]), mark("remembered", there, words)] if there else []
        if last is not None:
            drawn += [mark("fault", last)] * (fault is not None)
            drawn.append(mark("current", last, "this event" if here else "this track's last location"))
        return drawn

    def _counts(self, engine: Engine, position: int) -> dict[str, list[int]]:
        """For each node, its events in and out and the size of its cache. For each output, its events."""
        counts = {}
        for name in self._layout.nodes:
            node = engine.graph.nodes[name]
            counts[f"node {name}"] = [node.counts["received"], node.counts["sent"], node.size()]
        for name, stream in self._playback.outputs.items():
            counts[f"output {name}"] = [int(stream.positions.searchsorted(position))]
        return counts
