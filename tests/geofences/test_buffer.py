import numpy as np
import pytest
import shapely
from pyproj import Geod

import geoevent_nb as ge
from tests.builders import at, values
from tests.geofences.samples import F, along, frame_of

GEOD = Geod(ellps="WGS84")
GATE = shapely.Point(10, 50.5)


def covered(fences, longitude, latitude, azimuth, metres):
    """Whether the first fence covers the place that far from another, in that direction."""
    x, y, _ = GEOD.fwd(*np.broadcast_arrays(np.array(longitude, float), latitude, azimuth, metres))
    places = frame_of(**{str(n): point for n, point in enumerate(shapely.points(x, y))})
    return places.to_crs(fences.frame.crs).covered_by(fences.frame.geometry[0]).tolist()


@pytest.mark.parametrize(
    ("place", "crs"),
    [((10, 50), 4326), ((10, 70), 3857), ((-74, 40.7), 2263), ((180, -17), 4326), ((30, 89.99), 4326)],
)
def test_a_point_becomes_a_circle_that_is_true_on_the_ground(place, crs):
    fences = ge.Geofences(frame_of(gate=shapely.Point(place)).to_crs(crs)).buffer("0.25 km")
    around = np.arange(0, 360, 7)
    assert fences.frame.crs == crs
    assert all(covered(fences, *place, around, 249.5))
    assert not any(covered(fences, *place, around, 250.5))


@pytest.mark.parametrize(("west", "east"), [(10, 10.3), (10, 14), (-120, -70), (170, 190)])
def test_a_road_of_any_length_is_as_wide_all_along(west, east):
    fences = ge.Geofences(frame_of(road=shapely.LineString([(west, 55), (east, 55)]))).buffer(25)
    longitudes = np.linspace(west, east, 41)
    for side in (0, 180):
        assert all(covered(fences, longitudes, 55, side, 24.8))
        assert not any(covered(fences, longitudes, 55, side, 25.2))


@pytest.mark.parametrize("east", [10.1, 80])
@pytest.mark.parametrize("metres", [500, -500])
def test_a_polygon_of_any_size_grows_or_shrinks(east, metres):
    fences = ge.Geofences(frame_of(area=shapely.box(10, 50, east, 50.1))).buffer(metres)
    longitudes = np.linspace(10.02, east - 0.02, 21)
    assert all(covered(fences, longitudes, 50.1, 0, metres - 2))
    assert not any(covered(fences, longitudes, 50.1, 0, metres + 2))


def test_each_row_has_its_own_distance_even_within_one_fence():
    frame = frame_of(a=GATE, b=shapely.Point(20, 50.5), c=F).assign(
        name=["gates", "gates", "yard"], Radius_km=[1, "200 m", None]
    )
    fences = ge.Geofences(frame).buffer("radius_km")
    assert covered(fences, [10, 10, 20, 20], 50.5, 0, [990, 1010, 190, 210]) == [True, False, True, False]
    assert fences.frame.geometry[1].equals(F)


def test_a_point_with_no_distance_is_warned_of():
    with pytest.warns(ge.GeoEventWarning, match="'b' got no buffer from 'radius'"):
        ge.Geofences(frame_of(a=GATE, b=GATE).assign(radius=[5, None])).buffer("radius")


def test_the_selection_settings_and_schedule_carry_over():
    fences = ge.Geofences(frame_of(old=GATE, other=GATE), category="Gates", first_event_triggers_exit=True)
    fences.replace(frame_of(new=GATE), at=at(1))
    fences.replace(frame_of(other=GATE), at=at(2))
    wider = fences.select("old|new").buffer("1km")
    fences.replace(frame_of(later=F))
    assert values(ge.GeoTagger(wider).process_batch(along(*[10.01] * 3))["geotags"]) == ["old", "new", None]
    source = "ge.Geofences(gates.select('old|new').buffer('1km'), first_event_triggers_exit=True)"
    assert source in repr(ge.GeoTagger(wider))


@pytest.mark.parametrize(
    ("distance", "message"),
    [
        ("25 parsecs", "neither a distance.*nor a column.*'note'"),
        ("note", "holds 'wide', which is not a distance"),
        (None, "must be a number of metres"),
        ("20000 km", "over 10,000 km"),
        (-5, "leaves nothing of 'gate'"),
    ],
)
def test_a_bad_distance_is_refused(distance, message):
    with pytest.raises(ge.GeoEventError, match=message):
        ge.Geofences(frame_of(gate=GATE).assign(note="wide")).buffer(distance)


def test_a_buffered_selection_is_still_called_by_its_pattern():
    around_kings = ge.datasets.counties().select("Kings").buffer(100)
    for fences in (around_kings, around_kings.buffer(50)):
        assert fences.pattern() == ".*/Kings" and len(fences.frame) == 1
