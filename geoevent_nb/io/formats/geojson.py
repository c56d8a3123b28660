"""GeoJSON. GDAL is not used, since it takes ids for numbers and drops what it cannot type."""

from __future__ import annotations

from dataclasses import replace
from itertools import chain
from typing import Any

import numpy as np
import pandas as pd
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


def read_geojson(collection: Record, request: Request, origin: Origin) -> Table:
    source, features = origin.files[0], collection["features"]
    saved = collection.get(METADATA_KEY)
    records = _records(features, source, nested=saved is not None)
    geometries = [feature.get("geometry") for feature in features]
    types = {str(shape.get("type")) if shape else None for shape in geometries}
    if request.feed and saved is None and not types.isdisjoint(_LINES):
        records, geometries, origin = _fixes_of_lines(records, geometries, origin)
    table = table_of(records, origin, "GeoJSON", definition=saved_definition(saved, source))
    if saved and not features:
        table = replace(table, columns={name: [] for name in saved.get("fields", ())})
    name = saved["definition"]["tags"].get("GEOMETRY") if saved else "geometry"
    if name is None and not any(geometries):
        return table
    shapes = _plain_points(geometries, _crs(collection)) if types == {"Point"} else None
    if shapes is None:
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


def _plain_points(geometries: list[Record], crs: Any) -> GeometryArray | None:
    """Points, if they all have two numbers or all have three."""
    positions = [shape.get("coordinates") or () for shape in geometries]
    numbers = list(chain.from_iterable(positions))
    if set(map(len, positions)) not in ({2}, {3}) or not set(map(type, numbers)) <= {int, float}:
        return None
    axes = np.array(numbers, float).reshape(len(positions), -1).T.copy()
    return (
        Points.at(axes[0], axes[1], crs) if len(axes) == 2 else GeometryArray(shapely.points(*axes), crs=crs)
    )


def _fixes_of_lines(
    records: list[Record], geometries: list[Any], origin: Origin
) -> tuple[list[Record], list[Any], Origin]:
    """A line with a time for each vertex is a track: each vertex becomes a row."""
    fixes: list[Record] = []
    points, counts = [], []
    for number, (record, shape) in enumerate(zip(records, geometries, strict=True), 1):
        vertices = _flat(shape["coordinates"], shape["type"]) if shape and shape.get("type") in _LINES else []
        lists = {
            name.removeprefix("coordinateProperties."): _flat(value, shape["type"])
            for name, value in record.items()
            if vertices and isinstance(value, list)
        }
        if vertices and all(len(each) == 4 and each[3] > 1e8 for each in vertices):  # As kepler.gl writes.
            lists.setdefault("times", [vertex[3] for vertex in vertices])
        timed = [name for name in lists if time_rank(name) >= 4]
        along = {name: values for name, values in lists.items() if len(values) == len(vertices)}
        if not timed:
            fixes.append(record)
            points.append(shape)
            counts.append(1)
            continue
        if along.keys().isdisjoint(timed):
            raise InputError(
                f"Feature {number} of {origin.files[0]} has {len(vertices)} vertices and {len(lists[timed[0]])} "
                f"values in {timed[0]!r}. A track needs one time for each vertex."
            )
        fixed = {
            f"start_{name}"
            if time_rank(name) == PLAIN_TIME
            else name: value  # The line's own time is its start.
            for name, value in record.items()
            if name.removeprefix("coordinateProperties.") not in along
        }
        if not any(map(track_rank, fixed)):
            fixed["track_id"] = number
        fixes += [fixed | {name: values[at] for name, values in along.items()} for at in range(len(vertices))]
        points += [{"type": "Point", "coordinates": vertex[:3]} for vertex in vertices]
        counts.append(len(vertices))
    return fixes, points, Origin(origin.files, origin.unit, np.repeat(np.asarray(origin.numbers), counts))


def _flat(values: list[Any], geometry_type: str) -> list[Any]:
    """One value for each vertex, where a MultiLineString has a list for each part."""
    if geometry_type == "MultiLineString" and all(isinstance(part, list) for part in values):
        return [value for part in values for value in part]
    return values
