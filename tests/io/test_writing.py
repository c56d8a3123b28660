import csv
from pathlib import Path

import geopandas as gpd
import pandas as pd
import pytest
import shapely

import geoevent_nb as ge
from geoevent_nb.io import writing
from tests.builders import at, values


def sample():
    columns = {
        "truck": ["007", "=1+1"],
        "seen": [at(0), at(1.5)],
        "load": pd.array([3, None], dtype="Int64"),
        "full": pd.array([True, None], dtype="boolean"),
        "@note": ["-2+3", 'Zoë, "B"'],
        "arrived": [at(2), at(3.000001)],
    }
    frame = gpd.GeoDataFrame(columns, geometry=[shapely.Point(10.5, 50.5), None], crs=4326)
    return ge.as_feed(frame, "GPS", track_id="truck", time="seen", received="arrived", tags={"CARGO": "load"})


def assert_same(got, expected):
    pd.testing.assert_frame_equal(got, expected)
    assert ge.definition_of(got) == ge.definition_of(expected)


def test_parquet_keeps_everything(tmp_path):
    output = ge.replay(
        ge.GeoTagger(ge.datasets.campus_fences(), "outside", format="list"), sample().to_crs(25832)
    ).output
    ge.write_feed(output, tmp_path / "other name.parquet")
    assert_same(ge.read_feed(tmp_path / "other name.parquet"), output)


def test_version_1_of_parquet_opens():
    feed = ge.read_feed(Path(__file__).with_name("version_1.parquet"))
    assert list(ge.events(feed)) == list(ge.events(sample()))
    assert dict(ge.definition_of(feed).tags) == dict(ge.definition_of(sample()).tags) and feed.crs == 4326


def test_a_later_version_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(writing, "FORMAT_VERSION", 99)
    ge.write_feed(sample(), tmp_path / "a.parquet")
    with pytest.raises(ge.GeoEventError, match="Upgrade"):
        ge.read_feed(tmp_path / "a.parquet")


@pytest.mark.parametrize("suffix", ["gpkg", "geojson", "csv"])
def test_other_formats_keep_the_values(tmp_path, suffix):
    ge.write_feed(sample(), path := tmp_path / f"GPS.{suffix}")
    feed = ge.read_feed(path)
    for column in ("truck", "seen", "load", "@note", "geometry"):
        assert values(feed[column]) == values(sample()[column])
    assert values(feed["received_time"].dt.round("ms")) == [at(2), at(3)]


@pytest.mark.parametrize("format", ["csv", "simulator"])
def test_no_cell_is_a_formula(tmp_path, format):
    ge.write_feed(sample(), path := tmp_path / "a.csv", format=format)
    cells = [cell for row in csv.reader(path.read_text(encoding="utf-8-sig").splitlines()) for cell in row]
    assert "'=1+1" in cells and not [cell for cell in cells if cell.startswith(("=", "+", "-", "@"))]


def test_a_simulator_file(tmp_path):
    ge.write_feed(ge.datasets.campus(), path := tmp_path / "a.csv", format="simulator")
    feed = ge.read_feed(path)
    assert path.read_text().startswith("Campus,T1,") and ge.definition_of(feed).name == "Campus"
    assert feed.geometry.tolist() == ge.datasets.campus().geometry.tolist()
    assert feed["received_time"].equals(ge.datasets.campus()["received_time"])


def test_a_failed_write_leaves_the_old_file(tmp_path):
    ge.write_feed(sample(), path := tmp_path / "a.gpkg")
    before = path.read_bytes()
    with pytest.raises(ge.GeoEventError, match="cannot tell"):
        ge.write_feed(sample().assign(LOAD=1), path)
    assert path.read_bytes() == before and list(tmp_path.iterdir()) == [path]
