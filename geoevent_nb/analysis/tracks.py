"""What each track really did: its reports in the order of their own time, without those that say nothing true."""

from __future__ import annotations

from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd
import shapely

from ..geofences.query import Steps
from ..geometry.earth import WGS84, is_on_earth
from ..geometry.locations import Locations, Projection
from ..model.batch import Batch
from ..model.clock import NEVER, SECOND, nanoseconds
from ..model.errors import InputError
from ..model.fields import GEOMETRY, UNKNOWN
from ..model.keys import encode, group
from ..schema.frames import to_batch
from ..service.intake import in_order

NO_TRACK_ID = "no track id"
NO_LOCATION = "no location"
AT_ZERO = "at (0, 0)"
WRONG_CLOCK = "years from the rest"
REPEAT = "repeated"

_DAY = 86_400 * SECOND
_YEARS = 730  # Days.
_A_FEW = 3


class Silences(NamedTuple):
    """The times that tracks said nothing."""

    last: np.ndarray  # The report before each.
    length: np.ndarray  # Nanoseconds.
    is_open: np.ndarray  # The track never spoke again.


class TrackReports:
    """The true reports of a batch, by track and then by their own time. Each array has an entry for each report.

    A report's own time is its TIME_START, or the clock where it has none. `passed_over` has the batch's other rows, by
    reason. Unless `located`, a report needs no location: one without still shows that its track is alive.
    """

    def __init__(self, batch: Batch, *, located: bool = True) -> None:
        self.batch = batch
        codes, self.names = encode(batch[batch.definition.tagged("TRACK_ID")])
        time = own_time(batch)
        is_wrong, is_stray = _wrong_clocks(time, batch.clock, codes)
        faults = {NO_TRACK_ID: codes < 0, **(self._unplaced() if located else {}), WRONG_CLOCK: is_wrong}
        self.passed_over: dict[str, np.ndarray] = {}
        is_true = np.ones(len(batch), bool)
        for reason, is_faulty in faults.items():
            self.passed_over[reason] = np.flatnonzero(is_true & is_faulty)
            is_true &= ~is_faulty

        rows = _by_own_time(np.where(is_true, codes, -1), len(self.names), time)
        self.rows, self.track, self.time = rows, codes[rows], time[rows]
        repeats = self._repeats()
        self.passed_over[REPEAT] = np.sort(rows[repeats])
        if len(repeats):
            self.rows, self.track, self.time = (
                np.delete(each, repeats) for each in (rows, self.track, self.time)
            )
        self.clock = self.time if time is batch.clock else batch.clock[self.rows]
        self.is_first = np.diff(self.track, prepend=-1) != 0
        self.end = int(batch.clock[~is_stray].max(initial=NEVER))  # Where the feed's clock really ends.

    @classmethod
    def of(cls, feed: pd.DataFrame) -> TrackReports:
        """The reports of a user's feed."""
        return cls(in_order(to_batch(feed, numbered=False)))

    def __len__(self) -> int:
        return len(self.rows)

    @cached_property
    def positions(self) -> np.ndarray:
        """Each report's position in the replay."""
        return self.batch.cause[self.rows]

    @cached_property
    def is_late(self) -> np.ndarray:
        """Whether each report arrived after a newer one of its track."""
        arrival = self.track.astype(np.int64) * len(self.batch) + self.rows
        return arrival > np.minimum.accumulate(arrival[::-1])[::-1]

    @cached_property
    def places(self) -> Steps:
        """The locations of all the batch's rows."""
        field = self.batch.definition.tagged("GEOMETRY")
        kind = self.batch.definition.fields[field]
        if kind not in (GEOMETRY, UNKNOWN):
            raise InputError(
                f"{field!r} is a {kind} field. Make it a geometry with as_feed(frame, geometry={field!r})."
            )
        return Steps(Locations.of(self.batch[field]), kind.crs, self.batch.clock)

    @cached_property
    def degrees(self) -> tuple[np.ndarray, np.ndarray]:
        """Each report's longitude and latitude. A line or a polygon is at its centroid."""
        locations, crs = self.places.locations, self.places.crs
        if crs is None:
            is_on_earth(locations.geometries, None)  # It refuses what cannot be degrees.
        x, y = locations.x, locations.y
        if len(shapes := locations.shapes):
            x, y = x.copy(), y.copy()
            x[shapes], y[shapes] = shapely.get_coordinates(shapely.centroid(locations.geometries[shapes])).T
        return Projection(crs, WGS84).points(x[self.rows], y[self.rows])

    def counts(self) -> dict[str, int]:
        """How many rows were passed over, for each reason that has any."""
        return {reason: len(rows) for reason, rows in self.passed_over.items() if len(rows)}

    def is_new(self, gap: int | None = None) -> np.ndarray:
        """Whether each report is its track's first, or the first after a silence longer than `gap`."""
        return self.is_first if gap is None else self.is_first | (self.since_last > gap)

    @cached_property
    def since_last(self) -> np.ndarray:
        """The nanoseconds since the track's report before. A first report has 0."""
        return np.where(self.is_first, 0, np.diff(self.time, prepend=self.time[:1]))

    def silences(self, longer: int, until: int | None = None) -> Silences:
        """Each silence of more than `longer`. A track's last one is measured on the clock, up to `until` or the end."""
        length, is_last = np.roll(self.since_last, -1), np.roll(self.is_first, -1)
        length[is_last] = (self.end if until is None else until) - self.clock[is_last]
        last = np.flatnonzero(length > longer)
        return Silences(last, length[last], is_last[last])

    def _unplaced(self) -> dict[str, np.ndarray]:
        locations, crs = self.places.locations, self.places.crs
        is_nowhere = ~locations.placed()
        if crs is not None and crs.is_geographic:  # AIS, for one, says "unknown" with a latitude of 91.
            is_nowhere |= (np.abs(locations.y) > 90) | (np.abs(locations.x) > 360)
        return {NO_LOCATION: is_nowhere, AT_ZERO: (locations.x == 0) & (locations.y == 0)}

    def _repeats(self) -> np.ndarray:
        """The reports that have the track, the time and the location of one that arrived before."""
        is_tied = np.zeros(len(self.rows) + 1, bool)
        is_tied[1:-1] = (self.time[1:] == self.time[:-1]) & (self.track[1:] == self.track[:-1])
        tied = np.flatnonzero((is_tied[:-1] | is_tied[1:]) & (self.time != NEVER))
        if not len(tied):
            return tied
        said = {"moment": (~is_tied[tied]).cumsum()}
        if "GEOMETRY" in self.batch.definition.tags:
            locations, rows = self.places.locations, self.rows[tied]
            said |= {"x": locations.x[rows], "y": locations.y[rows]}
            if len(locations.shapes):
                said["shape"] = shapely.to_wkb(locations.geometries[rows])
        return tied[pd.DataFrame(said).duplicated().to_numpy()]


def own_time(batch: Batch) -> np.ndarray:
    """When each row says that it happened: its TIME_START, or the clock where it has none."""
    field = batch.definition.tags.get("TIME_START")
    if field is None or not isinstance(batch[field], pd.arrays.DatetimeArray):
        return batch.clock
    time = nanoseconds(batch[field])
    return np.where(time == NEVER, batch.clock, time)


def _by_own_time(codes: np.ndarray, count: int, time: np.ndarray) -> np.ndarray:
    """The rows that have a code, by code and then by time. Ties stay in the order of arrival."""
    if (time[1:] >= time[:-1]).all():
        return group(codes, count).rows
    order = np.argsort(time, kind="stable")
    return order[group(codes[order], count).rows]


def _wrong_clocks(time: np.ndarray, clock: np.ndarray, codes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The rows whose time is years from the rest of their track's, and those whose clock is so from the feed's.

    Years with no report at all cut a feed into eras. A real recording can have several, so an era is doubted only if
    it is small beside a track's main one, or if its rows arrived years from when they say.
    """
    none = np.zeros(len(time), bool)
    if not len(time) or (int(time.max()) - int(time.min())) // _DAY <= _YEARS:
        return none, none
    day = time // _DAY
    days = np.unique(day)
    era = np.searchsorted(days[1:][np.diff(days) > _YEARS], day, "right")
    is_on_time = np.abs(day - clock // _DAY) <= _YEARS
    sizes, on_time = np.bincount(era), np.bincount(era, is_on_time)
    ranked = np.lexsort([sizes, on_time])
    best = np.zeros(int(codes.max()) + 2, np.intp)
    np.maximum.at(best, codes, np.argsort(ranked)[era])

    def is_small_beside(main: np.ndarray) -> np.ndarray:
        return (sizes[era] < sizes[main]) & (sizes[era] <= np.maximum(_A_FEW, sizes[main] // 10))

    main = ranked[best[codes]]
    is_belied = (era != main) & ~is_on_time & (on_time[main] > 0)
    return is_small_beside(main) | is_belied, is_small_beside(ranked[-1]) & is_on_time
