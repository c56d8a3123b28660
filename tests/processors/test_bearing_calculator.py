import pytest
from hypothesis import strategies as st
from shapely import LineString, Point

import geoevent_nb as ge
from tests.builders import feed, values
from tests.conformance import conformance

test_conformance = conformance(
    st.builds(ge.BearingCalculator, st.just("GEOMETRY"), st.just(("n", "v")), line=st.booleans()), examples=8
)


def bearings(origin, destinations, crs=4326, **options):
    lon, lat = zip(*destinations, strict=True)
    events = feed(lon=lon, lat=lat, geometry=[Point(origin)] * len(lon)).to_crs(crs)
    return ge.replay(ge.BearingCalculator("GEOMETRY", ("lon", "lat"), **options), events)


def test_the_compass_points():
    assert bearings((0, 0), [(0, 1), (1, 0), (0, -1), (-1, 0)]).output["bearing"].tolist() == [
        0,
        90,
        180,
        270,
    ]


@pytest.mark.parametrize("crs", [4326, 3857, 32755])
def test_flinders_peak_to_buninyong_as_vincenty_gives_it(crs):
    run = bearings((144.42486789, -37.95103342), [(143.92649553, -37.65282114)], crs)
    assert run.output["bearing"][0] == pytest.approx(306 + 52 / 60 + 5.37 / 3600, abs=1e-4)


def test_no_direction_is_null_and_explained():
    run = bearings((5, 5), [(5, 5), (None, 1), (181, 91)])
    assert values(run.output["bearing"]) == [None] * 3
    assert "the same place" in run.explain(0)
    assert "not both points" in run.explain(1)


def test_the_line_replaces_the_geometry_and_goes_the_short_way():
    output = bearings((179, 0), [(178, 0), (-179, 0)], line=True).output
    assert output["bearing"].tolist() == [270, 90]
    assert output.geometry[0] == LineString([(179, 0), (178, 0)])
    assert output.geometry[1].length == 2


def test_a_field_that_is_no_geometry_is_refused():
    with pytest.raises(ge.GeoEventError, match="'id' is a String field"):
        ge.replay(ge.BearingCalculator("id", "GEOMETRY"), feed(geometry=[Point(0, 0)]))
