"""FenceSet: synced fences as columns, and one event's test against them."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any, ClassVar

import numpy as np
import shapely
from pyproj import CRS
from shapely.geometry.base import BaseGeometry

from ...geometry.earth import WGS84
from ...geometry.locations import Projection
from ...model.clock import NEVER, show_duration, show_moment
from ..patterns import is_selected
from ..relations import Operator

FOR_EVER = int(np.iinfo(np.int64).max)


@dataclass(frozen=True, eq=False)
class FenceSet:
    """A row for each version of a fence. It is never changed, so undoing and checkpoints cost nothing.

    The fences of one moment have one row each, in the order of their full names, and answer as a `FenceIndex` does.
    They have no index: a scan of their boxes takes less time than keeping one up to date.
    """

    crs: CRS
    full_names: np.ndarray
    categories: np.ndarray
    names: np.ndarray
    geometries: np.ndarray
    bounds: np.ndarray
    tracks: np.ndarray  # The track of the event that made each, or None.
    reported: np.ndarray  # That event's clock.
    starts: np.ndarray  # When it takes effect.
    ends: np.ndarray  # When it expires, unless it has been replaced.

    timed: ClassVar[bool] = False

    def __len__(self) -> int:
        return len(self.starts)

    def _columns(self) -> Iterator[np.ndarray]:
        return (getattr(self, name) for name in _COLUMNS)

    def take(self, rows: np.ndarray) -> FenceSet:
        return FenceSet(self.crs, *(column[rows] for column in self._columns()))

    @staticmethod
    def joined(sets: Sequence[FenceSet]) -> FenceSet:
        """Sets of one CRS, end to end."""
        filled = [each for each in sets if len(each)] or sets[:1]
        if len(filled) == 1:
            return filled[0]
        columns = zip(*map(FenceSet._columns, filled), strict=True)
        return FenceSet(filled[0].crs, *map(np.concatenate, columns))

    def updated(self, newer: FenceSet) -> FenceSet:
        """These fences, with those of another moment's set added, or in place of their namesakes."""
        if not len(self) or not len(newer):
            return self if len(self) else newer
        places = self.full_names.searchsorted(newer.full_names)
        is_known = self.full_names.take(places, mode="clip") == newer.full_names
        if is_known.all():
            copy = FenceSet(self.crs, *(column.copy() for column in self._columns()))
            for ours, theirs in zip(copy._columns(), newer._columns(), strict=True):
                ours[places] = theirs
            return copy
        order, theirs = np.arange(len(self)), len(self) + np.arange(len(newer))
        order[places[is_known]] = theirs[is_known]
        return FenceSet.joined([self, newer]).take(np.insert(order, places[~is_known], theirs[~is_known]))

    def selection(self, patterns: tuple[str, ...]) -> FenceSet:
        """The fences that match all the patterns."""
        if patterns and patterns not in self._selections:
            self._selections[patterns] = self.take(self.are_selected(patterns))
        return self._selections[patterns] if patterns else self

    def are_selected(self, patterns: tuple[str, ...]) -> np.ndarray:
        pairs = zip(self.categories.tolist(), self.names.tolist(), strict=True)
        return np.array([is_selected(patterns, *pair) for pair in pairs], bool)

    @cached_property
    def _selections(self) -> dict[tuple[str, ...], FenceSet]:
        return {}

    @cached_property
    def next_end(self) -> int:
        """When the first of them expires."""
        return int(self.ends.min(initial=FOR_EVER))

    def match(self, operator: Operator, geometry: BaseGeometry, crs: CRS | None) -> tuple[int, ...]:
        """The fences for which the operator's predicate holds."""
        placed = Projection(crs, self.crs).one(geometry)
        near = boxes_meet(self.bounds, shapely.bounds(placed)).nonzero()[0]
        return tuple(near[operator.predicate(self.geometries[near], placed)].tolist()) if len(near) else ()

    def count_in_force(self, clock: Any) -> int:
        return len(self)

    def in_force(self, fences: Any, clock: Any) -> np.ndarray:
        return np.ones(len(self), bool)[fences]

    def in_words(self, fence: int, now: int) -> str:
        """Which event put a fence there, and how old it is."""
        track, reported = self.tracks[fence], int(self.reported[fence])
        event = "an event" if track is None else f"the event of {track}"
        if reported == NEVER:
            return f"put there by {event}"
        return f"put there by {event} at {show_moment(reported)}, {show_duration(now - reported)} ago"


def boxes_meet(one: np.ndarray, other: np.ndarray) -> np.ndarray:
    """For bounds in the last axis, which broadcast. Edges count, and a box of NaN meets none."""
    meet = (one[..., 0] <= other[..., 2]) & (other[..., 0] <= one[..., 2])
    return meet & (one[..., 1] <= other[..., 3]) & (other[..., 1] <= one[..., 3])


_COLUMNS = tuple(each.name for each in fields(FenceSet) if each.name != "crs")
_NONE, _NO_TIMES = np.empty(0, object), np.empty(0, np.int64)
NO_FENCES = FenceSet(
    WGS84, _NONE, _NONE, _NONE, _NONE, np.empty((0, 4)), _NONE, _NO_TIMES, _NO_TIMES, _NO_TIMES
)
