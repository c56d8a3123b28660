"""The processors that need nothing but the geometry, and what all geometry processors share."""

import geopandas as gpd
import pytest
import shapely
from hypothesis import strategies as st

import geoevent_nb as ge
from tests.builders import values
from tests.conformance import conformance
from tests.shapes import ODD, feed, is_same, made, odd_feeds, shaped

fields = st.sampled_from([None, "made"])
test_hull_conformance = conformance(st.builds(ge.ConvexHullCreator, field=fields), odd_feeds, examples=5)
test_envelope_conformance = conformance(st.builds(ge.EnvelopeCreator, field=fields), odd_feeds, examples=5)
test_point_conformance = conformance(st.builds(ge.FeatureToPoint, field=fields), odd_feeds, examples=5)
test_simplifier_conformance = conformance(st.builds(ge.Simplifier, field=fields), odd_feeds, examples=5)
test_xyz_conformance = conformance(st.builds(ge.AddXYZValues), odd_feeds, examples=5)
test_no_operation_conformance = conformance(st.builds(ge.NoOperation), examples=5)

BOW_TIE = "POLYGON ((0 0, 2 2, 2 0, 0 2, 0 0))"
ACROSS_180 = "LINESTRING (179 0, -177 2)"


@pytest.mark.parametrize(
    ("processor", "given", "expected"),
    [
        (ge.ConvexHullCreator, "POINT (1 2)", "POINT (1 2)"),
        (ge.ConvexHullCreator, "LINESTRING (0 0, 1 1)", "LINESTRING (0 0, 1 1)"),
        (ge.ConvexHullCreator, "MULTIPOINT (0 0, 4 0, 1 1, 0 4)", "POLYGON ((0 0, 4 0, 0 4, 0 0))"),
        (ge.EnvelopeCreator, "POINT (1 2)", "POINT (1 2)"),
        (ge.EnvelopeCreator, "LINESTRING (0 0, 2 1)", "POLYGON ((0 0, 2 0, 2 1, 0 1, 0 0))"),
        (ge.EnvelopeCreator, "LINESTRING (0 1, 2 1)", None),
        (
            ge.EnvelopeCreator,
            ACROSS_180,
            "MULTIPOLYGON (((179 0, 180 0, 180 2, 179 2, 179 0)), ((-180 0, -177 0, -177 2, -180 2, -180 0)))",
        ),
        (
            ge.EnvelopeCreator,
            "LINESTRING (-100 0, 0 1, 100 0)",
            "POLYGON ((-100 0, 100 0, 100 1, -100 1, -100 0))",
        ),
        (ge.FeatureToPoint, "POLYGON ((0 0, 3 0, 0 3, 0 0))", "POINT (1 1)"),
        (ge.FeatureToPoint, ACROSS_180, "POINT (-179 1)"),
        (ge.Simplifier, BOW_TIE, "MULTIPOLYGON (((0 0, 1 1, 0 2, 0 0)), ((2 0, 2 2, 1 1, 2 0)))"),
        (ge.Simplifier, "POLYGON ((0 0, 1 0, 2 0, 0 0))", None),
    ],
)
def test_what_each_makes(processor, given, expected):
    assert is_same(made(processor(), given), expected)


def test_the_simplifier_repairs_and_does_not_generalise():
    assert made(ge.Simplifier(), "LINESTRING (0 0, 1 0, 2 0)").wkt == "LINESTRING (0 0, 1 0, 2 0)"
    assert (
        made(ge.Simplifier(), "MULTIPOINT (1 1, 1.0000000000001 1, 3 2)").wkt == "MULTIPOINT ((1 1), (3 2))"
    )
    assert len(made(ge.Simplifier(), "LINESTRING (0 0, 2 2, 2 0, 0 2)").geoms) == 3


FENCE = gpd.GeoDataFrame(geometry=[shapely.box(0.5, 0.5, 2, 2)], crs=4326)
ALL = [
    *(make() for make in (ge.ConvexHullCreator, ge.EnvelopeCreator, ge.FeatureToPoint, ge.Simplifier)),
    *(
        make(FENCE)
        for make in (ge.Intersector, ge.DifferenceCreator, ge.SymmetricDifferenceCreator, ge.UnionCreator)
    ),
    ge.BufferCreator(5000),
    ge.BufferCreator(5000, crs=3857),
    ge.RangeFanCalculator(5000, 90, 45),
]


@pytest.mark.parametrize("processor", ALL, ids=lambda processor: processor.name)
def test_every_odd_geometry_gives_a_valid_one_or_a_counted_null(processor):
    run = ge.replay(processor, feed(geometry=list(ODD)))
    shapes = run.output.geometry
    assert len(shapes) == len(ODD)
    assert (shapes.is_valid | shapes.isna()).all()
    assert shapes.isna().sum() == run.summary().filter(like="null").to_numpy().sum()
    assert [" is null: " in run.explain(row) for row in range(len(ODD))] == shapes.isna().tolist()
    assert processor.sheet().parameters["Geometry Field"] == "GEOMETRY"


def test_replacing_the_geometry_keeps_the_definition():
    events = shaped(BOW_TIE)
    assert ge.definition_of(ge.replay(ge.FeatureToPoint(), events).output) == ge.definition_of(events)


@pytest.mark.parametrize(("tag", "active"), [(False, "geometry"), (True, "box")])
def test_a_new_field_leaves_the_old_one_and_may_take_its_tag(tag, active):
    output = ge.replay(
        ge.EnvelopeCreator(field="box", tag_as_geometry=tag, definition="Boxed"), shaped(BOW_TIE)
    ).output
    assert (output["geometry"][0].wkt, output["box"][0].area, output.geometry.name) == (BOW_TIE, 4, active)
    assert (ge.definition_of(output).name, ge.definition_of(output).managed) == ("Boxed", True)


def test_a_field_of_another_type_is_not_overwritten():
    with pytest.raises(ge.GeoEventError, match="overwrite the String field 'id'"):
        ge.replay(ge.EnvelopeCreator(field="id"), shaped(BOW_TIE))


def test_coordinates_become_fields():
    output = ge.replay(
        ge.AddXYZValues(z="height"), shaped("POINT (1 2)", "POINT Z (3 4 5)", BOW_TIE, None)
    ).output
    assert [values(output[field]) for field in ("x", "y", "height")] == [
        [1, 3, None, None],
        [2, 4, None, None],
        [0, 5, None, None],
    ]


def test_no_operation_changes_nothing():
    events = shaped(BOW_TIE, None)
    assert ge.replay(ge.NoOperation(), events).output.equals(events)
