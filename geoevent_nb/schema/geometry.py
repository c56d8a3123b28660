"""The geometry that a location's columns make."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd
import pyproj
import shapely
from geopandas.array import GeometryArray

from ..model.errors import InputError, warn
from ..model.points import Points, as_shapes
from .coordinates import axis_parts, check_degrees, off_the_globe, read_axes, wgs84
from .names import axis, names_an_order, names_latitude_first
from .origin import Origin
from .reading import Columns
from .shapes import LATITUDE_FIRST, PAIR, plain_points, read_shapes


def points_from(
    columns: Mapping[str, pd.Series], x: str, y: str, crs: pyproj.CRS | None, origin: Origin
) -> GeometryArray:
    """The points of rows that are no feed, such as fences."""
    return as_shapes(checked_points(columns, axis_parts(columns, (x, y)), crs, origin))


def checked_points(
    columns: Mapping[str, pd.Series], axes: Sequence[Columns], crs: pyproj.CRS | None, origin: Origin
) -> Points:
    """With a null where there is no location. Raises if the coordinates cannot be in that system."""
    (x, y), x_name, y_name = read_axes(columns, axes, origin), axes[0][0], axes[1][0]
    source, unit = f"{x_name!r} and {y_name!r}", (axis(x_name) or ("", "any"))[1]
    if crs is None and unit == "metres":
        raise InputError(
            f"{source} are not degrees. Say which system they are in with crs=, such as 'EPSG:27700'."
        )
    if crs is None or crs.is_geographic:
        x = check_degrees(x, y, source, origin, f"Pass x={y_name!r}, y={x_name!r}.")
    elif unit == "degrees" and np.isfinite(x + y).any() and not off_the_globe(x, y).any():
        raise InputError(
            f"{source} hold degrees, and crs= is {crs.name}, which is not in degrees. crs= says what the "
            "coordinates are in: leave it out, and call to_crs on the feed."
        )
    half = np.isnan(x + y) & (columns[x_name].isna() != columns[y_name].isna()).to_numpy()
    if half.any():
        warn(
            f"{source}: only one of the two is given in {origin.describe(half)}. The geometry is null there."
        )
    return Points.at(x, y, crs or wgs84())


def shapes_from(
    column: pd.Series, name: str, crs: pyproj.CRS | None, origin: Origin, latitude_first: bool | None = None
) -> GeometryArray:
    """Unless `latitude_first` says which axis comes first, the name or the notation does. It may be `Points`."""
    to_swap = f"Pass latitude_first={not latitude_first}."
    if (points := plain_points(column)) is not None:
        x, y = (points.ys, points.xs) if latitude_first else (points.xs, points.ys)
        crs = settled_crs(crs, points.crs, x, y, repr(name))
        return Points.at(check_degrees(x, y, repr(name), origin, to_swap) if crs.is_geographic else x, y, crs)
    geometries, own, written = read_shapes(column, name, origin)
    if latitude_first is None and written in (PAIR, LATITUDE_FIRST) and names_an_order(name):
        latitude_first = bool(names_latitude_first(name)) and (crs is None or crs.is_geographic)
    if latitude_first is not None and latitude_first != (written == LATITUDE_FIRST):
        geometries = swapped(geometries)
    west, south, east, north = shapely.bounds(geometries).T
    crs = settled_crs(crs, own, west, south, repr(name))
    if crs.is_geographic:
        is_point = shapely.get_type_id(geometries) == 0
        # A line or a polygon may run past 180 to cross the antimeridian.
        x = np.where(is_point | (np.abs(west) > 360), west, np.clip((west + east) / 2, -180, 180))
        y = np.where(np.abs(north) > np.abs(south), north, south)
        _move(geometries, x, check_degrees(x, y, repr(name), origin, to_swap))
    return GeometryArray(geometries, crs=crs)


def settled_crs(
    given: pyproj.CRS | None, own: pyproj.CRS | None, x: np.ndarray, y: np.ndarray, source: str
) -> pyproj.CRS:
    """The system of some coordinates, from what the user says and what the data does."""
    if given is not None and own is not None and not given.equals(own, ignore_axis_order=True):
        # GeoJSON is taken for WGS 84 whatever it holds, so crs= may overrule that.
        fits = given.is_geographic or off_the_globe(x, y).any()
        if not (fits and own.equals(wgs84(), ignore_axis_order=True)):
            raise InputError(
                f"{source} is in {own.name}, and crs= says {given.name}. Leave crs= out. To project a feed, "
                "call to_crs on it."
            )
    return given or own or wgs84()


def _move(geometries: np.ndarray, x: np.ndarray, checked: np.ndarray) -> None:
    geometries[np.isnan(checked) & ~np.isnan(x)] = None
    for turn in (-360, 360):
        moved = np.abs(checked - x - turn) < 1
        shift = np.array([turn, 0, 0], float)
        geometries[moved] = shapely.transform(
            geometries[moved], lambda xyz, shift=shift: xyz + shift[: xyz.shape[1]], include_z=None
        )


def swapped(geometries: np.ndarray) -> np.ndarray:
    """With x and y exchanged."""
    return shapely.transform(geometries, lambda xyz: xyz[:, [1, 0, 2][: xyz.shape[1]]], include_z=None)
