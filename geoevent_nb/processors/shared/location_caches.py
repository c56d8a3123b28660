"""A node's view of where events are, and its memory of where their tracks were."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Iterator
from functools import partial
from typing import Any, NamedTuple, Self

import geopandas as gpd
import numpy as np
import pandas as pd
from pyproj import CRS
from shapely import Point

from ...geofences.enter_exit import Location, LocationCache
from ...geofences.enter_exit_batch import Tracks, move_batch
from ...geofences.query import (
    LocationSource,
    Sighting,
    SpatialQuery,
    Steps,
    Synced,
    place_in_words,
    track_in_words,
)
from ...geofences.relations import INSIDE
from ...geofences.synced.history import FencesByRow
from ...geometry.locations import Locations, is_nowhere
from ...geometry.threads import side_by_side
from ...model.batch import Batch
from ...model.clock import NEVER, timestamps
from ...model.definition import Definition
from ...model.errors import InputError
from ...model.event import Event
from ...model.fields import GEOMETRY, TEXT, UNKNOWN
from ...model.keys import key_of
from ...model.state import Store, UndoLog
from ...service.node import Node
from ...service.traits import Memory, Outcome
from .tracks import TrackKey, track_cache

FORGOTTEN = Outcome("evicted", "max_tracks")
ERASED = Outcome("note", "location erased")
ACROSS = Outcome("note", "across an edge")


class SourceFields(NamedTuple):
    """Where one definition keeps what a source needs."""

    source: LocationSource
    field: str
    crs: CRS | None
    track: str | None


class LocationCaches(Store):
    """Where one node last saw each track. Every event updates it, whether or not the node then passes the event."""

    def __init__(self, queries: Iterable[SpatialQuery]) -> None:
        self.queries = tuple(queries)
        self._sources = tuple(dict.fromkeys(query.source for query in self.queries))
        self.growths: list[np.ndarray] | None = None  # If a list, it gets each batch's changes in size.
        self.caches = {source: LocationCache(source.max_tracks) for source in self._sources if source.cached}

    def attach(self, log: UndoLog) -> None:
        for cache in self.caches.values():
            cache.attach(log)

    def copy(self) -> Self:
        twin = super().copy()
        twin.caches = {source: cache.copy() for source, cache in self.caches.items()}
        return twin

    def size(self) -> int:
        size = 0
        for cache in self.caches.values():  # For every event, so `sum` would show.
            size += len(cache.seen)
        return size

    def prepare(self, definition: Definition) -> tuple[SourceFields, ...]:
        sources = []
        for source in self._sources:
            field = definition.resolve(source.geometry)
            kind = definition.fields[field]
            if kind not in (GEOMETRY, UNKNOWN):
                raise InputError(
                    f"{field!r} is a {kind} field, not a geometry. Name another with geometry=, "
                    f"or make it one with as_feed(frame, geometry={field!r})."
                )
            track = definition.tagged("TRACK_ID") if source.cached else None
            sources.append(SourceFields(source, field, kind.crs, track))
        return tuple(sources)

    def observe(
        self, node: Node, event: Event, sources: tuple[SourceFields, ...]
    ) -> dict[LocationSource, Sighting]:
        observed, values = {}, event.field_values
        synced = node.synced_fences(event) if node.traits.synced else None
        for source, field, crs, track_field in sources:
            now = None if is_nowhere(values[field]) else Location(values[field], crs, event.clock, {})
            track = None if track_field is None else key_of(values[track_field])
            if track is None:
                observed[source] = Sighting(now, synced=synced)
                continue
            cache, key = self.caches[source], (event.definition.name, track)
            before = cache.last_seen(key)
            observed[source] = Sighting(
                now, track, before, cache.why_unknown(key) if before is None else "", synced
            )
            if (evicted := cache.move(key, now)) is not None:
                _tell_forgotten(node, evicted[1], source)
            elif now is None and before is not None:
                _tell_erased(node, track)
            if now is not None and type(now.geometry) is not Point:
                self._tell_if_across(node, source, track, now, synced)
        return observed

    def _tell_if_across(
        self, node: Node, source: LocationSource, track: str, now: Location, synced: Synced | None
    ) -> None:
        if fences := [
            name for query in self._asking(source) for name in query.fences_across(now, now.clock, synced)
        ]:
            words = f"it lies across the edge of {fences[0]}, which is neither inside nor outside"
            node.count(ACROSS, lambda: words, key=track)

    def _asking(self, source: LocationSource) -> list[SpatialQuery]:
        return [query for query in self.queries if query.source == source]

    def observe_batch(
        self, node: Node, batch: Batch, sources: tuple[SourceFields, ...]
    ) -> dict[LocationSource, Steps]:
        locations, tracks = _locations_and_tracks(batch, sources)
        observed, size, synced = {}, self.size(), node.synced_by_row(batch)
        for source, field, crs, track_field in sources:
            moves = None
            if track_field is not None:
                moves = move_batch(self.caches[source], tracks[source], locations[field], crs, batch.clock)
                missing = locations[field].missing
                node.count_rows(ERASED, batch, missing[moves.known[missing]])
                node.count_rows(FORGOTTEN, batch, moves.evicting)
            steps = observed[source] = Steps(locations[field], crs, batch.clock, moves, synced)
            if moves is not None and len(steps.locations.shapes):
                across = np.any([query.across_batch(steps) for query in self._asking(source)], axis=0)
                node.count_rows(ACROSS, batch, across & moves.tracked)
        if self.growths is not None:
            self.growths.append(np.sum([_growth(steps) for steps in observed.values()], axis=0))
        elif self.caches and any(len(each.missing) for each in locations.values()):
            # The caches may have shrunk since their peak.
            node.note_size(size + np.cumsum(sum(map(_growth, observed.values()))).max())
        return observed

    def remembers(self, key: TrackKey, now: int, synced: Synced) -> Iterator[Memory]:
        for source, cache in self.caches.items():
            if (last := cache.last_seen(key)) is not None:
                words = place_in_words(self._asking(source), last, now, synced)
                yield Memory(words, last.geometry, last.crs, None if last.clock == NEVER else last.clock)

    def cache(self, synced: Synced, tracks: Collection[str | None] | None = None) -> pd.DataFrame:
        """`definition`, `track_id`, `last_seen`, the fences that the track was `inside`, and its `geometry`."""
        caches = [self._cache_of(source, synced, tracks) for source in self.caches]
        if len(caches) < 2:
            return caches[0] if caches else pd.DataFrame()
        crs = next((cache.crs for cache in caches if cache.crs), None)
        return pd.concat(
            [
                _in_crs(cache, crs).assign(field=source.geometry)
                for source, cache in zip(self.caches, caches, strict=True)
            ],
            ignore_index=True,
        )

    def _cache_of(
        self, source: LocationSource, synced: Synced, tracks: Collection[str | None] | None
    ) -> gpd.GeoDataFrame:
        cache, stored = track_cache(self.caches[source].seen, tracks)
        last = [Location(*values) for values in stored]
        clock = np.array([location.clock for location in last], np.int64)
        systems = pd.Series([location.crs and location.crs.srs for location in last], dtype=object)
        geometry = gpd.GeoSeries([location.geometry for location in last])
        crs = next((location.crs for location in last if location.crs), None)
        for other in set(systems.dropna()) - {crs and crs.srs}:
            geometry[systems == other] = geometry[systems == other].set_crs(other).to_crs(crs).to_numpy()
        inside = self._fences_around(source, geometry.to_numpy(), crs, clock, synced)
        cache = cache.assign(last_seen=timestamps(clock), inside=pd.array(inside, dtype=TEXT))
        return gpd.GeoDataFrame(cache, geometry=geometry, crs=crs)

    def _fences_around(
        self,
        source: LocationSource,
        geometries: np.ndarray,
        crs: CRS | None,
        clock: np.ndarray,
        synced: Synced,
    ) -> list[Any]:
        names: list[dict[str, None]] = [{} for _ in geometries]
        order = np.argsort(clock, kind="stable")
        as_now = {
            fences: FencesByRow.unchanging(held, len(order)) for fences, held in synced.items() if len(order)
        }
        steps = Steps(Locations.of(geometries[order]), crs, clock[order], None, as_now)
        for fences in dict.fromkeys(query.fences for query in self._asking(source) if len(order)):
            rows = iter(order.tolist())
            for index, matches in SpatialQuery(INSIDE, fences, source.geometry).find_in_any(steps):
                for at, row in zip(range(len(matches.codes)), rows, strict=False):
                    names[row].update(dict.fromkeys(index.names[fence] for fence in matches.of(at)))
        return [",".join(each) or None for each in names]


def _locations_and_tracks(
    batch: Batch, sources: tuple[SourceFields, ...]
) -> tuple[dict[str, Locations], dict[LocationSource, Tracks]]:
    """Each geometry field's locations and each cached source's tracks, worked out side by side."""
    shapes = {each.field: batch[each.field] for each in sources}
    jobs: dict[Any, Callable[[], Any]] = {
        **{
            each.source: partial(Tracks.of, batch.definition.name, batch[each.track])
            for each in sources
            if each.track is not None
        },
        **{field: partial(Locations.of, geometries) for field, geometries in shapes.items()},
    }
    done = dict(zip(jobs, side_by_side(list(jobs.values()), len(batch)), strict=True))
    locations = {field: done.pop(field) for field in shapes}
    return locations, done


def _tell_forgotten(node: Node, track: str, source: LocationSource) -> None:
    why = f"seen longest ago, to stay within {source.max_tracks} tracks"
    node.count(FORGOTTEN, lambda: f"forgot {track_in_words(track)}, {why}", key=track)


def _tell_erased(node: Node, track: str) -> None:
    node.count(ERASED, lambda: f"the null geometry erased the last location of {track_in_words(track)}")


def _growth(steps: Steps) -> np.ndarray:
    """How each row changed the size of a cache."""
    if steps.moves is None:
        return np.zeros(len(steps.clock), np.intp)
    growth = steps.answerable().astype(np.intp) - steps.moves.known
    growth[steps.moves.evicting] -= 1
    return growth


def _in_crs(cache: gpd.GeoDataFrame, crs: CRS | None) -> gpd.GeoDataFrame:
    return cache.to_crs(crs) if cache.crs else cache.set_crs(crs)
