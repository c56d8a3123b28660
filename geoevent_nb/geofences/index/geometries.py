"""The fences' geometries, repaired and prepared when first used, and the exact test of a point against one."""

from collections.abc import Callable
from functools import cached_property

import numpy as np
import shapely

from ...geometry.threads import on_two_threads, slices_by_cost
from .matches import sorted_pairs
from .ray_casting import cast_rays

Repair = Callable[[np.ndarray], np.ndarray]

_POLYGONAL = [shapely.GeometryType.POLYGON, shapely.GeometryType.MULTIPOLYGON]
_FEWEST_RAYS = 4096
_VERTICES_A_RAY = 32  # Reading this many vertices takes as long as one answer from a prepared polygon.
_READS_BEFORE_PREPARING = 4  # Preparing one takes as long as reading its vertices this many times.
_VERTICES_AT_ONCE = 200_000


class FenceGeometries:
    """The geometry of each fence. `repair`, if given, makes some fences valid when they are first needed."""

    def __init__(self, geometries: np.ndarray, repair: Repair | None = None) -> None:
        self._given, self._valid, self._repair = geometries, geometries.copy(), repair
        self._is_unchecked = np.full(len(geometries), repair is not None)
        self._prepared = np.full(len(geometries), None, object)
        self._is_unprepared = np.ones(len(geometries), bool)
        self._reads = np.zeros(len(geometries), np.intp)

    def __len__(self) -> int:
        return len(self._given)

    def valid(self, fences: np.ndarray | None = None) -> np.ndarray:
        """The geometries of those fences, or of all."""
        if self._repair is not None:
            wanted = np.arange(len(self)) if fences is None else np.unique(fences)
            if len(new := wanted[self._is_unchecked[wanted]]):
                self._valid[new] = self._repair(new)
                self._is_unchecked[new] = False
            if not self._is_unchecked.any():
                self._repair = None
        return self._valid if fences is None else self._valid[fences]

    def prepared(self, fences: np.ndarray) -> np.ndarray:
        """Prepared copies of those fences' geometries, since preparing would change the user's own."""
        if len(new := fences[self._is_unprepared[fences]]):
            new = np.unique(new)
            self._prepared[new] = copies = shapely.force_2d(self.valid(new))
            shapely.prepare(copies)
            self._is_unprepared[new] = False
        return self._prepared[fences]

    @cached_property
    def bounds(self) -> np.ndarray:
        return shapely.bounds(self._given)

    @cached_property
    def tree(self) -> shapely.STRtree:
        return shapely.STRtree(self._given)

    @cached_property
    def vertex_count(self) -> int:
        return int(self._sizes.sum())

    @cached_property
    def _sizes(self) -> np.ndarray:
        return shapely.get_num_coordinates(self._given)

    def intersect(self, fences: np.ndarray, x: np.ndarray, y: np.ndarray) -> np.ndarray:
        """Whether each point is in or on its fence."""
        # Asking one fence all its questions in a row keeps its edges in the processor's cache.
        fences, points = sorted_pairs(fences, np.arange(len(fences)))
        holds = np.empty(len(points), bool)
        if len(points) >= _FEWEST_RAYS:
            unsettled = self._cast_rays(fences, points, x, y, holds)
            fences, points = fences[unsettled], points[unsettled]
        holds[points] = shapely.intersects_xy(self.prepared(fences), x[points], y[points])
        return holds

    def _cast_rays(
        self, fences: np.ndarray, points: np.ndarray, x: np.ndarray, y: np.ndarray, holds: np.ndarray
    ) -> np.ndarray:
        """Fill in `holds` for the polygons where rays are cheaper, and give a mask of the `points` that are left."""
        counts = np.bincount(fences)
        asked = np.flatnonzero(counts)
        counts, sizes = counts[asked], self._sizes[asked]
        self._reads[asked] += 1
        chosen = (sizes <= _VERTICES_A_RAY * counts) | (self._reads[asked] <= _READS_BEFORE_PREPARING)
        geometries = self.valid(asked[chosen])
        is_area = np.isin(shapely.get_type_id(geometries), _POLYGONAL) & ~shapely.is_empty(geometries)
        chosen[chosen] = is_area
        unsettled = ~chosen.repeat(counts)
        places, polygons, counts = np.flatnonzero(~unsettled), geometries[is_area], counts[chosen]
        starts = np.append(0, np.cumsum(counts))

        def cast(run: slice) -> None:
            own = places[starts[run.start] : starts[run.stop]]
            rows = points.take(own)
            holds[rows], doubtful = cast_rays(polygons[run], counts[run], x.take(rows), y.take(rows))
            unsettled[own[doubtful]] = True

        if len(polygons):
            on_two_threads(cast, slices_by_cost(sizes[chosen] + 4 * counts, _VERTICES_AT_ONCE))
        return unsettled
