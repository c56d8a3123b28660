"""GeoJSON. GDAL is not used, since it takes ids for numbers and drops what it cannot type."""

from __future__ import annotations

from dataclasses import replace
from itertools import chain, count, repeat
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import shapely
from geopandas.array import GeometryArray

from ...model.errors import InputError
from ...model.points import Points
from ...schema.coordinates import crs_of, wgs84
from ...schema.names import PLAIN_TIME, time_rank, track_rank
from ...schema.origin import Origin
from ...schema.shapes import read_shapes
from .records import Record, check_depth, flattened, table_of
from .table import METADATA_KEY, Request, Table, saved_definition

_LINES = ("LineString", "MultiLineString", "MultiPoint")
_POLYGON = pa.list_(_LINE := pa.list_(_POINT := pa.list_(pa.float64())))
_NESTING = {"Point": _POINT, "LineString": _LINE, "Polygon": _POLYGON, "MultiPolygon": pa.list_(_POLYGON)}


def read_geojson(collection: Record, request: Request, origin: Origin) -> Table:
    source, features = origin.files[0], collection["features"]
    saved = collection.get(METADATA_KEY)
    records = _records(features, source, nested=saved is not None)
    geometries = [feature.get("geometry") for feature in features]
    if request.feed and saved is None and any(each and each.get("type") in _LINES for each in geometries):
        parts = list(map(_vertices, records, geometries, count(1), repeat(source)))
        records, geometries = (list(each) for each in zip(*chain.from_iterable(parts), strict=True))
        origin = replace(origin, numbers=np.repeat(np.asarray(origin.numbers), list(map(len, parts))))
    table = table_of(records, origin, "GeoJSON", definition=saved_definition(saved, source))
    if saved and not features:
        table = replace(table, columns={name: [] for name in saved.get("fields", ())})
    name = saved["definition"]["tags"].get("GEOMETRY") if saved else "geometry"
    if name is None and not any(geometries):
        return table
    try:
        shapes = _plain_shapes(geometries, _crs(collection))
    except (ValueError, TypeError, LookupError, pa.ArrowException, shapely.errors.ShapelyError):
        read = read_shapes(pd.Series(geometries, dtype=object), "geometry", origin)
        shapes = GeometryArray(read.geometries, crs=_crs(collection))
    return table.with_geometry(name or "geometry", shapes, "properties.{}")


def _records(features: list[Record], source: str, *, nested: bool) -> list[Record]:
    properties = [feature.get("properties") or {} for feature in features]
    check_depth(properties, source)
    records = properties if nested else flattened(properties, source)
    for row, feature in enumerate(features):
        if feature.get("id") is not None and "id" not in map(str.lower, records[row]):
            records[row] = records[row] | {"id": feature["id"]}
    return records


def _crs(collection: Record) -> Any:
    """The `crs` member is from the 2008 format, and ArcGIS and QGIS still write it."""
    member = collection.get("crs")
    name = (member.get("properties") or {}).get("name") if isinstance(member, dict) else member
    return wgs84() if not name or str(name).endswith("CRS84") else crs_of(name)


def _plain_shapes(geometries: list[Record], crs: Any) -> GeometryArray:
    """All those of each type at once. It fails unless every one is whole, and all have two axes or all three."""
    shapes, types = np.empty(len(geometries), object), {shape["type"] for shape in geometries}
    for kind in types:
        rows = [row for row, shape in enumerate(geometries) if shape["type"] == kind]
        nested = pa.array([geometries[row]["coordinates"] for row in rows], _NESTING[kind])
        offsets: list[np.ndarray] = []
        while pa.types.is_list(nested.type):
            nested, offsets = nested.values, [nested.offsets.to_numpy(), *offsets]
        (axes,) = np.unique(np.diff(offsets[0]))
        if axes not in (2, 3) or not all(np.diff(each).all() for each in offsets):
            raise ValueError("An empty part would crash shapely.")
        xy = nested.to_numpy().reshape(-1, axes)  # This fails if there are nulls.
        if types == {"Point"} and axes == 2:
            return Points.at(xy[:, 0].copy(), xy[:, 1].copy(), crs)
        shapes[rows] = shapely.from_ragged_array(shapely.GeometryType[kind.upper()], xy, offsets[1:] or None)
    return GeometryArray(shapes, crs=crs)


def _vertices(record: Record, shape: Any, number: int, source: str) -> list[tuple[Record, Any]]:
    """A feature's rows. A line with a time for each vertex is a track, and has a row for each."""
    if not shape or shape.get("type") not in _LINES:
        return [(record, shape)]
    vertices = _flat(shape["coordinates"], shape["type"])
    fields = {name.removeprefix("coordinateProperties."): held for name, held in record.items()}
    lists = {name: _flat(held, shape["type"]) for name, held in fields.items() if isinstance(held, list)}
    if vertices and all(len(each) == 4 and each[3] > 1e8 for each in vertices):  # As kepler.gl writes.
        lists.setdefault("times", [vertex[3] for vertex in vertices])
    along = {name: values for name, values in lists.items() if len(values) == len(vertices)}
    if not (timed := [name for name in lists if vertices and time_rank(name) >= 4]):
        return [(record, shape)]
    if along.keys().isdisjoint(timed):
        raise InputError(
            f"Feature {number} of {source} has {len(vertices)} vertices and {len(lists[timed[0]])} "
            f"values in {timed[0]!r}. A track needs one time for each vertex."
        )
    # The line's own time is only its start.
    starts = {name: f"start_{name}" for name in fields if time_rank(name) == PLAIN_TIME}
    fixed = {starts.get(name, name): held for name, held in fields.items() if name not in along}
    fixed |= {} if any(map(track_rank, fixed)) else {"track_id": number}
    rows = [fixed | dict(zip(along, values, strict=True)) for values in zip(*along.values(), strict=True)]
    return list(zip(rows, ({"type": "Point", "coordinates": each[:3]} for each in vertices), strict=True))


def _flat(values: list[Any], geometry_type: str) -> list[Any]:
    """One value for each vertex, where a MultiLineString has a list for each part."""
    if geometry_type == "MultiLineString" and all(isinstance(part, list) for part in values):
        return [value for part in values for value in part]
    return values
