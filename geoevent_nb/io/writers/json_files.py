"""GeoJSON, and flat objects as NDJSON or in one array."""

from __future__ import annotations

import json
from collections.abc import Iterable, Iterator
from itertools import chain
from pathlib import Path
from typing import IO, Any

import geopandas as gpd
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import shapely

from ...geometry.antimeridian import short_way
from ...model.columns import column_of, to_python
from ...model.points import Points
from ...schema.cells import only
from ..formats.records import flatten
from ..formats.table import METADATA_KEY
from .text import arrow_text, as_text, in_slices, joined, to_json, with_a_point, write_text

_STEPS_AROUND_A_WIDE_SHAPE = 64


def write_geojson(parts: Iterator[pd.DataFrame], path: Path, metadata: dict[str, Any]) -> None:
    first = next(parts)
    shape = getattr(first, "active_geometry_name", None)
    if shape is not None:
        metadata["definition"].get("recognised", {}).pop("crs", None)
    if first.empty:  # No feature names them.
        metadata["fields"] = [name for name in first.columns if name != shape]

    def features(rows: pd.DataFrame) -> pa.Array:
        geometries = "null" if shape is None else _geometries(rows.geometry).fill_null("null")
        properties = _objects({name: column for name, column in rows.items() if name != shape})
        return joined('{"type": "Feature", "properties": ', properties, ', "geometry": ', geometries, "}")

    with path.open("wb") as file:
        file.write(
            f'{{"type": "FeatureCollection", "{METADATA_KEY}": {json.dumps(metadata)}, "features": '.encode()
        )
        _write_array(file, map(features, in_slices(chain([first], parts))))
        file.write(b"}\n")


def _geometries(shapes: gpd.GeoSeries) -> pa.Array:
    is_in_degrees = shapes.crs is None or shapes.crs.equals(4326, ignore_axis_order=True)
    if is_in_degrees and (points := Points.among(shapes.array)) is not None:
        x, y = (with_a_point(arrow_text(axis)) for axis in (points.xs, points.ys))
        return joined('{"type":"Point","coordinates":[', x, ",", y, "]}")
    return pa.array(shapely.to_geojson(shapely.orient_polygons(_in_degrees(shapes))), pa.large_string())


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


def write_ndjson(parts: Iterator[pd.DataFrame], path: Path, metadata: dict[str, Any]) -> None:
    with path.open("wb") as file:
        for rows in in_slices(parts):
            write_text(file, joined(_flat_objects(rows, path), "\n"))


def write_json_array(parts: Iterator[pd.DataFrame], path: Path, metadata: dict[str, Any]) -> None:
    with path.open("wb") as file:
        _write_array(file, (_flat_objects(rows, path) for rows in in_slices(parts)))
        file.write(b"\n")


def _write_array(file: IO[bytes], slices: Iterable[pa.Array]) -> None:
    """One item to a line."""
    file.write(b"[")
    for number, items in enumerate(slices):
        write_text(file, joined(",\n" if number else "\n", items[:1]))
        write_text(file, joined(",\n", items[1:]))
    file.write(b"\n]")


def _flat_objects(rows: pd.DataFrame, path: Path) -> pa.Array:
    """A group's values get dotted names, as `read_feed` would give them."""
    objects = _objects(dict(rows.items()))
    if not any(dtype == np.dtype(object) for dtype in rows.dtypes):
        return objects
    return pa.array(
        [to_json(flatten(json.loads(each), path.name)) for each in objects.to_pylist()], objects.type
    )


def _objects(columns: dict[Any, pd.Series]) -> pa.Array:
    pieces = [
        piece
        for name, column in columns.items()
        for piece in (", ", f"{to_json(str(name))}: ", _json_values(column).fill_null("null"))
    ]
    return joined("{", *pieces[1:], "}")


def _json_values(column: pd.Series) -> pa.Array:
    """JSON has no infinity and no NaN, so they become null, inside a list or a group too."""
    if column.dtype == object:
        values = json.loads(to_json(to_python(column_of(column))), parse_constant=lambda name: None)
        return pa.array(list(map(to_json, values)), pa.large_string())
    if column.dtype.kind == "f":
        numbers = column.to_numpy(np.float64, na_value=np.nan)
        return with_a_point(only(arrow_text(numbers), np.isfinite(numbers)))
    if column.dtype.kind in "iub":
        return arrow_text(column)
    text = arrow_text(as_text(column))
    needs_escapes = pc.match_substring_regex(text, r'["\\\x00-\x1f]').fill_null(False)
    escaped = pa.array(list(map(to_json, text.filter(needs_escapes).to_pylist())), text.type)
    return pc.replace_with_mask(joined('"', text, '"'), needs_escapes, escaped)
