"""Anchors: the places that a track has moved to. From one anchor up to the next, it stayed at one spot."""

from __future__ import annotations

from math import dist

import numpy as np

from .earth import GEOD

_LEAST_RADIUS = 6e6  # Metres. The Earth nowhere curves as tightly as this.
_ROUNDING = 1e-6  # Metres.


def anchors(longitude: np.ndarray, latitude: np.ndarray, is_first: np.ndarray, metres: float) -> np.ndarray:
    """Whether each place is an anchor: a first one, or `metres` or more on the ground from the last anchor.

    Each depends on the one before, so a loop settles what arrays cannot. The chord nearly always spares the geodesic.
    """
    near, far = metres - metres**3 / (24 * _LEAST_RADIUS**2) - _ROUNDING, metres + _ROUNDING
    places = _geocentric(longitude, latitude)
    # The place before was within reach of the anchor, so a step of twice that is surely beyond it.
    is_anchor = is_first.copy()
    is_anchor[1:] |= _squared(np.diff(places)) >= (2 * far) ** 2
    numbers = np.arange(len(is_anchor))
    known = np.maximum.accumulate(numbers * is_anchor)
    has_strayed = ~is_anchor & (_squared(places - places.take(known, axis=1)) >= max(near, 0) ** 2)
    is_open = np.maximum.accumulate(numbers * has_strayed) > known
    is_open[known[is_open]] = True  # The loop starts from their anchors.
    rows = np.flatnonzero(is_open)

    found, last, anchor = [], 0, (0.0, 0.0, 0.0)
    coordinates = zip(*(axis.take(rows).data for axis in places), strict=True)
    for row, is_known, place in zip(rows.data, is_anchor[rows].data, coordinates, strict=True):
        chord = far if is_known else dist(anchor, place)
        if chord >= near and (
            chord >= far
            or GEOD.inv(longitude[last], latitude[last], longitude[row], latitude[row])[2] >= metres
        ):
            last, anchor = row, place
            found.append(row)
    is_anchor[found] = True
    return is_anchor


def _geocentric(longitude: np.ndarray, latitude: np.ndarray) -> np.ndarray:
    """Rows of x, y and z, in metres from the centre of the Earth."""
    longitude, latitude = np.radians(longitude), np.radians(latitude)
    sine = np.sin(latitude)
    normal = GEOD.a / np.sqrt(1 - GEOD.es * sine**2)
    from_axis = normal * np.cos(latitude)
    return np.stack(
        [from_axis * np.cos(longitude), from_axis * np.sin(longitude), normal * (1 - GEOD.es) * sine]
    )


def _squared(offsets: np.ndarray) -> np.ndarray:
    return np.einsum("ij,ij->j", offsets, offsets)
