"""Where one node last saw each track: the cache behind enter and exit."""

from collections import OrderedDict
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import compress, repeat
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from pyproj import CRS
from shapely.geometry.base import BaseGeometry

from ..model.keys import group
from ..model.state import Cell, OrderedTable, Store, Table
from .locations import Locations

Key: TypeAlias = tuple[str, str]  # A definition's name and a track's key.


class Sighting(NamedTuple):
    """Where and when an event was."""

    geometry: BaseGeometry
    crs: CRS | None
    clock: int
    memo: dict[Any, tuple[int, ...]] | None = None
    """The fences that it is inside, by index, to save looking it up again as the previous location."""


@dataclass(frozen=True)
class Moves:
    """What a watcher knew as each row of a batch arrived."""

    tracked: np.ndarray
    """Whether the row has a track id."""
    known: np.ndarray
    """Whether its track had a previous location."""
    previous: np.ndarray
    """The row that gave that location, or -1 if none did."""
    carried_rows: np.ndarray
    """The rows whose previous location came from an earlier call; `carried` has those locations."""
    carried: list[Sighting]
    evicting: np.ndarray
    """The rows that pushed another track out."""


class Watcher(Store):
    """With `max_tracks`, a new track pushes out the one seen longest ago."""

    def __init__(self, max_tracks: int | None) -> None:
        self.max_tracks = max_tracks
        # A Sighting's values as a plain tuple, which a batch makes many times faster.
        self._seen: Any = Table() if max_tracks is None else OrderedTable()
        # These two only let an explanation say why a track looks new.
        self._erased: Table[Key, bool] = Table()
        self._has_evicted = Cell(False)

    def __len__(self) -> int:
        return len(self._seen)

    def last_seen(self, key: Key) -> Sighting | None:
        values = self._seen.get(key)
        return Sighting(*values) if type(values) is tuple else values

    def items(self) -> Iterator[tuple[Key, Sighting]]:
        return ((key, Sighting(*values)) for key, values in self._seen.items())

    def why_unknown(self, key: Key) -> str:
        """Why a track has no previous location, with `{}` for the track."""
        if key in self._erased:
            return "the last event of {} had no geometry, so this node takes it for a new track"
        if self._has_evicted.value:
            return f"this node has not seen {{}} before, or has forgotten it (max_tracks={self.max_tracks})"
        return "this node has not seen {} before"

    def move(self, key: Key, now: Sighting | None) -> Key | None:
        """Remember a location, or erase it if there is none. Gives the track that had to make room."""
        if now is None:
            self._seen.pop(key)
            self._erased[key] = True
            return None
        self._erased.pop(key)
        self._seen[key] = now
        if self.max_tracks is None or len(self._seen) <= self.max_tracks:
            return None
        oldest, _ = self._seen.oldest()
        self._seen.pop(oldest)
        self._has_evicted.set(True)
        return oldest

    def move_batch(
        self, codes: np.ndarray, keys: list[Key], locations: Locations, crs: CRS | None, clock: np.ndarray
    ) -> Moves:
        """`move` for every row. `codes` are positions in `keys`, or -1 for a row with no track id."""
        tracks, placed = group(codes, len(keys)), locations.placed()
        firsts, lasts = tracks.firsts, tracks.lasts
        previous = np.full(len(codes), -1)
        previous[tracks.rows[1:]] = tracks.rows[:-1]
        previous[firsts] = -1
        if len(locations.missing):
            previous[~placed[previous]] = -1
        stored = self._seen.get_many(keys)
        carries = np.array([values is not None for values in stored], bool)
        stays, evicting = placed[lasts], np.empty(0, np.intp)

        if self.max_tracks is not None and len(self) + (~carries).sum() > self.max_tracks:
            known, evicting, stays = self._evict(codes, keys, placed, carries)
            previous[~known] = -1
            carries &= known[firsts]
        known = previous >= 0
        known[firsts[carries]] = True

        if len(self._erased):
            for key in keys:
                self._erased.pop(key)
        for code in np.flatnonzero(~stays).tolist():
            self._seen.pop(keys[code])
            if not placed[lasts[code]]:
                self._erased[keys[code]] = True
        order = np.flatnonzero(stays)[np.argsort(lasts[stays])]
        rows = lasts[order]
        sightings = zip(locations.geometries[rows].tolist(), repeat(crs), clock[rows].tolist(), repeat(None))
        self._seen.update([keys[code] for code in order.tolist()], sightings)
        carried = list(compress(stored, carries.tolist()))
        return Moves(codes >= 0, known, previous, firsts[carries], carried, evicting)

    def _evict(
        self, codes: np.ndarray, keys: list[Key], placed: np.ndarray, carries: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Follow the order of eviction: the rows whose track is known, those that evict, and who stays."""
        assert self.max_tracks is not None
        code_of = {key: code for code, key in enumerate(keys)}
        waiting = set(np.flatnonzero(carries).tolist())  # stored, and not yet seen in this batch
        older = (key for key, _ in self._seen.items() if key not in code_of or code_of[key] in waiting)
        recent: OrderedDict[int, None] = OrderedDict()
        room, known, evicting, gone = self.max_tracks - len(self), [], [], []
        for row, (code, is_placed) in enumerate(zip(codes.tolist(), placed.tolist(), strict=True)):
            if code in recent or code in waiting:
                known.append(row)
                waiting.discard(code)
                recent.pop(code, None)
                room += 1
            if code < 0 or not is_placed:
                continue
            recent[code] = None
            if room:
                room -= 1
                continue
            evicting.append(row)
            if (oldest := next(older, None)) is None:
                recent.popitem(last=False)
            else:
                gone.append(oldest)
                waiting.discard(code_of.get(oldest))
        for key in gone:
            self._seen.pop(key)
        if evicting:
            self._has_evicted.set(True)
        return _mask(known, len(codes)), np.array(evicting, np.intp), _mask(list(recent), len(keys))


def _mask(positions: list[int], length: int) -> np.ndarray:
    mask = np.zeros(length, bool)
    mask[positions] = True
    return mask
