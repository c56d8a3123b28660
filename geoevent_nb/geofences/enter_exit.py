"""Enter and exit: the whole rule, for one event. `enter_exit_batch.py` does the same to columns.

Each node has its own LocationCache, so it compares an event with the last one that *it* received for that track.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeAlias

from pyproj import CRS
from shapely import Geometry, Point

from ..model.state import Cell, KeyedTable, OrderedTable, Store
from .index.fence_index import FenceIndex
from .relations import INSIDE, INTERSECTS
from .synced.fence_set import FenceSet

Key: TypeAlias = tuple[str, str]  # A definition's name and a track's key.
Fences: TypeAlias = FenceIndex | FenceSet  # Those of one moment: given, or from a feed.


def entered(
    fences: Fences, before: Location | None, now: Location, first_event_triggers: bool
) -> Sequence[int]:
    """The fences that the track is now wholly inside, and was wholly outside."""
    inside = now.sides(fences).inside
    if before is None:
        return inside if first_event_triggers else ()
    was_touching = before.sides(fences).touching
    return () if inside == was_touching else [fence for fence in inside if fence not in was_touching]


def exited(
    fences: Fences, before: Location | None, now: Location, first_event_triggers: bool
) -> Sequence[int]:
    """The fences that the track was wholly inside, and is now wholly outside."""
    if before is None:
        was_inside: Sequence[int] = range(len(fences)) if first_event_triggers else ()
    else:
        was_inside = before.sides(fences).inside
    touching = now.sides(fences).touching
    return () if was_inside == touching else [fence for fence in was_inside if fence not in touching]


class LocationCache(Store):
    """Where one node last saw each track."""

    def move(self, key: Key, now: Location | None) -> Key | None:
        """Remember a track's location, whatever the node decides. Gives the track that had to make room."""
        if now is None:  # An event with no geometry erases it, so the track's next event is a first event.
            self.seen.pop(key)
            self.erased[key] = True
            return None
        self.erased.pop(key)
        self.seen[key] = now
        if self.max_tracks is None or len(self.seen) <= self.max_tracks:
            return None
        oldest, _ = self.seen.oldest()  # The track seen longest ago is forgotten, with the same effect.
        self.seen.pop(oldest)
        self.has_evicted.set(True)
        return oldest

    def __init__(self, max_tracks: int | None) -> None:
        self.max_tracks = max_tracks
        # A batch stores a Location's values as a plain tuple, which it makes many times faster.
        self.seen: Any = KeyedTable() if max_tracks is None else OrderedTable()
        # These two only let an explanation say why a track looks new.
        self.erased: KeyedTable[Key, bool] = KeyedTable()
        self.has_evicted = Cell(False)

    def last_seen(self, key: Key) -> Location | None:
        values = self.seen.get(key)
        return Location(*values) if type(values) is tuple else values

    def why_unknown(self, key: Key) -> str:
        """Why a track has no previous location, with `{}` for the track."""
        if key in self.erased:
            return "the last event of {} had no geometry, so this node takes it for a new track"
        if self.has_evicted.value:
            return f"this node has not seen {{}} before, or has forgotten it (max_tracks={self.max_tracks})"
        return "this node has not seen {} before"


@dataclass(slots=True)
class Sides:
    """The fences that a geometry is wholly inside, edge included, and those that it is not wholly outside.

    They are the same for a point. A line or a polygon across a fence's edge is only touching it.
    """

    inside: tuple[int, ...]
    touching: tuple[int, ...]

    @property
    def across(self) -> list[int]:
        return [fence for fence in self.touching if fence not in self.inside]


class Location(NamedTuple):
    """Where and when an event was."""

    geometry: Geometry
    crs: CRS | None
    clock: int
    memo: dict[Fences, Sides] | None = None  # Saves a second lookup, when this is the previous location.

    def sides(self, fences: Fences) -> Sides:
        geometry, crs, _, memo = self
        if memo is None or (sides := memo.get(fences)) is None:
            inside = fences.match(INSIDE, geometry, crs)
            sides = Sides(
                inside, inside if type(geometry) is Point else fences.match(INTERSECTS, geometry, crs)
            )
            if memo is not None and type(fences) is FenceIndex:  # It must not keep old synced fences alive.
                memo[fences] = sides
        return sides
