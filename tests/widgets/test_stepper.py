"""The Stepper's Python interface, and its answers to the browser."""

import json

import geopandas as gpd
import ipyleaflet
import numpy as np
import pandas as pd
import pytest
import shapely

import geoevent_nb as ge
from geoevent_nb.views.still import Picture
from geoevent_nb.widgets import frame
from tests.analysis.samples import F, tagged, track
from tests.builders import feed
from tests.pitfalls import polls
from tests.widgets.screens import act, faults, features, finding, linted, moment, setup, side, targets, why

CAMPUS, GROUNDS = ge.repeat(ge.datasets.campus(), 2), ge.datasets.campus_fences()
WRONG = ge.Filter(ge.spatial("exit", GROUNDS)) | ge.GeoTagger(GROUNDS, "exit", field="yard")


def settings(stepper, node):
    return {each["name"]: each for each in setup(stepper)["sides"][0]["settings"][node]}


def bounds(stepper):
    return shapely.total_bounds([shapely.geometry.shape(each["geometry"]) for each in features(stepper)])


def test_steps_stop_at_the_ends_and_a_bad_seek_changes_nothing():
    stepper = ge.Stepper(WRONG, CAMPUS)
    stepper.step(-1)
    assert stepper.position == 0 and stepper.run.output.empty
    stepper.step(99)
    for bad in (17, -1, 2.5, True):
        with pytest.raises(ge.GeoEventError, match="from 0 to 16"):
            stepper.seek(bad)
    assert stepper.position == moment(stepper)["position"] == 16


def test_steps_by_time_cross_a_silence_and_back_undoes_them():
    stepper = ge.Stepper(ge.NoOperation(), feed(seconds=[0, 1, 2, 100, 100, 101]), position=1)
    positions = [stepper.step(n, by="2s") or stepper.position for n in (1, 1, 1, -1, -1, -1, -9)]
    assert positions == [3, 5, 6, 5, 3, 1, 0]


def test_steps_by_poll():
    stepper = ge.Stepper(ge.UpdateFeature(), polls(False), position=1)
    assert [stepper.step(n, by="poll") or stepper.position for n in (1, 2, 1, -1, -1)] == [3, 9, 11, 9, 6]
    with pytest.raises(ge.GeoEventError, match="no polls"):
        ge.Stepper(WRONG, CAMPUS).step(by="poll")


def test_jumps():
    stepper = ge.Stepper({"wrong": WRONG, "right": tagged("exit", GROUNDS)}, CAMPUS)
    assert [stepper.jump("difference") and stepper.position for _ in range(3)] == [6, 14, False]
    assert stepper.jump("output", back=True) and stepper.position == 8
    assert stepper.jump("drop", "Filter", back=True) and stepper.position == 7
    assert not stepper.jump("eviction") and list(stepper.run) == ["wrong", "right"]
    with pytest.raises(ge.GeoEventError, match="Did you mean 'output'"):
        stepper.jump("outputs")


def test_following_a_track_by_id_or_name():
    names = ["Ada Lee", "Bo  Li"] * 3
    stepper = ge.Stepper(
        ge.Filter("n > 1"), feed(id=[7, 8] * 3, n=range(6), stop_name=list("abcdef"), ship_name=names)
    )
    assert setup(stepper)["tracks"] == [["7", "Ada Lee (7)"], ["8", "Bo  Li (8)"]]
    stepper.follow(8)
    assert [stepper.step(n) or stepper.position for n in (1, 1, -1, 9, 1)] == [2, 4, 2, 6, 6]
    assert stepper.jump("output", back=True) and stepper.position == 4
    with pytest.raises(ge.GeoEventError, match="no track '9'"):
        stepper.follow(9)
    stepper.follow("ada lee")
    assert moment(stepper)["followed"] == side(stepper)["strip"]["label"] == "Ada Lee (7)"


def test_every_step_keeps_its_event_on_the_map():
    ships = ge.datasets.harbor()
    stepper = ge.Stepper(ge.NoOperation(), ships, position=3000)
    for _ in range(20):
        stepper.step()
        assert stepper._screen._view.holds(
            shapely.get_coordinates(ships.geometry[stepper.position - 1])
        ).all()


def test_a_setting_replays_to_the_same_position():
    throttle = ge.EventVolumeController(60)
    stepper = ge.Stepper(throttle, feed(seconds=range(10)), position=8)
    act(stepper, "turn", {"side": 0, "name": "interval", "value": "3s"})
    assert (stepper.position, len(stepper.run.output)) == (8, 3)
    assert repr(stepper.service) == "ge.EventVolumeController('3s')" and repr(throttle).endswith("(60)")
    act(stepper, "turn", {"side": 0, "name": "interval", "value": "soon"})
    assert "interval cannot be" in moment(stepper)["problem"] and len(stepper.run.output) == 3
    assert settings(stepper, "EventVolumeController")["interval"]["value"] == "3s"
    assert settings(stepper, "EventVolumeController")["align"]["choices"] == ["track", "clock"]


def test_changing_the_operator_refreshes_the_other_settings():
    stepper = ge.Stepper(ge.GeoTagger(GROUNDS, "enter"), CAMPUS)
    assert "exit" in settings(stepper, "GeoTagger")["operator"]["choices"]
    for operator, expected in (("exit", {"first_event_triggers_exit", "max_tracks"}), ("inside", set())):
        act(stepper, "turn", {"side": 0, "name": "operator", "value": operator})
        knobs = {name for name, each in settings(stepper, "GeoTagger").items() if each["isKnob"]}
        assert knobs == {"operator", *expected}


def test_a_setting_of_the_server_changes_on_every_node():
    service = ge.Filter(ge.spatial("exit", GROUNDS)) | ge.GeoTagger(GROUNDS, "exit")
    stepper = ge.Stepper(service, CAMPUS)
    act(stepper, "turn", {"side": 0, "name": "max_tracks", "value": "7"})
    assert [settings(stepper, node)["max_tracks"]["value"] for node in ("Filter", "GeoTagger")] == ["7", "7"]
    assert repr(stepper.service).count("max_tracks=7") == 2


def test_findings_and_comparisons_open_on_their_first_event():
    findings = ge.lint(WRONG, CAMPUS)
    assert ge.Stepper(findings).position == 6
    for result in (findings[0], ge.compare(WRONG, findings[0].fixed, CAMPUS)):
        stepper = ge.Stepper(result)
        assert stepper.position == 6 and "yard is null, and should be Hippo" in faults(stepper)[0]["what"]
        act(stepper, "jump", {"target": setup(stepper)["leading"], "back": False})
        assert stepper.position == 14
    assert ge.Stepper(result.query("position > 6")).position == 14
    with pytest.raises(ge.GeoEventError, match="Give a feed"):
        ge.Stepper(ge.lint(WRONG)[0])


def test_a_changed_service_has_its_own_findings():
    throttled = ge.EventVolumeController("30s") | tagged("exit", GROUNDS)
    stepper = ge.Stepper(ge.lint(throttled, CAMPUS)[0], node="EventVolumeController")
    assert targets(stepper)["Starved enter exit"][0] > 0
    act(stepper, "turn", {"side": 0, "name": "interval", "value": "1s"})
    assert not any(is_fault for _, is_fault in targets(linted(stepper)).values())


def test_lint_waits_for_the_first_paint_and_its_fix_opens_beside_the_service():
    stepper = ge.Stepper(WRONG, CAMPUS, position=6, node="Filter")
    assert why(stepper)["faults"] == []
    assert "2 of 4 exits" in finding(stepper)["count"] and finding(stepper)["python"].startswith(
        "ge.GeoTagger"
    )
    act(stepper, "fix", faults(stepper)[0]["finding"])
    assert faults(stepper, 0) and not faults(stepper, 1) and targets(stepper)["Difference"][0] == 2
    assert stepper.service is WRONG and len(stepper.run.output) == 1 and side(stepper, 1)["node"] == "Filter"
    act(stepper, "node", {"node": "GeoTagger", "tab": "settings"})
    act(stepper, "turn", {"side": 1, "name": "operator", "value": "enter"})
    assert "'enter'" in setup(stepper)["sides"][1]["python"] and stepper.service is WRONG
    act(stepper, "fix", None)
    assert len(moment(stepper)["sides"]) == 1 and "Difference" not in targets(stepper)


def test_seek_takes_a_time():
    stepper = ge.Stepper(ge.NoOperation(), feed(seconds=[0, 10, 10, 20]))
    times = ["2024-05-01 08:00:15", pd.Timestamp("2024-05-01 10:00:20+02:00"), "2020-01-01", "2030-01-01"]
    assert [stepper.seek(each) or stepper.position for each in times] == [3, 4, 0, 4]
    with pytest.raises(ge.GeoEventError, match="time cannot be 'noon'"):
        stepper.seek("noon")


def test_following_goes_to_the_tracks_nearest_event_and_so_does_the_time_bar():
    stepper = ge.Stepper(ge.NoOperation(), feed(id=list("abbbbabbbbb")), position=5)
    stepper.follow("a")
    assert stepper.position == 6 and why(stepper)["what"] == "a"
    act(stepper, "seek", {"event": 2})
    assert stepper.position == 1 and why(stepper)["what"] == "a"
    stepper.seek(9)  # An exact position stands, and still nothing is about the other track.
    act(stepper, "tab", "fields")
    assert (stepper.position, side(stepper)["strip"]["key"], moment(stepper)["event"]) == (9, "a", None)


def test_names_come_from_the_best_field_and_match_without_accents():
    signs, ships = feed(id=[1, 2], CallSign=["WX1", "WX2"]), feed(id=[1, 2], VesselName=["José", "FDNY M6A"])
    stepper = ge.Stepper(ge.NoOperation(), {"Signs": signs, "Ships": ships})
    assert [stepper.follow(each) or moment(stepper)["followed"] for each in ("jose", "fdny m6a")] == [
        "José (1)",
        "FDNY M6A (2)",
    ]


def test_the_cache_tab_names_tracks_and_advises_a_call_that_works():
    named = feed(id=range(30), ship_name=[f"Ship {n}" for n in range(30)])
    stepper = ge.Stepper({"it's": ge.EveryNth(2), "b": ge.EveryNth(3)}, named, position=4)
    act(stepper, "tab", "cache")
    assert side(stepper)["cache"]["rows"][0] == {"values": ["Ship 3 (3)", "1"], "isOwn": True}
    assert len(eval(setup(stepper)["sides"][0]["run"]).cache("EveryNth")) == 4


def test_the_still_waits_for_the_findings_and_is_covered_where_css_cannot_hide_it(monkeypatch):
    shown = []
    monkeypatch.setattr(frame, "display", lambda bundle, **options: shown.append(bundle))
    for method in ("display", "update"):
        monkeypatch.setattr(frame.DisplayHandle, method, lambda _, bundle, **options: shown.append(bundle))
    monkeypatch.setattr("geoevent_nb.widgets.stepper._STILL_WAITS", None)  # However slow the machine.
    texts = []
    monkeypatch.setattr(Picture, "text", lambda _, x, y, words, *rest, **options: texts.append(words))
    stepper = ge.Stepper(WRONG, CAMPUS, position=6)
    stepper._ipython_display_()
    assert "In the whole feed: 2 of 4 exits" in " ".join(texts) and "Fix: " in " ".join(texts)
    act(stepper, "cover still")
    widget = "application/vnd.jupyter.widget-view+json"
    assert [(widget in each, "image/png" in each) for each in shown] == [
        (True, False),
        (False, True),
        (True, True),
    ]


def test_a_click_on_a_mark_shows_its_fields():
    stepper = ge.Stepper(ge.NoOperation(), track(9, 11, id=["a", "b"]), position=2)
    act(stepper, "look", "feed")
    latitude = side(stepper)["strip"]["columns"][0]["place"][1]
    stepper.children[1]._handle_leaflet_event(
        None, {"event": "interaction", "type": "click", "coordinates": [latitude, 9]}, []
    )
    assert moment(stepper)["tab"] == "fields" and moment(stepper)["inspected"]["track"] == "a"


def test_the_map_goes_the_short_way_over_the_antimeridian():
    fence = gpd.GeoDataFrame(
        geometry=[shapely.Polygon([(179, -17), (-179, -17), (-179, -16), (179, -16)])], crs=4326
    )
    stepper = ge.Stepper(
        tagged("enter", fence), track(*[(x, -16.5) for x in (178, 179.5, -179.5, -178)]), position=4
    )
    west, _, east, _ = bounds(stepper)
    assert 177 < west < east < 183
    stepper = ge.Stepper(ge.NoOperation(), track(178, -178, -90, 0, 90), position=5)
    [trail] = (each["lines"] for each in side(stepper)["map"]["drawn"] if each["symbol"] == "trail")
    assert max(np.abs(np.diff(np.array(path)[:, 0])).max(initial=0) for path in trail) <= 90


ODD = [
    shapely.box(10.1, 50.1, 10.2, 50.2),
    None,
    shapely.Point(),
    shapely.LineString([(9, 50), (10.5, 50.5)]),
    shapely.Point(10.5, 50.5, 3),
    shapely.GeometryCollection([shapely.Point(9, 50), shapely.box(9, 49, 9.1, 49.1)]),
]


@pytest.mark.parametrize("crs", [4326, 25832])
def test_any_geometry_in_any_crs_is_drawn_in_degrees(crs, tmp_path):
    stepper = ge.Stepper(ge.GeoTagger(F, "enter") | ge.BufferCreator(500), feed(geometry=ODD).to_crs(crs))
    for _ in ODD:
        stepper.step()
        json.dumps(features(stepper), allow_nan=False)
        west, south, east, north = bounds(stepper)
        assert 8.6 < west < east < 11.4 and 48.6 < south < north < 51.4
    assert stepper._still().startswith(b"\x89PNG")
    stepper.save(tmp_path / "odd.html")


@pytest.mark.parametrize("rows", [0, 1])
def test_tiny_feeds(rows, tmp_path):
    feeds = {"A": track(None, id=[None]).iloc[:rows], "B": feed(seconds=[0]).iloc[:0]}
    exits = ge.Input("A") | ge.GeoTagger(F, "exit") | ge.EventVolumeController(4)
    stepper = ge.Stepper(ge.Service({"exits": exits, "joined": ge.EventJoiner("A", "id", "B", "id")}), feeds)
    stepper.step()
    for node in ("EventVolumeController", "EventJoiner"):
        act(stepper, "node", {"node": node, "tab": "cache"})
        for tab in ("cache", "fields", "settings", "overview"):
            act(stepper, "tab", tab)
            assert moment(stepper)["problem"] is None
    assert stepper.position == rows and stepper._still().startswith(b"\x89PNG")
    stepper.save(tmp_path / "tiny.html")


def test_thinning_is_announced():
    crowd = track(*np.linspace(9, 12, 1000).tolist(), id=list(range(500)) * 2)
    stepper = ge.Stepper(ge.NoOperation(), crowd, position=1000)
    act(stepper, "look", "feed")
    assert "400 latest of 500 tracks" in side(stepper)["map"]["note"]


def test_basemaps(monkeypatch, tmp_path):
    def urls(**options):
        layers = ge.Stepper(WRONG, CAMPUS, **options).children[1].layers
        return [layer.url for layer in layers if isinstance(layer, ipyleaflet.TileLayer)]

    monkeypatch.delenv("GEOEVENT_NB_BASEMAP")
    assert "World_Light_Gray" in urls()[0] and urls(basemap=None) == []
    assert urls(basemap="http://127.0.0.1/{z}/{x}/{y}.png") == ["http://127.0.0.1/{z}/{x}/{y}.png"]
    assert "World_Imagery" in urls(basemap="Esri.WorldImagery")[0]
    for bad in ("nowhere", "roads.shp", pd.DataFrame({"a": [1]})):
        with pytest.raises(ge.GeoEventError, match="basemap cannot be"):
            urls(basemap=bad)

    roads = gpd.GeoDataFrame(
        geometry=[shapely.LineString([(-117.2, 34), (-117.1, 34.1)]), None], crs=4326
    ).to_crs(3857)
    roads.to_file(tmp_path / "roads.gpkg")
    for given in (roads, tmp_path / "roads.gpkg", str(tmp_path / "roads.gpkg")):
        [road] = (
            each
            for each in features(ge.Stepper(WRONG, CAMPUS, basemap=given))
            if each["properties"]["symbol"] == "ground"
        )
        assert (
            road["geometry"]["coordinates"] == [[[-117.2, 34], [-117.1, 34.1]]] and urls(basemap=given) == []
        )


def test_closing_frees_every_part():
    stepper = ge.Stepper(WRONG, CAMPUS, position=6)
    stepper.close()
    assert [each.comm for each in (stepper, *stepper.children, *stepper.children[1].layers)] == [None] * 5
