"""stops: where each track stood still, and for how long."""

from __future__ import annotations

import math
from typing import NamedTuple

import geopandas as gpd
import numpy as np
import pandas as pd

from ..geofences.index.matches import spread
from ..geometry.anchors import anchors
from ..geometry.earth import WGS84
from ..geometry.locations import Projection
from ..geometry.units import metres
from ..model.clock import Duration, duration, timestamps
from .tracks import TrackReports


class Stops(NamedTuple):
    """Each stop's reports, as a range of a `TrackReports`."""

    start: np.ndarray
    stop: np.ndarray


def stops(
    feed: pd.DataFrame,
    *,
    longer: Duration = "10min",
    within: float | str = "100m",
    gap: Duration | None = None,
) -> gpd.GeoDataFrame:
    """List each time that a track stayed at one spot.

    A track's first report is an anchor, and so is each that is more than `within` from the last anchor. The reports
    from one anchor up to the next are a stop if they span `longer` or more. Reports are taken as `visits` takes them,
    and ``attrs["passed_over"]`` counts those that were not.

    Parameters
    ----------
    feed : DataFrame
        A feed with a track id and a geometry. A line or a polygon is at its centroid.
    longer : float, str or timedelta, default "10min"
        The shortest stop. A number of seconds, or text with a unit.
    within : float or str, default "100m"
        How far a stopped track may drift, on the ground. A number of metres, or text with a unit.
    gap : float, str or timedelta, optional
        A longer silence also makes an anchor, so it is never part of a stop.

    Returns
    -------
    GeoDataFrame
        A row for each stop, in the order that they began, at the mean of its locations: ``track_id``, ``start`` and
        ``end`` in the track's own time, ``duration``, ``fixes`` (how many reports) and ``longest_silence``.

    Examples
    --------
    >>> import geoevent_nb as ge
    >>> found = ge.stops(ge.datasets.harbor())
    >>> len(found), found["track_id"].nunique()
    (186, 177)
    """
    shortest, reach = duration(longer, "longer", zero=True), metres(within, "within")
    longest = None if gap is None else duration(gap, "gap")
    reports = TrackReports.of(feed)
    start, stop = find_stops(reports, shortest, reach, longest)
    order = np.lexsort([reports.rows[start], reports.time[start]])
    found = stops_frame(reports, Stops(start[order], stop[order]))
    found.attrs["passed_over"] = reports.counts()
    return found


def stops_frame(reports: TrackReports, found: Stops) -> gpd.GeoDataFrame:
    """These stops as `stops` lists them."""
    start, stop = found
    owners, members = spread(stop - start, start)
    silence = np.zeros(len(start), np.int64)
    np.maximum.at(silence, owners, np.where(members > start[owners], reports.since_last[members], 0))
    began, ended = reports.time[start], reports.time[stop - 1]
    return gpd.GeoDataFrame(
        {
            "track_id": reports.batch.values(
                reports.batch.definition.tagged("TRACK_ID"), reports.rows[start]
            ),
            "start": timestamps(began),
            "end": timestamps(ended),
            "duration": (ended - began).view("m8[ns]"),
            "fixes": stop - start,
            "longest_silence": silence.view("m8[ns]"),
        },
        geometry=_mean_locations(reports, start, owners, members),
    )


def find_stops(reports: TrackReports, longer: int, within: float, gap: int | None = None) -> Stops:
    """The stops, by track and then by time. Durations are in nanoseconds, and `within` in metres."""
    is_anchor = anchors(*reports.degrees, reports.is_new(gap), math.nextafter(within, math.inf))
    edges = np.flatnonzero(np.append(is_anchor, True))
    start, stop = edges[:-1], edges[1:]
    lasts = reports.time[stop - 1] - reports.time[start] >= longer
    return Stops(start[lasts], stop[lasts])


def _mean_locations(
    reports: TrackReports, start: np.ndarray, owners: np.ndarray, members: np.ndarray
) -> gpd.array.GeometryArray:
    """In the feed's CRS. They are measured from each anchor, so that a stop may lie across 180°."""
    sizes, means = np.bincount(owners, minlength=len(start)), []
    for degrees in reports.degrees:
        offsets = (degrees[members] - degrees[start][owners] + 180) % 360 - 180
        means.append(degrees[start] + np.bincount(owners, offsets, len(start)) / sizes)
    crs = reports.places.crs
    return gpd.points_from_xy(*Projection(WGS84, crs or WGS84).points(*means), crs=crs)
