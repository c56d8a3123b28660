"""The rule of `enter_exit.py`, on columns."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from itertools import compress, islice, repeat
from types import MappingProxyType
from typing import NamedTuple

import numpy as np
from pyproj import CRS

from ..geometry.locations import Locations
from ..model.columns import Column, objects
from ..model.keys import Groups, encode, group
from .enter_exit import Key, Location, LocationCache
from .index.fence_index import FenceIndex
from .index.matches import Matches
from .relations import INSIDE, INTERSECTS
from .store import Geofences
from .synced.history import FencesByRow


@dataclass(frozen=True)
class Moves:
    """What a LocationCache knew as each row of a batch arrived."""

    tracked: np.ndarray
    """Whether the row has a track id."""
    known: np.ndarray
    """Whether its track had a previous location."""
    previous: np.ndarray
    """The row that gave that location, or -1 if none did."""
    carried_rows: np.ndarray
    """The rows whose previous location came from an earlier call; `carried` has those locations."""
    carried: list[Location]
    evicting: np.ndarray
    """The rows that pushed another track out."""
    sides: dict[tuple[FenceIndex, int], tuple[Matches, np.ndarray]] = field(default_factory=dict)
    """What `sides_of` has found so far."""


class Steps(NamedTuple):
    """A batch's locations and, for enter and exit, what the node knew of their tracks."""

    locations: Locations
    crs: CRS | None
    clock: np.ndarray
    moves: Moves | None = None
    synced: Mapping[Geofences, FencesByRow] = MappingProxyType({})

    def answerable(self) -> np.ndarray:
        placed = self.locations.placed()
        return placed if self.moves is None else placed & self.moves.tracked


def crossed(
    index: FenceIndex, steps: Steps, rows: slice, entering: bool, first_event_triggers: bool
) -> Matches:
    """`entered` or `exited`, for a run of rows."""
    moves = steps.moves
    assert moves is not None
    sets, touching = sides_of(index, steps, rows)
    now, earlier = (sets.codes, touching) if entering else (touching, sets.codes)
    previous = moves.previous[rows]
    before = earlier.take(previous - rows.start if rows.start else previous, mode="clip")
    for places, geometries, crs in _earlier_locations(steps, moves, rows):
        matches = index.match_batch(INTERSECTS if entering else INSIDE, Locations.of(geometries), crs)
        sets, before[places] = sets.adding(matches)

    new = np.flatnonzero(~moves.known[rows])
    if not first_event_triggers:
        before[new] = now[new]
    elif entering:
        before[new] = 0
    elif len(new):
        sets, before[new] = sets.adding(Matches.everything(len(index)))
    silent = np.flatnonzero(~steps.answerable()[rows])
    before[silent] = now[silent]
    return sets.recoded(now).minus(before) if entering else sets.recoded(before).minus(now)


def sides_of(index: FenceIndex, steps: Steps, rows: slice) -> tuple[Matches, np.ndarray]:
    """The fences that each row is inside and, as codes among the same sets, those that it is touching."""
    assert steps.moves is not None
    if (known := steps.moves.sides.get((index, rows.start))) is None:
        locations = steps.locations.between(rows)
        inside = index.match_batch(INSIDE, locations, steps.crs)
        touching = inside.codes
        if len(shapes := locations.shapes):
            touching, theirs = touching.copy(), Locations.of(locations.at(shapes))
            inside, touching[shapes] = inside.adding(index.match_batch(INTERSECTS, theirs, steps.crs))
        known = steps.moves.sides[index, rows.start] = inside, touching
    return known


def _earlier_locations(
    steps: Steps, moves: Moves, rows: slice
) -> Iterator[tuple[np.ndarray, np.ndarray, CRS | None]]:
    """The previous locations that lie before these rows: whose they are, the geometries and their CRS."""
    previous = moves.previous[rows]
    if rows.start:
        places = np.flatnonzero((previous >= 0) & (previous < rows.start))
        yield places, steps.locations.at(previous[places]), steps.crs
    if moves.carried:
        geometries, systems, _, _ = zip(*moves.carried, strict=True)
        names = objects([crs and crs.srs for crs in systems]) if len(set(map(id, systems))) > 1 else None
        left = (moves.carried_rows >= rows.start) & (moves.carried_rows < rows.stop)
        while left.any():
            first = int(left.argmax())
            alike = left if names is None else left & (names == names[first])
            yield moves.carried_rows[alike] - rows.start, objects(geometries)[alike], systems[first]
            left = left & ~alike


class Tracks(NamedTuple):
    """A batch's rows by track. It needs no geometry, so it can be worked out while the coordinates are read."""

    keys: list[Key]
    groups: Groups
    tracked: np.ndarray
    previous: np.ndarray

    @classmethod
    def of(cls, definition: str, track_ids: Column) -> Tracks:
        codes, names = encode(track_ids)
        groups, previous = group(codes, len(names)), np.full(len(codes), -1)
        previous[groups.rows[1:]] = groups.rows[:-1]
        previous[groups.firsts] = -1
        return cls([(definition, name) for name in names], groups, codes >= 0, previous)


def move_batch(
    cache: LocationCache, by_track: Tracks, locations: Locations, crs: CRS | None, clock: np.ndarray
) -> Moves:
    """`LocationCache.move` for every row. It takes `by_track.previous` over."""
    (keys, tracks, tracked, previous), placed = by_track, locations.placed()
    firsts, lasts = tracks.firsts, tracks.lasts
    if len(locations.missing):
        previous[~placed[previous]] = -1
    stored = cache.seen.get_many(keys)
    carries = np.array([values is not None for values in stored], bool)
    stays, evicting = placed[lasts], np.empty(0, np.intp)

    if cache.max_tracks is not None and len(cache.seen) + (~carries).sum() > cache.max_tracks:
        unknown, evicting, stays = _evict(cache, keys, tracks, previous, placed, carries)
        previous[unknown] = -1
        carries &= ~np.isin(firsts, unknown)
    known = previous >= 0
    known[firsts[carries]] = True

    if len(cache.erased):
        for key in keys:
            cache.erased.pop(key)
    for code in np.flatnonzero(~stays).tolist():
        cache.seen.pop(keys[code])
        if not placed[lasts[code]]:
            cache.erased[keys[code]] = True
    order = np.flatnonzero(stays)[np.argsort(lasts[stays])]
    rows = lasts[order]
    last = zip(locations.at(rows).tolist(), repeat(crs), clock[rows].tolist(), repeat(None))
    cache.seen.update([keys[code] for code in order.tolist()], last)
    carried = list(compress(stored, carries.tolist()))
    return Moves(tracked, known, previous, firsts[carries], carried, evicting)


def _evict(
    cache: LocationCache,
    keys: list[Key],
    tracks: Groups,
    previous: np.ndarray,
    placed: np.ndarray,
    carries: np.ndarray,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Follow the order of eviction: the rows whose track is not known, those that evict, and who stays.

    Locations are numbered by age, the stored ones first, and all below a frontier are gone. One whose track
    is back within `max_tracks` rows is safe, so the loop passes over most rows.
    """
    assert cache.max_tracks is not None
    count, firsts, rows = len(previous), tracks.firsts, np.arange(len(previous))
    older = [key for key, _ in islice(cache.seen.items(), count + len(keys))]  # No later one can go.
    ages, start = {key: age for age, key in enumerate(older)}, len(older) + 1
    before = np.where(previous >= 0, previous + start, -1)
    before[firsts[carries]] = [ages.get(key, len(older)) for key in compress(keys, carries.tolist())]
    replaced_at, is_tracked = np.full(start + count, count), np.zeros(count, bool)
    replaced_at[before[before >= 0]] = rows[before >= 0]
    is_tracked[tracks.rows] = True
    at_risk = is_tracked & placed & (replaced_at[start:] - rows > cache.max_tracks)
    risked = np.r_[: len(older), start + rows[at_risk]]
    victims = zip(risked.tolist(), replaced_at[risked].tolist(), strict=True)
    doubtful = rows[is_tracked & ((previous < 0) | (rows - previous > cache.max_tracks) | ~placed)]

    room, frontier, unknown, evicting = cache.max_tracks - len(cache.seen), 0, [], []
    for row, age, is_placed in zip(
        *(each.tolist() for each in (doubtful, before[doubtful], placed[doubtful])), strict=True
    ):
        if age >= frontier:
            room += not is_placed
            continue
        unknown.append(row)
        if is_placed and room:
            room -= 1
        elif is_placed:
            evicting.append(row)
            victim, until = next(victims)
            while until <= row:
                victim, until = next(victims)
            frontier = victim + 1
    for key in older[:frontier]:
        cache.seen.pop(key)
    if evicting:
        cache.has_evicted.set(True)
    stays = placed[tracks.lasts] & (start + tracks.lasts >= frontier)
    return np.array(unknown, np.intp), np.array(evicting, np.intp), stays
