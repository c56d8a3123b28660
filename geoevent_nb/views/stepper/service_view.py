"""ServiceView: one service in a Stepper."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Sequence
from functools import cache

import numpy as np

from ...model.errors import counted
from ...processors.field_enricher.processor import STALE
from ...runners.stepping.playback import Playback
from ..map.fences import ServiceFences
from ..map.locations import MOST_MARKS, TrackLocations
from ..map.symbols import SYMBOLS, line
from ..map.viewport import Viewport
from ..words import Data, times
from . import tabs
from .findings import ShownFinding
from .keys import StripKeys
from .layout import Layout
from .marks import ORPHAN_ROW, EventOutcomes
from .records import Recorder
from .strip_history import Cursor, StripHistory

_FREQUENCIES = {
    STALE.reason: "An event gets a stale value",
    "eviction": "A record is evicted",
    ORPHAN_ROW: "A track goes missing",
}


class ServiceView:
    def __init__(self, title: str, playback: Playback, locations: TrackLocations, keys: StripKeys) -> None:
        self.title, self.playback, self._locations, self._keys = title, playback, locations, keys
        self.layout = layout = Layout(playback, keys)
        self.outcomes = EventOutcomes(playback, keys, layout)
        self.fences = ServiceFences(playback.graph, locations)
        self.recorder = Recorder(playback, locations, keys, layout, self.outcomes, self.fences)
        self.history = StripHistory(playback, keys, layout, self.recorder)
        self.findings: list[ShownFinding] = []
        self._cursor = Cursor(playback)
        self.overviews = {name: kind for name in layout.nodes if (kind := tabs.overview_kind(playback, name))}
        self.overview = cache(lambda name: self.overviews[name](playback, name, locations))
        self.node = (layout.stateful or list(layout.nodes) or list(playback.graph.nodes))[-1]

    def found(self, findings: Sequence[ShownFinding]) -> None:
        self.findings = sorted(
            (each for each in findings if len(each.positions)),
            key=lambda each: (not each.is_fault, each.python is None),
        )
        self.outcomes.blame(np.asarray(each.positions) for each in self.findings if each.is_fault)

    def setup(self) -> Data:
        """What stays the same from one moment to the next."""
        frequencies = {
            f"{kind} {node}": f"{_FREQUENCIES[kind]} {times(len(self.outcomes.positions[kind, node]))}."
            for kind, node in sorted(self.outcomes.faults)
        }
        if self.outcomes.table is not None:
            left = counted(self.outcomes.stranded_at_the_end(), "such row")
            frequencies[f"{ORPHAN_ROW} {self.outcomes.table.name}"] += f" The table ends with {left}."
        return {
            "title": self.title,
            "rows": self.layout.rows,
            "settings": {name: tabs.settings(node) for name, node in self.playback.graph.nodes.items()},
            "overviews": list(self.overviews),
            "frequencies": frequencies,
        }

    def at(self, position: int, key: int | None, tab: str) -> Data:
        """The panel and the strip once this many events are played, with the strip on this key."""
        data: Data = {"node": self.node, "record": None, "strip": None, "finding": None, "drawn": []}
        name, now = None if key is None else self._keys.names[key], self.clock(position)
        if key is not None:
            columns = self.history.columns(key, position)
            data["strip"] = {
                "key": name,
                "label": self._keys.label(key),
                "columns": columns,
            }
            data["drawn"] = _trail(columns)
        if position:
            record = self.history.record(position - 1)
            column = record["columns"].get(key) or record["columns"][int(self._keys.codes[position - 1])]
            data["record"] = {part: record[part] for part in ("position", "counts", "tallies", "added")} | {
                "why": column["why"]
            }
            data["drawn"] += column["drawn"]
            # A finding about evictions lists the joins that they cost, and its fix is theirs too.
            fault = column["why"]["fault"]
            same = [
                each
                for each in self.findings
                if fault and fault["kind"] and each.python and each.node == fault["node"]
            ]
            here = [each for each in self.findings if _holds(each.positions, position - 1)]
            data["finding"] = next((each.data for each in [*same, *here]), None)
        if tab == "cache":
            node = self._cursor.at(position).graph.nodes[self.node]
            data["cache"] = tabs.cache_table(self.node, node, self._key_at_node(position, key), now)
        elif tab == "overview" and self.node in self.overviews:
            data["overview"] = self.overview(self.node).at(position, now, name)
        return data

    def marks(self, position: int, view: Viewport | None = None) -> tuple[dict[int, str], str]:
        """The symbol of each track near the view, by its latest located event, and a note of what was left out."""
        latest, note = self._locations.latest(position)
        if view is not None:
            latest = latest[view.holds(self._locations.places[latest], margin=-view.height // 2)]
        if len(latest) > MOST_MARKS:
            latest, note = (
                latest[-MOST_MARKS:],
                f"Only the {MOST_MARKS} latest of {len(latest):,} tracks are marked.",
            )
        engine = self._cursor.at(position) if self.outcomes.needs_state else None
        symbols = {each: self.outcomes.symbol(each, position, engine) for each in latest.tolist()}
        return {each: symbol for each, symbol in symbols.items() if symbol is not None}, note

    def map(self, position: int, drawn: list[Data], view: Viewport) -> Data:
        symbols, note = self.marks(position, view)
        by_symbol: dict[str, list[int]] = {}
        for latest, symbol in symbols.items():
            by_symbol.setdefault(symbol, []).append(latest)
        others = [
            {"symbol": symbol, "marks": self._locations.places[own].tolist(), "isOther": True}
            for symbol, own in by_symbol.items()
        ]
        everything = sorted([*others, *drawn], key=lambda each: list(SYMBOLS).index(each["symbol"]))
        note = f"{note} {self.fences.at(self.clock(position)).note}".strip()
        return {"view": view.data, "drawn": everything, "note": note}

    def clock(self, position: int) -> int:
        clock = self.playback.timeline.clock
        return int(clock[max(position - 1, 0)]) if len(clock) else 0

    def _key_at_node(self, position: int, key: int | None) -> str | None:
        """The text by which the chosen node knows the strip's key, or the current event."""
        node = self.playback.graph.nodes[self.node]
        if self.layout.is_keyed(self.node) or not position or not node.traits.stateful:
            return None if key is None else self._keys.names[key]
        events = [
            visit.event for visit in self.playback.trace(position - 1).visits if visit.node == self.node
        ]
        return next((self.layout.key_in(self.node, event) for event in events if event is not None), None)


def _trail(columns: list[Data]) -> list[Data]:
    located = [column for column in columns if column["place"]]
    drawn = [line("trail", [column["place"] for column in located])] if len(located) > 1 else []
    for symbol, is_hidden in () if columns and columns[-1]["isGone"] else (("seen", False), ("hidden", True)):
        if places := [column["place"] for column in located if column["isHidden"] == is_hidden]:
            drawn.append({"symbol": symbol, "marks": places})
    return drawn


def _holds(positions: Sequence[int], position: int) -> bool:
    at = bisect_left(positions, position)
    return at < len(positions) and positions[at] == position
