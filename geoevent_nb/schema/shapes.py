"""Geometry written in one column: WKT, WKB, "x,y[,z]", Esri JSON or GeoJSON."""

from __future__ import annotations

import json
import re
from collections.abc import Mapping
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyproj
import shapely
import shapely.geometry
from geopandas.array import GeometryDtype

from ..geometry.threads import on_two_threads
from ..model.columns import objects
from ..model.errors import InputError
from ..model.esri_geometry import crs_from_esri, geometry_from_esri
from ..model.fields import TEXT
from ..model.points import Points
from .cells import BLANKS, NUMBER, as_text, bytes_of, first_values, flags, floats, only
from .coordinates import crs_of, degrees, hemisphere_axis
from .origin import Origin

MAX_NESTING = 100
PAIR = "x,y"
_PAIR = rf"^[(\[]?\s*(?P<x>{NUMBER})(?:\s*[,;]\s*|\s+)(?P<y>{NUMBER})(?:(?:\s*[,;]\s*|\s+)(?P<z>{NUMBER}))?\s*[)\]]?$"
_WKT = r"(?i)(SRID=\d+;)?\s*((MULTI)?(POINT|LINESTRING|POLYGON)|GEOMETRYCOLLECTION)[ ZM]*(\(|EMPTY)"
_PLAIN_POINT = re.compile(r"(?:SRID=([0-9]+);)?POINT ?\(")
_SIDED_PAIR = re.compile(r"([NSEWO][^A-Z]+)([NSEWO][^A-Z]+)|([^A-Z]+[NSEWO])([^A-Z]+[NSEWO])")
# As Google's Timeline writes a place: "50.5000°, 10.5000°" or a geo URI.
LATITUDE_FIRST = "latitude, longitude"
_LATITUDE_FIRST = r"geo:(-?[\d.]+),(-?[\d.]+)(?:[,;].*)?$|([-+]?[\d.]+) ?°[,;] ?([-+]?[\d.]+) ?°$"
_HEX_WKB = r"(?i)0[01][0-9a-f]{40,}$"
_ESRI_MEMBERS = ("x", "points", "paths", "rings", "xmin")
_JSON = rf'(?s)\{{.*"({"|".join(_ESRI_MEMBERS)}|coordinates|geometries)"\s*:'
_NOTATIONS = {"JSON": _JSON, "WKT": _WKT, LATITUDE_FIRST: _LATITUDE_FIRST, "WKB": _HEX_WKB, PAIR: _PAIR}
_FAULTS = (ValueError, TypeError, LookupError, AttributeError, RecursionError, shapely.errors.ShapelyError)


class Shapes(NamedTuple):
    geometries: np.ndarray
    crs: pyproj.CRS | None
    notation: str


def notation(value: Any) -> str | None:
    """How a value writes a geometry, if it does."""
    if isinstance(value, shapely.Geometry):
        return "shapely"
    if isinstance(value, str):
        found = (name for name, pattern in _NOTATIONS.items() if re.match(pattern, value.strip()))
        return next(found, None) or ("hemispheres" if _sided_point(value.strip()) else None)
    if isinstance(value, Mapping):
        return "JSON" if is_geojson(value) or any(member in value for member in _ESRI_MEMBERS) else None
    if isinstance(value, list | tuple | np.ndarray):
        return PAIR if re.match(_PAIR, _pair_text(value)) else None
    return "WKB" if isinstance(value, bytes) and value[:1] in (b"\0", b"\1") and len(value) > 8 else None


def column_notation(column: pd.Series) -> str | None:
    """The notation of most of the first values."""
    if column.dtype.kind != "O":
        return None
    found = [notation(value) for value in first_values(column, 9) if not _is_blank(value)]
    return max(found, key=found.count, default=None)


def is_geojson(value: Mapping[str, Any]) -> bool:
    return "type" in value and ("coordinates" in value or "geometries" in value)


def _at_most_xyz(part: Any) -> Any:
    """A GeoJSON geometry without the measure or the time that some writers add to each location."""
    if isinstance(part, Mapping):
        return {key: _at_most_xyz(value) for key, value in part.items()}
    if not (isinstance(part, list | tuple) and part):
        return part
    if isinstance(part[0], list | tuple | Mapping):
        return [_at_most_xyz(each) for each in part]
    return part[:3] if len(part) > 2 and part[2] is not None else part[:2]


def plain_points(column: pd.Series) -> Points | None:
    """The column as `Points`, if it is that already, or is the WKT of points that a program wrote all alike."""
    if isinstance(column.array, Points):
        return column.array
    start = column.dtype == TEXT and _PLAIN_POINT.match(next(iter(first_values(column, 1)), ""))
    if not start:
        return None
    text = pa.chunked_array(column.array.__arrow_array__()).drop_null()
    try:
        pieces = on_two_threads(partial(_numbers_after, start[0]), [*filter(len, text.chunks)])
    except ValueError:
        return None
    x, y = np.full((2, len(column)), np.nan)
    placed = column.notna().to_numpy()
    x[placed], y[placed] = np.concatenate(pieces).T
    return Points(x, y, crs_of(f"EPSG:{start[1]}") if start[1] else None)


def _numbers_after(start: str, text: pa.Array) -> np.ndarray:
    """A row of x and y for each value. Raises unless every one is `start`, two finite numbers and a bracket."""
    (data, ends), count = bytes_of(text), len(text)
    spaces = np.flatnonzero(data == ord(" ")).reshape(count, start.count(" ") + 1)[:, -1]
    # The same bytes, cut into four values each, of which the second and the fourth are null and so not parsed.
    cuts = (
        np.column_stack([ends[:-1] + len(start), spaces, spaces + 1, ends[1:] - 1]).astype(np.int64).ravel()
    )
    if (
        (np.diff(cuts) <= 0).any()
        or (data[ends[1:] - 1] != ord(")")).any()
        or pc.starts_with(text, start).false_count
    ):
        raise ValueError
    buffers = map(pa.py_buffer, (b"\x55" * (count // 2 + 1), np.append(cuts, len(data)), data))
    numbers = pa.Array.from_buffers(pa.large_string(), 4 * count, list(buffers)).cast(pa.float64())
    if not np.isfinite(xy := np.frombuffer(numbers.buffers()[1], np.float64, 4 * count)[::2]).all():
        raise ValueError
    return xy.reshape(-1, 2)


def read_shapes(column: pd.Series, name: str, origin: Origin) -> Shapes:
    """The geometries in a column, the coordinate system that they name, and how they are written."""
    if isinstance(column.dtype, GeometryDtype):
        return Shapes(np.array(column.array, dtype=object), column.array.crs, "shapely")
    written = column_notation(column)
    systems: dict[str, pyproj.CRS | None] = {}
    if written == PAIR:
        geometries, bad = _pairs(column)
    else:
        geometries, bad = np.full(len(column), None, object), np.zeros(len(column), bool)
        for row, value in zip(np.flatnonzero(column.notna()), column.dropna().tolist(), strict=True):
            try:
                geometries[row] = None if _is_blank(value) else _shape(value, systems)
            except _FAULTS:
                bad[row] = True
    remedy = (
        f'It must be WKT, WKB, "x,y", Esri JSON or GeoJSON, nested at most {MAX_NESTING} deep. '
        "Name another column with geometry=, or two with x= and y=."
    )
    origin.report(bad, column.rename(name), "geometry", remedy)
    named = [crs for crs in systems.values() if crs is not None]
    if any(crs != named[0] for crs in named):
        raise InputError(f"{name!r} mixes coordinate systems. Project its geometries to one.")
    return Shapes(geometries, named[0] if named else None, written or "WKT")


def _is_blank(value: object) -> bool:
    return isinstance(value, str) and len(value) < 20 and value.strip().lower() in BLANKS


def _shape(value: Any, systems: dict[str, pyproj.CRS | None]) -> shapely.Geometry | None:
    """One geometry. Any coordinate system that it names is added to `systems`."""
    if isinstance(value, shapely.Geometry):
        return value
    if isinstance(value, str) and value.lstrip().startswith("{"):
        value = json.loads(value)
    if isinstance(value, Mapping):
        if is_geojson(value):
            return shapely.geometry.shape(_at_most_xyz(value))
        reference = value.get("spatialReference")
        if str(reference) not in systems:
            systems[str(reference)] = crs_from_esri(reference)
        return geometry_from_esri(value)
    if isinstance(value, str) and (found := re.match(_LATITUDE_FIRST, value.strip())):
        return shapely.Point([float(number) for number in found.groups() if number][::-1])
    if isinstance(value, str) and (position := _sided_point(value.strip())) and np.isfinite(position).all():
        return shapely.Point(position)
    if isinstance(value, bytes) or re.match(_HEX_WKB, value):
        geometry = shapely.from_wkb(value)
        srid = str(shapely.get_srid(geometry) or "")
    else:
        # GEOS recurses once for each collection inside another.
        if value.count("(") > MAX_NESTING and _depth(value) > MAX_NESTING:
            raise ValueError
        prefix, _, wkt = value.rpartition(";")
        # Trackers leave a ring open.
        geometry, srid = shapely.from_wkt(wkt, on_invalid="fix"), prefix.partition("=")[2]
        if geometry is None:
            raise ValueError
    if srid and srid not in systems:
        systems[srid] = crs_of(f"EPSG:{srid}")
    return geometry


def _sided_point(text: str) -> tuple[float, float] | None:
    """The x and y of two coordinates that name their hemispheres, in either order: N5030.0,E01030.0."""
    found = _SIDED_PAIR.fullmatch(text) if len(text) < 80 else None
    if found is None:
        return None
    parts = {hemisphere_axis(part): part for part in (each.strip(" ,;/") for each in found.groups() if each)}
    if parts.keys() != {"x", "y"}:
        return None
    packed = any(re.search(r"(?<![\d.])\d{4}", part) for part in parts.values())
    return degrees(parts["x"], packed), degrees(parts["y"], packed)


def _depth(wkt: str) -> int:
    characters = np.frombuffer(wkt.encode(), np.uint8)
    return int(np.cumsum((characters == ord("(")).astype(np.int32) - (characters == ord(")"))).max())


def _pair_text(value: Any) -> str:
    return ",".join(map(str, value[:4])) if isinstance(value, list | tuple | np.ndarray) else str(value)


def _pairs(column: pd.Series) -> tuple[np.ndarray, np.ndarray]:
    text = as_text(column.map(_pair_text, na_action="ignore") if column.dtype == object else column)
    parts = pc.extract_regex(text, _PAIR)
    good = flags(parts.is_valid())
    x, y, z = (floats(only(parts.field(n), good & flags(pc.not_equal(parts.field(n), "")))) for n in "xyz")
    geometries, high = objects([None] * len(text)), ~np.isnan(z)
    geometries[good & ~high] = shapely.points(x[good & ~high], y[good & ~high])
    geometries[high] = shapely.points(x[high], y[high], z[high])
    return geometries, flags(text.is_valid()) & ~good & ~flags(pc.match_substring_regex(text, r"^[\s,]*$"))
