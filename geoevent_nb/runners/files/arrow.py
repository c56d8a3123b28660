"""Batches as Arrow tables and back, with their dtypes and their place in the order."""

from __future__ import annotations

import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow as pa
from pandas.api.types import is_object_dtype

from ...io.formats.arrow import from_wkb, to_wkb
from ...io.recorded.columns import plain_column, restored_column
from ...model.batch import Batch
from ...model.columns import Column
from ...model.definition import Definition
from ...model.fields import GEOMETRY, FieldType
from ...model.points import Points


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
    order = _order(keys)
    is_sorted = bool((order[1:] > order[:-1]).all())
    clock, cause, *path = (key[order] for key in keys)
    columns = {
        name: _column(
            pa.chunked_array([pa.concat_arrays(column.chunks)]) if is_sorted else column.take(order), kind
        )
        for (name, kind), column in zip(definition.fields.items(), table.columns[2:width], strict=True)
    }
    return replace(Batch.of(definition, columns, clock, cause), path=tuple(path))


def _order(keys: list[np.ndarray]) -> np.ndarray:
    """`lexsort`, with the first key foremost. The rows come as sorted runs, which a stable sort merges quickly."""
    order = np.argsort(keys[0], kind="stable")
    tied = np.ones(max(len(order) - 1, 0), bool)
    for key in keys:
        ordered = key[order]
        if (tied & (ordered[1:] < ordered[:-1])).any():
            return np.lexsort(keys[::-1])
        tied &= ordered[1:] == ordered[:-1]
    return order


def _array(column: Column, kind: FieldType) -> pa.Array:
    if isinstance(column, Points):
        return pa.StructArray.from_arrays([column.xs, column.ys], ["x", "y"])
    if kind == GEOMETRY:
        return to_wkb(column)
    if isinstance(kind.dtype, pd.CategoricalDtype):
        return pa.array(column.codes)
    if is_object_dtype(kind.dtype):
        # Arrow would give every dict the keys of all, and refuse a mixed column.
        return pa.array(map(json.dumps, plain_column(column, kind)), pa.large_string(), size=len(column))
    return pa.array(column)


def _column(array: pa.ChunkedArray, kind: FieldType) -> Column:
    dtype = kind.dtype
    if kind == GEOMETRY and pa.types.is_struct(array.type):
        x, y = (axis.to_numpy() for axis in array.flatten())
        return Points(x, y, kind.crs)
    if kind == GEOMETRY:
        return from_wkb(array, kind.crs)
    if isinstance(dtype, pd.CategoricalDtype):
        return pd.Categorical.from_codes(array.to_numpy(), dtype=dtype)
    if is_object_dtype(dtype):
        return restored_column(json.loads(f"[{','.join(array.to_pylist())}]"), kind)
    if not isinstance(dtype, np.dtype):
        return dtype.__from_arrow__(array)
    return pd.array(array.to_numpy()) if dtype.kind in "mM" else array.to_numpy()
