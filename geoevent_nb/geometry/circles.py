"""Circles and sectors around points. Small ones are drawn straight onto the ellipsoid, with no plane in between."""

from __future__ import annotations

import numpy as np
import shapely
from pyproj import CRS

from .drawing import LONGEST_EDGE, in_metres
from .earth import degrees_of, from_degrees
from .short_lines import HIGHEST_LATITUDE, destinations
from .threads import slices

_RINGS_AT_ONCE = 256  # Their vertices fit in the processor's cache.


def fans_around(
    points: np.ndarray,
    metres: np.ndarray,
    azimuths: np.ndarray,
    source: CRS | None,
    target: CRS | None,
    plane: CRS | None,
    from_centre: bool,
) -> np.ndarray:
    """`sectors` of any size, true on the ground or measured on `plane`."""
    is_small, centres = small_circles(points, source, metres)
    is_small &= plane is None
    fans, rest = np.empty(len(points), object), ~is_small

    def draw(flat: np.ndarray, per_metre: float) -> np.ndarray:
        apex, angles = shapely.bounds(flat)[:, None, :2], np.radians(azimuths[rest])
        rim = apex + np.dstack([np.sin(angles), np.cos(angles)]) * metres[rest, None, None] * per_metre
        drawn, is_shown = np.full(len(flat), None, object), ~shapely.is_missing(flat)
        drawn[is_shown] = shapely.polygons((np.hstack([apex, rim]) if from_centre else rim)[is_shown])
        return drawn

    if is_small.any():
        fans[is_small] = sectors(
            centres[is_small], metres[is_small], azimuths[is_small], target, from_centre=from_centre
        )
    if rest.any():
        fans[rest] = in_metres(draw, points[rest], source, target, plane)
    return fans


def small_circles(shapes: np.ndarray, crs: CRS | None, metres: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Which geometries are points that `sectors` can draw around at that radius, and each one's place in degrees."""
    longitude, latitude = degrees_of(shapes, crs)
    is_small = (np.abs(latitude) <= HIGHEST_LATITUDE) & (metres > 0) & (metres <= LONGEST_EDGE)
    return is_small, np.column_stack([longitude, latitude])


def sectors(
    centres: np.ndarray, metres: np.ndarray, azimuths: np.ndarray, crs: CRS | None, *, from_centre: bool
) -> np.ndarray:
    """Polygons in `crs`, with a vertex `metres` from each centre at each of its azimuths, or at one row for all."""
    polygons, count = np.empty(len(centres), object), azimuths.shape[1]
    for rows in slices(len(centres), _RINGS_AT_ONCE):
        longitude, latitude = centres[rows, :1], centres[rows, 1:]
        rings = np.empty((len(longitude), from_centre + count + 1, 2))
        rim = rings[:, from_centre:-1]
        rim[..., 0], rim[..., 1] = destinations(
            longitude, latitude, azimuths[rows] if len(azimuths) > 1 else azimuths, metres[rows, None]
        )
        rings[:, 0] = rings[:, -1] = centres[rows] if from_centre else rim[:, 0]
        polygons[rows] = shapely.polygons(rings)
    return from_degrees(polygons, crs)
