"""Fences from a feed, ready to draw as a running service holds them."""

from __future__ import annotations

import zlib
from collections.abc import Callable

import numpy as np
import shapely

from ...geofences.synced.fence_set import FenceSet
from ...model.clock import NEVER
from ...service.graph import Graph
from ..words import Data, milliseconds
from .fences import MOST_FENCES, DrawnFences
from .locations import TrackLocations
from .symbols import TONES, outline

_TOLERANCE = 1 / 2000  # Of a fence's outline. A circle keeps a third of its vertices.


class SyncedOutlines:
    """Only the fences that have changed since the last moment are worked out again."""

    def __init__(
        self, locations: TrackLocations, may_show: Callable[[str | None], bool] = lambda track: True
    ) -> None:
        """`may_show` says whether the fences that a track made may be drawn, since they give its location away."""
        self._locations, self._may_show = locations, may_show
        self._known: dict[str, tuple[shapely.Geometry, int, list[Data]]] = {}
        self._latest: tuple[list[object], DrawnFences] | None = None

    def beside(self, given: DrawnFences, graph: Graph, clock: int) -> DrawnFences:
        """The given fences and those that a graph's nodes now hold. It is the same object while they are the same."""
        if not graph.holders:
            return given
        identity: list[object] = [given.parts, *_held(graph, clock)]
        if self._latest is None or any(a is not b for a, b in zip(identity, self._latest[0], strict=True)):
            by_fence, note = self.by_fence(graph, clock)
            parts = [*given.parts, *(part for own in by_fence.values() for part in own)]
            self._latest = identity, DrawnFences(parts, f"{given.note} {note}".strip())
        return self._latest[1]

    def by_fence(self, graph: Graph, clock: int) -> tuple[dict[str, list[Data]], str]:
        """Each fence's parts, which are the same list until it changes, and a note of what was left out."""
        known, notes = {}, []
        for number, held in enumerate(_held(graph, clock)):
            chosen = [at for at, track in enumerate(held.tracks.tolist()) if self._may_show(track)]
            if len(chosen) < len(held):
                notes.append("Fences that other tracks made are left out.")
            if len(chosen) > MOST_FENCES:
                notes.append(f"Only the {MOST_FENCES:,} latest of {len(chosen):,} fences are drawn.")
                chosen = sorted(chosen, key=held.reported.__getitem__)[-MOST_FENCES:]
            for at in chosen:
                key, version = (
                    f"{number} {held.full_names[at]}",
                    (held.geometries[at], int(held.reported[at])),
                )
                old = self._known.get(key)
                is_same = (
                    old is not None
                    and old[1] == version[1]
                    and (old[0] is version[0] or old[0] == version[0])
                )
                known[key] = old if old and is_same else (*version, self._parts(held, at))
        self._known = known
        return {key: parts for key, (_, _, parts) in known.items()}, " ".join(dict.fromkeys(notes))

    def _parts(self, held: FenceSet, at: int) -> list[Data]:
        name, reported = held.names[at], int(held.reported[at])
        parts, _ = self._locations.parts(held.geometries[[at]], held.crs)
        shared = {
            "name": self._locations.names.get(name, name).strip() or name,
            "tone": zlib.crc32(name.encode(errors="replace")) % len(TONES),
            "since": None if reported == NEVER else milliseconds(reported),
        }
        return [
            {**shared, "bounds": np.round(part.bounds, 6).tolist(), **outline(part)}
            for part in shapely.simplify(parts, shapely.length(parts) * _TOLERANCE)
        ]


def _held(graph: Graph, clock: int) -> list[FenceSet]:
    return [graph.nodes[name].fences_at(clock) for name in graph.holders.values()]
