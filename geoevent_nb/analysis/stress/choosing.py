"""The mishaps that can matter to a service, sized from its feed."""

from __future__ import annotations

import datetime as dt

import numpy as np
import pandas as pd

from ...model.clock import SECOND, timestamp
from ...runners.mishaps.kinds import Late, LateBatch, Mishap, NoFences, NoGeometry, Repeats, Restart, Stall
from ...runners.rows import Rows, previous_rows
from ...runners.timeline import Timeline
from ...service.graph import Graph
from ...service.node import Node
from ..wiring import is_table

TRY_STRESS = (
    "This service remembers earlier events. ge.stress(service, feed) shows what a restart or a stall costs."
)
_MINUTE = 60 * SECOND
_RESTARTS = (0.1, 0.3, 0.5, 0.7, 0.9)  # As shares of the events, so that none falls in a pause of the feed.
_SHARE = 0.05
_SAMPLE = 50_000  # Events, for the usual wait.
_STALL, _SYNCHRONISATION = 15 * _MINUTE, 2 * _MINUTE


def usual_mishaps(graph: Graph, timeline: Timeline) -> list[list[Mishap]]:
    """For each kind that can matter, the mishaps of which the worst is reported."""
    if not len(timeline):
        return []
    nodes, scale = list(graph.nodes.values()), _Scale(timeline)
    remembers = any(map(remembers_events, nodes))
    has_geometry = any("GEOMETRY" in each.tags for each in timeline.definitions)
    late = scale.lasting(3 * scale.wait)
    kinds: list[tuple[bool, list[Mishap]]] = [
        (remembers, [Restart(at) for at in dict.fromkeys(map(scale.moment, _RESTARTS))]),
        (
            any(node.traits.needs_clock or node.traits.timed or node.traits.opaque for node in nodes),
            [Stall(scale.moment(1 / 3), scale.lasting(max(_STALL, 10 * scale.wait)))],
        ),
        (remembers, [LateBatch(scale.moment(1 / 3), late, scale.lasting(6 * scale.wait))]),
        (remembers, [Late(scale.share, late)]),
        (True, [Repeats(scale.share, late)]),
        (has_geometry and any(map(uses_geometry, nodes)), [NoGeometry(scale.share)]),
        (
            any(node.traits.fences for node in nodes),
            [NoFences(scale.moment(0.5), scale.lasting(max(_SYNCHRONISATION, 2 * scale.wait)))],
        ),
    ]
    return [mishaps for matters, mishaps in kinds if matters]


def remembers_events(node: Node) -> bool:
    """Whether what it does with an event can depend on earlier ones."""
    traits = node.traits
    return (traits.stateful or traits.opaque) and not traits.caches_only and not traits.is_placeholder


def uses_geometry(node: Node) -> bool:
    traits = node.traits
    names = (*traits.needs_tags, *traits.reads)
    return bool(traits.fences) or traits.opaque or is_table(node) or "GEOMETRY" in names


class _Scale:
    """How long a recording is, and how often its tracks report."""

    def __init__(self, timeline: Timeline) -> None:
        self._clock = clock = timeline.clock
        # One event from another year does not make it longer.
        first, last = (int(clock[round(share * (len(clock) - 1))]) for share in (0.02, 0.98))
        self._span = max(last - first, SECOND)
        self.wait = _usual_wait(timeline) or self._span // 30
        self.share = _SHARE if (len(timeline.poll_ends) or len(timeline)) * _SHARE >= 3 else 0.25

    def moment(self, share: float) -> pd.Timestamp:
        """A round moment, when about this share of the events has come."""
        exact = int(self._clock[int(share * len(self._clock))])
        unit = _MINUTE if self._span >= 20 * _MINUTE else SECOND
        rounded = (exact + unit // 2) // unit * unit
        return timestamp(rounded if self._clock[0] < rounded <= self._clock[-1] else exact)

    def lasting(self, wanted: int) -> dt.timedelta:
        """A round duration near that, and no more than a fifth of the recording unless reports are so far apart."""
        span = min(wanted, max(self._span // 5, 2 * self.wait))
        unit = next((each for each in (60 * _MINUTE, _MINUTE) if span >= 2 * each), SECOND)
        return dt.timedelta(seconds=max(round(span / unit), 1) * unit // SECOND)


def _usual_wait(timeline: Timeline) -> int:
    """The median time from one event of a track to its next. It is 0 if there is none."""
    start = max((len(timeline) - _SAMPLE) // 2, 0)
    for first, last in dict.fromkeys([(start, min(start + _SAMPLE, len(timeline))), (0, len(timeline))]):
        rows = Rows(timeline.between(first, last))
        previous = previous_rows(rows.tracks) if rows.tracks.names else np.arange(len(rows)) - 1
        waits = (rows.clock - rows.clock[previous])[previous >= 0]
        if waits.any():
            return int(np.median(waits[waits > 0]))
    return 0
