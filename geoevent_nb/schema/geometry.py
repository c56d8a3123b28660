"""Which columns hold the geometry, and the geometry that they make."""

from __future__ import annotations

from collections.abc import Mapping
from itertools import pairwise

import numpy as np
import pandas as pd
import pyproj
import shapely
from geopandas.array import GeometryArray, GeometryDtype

from ..model.collector import collector_paused
from ..model.errors import InputError, listed, warn
from ..model.fields import TEXT
from .cells import as_text, sample
from .coordinates import check_degrees, off_the_globe, read_axes, wgs84
from .names import axis, best, pair_order, pair_rank, shape_rank, squeezed, words
from .origin import Origin
from .shapes import LATITUDE_FIRST, PAIR, column_notation, read_shapes

Columns = Mapping[str, pd.Series]
_SIDE_WORDS = {"ns", "ew", "we", "hemisphere", "hemi", "hem"}


def find_geometry(columns: Columns, crs: pyproj.CRS | None, active: str | None) -> list[str]:
    """No column, the one that holds geometries, or x and y."""
    if active in columns:
        return [active or ""]
    stored = {
        name: shape_rank(name) + 1 for name, col in columns.items() if isinstance(col.dtype, GeometryDtype)
    }
    named = {
        name: 1
        for name, column in columns.items()
        if shape_rank(name) == 2 and (column.empty or column_notation(column))
    }
    if found := best(stored or named, "the geometry", "geometry"):
        return [found]
    if pair := _find_pair(columns, crs):
        return pair
    written = {name: column_notation(column) for name, column in columns.items()}
    # Under another name, "1,5" is more likely a number than a point.
    fits = {
        name: shape_rank(name) + (how not in (PAIR, LATITUDE_FIRST)) for name, how in written.items() if how
    }
    empty = {
        name: 1 for name, column in columns.items() if shape_rank(name) == 2 and not column.notna().any()
    }
    if found := best(fits, "the geometry", "geometry") or best(empty, "the geometry", "geometry"):
        return [found]
    lone = [name for name in columns if (fit := axis(name)) and fit[1:] == ("degrees", ())]
    if lone:
        raise InputError(
            f"{lone[0]!r} is one coordinate, and no column looks like the other. Name the two with x= and y=, "
            f"or pass geometry=False. The columns are {listed(columns)}."
        )
    return []


def _find_pair(columns: Columns, crs: pyproj.CRS | None) -> list[str]:
    groups: dict[tuple[str, tuple[str, ...]], dict[str, list[str]]] = {}
    for name, column in columns.items():
        if (fit := axis(name)) and not _are_sides(column, "NSEW"):
            groups.setdefault(fit[1:], {"x": [], "y": []})[fit[0]].append(name)
    projected = crs is not None and not crs.is_geographic
    ranks = {
        (x, y): pair_rank(unit, rest) + (10 if projected and unit != "degrees" else 0)
        for (unit, rest), group in groups.items()
        for x in group["x"]
        for y in group["y"]
    }
    leaders = [pair for pair, rank in ranks.items() if rank == max(ranks.values())]
    if len(leaders) > 1:
        (x, y), other = leaders[:2]
        raise InputError(
            f"{(x, y)} and {other} fit equally as the position. Pass x={x!r}, y={y!r} or the other pair, "
            "or geometry=False for none."
        )
    return list(leaders[0]) if leaders else []


def points_from(
    columns: Columns, x_name: str, y_name: str, crs: pyproj.CRS | None, origin: Origin
) -> GeometryArray:
    x, y = read_axes(_sided(columns, x_name, "EW"), _sided(columns, y_name, "NS"), origin)
    source, unit = f"{x_name!r} and {y_name!r}", (axis(x_name) or ("", "any"))[1]
    if crs is None and unit == "metres":
        raise InputError(
            f"{source} are not degrees. Say which system they are in with crs=, such as 'EPSG:27700'."
        )
    if crs is None or crs.is_geographic:
        x = check_degrees(x, y, source, origin)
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
    with collector_paused():
        points = shapely.points(x, y)
    points[~np.isfinite(x + y)] = None
    return GeometryArray(points, crs=crs or wgs84())


def _sided(columns: Columns, name: str, sides: str) -> pd.Series:
    """A coordinate, with its hemisphere if the next column holds that, as it does in NMEA."""
    column, following = columns[name].rename(name), dict(pairwise(columns)).get(name, "")
    # By name too, since a bus may be heading S.
    is_side = any(word in _SIDE_WORDS or axis(word) for word in (*words(following), squeezed(following)))
    if not (is_side or following.startswith(("field_", name))) or not _are_sides(columns[following], sides):
        return column
    numbers, letters = (
        pd.Series(pd.array(as_text(each), dtype=TEXT)) for each in (column, columns[following])
    )
    return (numbers + letters.fillna("")).rename(name)


def _are_sides(column: pd.Series, sides: str) -> bool:
    letters = {str(value).strip() for value in sample(column)} if column.dtype.kind == "O" else set()
    return bool(letters) and letters <= set(sides)


def shapes_from(
    column: pd.Series, name: str, crs: pyproj.CRS | None, origin: Origin, *, chosen: bool = False
) -> GeometryArray:
    """`chosen` means that the user named the column, and so knows that "x,y" has longitude first."""
    if isinstance(column.dtype, GeometryDtype):
        geometries, own = np.array(column.array, dtype=object), column.array.crs
    else:
        geometries, own, written = read_shapes(column, name, origin)
        if written == PAIR and (crs is None or crs.is_geographic):
            geometries = _longitude_first(geometries, name, chosen)
        elif written == LATITUDE_FIRST and pair_order(name) == "x":
            geometries = swapped(geometries)
    west, south, east, north = shapely.bounds(geometries).T
    if crs is not None and own is not None and not crs.equals(own, ignore_axis_order=True):
        # GeoJSON is taken for WGS 84 whatever it holds, so crs= may overrule that.
        fits = crs.is_geographic or off_the_globe(west, south).any()
        if not (fits and own.equals(wgs84(), ignore_axis_order=True)):
            raise InputError(
                f"{name!r} is in {own.name}, and crs= says {crs.name}. To project it, leave crs= out and call "
                "to_crs on the feed."
            )
    crs = crs or own or wgs84()
    if crs.is_geographic:
        points = shapely.get_type_id(geometries) == 0
        # A line or a polygon may run past 180 to cross the antimeridian.
        x = np.where(points | (np.abs(west) > 360), west, np.clip((west + east) / 2, -180, 180))
        y = np.where(np.abs(north) > np.abs(south), north, south)
        _move(geometries, x, check_degrees(x, y, repr(name), origin))
    return GeometryArray(geometries, crs=crs)


def _move(geometries: np.ndarray, x: np.ndarray, checked: np.ndarray) -> None:
    geometries[np.isnan(checked) & ~np.isnan(x)] = None
    west = checked < x
    if west.any():
        geometries[west] = shapely.transform(
            geometries[west], lambda xyz: xyz - [360, 0, 0][: xyz.shape[1]], include_z=None
        )


def _longitude_first(points: np.ndarray, name: str, chosen: bool) -> np.ndarray:
    first = pair_order(name)
    if first is None and not chosen and shape_rank(name) == 1:
        x, y = shapely.get_x(points), shapely.get_y(points)
        if not off_the_globe(x, y).any() and not off_the_globe(y, x).any():
            warn(
                f"{name!r} is read as longitude, latitude, though its values fit either way. If that is right, "
                f"pass geometry={name!r}; if latitude comes first, name the column 'latlon'."
            )
    return swapped(points) if first == "y" else points


def swapped(geometries: np.ndarray) -> np.ndarray:
    """With x and y exchanged."""
    return shapely.transform(geometries, lambda xyz: xyz[:, [1, 0, 2][: xyz.shape[1]]], include_z=None)
