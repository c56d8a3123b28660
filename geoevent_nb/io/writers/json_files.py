"""GeoJSON, and flat objects as NDJSON or in one array."""

from __future__ import annotations

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely

from ...geometry.antimeridian import short_way
from ...model.columns import column_of, to_python
from ..formats.records import flatten
from ..formats.table import METADATA_KEY
from .text import as_text, to_json

_STEPS_AROUND_A_WIDE_SHAPE = 64


def write_geojson(feed: pd.DataFrame, path: Path, metadata: dict[str, Any]) -> None:
    shape = getattr(feed, "active_geometry_name", None)
    geometries = [None] * len(feed)
    if shape is not None:
        geometries = shapely.to_geojson(shapely.orient_polygons(_in_degrees(feed.geometry))).tolist()
        metadata["definition"].get("recognised", {}).pop("crs", None)
    if feed.empty:  # No feature names them.
        metadata["fields"] = [name for name in feed.columns if name != shape]
    objects = map(to_json, _records(feed if shape is None else feed.drop(columns=shape)))
    with path.open("w", encoding="utf-8", newline="\n") as file:
        file.write(f'{{"type": "FeatureCollection", "{METADATA_KEY}": {json.dumps(metadata)}, "features": [')
        for at, (geometry, properties) in enumerate(zip(geometries, objects, strict=True)):
            file.write(f'{"," if at else ""}\n{{"type": "Feature", "properties": {properties}, ')
            file.write(f'"geometry": {geometry or "null"}}}')
        file.write("\n]}\n")


def _in_degrees(shapes: gpd.GeoSeries) -> np.ndarray:
    """In WGS 84, and cut where they cross the antimeridian, as RFC 7946 asks."""
    if shapes.crs is None:
        return np.asarray(shapes.array)
    degrees = np.array(shapes.to_crs(4326).array, dtype=object)
    bounds = shapely.bounds(degrees)
    west, _, east, _ = bounds.T
    can_be_cut = np.isfinite(bounds).all(axis=1) & (shapely.get_dimensions(degrees) > 0)
    wide = np.flatnonzero(can_be_cut & ((east - west > 180) | (east > 180) | (west < -180)))
    if not shapes.crs.is_geographic and len(wide):
        # An edge that is straight on a projected map may truly go the long way. Points along it tell.
        steps = shapely.length(own := np.asarray(shapes.array)[wide]) / _STEPS_AROUND_A_WIDE_SHAPE
        degrees[wide] = gpd.GeoSeries(shapely.segmentize(own, steps), crs=shapes.crs).to_crs(4326).to_numpy()
    degrees[wide] = short_way(degrees[wide])
    return degrees


def write_ndjson(feed: pd.DataFrame, path: Path, metadata: dict[str, Any]) -> None:
    with path.open("w", encoding="utf-8", newline="\n") as file:
        file.writelines(f"{row}\n" for row in _flat_objects(feed, path))


def write_json_array(feed: pd.DataFrame, path: Path, metadata: dict[str, Any]) -> None:
    with path.open("w", encoding="utf-8", newline="\n") as file:
        file.write("[")
        file.writelines(f"{',' if at else ''}\n{row}" for at, row in enumerate(_flat_objects(feed, path)))
        file.write("\n]\n")


def _flat_objects(feed: pd.DataFrame, path: Path) -> Iterator[str]:
    """A group's values get dotted names, as `read_feed` would give them."""
    has_groups = any(dtype == np.dtype(object) for dtype in feed.dtypes)
    return (to_json(flatten(record, path.name) if has_groups else record) for record in _records(feed))


def _records(feed: pd.DataFrame) -> Iterator[dict[Any, Any]]:
    fields = {name: _json_values(column) for name, column in feed.items()}
    return (dict(zip(fields, values, strict=True)) for values in zip(*fields.values(), strict=True))


def _json_values(column: pd.Series) -> list[Any]:
    """JSON has no infinity and no NaN, so they become null, inside a list or a group too."""
    if column.dtype == object:
        return json.loads(to_json(to_python(column_of(column))), parse_constant=lambda name: None)
    if column.dtype.kind == "f":
        column = column.where(np.isfinite(column))
    return to_python(column_of(column if column.dtype.kind in "iufb" else as_text(column)))
