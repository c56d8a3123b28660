"""Batches as Arrow tables and back, with their dtypes and their place in the order."""

from __future__ import annotations

import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow as pa
import shapely
from geopandas.array import GeometryArray
from pandas.api.types import is_object_dtype

from ...io.recorded.columns import plain_column, restored_column
from ...model.batch import Batch
from ...model.columns import Column
from ...model.definition import Definition
from ...model.fields import GEOMETRY, FieldType


def to_arrow(batch: Batch) -> pa.Table:
    """The clock, the cause, the fields, then the path."""
    fields = [_array(batch[name], kind) for name, kind in batch.definition.fields.items()]
    cause, *path = (np.broadcast_to(step, len(batch)).astype(np.int64) for step in (batch.cause, *batch.path))
    arrays = [batch.clock, cause, *fields, *path]
    return pa.table(arrays, names=[str(index) for index in range(len(arrays))])


def from_arrow(table: pa.Table, definition: Definition) -> Batch:
    """The rows, sorted into arrival order, in memory of their own."""
    width = 2 + len(definition.fields)
    keys = [column.to_numpy() for column in (*table.columns[:2], *table.columns[width:])]
    order = np.lexsort(keys[::-1])
    clock, cause, *path = (key[order] for key in keys)
    columns = {
        name: _column(column.take(order), kind)
        for (name, kind), column in zip(definition.fields.items(), table.columns[2:width], strict=True)
    }
    return replace(Batch.of(definition, columns, clock, cause), path=tuple(path))


def _array(column: Column, kind: FieldType) -> pa.Array:
    if kind == GEOMETRY:
        return pa.array(shapely.to_wkb(np.asarray(column)), pa.large_binary())
    if isinstance(kind.dtype, pd.CategoricalDtype):
        return pa.array(column.codes)
    if is_object_dtype(kind.dtype):
        # Arrow would give every dict the keys of all, and refuse a mixed column.
        return pa.array(map(json.dumps, plain_column(column, kind)), pa.large_string(), size=len(column))
    return pa.array(column)


def _column(array: pa.ChunkedArray, kind: FieldType) -> Column:
    dtype = kind.dtype
    if kind == GEOMETRY:
        return GeometryArray(shapely.from_wkb(array.to_numpy()), crs=kind.crs)
    if isinstance(dtype, pd.CategoricalDtype):
        return pd.Categorical.from_codes(array.to_numpy(), dtype=dtype)
    if is_object_dtype(dtype):
        return restored_column(json.loads(f"[{','.join(array.to_pylist())}]"), kind)
    if not isinstance(dtype, np.dtype):
        return dtype.__from_arrow__(array)
    return pd.array(array.to_numpy()) if dtype.kind in "mM" else array.to_numpy()
