import pytest
import shapely

import geoevent_nb as ge
from tests.builders import feed, one_by_one, values
from tests.geofences.samples import along, frame_of

FIJI = shapely.Polygon([(179, -17), (-179, -17), (-179, -16), (179, -16)])
HOLED = shapely.Polygon(
    [(170, 40), (-170, 40), (-170, 60), (170, 60)], [[(175, 45), (175, 55), (-175, 55), (-175, 45)]]
)


@pytest.mark.parametrize("fence", [FIJI, shapely.box(179, -17, 181, -16), shapely.box(-181, -17, -179, -16)])
def test_a_track_crosses_a_fence_on_the_antimeridian(fence):
    track = along(178, 179.5, -179.5, -178, 0, latitude=-16.5)
    tags = {
        op: ge.GeoTagger(frame_of(F=fence), op).process_batch(track)["geotags"] for op in ("enter", "exit")
    }
    assert values(tags["enter"]) == [None, "F", None, None, None]
    assert values(tags["exit"]) == [None, None, None, "F", None]


@pytest.mark.parametrize(
    ("fence", "inside", "outside"),
    [
        (HOLED, [(172, 50), (180, 42), (-180, 42), (-172, 50)], [(180, 50), (0, 50)]),
        (shapely.box(-180, -90, 180, -60), [(0, -70), (179, -70)], [(0, -50)]),
        (shapely.Polygon([(0, 80), (120, 80), (-120, 80)]), [(0, 85), (180, 85), (-60, 89)], [(0, 70)]),
        (shapely.box(170, 0, 180, 10).union(shapely.box(-180, 0, -170, 10)), [(175, 5), (-175, 5)], [(0, 5)]),
        (shapely.LineString([(179, 0), (-179, 0)]), [(179.5, 0), (-179.5, 0)], [(0, 0)]),
    ],
)
def test_edges_go_the_short_way_unless_they_span_the_world(fence, inside, outside):
    tagged = ge.GeoTagger(frame_of(F=fence)).process_batch(feed(geometry=shapely.points([*inside, *outside])))
    assert values(tagged["geotags"]) == ["F"] * len(inside) + [None] * len(outside)


def test_an_events_own_line_goes_the_short_way():
    fences = frame_of(Fiji=FIJI, Atlantic=shapely.box(-10, -17, 0, -16))
    leg = feed(geometry=[shapely.LineString([(178, -16.5), (-178, -16.5)])])
    assert values(ge.GeoTagger(fences, "crosses").process_batch(leg)["geotags"]) == ["Fiji"]
    assert one_by_one(ge.GeoTagger(fences, "crosses"), leg)[0]["geotags"] == "Fiji"


def test_a_projected_fence_may_be_any_width():
    wide = shapely.box(-500, 0, 500, 10)
    assert ge.Geofences(frame_of(3857, F=wide)).frame.geometry[0] == wide


@pytest.mark.parametrize(
    ("shape", "heights"),
    [
        ("LINESTRING Z (179 0 100, -179 2 300)", {100, 200, 300}),
        ("POLYGON Z ((179 0 10, -179 0 30, -179 1 30, 179 1 10, 179 0 10))", {10, 20, 30}),
        ("POLYGON Z ((0 80 5, 120 80 5, -120 80 5, 0 80 5))", {5}),
        ("GEOMETRYCOLLECTION Z (POINT Z (181 9 7), LINESTRING Z (179 0 1, 181 0 3))", {1, 2, 3, 7}),
    ],
)
def test_a_shape_that_is_cut_keeps_its_heights(shape, heights, tmp_path):
    ge.write_feed(feed(id=["a"], geometry=[shapely.from_wkt(shape)]), tmp_path / "cut.geojson")
    written = shapely.from_geojson((tmp_path / "cut.geojson").read_text(encoding="utf-8"))
    x, _, z = shapely.get_coordinates(written, include_z=True).T
    assert (x.min(), x.max()) == (-180, 180) and set(z) == heights
