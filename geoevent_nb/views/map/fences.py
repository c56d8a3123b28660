"""The fences of a service, ready to draw."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import shapely

from ...geofences.index.fence_index import FenceIndex
from ...geofences.query import SpatialQuery
from ...geofences.relations import OPERATORS
from ...geofences.store import Geofences
from ...service.graph import Graph
from ..words import Data
from .locations import TrackLocations
from .symbols import TONES, outline

MOST_FENCES, _MOST_VERTICES = 1000, 40_000


class DrawnFences(NamedTuple):
    parts: list[Data]  # Each has a name, a tone, its bounds and its outline.
    note: str  # What was left out.

    @property
    def corners(self) -> np.ndarray:
        return np.array([part["bounds"] for part in self.parts], float).reshape(-1, 2)


def fences_of(graph: Graph) -> list[Geofences]:
    """The fences that a service's nodes use."""
    return [each for node in graph.nodes.values() for each in node.traits.fences]


class ServiceFences:
    def __init__(self, stores: Sequence[Geofences], locations: TrackLocations) -> None:
        self._locations = locations
        self._queries = [SpatialQuery(OPERATORS["inside"], each, "GEOMETRY") for each in stores]
        indexes = [index for query in self._queries for index in query.indexes()]
        self.tones = _tones(indexes)
        self.can_change = len(indexes) > len(self._queries) or any(index.timed for index in indexes)
        self._latest: tuple[object, DrawnFences] | None = None

    def at(self, clock: int) -> DrawnFences:
        """Those in force. It is the same object for as long as they are the same."""
        if self._latest is not None and not self.can_change:
            return self._latest[1]
        chosen = {
            index: np.flatnonzero(index.in_force(slice(None), clock))
            if index.timed
            else np.arange(len(index))
            for query in self._queries
            for _, index in query.spans(np.array([clock]))
        }
        identity = [(index, numbers.tobytes()) for index, numbers in chosen.items()]
        if self._latest is None or self._latest[0] != identity:
            self._latest = identity, self._drawn(chosen)
        return self._latest[1]

    def _drawn(self, chosen: dict[FenceIndex, np.ndarray]) -> DrawnFences:
        # Two nodes may hold equal fences in different objects.
        distinct = {}
        for index, numbers in chosen.items():
            own, owners = self._locations.parts(index.geometries[numbers], index.crs)
            for part, text, number in zip(own, shapely.to_wkb(own), numbers[owners], strict=True):
                distinct[index.names[number], text] = part
        names, parts = (
            np.array([name for name, _ in distinct], object),
            np.array([*distinct.values()], object),
        )
        notes = []
        if len(parts) > MOST_FENCES:
            corners = self._locations.extent
            centre = shapely.Point(corners.mean(axis=0)) if len(corners) else shapely.centroid(parts[0])
            near = np.argsort(shapely.distance(shapely.envelope(parts), centre), kind="stable")[:MOST_FENCES]
            notes.append(f"Only {MOST_FENCES:,} of {len(parts):,} fences are drawn.")
            names, parts = names[near], parts[near]
        if shapely.get_num_coordinates(parts).sum() > _MOST_VERTICES:
            parts = shapely.simplify(parts, shapely.length(parts).sum() / _MOST_VERTICES / 4)
            notes.append("Fences are drawn simplified.")
        drawn = [
            {
                "name": name,
                "tone": self.tones[name],
                "bounds": np.round(part.bounds, 6).tolist(),
                **outline(part),
            }
            for name, part in zip(names, parts, strict=True)
        ]
        return DrawnFences(drawn, " ".join(notes))


def _tones(indexes: list[FenceIndex]) -> dict[str, int]:
    """Colours in turn, passing over those that a fence's neighbours have."""
    tones: dict[str, int] = {}
    for index in indexes:
        tree = shapely.STRtree(index.geometries) if len(index) <= MOST_FENCES else None
        for name, fence in zip(index.names, index.geometries, strict=True):
            if name not in tones:
                taken = [] if tree is None else [tones.get(index.names[each]) for each in tree.query(fence)]
                tones[name] = min(
                    ((len(tones) + turn) % len(TONES) for turn in range(len(TONES))), key=taken.count
                )
    return tones
