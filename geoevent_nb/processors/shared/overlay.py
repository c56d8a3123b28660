"""The base of the processors that combine an event's geometry with geofences."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property, lru_cache
from itertools import pairwise
from typing import ClassVar

import geopandas as gpd
import numpy as np
import shapely
from pyproj import CRS

from ...geofences.index.fence_index import FenceIndex
from ...geofences.index.matches import Matches
from ...geofences.relations import OPERATORS
from ...geofences.store import Geofences, as_geofences
from ...geometry.drawing import in_pieces
from ...geometry.earth import WGS84, is_placed, reproject, short_way_in, transformer
from ...geometry.threads import on_two_threads, slices
from ...geometry.validity import are_invalid, of_one_dimension
from ...model.columns import objects
from ...model.options import text
from ...service.form import FENCES, Parameter, Sheet
from .geometry_node import GeometryNode, ShapeRows

_ROWS_A_THREAD = 1024
GEOFENCE = Parameter("Geofence", "geofence|geofences", "fences", FENCES)


class OverlayNode(GeometryNode):
    """The base of the processors that combine a geometry with all fences in force. A subclass writes `_overlay`."""

    _far_fences_count: ClassVar[bool] = False  # Otherwise only those that the geometry meets are looked at.
    _far_events_count: ClassVar[bool] = True  # Otherwise a geometry that is near no fence has no result.
    _server_takes_several: ClassVar[bool] = True

    def __init__(
        self,
        fences: Geofences | gpd.GeoDataFrame,
        *,
        geometry: str = "GEOMETRY",
        field: str | None = None,
        tag_as_geometry: bool = False,
        definition: str | None = None,
        name: str | None = None,
    ) -> None:
        self._fences = as_geofences(fences)
        self._write_to(text(geometry, "geometry"), field, tag_as_geometry, definition)
        self.traits = replace(self.traits, needs_clock=self._fences.uses_clock(), overlays=(self._fences,))

    def lose_fences(self, start: int, stop: int) -> None:
        self._fences = self._fences.gone(start, stop)
        self.traits = replace(self.traits, overlays=(self._fences,))

    def _overlay(self, shapes: np.ndarray, fences: np.ndarray) -> np.ndarray:
        """Each geometry with its fences, which are empty where none counts. It may run on a second thread."""
        raise NotImplementedError

    def _make(self, rows: ShapeRows) -> np.ndarray:
        shapes, made = short_way_in(rows.shapes, rows.crs), np.full(len(rows.shapes), None, object)
        for span, clock, fences in self._spans(rows):
            chosen = np.arange(span.start, span.stop)
            if not self._far_events_count:
                chosen = chosen[np.unique(fences.index.tree.query(shapes[span])[0])]
            if len(chosen):
                made[chosen] = self._overlaid(shapes[chosen], clock[chosen], fences)
        return made

    def _spans(self, rows: ShapeRows) -> Iterator[tuple[slice, np.ndarray, _Fences]]:
        """Runs of rows, each with the clock that its fences' time extents go by, and those fences."""
        srs = (rows.crs or WGS84).srs
        if rows.synced is None:
            for span, index in self._fences.spans(rows.clock):
                yield span, rows.clock, _kept_in_crs(index, srs)
        else:
            fences, numbers = rows.synced
            for span, index in fences.as_indexes(numbers):
                yield span, numbers, _in_crs(index, srs)

    def _overlaid(self, shapes: np.ndarray, clock: np.ndarray, fences: _Fences) -> np.ndarray:
        invalid = are_invalid(shapes)
        shapes[invalid] = shapely.make_valid(shapes[invalid])
        merged, shapes = self._fences_for(shapes, clock, fences), of_one_dimension(shapes)
        parts = slices(len(shapes), _ROWS_A_THREAD)
        made = on_two_threads(lambda rows: self._overlay(shapes[rows], merged[rows]), parts)
        return of_one_dimension(np.concatenate(made))

    def _fences_for(self, shapes: np.ndarray, clock: np.ndarray, fences: _Fences) -> np.ndarray:
        """For each geometry, the fences that count, as one geometry."""
        index = fences.index
        if not self._far_fences_count:
            matches = index.related(OPERATORS["intersects"], shapes)
            return fences.merged(
                index.keep_in_force(matches.distinct() if len(shapes) > 1 else matches, clock)
            )
        if not index.timed:
            return np.full(len(shapes), fences.union_of_all)
        everything = Matches.everything(len(index))
        return fences.merged(
            index.keep_in_force(everything.recoded(everything.codes.repeat(len(shapes))), clock)
        )

    def sheet(self) -> Sheet:
        count = "several" if self._fences.sync else len(self._fences)
        single = f"The server's {self.form.title} takes a single geofence, and this one has {count}. Unite them first."
        return self._filled({"fences": self._fences}, {single: count != 1 and not self._server_takes_several})

    def caption(self) -> str:
        return f"{self._result} with {self._fences.pattern()}"


class _Fences:
    """Fences in the events' CRS, and the unions of those that were last asked for together."""

    def __init__(self, index: FenceIndex) -> None:
        self.index, self._geometries = index, index.geometries
        self._union = lru_cache(maxsize=256)(lambda fences: shapely.union_all(self._geometries[list(fences)]))

    @cached_property
    def union_of_all(self) -> shapely.Geometry:
        return shapely.union_all(self._geometries)

    def merged(self, matches: Matches) -> np.ndarray:
        fences, offsets = matches.fences.tolist(), matches.offsets.tolist()
        return objects([self._merged(fences[start:stop]) for start, stop in pairwise(offsets)])[matches.codes]

    def _merged(self, fences: list[int]) -> shapely.Geometry:
        if len(fences) == 1 and not isinstance(self._geometries[fences[0]], shapely.GeometryCollection):
            return self._geometries[fences[0]]
        return self._union(tuple(fences))


def _in_crs(index: FenceIndex, srs: str) -> _Fences:
    crs = CRS(srs)
    if transformer(index.crs, crs) is None:
        return _Fences(index)
    moved = reproject(in_pieces(index.geometries, index.crs), index.crs, crs)
    rows = index.rows()._replace(geometries=shapely.make_valid(short_way_in(moved, crs)), crs=crs)
    return _Fences(FenceIndex(rows.only(is_placed(rows.geometries))))


_kept_in_crs = lru_cache(maxsize=16)(_in_crs)
