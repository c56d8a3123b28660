"""Points as two columns of numbers, since a shapely object for each costs more than most services do."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd
import shapely
from geopandas.array import GeometryArray

from .collector import collector_paused


class Points(GeometryArray):
    """A geometry column that makes its shapes only when something asks for them. A null is NaN in `xs` and `ys`.

    Selecting rows and stacking make none. It is never written to, so what a user gets is `as_shapes` of it.
    """

    def __init__(self, xs: np.ndarray, ys: np.ndarray, crs: Any = None) -> None:
        self.xs, self.ys, self.crs = xs, ys, crs
        self._sindex = None

    @classmethod
    def at(cls, x: np.ndarray, y: np.ndarray, crs: Any = None) -> Points:
        """With a null wherever either coordinate is not a finite number."""
        placed = np.isfinite(x) & np.isfinite(y)
        if placed.all():
            return cls(x, y, crs)
        return cls(np.where(placed, x, np.nan), np.where(placed, y, np.nan), crs)

    @classmethod
    def among(cls, column: GeometryArray) -> Points | None:
        """The same column, if it holds nothing but nulls and finite points with no Z or M."""
        if isinstance(column, Points):
            return column
        shapes = np.asarray(column)
        types = shapely.get_type_id(shapes)
        if (types > 0).any() or (shapely.get_coordinate_dimension(shapes) > 2).any():
            return None
        x, y = np.ascontiguousarray(shapely.bounds(shapes)[:, :2].T)
        return cls(x, y, column.crs) if ((np.isfinite(x) & np.isfinite(y)) | (types < 0)).all() else None

    @cached_property
    def _data(self) -> np.ndarray:
        """Where every method of GeometryArray finds the shapes."""
        with collector_paused():
            shapes = shapely.points(self.xs, self.ys)
        shapes[self.isna()] = None
        return shapes

    @property
    def size(self) -> int:
        return len(self.xs)

    def isna(self) -> np.ndarray:
        return np.isnan(self.xs)

    def __getitem__(self, rows: Any) -> Any:
        if isinstance(rows, Integral):
            return None if np.isnan(self.xs[rows]) else shapely.Point(self.xs[rows], self.ys[rows])
        rows = pd.api.indexers.check_array_indexer(self, rows)
        return Points(self.xs[rows], self.ys[rows], self.crs)

    def take(self, indices: Any, allow_fill: bool = False, fill_value: Any = None) -> GeometryArray:
        if isinstance(fill_value, shapely.Geometry):
            return super().take(indices, allow_fill, fill_value)
        x, y = (pd.api.extensions.take(axis, indices, allow_fill=allow_fill) for axis in (self.xs, self.ys))
        return Points(x, y, self.crs)

    def copy(self, *args: Any, **kwargs: Any) -> Points:
        return Points(self.xs, self.ys, self.crs)

    def __setitem__(self, key: Any, value: Any) -> None:
        raise TypeError("Points are never written to. Write to as_shapes(points).")

    def __reduce__(self) -> tuple[Any, ...]:
        return Points, (self.xs, self.ys, self.crs)

    @classmethod
    def _concat_same_type(cls, to_concat: Sequence[GeometryArray]) -> GeometryArray:
        return stack_geometries(to_concat)


def stack_geometries(columns: Sequence[GeometryArray]) -> GeometryArray:
    """Geometry columns of one CRS, end to end."""
    crs = next((column.crs for column in columns if column.crs is not None), None)
    filled = [column for column in columns if len(column)]
    if filled and all(isinstance(column, Points) for column in filled):
        x, y = [column.xs for column in filled], [column.ys for column in filled]
        return Points(np.concatenate(x), np.concatenate(y), crs)
    return GeometryArray(np.concatenate([np.asarray(column) for column in columns]), crs=crs)


def as_shapes(column: Any) -> Any:
    """For `Points`, an ordinary geometry column that shares no memory. Any other column is given back."""
    return GeometryArray(np.asarray(column.copy()), crs=column.crs) if isinstance(column, Points) else column
