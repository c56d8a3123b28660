"""Exploration: a feed, the events chosen from it, and what their tracks did."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any, NamedTuple

import geopandas as gpd
import numpy as np
import pandas as pd

from ..expressions.sql import Sql
from ..geofences.query import SpatialQuery, Steps
from ..geofences.relations import OPERATORS
from ..geofences.store import Geofences
from ..geometry.earth import GEOD, on_arrays
from ..geometry.locations import Locations
from ..model.batch import Batch
from ..model.clock import SECOND
from ..model.errors import InputError
from ..model.keys import encode
from ..schema.frames import to_frame
from .places import find_places
from .profile import Profile
from .stops import Stops, find_stops, stops_frame
from .tracks import NO_TRACK_ID, TrackReports, own_time
from .visits import Stays, find_stays

_LONGER, _WITHIN = 600 * SECOND, 100.0  # The defaults of `stops` and `places`.
_FLAT = 0.05  # Degrees. A shorter step is measured on a plane, to within a millionth.


class ChosenEvents(NamedTuple):
    """The events in a window of the clock that meet a condition."""

    window: tuple[int, int] | None
    where: str | None
    rows: slice  # Those in the window.
    meets: np.ndarray | None  # For every event of the feed. None if there is no condition.

    @property
    def size(self) -> int:
        return int(
            self.rows.stop - self.rows.start
            if self.meets is None
            else np.count_nonzero(self.meets[self.rows])
        )

    def numbers(self) -> np.ndarray:
        if self.meets is None:
            return np.arange(self.rows.start, self.rows.stop)
        return np.asarray(np.flatnonzero(self.meets[self.rows]) + self.rows.start)

    def holds(self, rows: np.ndarray) -> np.ndarray:
        is_in = (rows >= self.rows.start) & (rows < self.rows.stop)
        return np.asarray(is_in if self.meets is None else is_in & self.meets[rows])


class Exploration:
    """What holds for the whole feed. Each part is worked out when first asked for."""

    def __init__(self, feeds: Sequence[Batch]) -> None:
        """Of several feeds it takes the one that has most to show."""
        if not any(map(len, feeds)):
            raise InputError("This feed has no events to explore.")
        best = max(feeds, key=lambda feed: (len(feed) > 0, "GEOMETRY" in feed.definition.tags, len(feed)))
        self.positions = best.cause  # In the replay, which may have other feeds.
        self.batch = replace(best, cause=np.arange(len(best)))
        self.has_geometry, self.has_tracks = (tag in best.definition.tags for tag in ("GEOMETRY", "TRACK_ID"))
        self.everything = ChosenEvents(None, None, slice(0, len(best)), None)

    def during(self, choice: ChosenEvents, window: tuple[int, int] | None) -> ChosenEvents:
        rows = (
            self.everything.rows if window is None else slice(*self.batch.clock.searchsorted(window).tolist())
        )
        return choice._replace(window=window, rows=rows)

    def meeting(self, choice: ChosenEvents, where: str | None) -> ChosenEvents:
        return choice._replace(
            where=where, meets=None if where is None else Sql(where).test_batch(self.batch)[0]
        )

    def selection(self, choice: ChosenEvents) -> pd.DataFrame:
        return to_frame(self.batch.take(choice.numbers()))

    @cached_property
    def profile(self) -> Profile:
        return Profile(to_frame(self.batch))

    @cached_property
    def reports(self) -> TrackReports:
        return TrackReports(self.batch, located=self.has_geometry)

    @cached_property
    def track_edges(self) -> np.ndarray:
        """Track n has the reports from entry n up to the next."""
        return np.searchsorted(self.reports.track, np.arange(len(self.reports.names) + 1))

    @cached_property
    def passed_over(self) -> tuple[np.ndarray, np.ndarray]:
        """The events of tracks that are not among `reports`, such as repeats, and the number of each one's track."""
        rows = np.concatenate([rows for why, rows in self.reports.passed_over.items() if why != NO_TRACK_ID])
        codes, names = encode(self.batch.values(self.batch.definition.tagged("TRACK_ID"), rows))
        return rows, pd.Index(self.reports.names, dtype=object).get_indexer(names)[codes]

    @cached_property
    def steps(self) -> np.ndarray:
        """The metres from each report's predecessor in its track."""
        x, y = self.reports.degrees
        across, up = np.diff(x, prepend=x[:1]), np.diff(y, prepend=y[:1])
        cosine = np.cos(np.radians(y - up / 2))
        squeeze = 1 - GEOD.es * (1 - cosine**2)
        east, north = across * cosine, up * (1 - GEOD.es) / squeeze
        metres = np.sqrt((east**2 + north**2) / squeeze) * np.radians(GEOD.a)
        far = np.flatnonzero((np.abs(across) + np.abs(up) > _FLAT) & ~self.reports.is_first)
        metres[far] = on_arrays(GEOD.inv, x[far - 1], y[far - 1], x[far], y[far])[2]
        return np.where(self.reports.is_first, 0, metres)

    @cached_property
    def speeds(self) -> np.ndarray:
        """For each report, the km/h since the one before, or NaN if no time has passed."""
        waited = self.reports.since_last
        return np.asarray(self.steps * (3.6 * SECOND) / np.where(waited > 0, waited, np.nan))

    @cached_property
    def stops(self) -> Stops:
        return find_stops(self.reports, _LONGER, _WITHIN)

    @cached_property
    def stops_frame(self) -> gpd.GeoDataFrame:
        """In the order of `stops`."""
        return stops_frame(self.reports, self.stops)

    @cached_property
    def places(self) -> gpd.GeoDataFrame:
        return find_places(self.stops_frame, _WITHIN)

    def silences(self, track: str) -> np.ndarray:
        """The start and the end of each of a track's silences, as `profile` lists them, in order."""
        listed = self.profile.silences[self.profile.silences["track_id"] == track]
        ends = own_time(self.batch)[listed["position"].to_numpy()]
        lengths = (listed["seconds"].to_numpy() * SECOND).round().astype(np.int64)
        return np.column_stack([ends - lengths, ends])[np.argsort(ends)]

    def stays(self, fences: Geofences) -> Stays:
        return find_stays(self.reports, fences)

    def inside(self, fences: Geofences) -> pd.DataFrame:
        """For a feed with no tracks: each `row` that is inside a fence, with that fence's `category` and `name`."""
        field = self.batch.definition.tagged("GEOMETRY")
        locations = Locations.of(np.asarray(self.batch[field], dtype=object))
        steps = Steps(locations, self.batch.definition.fields[field].crs, self.batch.clock)
        tables, start = [], 0
        for index, matches in SpatialQuery(OPERATORS["inside"], fences, "GEOMETRY").find_batch(steps):
            rows, numbers = matches.members(matches.codes)
            tables.append(index.table[["category", "name"]].take(numbers).assign(row=rows + start))
            start += len(matches.codes)
        return pd.concat(tables, ignore_index=True)


class ChosenTracks:
    """What the tracks did in the chosen events. A stop or a stay counts if any of its reports is chosen."""

    def __init__(self, feed: Exploration, choice: ChosenEvents) -> None:
        self._feed, self._reports, self._choice = feed, feed.reports, choice
        self._chosen = np.flatnonzero(choice.holds(feed.reports.rows))

    def meet(self, start: np.ndarray, stop: np.ndarray) -> np.ndarray:
        """Whether each range of reports has a chosen one. An empty range stands for the report at its start."""
        return np.asarray(
            self._chosen.searchsorted(np.maximum(stop, start + 1)) > self._chosen.searchsorted(start)
        )

    @cached_property
    def stops(self) -> np.ndarray:
        """Whether each of the feed's stops is chosen."""
        return self.meet(*self._feed.stops)

    @cached_property
    def table(self) -> pd.DataFrame:
        """A row for each track that has a chosen event. A step counts if both of its ends are chosen."""
        feed, reports = self._feed, self._reports
        edges = self._chosen.searchsorted(feed.track_edges)
        tracks = np.flatnonzero(np.diff(edges))
        is_step = (np.diff(self._chosen, prepend=-2) == 1) & ~reports.is_first[self._chosen]

        def over_steps(reduction: np.ufunc, values: np.ndarray, blank: Any) -> np.ndarray:
            by_track = np.full(len(reports.names), blank, values.dtype)
            by_track[tracks] = reduction.reduceat(
                np.where(is_step, values[self._chosen], blank), edges[tracks]
            )
            return by_track

        rows, owners = feed.passed_over
        counts = np.bincount(owners[self._choice.holds(rows)], minlength=len(reports.names))
        table = pd.DataFrame({"events": np.diff(edges) + counts}, pd.Index(reports.names, dtype=object))
        if feed.has_geometry:
            table["km"] = over_steps(np.add, feed.steps, 0) / 1000
            table["top km/h"] = over_steps(np.fmax, feed.speeds, np.nan)
            table["stops"] = np.bincount(reports.track[feed.stops.start[self.stops]], minlength=len(table))
        table["silence"] = over_steps(np.maximum, reports.since_last, 0).view("m8[ns]")
        return table[table["events"] > 0]

    def reporting(self, start: int, width: int, bins: int) -> np.ndarray:
        """How many tracks have a chosen report in each of some equal stretches of the clock."""
        reports = self._reports
        bin_of = np.clip((reports.clock[self._chosen] - start) // width, -1, bins) + 1
        pairs = reports.track[self._chosen].astype(np.int64) * (bins + 2) + bin_of
        distinct = pd.unique(pairs[np.diff(pairs, prepend=-1) != 0])
        return np.bincount(distinct % (bins + 2), minlength=bins + 2)[1:-1]

    def visits(self, stays: Stays, fences: pd.MultiIndex) -> pd.DataFrame:
        """For each of these fences, by category and name: its visits, its different tracks and their total time."""
        reports, is_met = self._reports, self.meet(stays.start, stays.stop)
        start, last = stays.start[is_met], (stays.stop - 1 + stays.has_left)[is_met]
        each = pd.DataFrame({"track": reports.track[start], "time": reports.time[last] - reports.time[start]})
        table = each.groupby(stays.fence[is_met]).agg(
            visits=("track", "size"), tracks=("track", "nunique"), time=("time", "sum")
        )
        numbers = {name: number for number, name in enumerate(stays.names)}
        table = table.reindex([numbers.get(name, -1) for name in fences], fill_value=0)
        return table.astype({"time": "m8[ns]"}).set_axis(fences)
