"""Whether a report outside a fence is within a margin of it, without buffering every fence.

A point's distance to the outline settles nearly all. Only lines, polygons and points at the very limit need a buffer.
"""

from __future__ import annotations

from functools import cached_property
from typing import NamedTuple

import numpy as np
import shapely

from ..geofences.index.fence_index import FenceIndex
from ..geofences.index.outlines import vertices_of
from ..geofences.query import Steps
from ..geofences.table import buffered_rows
from ..geometry.earth import GEOD, WGS84
from ..geometry.locations import Projection
from ..geometry.threads import slices

_BUFFER_ERROR = 0.002  # A buffer's outline strays by up to this share of its distance.
_MOST_ERROR = 0.1
_POINTS_AT_ONCE = 8192


class Margin:
    """The band of some metres around each fence of an index, as `Geofences.buffer` would draw it."""

    def __init__(self, index: FenceIndex, metres: float) -> None:
        self._index, self._metres = index, metres
        self._buffers = np.full(len(index), None, object)

    def holds(self, fences: np.ndarray, places: Steps, rows: np.ndarray) -> np.ndarray:
        """Whether each row, which is not wholly inside its fence, touches the fence or its margin."""
        projection, locations = self._index.projection(places.crs), places.locations
        x, y = locations.x[rows], locations.y[rows]
        holds, is_doubtful = np.zeros(len(rows), bool), np.isnan(x)
        if self._metres:
            points = np.flatnonzero(~is_doubtful)
            for part in (points[each] for each in slices(len(points), _POINTS_AT_ONCE)):
                holds[part], is_doubtful[part] = self._measure(
                    fences[part], *projection.points(x[part], y[part])
                )
        if is_doubtful.any():
            shapes = projection.shapes(locations.geometries[rows[is_doubtful]])
            holds[is_doubtful] = shapely.intersects(self._buffered(fences[is_doubtful]), shapes)
        return holds & self._index.in_force(fences, places.clock[rows]) if self._index.timed else holds

    def _buffered(self, fences: np.ndarray) -> np.ndarray:
        is_new = (np.bincount(fences, minlength=len(self._index)) > 0) & shapely.is_missing(self._buffers)
        if is_new.any():
            rows = self._index.rows().only(is_new)
            drawn = buffered_rows(rows, self._metres) if self._metres else rows
            self._buffers[is_new] = shapely.force_2d(drawn.geometries)  # Copies, as preparing changes them.
            shapely.prepare(self._buffers[is_new])
        return self._buffers[fences]

    @cached_property
    def _boxes(self) -> tuple[np.ndarray, np.ndarray]:
        """The centre of each fence's bounding box, and the distance from there to a corner."""
        low, high = shapely.bounds(self._index.geometries).view(complex).T
        return (low + high) / 2, np.abs(high - low) / 2

    @np.errstate(invalid="ignore", divide="ignore", over="ignore")  # The CRS may not show a point.
    def _measure(self, fences: np.ndarray, x: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Whether each point is surely within the margin, and whether that is too close to call."""
        longitude, latitude = Projection(self._index.crs, WGS84).points(x, y)
        # The margin in degrees each way, from the ellipsoid's two radii of curvature.
        cosine = np.cos(np.radians(latitude))
        w = 1 - GEOD.es * (1 - cosine**2)
        arc = np.degrees(self._metres / GEOD.a) * np.sqrt(w)
        across, up = arc / cosine, arc * w / (1 - GEOD.es)
        # Those change within the margin itself, the more so near a pole. At 180° the map ends.
        error = _BUFFER_ERROR + np.radians(across)
        is_flat = (error < _MOST_ERROR) & (np.abs(longitude) + 2 * across < 180)

        to_fences, place = self._index.projection(WGS84).points, x + 1j * y
        start, east, north = (
            each[0] + 1j * each[1]
            for each in (
                to_fences(longitude, latitude),
                to_fences(longitude + across, latitude),
                to_fences(longitude, latitude + up),
            )
        )
        view = _View.of(place, east - start, north - start)

        centres, radii = (each[fences] for each in self._boxes)
        distances = np.abs(view.seen(np.arange(len(fences)), centres))
        close = np.flatnonzero(np.abs(distances - 1) <= error + radii * view.stretch)
        if len(close):
            asked, which = np.unique(fences[close], return_inverse=True)
            geometries = self._index.geometries[asked]
            distances[close] = _to_outlines(geometries, which, view.only(close), error[close])
        return distances < 1 - error, ~is_flat | (np.abs(distances - 1) <= error)


class _View(NamedTuple):
    """The map as each point sees it, in complex numbers: itself at 0, and the margin around it as the unit circle."""

    place: np.ndarray
    a: np.ndarray
    b: np.ndarray
    stretch: np.ndarray  # The most that a length can grow by.

    @classmethod
    def of(cls, place: np.ndarray, east: np.ndarray, north: np.ndarray) -> _View:
        """The map that takes the step `east` to 1 and the step `north` to i is z -> a z + b conj(z)."""
        scale = 2j * (east.conj() * north).imag
        a, b = (1j * east.conj() - north.conj()) / scale, (north - 1j * east) / scale
        return cls(place, a, b, np.abs(a) + np.abs(b))

    def only(self, points: np.ndarray) -> _View:
        return _View(*(each[points] for each in self))

    def seen(self, points: np.ndarray, places: np.ndarray) -> np.ndarray:
        offsets = places - self.place[points]
        return self.a[points] * offsets + self.b[points] * offsets.conj()


def _to_outlines(geometries: np.ndarray, which: np.ndarray, view: _View, error: np.ndarray) -> np.ndarray:
    """From each point to its geometry's outline. Beyond `error` from 1, it is only sure to be on the right side."""
    coordinates, ring_ends = vertices_of(geometries)
    vertices, starts_edge = coordinates.view(complex).ravel(), np.ones(len(coordinates), bool)
    starts_edge[ring_ends] = False
    along = np.append(0, np.abs(np.diff(vertices)).cumsum())
    offsets = np.append(0, shapely.get_num_coordinates(geometries).cumsum())

    points, found = np.arange(len(which)), np.full(len(which), np.inf)
    first, last = offsets[which], offsets[which + 1] - 1
    start, end = view.seen(points, vertices[first]), view.seen(points, vertices[last])
    # Halve each stretch of outline down to its edges, but drop one that is too short to come near and go back.
    while len(points):
        to_start, to_end = np.abs(start), np.abs(end)
        np.minimum.at(found, points, np.minimum(to_start, to_end))
        nearest = (to_start + to_end - view.stretch[points] * (along[last] - along[first])) / 2
        matters = (nearest <= 1 + error[points]) & (found[points] >= 1 - error[points])
        edges = np.flatnonzero(matters & (last - first == 1) & starts_edge[first])
        np.fmin.at(found, points[edges], _from_origin(start[edges], end[edges]))

        longer = np.flatnonzero(matters & (last - first > 1))
        points, first, last = points[longer], first[longer], last[longer]
        middle = (first + last) // 2
        halfway = view.seen(points, vertices[middle])
        points, first, last = np.tile(points, 2), np.append(first, middle), np.append(middle, last)
        start, end = np.append(start[longer], halfway), np.append(halfway, end[longer])
    return found


def _from_origin(start: np.ndarray, end: np.ndarray) -> np.ndarray:
    """The distance to each edge, or NaN for one of no length."""
    return np.abs(start + np.clip((start / (start - end)).real, 0, 1) * (end - start))
