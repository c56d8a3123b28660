"""History: every version of some synced fences during one batch, and which of them each row of a batch meets."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import shapely
from pyproj import CRS

from ...geometry.locations import Locations, Projection
from ...model.clock import NEVER, timestamps
from ..index.boxes import Boxes
from ..index.fence_index import FenceIndex
from ..index.matches import Matches, sorted_pairs, spread
from ..relations import Operator
from ..table import END, START, FenceTable
from .fence_set import FenceSet, boxes_meet

BEFORE_ALL = -(2**62)  # In place of a cause: before every row of that clock, even a timer's.
_ROWS_IN_A_SLAB = 32_768
_LEAST_VERSIONS_IN_A_SLAB = 1024
_LEAST_VERSIONS_IN_AN_INDEX = 64  # Fewer, since an index tests every version, in force or not.
_PAIRS_WITH_NO_INDEX = 200_000


class History:
    """Versions by full name, and each fence's in the order that they take effect. It lasts for one call.

    A version applies to the rows after its start and its `causes`, until its end or the next version.
    """

    def __init__(self, versions: FenceSet, causes: np.ndarray) -> None:
        """The versions are in the order that they were made."""
        codes, _ = pd.factorize(versions.full_names, sort=True)
        order = np.argsort(codes, kind="stable")
        self.versions, self.causes = versions.take(order), causes[order]
        self.fences = codes[order].astype(np.int64)
        self.is_last = np.append(self.fences[1:] != self.fences[:-1], True)[: len(order)]

    @classmethod
    def unchanging(cls, fences: FenceSet) -> History:
        return cls(fences, np.full(len(fences), BEFORE_ALL, np.int64))

    def at(self, clock: int, cause: int) -> FenceSet:
        """The fences that one row meets."""
        starts = self.versions.starts
        begun = (starts < clock) | ((starts == clock) & (self.causes < cause))
        is_latest = begun & (self.is_last | ~np.roll(begun, -1))
        return self.versions.take(is_latest & (clock < self.versions.ends))


class Placed(NamedTuple):
    """Rows' geometries in the fences' CRS: a point as `x` and `y`, and anything else in `shapes`."""

    x: np.ndarray
    y: np.ndarray
    shapes: np.ndarray  # None in the other rows.
    is_shape: np.ndarray

    def take(self, rows: np.ndarray | slice) -> Placed:
        return Placed(*(column[rows] for column in self))

    def geometries(self, rows: np.ndarray) -> np.ndarray:
        return np.where(self.is_shape[rows], self.shapes[rows], shapely.points(self.x[rows], self.y[rows]))

    def bounds(self) -> np.ndarray:
        bounds = np.column_stack([self.x, self.y, self.x, self.y])
        bounds[self.is_shape] = shapely.bounds(self.shapes[self.is_shape])
        return bounds


class FencesByRow:
    """A history as the rows of one batch meet it. Version `v` applies from row `first[v]` up to row `stop[v]`.

    Its matches are of versions, which are in the order of their names, so it names them as a `FenceIndex` would.
    """

    def __init__(
        self,
        history: History,
        clock: np.ndarray,
        cause: np.ndarray,
        patterns: tuple[str, ...] = (),
        gaps: Sequence[tuple[int, int]] = (),
    ) -> None:
        """`gaps` has spans of the clock in which rows meet no fence."""
        first = _rows_up_to(clock, cause, history.versions.starts, history.causes)
        stop = np.where(history.is_last, len(clock), np.roll(first, -1))
        stop = np.minimum(stop, clock.searchsorted(history.versions.ends))
        numbers = np.arange(len(first))
        for gap in gaps:  # It cuts each version in two, either of which may be empty.
            begins, ends = clock.searchsorted(gap)
            numbers = numbers.repeat(2)
            first = np.column_stack([first, np.maximum(first, ends)]).ravel()
            stop = np.column_stack([np.minimum(stop, begins), stop]).ravel()
        is_met = first < stop
        if patterns:
            is_met &= history.versions.take(history.is_last).are_selected(patterns)[history.fences[numbers]]
        self.versions, self._fences = history.versions.take(numbers[is_met]), history.fences[numbers[is_met]]
        self._first, self._stop, self._row_count = first[is_met], stop[is_met], len(clock)
        self._own: tuple[np.ndarray, np.ndarray] | None = None

    @classmethod
    def unchanging(cls, fences: FenceSet, rows: int = 1) -> FencesByRow:
        """Rows that all meet the fences of one moment."""
        clock = np.full(rows, fences.starts.max(initial=NEVER), np.int64)
        return cls(History.unchanging(fences), clock, np.zeros(rows, np.int64))

    def hide_own(self, codes: np.ndarray, tracks: list[str]) -> None:
        """Let no row meet the fences that its own track made. `codes` has each row's place in `tracks`, or -1."""
        makers = pd.Index(tracks, dtype=object).get_indexer(self.versions.tracks)
        self._own = codes.astype(np.int64), np.where(makers < 0, len(tracks), makers).astype(np.int64)

    @property
    def names(self) -> np.ndarray:
        return self.versions.names

    @property
    def categories(self) -> np.ndarray:
        return self.versions.categories

    @property
    def full_names(self) -> np.ndarray:
        return self.versions.full_names

    @cached_property
    def arrow_names(self) -> pa.Array:
        return pa.array(self.names, pa.large_string())

    @cached_property
    def arrow_full_names(self) -> pa.Array:
        return pa.array(self.full_names, pa.large_string())

    def counts(self) -> np.ndarray:
        """How many fences are in force at each row."""
        size = self._row_count + 1
        changes = np.bincount(self._first, minlength=size) - np.bincount(self._stop, minlength=size)
        counts = changes.cumsum()[:-1]
        if self._own is not None:
            tracks, makers = self._own
            rows = tracks << 32 | np.arange(self._row_count)
            counts -= np.sort(makers << 32 | self._first).searchsorted(rows, "right")
            counts += np.sort(makers << 32 | self._stop).searchsorted(rows, "right")
        return counts

    def in_force(self, rows: np.ndarray) -> Matches:
        """Every fence that is in force at these rows, which ascend. The other rows match nothing."""
        first = rows.searchsorted(self._first)
        versions, places = spread(rows.searchsorted(self._stop) - first, first)
        return self._matches(rows[places], versions)

    def placed(self, locations: Locations, crs: CRS | None) -> Placed:
        projection = Projection(crs, self.versions.crs)
        shapes, is_shape = np.full(len(locations.x), None, object), np.zeros(len(locations.x), bool)
        if len(locations.shapes):
            shapes[locations.shapes] = projection.shapes(locations.at(locations.shapes))
            is_shape[locations.shapes] = True
        return Placed(*projection.points(locations.x, locations.y), shapes, is_shape)

    def match(self, operator: Operator, placed: Placed) -> Matches:
        """For each row, the fences in force for which the operator's predicate holds."""
        found = [(np.empty(0, np.int64), np.empty(0, np.int64))]
        for slab, versions in self._slabs(_LEAST_VERSIONS_IN_A_SLAB):
            if not len(versions):
                continue
            rows, near = self._near(placed.take(slab), slab, versions)
            rows += slab.start
            holds = _holds(operator, self.versions.geometries[near], placed, rows)
            found.append((rows[holds], near[holds]))
        return self._matches(*map(np.concatenate, zip(*found, strict=True)))

    def as_indexes(self, rows: np.ndarray) -> Iterator[tuple[slice, FenceIndex]]:
        """Runs of some rows, which ascend, each with its versions as ordinary fences, timed by row number."""
        for slab, versions in self._slabs(_LEAST_VERSIONS_IN_AN_INDEX):
            start, stop = rows.searchsorted([slab.start, slab.stop]).tolist()
            if start < stop:
                fences = self.versions.take(versions)
                extents = {START: timestamps(self._first[versions]), END: timestamps(self._stop[versions])}
                attributes = pd.DataFrame({"category": fences.categories, "name": fences.names, **extents})
                yield slice(start, stop), FenceIndex(FenceTable(attributes, fences.geometries, fences.crs))

    def _matches(self, rows: np.ndarray, versions: np.ndarray) -> Matches:
        if self._own is not None:
            is_other = self._own[0][rows] != self._own[1][versions]
            rows, versions = rows[is_other], versions[is_other]
        return Matches.from_pairs(*sorted_pairs(rows, versions), self._row_count)

    def _slabs(self, least: int) -> Iterator[tuple[slice, np.ndarray]]:
        """Runs of rows in which each fence moves only a few times, each with the versions that it meets."""
        step = max(least, 2 * int(self.counts().max()))
        cuts = np.r_[0 : self._row_count : _ROWS_IN_A_SLAB, np.sort(self._first)[step::step], self._row_count]
        for start, stop in pairwise(np.unique(cuts).tolist()):
            yield slice(start, stop), np.flatnonzero((self._first < stop) & (start < self._stop))

    def _near(self, placed: Placed, slab: slice, versions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """(row of the slab, version) wherever the version is in force, and the two boxes meet.

        Each fence is looked up once, by a box around all its versions, so one that stays put costs no more for that.
        """
        fences, bounds = self._fences[versions], self.versions.bounds[versions]
        heads = np.flatnonzero(np.diff(fences, prepend=-1))
        swept = np.hstack([np.fmin.reduceat(bounds[:, :2], heads), np.fmax.reduceat(bounds[:, 2:], heads)])
        theirs = placed.bounds()
        rows, boxes = _boxes_around(swept, placed, theirs)
        fence, row = fences[heads][boxes], rows + slab.start
        latest = (fences << 32 | self._first[versions]).searchsorted(fence << 32 | row, "right") - 1
        is_near = (latest >= heads[boxes]) & (row < self._stop[versions][latest])
        is_near &= boxes_meet(bounds[latest], theirs[rows])
        return rows[is_near].astype(np.int64), versions[latest[is_near]]


def _rows_up_to(clock: np.ndarray, cause: np.ndarray, clocks: np.ndarray, causes: np.ndarray) -> np.ndarray:
    """For each of `clocks` and `causes`, how many of the rows come no later."""
    counts = clock.searchsorted(clocks).astype(np.int64)
    tied = np.flatnonzero(clock.take(counts, mode="clip") == clocks)
    if len(tied):
        # One number sorts as both do: the first row of that clock, and then the cause.
        low, high = int(cause.min()) - 1, int(cause.max())
        rows = clock.searchsorted(clock).astype(np.int64) * (high - low + 1) + (cause - low)
        wanted = counts[tied] * (high - low + 1) + (causes[tied].clip(low, high) - low)
        counts[tied] = rows.searchsorted(wanted, "right")
    return counts


def _boxes_around(boxes: np.ndarray, placed: Placed, theirs: np.ndarray) -> Any:
    """(row, box) for each box that meets a row's own."""
    if len(boxes) * len(theirs) <= _PAIRS_WITH_NO_INDEX:
        return np.nonzero(boxes_meet(theirs[:, None], boxes))
    if not placed.is_shape.any() and (near := Boxes(boxes).around(placed.x, placed.y)) is not None:
        return near
    rows = np.flatnonzero(np.isfinite(theirs).all(axis=1))
    places, found = shapely.STRtree(shapely.box(*boxes.T)).query(placed.geometries(rows))
    return rows[places], found


def _holds(operator: Operator, fences: np.ndarray, placed: Placed, rows: np.ndarray) -> np.ndarray:
    holds, is_quick = np.empty(len(rows), bool), ~placed.is_shape[rows] & operator.is_hit_test
    points = rows[is_quick]
    holds[is_quick] = shapely.intersects_xy(fences[is_quick], placed.x[points], placed.y[points])
    holds[~is_quick] = operator.predicate(fences[~is_quick], placed.geometries(rows[~is_quick]))
    return holds
