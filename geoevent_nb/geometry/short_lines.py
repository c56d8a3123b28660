"""Distances, bearings and destinations on the ellipsoid, for arrays.

Bowring's formulas for short lines (1981) are several times as quick as pyproj's geodesics, and within 0.01 mm of them
up to `SHORT` metres and `HIGHEST_LATITUDE`. `inverse` and `forward` leave the rest to pyproj.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from .earth import GEOD, on_arrays
from .threads import on_two_threads, slices

SHORT = 25_000
HIGHEST_LATITUDE = 85
_E2 = GEOD.es / (1 - GEOD.es)  # The second eccentricity, squared.
_POLAR_RADIUS = GEOD.a * np.sqrt(1 + _E2)  # Of curvature.
_ROWS_AT_ONCE = 16_384  # Their working arrays fit in the processor's cache.


def inverse(*ends: np.ndarray) -> tuple[np.ndarray, ...]:
    """The azimuth and the metres from one longitude and latitude to another."""

    def solve(longitude: Any, latitude: Any, to_longitude: Any, to_latitude: Any) -> tuple[np.ndarray, ...]:
        azimuth, metres = _short_inverse(longitude, latitude, to_longitude, to_latitude)
        is_short = (metres <= SHORT) & (np.abs(latitude) <= HIGHEST_LATITUDE)
        if len(rest := np.flatnonzero(~is_short | (np.abs(to_longitude - longitude) > 180))):
            others = (axis[rest] for axis in (longitude, latitude, to_longitude, to_latitude))
            azimuth[rest], _, metres[rest] = on_arrays(GEOD.inv, *others)
        return azimuth, metres

    return _in_slices(solve, ends)


def forward(*start: np.ndarray) -> tuple[np.ndarray, ...]:
    """The longitude and latitude that a longitude, a latitude, an azimuth and metres lead to. NaN leads to NaN."""

    def solve(longitude: Any, latitude: Any, azimuth: Any, metres: Any) -> tuple[np.ndarray, ...]:
        with np.errstate(invalid="ignore"):
            x, y = destinations(longitude, latitude, azimuth, metres)
        if len(
            rest := np.flatnonzero(
                (metres > SHORT) | (np.abs(latitude) > HIGHEST_LATITUDE) | (np.abs(x) > 180)
            )
        ):
            x[rest], y[rest], _ = on_arrays(
                GEOD.fwd, *(axis[rest] for axis in (longitude, latitude, azimuth, metres))
            )
        return x, y

    return _in_slices(solve, start)


def destinations(
    longitude: np.ndarray, latitude: np.ndarray, azimuth: np.ndarray, metres: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """`forward` for short lines only, with no longitude wrapped round.

    The arguments broadcast, so what depends only on the centre or only on the azimuth is worked out once.
    """
    start, heading = np.radians(latitude), np.radians(azimuth)
    sin, cos, east, north = np.sin(start), np.cos(start), np.sin(heading), np.cos(heading)
    a, b = _constants(cos)
    arc = metres * b**2 / _POLAR_RADIUS
    slope = np.tan(arc)
    turn = np.arctan(a * slope * east / (b * cos - slope * sin * north))
    rise = np.arcsin(np.sin(arc) * (north - sin / a * east * np.tan(turn / 2)))
    rise *= b - 0.75 * _E2 * rise * np.sin(2 * start + 2 / 3 * b * rise)
    return longitude + turn * np.degrees(1 / a), latitude + np.degrees(rise)


def _short_inverse(
    longitude: np.ndarray, latitude: np.ndarray, to_longitude: np.ndarray, to_latitude: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    start, rise = np.radians(latitude), np.radians(to_latitude - latitude)
    sin, cos = np.sin(start), np.cos(start)
    a, b = _constants(cos)
    half_turn = a * np.radians(to_longitude - longitude) / 2
    half_rise = rise / (2 * b) * (1 + 0.75 * _E2 / b**2 * rise * np.sin(2 * start + 2 / 3 * rise))
    sin_turn, cos_turn, sin_rise, cos_rise = (f(x) for x in (half_turn, half_rise) for f in (np.sin, np.cos))
    north, east = sin_rise * cos_turn, sin_turn / a * (b * cos * cos_rise - sin * sin_rise)
    convergence = np.arctan((sin + b * cos * sin_rise / cos_rise) * sin_turn / cos_turn / a)
    arc = 2 * np.arcsin(np.minimum(np.sqrt(north**2 + east**2), 1))
    return np.degrees(np.arctan2(east, north) - convergence), _POLAR_RADIUS * arc / b**2


def _constants(cos: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Bowring's A and B, from the cosine of the latitude."""
    squared = cos**2
    return np.sqrt(1 + _E2 * squared**2), np.sqrt(1 + _E2 * squared)


def _in_slices(solve: Callable[..., Any], arrays: tuple[np.ndarray, ...]) -> tuple[np.ndarray, ...]:
    parts = on_two_threads(
        lambda rows: solve(*(array[rows] for array in arrays)), slices(len(arrays[0]), _ROWS_AT_ONCE)
    )
    return parts[0] if len(parts) == 1 else tuple(map(np.concatenate, zip(*parts, strict=True)))
