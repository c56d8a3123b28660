"""places: the spots where tracks stop again and again, as fences."""

from __future__ import annotations

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely
from pyproj import CRS

from ..geofences.store import Geofences
from ..geometry.buffers import buffered
from ..geometry.degrees import centres
from ..geometry.earth import GEOD, WGS84, across_180, on_arrays
from ..geometry.locations import Projection
from ..geometry.units import metres
from ..model.errors import InputError, counted
from ..model.options import whole_number

_COMPACT = (
    4  # Times `within`. The hull of a longer place, such as a bent quay, may hold ground where none stops.
)


def places(
    stops: gpd.GeoDataFrame, *, within: float | str = "100m", min_stops: int = 2, min_tracks: int = 1
) -> Geofences:
    """Make a fence of each place where tracks stop: a berth, a depot or a layover.

    Two stops are at one place if a chain of stops links them, each up to `within` from the next. The fence reaches
    half of `within` beyond its stops, and no two fences overlap.

    Parameters
    ----------
    stops : GeoDataFrame
        What `stops` gives, or any choice of its rows.
    within : float or str, default "100m"
        The longest link, on the ground. A number of metres, or text with a unit.
    min_stops, min_tracks : int, default 2 and 1
        The fewest stops, and different tracks, that make a place. If no place has that many, it is an error.

    Returns
    -------
    Geofences
        In the category ``Places``, named from ``Place 1``, which has the most stops. Their `frame` has each one's
        ``stops``, ``tracks``, ``total_time`` and ``extent``, the metres between its two farthest stops.

    Examples
    --------
    >>> import geoevent_nb as ge
    >>> berths = ge.places(ge.stops(ge.datasets.harbor()), min_tracks=3)
    >>> berths.frame[["name", "stops", "tracks"]].head(2).values.tolist()
    [['Place 1', 14, 14], ['Place 2', 7, 7]]
    """
    reach = metres(within, "within")
    found = find_places(
        stops, reach, whole_number(min_stops, "min_stops"), whole_number(min_tracks, "min_tracks")
    )
    if not len(found):
        raise InputError(
            f"No place has {counted(min_stops, 'stop')} by {counted(min_tracks, 'track')}, among "
            f"{counted(len(stops), 'stop')}. "
            + ("Lower min_stops or min_tracks." if len(stops) else "Call stops with a shorter longer=.")
        )
    return Geofences(found.drop(columns="members"), category="Places")


def find_places(
    stops: gpd.GeoDataFrame, within: float, min_stops: int = 2, min_tracks: int = 1
) -> gpd.GeoDataFrame:
    """A row for each place, in WGS 84. `members` has the row numbers of its stops."""
    spots = _spots(stops)
    groups = pd.DataFrame({"track": stops["track_id"].array, "duration": stops["duration"].array}).groupby(
        _linked(spots, within)
    )
    table = groups.agg(stops=("track", "size"), tracks=("track", "nunique"), total_time=("duration", "sum"))
    table = table[(table["stops"] >= min_stops) & (table["tracks"] >= min_tracks)]
    table = table.sort_values(["stops", "total_time"], ascending=False, kind="stable")
    members = [groups.indices[label] for label in table.index]
    clusters = np.array([shapely.multipoints(spots[each]) for each in members], object)
    hulls = across_180(shapely.convex_hull, clusters, WGS84)
    extent = np.array([_farthest(hull) for hull in hulls], float)
    table = table.reset_index(drop=True).assign(
        extent=extent.round(1), members=pd.Series(members, dtype=object)
    )
    table.insert(0, "name", [f"Place {number + 1}" for number in range(len(table))])
    outlines = _outlines(clusters, hulls, extent <= _COMPACT * within, within / 2) if members else hulls
    return gpd.GeoDataFrame(table, geometry=outlines, crs=WGS84)


def _spots(stops: gpd.GeoDataFrame) -> np.ndarray:
    if not isinstance(stops, gpd.GeoDataFrame) or not {"track_id", "duration"} <= set(stops.columns):
        raise InputError(
            "places takes stops, with their track_id, duration and geometry. Write places(ge.stops(feed))."
        )
    spots = centres(np.asarray(stops.geometry.array), stops.crs)
    if np.isnan(spots).any():
        raise InputError(
            "Some of these stops are nowhere on Earth. Leave them out, or name the CRS with set_crs."
        )
    return spots


def _linked(spots: np.ndarray, within: float) -> np.ndarray:
    """For each spot, a number that it shares with all those that it is linked to.

    A Delaunay triangulation holds the shortest way to link any points, so only its edges are measured. A stereographic
    map keeps circles round, and so has the Earth's own triangulation.
    """
    if not len(spots):
        return np.empty(0, np.intp)
    x, y = Projection(WGS84, CRS(3995 if spots[:, 1].mean() >= 0 else 3031)).points(*spots.T)
    flat, firsts, numbers = np.unique(np.round(x + 1j * y, 3), return_index=True, return_inverse=True)
    edges = shapely.delaunay_triangles(
        shapely.multipoints(np.column_stack([flat.real, flat.imag])), only_edges=True
    )
    ends = np.searchsorted(flat, shapely.get_coordinates(edges) @ (1, 1j)).reshape(-1, 2)
    lengths = on_arrays(GEOD.inv, *spots[firsts[ends[:, 0]]].T, *spots[firsts[ends[:, 1]]].T)[2]
    one, other = ends[lengths <= within].T
    labels = np.arange(len(flat))
    while (labels[one] != labels[other]).any():
        np.minimum.at(labels, np.maximum(labels[one], labels[other]), np.minimum(labels[one], labels[other]))
        while (labels != labels[labels]).any():
            labels = labels[labels]
    return np.asarray(labels[numbers])


def _farthest(hull: shapely.Geometry) -> float:
    corners = shapely.get_coordinates(hull)
    one, other = np.triu_indices(len(corners))
    return float(on_arrays(GEOD.inv, *corners[one].T, *corners[other].T)[2].max())


def _outlines(clusters: np.ndarray, hulls: np.ndarray, is_compact: np.ndarray, margin: float) -> np.ndarray:
    """The margin around each hull. Where two would meet, it is around the stops alone, which are too far apart to."""
    outlines = buffered(np.where(is_compact, hulls, clusters), WGS84, np.full(len(hulls), margin))
    one, other = shapely.STRtree(outlines).query(outlines, "intersects")
    crowded = np.unique(one[(one != other) & is_compact[one]])
    if len(crowded):
        outlines[crowded] = buffered(clusters[crowded], WGS84, np.full(len(crowded), margin))
    return outlines
