"""Two whole jobs with fences from a feed, each against a plain loop, and the same fences in a live run and on files."""

import pandas as pd
import pytest

import geoevent_nb as ge
from tests.config.administrator import assert_rebuilt
from tests.meetings import GEOD, bunched_by_loop, from_the_guide


@pytest.fixture(scope="module")
def feeds():
    ships = ge.datasets.harbor()
    return {"Ferries": ships[ships["VesselType"] == 60], "Tugs": ships[ships["VesselType"] == 31]}


@pytest.mark.parametrize(("expire", "count"), [(None, 145), ("5min", 142)])
def test_ferries_near_tugs(expire, count, feeds):
    events = pd.concat(feeds.values()).sort_values("received_time", kind="stable")
    columns = (
        events["received_time"],
        events["MMSI"],
        events["VesselType"],
        events.geometry.x,
        events.geometry.y,
    )
    tugs, nearest = {}, {}
    for position, (time, ship, kind, x, y) in enumerate(zip(*columns, strict=True)):
        if kind == 31:
            tugs[ship] = time.value, x, y
            continue
        since = -1 if expire is None else (time - pd.Timedelta(expire)).value
        nearest[position] = min(
            (GEOD.inv(x, y, *there)[2] for heard, *there in tugs.values() if heard > since), default=1e9
        )
    expected = {position for position, metres in nearest.items() if metres <= 300}
    assert len(expected) == count

    fences = ge.Geofences.synced(ge.Input("Tugs") | ge.BufferCreator(300), expire=expire)
    sent = set(ge.replay(ge.Input("Ferries") | ge.Filter(ge.spatial("inside", fences)), feeds).sources())
    # A circle's straight edges lie up to 0.06% of its radius inside it.
    assert {position for position in expected if nearest[position] < 299.8} <= sent <= expected


def test_bunched_buses(tmp_path):
    (bunched, code), buses = from_the_guide("bunched"), from_the_guide("buses")[0]
    alerts = ge.replay(bunched, buses).output
    assert dict(zip(alerts["who"], alerts["received_time"], strict=True)) == bunched_by_loop(buses)
    assert (len(alerts), len(code.splitlines()) <= 12) == (1, True)
    assert [finding.code for finding in ge.lint(bunched, buses)] == ["sync-needs-stream"]
    assert assert_rebuilt(bunched, buses, folder=tmp_path).approximate == []


def test_a_live_run_and_its_recording_give_the_replays_alerts(tmp_path):
    bunched, buses = from_the_guide("bunched")[0], from_the_guide("buses")[0]
    expected = ge.replay(bunched, buses).output
    live = ge.Live(bunched, ge.sources.Play(buses, speed=5000), record=tmp_path / "buses.recording").start()
    live.wait(30)
    live.stop()
    recorded = ge.replay(bunched, ge.read_recording(tmp_path / "buses.recording")).output
    for output in (live.recent(), recorded):
        assert output[["who", "time"]].values.tolist() == expected[["who", "time"]].values.tolist()


def test_files_that_are_read_in_pieces_give_them_too(tmp_path):
    bunched, buses = from_the_guide("bunched")[0], from_the_guide("buses")[0]
    ge.write_feed(buses, tmp_path / "buses.parquet")
    run = ge.replay_files(bunched, tmp_path / "buses.parquet", out=tmp_path / "out", batch_size=7)
    assert ge.read_feed(run["output"])["who"].tolist() == ["10N#1 and 10N#2"]
