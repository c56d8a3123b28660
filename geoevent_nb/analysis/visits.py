"""visits: who was in which fence, from when to when."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely

from ..geofences.index.fence_index import FenceIndex
from ..geofences.index.matches import Matches, sorted_pairs, spread
from ..geofences.query import SpatialQuery, Steps
from ..geofences.relations import OPERATORS
from ..geofences.store import Geofences, as_geofences
from ..geometry.units import metres
from ..model.clock import NEVER, Duration, duration, timestamps
from ..model.errors import listed, warn
from ..model.fields import TEXT
from .steps_across import line_crossings
from .tracks import TrackReports
from .visits_margin import Margin


class Visits(pd.DataFrame):
    """What `visits` returns: a DataFrame that a notebook shows with a timeline, as it does any choice of its rows.

    The timeline has a lane for each track and fence. It shows up to 24, from the tracks with the most stays.

    Examples
    --------
    >>> import geoevent_nb as ge
    >>> stays = ge.visits(ge.datasets.campus(), ge.datasets.campus_fences())
    >>> isinstance(stays.query("fence == 'Hippo'"), ge.Visits)
    True
    """

    @property
    def _constructor(self) -> type[Visits]:
        return Visits

    def _repr_html_(self) -> str | None:
        from ..views.results.visits import report

        return report(self)


class Stays(NamedTuple):
    """Each stay's fence, and its reports as a range of a `TrackReports`. The report at `stop` is the one that left.

    The crossing of a line is a stay with no reports, at the one beyond the line.
    """

    fence: np.ndarray  # A place in `names`.
    start: np.ndarray
    stop: np.ndarray
    is_first_seen: np.ndarray
    has_left: np.ndarray
    is_crossing: np.ndarray
    names: list[tuple[str, str]]  # Each fence's category and name.


class _Stays(NamedTuple):
    """Stays while they are worked out, by fence and then by report."""

    fence: np.ndarray
    start: np.ndarray
    stop: np.ndarray


class _Edition(NamedTuple):
    """The fences between two replacements, and those that each row of that time is inside."""

    fences: FenceIndex
    numbers: np.ndarray  # A category and a name have one number, whichever replacement they came from.
    inside: Matches


_Nearness = Callable[[np.ndarray, np.ndarray], np.ndarray]  # From pairs of a fence and a report, to a mask.


def visits(
    feed: pd.DataFrame,
    fences: Geofences | gpd.GeoDataFrame,
    *,
    margin: float | str | None = None,
    gap: Duration | None = None,
) -> Visits:
    """List each stay of a track in a fence: what really happened, to hold a service against.

    No cache limit or first-event setting applies. Each track's reports are taken in the order of their own time,
    however they arrived. A report is passed over if it has no track id or no location, is at (0, 0), repeats the time
    and location of another, or is dated years from the rest. ``attrs["passed_over"]`` counts those. A report that is
    a line or a polygon begins a stay when it is wholly inside, and ends it when it is wholly outside.

    Parameters
    ----------
    feed : DataFrame
        A feed with a track id and a geometry.
    fences : Geofences or GeoDataFrame
        A track in two fences at once has a stay in each. A fence that is replaced, or whose time extent ends, is
        left at the track's next report outside it. For a fence that is a line, each crossing is a stay of no length,
        at the report beyond it.
    margin : float or str, optional
        A stay lasts until a report is farther out than this, so jitter at the edge does not cut it in pieces. A
        number of metres, or text with a unit, such as ``"25m"``.
    gap : float, str or timedelta, optional
        A longer silence ends a stay, and the track is then new again. A number of seconds, or text such as
        ``"10min"``.

    Returns
    -------
    Visits
        A DataFrame with a row for each stay, in the order that they began.

        - ``track_id``, ``category``, ``fence``: who, and where.
        - ``entered``: the clock of the first report inside.
        - ``left``: the clock of the first report outside, or null if there was none.
        - ``duration``: from ``start`` to ``end``.
        - ``fixes``: how many reports the stay has, not counting the one that left.
        - ``began``: ``"crossed"``, or ``"first seen"`` if the track was new.
        - ``ended``: ``"crossed"``, ``"silent"``, or ``"still inside"`` when the feed ends.
        - ``start``, ``end``: the own time of the first report inside, and of the first outside or else the last inside.

    Examples
    --------
    A van steps 11 metres over the edge of a yard, and comes back.

    >>> import geoevent_nb as ge, geopandas, pandas, shapely
    >>> yard = geopandas.GeoDataFrame({"name": ["Yard"]}, geometry=[shapely.box(0, 0, 1, 1)], crs=4326)
    >>> reports = pandas.DataFrame({"id": "van", "lon": [-0.5, 0.5, 1.0001, 0.5], "lat": 0.5})
    >>> van = ge.as_feed(reports, track_id="id", every="1min")
    >>> ge.visits(van, yard)[["fixes", "began", "ended"]].values.tolist()
    [[1, 'crossed', 'crossed'], [1, 'crossed', 'still inside']]
    >>> ge.visits(van, yard, margin="25m")[["fixes", "began", "ended"]].values.tolist()
    [[3, 'crossed', 'still inside']]
    """
    fences = as_geofences(fences)
    fences.refuse_if_synced(
        "visits", 'Replay an IncidentDetector(ge.spatial("inside", fences)) for the stays in them.'
    )
    reach = 0.0 if margin is None else metres(margin, "margin")
    longest = None if gap is None else duration(gap, "gap")
    reports = TrackReports.of(feed)
    _warn_of_points(fences)
    stays = find_stays(reports, fences, reach, longest)
    start, has_left = stays.start, stays.has_left
    last = stays.stop - 1 + has_left
    is_silent = np.zeros(len(reports), bool)
    if longest is not None:
        is_silent[reports.silences(longest).last] = True
    found = Visits(
        {
            "track_id": reports.batch.values(
                reports.batch.definition.tagged("TRACK_ID"), reports.rows[start]
            ),
            "category": _words([category for category, _ in stays.names], stays.fence),
            "fence": _words([name for _, name in stays.names], stays.fence),
            "entered": timestamps(reports.clock[start]),
            "left": timestamps(np.where(has_left, reports.clock[last], NEVER)),
            "duration": (reports.time[last] - reports.time[start]).view("m8[ns]"),
            "fixes": stays.stop - start,
            "began": _words(["crossed", "first seen"], stays.is_first_seen),
            "ended": _words(["still inside", "silent", "crossed"], np.where(has_left, 2, is_silent[last])),
            "start": timestamps(reports.time[start]),
            "end": timestamps(reports.time[last]),
        },
        copy=False,
    )
    found.attrs["passed_over"] = reports.counts()
    return found


def find_stays(
    reports: TrackReports, fences: Geofences, margin: float = 0.0, gap: int | None = None
) -> Stays:
    """The stays, in the order that they began. `margin` is in metres, and `gap` in nanoseconds."""
    places, rows = reports.places, reports.rows
    is_new = np.append(reports.is_new(gap), True)  # The last entry stands for the end of the last track.
    numbers: dict[tuple[str, str], int] = {}
    editions = _editions(fences, places, numbers) if len(rows) else []
    stays = _stays(_inside(editions, rows), is_new)
    if margin or len(places.locations.shapes):
        stays = _lengthened(stays, is_new, _nearness(editions, margin, places, rows, len(numbers)))

    beyond, lines = line_crossings(reports, fences, gap)
    crossings = _Stays(np.array([numbers[line] for line in lines], np.intp), beyond, beyond)
    fence, start, stop = map(np.concatenate, zip(stays, crossings, strict=True))
    order = np.lexsort([fence, rows[start], reports.time[start]])
    fence, start, stop = fence[order], start[order], stop[order]
    return Stays(fence, start, stop, is_new[start], ~is_new[stop], start == stop, list(numbers))


def _editions(fences: Geofences, places: Steps, numbers: dict[tuple[str, str], int]) -> list[_Edition]:
    editions = []
    for index, inside in SpatialQuery(OPERATORS["inside"], fences, "GEOMETRY").find_batch(places):
        names = zip(index.categories, index.names, strict=True)
        renumbered = np.array([numbers.setdefault(name, len(numbers)) for name in names], np.intp)
        editions.append(_Edition(index, renumbered, _without_lines(inside, index)))
    return editions


def _without_lines(inside: Matches, fences: FenceIndex) -> Matches:
    is_line = shapely.get_dimensions(fences.tree.geometries) == 1
    if not is_line.any():
        return inside
    return inside.keeping(np.zeros(len(inside.codes), np.int64), lambda _, fence: ~is_line[fence])


def _warn_of_points(fences: Geofences) -> None:
    points = dict.fromkeys(
        index.names[at]
        for index in fences.indexes()
        for at in np.flatnonzero(shapely.get_dimensions(index.tree.geometries) == 0)
    )
    if points:
        warn(
            f"A point has no inside, so only a report exactly on {listed(points, 5)} begins a stay there. "
            "Pass fences.buffer('25m'): margin= only makes a stay last."
        )


def _inside(editions: list[_Edition], reports: np.ndarray) -> Matches:
    """The fences of each report."""
    whole = Matches.from_pairs(np.empty(0, np.intp), np.empty(0, np.intp), 0)
    codes = [whole.codes]
    for _, numbers, part in editions:
        whole, added = whole.adding(Matches(part.codes, part.offsets, numbers[part.fences]))
        codes.append(added)
    return whole.recoded(np.concatenate(codes)[reports])


def _stays(inside: Matches, is_new: np.ndarray) -> _Stays:
    """Each unbroken run of a track's reports inside a fence, by fence and then by report."""
    # Most reports are where the one before was, so work on runs of those.
    differs = is_new.copy()
    differs[1:-1] |= np.diff(inside.codes) != 0
    edges = np.flatnonzero(differs)
    runs, fences = inside.members(inside.codes[edges[:-1]])
    fences, runs = sorted_pairs(fences, runs)
    return _joined(_Stays(fences, edges[runs], edges[runs + 1]), is_new)


def _joined(stays: _Stays, is_new: np.ndarray) -> _Stays:
    """As one stay, those of a track in a fence that have no report between them."""
    fence, start, stop = stays
    is_apart = np.ones(len(fence) + 1, bool)
    is_apart[1:-1] = (fence[1:] != fence[:-1]) | (start[1:] != stop[:-1]) | is_new[start[1:]]
    return _Stays(fence[is_apart[:-1]], start[is_apart[:-1]], stop[is_apart[1:]])


def _lengthened(stays: _Stays, is_new: np.ndarray, is_near: _Nearness) -> _Stays:
    """Each stay with the track's next reports, for as long as they are near the fence."""
    fence, start, stop = stays.fence, stays.start, stays.stop.copy()
    news = np.flatnonzero(is_new)
    limit = news[np.searchsorted(news, stop)]
    limit[:-1] = np.where(fence[1:] == fence[:-1], np.minimum(limit[:-1], start[1:]), limit[:-1])
    # Most tracks leave at once and a few linger, so look twice as far ahead each time.
    lasting, ahead = np.flatnonzero(stop < limit), 1
    while len(lasting):
        until = np.minimum(stop[lasting] + ahead, limit[lasting])
        owners, reports = spread(until - stop[lasting], stop[lasting])
        is_far = ~is_near(fence[lasting[owners]], reports)
        stop[lasting] = until
        np.minimum.at(stop, lasting[owners[is_far]], reports[is_far])
        lasting, ahead = lasting[(stop[lasting] == until) & (until < limit[lasting])], 2 * ahead
    return _joined(_Stays(fence, start, stop), is_new)


def _nearness(
    editions: list[_Edition], reach: float, places: Steps, reports: np.ndarray, count: int
) -> _Nearness:
    ends = np.cumsum([len(each.inside.codes) for each in editions])
    margins = [Margin(each.fences, reach) for each in editions]

    def is_near(fence: np.ndarray, report: np.ndarray) -> np.ndarray:
        rows, near = reports[report], np.zeros(len(report), bool)
        edition = np.searchsorted(ends, rows, "right")
        for at in np.flatnonzero(np.bincount(edition)):
            own = np.full(count, -1)
            own[editions[at].numbers] = np.arange(len(editions[at].fences))
            asked = np.flatnonzero((edition == at) & (own[fence] >= 0))
            near[asked] = margins[at].holds(own[fence[asked]], places, rows[asked])
        return near

    return is_near


def _words(choices: list[str], chosen: np.ndarray) -> pd.api.extensions.ExtensionArray:
    return pd.array(choices, dtype=TEXT).take(chosen.astype(np.intp))
