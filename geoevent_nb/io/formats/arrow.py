"""Arrow's columns as pandas' and back, with the same dtypes on every pandas version."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import shapely
from geopandas.array import GeometryArray

from ...model.collector import collector_paused
from ...model.columns import objects
from ...model.fields import TEXT
from ...model.points import Points

_POINT = np.dtype([("little_endian", "u1"), ("type", "<u4"), ("x", "<f8"), ("y", "<f8")])


def column_from_arrow(values: pa.ChunkedArray) -> pd.Series:
    kind = values.type
    if pa.types.is_dictionary(kind):
        return column_from_arrow(values.cast(kind.value_type))
    if pa.types.is_string(kind) or pa.types.is_large_string(kind) or pa.types.is_string_view(kind):
        return pd.Series(pd.array(values.cast(pa.large_string()), dtype=TEXT), copy=False)
    if pa.types.is_decimal(kind):
        return column_from_arrow(values.cast(pa.float64() if kind.scale else pa.string()))
    if pa.types.is_nested(kind) or pa.types.is_null(kind):
        return pd.Series(objects(values.to_pylist()), dtype=object)
    if values.null_count and (pa.types.is_integer(kind) or pa.types.is_boolean(kind)):
        nullable = pd.array(pa.array([], kind).to_numpy(zero_copy_only=False)).dtype
        return values.to_pandas(types_mapper={kind: nullable}.get)
    return values.to_pandas(date_as_object=False)


def text_or_typed(values: pa.ChunkedArray) -> pa.ChunkedArray | pd.Series:
    """For formats whose text may be times: text is left for `Schema` to type."""
    return values if pa.types.is_string(values.type) else column_from_arrow(values)


def without_structs(table: pa.Table) -> pa.Table:
    """Nested fields get dotted names, as in JSON."""
    while any(pa.types.is_struct(field.type) for field in table.schema):
        table = table.flatten()
    return table


def to_wkb(column: GeometryArray) -> pa.Array:
    """ISO WKB, as large binary. Plain points are laid out by numpy, with no shapely object between."""
    points = Points.among(column)
    if points is None:
        return pa.array(shapely.to_wkb(np.asarray(column), flavor="iso"), pa.large_binary())
    placed = ~points.isna()
    records = np.empty(np.count_nonzero(placed), _POINT)
    records["little_endian"] = records["type"] = 1
    records["x"], records["y"] = points.xs[placed], points.ys[placed]
    offsets = np.append(0, np.cumsum(placed, dtype=np.int64)) * _POINT.itemsize
    buffers = np.packbits(placed, bitorder="little"), offsets, records.view(np.uint8)
    return pa.Array.from_buffers(pa.large_binary(), len(points), list(map(pa.py_buffer, buffers)))


def from_wkb(values: pa.ChunkedArray, crs: Any, on_invalid: str = "raise") -> GeometryArray:
    """`Points`, where that is all that they are."""
    if (points := _plain_points(values, crs)) is not None:
        return points
    with collector_paused():
        return GeometryArray(shapely.from_wkb(np.asarray(values), on_invalid), crs=crs)


def _plain_points(values: pa.ChunkedArray, crs: Any) -> Points | None:
    if isinstance(values.type, pa.BaseExtensionType):
        values = pa.chunked_array([chunk.storage for chunk in values.chunks], values.type.storage_type)
    if values.type not in (pa.binary(), pa.large_binary()):
        return None
    if set(pc.min_max(pc.binary_length(values)).as_py().values()) != {_POINT.itemsize}:
        return None
    filled = pa.concat_arrays(values.drop_null().cast(pa.large_binary()).chunks)
    records = np.frombuffer(filled.buffers()[2], _POINT, len(filled))
    is_plain = (records["little_endian"] == 1) & (records["type"] == 1)
    if not (is_plain & np.isfinite(records["x"]) & np.isfinite(records["y"])).all():  # NaN is an empty point.
        return None
    x, y = np.full((2, len(values)), np.nan)
    placed = values.is_valid().to_numpy()
    x[placed], y[placed] = records["x"], records["y"]
    return Points(x, y, crs)
