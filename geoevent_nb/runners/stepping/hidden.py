"""Which nodes kept a track's events from a node that needs every one of them."""

from __future__ import annotations

from collections.abc import Mapping
from functools import cached_property

import numpy as np

from ...model.keys import Groups
from ...service.trace import Trace
from ..rows import Rows
from .playback import Playback


class HiddenEvents:
    def __init__(self, playback: Playback) -> None:
        self._playback = playback
        self._totals: dict[str, tuple[np.ndarray, dict[str, np.ndarray]]] = {}
        graph = playback.graph
        self._suspects = {
            name: [other for other in graph.ancestors(name) if _may_hide(playback, other)]
            for name, node in graph.nodes.items()
            if node.traits.enters_and_exits
        }

    def before(self, trace: Trace) -> dict[str, dict[str, int]]:
        """For each enter or exit that this event reached: who hid how many of its track's, since the last that did."""
        reached = dict.fromkeys(visit.node for visit in trace.visits if visit.event is not None)
        found = {name: self._counts(name, trace.position) for name in reached if self._suspects.get(name)}
        return {name: counts for name, counts in found.items() if counts}

    def _counts(self, name: str, position: int) -> dict[str, int]:
        if (rank := self._ranks[position]) < 0:
            return {}
        if name not in self._totals:
            self._totals[name] = self._running_totals(name)
        starts, totals = self._totals[name]
        counts = {other: int(total[rank] - total[starts[rank]]) for other, total in totals.items()}
        return {other: count for other, count in counts.items() if count}

    def _running_totals(self, name: str) -> tuple[np.ndarray, dict[str, np.ndarray]]:
        """With the events in order of track: where each one's unseen run starts, and what each node has hidden."""
        graph, journal, tracks = self._playback.graph, self._playback.journal, self._tracks
        arrived = self._mask([journal.received[name].positions])
        restarts = np.r_[True, arrived[:-1]]
        restarts[tracks.starts] = True
        starts = np.maximum.accumulate(np.where(restarts, np.arange(len(restarts)), 0))
        onward, totals = [name, *graph.ancestors(name)], {}
        for other in self._suspects[name]:
            ports = {link.port for user in onward for link in graph.upstream[user] if link.node == other}
            sent = self._mask(
                [each.cause for each in journal.sent[other].batches if ports & {None, each.port}]
            )
            hid = self._mask([journal.received[other].positions]) & ~sent & ~arrived
            totals[other] = np.r_[0, hid.cumsum()]
        return starts, totals

    def _mask(self, positions: list[np.ndarray]) -> np.ndarray:
        mask = np.zeros(len(self._playback), bool)
        for each in positions:
            mask[each] = True
        return mask[self._tracks.rows]

    @cached_property
    def _tracks(self) -> Groups:
        return Rows(self._playback.timeline.feeds).tracks.grouped()

    @cached_property
    def _ranks(self) -> np.ndarray:
        ranks = np.full(len(self._playback), -1)
        ranks[self._tracks.rows] = np.arange(len(self._tracks.rows))
        return ranks


def hidden_in_words(node: str, counts: Mapping[str, int]) -> str:
    """As in "Filter hid this track's 16 earlier events from GeoTagger"."""
    total = sum(counts.values())
    events = "previous event" if total == 1 else f"{total:,} earlier events"
    hiders = [f"{name} ({count:,})" if len(counts) > 1 else name for name, count in counts.items()]
    return f"{' and '.join(hiders)} hid this track's {events} from {node}"


def _may_hide(playback: Playback, name: str) -> bool:
    traits = playback.graph.nodes[name].traits
    return not traits.is_input and (traits.hides or traits.replaces or traits.opaque or bool(traits.ports))
