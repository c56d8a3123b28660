from functools import partial

import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
import shapely

import geoevent_nb as ge
from geoevent_nb.views.results.visits import timeline
from tests.builders import START, at, feed


def fences(**spans):
    boxes = [shapely.box(west, 50, east, 51) for west, east in spans.values()]
    return ge.Geofences(gpd.GeoDataFrame({"name": list(spans)}, geometry=boxes, crs=4326), category="Yards")


def track(*longitudes, **options):
    return feed(geometry=[x and shapely.Point(x, 50.5) for x in longitudes], **options)


def story(stays):
    """Each stay's fence, when it was entered and left, its seconds and fixes, and how it began and ended."""
    entered, left = ((stays[column] - START).dt.total_seconds().fillna(-1) for column in ("entered", "left"))
    rest = (stays[column] for column in ("fixes", "began", "ended"))
    return list(zip(stays["fence"], entered, left, stays["duration"].dt.total_seconds(), *rest, strict=True))


F = fences(F=(10, 11))
IN, OUT, EDGE = 10.5, 9.5, 9.9999  # EDGE is 7 m outside.
CROSSED, FIRST, SILENT, STILL = "crossed", "first seen", "silent", "still inside"


@pytest.mark.parametrize(
    ("fixes", "options", "expected"),
    [
        (track(OUT, IN, IN, OUT), {}, [("F", 1, 3, 2, 2, CROSSED, CROSSED)]),
        (track(IN, IN), {}, [("F", 0, -1, 1, 2, FIRST, STILL)]),
        (track(OUT, 10), {}, [("F", 1, -1, 0, 1, CROSSED, STILL)]),
        (track(None, IN, None, IN, None), {}, [("F", 1, -1, 2, 2, FIRST, STILL)]),
        (track(IN, EDGE, IN), {}, [("F", 0, 1, 1, 1, FIRST, CROSSED), ("F", 2, -1, 0, 1, CROSSED, STILL)]),
        (track(EDGE, IN, EDGE, IN, EDGE, OUT, EDGE), {"margin": 25}, [("F", 1, 5, 4, 4, CROSSED, CROSSED)]),
        (track(IN, EDGE), {"margin": "5m"}, [("F", 0, 1, 1, 1, FIRST, CROSSED)]),
        (track(IN, IN, seconds=[0, 60]), {"gap": "1min"}, [("F", 0, -1, 60, 2, FIRST, STILL)]),
        (
            track(IN, IN, None, IN, OUT, seconds=[0, 10, 40, 71, 200]),
            {"gap": 60},
            [("F", 0, -1, 10, 2, FIRST, SILENT), ("F", 71, -1, 0, 1, FIRST, SILENT)],
        ),
        (track(IN, OUT, id=["a", "b"], seconds=[0, 60]), {"gap": 60}, [("F", 0, -1, 0, 1, FIRST, STILL)]),
        (track(IN, OUT, id=["a", "b"], seconds=[0, 61]), {"gap": 60}, [("F", 0, -1, 0, 1, FIRST, SILENT)]),
        (track(IN, IN, OUT, id=[None, "a", None]), {}, [("F", 1, -1, 0, 1, FIRST, STILL)]),
        (track(OUT, None), {"margin": 25}, []),
        (track(None, None), {}, []),
        (track(IN)[:0], {"gap": 5}, []),
    ],
)
def test_stays(fixes, options, expected):
    stays = ge.visits(fixes, F, **options)
    assert story(stays) == expected
    assert (
        " ".join(stays.columns) == "track_id category fence entered left duration fixes began ended start end"
    )


def test_a_shape_begins_wholly_inside_and_ends_wholly_outside():
    shapes = feed(geometry=[shapely.box(x - 0.1, 50.4, x + 0.1, 50.6) for x in (OUT, 10, IN, 11, IN, 11, 12)])
    assert story(ge.visits(shapes, F)) == [("F", 2, 6, 4, 4, CROSSED, CROSSED)]


@pytest.mark.parametrize("margin", [None, 25])
def test_a_fence_keeps_its_stays_through_a_replacement(margin):
    yards = fences(F=(10, 11), G=(10, 11))
    yards.replace(fences(H=(10, 11), F=(10, 12)), at=at(2))
    assert story(ge.visits(track(IN, IN, 11.5, IN), yards, margin=margin)) == [
        ("F", 0, -1, 3, 4, FIRST, STILL),
        ("G", 0, 2, 2, 2, FIRST, CROSSED),
        ("H", 3, -1, 0, 1, CROSSED, STILL),
    ]


@pytest.mark.parametrize("seed", range(20))
def test_against_a_plain_loop(seed):
    random = np.random.default_rng(seed)
    spans = {"A": (10, 11), "B": (10.5, 12), "C": (12, 13)}
    places = random.choice([9, 9.9999, 10.2, 10.7, 11.0001, 11.5, 12, 12.5, 0], 150).tolist()
    ids, seconds = random.choice(list("abc"), 150), random.integers(0, 4, 150).cumsum()
    reach, gap = 0.0003 * (seed % 2), [1000, 8][seed // 2 % 2]
    stays, open_, last, said = [], {}, {}, set()
    for who, x, now in zip(ids, places, seconds, strict=True):
        if not x or (who, x, now) in said:
            continue
        said.add((who, x, now))
        is_new, last[who] = now - last.get(who, -np.inf) > gap, now
        for name, (west, east) in spans.items():
            if (stay := open_.pop((who, name), None)) and is_new:
                stay[6], stay = SILENT, None
            if stay and west - reach <= x <= east + reach:
                stay[3:5], open_[who, name] = (now - stay[1], stay[4] + 1), stay
            elif stay:
                stay[2:4], stay[6] = (now, now - stay[1]), CROSSED
            elif west <= x <= east:
                stays.append(
                    open_.setdefault((who, name), [name, now, -1, 0, 1, FIRST if is_new else CROSSED, STILL])
                )
    for (who, _), stay in open_.items():
        stay[6] = SILENT if seconds[-1] - last[who] > gap else STILL
    fixes = track(*(x or None for x in places), id=ids, seconds=seconds)
    assert story(ge.visits(fixes, fences(**spans), margin=25 * (seed % 2), gap=gap)) == list(
        map(tuple, stays)
    )


@pytest.mark.parametrize(
    ("longitude", "latitude", "crs", "margin"),
    [
        (10, 70, 4326, 25),
        (10, 70, 3857, 300),
        (-120, 45, 5070, 25),  # Its grid is neither square on the ground nor turned to the north.
        (-74, 40.7, 2263, 25),
        (179.99, -20, 4326, 300),
        (0, 89.9, 4326, 2000),
        (10, -60, 4326, 50_000),
    ],
)
def test_a_margin_reaches_as_far_as_a_buffer(longitude, latitude, crs, margin):
    random = np.random.default_rng(0)
    corners = random.uniform(0.5, 1, 60) * np.exp(np.linspace(0, 2j * np.pi, 60, endpoint=False))
    ring = shapely.Polygon(np.c_[corners.real, corners.imag] * 0.009) - shapely.Point(0, 0).buffer(0.003)
    yard = shapely.transform(
        ring | shapely.box(-0.03, 0, -0.02, 0.01), partial(np.add, (longitude, latitude))
    )
    yards = ge.Geofences(gpd.GeoDataFrame({"name": ["F"]}, geometry=[yard], crs=4326).to_crs(crs))
    # Each track starts inside, and then goes to a place that is about the margin from the outline.
    outlines = (
        yards.buffer(margin * share).frame.to_crs(4326).boundary[0] for share in (0.6, 0.995, 1, 1.005, 2)
    )
    places = np.concatenate([each.interpolate(random.random(100), normalized=True) for each in outlines])
    path = np.column_stack([np.full(500, shapely.Point(longitude - 0.025, latitude + 0.005)), places]).ravel()
    fixes = feed(id=np.arange(500).repeat(2), geometry=list(path))
    tags = ge.GeoTagger(yards.buffer(margin)).process_batch(fixes)["geotags"][1::2]
    assert ge.visits(fixes, yards, margin=margin)["left"].isna().tolist() == tags.notna().tolist()
    assert 150 < tags.count() < 400


def test_a_margin_buffers_no_fence_for_points_that_are_clearly_near_or_far(monkeypatch):
    monkeypatch.delattr("geoevent_nb.analysis.visits_margin.buffered_rows")
    lingering = track(IN, *[EDGE] * 100, IN, EDGE, 9.999, EDGE)
    assert story(ge.visits(lingering, F, margin=25)) == [("F", 0, 103, 103, 103, FIRST, CROSSED)]


def test_a_point_needs_a_buffer_and_not_a_margin():
    mast = ge.Geofences(F.frame.set_geometry([shapely.Point(10, 50.5)], crs=4326))
    with pytest.warns(ge.GeoEventWarning, match="exactly on 'F'"):
        assert ge.visits(track(EDGE), mast, margin=25).empty
    assert len(ge.visits(track(EDGE), mast.buffer(25))) == 1


def gate(*corners, **columns):
    return gpd.GeoDataFrame({"name": ["Gate"], **columns}, geometry=[shapely.LineString(corners)], crs=4326)


@pytest.mark.parametrize(
    ("fixes", "options", "seconds"),
    [
        (track(OUT, IN, IN, OUT), {}, [1, 3]),
        (track(OUT, None, IN), {"margin": 25}, [2]),
        (track(OUT, 10, 10, IN), {}, [3]),
        (track(OUT, 10, OUT), {}, []),
        (track(IN, 10, IN), {}, []),
        (track(10, IN), {}, []),
        (track(OUT, IN, id=["a", "b"]), {}, []),
        (track(OUT, IN, OUT, seconds=[0, 100, 110]), {"gap": 60}, [110]),
        (track(-179, 179), {}, []),
    ],
)
def test_each_crossing_of_a_line_is_a_stay_of_no_length(fixes, options, seconds):
    stays = ge.visits(fixes, gate((10, 50), (10, 51)), **options)
    assert story(stays) == [("Gate", second, second, 0, 0, CROSSED, CROSSED) for second in seconds]


def test_a_line_is_crossed_as_often_as_it_bends_and_only_while_it_is_in_force():
    bent = gate((10, 50), (10.1, 51), (10.2, 50), until=[at(2)])
    assert (
        ge.visits(track(OUT, IN, OUT), ge.Geofences(bent, end_field="until"))["entered"].tolist()
        == [at(1)] * 2
    )


def test_the_ships_cross_a_gate_as_a_plain_loop_counts():
    ships, narrows = ge.datasets.harbor(), gate((-74.06, 40.60), (-74.03, 40.61))
    paths = [shapely.LineString(each.geometry.values) for _, each in ships.groupby("MMSI") if len(each) > 1]
    expected = sum(len(shapely.get_coordinates(path & narrows.geometry[0])) for path in paths)
    assert len(ge.visits(ships, narrows)) == expected > 5


def test_reports_at_zero_are_passed_over_and_counted():
    ships, richmond = ge.datasets.harbor(), ge.datasets.counties().select("Richmond")
    is_lost = np.arange(len(ships)) % 50 == 0
    spoiled = ships.copy()
    spoiled.loc[is_lost, "geometry"] = shapely.Point(0, 0)
    stays = ge.visits(spoiled, richmond)
    assert stays.equals(ge.visits(ships[~is_lost], richmond))
    assert stays.attrs["passed_over"]["at (0, 0)"] == is_lost.sum()
    assert f"at (0, 0): {is_lost.sum()}" in stays._repr_html_()


def test_a_report_dated_years_ahead_makes_no_long_stay():
    times = [at(0), at(60), pd.Timestamp("2043-12-16", tz="UTC"), at(120)]
    for van in (
        track(IN, IN, IN, IN, time=times),
        ge.as_feed(pd.DataFrame({"id": "van", "time": times, "lon": IN, "lat": 50.5})),
    ):
        stays = ge.visits(van, F, gap="10min")
        assert stays[["duration", "ended"]].values.tolist() == [[pd.Timedelta("2min"), STILL]]


def test_a_stay_lasts_by_the_tracks_own_time():
    collar = track(OUT, IN, IN, OUT, seconds=[50_000] * 4, time=[at(hours * 3600) for hours in (0, 4, 8, 12)])
    (stay,) = ge.visits(collar, F).itertuples()
    assert (stay.entered, stay.left) == (at(50_000), at(50_000))
    assert (stay.start, stay.end, stay.duration) == (at(4 * 3600), at(12 * 3600), pd.Timedelta("8h"))


def test_late_and_repeated_reports_cut_no_stay():
    van = track(OUT, IN, OUT, IN, OUT, OUT, time=[at(second) for second in (0, 2, 1, 3, 0, 5)])
    assert story(ge.visits(van, F)) == [("F", 1, 5, 3, 2, CROSSED, CROSSED)]


def test_a_margin_holds_a_shape_and_ends_with_its_fence():
    shapes = feed(geometry=[shapely.box(x - 0.1, 50.4, x, 50.6) for x in (IN, EDGE, 9.999)])
    assert story(ge.visits(shapes, F, margin=25)) == [("F", 0, 2, 2, 2, FIRST, CROSSED)]
    closing = ge.Geofences(F.frame.assign(until=at(2)), end_field="until")
    assert story(ge.visits(track(IN, EDGE, EDGE), closing, margin=25)) == [("F", 0, 2, 2, 2, FIRST, CROSSED)]


@pytest.mark.parametrize(("operator", "column"), [("enter", "entered"), ("exit", "left")])
def test_the_ships_enter_and_leave_when_a_geotagger_says(operator, column):
    ships, counties = ge.datasets.harbor(), ge.datasets.counties()
    tagged = ge.GeoTagger(counties, operator, format="list").process_batch(ships).explode("geotags")
    expected = tagged.dropna(subset="geotags")[["MMSI", "geotags", "received_time"]].values.tolist()
    stays = ge.visits(ships, counties).dropna(subset=column)
    assert sorted(stays[["track_id", "fence", column]].values.tolist()) == sorted(expected) != []
    assert stays["track_id"].dtype == ships["MMSI"].dtype


@pytest.mark.parametrize(
    ("fixes", "options", "message"),
    [
        (feed(v=[1]), {}, "no GEOMETRY tag"),
        (track(IN, IN)[::-1], {}, "runs backwards"),
        (track(IN), {"margin": "-5m"}, "margin must be"),
        (track(IN), {"gap": "soon"}, "gap cannot be"),
    ],
)
def test_bad_input(fixes, options, message):
    with pytest.raises(ValueError, match=message):
        ge.visits(fixes, F, **options)


def test_the_timeline_draws_each_stay_in_its_lane():
    stays = ge.visits(track(IN, OUT, 11.5, IN, OUT, id=list("abaaa")), fences(F=(10, 11), G=(11, 12)))
    axes = timeline(stays).axes[0]
    bars = np.array(axes.collections[0].get_segments())
    assert bars[:, 0, 1].tolist() == [0, 1, 0]
    assert ((bars[:, :, 0] - bars[0, 0, 0]) * 86_400).round().tolist() == [[0, 2], [2, 3], [3, 4]]
    assert {line.get_label(): len(line.get_xdata()) for line in axes.lines} == {CROSSED: 5, FIRST: 1}


def test_a_notebook_shows_the_timeline_while_the_rows_are_stays():
    stays = ge.visits(ge.datasets.harbor(), ge.datasets.counties())
    page = stays._repr_html_()
    assert (
        f"{len(stays)} stays of" in page
        and "The timeline has" in page
        and "<img" in page
        and "<table" in page
    )
    for other in (stays[:0], stays[["fence"]], stays.describe(), stays.assign(duration=1)):
        assert other._repr_html_() == pd.DataFrame(other)._repr_html_()
    marked = ge.visits(track(IN, id="<b>$x^$"), F)._repr_html_()
    assert "<img" in marked and "<b>" not in marked
