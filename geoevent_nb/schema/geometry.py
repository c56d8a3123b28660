"""The geometry that a location's columns make."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd
import pyproj
import shapely
from geopandas.array import GeometryArray, GeometryDtype

from ..model.errors import InputError, warn
from ..model.fields import TEXT
from ..model.points import Points, as_shapes
from .cells import as_text
from .coordinates import check_degrees, off_the_globe, read_axes, side_of, wgs84
from .names import axis, pair_order
from .origin import Origin
from .position import PositionSearch
from .sample import Sample
from .shapes import LATITUDE_FIRST, PAIR, plain_points, read_shapes

Columns = Mapping[str, pd.Series]


def points_from(
    columns: Columns, x_name: str, y_name: str, crs: pyproj.CRS | None, origin: Origin
) -> GeometryArray:
    hemispheres = PositionSearch(Sample(columns, by_name=True)).hemispheres((x_name, y_name))
    x, y = coordinates_from(columns, x_name, y_name, crs, origin, hemispheres)
    return as_shapes(Points.at(x, y, crs or wgs84()))


def coordinates_from(
    columns: Columns,
    x_name: str,
    y_name: str,
    crs: pyproj.CRS | None,
    origin: Origin,
    hemispheres: Sequence[str] = (),
) -> tuple[np.ndarray, np.ndarray]:
    """Checked x and y, with NaN where there is no location."""
    x_side, y_side = hemispheres or ("", "")
    x, y = read_axes(_sided(columns, x_name, x_side), _sided(columns, y_name, y_side), origin)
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
    return x, y


def _sided(columns: Columns, name: str, side: str) -> pd.Series:
    """A coordinate with its hemisphere after it, if another column holds that."""
    if not side:
        return columns[name].rename(name)
    letters = columns[side].astype(object).map(side_of).fillna("").astype(TEXT)
    return (pd.Series(pd.array(as_text(columns[name]), dtype=TEXT)) + letters).rename(name)


def shapes_from(
    column: pd.Series, name: str, crs: pyproj.CRS | None, origin: Origin, latitude_first: bool | None = None
) -> GeometryArray:
    """Unless `latitude_first` says which axis comes first, the name or the notation does. It may be `Points`."""
    to_swap = f"Pass latitude_first={not latitude_first}."
    if (points := plain_points(column)) is not None:
        x, y = (points.ys, points.xs) if latitude_first else (points.xs, points.ys)
        crs = settled_crs(crs, points.crs, x, y, repr(name))
        return Points.at(check_degrees(x, y, repr(name), origin, to_swap) if crs.is_geographic else x, y, crs)
    if isinstance(column.dtype, GeometryDtype):
        geometries, own, written = np.array(column.array, dtype=object), column.array.crs, None
    else:
        geometries, own, written = read_shapes(column, name, origin)
    if latitude_first is None and written in (PAIR, LATITUDE_FIRST) and pair_order(name):
        latitude_first = pair_order(name) == "y" and (crs is None or crs.is_geographic)
    if latitude_first is not None and latitude_first != (written == LATITUDE_FIRST):
        geometries = swapped(geometries)
    west, south, east, north = shapely.bounds(geometries).T
    crs = settled_crs(crs, own, west, south, repr(name))
    if crs.is_geographic:
        is_point = shapely.get_type_id(geometries) == 0
        # A line or a polygon may run past 180 to cross the antimeridian.
        x = np.where(is_point | (np.abs(west) > 360), west, np.clip((west + east) / 2, -180, 180))
        y = np.where(np.abs(north) > np.abs(south), north, south)
        to_swap = f"Pass latitude_first={not latitude_first}."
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
