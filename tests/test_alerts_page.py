"""What docs/guides/alerts.md says of its own example, beyond the outputs that it prints."""

import re
from pathlib import Path

import pandas as pd
import pytest

import geoevent_nb as ge


@pytest.fixture(scope="module")
def page():
    path = Path(__file__).parents[1] / "docs" / "guides" / "alerts.md"
    names = {}
    exec(
        "\n".join(re.findall(r"^```python\n(.*?)^```", path.read_text(encoding="utf-8"), re.S | re.M)), names
    )
    return names


def pairs(frame, *columns):
    return sorted(frame[list(columns)].values.tolist())


def started(fences, ships, expiry):
    near = fences.buffer("100m")
    detector = ge.IncidentDetector(
        ge.spatial("inside", fences), ge.spatial("outside", near, match="all"), expiry=expiry
    )
    return len(ge.replay(detector | ge.Filter("status = 'Started'"), ships).output)


def test_there_is_one_alert_for_each_stay(page):
    stays = ge.visits(page["ships"], page["richmond"], margin="100m")
    assert pairs(page["alerts"], "MMSI", "received_time") == pairs(stays, "track_id", "entered")
    assert 0 < len(stays) < len(ge.visits(page["ships"], page["richmond"]))
    late = stays[stays["entered"] > pd.Timestamp("2020-06-29 20:30", tz="America/New_York")]
    assert pairs(page["emails"], "MMSI", "received_time") == pairs(late, "track_id", "entered") != []


def test_the_recipe_needs_a_long_expiry_and_buffers_that_do_not_meet(page):
    ships, richmond, counties = page["ships"], page["richmond"], page["counties"]
    assert ships.groupby("MMSI")["received_time"].diff().max().round("min") == pd.Timedelta("24min")
    assert started(richmond, ships, "5min") > len(page["real_stays"])
    assert started(counties, ships, "30min") < len(ge.visits(ships, counties, margin="100m"))
    apart = counties.select("Richmond|Queens")
    assert started(apart, ships, "30min") == len(ge.visits(ships, apart, margin="100m"))


def test_a_ship_in_both_zones_is_held_to_each_limit(page):
    limits = page["too_fast"].groupby(["MMSI", "received_time"])["knots"].agg(tuple)
    assert {(25,), (15,)} <= set(limits) <= {(25,), (15,), (25, 15)}
    assert (
        page["too_fast"].geometry.within(page["zones"].frame.geometry[0]) & (page["too_fast"]["knots"] == 15)
    ).any()


def test_one_alert_for_each_stay_of_20_minutes(page):
    ships, fence = page["ships"], page["zones"].select("Upper Bay").frame.geometry.item()
    expected, since = [], {}  # When each ship came in, or None once its alert has gone.
    for ship, time, is_inside in zip(
        ships["MMSI"], ships["received_time"], ships.intersects(fence), strict=True
    ):
        if not is_inside:
            since.pop(ship, None)
        elif since.setdefault(ship, time) and time - since[ship] >= pd.Timedelta("20min"):
            expected.append([str(ship), time])
            since[ship] = None
    alerts = ge.replay(page["overstays"], ships, until="3h").output
    assert pairs(alerts, "trackId", "received_time") == sorted(expected) != []


def test_a_track_that_overstays_twice_gets_two_alerts(page):
    there, away = (-74.03, 40.68), (-74.03, 40.62)
    ferry = ge.drive([away, there, away, there, away], speed="20 knots", every="1min", stops="25min")
    assert len(ge.replay(page["overstays"], ferry).output) == 2


def test_arrivals_and_departures_are_the_visits(page):
    # The counties touch too, and real ships cross between them.
    counties, ships = page["counties"], page["ships"]
    on_counties = eval(
        repr(page["movements"]).replace("berths", "counties"), {"ge": ge, "counties": counties}
    )
    for service, feed, fences in (
        (page["movements"], page["tug"], page["berths"]),
        (on_counties, ships, counties),
    ):
        run, stays, track = (
            ge.replay(service, feed),
            ge.visits(feed, fences),
            ge.definition_of(feed).tags["TRACK_ID"],
        )
        assert pairs(run["arrivals"], track, "arrived", "received_time") == pairs(
            stays, "track_id", "fence", "entered"
        )
        ended = stays[stays["ended"] == "crossed"]
        assert pairs(run["departures"], track, "departed", "received_time") == pairs(
            ended, "track_id", "fence", "left"
        )


def test_only_a_bus_that_is_last_seen_outside_the_depot_is_silent(page):
    buses, depot = page["buses"], page["depot"].frame.geometry.item()
    track = ge.definition_of(buses).tags["TRACK_ID"]
    blind = buses.assign(geometry=buses.geometry.mask(buses[track] == "home"))
    for feed, count in ((buses, 1), (blind, 2)):
        last = feed.groupby(track).tail(1)
        expected = sorted(last.loc[~last.intersects(depot), track])
        assert sorted(ge.replay(page["silent"], feed, until="1h").output["trackId"]) == expected
        assert len(expected) == count


@pytest.mark.parametrize(
    ("recipe", "feed"), [("overstays", "ships"), ("movements", "tug"), ("silent", "buses")]
)
def test_a_recipe_lints_clean_and_the_server_can_do_it(page, recipe, feed):
    assert [finding.message for finding in ge.lint(page[recipe], page[feed])] == []
    assert ge.build_sheet(page[recipe], page[feed]).warnings == []
