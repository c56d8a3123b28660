"""Events' geometries, made ready to compare with fences: flat coordinates, in the fences' CRS."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
import shapely
from pyproj import CRS
from shapely.geometry.base import BaseGeometry

from ..model.points import Points
from .antimeridian import short_way
from .earth import on_arrays, transformed, transformer
from .threads import on_two_threads, slices

_CHUNK = 32768  # Geometries whose bounds fit in the processor's cache.


@dataclass(frozen=True)
class Locations:
    """A batch's geometries. `x` and `y` are NaN except for points, and for shapes that have shrunk to one."""

    column: np.ndarray | Points
    x: np.ndarray
    y: np.ndarray
    shapes: np.ndarray
    """The rows that hold something other than a point."""
    missing: np.ndarray
    """The rows that hold nothing: see `is_nowhere`."""

    @classmethod
    def of(cls, column: Any) -> "Locations":
        """From a geometry column, or an array of geometries."""
        if isinstance(column, Points):
            return cls(column, column.xs, column.ys, np.empty(0, np.intp), np.flatnonzero(column.isna()))
        geometries = np.asarray(column, dtype=object)
        x, y = np.empty((2, len(geometries)))
        is_point = np.empty(len(geometries), bool)

        def read(rows: slice) -> None:
            # One pass over the geometries, where get_x and get_y would take two.
            x[rows], y[rows], east, north = shapely.bounds(geometries[rows]).T
            with np.errstate(invalid="ignore"):
                np.equal((east - x[rows]) + (north - y[rows]), 0, out=is_point[rows])

        on_two_threads(read, slices(len(geometries), _CHUNK))
        others = np.flatnonzero(~is_point)
        if len(others) == 0:
            return cls(geometries, x, y, others, others)
        x[others] = y[others] = np.nan
        placed = np.isfinite(shapely.bounds(geometries[others])).all(axis=1)
        return cls(geometries, x, y, others[placed], others[~placed])

    @property
    def geometries(self) -> np.ndarray:
        """Every row's. `at` is quicker for a few, since `Points` must make them."""
        return np.asarray(self.column)

    def at(self, rows: np.ndarray) -> np.ndarray:
        """Those rows' geometries."""
        return np.asarray(self.column[rows])

    def placed(self) -> np.ndarray:
        """Whether each row has a geometry."""
        placed = np.ones(len(self.x), bool)
        placed[self.missing] = False
        return placed

    def between(self, rows: slice) -> "Locations":
        shapes, missing = (
            each[(each >= rows.start) & (each < rows.stop)] - rows.start
            for each in (self.shapes, self.missing)
        )
        return Locations(self.column[rows], self.x[rows], self.y[rows], shapes, missing)


def is_nowhere(geometry: BaseGeometry | None) -> bool:
    """Whether a geometry is null, empty or at no finite place."""
    if geometry is None or geometry.is_empty:
        return True
    extent = geometry.x + geometry.y if isinstance(geometry, shapely.Point) else sum(geometry.bounds)
    return not math.isfinite(extent)


class Projection:
    """Carries events into the fences' CRS, where the fences' edges are straight."""

    def __init__(self, source: CRS | None, target: CRS) -> None:
        self._transformer = None if source is None else transformer(source, target)
        self.moves = self._transformer is not None
        self._in_degrees = target.is_geographic

    def point(self, x: float, y: float) -> tuple[float, float]:
        return (x, y) if self._transformer is None else self._transformer.transform(x, y)

    def points(self, x: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        if self._transformer is not None:
            x, y = on_arrays(self._transformer.transform, x, y)
        return x, y

    def shapes(self, geometries: np.ndarray) -> np.ndarray:
        """Geometries of any type; one that the fences' CRS cannot show becomes None."""
        geometries = transformed(geometries, self._transformer)
        if self._in_degrees:
            geometries = short_way(geometries)
        return shapely.make_valid(geometries, method="structure")

    def one(self, geometry: BaseGeometry) -> BaseGeometry | None:
        if not isinstance(geometry, shapely.Point):
            return self.shapes(np.array([geometry]))[0]
        return shapely.points(self.point(geometry.x, geometry.y)) if self.moves else geometry
