"""Fences from a feed in the Stepper, on a saved page and in the diagram."""

import json

import pytest
import shapely

import geoevent_nb as ge
from geoevent_nb.widgets.live_view import LiveView
from tests.builders import at, feed
from tests.views.pages import all_text, unpacked
from tests.widgets.screens import linted, moment


@pytest.fixture
def stepper():
    places = [shapely.Point(x, 50) for x in (5.123, 6.456, 5.001)]
    tugs = feed(
        "Tugs", seconds=[0, 1, 50], id=["TUG01", "TUG02", "TUG01"], geometry=places, crew=["SECRET"] * 3
    )
    ferries = feed("Ferries", seconds=[45, 95], id="FERRY", geometry=[shapely.Point(5.123, 50)] * 2)
    fences = ge.Geofences.synced(ge.Input("Tugs") | ge.BufferCreator(300), expire=90)
    return ge.Stepper(ge.Input("Ferries") | ge.GeoTagger(fences, "enter"), tugs, ferries)


def drawn(stepper):
    (parts,) = json.loads(stepper._screen.renderer.fences)
    return {part["name"]: (round(part["bounds"][0] + 0.004, 2), part["since"]) for part in parts}


def ms(seconds):
    return at(seconds).value // 10**6


def test_the_map_has_the_fences_of_each_moment(stepper):
    stepper.seek(5)
    assert drawn(stepper) == {"TUG01": (5.0, ms(50))}
    stepper.seek(3)
    assert drawn(stepper) == {"TUG01": (5.12, ms(0)), "TUG02": (6.46, ms(1))}
    (side,) = moment(stepper)["sides"]
    assert side["map"]["time"] == ms(45)
    column = side["strip"]["columns"][-1]
    assert "put there by the event of TUG01 at 2024-05-01 08:00:00, 45 s ago" in column["why"]["steps"][-1][1]
    assert column["cells"]["feed Ferries"]["bands"][0]["words"] == "inside TUG01"
    stepper.seek(0)
    assert drawn(stepper) == {}


def test_a_page_holds_each_move_once(stepper, tmp_path):
    linted(stepper).save(path := tmp_path / "page.html")
    moves = unpacked(path.read_text(encoding="utf-8"))["sides"][0]["fenceMoves"]
    changes = [(key[-5:], len(parts)) for each in moves for key, parts in each["fences"].items()]
    assert changes == [("TUG01", 1), ("TUG02", 1), ("TUG01", 1), ("TUG02", 0)]
    assert "SECRET" not in all_text(path)


def test_a_page_of_some_tracks_gives_away_no_others_fence(stepper, tmp_path):
    linted(stepper).save(path := tmp_path / "page.html", tracks=["FERRY", "TUG02"])
    text = all_text(path)
    assert "TUG01" not in text
    assert "Geofences/TUG02" in text
    assert "Fences that other tracks made are left out." in text


def test_the_diagram_joins_the_fences_to_the_node_that_uses_them(stepper):
    svg = stepper.service._repr_svg_()
    assert svg.count('stroke-dasharray="4 3"') == 1
    assert ">fences<" in svg


def test_a_live_view_draws_them(stepper):
    tugs = feed("Tugs", seconds=[0], id="TUG01", geometry=[shapely.Point(5, 50)])
    ferries = feed("Ferries", seconds=[1], id="FERRY", geometry=[shapely.Point(5, 50)])
    live = ge.Live(stepper.service, ge.sources.Play(tugs, ferries, speed=5000)).start()
    live.wait(30)
    live.stop()
    view = LiveView(live, None)
    assert [part["name"] for part in json.loads(view._renderer.fences)] == ["TUG01"]
