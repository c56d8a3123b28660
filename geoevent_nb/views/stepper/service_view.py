"""ServiceView: all that the Stepper shows of one service, which is one side of a comparison."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cache, lru_cache
from typing import NamedTuple

from ...analysis.finding import Finding
from ...analysis.lint import judge
from ...analysis.stress.finding import MishapFinding
from ...model.event import Event
from ...runners.run import Run
from ...runners.stepping.cursor import Cursor
from ...runners.stepping.occasions import START, Occasion
from ...runners.stepping.playback import Playback
from ...runners.timeline import Restarted
from ...service.engine import Engine
from ..map.fences import DrawnFences, ServiceFences, fences_of
from ..map.locations import MOST_MARKS, TrackLocations
from ..map.symbols import SYMBOLS
from ..map.synced_fences import SyncedOutlines
from ..map.viewport import Viewport
from ..privacy import Disclosure
from ..words import Data, milliseconds
from . import tabs
from .caches import CacheTable
from .findings import PlacedFindings
from .happenings import OUTPUT, HappeningKind, Happenings, kinds_in
from .key_traces import KeyTrace, split_by_key
from .keys import NOBODY, StripKeys
from .layout import StripLayout
from .marks import TrackMark, TrackMarks
from .mishaps import MishapWords
from .moments import NO_STEP, Moment, ServiceMoments
from .records import ColumnSource, ColumnWriter

_RECORDS_KEPT = 8000


class Record(NamedTuple):
    """What the service did on one occasion."""

    columns: dict[int, Data]  # By key.
    kinds: dict[int, list[HappeningKind]]  # What happened to each key.
    counts: Data
    dealt_with: dict[
        str, dict[int, str]
    ]  # For each node and key, the text by which the node's cache knows it.


class ServiceView:
    def __init__(
        self,
        title: str,
        playback: Playback,
        locations: TrackLocations,
        keys: StripKeys,
        disclosure: Disclosure,
    ) -> None:
        self.title, self.playback, self.disclosure = title, playback, disclosure
        self._locations, self._keys = locations, keys
        self.layout = layout = StripLayout(playback, keys)
        self.happenings = Happenings(playback)
        self.moments = ServiceMoments(playback, keys, layout)
        self.findings = PlacedFindings([], self.moments)
        self.is_judged = False
        self.marks = TrackMarks(playback, locations, keys, layout, self.happenings)
        self.fences = ServiceFences(fences_of(playback.graph), locations)
        self.synced = SyncedOutlines(locations, cache(self._may_name))
        self.overviews = {name: kind for name in layout.nodes if (kind := tabs.overview_kind(playback, name))}
        self.overview = cache(lambda name: self.overviews[name](playback, name, locations))
        self.cache = cache(lambda name: CacheTable(playback, name, layout, locations, disclosure))
        self.usual_node = (layout.stateful or list(layout.nodes) or list(playback.graph.nodes))[-1]
        self.record = lru_cache(_RECORDS_KEPT)(self._record)
        self._writer = ColumnWriter(
            locations, keys, layout, self.marks, self.fences, disclosure, MishapWords(playback, keys)
        )
        # One goes back over the strip's history, while the other stays at the current moment.
        self._history, self._now = Cursor(playback), Cursor(playback)

    def show_findings(self, findings: Sequence[Finding]) -> None:
        self.findings = PlacedFindings(findings, self.moments)
        self.marks.show_faults(self.findings)
        self.record.cache_clear()

    def judge(self) -> list[Finding]:
        """What lint finds, with the fixes tried. It is slow, and changes nothing here, so another thread may ask.

        Where two days are side by side, only the mishap is judged.
        """
        timeline = self.playback.timeline
        if timeline.beside is not None:
            return [MishapFinding(self.playback, Playback(self.playback.service, timeline.beside))]
        if timeline.recorded is not None:
            return []
        with timeline.layer_answers.shared():
            findings = judge(self.playback.service, timeline)
            for each in findings:
                each.message  # noqa: B018  It tries the fix.
        return findings

    def moments_in(self, block: int) -> dict[Moment, int]:
        own = self.moments.in_block(block)
        return own | {
            moment: max(steps, own.get(moment, NO_STEP))
            for moment, steps in self.findings.in_block(block).items()
        }

    def node(self, chosen: str | None) -> str:
        """The node that the tabs are about: the chosen one, if this service has it."""
        return chosen if chosen in self.playback.graph.nodes and chosen is not None else self.usual_node

    def setup(self) -> Data:
        """What stays the same from one moment to the next."""
        disclosure = self.disclosure
        findings = {
            placed.name: {
                "count": disclosure.text(f"{finding.label}."),
                "cause": disclosure.text(finding.cause),
                "advice": disclosure.text(finding.advice),
                "python": None if finding.fixed is None else disclosure.python(finding.fixed),
            }
            for placed in self.findings.all
            for finding in [placed.finding]
        }
        return {
            "title": self.title,
            "rows": self.layout.rows(disclosure),
            "settings": {
                name: tabs.settings(node, disclosure) for name, node in self.playback.graph.nodes.items()
            },
            "overviews": list(self.overviews),
            "findings": findings,
            "python": disclosure.python(self.playback.service),
        }

    def tab(self, tab: str, node: str, moment: Moment, record: Record | None) -> Data:
        """What the Cache or the Overview tab needs, which is too slow to work out unless it is open."""
        occasion, name = moment.occasion, self._keys.names[moment.key]
        if tab == "cache" and record is None:
            return {"cache": {"rows": [], "size": 0 if node in self.layout.stateful else None}}
        if tab == "cache" and record is not None:
            own = record.dealt_with.get(node, {}).get(moment.key, name)
            return {"cache": self.cache(node).at(self._now.after(occasion).graph.nodes[node], own)}
        if tab == "overview" and node in self.overviews:
            return {"overview": self.overview(node).at(occasion.position, self.clock(occasion), name)}
        return {}

    def track_marks(
        self, occasion: Occasion, view: Viewport | None = None
    ) -> tuple[dict[int, TrackMark], str]:
        """The mark of each track near the view, by its latest located event, and a note of what was left out."""
        latest, note = self._locations.latest(occasion.position)
        if view is not None and self.marks.table is None:  # A row may be far from its track.
            latest = latest[view.holds(self._locations.places[latest], margin=-view.height // 2)]
        if len(latest) > MOST_MARKS:
            note = f"Only the {MOST_MARKS} latest of {len(latest):,} tracks are marked."
        engine = self._now.after(occasion) if self.marks.needs_state else None
        marks = {each: self.marks.mark(each, occasion, engine) for each in latest[-MOST_MARKS:].tolist()}
        return {each: mark for each, mark in marks.items() if mark is not None}, note

    def map(self, occasion: Occasion, drawn: list[Data], view: Viewport) -> Data:
        marks, note = self.track_marks(occasion, view)
        places: dict[str, list[list[float]]] = {}
        for symbol, place in marks.values():
            places.setdefault(symbol, []).append(place)
        others = [{"symbol": symbol, "marks": own, "isOther": True} for symbol, own in places.items()]
        everything = sorted([*others, *drawn], key=lambda each: list(SYMBOLS).index(each["symbol"]))
        return {
            "view": view.data,
            "time": milliseconds(self.clock(occasion)),
            "drawn": everything,
            "note": f"{note} {self.fences_at(occasion).note}".strip(),
        }

    def fences_at(self, occasion: Occasion) -> DrawnFences:
        """The fences as they are on this occasion."""
        clock = self.clock(occasion)
        if not self.playback.graph.holders:
            return self.fences.at(clock)
        return self.synced.beside(self.fences.at(clock), self._now.after(occasion).graph, clock)

    def _may_name(self, track: str | None) -> bool:
        return any(map(self.disclosure.names, [NOBODY, *self._keys.named(track)]))

    def clock(self, occasion: Occasion) -> int:
        """Before the first event, that event's."""
        clock = self.playback.timeline.clock
        return occasion.clock if occasion != START else int(clock[0]) if len(clock) else 0

    def run(self, occasion: Occasion) -> Run:
        """The replay up to an occasion. That of an event also has the end of the poll that the event completes."""
        following = self.playback.timeline.markers(occasion.played, occasion.position)
        if occasion == START or (
            occasion.is_event and not any(isinstance(each, Restarted) for each in following)
        ):
            return Run(self.playback, occasion.position)
        sizes = {name: self._sent_by(name, occasion) for name in self.playback.outputs}
        return Run(self.playback, occasion.position, (self._now.after(occasion).fork(), sizes))

    def traced(
        self, cursor: Cursor, occasion: Occasion, keys: Sequence[int], event: Event | None = None
    ) -> tuple[Record, Engine]:
        """An occasion's record, with a column for each of these keys, and the service just after it."""
        trace, engine = cursor.trace(occasion, event)
        own = int(self._keys.codes[occasion.played]) if occasion.is_event else None
        parts = split_by_key(trace, own, self.layout)
        columns = {}
        for key in keys:
            moment = Moment(occasion, key)
            scene = ColumnSource(moment, trace, parts.get(key, KeyTrace()), engine, self.findings.at(moment))
            columns[key] = self._writer.column(scene)
        reached = not occasion.is_event or any(trace.outputs.values())
        kinds = {key: list(kinds_in(part, self.layout.nodes, reached)) for key, part in parts.items()}
        return Record(columns, kinds, self._counts(engine, occasion), self._dealt_with(parts)), engine

    def _record(self, occasion: Occasion, keys: tuple[int, ...]) -> Record:
        return self.traced(self._history, occasion, keys)[0]

    def _dealt_with(self, parts: dict[int, KeyTrace]) -> dict[str, dict[int, str]]:
        dealt_with: dict[str, dict[int, str]] = {}
        for key, visit in ((key, visit) for key, part in parts.items() for visit in part.visits):
            texts = [self.layout.key_in(visit.node, visit.event)] if visit.event is not None else []
            texts += [*(remark.facts.get("key") for remark in visit.remarks), self._keys.names[key]]
            if visit.node in self.layout.stateful:
                dealt_with.setdefault(visit.node, {})[key] = next(filter(None, texts), "")
        return dealt_with

    def _counts(self, engine: Engine, occasion: Occasion) -> Data:
        """For each node, its events in and out and the size of its cache. For each output, its events."""
        counts: Data = {}
        for name in self.layout.nodes:
            node = engine.graph.nodes[name]
            counts[f"node {name}"] = [node.counts["received"], node.counts["sent"], node.size()]
            if self.overviews.get(name) is tabs.Rates and isinstance(
                rates := self.overview(name), tabs.Rates
            ):
                counts[f"rates {name}"] = [node.counts.get(each, 0) for each in tabs.RATES.values()]
                counts[f"rates {name}"] += rates.queue(occasion)
        for name in self.playback.outputs:
            counts[f"output {name}"] = [self._sent_by(name, occasion)]
        return counts

    def _sent_by(self, output: str, occasion: Occasion) -> int:
        return self.happenings.occasions[HappeningKind(OUTPUT, output)].count_through(occasion)
