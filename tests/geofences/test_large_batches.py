"""The paths that only many points or many fences take give shapely's answers too."""

import pickle

import numpy as np
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st

import geoevent_nb as ge
from geoevent_nb.geofences.index import fence_index, geometries
from geoevent_nb.geofences.index.boxes import Boxes
from geoevent_nb.geofences.index.lattice import trace_outlines
from geoevent_nb.geofences.index.ray_casting import cast_rays
from geoevent_nb.geometry.locations import Locations
from tests.builders import one_by_one, values
from tests.geofences.samples import along, frame_of
from tests.geofences.test_grid import INSIDE, awkward_fences, awkward_points

BOW_TIE = shapely.Polygon([(10, 50), (11, 51), (11, 50), (10, 51)])
# It winds twice round its middle, which an unrepaired polygon would count as outside.
TWICE_ROUND = shapely.Polygon(
    [(20, 50), (23, 50), (23, 51), (21, 51), (21, 49), (22, 49), (22, 52), (20, 52)]
)
DETAILED = shapely.Point(0, 50.5).buffer(1, quad_segs=6000)


@given(st.integers(0, 2**16), st.sampled_from([(1, 0), (1e-4, -74), (1000, 5e6)]))
def test_boxes_and_rays_give_shapelys_answer(seed, placing):
    random, (scale, offset) = np.random.default_rng(seed), placing
    shapes = shapely.transform(awkward_fences(random), lambda xy: xy * scale + offset)
    shapes = shapely.make_valid(shapes, method="structure")
    (index,) = ge.Geofences(frame_of(3857, **{f"F{n}": shape for n, shape in enumerate(shapes)})).indexes()
    points = shapely.points(awkward_points(shapes, trace_outlines(shapes, 8).lattice, random))
    points = np.append(points, [None, shapely.Point()])
    with np.errstate(all="ignore"):
        expected = [tuple(np.flatnonzero(row)) for row in shapely.intersects(shapes, points[:, None])]

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(fence_index, "_MOST_POINTS_ON_THE_TREE", 0)
        patch.setattr(geometries, "_FEWEST_RAYS", 0)
        patch.setattr(geometries, "_VERTICES_AT_ONCE", 2000)
        matches = index.match_batch(INSIDE, Locations.of(points), None)
    assert [matches.of(row) for row in range(len(points))] == expected


def test_rays_leave_only_points_on_an_edge_in_doubt():
    ring = shapely.box(0, 0, 4, 4).difference(shapely.box(1, 1, 3, 3))
    polygons = np.array([shapely.box(0, 0, 1, 1), shapely.MultiPolygon([shapely.box(5, 0, 6, 4), ring])])
    x, y = np.array([(0.5, 0.5), (0.5, 2), (2, 2), (5.5, 2), (4.5, 2), (3, 2), (2, 9)]).T
    inside, doubtful = cast_rays(polygons, np.array([1, 6]), x, y)
    assert set(doubtful) == {5}
    assert np.delete(inside, 5).tolist() == [True, True, False, True, False, False]


def test_a_zigzag_outline_is_left_to_shapely():
    comb = shapely.Polygon([*((n, n % 2) for n in range(201)), (200, -1), (0, -1)])
    _, doubtful = cast_rays(np.array([comb]), np.array([50]), np.arange(50.0), np.full(50, 0.5))
    assert len(doubtful) == 50


def test_long_thin_fences_side_by_side_are_left_to_the_tree():
    south = np.arange(1000) / 1000
    strips = shapely.box(0, south, 1, south + 0.001)
    x, y = np.random.default_rng(0).uniform(0, 1, (2, 30_000))
    assert Boxes(shapely.bounds(strips)).around(x, y) is None
    (index,) = ge.Geofences(frame_of(**{f"F{n}": strip for n, strip in enumerate(strips)})).indexes()
    matches = index.match_batch(INSIDE, Locations.of(shapely.points(x, y)), None)
    assert matches.members(matches.codes)[1].tolist() == (y * 1000).astype(int).tolist()


@pytest.mark.parametrize("in_one_batch", [True, False])
def test_a_large_bare_frames_fence_is_repaired_when_an_event_comes_near(in_one_batch):
    frame = frame_of(big=DETAILED, tie=BOW_TIE, twice=TWICE_ROUND)
    tagger = ge.GeoTagger(frame)

    def tags(*longitudes):
        if in_one_batch:
            return values(tagger.process_batch(along(*longitudes))["geotags"])
        return [event["geotags"] for event in one_by_one(tagger, along(*longitudes))]

    assert tags(0) == ["big"]
    with pytest.warns(ge.GeoEventWarning, match="repaired 1 invalid geometries: 'twice'"):
        assert tags(21.5) == ["twice"]
    assert tags(21.5) == ["twice"]
    assert not shapely.is_prepared(np.asarray(frame.geometry.array)).any()


def test_whatever_shows_or_copies_the_fences_gets_them_repaired():
    tagger = ge.GeoTagger(frame_of(big=DETAILED, twice=TWICE_ROUND))
    with pytest.warns(ge.GeoEventWarning, match="repaired 1"):
        copy = pickle.loads(pickle.dumps(tagger))
    assert values(copy.process_batch(along(21.5))["geotags"]) == ["twice"]


@pytest.mark.parametrize(
    ("frame", "tag"),
    [
        (
            frame_of(big=DETAILED, a=shapely.Polygon(shapely.box(5, 50, 6, 51).exterior, [BOW_TIE.exterior])),
            "a",
        ),
        (frame_of(big=DETAILED, a=BOW_TIE).assign(name="one"), "one"),
    ],
)
def test_a_check_that_could_change_the_bounds_or_the_fences_does_not_wait(frame, tag):
    with pytest.warns(ge.GeoEventWarning, match="repaired 1"):
        tagger = ge.GeoTagger(frame)
    assert values(tagger.process_batch(along(10.1))["geotags"]) == [tag]


def test_a_later_change_to_the_frame_does_not_reach_the_fences():
    frame = frame_of(big=DETAILED, yard=BOW_TIE.envelope)
    tagger = ge.GeoTagger(frame)
    frame.loc[1, "geometry"], frame.loc[1, "name"] = shapely.Point(0, 0), "moved"
    assert values(tagger.process_batch(along(10.5))["geotags"]) == ["yard"]
    assert list(frame.columns) == ["name", "geometry"]
