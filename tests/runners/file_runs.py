"""What the tests of replay_files and replay_on_cluster share."""

from contextlib import contextmanager
from unittest.mock import patch

import cloudpickle
import pandas as pd

import geoevent_nb as ge
from geoevent_nb.io.files import chunks, pieces
from geoevent_nb.runners.files import cluster
from tests.conformance import assert_same_frame


class InProcess:
    """Runs a cluster's tasks here, one by one, so that many services can be tried quickly."""

    buckets = 3

    def share(self, value):
        return cloudpickle.loads(cloudpickle.dumps(value))

    def map(self, function, calls, *shared, until=None):
        return [function(*shared, *self.share(call)) for call in calls]


def on_cluster(*arguments, **options):
    """With a piece for each file, as large files have."""
    local = contextmanager(lambda client: (yield InProcess()))
    with patch.object(cluster, "connected", local), patch.object(pieces, "_PIECE_BYTES", 0):
        return ge.replay_on_cluster(*arguments, **options)


def in_small_chunks(rows):
    """Have files of a few rows read as those of millions are."""
    return patch.object(chunks, "_LEAST_ROWS", rows)


def assert_as_replayed(result, service, *feeds):
    run = ge.replay(service, *feeds)
    for output in run:
        written = ge.read_feed(result[output])
        assert ge.definition_of(written).name == ge.definition_of(run[output]).name
        assert ge.definition_of(written).tags == ge.definition_of(run[output]).tags
        written.attrs = run[output].attrs
        assert_same_frame(written, run[output])
    pd.testing.assert_frame_equal(result.summary(), run.summary().drop(columns="cache_peak"))


def harbor_files(folder):
    """The harbor hour as three CSV files, each with its own ships, so that every file spans the hour."""
    ships = ge.datasets.harbor()
    for number, part in ships.groupby(ships["MMSI"] // 10 % 3):
        columns = ["MMSI", "BaseDateTime", "LON", "LAT", "SOG", "VesselName", "VesselType"]
        part[columns].sort_values("MMSI").to_csv(folder / f"ships_{number}.csv", index=False)
    return str(folder / "ships_*.csv")


def fleet_service():
    tagged = ge.GeoTagger(ge.datasets.counties(), "exit", field="county")
    exits = tagged | ge.Filter("county IS NOT NULL")
    by_county = ge.FieldMapper(tags={"TRACK_ID": "county"}) | ge.EventVolumeController("5min")
    return ge.Service(
        {
            "exits": exits,
            "one for each county": exits | by_county,
            "gaps": ge.TrackGapDetector("3min", check_every="1min"),
            "incidents": tagged | ge.IncidentDetector("SOG > 12", expiry=100),
            "nothing": ge.Filter("SOG > 1000"),
        }
    )
