"""Coordinates in any CRS as places on the WGS 84 ellipsoid, where distances and bearings are true."""

from __future__ import annotations

from collections.abc import Callable
from functools import lru_cache, partial
from typing import Any

import numpy as np
import shapely
from pyproj import CRS, Geod, Transformer
from pyproj.exceptions import CRSError, ProjError

from ..model.errors import InputError
from ..model.esri_geometry import crs_from_esri
from .antimeridian import short_way

WGS84 = CRS("EPSG:4326")
GEOD = Geod(ellps="WGS84")


def crs_of(value: Any, option: str) -> CRS:
    """A CRS from a WKID, Esri's own included, or from anything that pyproj takes."""
    try:
        is_wkid = isinstance(value, int | np.integer | str) and str(value).strip().isdecimal()
        return (crs_from_esri({"wkid": int(value)}) if is_wkid else None) or CRS.from_user_input(value)
    except (CRSError, InputError):
        raise InputError(
            f"{option} cannot be {value!r}. Give a WKID such as 3857, or text such as 'EPSG:32618'."
        ) from None


def on_arrays(function: Callable[..., Any], *arrays: np.ndarray) -> tuple[np.ndarray, ...]:
    """Call pyproj, which would read an array of one number as a scalar."""
    given = [array.tolist() for array in arrays] if len(arrays[0]) == 1 else arrays
    return tuple(np.asarray(result, float) for result in function(*given))


def is_placed(shapes: np.ndarray) -> np.ndarray:
    """Whether each geometry is somewhere: not null, empty or infinite."""
    return np.isfinite(shapely.bounds(shapes)).all(axis=1)


def transformer(source: CRS | None, target: CRS | None) -> Transformer | None:
    """None where the two are the same. No CRS means longitude and latitude."""
    # By their text, since hashing a CRS writes out its whole WKT.
    return _transformer((source or WGS84).srs, (target or WGS84).srs)


@lru_cache(maxsize=64)
def _transformer(source: str, target: str) -> Transformer | None:
    if CRS(source).equals(target, ignore_axis_order=True):
        return None
    try:
        return Transformer.from_crs(source, target, always_xy=True)
    except ProjError:
        raise InputError(
            f"There is no way from {CRS(source).name!r} to {CRS(target).name!r}. Use a CRS that is tied to the Earth."
        ) from None


def transformed(shapes: np.ndarray, way: Transformer | None) -> np.ndarray:
    """The geometries moved, heights as they were. One that the target cannot show becomes None."""
    if way is None:
        return shapes
    move = partial(on_arrays, way.transform)

    def moved(xyz: np.ndarray) -> np.ndarray:
        return np.column_stack([*move(xyz[:, 0], xyz[:, 1]), xyz[:, 2:]])

    shapes = shapely.transform(shapes, moved, include_z=None)
    shapes[~is_placed(shapes)] = None
    return shapes


def reproject(shapes: np.ndarray, source: CRS | None, target: CRS | None) -> np.ndarray:
    """The geometries in another CRS."""
    return transformed(shapes, transformer(source, target))


def is_on_earth(shapes: np.ndarray, crs: CRS | None) -> np.ndarray:
    """`is_placed`, and within the range of degrees where the CRS is in degrees."""
    bounds = np.abs(shapely.bounds(shapes))
    placed = np.isfinite(bounds).all(axis=1)
    beyond = placed & (bounds > (360, 90, 360, 90)).any(axis=1)
    if crs is None and beyond.any():
        raise InputError(
            "These geometries have no CRS, and are not longitudes and latitudes. Name it with as_feed(frame, crs=...)."
        )
    return placed & ~beyond if beyond.any() and (crs or WGS84).is_geographic else placed


def filled(shapes: np.ndarray) -> np.ndarray:
    """The geometries with None for each empty one, whose coordinates GEOS refuses to give."""
    return np.where(shapely.is_empty(shapes), np.array(None), shapes)


def degrees_of(points: np.ndarray, crs: CRS | None) -> tuple[np.ndarray, np.ndarray]:
    """Each point's longitude and latitude, or NaN for whatever is not a point on the Earth."""
    if crs is None:
        is_on_earth(points, crs)
    points = filled(points)
    return degrees_at(shapely.get_x(points), shapely.get_y(points), crs)


def degrees_at(x: np.ndarray, y: np.ndarray, crs: CRS | None) -> tuple[np.ndarray, np.ndarray]:
    """`degrees_of`, for coordinates."""
    if way := transformer(crs, WGS84):
        x, y = on_arrays(way.transform, x, y)
    on_earth = (np.abs(x) <= 360) & (np.abs(y) <= 90)
    return np.where(on_earth, x, np.nan), np.where(on_earth, y, np.nan)


def compass(azimuth: Any) -> Any:
    """Degrees clockwise from north, from 0 up to 360. A hair west of north would round to 360 in one step."""
    return azimuth % 360 % 360


def short_way_in(shapes: np.ndarray, crs: CRS | None) -> np.ndarray:
    """The geometries cut at the antimeridian, if their CRS is in degrees."""
    return short_way(shapes) if (crs or WGS84).is_geographic else shapes


def from_degrees(shapes: np.ndarray, crs: CRS | None) -> np.ndarray:
    """Geometries drawn in longitude and latitude, in `crs`, and cut in two where its map ends at 180°."""
    return reproject(short_way(shapes) if _has_seam((crs or WGS84).srs) else shapes, WGS84, crs)


@lru_cache(maxsize=64)
def _has_seam(srs: str) -> bool:
    way = _transformer(WGS84.srs, srs)
    if way is None:
        return True
    east, west = (way.transform(longitude, 10)[0] for longitude in (179.99999, -179.99999))
    return bool(abs(east - west) > 100)


def segments(start: tuple[np.ndarray, ...], end: tuple[np.ndarray, ...], crs: CRS | None) -> np.ndarray:
    """The line between each pair of places given in degrees, or None where one is NaN."""
    ends = np.stack([np.column_stack(start), np.column_stack(end)], axis=1)
    known = np.isfinite(ends).all(axis=(1, 2))
    lines = np.full(len(ends), None, object)
    lines[known] = from_degrees(shapely.linestrings(ends[known]), crs)
    return lines


def in_one_piece(shapes: np.ndarray, crs: CRS | None) -> np.ndarray:
    """Geometries in degrees that straddle 180°, with their western part moved on by 360° to join the rest."""
    west, _, east, _ = shapely.bounds(shapes).T
    wide = np.flatnonzero(east - west > 180)
    if not len(wide) or not (crs or WGS84).is_geographic:
        return shapes
    joined = shapely.transform(shapes[wide], lambda xy: xy + (xy[:, :1] < 0) * (360, 0))
    west, _, east, _ = shapely.bounds(joined).T
    narrow = (east > west) & (east - west < 180)
    shapes = shapes.copy()
    shapes[wide[narrow]] = joined[narrow]
    return shapes


def across_180(draw: Callable[[np.ndarray], np.ndarray], shapes: np.ndarray, crs: CRS | None) -> np.ndarray:
    """Run a planar operation so that it sees a geometry at the antimeridian the short way round."""
    drawn = draw(in_one_piece(shapes, crs))
    if not (crs or WGS84).is_geographic:
        return drawn
    west, _, east, _ = shapely.bounds(drawn).T
    # An edge that truly spans over 180° needs a vertex on the way, or it would be read the short way.
    wide = east - west > 180
    drawn[wide] = shapely.segmentize(drawn[wide], 180)
    return short_way(drawn)
