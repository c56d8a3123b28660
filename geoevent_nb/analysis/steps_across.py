"""The fences that a track passed between two reports, taking each step as a straight line."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import shapely

from ..geofences.index.fence_index import FenceIndex
from ..geofences.store import Geofences
from ..model.collector import collector_paused
from .tracks import TrackReports

_CELLS = 1024
_SIDE = _CELLS + 1


class StepsAcross(NamedTuple):
    """For each passage, the report that ends its step, and the fence's category and name."""

    report: np.ndarray
    fences: list[tuple[str, str]]


class _Pairs(NamedTuple):
    """Steps, each with a fence near it, by fence and then by step. A step has the number of the report that ends it."""

    step: np.ndarray
    fence: np.ndarray
    shape: np.ndarray
    line: np.ndarray
    ends: np.ndarray  # For each, two points of x and y.

    def only(self, chosen: np.ndarray) -> _Pairs:
        return _Pairs._make(column[chosen] for column in self)

    def is_on_fence(self, end: int) -> np.ndarray:
        return shapely.intersects_xy(self.shape, *self.ends[:, end].T)

    def that_meet(self) -> _Pairs:
        return self.only(shapely.intersects(self.shape, self.line))


def steps_across(reports: TrackReports, fences: Geofences, gap: int | None = None) -> StepsAcross:
    """Each step that passes through a polygon which holds neither of its ends."""
    return _passages(reports, fences, gap, 2, _jumps)


def line_crossings(reports: TrackReports, fences: Geofences, gap: int | None = None) -> StepsAcross:
    """Each crossing of a fence that is a line. A track that lands exactly on one crosses when it goes on beyond it."""
    return _passages(reports, fences, gap, 1, _crossings)


def _jumps(near: _Pairs) -> _Pairs:
    # A line takes thirty times as long to test as a point, so the ends go first.
    met = near.only(~(near.is_on_fence(0) | near.is_on_fence(1))).that_meet()
    return met.only(~shapely.touches(met.shape, met.line))


def _crossings(near: _Pairs) -> _Pairs:
    met = near.that_meet()
    goes_on = (
        met.is_on_fence(0) & (np.diff(met.step, prepend=-1) == 1) & (np.diff(met.fence, prepend=-1) == 0)
    )
    origin = np.maximum.accumulate(np.arange(len(goes_on)) * ~goes_on)
    clear = np.flatnonzero(~met.is_on_fence(0)[origin] & ~met.is_on_fence(1))
    lines = shapely.linestrings(np.stack([met.ends[origin[clear], 0], met.ends[clear, 1]], axis=1))
    crosses = shapely.crosses(met.shape[clear], lines)
    points = shapely.intersection(met.shape[clear[crosses]], lines[crosses])
    return met.only(clear[crosses].repeat(shapely.get_num_geometries(points)))


def _passages(
    reports: TrackReports,
    fences: Geofences,
    gap: int | None,
    dimensions: int,
    choose: Callable[[_Pairs], _Pairs],
) -> StepsAcross:
    found, names = [np.empty(0, np.intp)], []
    for span, index in fences.spans(reports.batch.clock):
        is_wanted = shapely.get_dimensions(index.tree.geometries) == dimensions
        if not is_wanted.any():
            continue
        is_step = ~reports.is_new(gap) & (reports.rows >= span.start) & (reports.rows < span.stop)
        met = choose(_near_pairs(reports, is_step, index, is_wanted))
        if index.timed:
            met = met.only(index.in_force(met.fence, reports.clock[met.step]))
        found.append(met.step)
        names += [(index.categories[each], index.names[each]) for each in met.fence.tolist()]
    return StepsAcross(np.concatenate(found), names)


def _near_pairs(
    reports: TrackReports, is_step: np.ndarray, index: FenceIndex, is_wanted: np.ndarray
) -> _Pairs:
    locations = reports.places.locations
    x, y = index.projection(reports.places.crs).points(locations.x[reports.rows], locations.y[reports.rows])
    # The long way round the world is not the way it went. A line or a polygon has no x, and makes no step.
    with np.errstate(invalid="ignore"):
        is_short = np.abs(np.diff(x)) < (180 if index.crs.is_geographic else np.inf)
    is_near = _may_meet_an_edge(index.tree.geometries[is_wanted], x, y)
    steps = np.flatnonzero(is_step[1:] & is_short & is_near) + 1
    ends = np.stack([x[steps - 1], y[steps - 1], x[steps], y[steps]], axis=1).reshape(-1, 2, 2)
    with collector_paused():
        lines = shapely.linestrings(ends)
    near = index.tree.query(lines)
    line, fence = near[:, np.lexsort(near)]
    is_near = is_wanted[fence] & _passes_box(ends[line], shapely.bounds(index.tree.geometries)[fence])
    line, fence = line[is_near], fence[is_near]
    return _Pairs(steps[line], fence, index.prepared(fence), lines[line], ends[line])


def _passes_box(ends: np.ndarray, boxes: np.ndarray) -> np.ndarray:
    """False where a box lies wholly to one side of a step. A long, slanting step is near far more than it meets."""
    along, centre = ends[:, 1] - ends[:, 0], (boxes[:, :2] + boxes[:, 2:]) / 2
    to_centre, half = centre - ends[:, 0], (boxes[:, 2:] - boxes[:, :2]) / 2 + 1e-12 * np.abs(centre)
    aside = np.abs(along[:, 0] * to_centre[:, 1] - along[:, 1] * to_centre[:, 0])
    return np.asarray(aside <= 1.001 * (np.abs(along) * half[:, ::-1]).sum(axis=1))


def _may_meet_an_edge(fences: np.ndarray, x: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Whether the box from each point to the next has a cell that a fence's edge touches.

    It spares making a line of most steps.
    """
    if len(x) < 8 * _CELLS:
        return np.ones(len(x[1:]), bool)
    # The grid's lines go through some of the points, so its cells are small where the traffic is.
    lines = [np.sort(values[:: len(x) // (_CELLS - 1) + 1]) for values in (x, y)]

    def spans(values: np.ndarray, axis: int) -> tuple[np.ndarray, np.ndarray]:
        """The cells from each value to the next, as a range."""
        cells = lines[axis].searchsorted(values).astype(np.int32)
        return np.minimum(cells[:-1], cells[1:]), np.maximum(cells[:-1], cells[1:]) + 1

    def corners(x: np.ndarray, y: np.ndarray) -> list[np.ndarray]:
        """Each box's south-west, north-east, south-east and north-west, as places in a flat grid."""
        (west, east), (south, north) = spans(x, 0), spans(y, 1)
        west, east = west * _SIDE, east * _SIDE
        return [west + south, east + north, east + south, west + north]

    vertices, owners = shapely.get_coordinates(fences, return_index=True)
    edges = np.array(corners(*vertices.T))[:, owners[1:] == owners[:-1]]
    marks = np.bincount(edges[:2].ravel(), minlength=_SIDE**2) - np.bincount(
        edges[2:].ravel(), minlength=_SIDE**2
    )
    is_touched = _running_totals(marks.reshape(_SIDE, _SIDE))[:-1, :-1] > 0
    totals = np.pad(_running_totals(is_touched), (1, 0)).ravel()
    south_west, north_east, south_east, north_west = map(totals.take, corners(x, y))
    return np.asarray(south_west + north_east > south_east + north_west)


def _running_totals(grid: np.ndarray) -> np.ndarray:
    return grid.cumsum(0, dtype=np.int32).cumsum(1, dtype=np.int32)
