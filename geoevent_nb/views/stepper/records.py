"""Records: what a service did on one occasion, as plain data, read from its trace and from the nodes' state after it.

A record has a column of the strip for each key that has a moment then. A column has a cell for each row, the words for
the Why tab, and what the map adds.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from ...analysis.finding import HarmedEvent
from ...model.errors import counted, shortened
from ...processors.field_enricher.processor import STALE
from ...runners.stepping.occasions import POLL_END, Occasion
from ...service.engine import Engine
from ...service.explanation import visit_words
from ...service.trace import Trace, Visit
from ...service.traits import Memory
from ..map.fences import ServiceFences
from ..map.locations import TrackLocations, geometry_of
from ..map.symbols import line, mark
from ..privacy import Disclosure
from ..words import Data, milliseconds, time_of_day
from .cells import Cells, changed_fields, output_words, show_harm
from .findings import STAYS, PlacedFinding
from .key_traces import KeyTrace
from .keys import NOBODY, StripKeys, is_joiner
from .layout import StripLayout
from .marks import TrackMarks
from .mishaps import MishapWords
from .moments import Moment

_MOST_STEPS, _MOST_SHAPES = 12, 8


class ColumnSource(NamedTuple):
    """All that a column is made from."""

    moment: Moment
    trace: Trace
    part: KeyTrace
    engine: Engine  # It stands just after the occasion.
    harm: Sequence[tuple[PlacedFinding, HarmedEvent]]

    @property
    def faults(self) -> list[tuple[PlacedFinding, HarmedEvent]]:
        return [each for each in self.harm if each[0].finding.is_fault]


def occasion_id(occasion: Occasion) -> str:
    """As text, since a clock is too long for JavaScript's numbers."""
    return " ".join(map(str, occasion))


class ColumnWriter:
    def __init__(
        self,
        locations: TrackLocations,
        keys: StripKeys,
        layout: StripLayout,
        marks: TrackMarks,
        fences: ServiceFences,
        disclosure: Disclosure,
        mishaps: MishapWords,
    ) -> None:
        self._mishaps = mishaps
        self._locations, self._keys, self._layout, self._marks = locations, keys, layout, marks
        self._disclosure, self._cells = disclosure, Cells(locations, layout, fences, disclosure)

    def column(self, scene: ColumnSource) -> Data:
        (occasion, key), part, layout = scene.moment, scene.part, self._layout
        feed = scene.trace.event.definition.name if part.is_own else self._keys.feed_of(key)
        visits: dict[str, list[Visit]] = defaultdict(list)
        for visit in part.visits:
            visits[visit.node].append(visit)
        memories = self._memories(scene, visits)
        missed = self._keys.missed_poll(key, occasion) if occasion.kind == POLL_END else None
        cells = self._cells_of(scene, feed, visits, memories, missed)
        is_gone = not part.is_own and memories.get(str(self._marks.table)) == []
        on_the_way = layout.on_the_way(feed)
        return {
            "id": occasion_id(occasion),
            "position": occasion.position,
            "time": milliseconds(occasion.clock),
            "count": len(self._keys.played(key, occasion.position)),
            "isOwn": part.is_own,
            "place": self._locations.place(occasion.played) if part.is_own else None,
            "isGone": is_gone,
            "isHidden": any(f"node {name}" in on_the_way and name not in visits for name in layout.queries),
            "cells": cells,
            "why": self._why(scene, feed, missed),
            "drawn": self._drawn(scene, is_gone),
            "added": self._added(scene),
        }

    def _memories(self, scene: ColumnSource, visits: dict[str, list[Visit]]) -> dict[str, list[Memory]]:
        memories = {}
        for name in self._layout.stateful:
            event = next((visit.event for visit in visits.get(name, ()) if visit.event is not None), None)
            if (held := self._layout.memories(scene.engine, name, scene.moment.key, event)) is not None:
                memories[name] = held
        return memories

    def _cells_of(
        self,
        scene: ColumnSource,
        feed: str,
        visits: dict[str, list[Visit]],
        memories: dict[str, list[Memory]],
        missed: int | None,
    ) -> dict[str, Data]:
        part = scene.part
        cells: dict[str, Data] = {row: {} for row in self._layout.on_the_way(feed)}
        for name, own in visits.items():
            cells[f"node {name}"] = self._cells.of_node(name, own)
        for name, events in part.outputs.items():
            words = output_words(scene.trace.event if part.is_own else None, events, self._disclosure)
            cells[f"output {name}"] = {"mark": "sent", "words": words}
        for name, held in memories.items():
            cells.setdefault(f"node {name}", {})["bands"] = self._cells.bands(name, held)
        if part.is_own:
            cells[f"feed {feed}"] = self._cells.of_event(scene.trace, memories, scene.engine.graph)
        else:
            cells[f"feed {feed}"] = {"mark": "note", "words": f"not in poll {missed}"} if missed else {}
        for poll in self._keys.polls.get(scene.moment.occasion, ()) if scene.moment.key == NOBODY else ():
            cells[f"feed {poll.feed}"] = {"mark": "note", "words": f"poll {poll.number} ends"}
        self._mishaps.mark(scene.moment.occasion, part.is_own, cells, f"feed {feed}")
        for _, harmed in scene.faults:
            show_harm(harmed, cells, part, self._disclosure)
        return cells

    def _added(self, scene: ColumnSource) -> list[list[str]]:
        """The fields of its outputs that the event did not have."""
        return [
            [f"{output}: {name}", self._disclosure.value(value)]
            for output, events in scene.part.outputs.items()
            for name, value in changed_fields(scene.trace.event, events[0])
            if self._disclosure.holds(name)
        ]

    def _why(self, scene: ColumnSource, feed: str, missed: int | None) -> Data:
        visits = scene.part.visits
        steps = [[visit.node, self._step(visit)] for visit in visits[:_MOST_STEPS]]
        if len(visits) > _MOST_STEPS:
            steps.append(["", f"and {counted(len(visits) - _MOST_STEPS, 'more step')}"])
        faults = [self._fault(placed, harmed, feed) for placed, harmed in scene.faults]
        kind, title = self._mishaps.outcome(scene.moment.occasion, scene.part.is_own) or self._outcome(
            scene, missed
        )
        subject = self._subject(scene.moment, missed)
        if told := [] if faults else self._mishaps.sentences(scene.moment, scene.part):
            subject = " ".join([f"{subject.removesuffix('.')}.", *told] if subject else told)
        return {
            "mark": kind,
            "title": title,
            "what": subject,
            "steps": steps,
            "faults": [each for at, each in enumerate(faults) if each not in faults[:at]],
            "notes": list(
                dict.fromkeys(placed.name for placed, _ in scene.harm if not placed.finding.is_fault)
            ),
        }

    def _step(self, visit: Visit) -> str:
        disclosure = self._disclosure
        if not disclosure.speaks_for(self._layout.nodes[visit.node]):
            remarks = [each._replace(words=str(each.outcome)) for each in visit.remarks if each.outcome]
        else:
            remarks = [
                each._replace(words="evicted another track's record")
                if "other key" in each.facts and not disclosure.names(each.facts["other key"])
                else each
                for each in visit.remarks
            ]
        return disclosure.text(
            visit_words(Visit(visit.node, visit.event, visit.occasion, remarks, visit.sent))
        )

    def _fault(self, placed: PlacedFinding, harmed: HarmedEvent, feed: str) -> Data:
        disclosure = self._disclosure
        return {
            "finding": placed.name,
            "node": harmed.node,
            "culprits": [f"node {name}" for name in placed.finding.culprits] or [f"feed {feed}"],
            "title": harmed.title,
            "what": disclosure.text(harmed.what) if all(map(disclosure.holds, harmed.fields)) else "",
            "cause": disclosure.text(harmed.cause),
            "isMisled": harmed.node in self._layout.queries,
            "lasts": harmed.kind == STAYS,
        }

    def _subject(self, moment: Moment, missed: int | None) -> str:
        occasion, key = moment
        if key == NOBODY:
            return " ".join(
                f"Poll {poll.number} of {poll.feed} "
                + (f"listed {counted(poll.size, 'row')}." if poll.size else "was empty.")
                for poll in self._keys.polls.get(occasion, ())
            )
        label = "" if self._keys.names[key] is None else self._keys.label(key)
        return f"{label} is not in poll {missed}, at {time_of_day(occasion.clock)}." if missed else label

    def _outcome(self, scene: ColumnSource, missed: int | None) -> tuple[str, str]:
        part = scene.part
        outcomes = [
            (visit.node, each.outcome) for visit in part.visits for each in visit.remarks if each.outcome
        ]
        notes = [(node, each) for node, each in outcomes if each.kind != "null"]
        if part.outputs and any(each == STALE for _, each in outcomes):
            return "note", f"Sent to {', '.join(part.outputs)}, with a stale value"
        if part.outputs:
            return "sent", f"Sent to {', '.join(part.outputs)}"
        for visit in reversed(part.visits):
            if visit.event is not None and not visit.sent:
                if any(each.outcome and each.outcome.kind == "dropped" for each in visit.remarks):
                    return "dropped", f"Dropped by {visit.node}"
                if self._layout.nodes[visit.node].traits.holds:
                    return "held", f"Kept as a fence by {visit.node}"
                is_held = is_joiner(self._layout.nodes[visit.node])
                return (
                    ("held", f"Held by {visit.node}") if is_held else ("note", f"{visit.node} sent nothing")
                )
        if part.is_own:
            return "note", "Nothing reached an output"
        for node, outcome in notes[-1:]:
            is_evicted = outcome.kind == "evicted"
            return (
                "note",
                f"Evicted from {node}" if is_evicted else f"{outcome.reason.capitalize()} at {node}",
            )
        if missed:
            return "note", "This track has left the feed"
        return (
            "note",
            "A poll ends" if scene.moment.occasion.kind == POLL_END else "This service does nothing now",
        )

    def _drawn(self, scene: ColumnSource, is_gone: bool) -> list[Data]:
        """What the map adds while this is the current moment."""
        locations, (occasion, key), part = self._locations, scene.moment, scene.part
        here = locations.place(occasion.played) if part.is_own else None
        last = here or locations.place(self._keys.last_located(key, occasion.position))
        words = "this event" if here else "this track's last location"
        if part.is_own:
            drawn, partner = self._drawn_for_event(scene, here)
            last = here or partner or last
        else:
            row = self._marks.row_place(scene.moment, scene.engine)
            is_evicted = any(visit.event is None and visit.occasion == "eviction" for visit in part.visits)
            what = (
                "evicted"
                if is_evicted
                else "row deleted"
                if is_gone
                else "its row"
                if row
                else "last seen here"
            )
            text = str(self._keys.names[key])
            drawn, last, words = [], row or last, f"{shortened(locations.names.get(text, text), 24)}: {what}"
        if last is None:
            return drawn
        symbols = {"orphan" if harmed.kind == STAYS else "fault" for _, harmed in scene.faults}
        return [*drawn, *(mark(each, last) for each in sorted(symbols)), mark("current", last, words)]

    def _drawn_for_event(
        self, scene: ColumnSource, here: list[float] | None
    ) -> tuple[list[Data], list[float] | None]:
        """The event's shapes, its join, and where a misled node last saw it. It also gives the partner's place."""
        locations, part, event = self._locations, scene.part, scene.trace.event
        own, drawn, partner = geometry_of(event)[0], list[Data](), None
        if own is not None and own.geom_type != "Point":
            drawn += locations.outlines("shape", event)
        for sent in [each for events in part.outputs.values() for each in events][:_MOST_SHAPES]:
            if (made := geometry_of(sent)[0]) is not own and made != own:
                drawn += locations.outlines("output", sent)
        misled = {harmed.node for _, harmed in scene.faults}
        for node, facts in ((visit.node, remark.facts) for visit in part.visits for remark in visit.remarks):
            if "partner" in facts:
                partner = locations.place_of(*geometry_of(facts["partner"]))
                drawn += [mark("join", place) for place in (here, partner) if place is not None]
                drawn += [line("join", [here, partner])] if here and partner else []
            if node in misled and here and (previous := facts.get("previous")):
                misled.remove(node)
                if there := locations.place_of(previous.geometry, previous.crs):
                    drawn += [
                        line("jump", [there, here]),
                        mark("remembered", there, f"{node} last saw it here"),
                    ]
        return drawn, partner
