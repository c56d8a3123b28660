import numpy as np
import pandas as pd
import pytest
import shapely

import geoevent_nb as ge
from geoevent_nb.analysis.steps_across import steps_across
from geoevent_nb.analysis.stops import stops
from geoevent_nb.analysis.tracks import TrackReports
from geoevent_nb.geometry.earth import GEOD
from geoevent_nb.model.clock import SECOND
from geoevent_nb.runners.timeline import Timeline
from tests.builders import at, feed

YEAR = 365 * 86_400


def reports(longitudes=None, *, times=None, located=True, **columns):
    if times is not None:
        columns["time"] = pd.array(
            [None if each is None else at(each) for each in times], "datetime64[ns, UTC]"
        )
    longitudes = longitudes or [10] * len(times)
    points = [None if x is None else shapely.Point(x, 50 if x else 0) for x in longitudes]
    return TrackReports(Timeline([feed(geometry=points, **columns)]).feeds[0], located=located)


def test_each_track_is_taken_in_its_own_time():
    found = reports(times=[5, 1, 3, 0, 4, None], id=list("ababaa"))
    assert found.positions.tolist() == [2, 4, 0, 3, 1]
    assert found.is_first.tolist() == [True, False, False, True, False]
    assert found.is_late.tolist() == [True, True, False, True, False]
    assert found.counts() == {
        "repeated": 1
    }  # With no time of its own it has the clock's, which is the first's.


def test_each_row_is_passed_over_for_one_reason():
    found = reports(
        [10, None, 0, 11, 10, 12, 12, 999], times=[0, 1, 2, 0, 0, 20 * YEAR, 3, 4], id=[*"aaaaaa", None, "a"]
    )
    assert found.positions.tolist() == [0, 3]
    assert {reason: rows.tolist() for reason, rows in found.passed_over.items()} == {
        "no track id": [6],
        "no location": [1, 7],
        "at (0, 0)": [2],
        "years from the rest": [5],
        "repeated": [4],
    }


@pytest.mark.parametrize(
    ("times", "options", "wrong"),
    [
        (
            [-44 * YEAR + second for second in range(8)] + [8, 9],
            {},
            list(range(8)),
        ),  # Before its clock was set.
        ([-20 * YEAR, 1, 1 - 20 * YEAR, 3], {"id": list("abab")}, []),  # Always off, so its durations hold.
        *(
            (times, {"seconds": times}, [])
            for times in (
                [0, 3 * YEAR, 6 * YEAR],
                [*range(8), *range(4 * YEAR, 4 * YEAR + 5)],
                [0, 1, 2, YEAR],
            )
        ),
    ],
)
def test_a_clock_is_wrong_only_beside_the_rest_of_its_track(times, options, wrong):
    assert reports(times=times, **options).passed_over["years from the rest"].tolist() == wrong


def test_a_report_with_no_location_still_ends_a_silence():
    given = {"longitudes": [10, None, 11, 12, 13], "seconds": [0, 50, 100, 100, 300], "id": list("aaabb")}
    for located, expected in ((True, [(0, 100, False)]), (False, [])):
        found = reports(**given, located=located)
        last, length, is_open = found.silences(60 * SECOND)
        assert list(zip(found.positions[last], length // SECOND, is_open, strict=True)) == [
            *expected,
            (2, 200, True),
            (3, 200, False),
        ]


def test_a_step_across_a_fence_has_neither_end_in_it():
    frame = ge.datasets.campus_fences().frame[:1].set_geometry([shapely.box(10, 49, 11, 51)], crs=4326)
    found = steps_across(reports([9, 12, 10.5, 9, 8]), ge.Geofences(frame))
    assert found.report.tolist() == [1] and found.fences[0][1] == frame["name"].iloc[0]


def test_a_long_track_has_the_steps_across_that_shapely_finds():
    places = np.random.default_rng(0).uniform([9, 49], [12, 52], (300, 2))
    places = places.repeat(30, axis=0) + np.random.default_rng(1).normal(0, 0.02, (9000, 2))
    shape = shapely.Point(10.5, 50.5).buffer(0.4)
    frame = ge.datasets.campus_fences().frame[:1].set_geometry([shape], crs=4326)
    track = TrackReports(Timeline([feed(geometry=list(shapely.points(places)))]).feeds[0])
    is_out = ~shapely.intersects_xy(shape, places)
    meets = shapely.intersects(shape, shapely.linestrings(np.stack([places[:-1], places[1:]], axis=1)))
    due = np.flatnonzero(meets & is_out[:-1] & is_out[1:]) + 1
    assert len(due) > 50 and steps_across(track, ge.Geofences(frame)).report.tolist() == due.tolist()


def test_the_ships_stops():
    found = stops(ge.datasets.harbor())
    assert (len(found), found["track_id"].nunique()) == (186, 177)
    assert " ".join(found.columns) == "track_id start end duration fixes longest_silence geometry"
    assert found["start"].is_monotonic_increasing


@pytest.mark.parametrize("seed", range(6))
def test_stops_against_a_plain_loop(seed):
    random, gap = np.random.default_rng(seed), [None, 100][seed % 2]
    ids, seconds = random.choice(list("ab"), 400), random.integers(1, 40, 400).cumsum()
    steps = random.normal(size=(2, 400)) * random.choice([0, 1e-4, 5e-4, 3e-3], 400, p=[0.3, 0.4, 0.2, 0.1])
    x, y = steps.cumsum(axis=1) + np.array([[10], [60]])
    expected = []
    for who in "ab":
        runs = []
        for row in np.flatnonzero(ids == who):
            if (
                not runs
                or GEOD.inv(x[runs[-1][0]], y[runs[-1][0]], x[row], y[row])[2] > 100
                or seconds[row] - seconds[runs[-1][-1]] > (gap or np.inf)
            ):
                runs.append([])
            runs[-1].append(row)
        expected += [
            (at(seconds[run[0]]), who, len(run), np.diff(seconds[run]).max(), pytest.approx(x[run].mean()))
            for run in runs
            if seconds[run[-1]] - seconds[run[0]] >= 90
        ]
    found = stops(feed(id=ids, seconds=seconds, geometry=list(shapely.points(x, y))), longer=90, gap=gap)
    columns = (
        found["start"],
        found["track_id"],
        found["fixes"],
        found["longest_silence"].dt.seconds,
        found.geometry.x,
    )
    assert list(zip(*columns, strict=True)) == sorted(expected) != []


def test_a_stop_is_where_its_track_was_in_any_crs_and_across_180():
    moored = feed(geometry=[shapely.Point(x, 10) for x in (179.9999, -179.9999, 179.9997)])
    assert stops(moored, longer=2).geometry.x.tolist() == pytest.approx([179.9999])
    ships = ge.datasets.harbor()
    in_feet = stops(ships.to_crs(2263))
    assert in_feet.crs == 2263 and in_feet.distance(stops(ships).to_crs(2263)).max() < 0.01
    assert stops(ships[:0]).empty and stops(ships[:1]).empty
