"""Columns as bare arrays, without the cost of a Series.

A column is a numpy array where its dtype is numpy's, except for times; otherwise it is a pandas extension array.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
import pyarrow as pa
from geopandas.array import GeometryArray, from_shapely

from .fields import GEOMETRY, FieldType
from .points import Points, stack_geometries

Column: TypeAlias = Any


def column_of(series: pd.Series) -> Column:
    """The array behind a Series, not copied. Do not write to it."""
    dtype = series.dtype
    return series.values if isinstance(dtype, np.dtype) and dtype.kind not in "mM" else series.array


def objects(values: Sequence[Any] | np.ndarray) -> np.ndarray:
    """A flat object array, even where the values are lists or geometries."""
    return np.fromiter(values, dtype=object, count=len(values))


def to_python(column: Column) -> list[Any]:
    """The values as events hold them: Python scalars, with None for every kind of null."""
    if isinstance(column, np.ndarray) and column.dtype.kind in "iub":
        return column.tolist()
    if isinstance(column, GeometryArray):
        return np.asarray(column).tolist()
    if isinstance(column, pd.arrays.ArrowExtensionArray) and isinstance(column.dtype, pd.StringDtype):
        return pa.array(column).to_pylist()
    values = np.array(column.astype(object), dtype=object)
    values[np.asarray(pd.isna(column))] = None
    return values.tolist()


def from_python(values: Sequence[Any] | np.ndarray, kind: FieldType) -> Column:
    """The inverse of `to_python`."""
    dtype = kind.dtype
    if kind == GEOMETRY:
        return from_shapely(objects(values), crs=kind.crs)
    if isinstance(dtype, pd.DatetimeTZDtype):
        # Straight to the field's unit: pandas 2 would go through nanoseconds, which do not reach the year 9999.
        times = pd.DatetimeIndex(objects(values), dtype=pd.DatetimeTZDtype(dtype.unit, "UTC"))
        return times.tz_convert(dtype.tz).array
    if not isinstance(dtype, np.dtype) or dtype.kind in "mM":
        return pd.array(list(values), dtype=dtype)
    return objects(values) if dtype.kind == "O" else np.array(values, dtype=dtype)


def cast(column: Column, kind: FieldType) -> Column:
    """The column in a type that holds all its values, such as its own type made nullable."""
    if column.dtype == kind.dtype and (kind.crs is None or column.crs is kind.crs):
        return column
    if isinstance(column, Points) and kind == GEOMETRY:
        return Points(column.xs, column.ys, kind.crs)
    if isinstance(column, np.ndarray) and column.dtype.kind in "iub" and kind.dtype.kind in "iub":
        return pd.array(column, dtype=kind.dtype)
    return from_python(to_python(column), kind)


def nulls(kind: FieldType, length: int) -> Column:
    """A column of nulls. `kind` must be nullable."""
    return from_python([None], kind).take(np.zeros(length, np.intp))


def stack(columns: Sequence[Column]) -> Column:
    """Columns of one type, end to end."""
    first = columns[0]
    if isinstance(first, np.ndarray):
        return np.concatenate(columns)
    if isinstance(first, GeometryArray):
        return stack_geometries(columns)
    return type(first)._concat_same_type(columns)  # noqa: SLF001 (pandas documents it)
