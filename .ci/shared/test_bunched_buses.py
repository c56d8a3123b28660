from pathlib import Path

import pandas as pd

import geoevent_nb as ge
from tests.config.administrator import assert_rebuilt
from tests.meetings import bunched_by_loop, from_the_guide

BUSES = Path(__file__).resolve().parents[3] / "shared" / "files" / "tracks" / "bus_capmetro_gtfsrt_dst.csv"


def test_the_guides_service_sends_one_alert_for_each_pair_of_real_buses(tmp_path):
    names = {"vehicle_id": "track_id", "route_id": "route", "trip_headsign": "direction"}
    buses = ge.as_feed(pd.read_csv(BUSES).rename(columns=names), "Buses", track_id="track_id")
    bunched, expected = from_the_guide("bunched")[0], bunched_by_loop(buses)
    alerts = ge.replay(bunched, buses).output
    assert list(zip(alerts["who"], alerts["received_time"], strict=True)) == list(expected.items())
    assert len(expected) == 2
    assert assert_rebuilt(bunched, buses, folder=tmp_path).approximate == []
