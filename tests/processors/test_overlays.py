import geopandas as gpd
import pytest
from hypothesis import strategies as st
from shapely import LineString, box

import geoevent_nb as ge
from tests.builders import at
from tests.conformance import conformance
from tests.shapes import is_same, made, odd_feeds, shaped


def fences(*shapes, **columns):
    return gpd.GeoDataFrame({"name": list("ABC"[: len(shapes)]), **columns}, geometry=list(shapes), crs=4326)


TWO = fences(box(1, 0, 2, 2), box(3, 0, 4, 2))
TIMED = ge.Geofences(
    TWO.assign(opens=[at(0), at(2)], closes=[at(1), at(9)]), start_field="opens", end_field="closes"
)
some = st.sampled_from([TWO, TIMED, TWO.to_crs(3857)])
test_intersector_conformance = conformance(st.builds(ge.Intersector, some), odd_feeds, examples=6)
test_difference_conformance = conformance(st.builds(ge.DifferenceCreator, some), odd_feeds, examples=6)
test_union_conformance = conformance(st.builds(ge.UnionCreator, some), odd_feeds, examples=6)
test_symmetric_conformance = conformance(
    st.builds(ge.SymmetricDifferenceCreator, some), odd_feeds, examples=6
)

PATH, SQUARE = "LINESTRING (0 1, 5 1)", box(0, 0, 2, 2).wkt
LEFT_AND_FAR = box(0, 0, 1, 2).union(box(3, 0, 4, 2)).wkt


@pytest.mark.parametrize(
    ("processor", "given", "expected"),
    [
        (ge.Intersector, PATH, "MULTILINESTRING ((1 1, 2 1), (3 1, 4 1))"),
        (ge.Intersector, "POINT (1 1)", "POINT (1 1)"),
        (ge.Intersector, "POINT (0 0)", None),
        (ge.Intersector, box(0, 0, 3, 2).wkt, box(1, 0, 2, 2).wkt),
        (ge.DifferenceCreator, PATH, "MULTILINESTRING ((0 1, 1 1), (2 1, 3 1), (4 1, 5 1))"),
        (ge.DifferenceCreator, "POINT (0 0)", "POINT (0 0)"),
        (ge.DifferenceCreator, "POINT (1.5 1)", None),
        (ge.UnionCreator, SQUARE, box(0, 0, 2, 2).union(box(3, 0, 4, 2)).wkt),
        (ge.UnionCreator, "POINT (9 9)", TWO.union_all().wkt),
        (ge.SymmetricDifferenceCreator, SQUARE, LEFT_AND_FAR),
        (ge.SymmetricDifferenceCreator, PATH, None),
    ],
)
def test_what_each_makes(processor, given, expected):
    assert is_same(made(processor(TWO), given), expected)


def test_a_line_takes_nothing_from_a_polygon():
    assert made(ge.DifferenceCreator(fences(LineString([(1, -1), (1, 3)]))), SQUARE).wkt == SQUARE


def test_the_result_is_in_the_events_crs():
    output = ge.replay(ge.Intersector(TWO), shaped(PATH).to_crs(3857)).output
    assert (output.crs, output.length[0]) == ("EPSG:3857", pytest.approx(2 * 111_319.49))


def test_only_fences_in_force_count():
    lengths = ge.replay(ge.DifferenceCreator(TIMED), shaped(PATH, PATH, PATH)).output.geometry.map(
        lambda s: s.length
    )
    assert lengths.tolist() == [4, 5, 4]
    widths = ge.replay(ge.UnionCreator(TIMED), shaped(*[box(0, 0, 1, 2).wkt] * 3)).output.bounds["maxx"]
    assert widths.tolist() == [2, 1, 4]


def test_replaced_fences_take_over():
    yards = ge.Geofences(TWO)
    yards.replace(fences(box(0, 0, 0.5, 2)), at=at(1))
    assert [
        shape.length for shape in ge.replay(ge.Intersector(yards), shaped(PATH, PATH)).output.geometry
    ] == [2, 0.5]


def test_the_sheet_warns_where_the_server_takes_one_fence():
    assert "single geofence" in ge.DifferenceCreator(TWO).sheet().cannot[0]
    assert ge.Intersector(TWO).sheet().cannot == ()
