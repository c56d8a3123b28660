"""Parquet and GeoParquet, with the definition that `write_feed` saved, if any."""

from __future__ import annotations

import json
from collections.abc import Iterator, Mapping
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

from ...model.errors import InputError
from ...model.points import as_shapes
from ...schema.coordinates import crs_of, wgs84
from ...schema.origin import Origin
from .arrow import column_from_arrow, from_wkb, object_column
from .table import METADATA_KEY, Content, Request, Table, restore_definition
from .text_types import typed

_SPHERE = pyproj.Geod(ellps="sphere")
_LONGEST_EDGE = 5_000  # Metres. At 60 degrees north it strays from its arc by less than one.


def row_group_runs(path: Path, rows: int) -> list[range | None]:
    """The file's row groups, in runs of about `rows` rows. None stands for the whole file."""
    try:
        metadata = pq.read_metadata(path)
    except (OSError, pa.ArrowException):  # Reading it will say what is wrong.
        return [None]
    if not _is_wkb(json.loads((metadata.metadata or {}).get(b"geo", "{}"))):
        return [None]
    runs: list[range | None] = []
    start = size = 0
    for end in range(1, metadata.num_row_groups + 1):
        size += metadata.row_group(end - 1).num_rows
        if size >= rows or end == metadata.num_row_groups:
            runs.append(range(start, end))
            start, size = end, 0
    return runs or [None]


def _is_wkb(geo: Mapping[str, Any]) -> bool:
    return all(column["encoding"] == "WKB" for column in geo.get("columns", {}).values())


def read_parquet(source: Content, request: Request) -> Iterator[Table]:
    path = source.path
    with _opened(path) as file:
        metadata = file.schema_arrow.metadata or {}
        saved = json.loads(metadata.get(METADATA_KEY.encode(), "null"))
        geo = json.loads(metadata.get(b"geo", "{}")) or _native_geometry(file)
        if not _is_wkb(geo):
            frame = _with_edges(gpd.read_parquet(path), geo)
            yield Table(frame.reset_index(drop=frame.index.name is None), Origin([path.name]), "Parquet")
            return
        groups = request.row_groups or range(file.num_row_groups)
        first = 1 + sum(file.metadata.row_group(group).num_rows for group in range(groups.start))
        whole = request.block_rows is None or not file.metadata.num_rows
        for batch in (
            [file.read()] if whole else file.iter_batches(request.block_rows, groups, use_threads=False)
        ):
            table = pa.table(batch).replace_schema_metadata(metadata)
            origin = Origin([path.name], "row", np.arange(first, first + len(table)))
            yield Table(_frame(table, geo, saved, path, request, origin), origin, "Parquet")
            first += len(table)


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


def _frame(
    table: pa.Table, geo: Mapping[str, Any], saved: Any, path: Path, request: Request, origin: Origin
) -> pd.DataFrame:
    shapes = geo.get("columns", {})
    if saved:
        columns = _saved_columns(table, saved.get("storage", {}), shapes)
    else:
        boxes = [shape["covering"]["bbox"]["xmin"][0] for shape in shapes.values() if "covering" in shape]
        table = table.drop_columns(boxes)
        while any(pa.types.is_struct(field.type) for field in table.schema):
            table = table.flatten()
        columns = {name: column_from_arrow(table[name]) for name in table.column_names}
        index = columns.pop("__index_level_0__", None)
        if index is not None and index.dtype.kind == "M":
            columns.setdefault("time", index)
        # A partitioned data set keeps a column in its folders' names: vehicle=7/part-0.parquet.
        for folder in path.parents:
            name, is_partition, value = folder.name.partition("=")
            if not is_partition:
                break
            columns.setdefault(name, typed(name, pa.repeat(unquote(value), len(table)), request, origin))
    for name, shape in shapes.items():
        geometries = from_wkb(table[name], _crs(shape, saved and saved.get("crs", {}).get(name)))
        columns[name] = geometries if request.feed else as_shapes(geometries)
    frame = pd.DataFrame(columns, index=pd.RangeIndex(len(table)), copy=False)
    frame = _with_edges(gpd.GeoDataFrame(frame, geometry=geo["primary_column"]), geo) if shapes else frame
    if saved:
        restore_definition(frame, saved, path.name)
    return frame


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
    return {"columns": columns, "primary_column": next(iter(columns))} if columns else {}


def _with_edges(frame: gpd.GeoDataFrame, geo: Mapping[str, Any]) -> gpd.GeoDataFrame:
    for name, shape in geo["columns"].items():
        if shape.get("edges", "planar") != "planar":
            shapes = frame[name].array
            frame[name] = from_shapely([_on_the_sphere(each) for each in np.asarray(shapes)], crs=shapes.crs)
    return frame


def _on_the_sphere(shape: Any) -> Any:
    """The shape with vertices along its great circles, so close that straight edges between them will do."""
    if shape is None or shape.is_empty or shapely.get_dimensions(shape) == 0:
        return shape
    if isinstance(shape, shapely.geometry.base.BaseMultipartGeometry):
        return type(shape)([_on_the_sphere(part) for part in shape.geoms])
    if isinstance(shape, shapely.Polygon):
        return shapely.Polygon(
            _on_the_sphere(shape.exterior), [_on_the_sphere(hole) for hole in shape.interiors]
        )
    xy = shapely.get_coordinates(shape)
    bearings, _, metres = _SPHERE.inv(*xy[:-1].T, *xy[1:].T)
    parts = (metres // _LONGEST_EDGE).astype(np.int64) + 1
    edge = np.repeat(np.arange(len(parts)), parts)
    share = (np.arange(len(edge)) - (np.cumsum(parts) - parts)[edge]) / parts[edge]
    between = np.column_stack(_SPHERE.fwd(xy[edge, 0], xy[edge, 1], bearings[edge], metres[edge] * share)[:2])
    return type(shape)(np.vstack([np.where(share[:, None] > 0, between, xy[edge]), xy[-1:]]))


def _crs(shape: Mapping[str, Any], spelling: str | None) -> Any:
    if "crs" not in shape:  # GeoParquet's default, where null means "unknown".
        return wgs84()
    return None if shape["crs"] is None else crs_of(spelling or shape["crs"])


def _saved_columns(table: pa.Table, storage: Mapping[str, str], shapes: Mapping[str, Any]) -> dict[str, Any]:
    plain = table.drop_columns([*storage, *shapes]).to_pandas()
    columns: dict[str, Any] = {}
    for name in table.column_names:
        if storage.get(name) == "text":
            columns[name] = column_from_arrow(table[name])
        elif name in storage:
            values = table[name].to_pylist()
            is_json = storage[name] == "json"
            columns[name] = object_column(
                [value and json.loads(value) for value in values] if is_json else values
            )
        else:
            columns[name] = plain.get(name)
    return columns
