"""GeoJSON. GDAL is not used, since it takes ids for numbers and drops what it cannot type."""

from __future__ import annotations

from typing import Any

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely

from ...model.errors import InputError
from ...schema.coordinates import crs_of, wgs84
from ...schema.names import time_rank, track_rank
from ...schema.origin import Origin
from ...schema.shapes import read_shapes
from .records import Record, flatten, frame_of
from .table import METADATA_KEY, Request, Table, restore_definition

_LINES = ("LineString", "MultiLineString", "MultiPoint")


def read_geojson(collection: Record, request: Request, origin: Origin) -> Table:
    source, features = origin.files[0], collection["features"]
    saved = collection.get(METADATA_KEY)
    records = [_record(feature, source, nested=saved is not None) for feature in features]
    geometries = [feature.get("geometry") for feature in features]
    if request.feed and saved is None and any(shape and shape.get("type") in _LINES for shape in geometries):
        records, geometries, origin = _fixes_of_lines(records, geometries, origin)
    frame = frame_of(records, request, origin)
    if saved and not features:
        frame = pd.DataFrame(columns=saved.get("fields", ()))
    name = saved["definition"]["tags"].get("GEOMETRY") if saved else "geometry"
    if name is not None or any(geometries):
        name = name or "geometry"
        frame = frame.rename(columns={name: f"properties.{name}"})
        frame[name] = gpd.GeoSeries(_shapes(geometries, origin), crs=_crs(collection))
        frame = gpd.GeoDataFrame(frame, geometry=name)
    if saved:
        restore_definition(frame, saved, source)
    return Table(frame, origin, "GeoJSON")


def _record(feature: Record, source: str, *, nested: bool) -> Record:
    properties = feature.get("properties") or {}
    flat = flatten(properties, source)
    record = dict(properties) if nested else flat
    if feature.get("id") is not None and not any(name.lower() == "id" for name in record):
        record["id"] = feature["id"]
    return record


def _crs(collection: Record) -> Any:
    """The `crs` member is from the 2008 format, and ArcGIS and QGIS still write it."""
    member = collection.get("crs")
    name = (member.get("properties") or {}).get("name") if isinstance(member, dict) else member
    return wgs84() if not name or str(name).endswith("CRS84") else crs_of(name)


def _shapes(geometries: list[Any], origin: Origin) -> np.ndarray:
    if geometries and all(shape and shape.get("type") == "Point" for shape in geometries):
        positions = [shape.get("coordinates") or () for shape in geometries]
        is_regular = {len(position) for position in positions} in ({2}, {3})
        if is_regular and all(type(number) in (int, float) for position in positions for number in position):
            return np.asarray(shapely.points(np.array(positions, dtype=float)))
    return read_shapes(pd.Series(geometries, dtype=object), "geometry", origin).geometries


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
        if vertices and all(
            len(vertex) == 4 and vertex[3] > 1e8 for vertex in vertices
        ):  # As kepler.gl writes.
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
            name: value
            for name, value in record.items()
            if name.removeprefix("coordinateProperties.") not in along
        }
        # The line's own time is only its start.
        fixed = {f"start_{name}" if time_rank(name) == 7 else name: value for name, value in fixed.items()}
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
