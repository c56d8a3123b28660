"""Real files read the same under names that mean nothing and beside decoys, or ask with the right answer on offer."""

import json
import warnings
from pathlib import Path

import pandas as pd
import pytest

import geoevent_nb as ge
from tests.schema.advice import answering, disguised, offered

FILES = Path(__file__).resolve().parents[3] / "shared" / "files"
TRACKS = [f"tracks/{name}" for name in json.loads((FILES / "tracks.json").read_text(encoding="utf-8"))]
OPTIONS = {
    "tracks/ais_dma_20180208.csv": {"time_format": "day first"},
    "pair/mbta_vehicle_positions.csv": {"time": "vehicle.timestamp"},
}


def tracks(feed, column):
    return pd.factorize(feed[column])[0].tolist()


@pytest.mark.parametrize("decoys", [False, True])
@pytest.mark.parametrize("name", [*TRACKS, "pair/mbta_vehicle_positions.csv"])
def test_a_disguised_file(tmp_path, name, decoys):
    real = ge.read_feed(FILES / name, order="file", **OPTIONS.get(name, {}))
    tags, found = ge.definition_of(real).tags, ge.definition_of(real).recognised
    table = pd.DataFrame(real).drop(columns=["received_time", tags["GEOMETRY"]])
    if "x" not in found:
        table = table.assign(**{tags["GEOMETRY"]: real.geometry.to_wkt(rounding_precision=-1)})
    table, names = disguised(table, 1, decoys)
    table.to_csv(tmp_path / "a.csv", index=False)
    place = ("x", "y") if "x" in found else ("geometry",)
    right = {option: names[found[option]] for option in ("track_id", "time", *place)}
    with warnings.catch_warnings(record=True) as said:
        warnings.simplefilter("always")
        feed, _ = answering(
            lambda **options: ge.read_feed(tmp_path / "a.csv", order="file", **options), right
        )
    assert feed["received_time"].equals(real["received_time"])
    assert feed.total_bounds.tolist() == pytest.approx(real.total_bounds.tolist())
    if track := ge.definition_of(feed).tags.get("TRACK_ID"):
        assert tracks(feed, track) == tracks(real, tags["TRACK_ID"])
    else:  # Too few reports follow one another to show a track. No other column may be advised in its place.
        assert real[tags["TRACK_ID"]].nunique() in (1, len(real) - 1, len(real))
        assert all(offered(each.message) for each in said)
