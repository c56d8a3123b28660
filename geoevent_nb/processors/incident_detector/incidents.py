"""An incident, and the records that the incident detector writes about it."""

from __future__ import annotations

import uuid
from collections.abc import Callable, Sequence
from hashlib import sha1
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import pandas as pd
import shapely
from pyproj import CRS

from ...geometry.earth import WGS84, from_degrees, reproject
from ...model.clock import NEVER
from ...model.columns import Column, from_python, objects
from ...model.definition import Definition
from ...model.errors import InputError
from ...model.event import Event
from ...model.fields import BOOLEAN, DATE, LONG, STRING, FieldType
from ...model.state import Cell, KeyedTable, Store
from ...service.traits import Outcome
from ..shared.tracks import TrackKey

NO_INCIDENT = Outcome("dropped", "no incident")
EXPIRED = Outcome("note", "expired")

MOST_POSITIONS = 25_000_000
TYPES = {"cumulative": "Cumulative", "point_in_time": "PointInTime"}
TAGS = {"TIME_START": "timestamp", "TRACK_ID": "trackId", "GEOMETRY": "geometry"}
_NAMESPACE = uuid.UUID("6d0f7a0e-4c0b-4f6e-9a55-1f2b8c3d7e41")

IdMaker: TypeAlias = Callable[[np.ndarray], Sequence[str] | np.ndarray]  # Gives the ids of some rows.


def incident_fields(geometry: FieldType) -> dict[str, FieldType]:
    """The fields of the server's `incident` definition, in its order."""
    heading = ("id", "name", "type", "status", "alertType", "openCondition", "closeCondition", "description")
    return {
        **dict.fromkeys(heading, STRING),
        "timestamp": DATE,
        **dict.fromkeys(("definitionName", "definitionOwner", "trackId"), STRING),
        "geometry": geometry,
        "duration": LONG,
        "dismissed": BOOLEAN,
        "assignedTo": STRING,
        "note": STRING,
    }


class IncidentPlan(NamedTuple):
    """Where one input definition keeps what the detector needs, and the definition of its records."""

    track: str
    geometry: str | None
    sources: Any
    kept: dict[str, str]  # Output field to source field.
    output: Definition


class Incident(NamedTuple):
    """An open incident."""

    id: str
    started: int
    geometry: Any  # Whole: see `drawn`.
    latest: Event  # The last event that started or updated it.


class Ids(Store):
    """GUIDs that follow from the detector, the track and the opening, and from no other track."""

    def __init__(self) -> None:
        self._instant: Cell[int] = Cell(NEVER)
        self._opened: KeyedTable[TrackKey, int] = (
            KeyedTable()
        )  # How many each track has opened in that instant.

    def issue(self, detector: str, key: TrackKey, clock: int) -> str:
        self._move_to(clock)
        turn = self._opened.get(key, 0)
        self._opened[key] = turn + 1
        return str(uuid.uuid5(_NAMESPACE, ascii((detector, key, clock, turn))))

    def issue_all(self, detector: str, keys: list[TrackKey], codes: np.ndarray, clock: np.ndarray) -> IdMaker:
        """`issue` for openings that are given track by track. Hashing is slow, so it waits until an id is wanted."""
        if not len(codes):
            return lambda wanted: []
        rows = np.arange(len(codes))
        repeats = np.r_[False, (codes[1:] == codes[:-1]) & (clock[1:] == clock[:-1])]
        turns = rows - np.maximum.accumulate(np.where(repeats, 0, rows))
        latest = int(clock.max())
        for row in np.flatnonzero(clock == self._instant.value).tolist():
            turns[row] += self._opened.get(keys[codes[row]], 0)
        self._move_to(latest)
        for row in np.flatnonzero(clock == latest).tolist():
            self._opened[keys[codes[row]]] = int(turns[row]) + 1

        def guids(wanted: np.ndarray) -> list[str]:
            own, tracks = pd.factorize(codes[wanted])
            heads = [_NAMESPACE.bytes + b"(%a, %a, " % (detector, keys[code]) for code in tracks.tolist()]
            openings = zip(
                map(heads.__getitem__, own.data), clock[wanted].data, turns[wanted].data, strict=True
            )
            return _guids(
                b"".join([sha1(b"%b%d, %d)" % each, usedforsecurity=False).digest() for each in openings])
            )

        return guids

    def _move_to(self, clock: int) -> None:
        if clock != self._instant.value:
            self._instant.set(clock)
            for earlier, _ in list(self._opened.items()):
                self._opened.pop(earlier)


class NumberedIds:
    """The ids of the incidents in one call. Its records hold their numbers, which cost nothing to make or sort."""

    def __init__(self) -> None:
        self._parts: list[tuple[range, IdMaker]] = []

    def add(self, count: int, maker: IdMaker) -> np.ndarray:
        """Number so many more incidents."""
        first = self._parts[-1][0].stop if self._parts else 0
        self._parts.append((range(first, first + count), maker))
        return np.arange(first, first + count)

    def add_known(self, incidents: Sequence[Incident]) -> np.ndarray:
        return self.add(len(incidents), objects([incident.id for incident in incidents]).take)

    def texts(self, numbers: np.ndarray) -> np.ndarray:
        found = np.empty(len(numbers), object)
        for span, maker in self._parts:
            own = (numbers >= span.start) & (numbers < span.stop)
            if own.any():
                found[own] = maker(numbers[own] - span.start)
        return found

    def column(self, numbers: np.ndarray) -> Column:
        codes, distinct = pd.factorize(numbers)
        return from_python(self.texts(distinct), STRING).take(codes)


def _guids(digests: bytes) -> list[str]:
    """What `uuid5` makes of each SHA-1 digest, in a tenth of the time."""
    octets = np.frombuffer(digests, np.uint8).reshape(-1, 20)[:, :16].copy()
    octets[:, 6], octets[:, 8] = octets[:, 6] & 0x0F | 0x50, octets[:, 8] & 0x3F | 0x80
    digits = np.frombuffer(octets.tobytes().hex().encode(), np.uint8).reshape(-1, 32)
    return np.insert(digits, [8, 12, 16, 20, 32], list(b"---- "), axis=1).tobytes().decode().split()


def extended(so_far: Any, place: Any, geometry_type: str) -> Any:
    """An incident's geometry after one more event. An event with none leaves it as it was."""
    if place is None or place.is_empty:
        return so_far
    if geometry_type == "point":
        return place
    positions = np.vstack([shapely.get_coordinates(so_far), shapely.get_coordinates(place.centroid)])
    if geometry_type == "multipoint":
        return shapely.multipoints(positions)
    return shapely.linestrings(positions) if len(positions) > 1 else shapely.points(positions[0])


def drawn(geometries: np.ndarray, geometry_type: str, crs: CRS | None) -> np.ndarray:
    """Incidents' geometries as their records have them: a polyline is cut where it crosses 180°."""
    if geometry_type != "polyline" or (crs is not None and crs.geodetic_crs is None):
        return geometries
    west, _, east, _ = shapely.bounds(reproject(shapely.envelope(geometries), crs, WGS84)).T
    wide = (east - west > 180) & (west >= -360) & (east <= 360)
    geometries = geometries.copy()
    geometries[wide] = from_degrees(reproject(geometries[wide], crs, WGS84), crs)
    return geometries


def limit_positions(count: int) -> None:
    """Refuse a call whose records would hold too many vertices, as each repeats all of its incident's so far."""
    if count > MOST_POSITIONS:
        raise InputError(
            f"The records of this call would hold {count:,} locations, since each repeats all those of its incident "
            f'so far, and the most is {MOST_POSITIONS:,}. Use geometry_type="point", or thin the feed first with an '
            "EventVolumeController."
        )
