"""What the idle detector keeps of a track, and its batch path."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import count, islice
from math import dist
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from ...geometry.earth import GEOD
from ..shared.position_node import Positions, Stepped

if TYPE_CHECKING:
    from ..track_idle_detector import TrackIdleDetector


class Stop(NamedTuple):
    longitude: float  # The anchor: where the track last moved to.
    latitude: float
    start: int
    counted_from: int
    idle: bool = False
    lasted: int = 0


STOP = np.dtype(list(zip(Stop._fields, ("f8", "f8", "i8", "i8", "?", "i8"), strict=True)))
REPORT = np.dtype([("idle", "?"), ("lasted", "i8"), ("start", "i8")])

_LEAST_RADIUS = 6e6  # Metres. The Earth nowhere curves as tightly as this.
_ROUNDING = 1e-6  # Metres.


def stops_all(node: TrackIdleDetector, states: list[Stop], positions: Positions) -> Stepped:
    """Each anchor depends on the last, so this is a loop. The chord to the anchor nearly always spares the geodesic."""
    tolerance, limit, continuous = node._metres, node._limit, node._mode == "continuous"
    near, far = tolerance - tolerance**3 / (24 * _LEAST_RADIUS**2) - _ROUNDING, tolerance + _ROUNDING
    before = np.array(states, STOP)
    anchors = list(_geocentric(before["longitude"], before["latitude"]))
    places = _geocentric(positions.longitude, positions.latitude)
    steps = zip(count(), places, positions.longitude.data, positions.latitude.data, positions.time.data)
    reporting, reports = np.zeros(len(positions.time), bool), []
    for track, size in enumerate(np.bincount(positions.track).tolist()):
        anchor, (x, y, start, counted_from, idle, lasted) = anchors[track], states[track]
        for row, place, longitude, latitude, time in islice(steps, size):
            chord = dist(anchor, place)
            if chord >= far or (chord >= near and GEOD.inv(x, y, longitude, latitude)[2] >= tolerance):
                if idle:
                    reporting[row] = True
                    reports.append((False, lasted if node._duration_when_moving else 0, start))
                anchor, x, y = place, longitude, latitude
                start, counted_from, idle, lasted = time, time, False, 0
            elif time - counted_from >= limit:
                lasted = time - counted_from
                if continuous or not idle:
                    reporting[row], idle = True, True
                    reports.append((True, lasted, start))
                    counted_from = counted_from if node._accumulate else time
        states[track] = Stop(x, y, start, counted_from, idle, lasted)
    return Stepped(states, reporting, np.array(reports, REPORT))


def _geocentric(longitude: np.ndarray, latitude: np.ndarray) -> Iterator[tuple[float, float, float]]:
    """x, y and z in metres from the centre of the Earth."""
    longitude, latitude = np.radians(longitude), np.radians(latitude)
    sine = np.sin(latitude)
    normal = GEOD.a / np.sqrt(1 - GEOD.es * sine**2)
    from_axis = normal * np.cos(latitude)
    x, y, z = from_axis * np.cos(longitude), from_axis * np.sin(longitude), normal * (1 - GEOD.es) * sine
    return zip(x.data, y.data, z.data, strict=True)
