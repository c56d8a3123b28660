"""visits: who was in which fence, from when to when."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

import geopandas as gpd
import numpy as np
import pandas as pd

from ..geofences.index.fence_index import FenceIndex
from ..geofences.index.matches import Matches, sorted_pairs, spread
from ..geofences.query import SpatialQuery, Steps
from ..geofences.relations import OPERATORS
from ..geofences.store import Geofences, as_geofences
from ..geometry.locations import Locations
from ..geometry.units import metres
from ..model.batch import Batch
from ..model.clock import NEVER, Duration, duration, timestamps
from ..model.errors import InputError, listed, warn
from ..model.fields import GEOMETRY, TEXT, UNKNOWN
from ..model.keys import encode, group
from ..schema.frames import to_batch
from ..service.intake import in_order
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


class _Stays(NamedTuple):
    """Each stay's fence, and its fixes as a range of all the fixes, which are ordered by track and then by time."""

    fence: np.ndarray
    start: np.ndarray
    stop: np.ndarray


class _Edition(NamedTuple):
    """The fences between two replacements, and those that each row of that time is inside."""

    fences: FenceIndex
    numbers: np.ndarray  # A category and a name have one number, whichever replacement they came from.
    inside: Matches


_Nearness = Callable[[np.ndarray, np.ndarray], np.ndarray]  # From pairs of a fence and a fix, to a mask.


def visits(
    feed: pd.DataFrame,
    fences: Geofences | gpd.GeoDataFrame,
    *,
    margin: float | str | None = None,
    gap: Duration | None = None,
) -> Visits:
    """List each stay of a track in a fence: what really happened, to hold a service against.

    No cache limit or first-event setting applies. A fix with no position or no track id is passed over. A line or a
    polygon begins a stay when it is wholly inside, and ends it when it is wholly outside.

    Parameters
    ----------
    feed : DataFrame
        A feed with a track id and a geometry.
    fences : Geofences or GeoDataFrame
        A track in two fences at once has a stay in each. A fence that is replaced, or whose time extent ends, is
        left at the track's next fix outside it.
    margin : float or str, optional
        A stay lasts until a fix is farther out than this, so jitter at the edge does not cut it in pieces. A number
        of metres, or text with a unit, such as ``"25m"``.
    gap : float, str or timedelta, optional
        A longer silence ends a stay, and the track is then new again. A number of seconds, or text such as
        ``"10min"``.

    Returns
    -------
    Visits
        A DataFrame with a row for each stay, in the order that they began.

        - ``track_id``, ``category``, ``fence``: who, and where.
        - ``entered``: the clock of the first fix inside.
        - ``left``: the clock of the first fix outside, or null if there was none.
        - ``duration``: from ``entered`` to ``left``, or else to the stay's last fix.
        - ``fixes``: how many fixes the stay has, not counting the one that left.
        - ``began``: ``"crossed"``, or ``"first seen"`` if the track was new.
        - ``ended``: ``"crossed"``, ``"silent"``, or ``"still inside"`` when the feed ends.

    Examples
    --------
    A van steps 11 metres over the edge of a yard, and comes back.

    >>> import geoevent_nb as ge, geopandas, pandas, shapely
    >>> yard = geopandas.GeoDataFrame({"name": ["Yard"]}, geometry=[shapely.box(0, 0, 1, 1)], crs=4326)
    >>> fixes = pandas.DataFrame({"id": "van", "lon": [-0.5, 0.5, 1.0001, 0.5], "lat": 0.5})
    >>> van = ge.as_feed(fixes, track_id="id", every="1min")
    >>> ge.visits(van, yard)[["fixes", "began", "ended"]].values.tolist()
    [[1, 'crossed', 'crossed'], [1, 'crossed', 'still inside']]
    >>> ge.visits(van, yard, margin="25m")[["fixes", "began", "ended"]].values.tolist()
    [[3, 'crossed', 'still inside']]
    """
    fences = as_geofences(fences)
    reach = 0.0 if margin is None else metres(margin, "margin")
    longest = np.iinfo(np.int64).max if gap is None else duration(gap, "gap")
    batch = in_order(to_batch(feed, numbered=False))
    track, places = batch.definition.tagged("TRACK_ID"), _places(batch)

    codes, tracks = encode(batch[track])
    fixes = group(np.where(places.locations.placed(), codes, -1), len(tracks)).rows
    clock = batch.clock[fixes]
    is_new = np.ones(len(fixes) + 1, bool)  # The last entry stands for the end of the last track.
    is_new[1:-1] = (np.diff(codes[fixes]) != 0) | (np.diff(clock) > longest)

    numbers: dict[tuple[str, str], int] = {}
    editions = _editions(fences, places, numbers) if len(fixes) else []
    _warn_of_no_inside(editions)
    stays = _stays(_inside(editions, fixes), is_new)
    if reach or len(places.locations.shapes):
        stays = _lengthened(stays, is_new, _nearness(editions, reach, places, fixes, len(numbers)))
    fence, start, stop = stays
    order = np.lexsort([fence, fixes[start]])
    fence, start, stop = fence[order], start[order], stop[order]

    has_left = ~is_new[stop]
    until = clock[stop - 1 + has_left]
    # If it did not leave, its next fix came too late or never. Only the feed's end can excuse that.
    is_silent = batch.clock[-1:] - until > longest
    return Visits(
        {
            "track_id": batch.values(track, fixes[start]),
            "category": _words([category for category, _ in numbers], fence),
            "fence": _words([name for _, name in numbers], fence),
            "entered": timestamps(clock[start]),
            "left": timestamps(np.where(has_left, until, NEVER)),
            "duration": (until - clock[start]).view("m8[ns]"),
            "fixes": stop - start,
            "began": _words(["crossed", "first seen"], is_new[start]),
            "ended": _words(["still inside", "silent", "crossed"], np.where(has_left, 2, is_silent)),
        },
        copy=False,
    )


def _places(batch: Batch) -> Steps:
    field = batch.definition.tagged("GEOMETRY")
    kind = batch.definition.fields[field]
    if kind not in (GEOMETRY, UNKNOWN):
        raise InputError(
            f"{field!r} is a {kind} field. Make it a geometry with as_feed(frame, geometry={field!r})."
        )
    return Steps(Locations.of(np.asarray(batch[field], dtype=object)), kind.crs, batch.clock)


def _editions(fences: Geofences, places: Steps, numbers: dict[tuple[str, str], int]) -> list[_Edition]:
    editions = []
    for index, inside in SpatialQuery(OPERATORS["inside"], fences, "GEOMETRY").find_batch(places):
        names = zip(index.categories, index.names, strict=True)
        renumbered = np.array([numbers.setdefault(name, len(numbers)) for name in names], np.intp)
        editions.append(_Edition(index, renumbered, inside))
    return editions


def _warn_of_no_inside(editions: list[_Edition]) -> None:
    thin = dict.fromkeys(name for index, _, _ in editions for name in index.without_an_inside())
    if thin:
        warn(
            f"A line or a point has no inside, so only a fix exactly on {listed(thin, 5)} begins a stay there. "
            "Pass fences.buffer('25m'): margin= only makes a stay last."
        )


def _inside(editions: list[_Edition], fixes: np.ndarray) -> Matches:
    """The fences of each fix."""
    whole = Matches.from_pairs(np.empty(0, np.intp), np.empty(0, np.intp), 0)
    codes = [whole.codes]
    for _, numbers, part in editions:
        whole, added = whole.adding(Matches(part.codes, part.offsets, numbers[part.fences]))
        codes.append(added)
    return whole.recoded(np.concatenate(codes)[fixes])


def _stays(inside: Matches, is_new: np.ndarray) -> _Stays:
    """Each unbroken run of a track's fixes inside a fence, by fence and then by fix."""
    # Most fixes are where the one before was, so work on runs of those.
    differs = is_new.copy()
    differs[1:-1] |= np.diff(inside.codes) != 0
    edges = np.flatnonzero(differs)
    runs, fences = inside.members(inside.codes[edges[:-1]])
    fences, runs = sorted_pairs(fences, runs)
    return _joined(_Stays(fences, edges[runs], edges[runs + 1]), is_new)


def _joined(stays: _Stays, is_new: np.ndarray) -> _Stays:
    """As one stay, those of a track in a fence that have no fix between them."""
    fence, start, stop = stays
    is_apart = np.ones(len(fence) + 1, bool)
    is_apart[1:-1] = (fence[1:] != fence[:-1]) | (start[1:] != stop[:-1]) | is_new[start[1:]]
    return _Stays(fence[is_apart[:-1]], start[is_apart[:-1]], stop[is_apart[1:]])


def _lengthened(stays: _Stays, is_new: np.ndarray, is_near: _Nearness) -> _Stays:
    """Each stay with the track's next fixes, for as long as they are near the fence."""
    fence, start, stop = stays.fence, stays.start, stays.stop.copy()
    news = np.flatnonzero(is_new)
    limit = news[np.searchsorted(news, stop)]
    limit[:-1] = np.where(fence[1:] == fence[:-1], np.minimum(limit[:-1], start[1:]), limit[:-1])
    # Most tracks leave at once and a few linger, so look twice as far ahead each time.
    lasting, ahead = np.flatnonzero(stop < limit), 1
    while len(lasting):
        until = np.minimum(stop[lasting] + ahead, limit[lasting])
        owners, fixes = spread(until - stop[lasting], stop[lasting])
        is_far = ~is_near(fence[lasting[owners]], fixes)
        stop[lasting] = until
        np.minimum.at(stop, lasting[owners[is_far]], fixes[is_far])
        lasting, ahead = lasting[(stop[lasting] == until) & (until < limit[lasting])], 2 * ahead
    return _joined(_Stays(fence, start, stop), is_new)


def _nearness(
    editions: list[_Edition], reach: float, places: Steps, fixes: np.ndarray, count: int
) -> _Nearness:
    ends = np.cumsum([len(each.inside.codes) for each in editions])
    margins = [Margin(each.fences, reach) for each in editions]

    def is_near(fence: np.ndarray, fix: np.ndarray) -> np.ndarray:
        rows, near = fixes[fix], np.zeros(len(fix), bool)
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
