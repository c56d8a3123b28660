"""drive: a feed made from a route and a speed, for someone who has no recording yet."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping
from typing import Any

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely

from ..geometry.earth import WGS84
from ..geometry.route import Route
from ..geometry.units import metres, metres_per_second
from ..model.clock import CLOCK, SECOND, Duration, duration, moment, timestamps
from ..model.definition import Definition
from ..model.errors import InputError, listed
from ..model.fields import TEXT
from ..model.keys import key_of
from ..model.labels import label

DEFAULT_START = "2024-01-01T08:00:00Z"
MOST_REPORTS = 5_000_000
_FIELDS = ("track_id", "time", "speed", "heading", "geometry", CLOCK)
_TAGS = {"TRACK_ID": "track_id", "TIME_START": "time", "GEOMETRY": "geometry"}
_WAYS = "Give a line, a list of (longitude, latitude) points, or a GeoDataFrame with a line in each row."


def drive(
    route: Any,
    *,
    speed: str,
    every: Duration,
    start: Any = None,
    track_id: str | int = "1",
    stops: Duration | Mapping[Any, Duration] | None = None,
    name: str | None = None,
) -> gpd.GeoDataFrame:
    """Make a feed of something that follows a route at a steady speed.

    Distances are true on the ground. The last report is the first one due after arrival, and is at the route's end.
    ``write_feed(feed, path, format="simulator")`` hands the result to the GeoEvent Simulator.

    Parameters
    ----------
    route : LineString, list of points, GeoSeries or GeoDataFrame
        A line or a list of points is in longitude and latitude. A frame may be in any CRS, which the feed keeps. A
        frame of lines has a track for each row, and its other columns become fields. A frame of points is one route.
    speed : str
        Text with a unit, such as ``"60km/h"``, ``"35mph"``, ``"12 knots"`` or ``"5m/s"``; or a column of such text.
    every : float, str or timedelta
        The time between a track's reports: a number of seconds, or text such as ``"10s"``.
    start : datetime or str, optional
        When the drive begins, or a column that says so for each route. By default, 08:00 UTC on 1 January 2024.
    track_id : str, default "1"
        The track's id, or a column of ids. Without a column, several routes are numbered from 1.
    stops : duration or dict, optional
        How long to wait at each point between the first and the last. Or a dict of where to how long, in which a
        place is a point's index in the route, a distance along it such as ``"2km"``, or a point to stop nearest to.
    name : str, optional
        The name of the feed's definition. By default, ``"Drive"``.

    Returns
    -------
    GeoDataFrame
        A feed with the fields ``track_id``, ``time``, ``speed`` (in the unit of the first route's, and 0 when
        standing), ``heading`` (degrees clockwise from north) and ``geometry``. It may have five million reports.

    Examples
    --------
    The route is 2.2 km long, so the van arrives between two reports.

    >>> import geoevent_nb as ge
    >>> van = ge.drive([(0, 0), (0.02, 0)], speed="60km/h", every="1min", stops={"1km": "1min"})
    >>> van.geometry.x.round(3).tolist(), van["speed"].tolist()
    ([0.0, 0.009, 0.009, 0.018, 0.02], [60.0, 0.0, 60.0, 60.0, 0.0])
    """
    step = duration(every, "every")
    routes = _routes(route)
    used = [option for option in (speed, start, track_id) if isinstance(option, str) and option in routes]
    others = pd.DataFrame(routes.drop(columns=[routes.active_geometry_name, *used]))
    if taken := [column for column in others if column in _FIELDS]:
        raise InputError(
            f"The routes have a column {listed(taken)}, which drive writes itself. Rename it, or if it holds each "
            "route's id or speed, name it in track_id= or speed=."
        )

    def each(option: Any) -> list[Any]:
        return (
            routes[option].tolist() if isinstance(option, str) and option in used else [option] * len(routes)
        )

    speeds = [metres_per_second(value, "speed") for value in each(speed)]
    starts = [moment(value, "start") for value in each(DEFAULT_START if start is None else start)]
    ids = _ids(each(track_id), track_id, routes)
    legs, room = [], MOST_REPORTS
    for row, line in enumerate(routes.geometry):
        way = Route(line, routes.crs)
        legs.append(_fixes(way, speeds[row], _stops(way, stops), starts[row], step, room))
        room -= len(legs[-1])

    rows = np.repeat(np.arange(len(legs)), [len(leg) for leg in legs])
    fixes = pd.concat(legs, ignore_index=True)
    unit = metres_per_second(re.sub(r"(?i)^[\s+\d.]+(e[-+]?\d+)?", "1", each(speed)[0]), "speed")
    shown = (np.array(speeds) / unit).round(9)
    frame = pd.DataFrame(
        {
            "track_id": pd.array(ids, dtype=TEXT).take(rows),
            "time": timestamps(fixes["clock"]),
            "speed": shown[rows] * fixes["moving"].to_numpy(),
            "heading": fixes["heading"],
        }
    ).join(others.take(rows).reset_index(drop=True))
    frame = gpd.GeoDataFrame(frame, geometry=gpd.points_from_xy(fixes["x"], fixes["y"]), crs=routes.crs)
    feed = frame.assign(**{CLOCK: frame["time"]}).sort_values(CLOCK, kind="stable", ignore_index=True)
    label(feed, Definition("Drive" if name is None else name, frame.columns, _TAGS))
    return feed


def _routes(route: Any) -> gpd.GeoDataFrame:
    """A row for each route."""
    if isinstance(route, gpd.GeoSeries):
        route = gpd.GeoDataFrame(geometry=route)
    if not isinstance(route, gpd.GeoDataFrame):
        line = route if isinstance(route, shapely.Geometry) else _line_through(route)
        return gpd.GeoDataFrame(geometry=[line], crs=WGS84)
    if route.empty:
        raise InputError(f"There is no route in this frame. {_WAYS}")
    if (route.geom_type == "Point").all():
        route = gpd.GeoDataFrame(geometry=[_line_through(route.geometry)], crs=route.crs)
    return route if route.crs else route.set_crs(WGS84)


def _line_through(points: Any) -> shapely.LineString:
    if isinstance(points, str | pd.DataFrame) or not isinstance(points, Iterable):
        raise InputError(f"route cannot be a {type(points).__name__}. {_WAYS}")
    places = [_point(each) for each in points]
    if len(places) < 2:
        raise InputError(f"A route needs two points or more. {_WAYS}")
    return shapely.LineString(shapely.get_coordinates(places))


def _point(place: Any) -> shapely.Point:
    try:
        point = shapely.Point(place)
    except (TypeError, ValueError):
        point = shapely.Point()
    if point.is_empty:
        raise InputError(f"{place!r} is not a point. Give a shapely Point, or a pair such as (-74.0, 40.7).")
    return point


def _ids(given: list[Any], option: Any, routes: pd.DataFrame) -> list[str | None]:
    ids = [None if pd.isna(each) is True else key_of(each) for each in given]
    if len(ids) > 1 and option == "1" and option not in routes:
        return [str(number) for number in range(1, len(ids) + 1)]
    if None in ids or len(set(ids)) < len(ids):
        raise InputError(
            f"Each route needs an id of its own, and track_id={option!r} does not give one. "
            f"Name a column of ids. The columns are {listed(routes.columns)}."
        )
    return ids


def _stops(route: Route, stops: Any) -> list[tuple[float, int]]:
    """How far along each stop is, in metres, and how long it lasts."""
    if stops is None:
        return []
    if isinstance(stops, list | tuple | set):
        raise InputError('stops must be a duration, or a dict of where to how long, such as {"2km": "5min"}.')
    waits = stops if isinstance(stops, Mapping) else dict.fromkeys(range(1, len(route.vertices) - 1), stops)
    if not waits and not isinstance(stops, Mapping):
        raise InputError(
            f'The route has no point between its ends. Say where to stop: stops={{"2km": {stops!r}}}.'
        )
    return sorted(
        (_along(route, place), duration(wait, "A stop", zero=True)) for place, wait in waits.items()
    )


def _along(route: Route, place: Any) -> float:
    if isinstance(place, int | np.integer):
        if not -len(route.vertices) <= place < len(route.vertices):
            raise InputError(
                f"A stop is at point {place}, and the route's points are 0 to {len(route.vertices) - 1}. "
                f"For a distance, give its unit: '{place}m'."
            )
        return float(route.vertices[place])
    if not isinstance(place, str):
        return route.nearest(_point(place))
    if (along := metres(place, "A stop's place")) > route.length:
        raise InputError(
            f"The stop at {place} is past the end of the route, which is {route.length:,.0f} m long."
        )
    return along


def _fixes(
    route: Route, speed: float, stops: list[tuple[float, int]], start: int, every: int, most: int
) -> pd.DataFrame:
    # The timetable: when it reaches each stop and leaves it, in seconds, and how far it has come by then.
    distances = np.array([0, *np.repeat([along for along, _ in stops], 2), route.length])
    waited = np.cumsum([0, *(part for _, wait in stops for part in (0, wait / SECOND)), 0])
    seconds = (distances / speed + waited).round(6)
    count = int(np.ceil(seconds[-1] * SECOND / every)) + 1
    if count > most or start + count * every >= 2**63:
        raise InputError(
            f"A drive of {route.length / 1000:,.1f} km that takes {seconds[-1] / 3600:,.1f} hours is too long: it "
            f"may make {MOST_REPORTS:,} reports in all, and must end by 2261. Check speed, or give a longer every."
        )
    elapsed = np.arange(count, dtype=np.int64) * every
    x, y, heading = route.at(np.interp(elapsed / SECOND, seconds, distances))
    passed = np.searchsorted(seconds, elapsed / SECOND, "right")
    return pd.DataFrame(
        {"clock": start + elapsed, "x": x, "y": y, "heading": heading, "moving": passed % 2 == 1}
    )
