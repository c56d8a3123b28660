"""The Explorer, driven as its browser drives it."""

import base64
import io
import json
import linecache

import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
import shapely
from PIL import Image

import geoevent_nb as ge
from geoevent_nb.views.explorer import density
from geoevent_nb.views.map.viewport import Viewport
from geoevent_nb.widgets import explorer_screen
from tests.builders import at, feed

SHIPS, COUNTIES = ge.datasets.harbor(), ge.datasets.counties()
WINDOW = (pd.Timestamp("2020-06-30T00:10Z"), pd.Timestamp("2020-06-30T00:20Z"))
BAY = [[-74.06, 40.65], [-74.02, 40.65], [-74.01, 40.7], [-74.05, 40.69]]
# It drives, stays for 12 minutes, drives, is silent for an hour, and drives on.
MINUTES = [*range(18), 77, 78]
EAST = [0, 0.01, *[0.02] * 13, 0.03, 0.04, 0.05, 0.06, 0.07]
VAN = feed(seconds=[60 * each for each in MINUTES], geometry=shapely.points(np.add(EAST, 10), 50))


def explored(*given, **options):
    return ge.explore(*given, **options, basemap=None)


def renderer(explorer):
    return explorer.children[0].children[0]


def shown(explorer):
    return json.loads(renderer(explorer).moment)


def act(explorer, action, value=None):
    renderer(explorer)._handle_custom_msg({"action": action, "value": value}, [])
    return shown(explorer)


def table(explorer, tab):
    data = act(explorer, "tab", tab)["details"]["table"]
    return pd.DataFrame.from_dict(dict(data["rows"]), "index", columns=[name for name, _ in data["columns"]])


def layers(explorer):
    return explorer.children[0].children[1].layers


def features(explorer, symbol):
    marks = layers(explorer)[-2].data["features"]
    return [each["geometry"]["coordinates"] for each in marks if each["properties"]["symbol"] == symbol]


def colours_at(explorer, *places):
    """The red, green, blue and opacity of the picture of the events, where Leaflet lays it over these places."""
    layer = layers(explorer)[-1]
    pixels = np.asarray(Image.open(io.BytesIO(base64.b64decode(layer.url.partition(",")[2]))).convert("RGBA"))
    flat = Viewport(0, 0, 0, 0, 0).pixels
    (left, bottom), (right, top) = flat(np.array(layer.bounds)[:, ::-1])
    columns, rows = (
        (flat(np.array(places)) - (left, top)) / (right - left, bottom - top) * pixels.shape[1::-1]
    ).T
    return pixels[rows.astype(int), columns.astype(int)]


def is_inked(explorer, *places):
    return (colours_at(explorer, *places)[:, 3] > 0).tolist()


def test_the_selection_is_what_a_filter_passes_in_the_window_and_goes_into_a_service():
    explorer = explored(SHIPS, where="SOG > 10")
    explorer.window = WINDOW
    passed = ge.replay(ge.Filter("SOG > 10"), SHIPS).output
    expected = passed[passed["received_time"].between(*WINDOW, inclusive="left")].reset_index(drop=True)
    pd.testing.assert_frame_equal(ge.replay(ge.NoOperation(), explorer.selection).output, expected)
    assert (shown(explorer)["events"], sum(shown(explorer)["counts"])) == (len(expected), len(passed))
    assert shown(explorer)["details"]["tracks"] == [expected["MMSI"].nunique(), 227]


def test_a_window_holds_its_start_and_not_its_end():
    explorer = explored(VAN)
    act(explorer, "window", [at(60).value // 10**6, at(180).value // 10**6])
    assert explorer.window == (at(60), at(180))
    assert explorer.selection["received_time"].tolist() == [at(60), at(120)]


@pytest.mark.parametrize("threads_from", [0, 10**6])
def test_the_map_has_a_dot_for_each_chosen_event_and_no_other(monkeypatch, threads_from):
    monkeypatch.setattr(density, "_ROWS_FOR_TWO_THREADS", threads_from)
    monkeypatch.setattr(density, "_IN_CACHE", 2)
    places = [(10 + step, 50 + 3 * step) for step in range(6)]
    explorer = explored(
        feed(geometry=shapely.points(places), speed=[0, 1, 0, 1, None, 1], kind=list("aabbaa"))
    )
    assert is_inked(explorer, *places, (11, 60)) == [True] * 6 + [False]
    explorer.color = "speed"
    slow, fast, also_slow, _, null, _ = map(tuple, colours_at(explorer, *places))
    assert slow == also_slow and len({slow, fast, null}) == 3
    explorer.color = "kind"
    assert pd.factorize(colours_at(explorer, *places)[:, 0])[0].tolist() == [0, 0, 1, 1, 0, 0]
    explorer.where, explorer.window = "speed = 1", (at(0), at(5))
    assert is_inked(explorer, *places) == [False, True, False, True, False, False]


@pytest.mark.parametrize(
    ("name", "value", "words"),
    [
        ("where", "SOGG > 3", "Did you mean 'SOG'"),
        ("where", "SOG >", "Cannot read"),
        ("where", 5, "SQL text"),
        ("window", WINDOW[::-1], "must end after"),
        ("window", "2020-06-30", "two moments"),
        ("color", "geometry", "numbers, text or times"),
        ("track", "nobody", "no track 'nobody'"),
        ("view", (0, 100, 3), "latitude"),
    ],
)
def test_a_bad_choice_is_refused_and_the_view_stays(name, value, words):
    explorer = explored(SHIPS.head(300), where="SOG > 1")
    before = shown(explorer)
    with pytest.raises(ge.GeoEventError, match=words):
        setattr(explorer, name, value)
    after = act(explorer, "where", "SOG >")
    assert after["failed"] == "where" and all(
        after[key] == before[key] for key in before.keys() - {"answer", "problem"}
    )


def test_a_track_is_broken_at_its_silence_and_shows_its_stop():
    explorer = explored(VAN)
    assert table(explorer, "tracks").loc["T1"].tolist() == ["T1", "20", "5.0", "43", "1", "60 min"]
    strip = act(explorer, "row", "T1")["details"]["strip"]
    assert explorer.track == "T1"
    assert [len(line) for line in features(explorer, "route")[0]] == [18, 2] and len(
        features(explorer, "stop")[0]
    ) == 1
    minutes = strip["axis"]["width"] * strip["axis"]["bins"] / 60_000
    bands = [
        (band["kind"], *np.round(np.multiply(band["span"], minutes)).tolist()) for band in strip["bands"]
    ]
    assert bands == [("stop", 2, 14), ("silence", 17, 77)]
    act(explorer, "track", None)
    act(explorer, "click", [10.03, 50])
    assert explorer.track == "T1"


def test_the_tables_agree_with_stops_places_visits_and_profile():
    explorer, stops = explored(SHIPS, COUNTIES), ge.stops(SHIPS)
    act(explorer, "sort", ["stops", True])
    counts = table(explorer, "tracks")["stops"].astype(int)
    assert counts.is_monotonic_decreasing
    assert counts.to_dict().items() <= stops["track_id"].astype(str).value_counts().to_dict().items()
    places = ge.places(stops).frame
    assert (
        table(explorer, "places")[["place", "stops"]].values.tolist()
        == places[["name", "stops"]].astype(str).values.tolist()
    )
    act(explorer, "row", 0)
    assert places.geometry[0].contains(shapely.Point(explorer.view[:2]))
    visits = table(explorer, "fences")["visits"].astype(int)
    assert visits[visits > 0].to_dict() == ge.visits(SHIPS, COUNTIES)["fence"].value_counts().to_dict()
    assert table(explorer, "fields").index.tolist() == ge.profile(SHIPS).fields.index.tolist()
    act(explorer, "row", "SOG")
    assert explorer.color == "SOG"


def test_a_track_that_only_repeats_itself_in_the_window_is_listed_with_no_steps():
    places = shapely.points([10, 11, 12, 12], 50)
    explorer = explored(feed(id=list("ABBB"), geometry=places, time=[at(0), at(1), at(2), at(2)]))
    explorer.window = (at(3), at(4))
    assert table(explorer, "tracks").values.tolist() == [["B", "1", "0.0", "", "0", ""]]


def test_a_problems_row_takes_the_map_there():
    explorer = explored(
        feed(geometry=[shapely.Point(10, 50), None, shapely.Point(10, 50.0001), shapely.Point(12, 51)])
    )
    assert table(explorer, "problems")["problem"].tolist() == ["null geometry", "impossible jump"]
    assert act(explorer, "row", 0)["map"]["note"] == "No location: 1 event."
    act(explorer, "row", 1)
    assert explorer.view[:2] == (12, 51)


def test_a_drawn_fence_is_named_counted_edited_and_deleted():
    explorer = explored(SHIPS)
    act(explorer, "fence", {"points": BAY})
    [label] = act(explorer, "rename", {"old": "Fence 1", "new": "Bay"})["details"]["labels"]
    stays = ge.visits(SHIPS, shapely.Polygon(BAY))
    assert label["words"] == f"Bay: {len(stays)} visits by {stays['track_id'].nunique()} tracks"
    assert ge.replay(ge.GeoTagger(explorer.fences, "enter"), SHIPS).output["geotags"].count() == len(stays)
    crossed = act(explorer, "fence", {"name": "Bay", "points": [BAY[at] for at in (0, 2, 1, 3)]})
    assert "may not cross" in crossed["problem"] and crossed["editing"]["shape"]["points"] == BAY
    act(explorer, "fence", {"points": BAY[:1], "radius": 300})
    assert "Another fence" in act(explorer, "rename", {"old": "Fence 1", "new": "Bay"})["problem"]
    assert explorer.fences.frame.to_crs(32618).area[1] == pytest.approx(np.pi * 300**2, rel=0.01)
    act(explorer, "delete")
    act(explorer, "click", [-74.03, 40.67])
    act(explorer, "delete")
    assert explorer.fences is None


def test_given_fences_keep_their_crs_settings_and_schedule_beside_the_drawn():
    given = ge.Geofences(COUNTIES.frame.to_crs(32618), max_tracks=50)
    given.replace(given.select("Kings"), at=WINDOW[0])
    explorer = explored(SHIPS, given)
    table(explorer, "places")
    act(explorer, "keep", 0)
    fences = explorer.fences
    assert (len(fences), fences.max_tracks, fences.frame.crs) == (16, 50, 32618)
    assert fences.at(WINDOW[1])["name"].tolist() == ["Kings", "Place 1"] and len(given) == 15
    with pytest.raises(ge.InputError, match="given fences"):
        explorer.add_fence("Kings", shapely.Polygon(BAY))


def run_cell(source):
    linecache.cache["<cell>"] = (len(source), None, source.splitlines(keepends=True), "<cell>")
    names = {"ge": ge}
    exec(compile(source, "<cell>", "exec"), names)
    return names["explorer"]


def test_the_copied_cell_makes_the_view_again_with_no_variable_of_the_old_kernel():
    first = run_cell(
        "é = 1; explorer = ge.explore(\n  ge.datasets.harbor(), fences=ge.datasets.counties(), basemap=None)"
    )
    first.where, first.color, first.window, first.track = "VesselName <> 'it''s'", "km/h", WINDOW, 367000190
    first.add_fence('The "bay"\\', shapely.Polygon(BAY))
    first.add_fence("Buoy", "POINT (-74.03 40.66)", radius="0.1 nmi")
    first.view = (-74.03, 40.66, 12.25)
    second = run_cell(shown(first)["python"])
    assert shown(second) == shown(first) and second.fences.frame.equals(first.fences.frame)


def test_a_basemaps_address_is_not_copied():
    assert "secret" not in ge.explore(VAN, basemap="/tiles/{z}/{x}/{y}?key=secret").to_python()


def test_a_feed_across_180_is_one_picture_and_takes_a_fence_across_it():
    ships = feed(geometry=shapely.points([179.8, 179.95, -179.95, -179.8], -17), seconds=[0, 600, 1200, 1800])
    explorer = explored(ships)
    assert (
        explorer.view[0] == pytest.approx(180)
        and is_inked(explorer, (179.8, -17), (180.2, -17)) == [True] * 2
    )
    assert table(explorer, "tracks").loc["T1", "km"] == "43"
    act(explorer, "fence", {"points": [[179.9, -18], [180.1, -18], [180.1, -16], [179.9, -16]]})
    assert ge.visits(ships, explorer.fences)["fixes"].tolist() == [2]


def test_lines_and_polygons_are_outlined_in_any_crs():
    shapes = [
        shapely.box(10, 50, 11, 51),
        shapely.LineString([(9, 50), (12, 50), (12, 52)]),
        shapely.Point(9, 52),
    ]
    explorer = explored(feed(geometry=shapes).to_crs(3857))
    assert is_inked(explorer, (10, 50.7), (12, 51.9), (9, 52), (10.2, 50.8)) == [True, True, True, False]


def test_with_no_track_id_a_fence_counts_events():
    frame = gpd.GeoDataFrame(
        {"time": [at(0), at(9), at(20)]}, geometry=shapely.points([1, 2, 3], 50), crs=4326
    )
    explorer = explored(ge.as_feed(frame))
    assert json.loads(renderer(explorer).setup)["tabs"] == ["fences", "problems", "fields"]
    explorer.add_fence("Yard", shapely.box(0, 49, 2.5, 51))
    assert shown(explorer)["details"]["labels"][0]["words"] == "Yard: 2 events"


@pytest.mark.parametrize(
    "odd",
    [
        feed(speed=[1, 2, 3]),
        feed(geometry=[None, None]),
        feed(geometry=[shapely.Point(1, 2)]),
        feed(id=[None, None], geometry=shapely.points([1, 2], 3)),
        feed(id=["a", "b"], geometry=[shapely.Point(0, 0), shapely.Point(1, 91)]),
        feed(seconds=[-(10**9), *range(20)], geometry=shapely.points(np.linspace(-179, 179, 21), 88)),
    ],
    ids=["no geometry", "all null", "one event", "null ids", "nowhere", "a stray clock, and round the pole"],
)
def test_every_tab_row_and_colour_of_an_odd_feed_works_even_when_nothing_is_chosen(odd):
    explorer = explored(odd)
    setup = json.loads(renderer(explorer).setup)
    assert setup["axis"]["width"] == 1000
    for window in (None, (at(900), at(901))):
        explorer.window = window
        for tab in setup["tabs"]:
            rows = table(explorer, tab).index.tolist()
            assert shown(explorer)["problem"] is None
            assert [act(explorer, "row", key)["problem"] for key in rows] == [None] * len(rows)
        assert [act(explorer, "colour", each)["problem"] for each in setup["colours"]] == [None] * len(
            setup["colours"]
        )
    assert explorer._still().startswith(b"\x89PNG")


def test_a_large_feed_sends_its_map_first_and_its_tables_when_asked(monkeypatch):
    monkeypatch.setattr(explorer_screen, "_AT_ONCE", 5)
    explorer = explored(VAN)
    assert "details" not in shown(explorer) and is_inked(explorer, (10.03, 50)) == [True]
    assert act(explorer, "details")["details"]["tracks"] == [1, 1]


def test_a_runs_outputs_are_marked_and_a_click_opens_the_stepper_on_one():
    run = ge.replay(ge.GeoTagger(COUNTIES, "exit", field="county") | ge.Filter("county IS NOT NULL"), SHIPS)
    explorer = explored(run)
    assert sum(shown(explorer)["sent"]) == len(run.output) and len(explorer.fences) == 15
    assert table(explorer, "outputs")["says"].tolist() == run.output["county"].tolist()
    explorer.window = WINDOW
    first = int(run.output["received_time"].searchsorted(WINDOW[0]))
    act(explorer, "click", run.output.geometry[first].coords[0])
    assert explorer.stepper.position == run.sources()[first] + 1
    act(explorer, "output", run.output["received_time"].iloc[-1].value // 10**6)
    assert explorer.stepper.position == run.sources()[-1] + 1


def test_a_timers_output_is_where_its_track_fell_silent_and_opens_at_its_own_moment():
    run = ge.replay(ge.TrackGapDetector("10min") | ge.FieldReducer(remove="geometry"), VAN, until="1h")
    explorer = explored(run)
    spots = np.array(features(explorer, "1 output")[0])[:, 0, :4].mean(axis=1)
    assert spots[:, 0].round(3).tolist() == [10.05, 10.06, 10.07]
    for row in range(len(run.output)):
        act(explorer, "row", row)
        assert len(explorer.stepper.run.output) == row + 1
