"""Parquet and GeoParquet, with the definition that `write_feed` saved, if any."""

from __future__ import annotations

import json
from collections.abc import Iterator, Mapping
from itertools import pairwise, takewhile
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import geopandas as gpd
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pyproj
import shapely
from geopandas.array import from_shapely

from ...model.columns import objects
from ...model.errors import InputError
from ...schema.coordinates import crs_of, wgs84
from ...schema.origin import Origin
from .arrow import column_from_arrow, from_wkb, without_structs
from .table import METADATA_KEY, Column, Content, Request, Table, saved_definition

_SPHERE = pyproj.Geod(ellps="sphere")
_LONGEST_EDGE = 5_000  # Metres. At 60 degrees north it strays from its arc by less than one.


def read_parquet(source: Content, request: Request) -> Iterator[Table]:
    """The row groups that the request names, or all, and in blocks if it asks for them."""
    with _opened(source.path) as file:
        metadata = file.schema_arrow.metadata or {}
        saved = json.loads(metadata.get(METADATA_KEY.encode(), "null"))
        definition, geo = saved_definition(saved, source.name), json.loads(metadata.get(b"geo", "{}"))
        shapes = geo.get("columns") or _native_geometry(file)
        active = geo.get("primary_column") or next(iter(shapes), None)
        groups = request.row_groups or range(file.num_row_groups)
        first = 1 + sum(file.metadata.row_group(group).num_rows for group in range(groups.start))
        batches = file.iter_batches(request.block_rows or 1, groups, use_threads=False)
        for batch in batches if request.block_rows and file.metadata.num_rows else [file.read()]:
            rows = pa.table(batch).replace_schema_metadata(metadata)
            columns = _saved_columns(rows, saved, shapes) if saved else _columns(rows, shapes, source.path)
            columns |= {name: _geometry(rows, name, shape, saved) for name, shape in shapes.items()}
            origin = Origin([source.name], "row", np.arange(first, first + len(rows)))
            yield Table(columns, origin, "Parquet", all_text=True, geometry=active, definition=definition)
            first += len(rows)


def _opened(path: Path) -> pq.ParquetFile:
    try:
        return pq.ParquetFile(path, pre_buffer=False)
    except OSError as error:
        if "LogicalType" not in str(error):
            raise
        raise InputError(
            f"{path.name} has a type of column, such as GEOMETRY, that pyarrow {pa.__version__} does not know. "
            "Save it as GeoParquet 1.1, or upgrade pyarrow to 21 or later."
        ) from None


def _columns(rows: pa.Table, shapes: Mapping[str, Any], path: Path) -> dict[str, Column]:
    """Those of another program's file, with a place kept for each geometry."""
    boxes = [shape["covering"]["bbox"]["xmin"][0] for shape in shapes.values() if "covering" in shape]
    columns: dict[str, Column] = {}
    for name in (name for name in rows.column_names if name not in boxes):
        flat = without_structs(rows.select([] if name in shapes else [name]))
        columns |= {part: column_from_arrow(flat[part]) for part in flat.column_names} or {name: []}
    index = columns.pop("__index_level_0__", None)
    if isinstance(index, pd.Series) and index.dtype.kind == "M":
        columns.setdefault("time", index)
    # A partitioned data set keeps a column in its folders' names: vehicle=7/part-0.parquet.
    for folder in takewhile(lambda folder: "=" in folder.name, path.parents):
        name, _, value = folder.name.partition("=")
        columns.setdefault(name, pa.repeat(unquote(value), len(rows)))
    return columns


def _saved_columns(rows: pa.Table, saved: Mapping[str, Any], shapes: Mapping[str, Any]) -> dict[str, Column]:
    """Those that `write_feed` wrote, in the dtypes that they had."""
    storage = saved.get("storage", {})
    plain = rows.drop_columns([*storage, *shapes]).to_pandas()
    columns = {name: plain.get(name) for name in rows.column_names}
    for name, stored_as in storage.items():
        if stored_as == "text":
            columns[name] = column_from_arrow(rows[name])
            continue
        values = rows[name].to_pylist()
        values = [each and json.loads(each) for each in values] if stored_as == "json" else values
        columns[name] = pd.Series(objects(values), dtype=object)
    return columns


def _geometry(rows: pa.Table, name: str, shape: Mapping[str, Any], saved: Any) -> pd.Series:
    """Where GeoParquet names no CRS it means WGS 84, and null means "unknown"."""
    spelled = (saved or {}).get("crs", {}).get(name)
    crs = wgs84() if "crs" not in shape else None if shape["crs"] is None else crs_of(spelled or shape["crs"])
    if shape["encoding"] == "WKB":
        shapes = from_wkb(rows[name], crs)
    else:
        tagged = rows.field(name).with_metadata({"ARROW:extension:name": f"geoarrow.{shape['encoding']}"})
        read = gpd.GeoDataFrame.from_arrow(pa.table([rows[name]], pa.schema([tagged])))
        shapes = from_shapely(np.asarray(read[name]), crs=crs)
    if shape.get("edges", "planar") != "planar":
        shapes = from_shapely(list(map(_on_the_sphere, np.asarray(shapes))), crs=crs)
    return pd.Series(shapes, copy=False)


def _native_geometry(file: pq.ParquetFile) -> dict[str, Any]:
    """Parquet's own GEOMETRY and GEOGRAPHY columns, described as GeoParquet would describe them."""
    columns = {}
    for column in file.schema:
        logical = json.loads(column.logical_type.to_json())
        if logical["Type"] in ("Geometry", "Geography"):
            scheme, _, name = (crs := logical.get("crs") or "EPSG:4326").partition(":")
            crs = file.metadata.metadata[name.encode()].decode() if scheme == "projjson" else crs
            columns[column.path] = {
                "encoding": "WKB",
                "crs": f"EPSG:{name}" if scheme == "srid" else crs,
                "edges": "planar" if logical["Type"] == "Geometry" else "spherical",
            }
    return columns


def _on_the_sphere(shape: Any) -> Any:
    """The shape with vertices along its great circles, so close that straight edges between them will do."""
    if shape is None or shape.is_empty or shapely.get_dimensions(shape) == 0:
        return shape
    if isinstance(shape, shapely.geometry.base.BaseMultipartGeometry):
        return type(shape)(list(map(_on_the_sphere, shape.geoms)))
    if isinstance(shape, shapely.Polygon):
        return shapely.Polygon(_on_the_sphere(shape.exterior), list(map(_on_the_sphere, shape.interiors)))
    vertices = [shape.coords[0][:2]]
    for (x, y), end in pairwise(shapely.get_coordinates(shape)):
        count = int(_SPHERE.inv(x, y, *end)[2] // _LONGEST_EDGE)
        vertices += [*(_SPHERE.npts(x, y, end[0], end[1], count) if count else ()), tuple(end)]
    return type(shape)(vertices)
