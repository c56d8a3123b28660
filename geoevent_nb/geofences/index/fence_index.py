"""One set of fences, indexed: which of them does a geometry stand in a given relation to?"""

import math
import threading
from functools import cached_property
from typing import Any

import geopandas as gpd
import numpy as np
import pyarrow as pa
import shapely
from pyproj import CRS
from shapely import Point
from shapely.geometry.base import BaseGeometry

from ...geometry.locations import Locations, Projection
from ...model.clock import nanoseconds
from ..naming import arrow_text
from ..relations import Operator
from ..table import END, START, FenceTable, repaired
from .boxes import Boxes
from .geometries import FenceGeometries
from .grid import FenceGrid
from .grid_building import build_grid
from .matches import Matches, sorted_pairs

# GEOS builds a prepared geometry's own index on first use, which two threads must not do at once.
_GEOS_LOCK = threading.RLock()

_POINTS_BEFORE_A_GRID = 150_000
_SINGLE_COST = 50  # On the tree, one event costs as much as this many rows of a batch.
_FEWEST_CELLS, _MOST_CELLS, _MOST_CELLS_IN_ALL = 8, 2048, 2_000_000
_MOST_POINTS_ON_THE_TREE = 4096
_SPARSE = 8  # With fewer tests than one for this many points, the boxes are faster than a grid.


class FenceIndex:
    """Finds the fences that geometries match, by their row in `table`. It builds each index once that would pay.

    Shapes and a few points find the fences near them in a tree, and many points in `Boxes`. Once enough points have
    come near, a `Grid` answers for most of them with no test at all. Unless the table `is_checked`, a fence is checked
    and repaired when an event first comes near it.
    """

    def __init__(self, table: FenceTable, *, is_checked: bool = True) -> None:
        self._attributes, given, self.crs = table
        self._fences = FenceGeometries(
            given, None if is_checked else lambda fences: repaired(given[fences], table.names[fences])
        )
        self.timed = START in table.attributes.columns
        self.grid: FenceGrid | None = None
        self.cells_per_fence = 0.0
        self._points_seen = 0.0
        self._next_grid_at: float = _POINTS_BEFORE_A_GRID
        self._projections: dict[str | None, Projection] = {}

    def __len__(self) -> int:
        return len(self._fences)

    def __reduce__(self) -> tuple[Any, ...]:
        return FenceIndex, (self.rows(),)

    @property
    def geometries(self) -> np.ndarray:
        with _GEOS_LOCK:
            return self._fences.valid()

    def prepared(self, fences: np.ndarray) -> np.ndarray:
        """These fences' geometries, prepared so that shapely tests them quickly."""
        with _GEOS_LOCK:
            return self._fences.prepared(fences)

    @property
    def tree(self) -> shapely.STRtree:
        """An R-tree of the fences. Ask it only about bounding boxes, since it may hold invalid geometries."""
        return self._fences.tree

    @cached_property
    def table(self) -> gpd.GeoDataFrame:
        return self.rows().frame()

    def rows(self) -> FenceTable:
        return FenceTable(self._attributes, self.geometries, self.crs)

    @cached_property
    def names(self) -> list[str]:
        return self._attributes["name"].tolist()

    @cached_property
    def categories(self) -> list[str]:
        return self._attributes["category"].tolist()

    @cached_property
    def full_names(self) -> list[str]:
        return [f"{category}/{name}" for category, name in zip(self.categories, self.names, strict=True)]

    @cached_property
    def arrow_names(self) -> pa.Array:
        return arrow_text(self._attributes["name"])

    @cached_property
    def arrow_full_names(self) -> pa.Array:
        return pa.array(self.full_names, pa.large_string())

    def without_an_inside(self) -> list[str]:
        """The names of the fences that are lines or points."""
        return [self.names[at] for at in np.flatnonzero(shapely.get_dimensions(self.tree.geometries) < 2)]

    def projection(self, crs: CRS | None) -> Projection:
        """What converts events' coordinates from `crs` to the fences' CRS."""
        key = None if crs is None else crs.srs  # hashing a CRS itself writes out its whole WKT
        if key not in self._projections:
            self._projections[key] = Projection(crs, self.crs)
        return self._projections[key]

    def match(self, operator: Operator, geometry: BaseGeometry, crs: CRS | None) -> tuple[int, ...]:
        """The fences for which the operator's predicate holds, whatever their time extents."""
        projection = self.projection(crs)
        if operator.is_hit_test and type(geometry) is Point and (grid := self._grid_for(_SINGLE_COST)):
            x, y = projection.point(geometry.x, geometry.y)
            fences, doubtful = grid.look_up_one(x, y)
            if not doubtful:
                return fences
            with _GEOS_LOCK:
                asked = np.array(doubtful)
                off = asked[~shapely.intersects_xy(self._fences.prepared(asked), x, y)].tolist()
            return tuple(fence for fence in fences if fence not in off)
        placed = projection.one(geometry)
        with _GEOS_LOCK:
            near = self.tree.query(placed)
            if not len(near):
                return ()
            return tuple(sorted(near[operator.predicate(self._fences.prepared(near), placed)].tolist()))

    def match_batch(self, operator: Operator, locations: Locations, crs: CRS | None) -> Matches:
        """`match` for every row. A row with no geometry matches nothing."""
        projection = self.projection(crs)
        x, y = projection.points(locations.x, locations.y)
        with _GEOS_LOCK:
            if operator.is_hit_test:
                matches = self._hits(x, y, None if projection.moves else locations)
            else:
                matches = self.related(operator, _points(x, y))
            if len(locations.shapes):
                shapes = projection.shapes(locations.at(locations.shapes))
                matches = matches.replacing(locations.shapes, self.related(operator, shapes))
        return matches

    def related(self, operator: Operator, geometries: np.ndarray) -> Matches:
        """`match_batch` for geometries that are already valid and in the fences' CRS."""
        with _GEOS_LOCK:
            rows, fences = self.tree.query(geometries)
            holds = operator.predicate(self._fences.prepared(fences), geometries[rows])
        return Matches.from_pairs(*sorted_pairs(rows[holds], fences[holds]), len(geometries))

    def in_force(self, fences: Any, clock: Any) -> np.ndarray:
        """Whether each fence's time extent, which includes its start and not its end, holds the clock."""
        starts, ends = self._extents
        return (starts[fences] <= clock) & (clock < ends[fences])

    def count_in_force(self, clock: Any) -> Any:
        if not self.timed:
            return len(self)
        starts, ends = self._sorted_extents
        return np.searchsorted(starts, clock, "right") - np.searchsorted(ends, clock, "right")

    def keep_in_force(self, matches: Matches, clock: np.ndarray) -> Matches:
        if not self.timed:
            return matches
        # The same fences are in force throughout a period, so its first row's clock stands for it.
        starts, ends = self._sorted_extents
        periods = np.searchsorted(starts, clock, "right") + np.searchsorted(ends, clock, "right")
        first_rows = np.searchsorted(periods, periods)
        return matches.keeping(first_rows, lambda rows, fences: self.in_force(fences, clock[rows]))

    def build_grid(self, cells_per_fence: float) -> None:
        with _GEOS_LOCK:
            self.grid = build_grid(self._fences, cells_per_fence) or self.grid
        self.cells_per_fence = cells_per_fence

    @cached_property
    def _boxes(self) -> Boxes:
        return Boxes(self._fences.bounds)

    @cached_property
    def _extents(self) -> tuple[np.ndarray, np.ndarray]:
        ends = np.where(
            self._attributes[END].isna(), np.iinfo(np.int64).max, nanoseconds(self._attributes[END])
        )
        return nanoseconds(self._attributes[START]), ends  # a null start is already the earliest moment

    @cached_property
    def _sorted_extents(self) -> tuple[np.ndarray, np.ndarray]:
        return np.sort(self._extents[0]), np.sort(self._extents[1])

    def _grid_for(self, points: float) -> FenceGrid | None:
        """Build a grid once exact tests have cost as much as one would, and a finer one when that would pay too."""
        self._points_seen += points
        if self._points_seen > self._next_grid_at and len(self):
            # Building costs in proportion to the cells, and the doubtful points in inverse proportion.
            finest = min(_MOST_CELLS, _MOST_CELLS_IN_ALL / len(self))
            best = min(3 * (self._points_seen / len(self)) ** 0.5, finest)
            if (
                best >= _FEWEST_CELLS
                and self._points_seen > _POINTS_BEFORE_A_GRID + self._fences.vertex_count
            ):
                self.build_grid(best)
                self._next_grid_at = 9 * self._points_seen if 2 * best < finest else math.inf
        return self.grid

    def _hits(self, x: np.ndarray, y: np.ndarray, points: Locations | None) -> Matches:
        """The fences that each point is in or on. `points` has them as geometries, if those are at hand."""
        is_large = len(x) > _MOST_POINTS_ON_THE_TREE and len(self) > 0
        tests = self._tests_needed(x, y) if is_large else len(x)
        is_sparse = is_large and _SPARSE * tests + self._fences.vertex_count < len(x)
        if not is_sparse and (grid := self._grid_for(tests)):
            return grid.look_up(x, y, self._fences.intersect)
        near = self._boxes.around(x, y) if is_large else None
        rows, fences = self.tree.query(_points(x, y, points)) if near is None else near
        holds = self._fences.intersect(fences, x.take(rows), y.take(rows))
        return Matches.from_pairs(*sorted_pairs(rows[holds], fences[holds]), len(x))

    def _tests_needed(self, x: np.ndarray, y: np.ndarray) -> float:
        """Estimate how many exact tests these points need, from how many boxes hold a sample of them."""
        sample = np.random.default_rng(0).integers(len(x), size=1024)
        near = self._boxes.around(x[sample], y[sample])
        return len(x) if near is None else len(near[0]) / len(sample) * len(x)


def _points(x: np.ndarray, y: np.ndarray, made: Locations | None = None) -> np.ndarray:
    return np.where(np.isfinite(x), shapely.points(x, y) if made is None else made.geometries, np.array(None))
