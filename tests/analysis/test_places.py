import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
import shapely
from pyproj import Geod

import geoevent_nb as ge

GEOD = Geod(ellps="WGS84")


def stops_at(offsets, centre=(10, 50), tracks="T1"):
    """Stops of 10 minutes, each so many metres east and north of a centre."""
    east, north = np.array(offsets, float).T
    starts = (np.full(len(east), float(each)) for each in centre)
    x, y, _ = GEOD.fwd(*starts, np.degrees(np.arctan2(east, north)), np.hypot(east, north))
    table = {"track_id": tracks, "duration": pd.Timedelta("10min")}
    return gpd.GeoDataFrame(table, geometry=gpd.points_from_xy(x, y), index=range(len(x)), crs=4326)


def linked_by_a_plain_loop(stops, within):
    groups = []
    for number, spot in enumerate(stops.geometry):
        near = [
            group
            for group in groups
            if any(
                GEOD.line_length(*zip(*spot.coords, *stops.geometry[at].coords, strict=True)) <= within
                for at in group
            )
        ]
        groups = [group for group in groups if group not in near] + [{number}.union(*near)]
    return sorted(map(sorted, groups))


@pytest.mark.parametrize("centre", [(10, 50), (180, -17), (15, 78), (0, 0.0001)])
def test_each_fence_holds_just_its_linked_stops_and_none_overlap(centre):
    stops = stops_at(np.random.default_rng(round(centre[0])).uniform(-500, 500, (90, 2)), centre)
    fences = ge.places(stops, min_stops=1).frame.geometry
    held = [np.flatnonzero(stops.intersects(fence)).tolist() for fence in fences]
    assert sorted(held) == linked_by_a_plain_loop(stops, 100)
    assert len(fences.sindex.query(fences, predicate="intersects")[0]) == len(fences) > 10


def test_a_place_has_its_figures_and_a_link_is_up_to_within():
    stops = stops_at([(0, 0), (99, 0), (198, 0), (299, 0), (299, 0)], tracks=list("ABACC"))
    frame = ge.places(stops).frame
    assert frame[["category", "name", "stops", "tracks", "extent"]].values.tolist() == [
        ["Places", "Place 1", 3, 2, 198.0],
        ["Places", "Place 2", 2, 1, 0.0],
    ]
    assert frame["total_time"].tolist() == [pd.Timedelta("30min"), pd.Timedelta("20min")]
    assert [
        len(ge.places(stops, **each)) for each in ({"min_tracks": 2}, {"min_stops": 3}, {"within": 102})
    ] == [1] * 3
    assert ge.places(stops.to_crs(32632).iloc[::-1]).frame["stops"].tolist() == [3, 2]


def test_a_place_inside_a_ring_of_stops_stays_apart():
    turns = np.linspace(0, 2 * np.pi, 14, endpoint=False)
    stops = stops_at([*(150 * np.column_stack([np.cos(turns), np.sin(turns)])), (0, 0), (0, 0)])
    ring, middle = ge.places(stops).frame.geometry
    assert not ring.intersects(middle) and middle.contains(shapely.Point(10, 50))


def test_no_place_is_an_error_with_a_way_out():
    lone = stops_at([(0, 0), (500, 0)])
    with pytest.raises(ge.InputError, match="Lower min_stops"):
        ge.places(lone)
    assert len(ge.places(lone, min_stops=1)) == 2
    with pytest.raises(ge.InputError, match="shorter longer="):
        ge.places(lone.iloc[:0])
    with pytest.raises(ge.InputError, match=r"places\(ge.stops\(feed\)\)"):
        ge.places(ge.datasets.campus())
